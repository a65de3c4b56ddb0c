//! `code_exec`, in real bubblewrap. Every test program ends by itself, and takes little, should a limit fail.

mod availability;
mod confinement;
mod limits;
mod running;

use serde_json::{Value, json};

use crate::harness::{Agent, Gateway};

struct Lab {
    gateway: Gateway,
    agent: Agent,
}

impl Lab {
    /// With the tool on, and not gated.
    async fn start(environment: &[(&str, &str)]) -> Self {
        Self::on(Gateway::start_with(&[environment, &[("AIHUMMER_APPROVAL_TOOLS", "none")]].concat()).await)
            .await
    }

    async fn on(gateway: Gateway) -> Self {
        gateway.set("AIHUMMER_CODE_EXEC", "1").await;
        Self { agent: gateway.agent("coder").await, gateway }
    }

    async fn run(&self, language: &str, code: &str) -> Value {
        run(&self.agent, language, code).await
    }

    /// The output of code that must succeed.
    async fn stdout(&self, language: &str, code: &str) -> String {
        let result = self.run(language, code).await;
        assert_eq!(result["exit_code"], 0, "{code}: {result}");
        result["stdout"].as_str().unwrap().trim_end().into()
    }
}

async fn run(agent: &Agent, language: &str, code: &str) -> Value {
    agent.call("code_exec?wait=120", json!({"language": language, "code": code})).await.result().clone()
}
