//! `aihummer mcp`: relays MCP between stdio and a running server.
//!
//! It passes messages on as they are, so it serves both eras and outlives a restart of the server.
//! `rmcp`'s HTTP client would not do: it listens for list changes only when it has a session.

use std::{collections::HashMap, io::Write, time::Duration};

use anyhow::{Context, ensure};
use futures::StreamExt;
use reqwest::{Method, RequestBuilder, Response, header};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    sync::watch,
    task::{AbortHandle, JoinSet},
};

use super::client::Client;
use crate::mcp::{CANCELLED, METHOD_HEADER, NAME_HEADER, VERSION_HEADER, VERSION_KEY};

const RECONNECT: Duration = Duration::from_secs(1);
const PARSE_ERROR: i32 = -32700;
const INTERNAL_ERROR: i32 = -32603;

#[derive(Clone)]
struct Relay {
    client: Client,
    /// What the legacy handshake agreed on.
    legacy_version: watch::Sender<Option<String>>,
}

pub async fn run() -> anyhow::Result<()> {
    let relay = Relay { client: Client::from_environment()?, legacy_version: watch::Sender::new(None) };
    tokio::spawn(relay.clone().pass_on_list_changes());
    let (mut requests, mut by_id) = (JoinSet::new(), HashMap::<String, AbortHandle>::new());
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Some(line) = lines.next_line().await? {
        while requests.try_join_next().is_some() {}
        by_id.retain(|_, request| !request.is_finished());
        match serde_json::from_str::<Value>(&line) {
            Err(_) if line.trim().is_empty() => {}
            Err(error) => emit_error(&Value::Null, PARSE_ERROR, &format!("Parse error: {error}")),
            // Over HTTP, hanging up is the cancel.
            Ok(message) if message["method"] == CANCELLED => {
                by_id.remove(&message["params"]["requestId"].to_string()).iter().for_each(AbortHandle::abort);
            }
            // It never ends by itself, so the end of stdin must not wait for it.
            Ok(message) if message["method"] == "subscriptions/listen" => {
                by_id.insert(
                    message["id"].to_string(),
                    tokio::spawn(relay.clone().forward(message)).abort_handle(),
                );
            }
            Ok(message) => {
                drop(by_id.insert(message["id"].to_string(), requests.spawn(relay.clone().forward(message))))
            }
        }
    }
    while requests.join_next().await.is_some() {}
    Ok(())
}

impl Relay {
    async fn forward(self, message: Value) {
        if let Err(error) = self.exchange(&message).await {
            eprintln!("error: {error:#}");
            if let Some(id) = message.get("id") {
                emit_error(id, INTERNAL_ERROR, &format!("{error:#}"));
            }
        }
    }

    async fn exchange(&self, message: &Value) -> anyhow::Result<()> {
        let response = self.client.send(self.post(message)).await?;
        let status = response.status();
        if status == reqwest::StatusCode::ACCEPTED {
            return Ok(());
        }
        if response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "text/event-stream") {
            ensure!(emit_events(response).await, "The server ended the stream with no answer.");
            return Ok(());
        }
        let answer: Value = response.json().await.with_context(|| format!("The server answered {status}"))?;
        // A refusal at the door, such as of the key, is not JSON-RPC.
        ensure!(
            answer.get("jsonrpc").is_some(),
            "{}",
            answer["error"]["message"].as_str().unwrap_or(status.as_str())
        );
        if message["method"] == "initialize" {
            self.legacy_version.send_replace(answer["result"]["protocolVersion"].as_str().map(String::from));
        }
        emit(&answer.to_string());
        Ok(())
    }

    /// The modern era wants the version, method and name of the body in the headers too.
    fn post(&self, message: &Value) -> RequestBuilder {
        let params = &message["params"];
        let legacy = self.legacy_version.borrow().clone().filter(|_| message["method"] != "initialize");
        let version = params["_meta"][VERSION_KEY].as_str().or(legacy.as_deref());
        let mirrored = [
            (VERSION_HEADER, version),
            (METHOD_HEADER, message["method"].as_str()),
            (NAME_HEADER, params["name"].as_str()),
        ];
        let request = self.client.request(Method::POST, &["mcp"]).json(message);
        (mirrored.into_iter().filter_map(|(name, value)| Some((name, value?))))
            .fold(request, |request, (name, value)| request.header(name, value))
            .header(header::ACCEPT, "application/json, text/event-stream")
    }

    async fn pass_on_list_changes(self) {
        drop(self.legacy_version.subscribe().wait_for(Option::is_some).await);
        let mut may_have_missed_some = false;
        loop {
            let response = self.client.send(self.client.request(Method::GET, &["mcp"])).await;
            if let Some(stream) = response.ok().filter(|response| response.status().is_success()) {
                for list in ["tools", "prompts"].iter().filter(|_| may_have_missed_some) {
                    emit(
                        &json!({ "jsonrpc": "2.0", "method": format!("notifications/{list}/list_changed") })
                            .to_string(),
                    );
                }
                emit_events(stream).await;
            }
            may_have_missed_some = true;
            tokio::time::sleep(RECONNECT).await;
        }
    }
}

/// Gives whether one of them was the answer to a request.
async fn emit_events(response: Response) -> bool {
    let mut events = std::pin::pin!(sse_stream::SseStream::from_bytes_stream(response.bytes_stream()));
    let mut answered = false;
    while let Some(Ok(event)) = events.next().await {
        if let Some(message) = event.data.and_then(|data| serde_json::from_str::<Value>(&data).ok()) {
            answered |= message.get("id").is_some();
            emit(&message.to_string());
        }
    }
    answered
}

fn emit_error(id: &Value, code: i32, message: &str) {
    emit(&json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } }).to_string());
}

/// If the host has gone, so has stdin, which ends the relay.
fn emit(line: &str) {
    drop(writeln!(std::io::stdout().lock(), "{line}"));
}
