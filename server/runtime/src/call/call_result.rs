//! The one tool that belongs to the call path itself.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Outcome;
use crate::{
    CallContext, Explanation, Setup, Tool, ToolError, ToolSpec, TypedTool,
    settings::builtin::{APPROVAL_WAIT, MAX_WAIT},
    typed,
};

pub const CALL_RESULT: &str = "call_result";

/// These tools, and `call_result`.
pub fn with_call_result(mut tools: Vec<Arc<dyn Tool>>) -> Vec<Arc<dyn Tool>> {
    tools.push(typed(CallResult));
    tools
}

struct CallResult;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// The id that the pending or running call answered with.
    id: String,
    /// True takes the call back, if it has not started.
    withdraw: Option<bool>,
}

#[async_trait]
impl TypedTool for CallResult {
    type Arguments = Arguments;

    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: CALL_RESULT.into(),
            title: "Collect a call".into(),
            group: "Gateway",
            description:
                "Waits for a call that answered pending or running, and answers as that call would have. \
                          If it is still pending, call this again."
                    .into(),
            description_ru: "Ждёт вызов, ответивший pending или running, и отвечает так, как ответил бы он. \
                             Если решения ещё нет, его вызывают снова.",
            settings: vec![&APPROVAL_WAIT],
            can_write: false,
            open_world: false,
            time_limit: MAX_WAIT,
        }
    }

    async fn explain(&self, arguments: &Arguments, _: &CallContext) -> Result<Explanation, ToolError> {
        Ok(Explanation { sentence: format!("Collect the call {}", arguments.id), ..Explanation::default() })
    }

    async fn run(
        &self,
        Arguments { id, withdraw }: Arguments,
        context: &CallContext,
    ) -> Result<Value, ToolError> {
        let CallContext { runtime, caller, options, .. } = context;
        let outcome = async {
            if withdraw == Some(true) {
                runtime.withdraw(caller, &id).await?;
            }
            let registration = runtime.register_wait(caller, &id, options.request_tag.as_deref());
            runtime.collect(caller, registration, None, context.approval_wait()).await
        };
        Ok(json!(outcome.await.unwrap_or_else(Outcome::refused)))
    }

    async fn check(&self, setup: &Setup) -> Result<String, String> {
        Ok(format!(
            "It needs nothing outside the gateway, and waits up to {}.",
            setup.settings.text(&APPROVAL_WAIT)
        ))
    }
}
