//! An agent's side of REST and MCP.

use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};

use super::assert_contains;

pub fn http() -> Client {
    aihummer_egress::install_tls_provider();
    Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .unwrap()
}

#[derive(Clone)]
pub struct Agent {
    pub url: String,
    pub key: String,
}

#[derive(Debug)]
pub struct Reply {
    pub http: u16,
    pub body: Value,
}

impl Reply {
    pub async fn of(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (http, text) = (response.status().as_u16(), response.text().await.unwrap());
        Self { http, body: serde_json::from_str(&text).unwrap_or(Value::String(text)) }
    }

    pub fn id(&self) -> &str {
        self.body["id"].as_str().unwrap()
    }

    /// The HTTP status, and the call's.
    pub fn status(&self) -> (u16, &str) {
        (self.http, self.body["status"].as_str().unwrap_or_default())
    }

    /// The result of a call that must be done.
    #[track_caller]
    pub fn result(&self) -> &Value {
        assert_eq!(self.status(), (200, "done"), "{}", self.body);
        &self.body["result"]
    }

    /// Asserts the two statuses, and a part of the error's message.
    #[track_caller]
    pub fn assert_error(&self, http: u16, status: &str, message_part: &str) {
        assert_eq!((self.status(), &self.body["result"]), ((http, status), &Value::Null), "{}", self.body);
        assert_contains(self.body["error"]["message"].as_str().unwrap(), message_part);
    }
}

impl Agent {
    pub fn new(url: &str, key: &str) -> Self {
        Self { url: url.into(), key: key.into() }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        http().request(method, format!("{}{path}", self.url)).bearer_auth(&self.key)
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::of(self.request(Method::GET, path)).await
    }

    /// Over REST. A query may follow the tool's name.
    pub async fn call(&self, tool: &str, arguments: Value) -> Reply {
        Reply::of(self.request(Method::POST, &format!("/v1/tools/{tool}")).json(&arguments)).await
    }

    /// Makes a call that must be gated, and gives its id without waiting.
    pub async fn ask(&self, tool: &str, arguments: Value) -> String {
        let reply = self.call(&format!("{tool}?wait=0"), arguments).await;
        assert_eq!(reply.status(), (202, "pending"), "{}", reply.body);
        reply.id().into()
    }

    /// Waits for a call to end.
    pub async fn outcome(&self, id: &str) -> Reply {
        self.get(&format!("/v1/calls/{id}?wait=60")).await
    }

    pub async fn tool_names(&self) -> Vec<String> {
        let tools = self.get("/v1/tools").await.body;
        tools["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
    }

    /// A POST of the legacy era, still without its body.
    pub fn mcp_post(&self) -> RequestBuilder {
        let request =
            self.request(Method::POST, "/v1/mcp").header("accept", "application/json, text/event-stream");
        request.header("content-type", "application/json")
    }

    /// The whole JSON-RPC answer, in the legacy era.
    pub async fn mcp(&self, method: &str, params: Value) -> Value {
        Reply::of(
            self.mcp_post().json(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})),
        )
        .await
        .body
    }

    /// The result of `tools/call`.
    pub async fn mcp_call(&self, tool: &str, arguments: Value) -> Value {
        self.mcp("tools/call", json!({"name": tool, "arguments": arguments})).await["result"].take()
    }
}
