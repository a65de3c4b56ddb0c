//! The three Bitrix24 tools, against a stand-in for a portal.

mod crm;
mod failures;
mod portal;
mod tasks_and_events;

use serde_json::Value;

use self::portal::{CODE, Portal};
use crate::harness::{Agent, Gateway, Reply};

const WEBHOOK: &str = "AIHUMMER_BITRIX24_WEBHOOK_URL";
const CRM: &str = "bitrix24_crm";
const TASK: &str = "bitrix24_task";
const CALENDAR: &str = "bitrix24_calendar";

struct Office {
    gateway: Gateway,
    agent: Agent,
    portal: Portal,
}

impl Office {
    async fn gated() -> Self {
        Self::start(&[]).await
    }

    async fn ungated() -> Self {
        Self::start(&[("AIHUMMER_APPROVAL_TOOLS", "none")]).await
    }

    async fn start(environment: &[(&str, &str)]) -> Self {
        let (gateway, portal) = (Gateway::start_with(environment).await, Portal::start().await);
        // As the portal's own page shows it.
        gateway.set(WEBHOOK, &format!("{}/rest/7/{CODE}/profile.json", portal.stub.url)).await;
        Self { agent: gateway.agent("sales").await, gateway, portal }
    }

    /// Asks, and gives the call's id with all that the approver sees.
    async fn ask(&self, tool: &str, arguments: Value) -> (String, Value) {
        let id = self.agent.ask(tool, arguments).await;
        let detail = self.gateway.cli_json(&["approvals", "show", &id]).await;
        (id, detail)
    }

    async fn approve(&self, id: &str) -> Reply {
        self.gateway.cli(&["approvals", "approve", id]).await;
        self.agent.outcome(id).await
    }
}

/// One field of each listed item.
fn column(result: &Value, name: &str) -> Value {
    result["items"].as_array().unwrap().iter().map(|item| item[name].clone()).collect()
}
