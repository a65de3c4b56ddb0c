//! An agent that pays a bank. Runs are counted where they land: at the stub that `http_request` posts to.

use reqwest::Method;
use serde_json::{Value, json};

use super::{Agent, Gateway, Reply, Stub, eventually};

pub struct Scene {
    pub gateway: Gateway,
    pub agent: Agent,
    pub bank: Stub,
}

impl Scene {
    pub async fn new() -> Self {
        Self::with(Stub::agreeable().await).await
    }

    pub async fn with(bank: Stub) -> Self {
        let gateway = Gateway::start().await;
        gateway.set("AIHUMMER_EGRESS_ALLOW", &bank.address).await;
        Self { agent: gateway.agent("payer").await, gateway, bank }
    }

    pub fn payment(&self, body: &str) -> Value {
        json!({"method": "POST", "url": format!("{}/pay", self.bank.url), "body": body})
    }

    /// Writes are gated by default.
    pub async fn ask(&self, body: &str) -> String {
        self.agent.ask("http_request", self.payment(body)).await
    }

    pub async fn approve(&self, id: &str) {
        self.gateway.cli(&["approvals", "approve", id]).await;
    }

    pub fn paid(&self) -> Vec<String> {
        self.bank.received().into_iter().map(|request| request.body).collect()
    }

    pub async fn keyed(&self, key: &str, body: &str) -> Reply {
        let request =
            self.agent.request(Method::POST, "/v1/tools/http_request?wait=0").header("idempotency-key", key);
        Reply::of(request.json(&self.payment(body))).await
    }

    pub async fn wait_until_ended(&self, id: &str) {
        let ended = format!("SELECT status FROM calls WHERE id = '{id}' AND ended_at IS NOT NULL");
        eventually("the call has ended", async || self.gateway.sql(&ended).await.pop()).await;
    }
}
