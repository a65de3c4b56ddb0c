//! `tool_call`, for an agent that is shown no list. The call path takes it for the call that it names.

use std::{borrow::Cow, sync::Arc, time::Duration};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{CallContext, Explanation, Setup, Tool, ToolError, ToolSpec, TypedTool, typed};

pub const TOOL_SEARCH: &str = "tool_search";
pub const TOOL_CALL: &str = "tool_call";

pub fn tool_call() -> Arc<dyn Tool> {
    typed(ToolCall)
}

/// The call that is meant. A malformed `tool_call` stays one, and is refused in its own words.
pub(crate) fn unwrap_call(tool: &str, mut arguments: Value) -> (Cow<'_, str>, Value) {
    let is_well_formed =
        |given: &Map<String, Value>| given.keys().all(|key| key == "name" || key == "arguments");
    if tool != TOOL_CALL || !arguments.as_object().is_some_and(is_well_formed) {
        return (tool.into(), arguments);
    }
    let Some(name) = arguments["name"].as_str().filter(|name| *name != TOOL_CALL).map(String::from) else {
        return (tool.into(), arguments);
    };
    let inner = match arguments["arguments"].take() {
        // Some providers cannot express an object with free keys.
        Value::String(json) => serde_json::from_str(&json).unwrap_or(Value::String(json)),
        inner => inner,
    };
    (name.into(), inner)
}

struct ToolCall;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// The tool's name, as tool_search gave it.
    name: String,
    /// Its arguments, by the schema that tool_search gave.
    #[expect(dead_code, reason = "only its schema is used")]
    arguments: Option<Map<String, Value>>,
}

impl Arguments {
    fn refusal(&self) -> ToolError {
        ToolError::invalid(format!("{} cannot call itself. Name a tool that {TOOL_SEARCH} found.", self.name))
    }
}

#[async_trait]
impl TypedTool for ToolCall {
    type Arguments = Arguments;

    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: TOOL_CALL.into(),
            title: "Call a tool".into(),
            group: "Gateway",
            description: "Calls a tool that tool_search found, and answers as that tool does.".into(),
            description_ru: "Вызывает инструмент, найденный через tool_search, и отвечает так же, как он. \
                             Подтверждение и запись в журнале относятся к вызванному инструменту.",
            settings: Vec::new(),
            can_write: true,
            open_world: true,
            time_limit: Duration::from_secs(600),
        }
    }

    fn validate(&self, arguments: &Arguments) -> Result<(), ToolError> {
        Err(arguments.refusal())
    }

    async fn explain(&self, arguments: &Arguments, _: &CallContext) -> Result<Explanation, ToolError> {
        Err(arguments.refusal())
    }

    async fn run(&self, arguments: Arguments, _: &CallContext) -> Result<Value, ToolError> {
        Err(arguments.refusal())
    }

    async fn check(&self, _: &Setup) -> Result<String, String> {
        Ok("It needs nothing of its own: each call is that of the tool that it names.".into())
    }
}
