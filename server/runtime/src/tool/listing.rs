//! A tool's entry in a list, as JSON text, so that a list of thousands is little more than a copy.

use std::sync::Arc;

use serde::Serialize;
use serde_json::json;

use super::{Tool, ToolSpec};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListFormat {
    Mcp,
    Anthropic,
    Openai,
}

impl ListFormat {
    pub(crate) fn entry(self, spec: &ToolSpec, schema: impl Serialize) -> String {
        let schema = serde_json::to_string(&schema).unwrap_or_default();
        let start = format!(r#""name":{},"description":{}"#, json!(spec.name), json!(spec.description));
        match self {
            Self::Anthropic => format!(r#"{{{start},"input_schema":{schema}}}"#),
            Self::Openai => format!(r#"{{"type":"function","function":{{{start},"parameters":{schema}}}}}"#),
            Self::Mcp => {
                let hints = json!({
                    "readOnlyHint": !spec.can_write,
                    "destructiveHint": spec.can_write,
                    "idempotentHint": !spec.can_write,
                    "openWorldHint": spec.open_world,
                });
                format!(
                    r#"{{{start},"title":{},"inputSchema":{schema},"annotations":{hints}}}"#,
                    json!(spec.title)
                )
            }
        }
    }

    /// A JSON document: `before`, the array of these tools, and `after`.
    pub fn list<'a>(
        self,
        before: &str,
        tools: impl Iterator<Item = &'a Arc<dyn Tool>>,
        after: &str,
    ) -> String {
        let entries: Vec<_> = tools.map(|tool| tool.listing(self)).collect();
        let size: usize = entries.iter().map(|entry| entry.len() + 1).sum();
        let mut json = String::with_capacity(before.len() + size + after.len() + 2);
        json.extend([before, "["]);
        for (at, entry) in entries.iter().enumerate() {
            json.extend([if at == 0 { "" } else { "," }, entry]);
        }
        json.extend(["]", after]);
        json
    }
}
