//! The log, on stderr: text for people, or a JSON object a line for collectors.

use std::{io::IsTerminal, sync::OnceLock};

use anyhow::{anyhow, bail};
use tracing_subscriber::EnvFilter;

use crate::startup::Startup;

const FORMAT: &str = "AIHUMMER_LOG_FORMAT";
const FILTER: &str = "AIHUMMER_LOG";
/// Under any filter, so that a misspelt one hides no error.
const BASE_FILTER: &str = "error,rmcp=off,chromiumoxide=off,html5ever=off";

static IS_JSON: OnceLock<bool> = OnceLock::new();

/// Only the server logs JSON: a person reads the other commands.
pub fn start(is_server: bool) -> anyhow::Result<()> {
    // A command that needs the start-up file says what is wrong with it.
    let startup = Startup::read().ok();
    let variable = |key: &str| startup.as_ref()?.get(key);
    let is_json = match variable(FORMAT).filter(|_| is_server).map(|f| f.to_lowercase()).as_deref() {
        None | Some("text") => false,
        Some("json") => true,
        Some(other) => bail!("{FORMAT} expects text or json, not {other:?}."),
    };
    let default = if is_server { "aihummer=info" } else { "aihummer=info,aihummer::calls=off" };
    let wanted = variable(FILTER).unwrap_or(default.into());
    let filter = EnvFilter::try_new(format!("{BASE_FILTER},{wanted}"))
        .map_err(|_| anyhow!("{FILTER} expects a filter such as aihummer=debug, not {wanted:?}."))?;
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        // It would report a log on a full disk with `eprintln!`, which panics then.
        .log_internal_errors(false)
        .with_writer(std::io::stderr);
    if *IS_JSON.get_or_init(|| is_json) {
        log.json().flatten_event(true).init();
        std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    } else {
        log.with_ansi(std::io::stderr().is_terminal()).init();
    }
    Ok(())
}

fn is_json() -> bool {
    IS_JSON.get() == Some(&true)
}

pub fn note(words: &str) {
    if is_json() { tracing::info!("{words}") } else { eprintln!("{words}") }
}

pub fn warning(words: &str) {
    if is_json() { tracing::warn!("{words}") } else { eprintln!("warning: {words}") }
}

pub fn error(words: &str) {
    if is_json() { tracing::error!("{words}") } else { eprintln!("error: {words}") }
}
