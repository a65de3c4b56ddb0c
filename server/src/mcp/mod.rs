//! The MCP door: Streamable HTTP, for both protocol eras. It issues no session, so any replica can answer.

mod changes;
mod handler;
mod plain_call;
mod result;

use std::{convert::Infallible, sync::Arc};

use aihummer_runtime::Runtime;
use axum::{
    body::Body,
    extract::{FromRequestParts, Request},
    http::{HeaderMap, Method, StatusCode, header},
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures::StreamExt;
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
};
use serde_json::{Value, json};

use crate::http::{Agent, MAX_BODY_BYTES, Refusal, read_body};

pub const VERSION_HEADER: &str = "mcp-protocol-version";
pub const METHOD_HEADER: &str = "mcp-method";
pub const NAME_HEADER: &str = "mcp-name";
pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub const CANCELLED: &str = "notifications/cancelled";
/// Versions are dates, so they compare as text.
const FIRST_MODERN_VERSION: &str = "2026-07-28";

type Service = StreamableHttpService<handler::Handler, NeverSessionManager>;

pub const PATH: &str = "/v1/mcp";

/// It is reached without the router, whose boxes and copies would be much of a small call's time.
pub struct Door {
    service: Service,
    runtime: Runtime,
}

impl Door {
    pub fn new(runtime: Runtime) -> Self {
        // Host and Origin have been checked for every route, by `http::site`.
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(MAX_BODY_BYTES);
        let handled = runtime.clone();
        Self {
            service: Service::new(move || Ok(handler::Handler(handled.clone())), Arc::default(), config),
            runtime,
        }
    }

    pub async fn answer(&self, request: Request) -> Result<Response, Refusal> {
        let (mut parts, body) = request.into_parts();
        let agent = Agent::from_request_parts(&mut parts, &self.runtime).await?;
        match parts.method {
            Method::POST => {}
            Method::GET => {
                return Box::pin(announce_changes(self.runtime.clone(), agent, parts.headers)).await;
            }
            _ => return Ok((StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "GET,POST")]).into_response()),
        }
        let body = read_body(body).await?;
        if let Some(call) = plain_call::PlainCall::recognise(&parts.headers, &body) {
            return Ok(call.answer(&self.runtime, &agent.0).await);
        }
        if let Some(request_id) = cancelled_request(&body) {
            Box::pin(self.runtime.end_wait(&agent.0, &request_id)).await?;
        }
        parts.extensions.insert(agent);
        Ok(Box::pin(self.service.handle(Request::from_parts(parts, Body::from(body)))).await.into_response())
    }
}

/// A legacy client that gives up says so here, and may leave its request open. With no sessions, `rmcp`
/// drops every notification.
fn cancelled_request(body: &[u8]) -> Option<String> {
    let message = std::str::from_utf8(body).ok().filter(|message| message.contains(CANCELLED))?;
    let message: Value = serde_json::from_str(message).ok()?;
    (message["method"] == CANCELLED).then(|| message["params"]["requestId"].to_string())
}

/// The legacy era's stream of list changes, which `rmcp` offers only with sessions.
async fn announce_changes(
    runtime: Runtime,
    Agent(caller): Agent,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    if headers
        .get(VERSION_HEADER)
        .is_some_and(|version| version.as_bytes() >= FIRST_MODERN_VERSION.as_bytes())
    {
        return Ok((StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "POST")]).into_response());
    }
    let notices = changes::watch(runtime, caller).await?.map(|list| {
        let method = match list {
            changes::List::Tools => "notifications/tools/list_changed",
            changes::List::Prompts => "notifications/prompts/list_changed",
        };
        Event::default().data(json!({ "jsonrpc": "2.0", "method": method }).to_string())
    });
    // The first comment makes proxies pass the headers on at once.
    let events =
        futures::stream::iter([Event::default().comment("")]).chain(notices).map(Ok::<_, Infallible>);
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response())
}
