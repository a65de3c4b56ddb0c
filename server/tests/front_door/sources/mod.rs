//! What every kind of source shares: the catalog, gates, held tools, credentials and results.

mod addresses;
mod catalog;
mod credentials;
mod gates;
mod held;
mod listing;
mod relayed;

use axum::{Json, Router, extract::Request};
use serde_json::{Value, json};

use crate::harness::{Agent, Gateway, Install, Stub};

/// A GET and a POST of orders.
fn orders() -> Value {
    json!({"/orders": {
        "get": {"operationId": "listOrders", "description": "Lists orders."},
        "post": {"operationId": "placeOrder", "description": "Places an order."},
    }})
}

/// Writes a document with these paths, and gives its file's name.
fn document(install: &Install, paths: &Value) -> String {
    let file = install.scratch().join("api.json");
    let document = json!({"openapi": "3.1.0", "info": {"title": "Shop", "version": "1"}, "paths": paths});
    std::fs::write(&file, document.to_string()).unwrap();
    file.to_string_lossy().into()
}

/// A gateway, an agent, and an API that answers each request with its address and headers.
struct Shop {
    gateway: Gateway,
    agent: Agent,
    api: Stub,
}

impl Shop {
    async fn unconnected() -> Self {
        let echo = async |request: Request| {
            Json(json!({"saw": format!("{} {:?}", request.uri(), request.headers())}))
        };
        let gateway = Gateway::start().await;
        Self {
            agent: gateway.agent("buyer").await,
            gateway,
            api: Stub::start(Router::new().fallback(echo)).await,
        }
    }

    /// With the source `shop`.
    async fn open(options: &[&str]) -> Self {
        let shop = Self::unconnected().await;
        shop.add("shop", &orders(), options).await;
        shop
    }

    /// Gives what the command said.
    async fn add(&self, name: &str, paths: &Value, options: &[&str]) -> String {
        let file = document(&self.gateway, paths);
        self.sources(&[&["add-openapi", name, &file, "--base-url", &self.api.url], options].concat()).await
    }

    async fn refresh(&self, paths: &Value) -> String {
        self.sources(&["refresh", "shop", &document(&self.gateway, paths)]).await
    }

    async fn sources(&self, arguments: &[&str]) -> String {
        let run = self.gateway.try_cli(&[&["sources"], arguments].concat()).await;
        assert_eq!(run.code, Some(0), "{arguments:?}: {}", run.stderr);
        run.stdout + &run.stderr
    }

    /// Those that the agent is shown, of the source `shop`.
    async fn tools(&self) -> Vec<String> {
        self.agent.tool_names().await.into_iter().filter(|name| name.starts_with("shop_")).collect()
    }

    async fn gates(&self) -> String {
        self.gateway.cli(&["settings", "get", "AIHUMMER_APPROVAL_TOOLS"]).await
    }
}
