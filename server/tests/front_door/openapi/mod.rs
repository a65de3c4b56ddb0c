//! OpenAPI documents as sources, and `tool_search` over them.

mod access;
mod bodies;
mod documents;
mod examples;
mod health;
mod parameters;
mod replies;
mod search;

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::harness::{Agent, Gateway, Install, Reply, Stub};

/// A document of npm's, which the end-to-end tests install.
fn packaged(path: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../end2end/node_modules", path].iter().collect()
}

fn document(paths: Value) -> Value {
    json!({"openapi": "3.1.0", "info": {"title": "Test", "version": "1"}, "paths": paths})
}

fn save(install: &Install, content: impl AsRef<[u8]>) -> String {
    let path = install.scratch().join("document");
    std::fs::write(&path, content).unwrap();
    path.display().to_string()
}

async fn preview(install: &Install, file: &str, flags: &[&str]) -> Value {
    install.cli_json(&[&["sources", "add-openapi", "api", file, "--preview"], flags].concat()).await
}

fn column<'a>(rows: &'a Value, key: &str) -> Vec<&'a str> {
    rows.as_array().unwrap().iter().map(|row| row[key].as_str().unwrap()).collect()
}

/// A gateway with one source, `api`, below `/v1` on a stub.
struct Imported {
    gateway: Gateway,
    agent: Agent,
    server: Stub,
}

impl Imported {
    /// Nothing is gated.
    async fn new(document: &Value) -> Self {
        let imported = Self::gated(document, Stub::agreeable().await, &[]).await;
        imported.gateway.set("AIHUMMER_APPROVAL_TOOLS", "none").await;
        imported
    }

    async fn gated(document: &Value, server: Stub, flags: &[&str]) -> Self {
        let gateway = Gateway::start().await;
        let (file, base) = (save(&gateway, document.to_string()), format!("{}/v1/", server.url));
        gateway.cli(&[&["sources", "add-openapi", "api", &file, "--base-url", &base], flags].concat()).await;
        Self { agent: gateway.agent("caller").await, gateway, server }
    }

    async fn call(&self, operation: &str, arguments: Value) -> Reply {
        self.agent.call(&format!("api_{operation}"), arguments).await
    }

    /// The path with its query, the named header and the body of the one request that a call makes.
    async fn sent(&self, operation: &str, arguments: Value, header: &str) -> (String, String, String) {
        let before = self.server.received().len();
        self.call(operation, arguments).await.result();
        let [request] = &self.server.received()[before..] else { panic!("{:?}", self.server.received()) };
        let values = request.headers.get_all(header).iter().map(|value| value.to_str().unwrap());
        (request.path.clone(), values.collect::<Vec<_>>().join(" | "), request.body.clone())
    }

    async fn assert_refused(&self, operation: &str, arguments: Value, reason: &str) {
        let before = self.server.received().len();
        self.call(operation, arguments).await.assert_error(422, "refused", reason);
        assert_eq!(self.server.received().len(), before);
    }

    async fn schema(&self, operation: &str) -> Value {
        let tools = self.agent.get("/v1/tools").await.body;
        let name = format!("api_{operation}");
        tools["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == name).unwrap()["input_schema"]
            .clone()
    }
}

fn names_in(schema: &Value) -> Vec<&str> {
    schema["properties"].as_object().unwrap().keys().map(String::as_str).collect()
}
