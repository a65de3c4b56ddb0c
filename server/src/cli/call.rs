//! `aihummer call`.

use std::{io::Read, process::ExitCode};

use aihummer_model::CallStatus;
use aihummer_runtime::Outcome;
use anyhow::Context;
use reqwest::Method;

use super::{
    client::Client,
    output::{print, visible},
};

const STILL_OPEN: u8 = 3;

#[derive(clap::Args)]
#[command(
    after_help = "Exits with 0 when the call is done, 3 while it is pending or running, and 1 otherwise."
)]
pub struct Arguments {
    tool: String,
    /// The arguments, or - to read them from stdin
    #[arg(value_name = "JSON", default_value = "{}")]
    arguments: String,
    /// How long to wait for an approval, instead of AIHUMMER_APPROVAL_WAIT
    #[arg(long, value_name = "SECONDS")]
    wait: Option<u32>,
    /// Sent again with the same key, a gated or writing call runs once
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
}

impl Arguments {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let client = Client::from_environment()?;
        let mut body = self.arguments.into_bytes();
        if body == b"-" {
            body.clear();
            std::io::stdin().read_to_end(&mut body)?;
        }
        let mut request =
            client.request(Method::POST, &["tools", &self.tool]).query(&[("wait", self.wait)]).body(body);
        if let Some(key) = self.idempotency_key {
            request = request.header("idempotency-key", key);
        }
        let response = client.send(request).await?;
        let status = response.status();
        let outcome: Outcome = response
            .json()
            .await
            .with_context(|| format!("The answer ({status}) is not aihummer's. Check AIHUMMER_URL"))?;

        print(&serde_json::to_string_pretty(&outcome)?)?;
        if let Some(words) = outcome.error.map(|error| error.message).or(outcome.note) {
            eprintln!("{}: {}", outcome.status, visible(&words));
        }
        Ok(match outcome.status {
            CallStatus::Done => ExitCode::SUCCESS,
            status if status.is_open() => STILL_OPEN.into(),
            _ => ExitCode::FAILURE,
        })
    }
}
