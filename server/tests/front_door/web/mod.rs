//! The web tools and the guard in front of them, against loopback servers of the tests' own.

mod checks;
pub mod documents;
mod github;
mod guard;
mod pages;
mod request;
mod search;
pub(crate) mod tls;

use axum::{
    Router,
    extract::RawQuery,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::{MethodRouter, any},
};
use serde_json::{Value, json};

use crate::harness::{Agent, Gateway, Reply, Stub, http};

/// A gateway with no gate, whose model may reach one server.
struct Web {
    gateway: Gateway,
    agent: Agent,
    site: Stub,
}

impl Web {
    async fn start(router: Router) -> Self {
        let site = Stub::start(router).await;
        let gateway = Gateway::start_with(&[("AIHUMMER_APPROVAL_TOOLS", "none")]).await;
        gateway.set("AIHUMMER_EGRESS_ALLOW", &site.address).await;
        Self { agent: gateway.agent("surfer").await, gateway, site }
    }

    /// Serves each document at `/0`, `/1` and so on.
    async fn serving(documents: impl IntoIterator<Item = (&'static str, Vec<u8>)>) -> Self {
        let add = |router: Router, (number, (content_type, body))| {
            router.route(&format!("/{number}"), answer(200, &[("content-type", content_type)], body))
        };
        Self::start(documents.into_iter().enumerate().fold(Router::new(), add)).await
    }

    /// Calls a tool with the site's URL of this path.
    async fn call(&self, tool: &str, path: &str, mut arguments: Value) -> Reply {
        arguments["url"] = format!("{}{path}", self.site.url).into();
        self.agent.call(tool, arguments).await
    }

    async fn fetch(&self, path: &str) -> Reply {
        self.call("web_fetch", path, json!({})).await
    }

    async fn request(&self, method: &str, path: &str) -> Reply {
        self.call("http_request", path, json!({"method": method})).await
    }
}

fn answer(status: u16, headers: &[(&'static str, &str)], body: impl Into<Vec<u8>>) -> MethodRouter {
    let headers =
        headers.iter().map(|(name, value)| (header::HeaderName::from_static(name), value.parse().unwrap()));
    any((StatusCode::from_u16(status).unwrap(), headers.collect::<header::HeaderMap>(), body.into()))
}

/// Redirects to its query.
fn redirector(status: u16) -> MethodRouter {
    any(async move |RawQuery(to): RawQuery| {
        (StatusCode::from_u16(status).unwrap(), [(header::LOCATION, to.unwrap())]).into_response()
    })
}

#[track_caller]
fn assert_failure(reply: &Reply, code: &str, message_part: &str) {
    reply.assert_error(502, "failed", message_part);
    assert_eq!(reply.body["error"]["code"], code, "{}", reply.body);
}

fn text(reply: &Reply) -> &str {
    reply.result()["text"].as_str().unwrap()
}

async fn download(reply: &Reply) -> Vec<u8> {
    let response = http().get(reply.result()["file"]["url"].as_str().unwrap()).send().await.unwrap();
    response.bytes().await.unwrap().into()
}

/// The tool as the dashboard and the CLI show it.
async fn tool_view(gateway: &Gateway, name: &str) -> Value {
    let tools = gateway.cli_json(&["tools", "list"]).await;
    tools.as_array().unwrap().iter().find(|tool| tool["name"] == name).unwrap().clone()
}
