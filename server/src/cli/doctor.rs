//! `aihummer doctor`: every self-check, with the fix for each one that fails.

use std::{
    net::SocketAddr, os::unix::fs::PermissionsExt, path::Path, process::ExitCode, sync::Arc, time::Duration,
};

use aihummer_model::{AdminError, Off, OffCause, SourceView, ToolView};
use aihummer_runtime::{Runtime, store::Readiness};
use futures::{FutureExt, StreamExt};
use serde::Serialize;

use super::{Output, admin::BY, client};
use crate::{serve::environment_warnings, startup::Startup};

const CHECKS_AT_ONCE: usize = 4;
const SERVER_LIMIT: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum Verdict {
    Ok,
    /// A tool that nobody has set up, or that is meant to be off.
    Off,
    Warning,
    Failed,
}

#[derive(Serialize)]
struct Finding {
    check: String,
    verdict: Verdict,
    message: String,
}

impl Verdict {
    fn of(self, check: &str, message: impl ToString) -> Finding {
        Finding { check: check.into(), verdict: self, message: message.to_string() }
    }
}

pub async fn run(output: Output) -> anyhow::Result<ExitCode> {
    let startup = Startup::read()?;
    let mut boot = startup.boot(Arc::default(), None)?;
    // A mistyped folder must not pass as a healthy new installation.
    boot.may_create = false;
    let key_file = boot.data_dir.join("master.key");
    let mut findings = vec![check_server(&startup.address()).await];
    match Runtime::open(boot).await {
        Ok(runtime) => {
            if let Some(damage) = runtime.store().damage().await {
                let remedy = "Stop the server, move the file away and run `aihummer restore`.";
                let damage = damage.replace('\n', " ");
                findings.push(
                    Verdict::Failed
                        .of("database", format!("{} is damaged: {damage}. {remedy}", runtime.database())),
                );
            } else {
                findings.extend(check_installation(&runtime, &startup, &key_file).await?);
                findings.extend(check_tools(&runtime).await?);
            }
            runtime.shut_down().await;
        }
        Err(error) => findings.push(Verdict::Failed.of("database", error)),
    }

    output.table(&findings, ["RESULT", "CHECK", "NOTE"], |found| {
        [found.verdict.to_string(), found.check.clone(), found.message.clone()]
    })?;
    let count = |verdict| findings.iter().filter(|found| found.verdict == verdict).count();
    let [ok, off, warnings, failed] =
        [Verdict::Ok, Verdict::Off, Verdict::Warning, Verdict::Failed].map(count);
    eprintln!("Failed: {failed}. Warnings: {warnings}. Off: {off}. Fine: {ok}.");
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn check_server(address: &str) -> Finding {
    let url = match address.parse::<SocketAddr>() {
        Ok(bound) if bound.ip().is_unspecified() => format!("http://localhost:{}", bound.port()),
        _ => format!("http://{address}"),
    };
    let answer = async {
        let response = client::http(false)?.get(format!("{url}/readyz")).timeout(SERVER_LIMIT).send().await?;
        reqwest::Result::Ok((response.status().as_u16(), response.text().await?))
    };
    let (verdict, message) = match answer.await {
        Ok((200, text)) if text == "ready\n" => (Verdict::Ok, format!("It is ready at {url}.")),
        Ok((503, cause)) => (Verdict::Failed, format!("It is not ready. {:.200}", cause.trim())),
        Ok((status, _)) => {
            (Verdict::Failed, format!("{url}/readyz answers {status}. Check AIHUMMER_GATEWAY_ADDR."))
        }
        Err(_) => (
            Verdict::Warning,
            format!("Nothing answers at {url}. Run `aihummer serve`, or check AIHUMMER_GATEWAY_ADDR."),
        ),
    };
    verdict.of("server", message)
}

async fn check_installation(
    runtime: &Runtime,
    startup: &Startup,
    key_file: &Path,
) -> anyhow::Result<Vec<Finding>> {
    let database = runtime.database();
    let mut findings = vec![match Readiness::default().check(runtime).await {
        Ok(()) => Verdict::Ok.of("database", format!("{database} takes writes, and the master key fits.")),
        Err(error) => Verdict::Failed.of("database", error),
    }];
    let mut warn = |check, message: String| findings.push(Verdict::Warning.of(check, message));
    if key_file.metadata().is_ok_and(|file| file.permissions().mode() & 0o077 != 0) {
        warn("master key", format!("Other users have access to it. Run: chmod 600 {}", key_file.display()));
    }
    if runtime.needs_first_admin().await? {
        warn("people", "There is no admin yet. Run: aihummer users create NAME --role admin".into());
    }
    let is_exposed = startup.address().parse::<SocketAddr>().is_ok_and(|bound| !bound.ip().is_loopback());
    if is_exposed && !runtime.base_url().starts_with("https:") {
        let remedy = "Put a TLS proxy in front, and set AIHUMMER_PUBLIC_URL to its address.";
        warn("https", format!("Keys and passwords may cross the network in the clear. {remedy}"));
    }
    environment_warnings(runtime, startup)
        .await?
        .into_iter()
        .for_each(|warning| warn("environment", warning));
    if let Some(error) = runtime.failed_notices(BY).await?.into_iter().find_map(|notice| notice.error) {
        findings.push(Verdict::Failed.of("notices", error));
    }
    Ok(findings)
}

/// A source is tried once, however many tools it has.
async fn check_tools(runtime: &Runtime) -> anyhow::Result<Vec<Finding>> {
    let (tools, sources) = (runtime.tools().await?, runtime.sources().await?);
    let built_in = tools.iter().filter(|tool| tool.source.is_none());
    let checks = (built_in.map(|tool| check_tool(runtime, tool).left_future()))
        .chain(sources.iter().map(|source| check_source(runtime, source, &tools).right_future()));
    Ok(futures::stream::iter(checks).buffered(CHECKS_AT_ONCE).collect().await)
}

async fn check_tool(runtime: &Runtime, tool: &ToolView) -> Finding {
    match &tool.off {
        Some(off) => left_off(&tool.name, off),
        None => tried(&tool.name, runtime.check_tool(&tool.name).await),
    }
}

async fn check_source(runtime: &Runtime, source: &SourceView, tools: &[ToolView]) -> Finding {
    let SourceView { name, held, .. } = source;
    let check = format!("source {name}");
    let own = tools.iter().filter(|tool| tool.source.as_ref() == Some(name));
    let meant_off: Option<Vec<_>> =
        own.map(|tool| tool.off.as_ref().filter(|off| off.cause != OffCause::Prerequisite)).collect();
    if let Some([off, ..]) = meant_off.as_deref() {
        return left_off(&check, off);
    }
    match tried(&check, runtime.check_source(name).await) {
        found if found.verdict == Verdict::Ok && *held > 0 => Verdict::Warning
            .of(&check, format!("{held} of its tools are off until you review them on the Sources page.")),
        found => found,
    }
}

fn left_off(check: &str, off: &Off) -> Finding {
    Verdict::Off.of(check, format!("{} {}", off.reason, off.remedy))
}

fn tried(check: &str, outcome: Result<Result<String, String>, AdminError>) -> Finding {
    match outcome.unwrap_or_else(|error| Err(error.to_string())) {
        Ok(works) => Verdict::Ok.of(check, works),
        Err(fix) => Verdict::Failed.of(check, fix),
    }
}
