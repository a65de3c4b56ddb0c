//! `docs_read`: gives a page of the documentation, or one section of it.

use std::{sync::Arc, time::Duration};

use aihummer_library::{DOCS_DIR, Docs};
use aihummer_runtime::{CallContext, Explanation, Page, Setup, ToolError, ToolSpec, TypedTool};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::docs_search::{check, explanation, tool_error};

pub struct DocsRead(pub Arc<Docs>);

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// A hit's path from docs_search. Add # and the hit's anchor to read only that section.
    path: String,
    /// Where to carry on in a long page: the next_offset of the last result.
    offset: Option<u64>,
}

#[derive(Serialize)]
struct Found {
    path: String,
    title: String,
    #[serde(flatten)]
    page: Page,
}

#[async_trait]
impl TypedTool for DocsRead {
    type Arguments = Arguments;

    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "docs_read".into(),
            title: "Read the documentation".into(),
            group: "Documentation",
            description:
                "Reads a page of the documentation as Markdown, or with path#anchor one section of it. \
                          Find the path with docs_search."
                    .into(),
            description_ru: "Возвращает страницу документации в формате Markdown, а по адресу path#anchor — один её \
                             раздел.",
            settings: vec![&DOCS_DIR],
            can_write: false,
            open_world: false,
            time_limit: Duration::from_secs(120),
        }
    }

    fn validate(&self, arguments: &Arguments) -> Result<(), ToolError> {
        Docs::validate_path(&arguments.path).map_err(tool_error)
    }

    async fn explain(&self, arguments: &Arguments, context: &CallContext) -> Result<Explanation, ToolError> {
        Ok(explanation(format!("Read the documentation page {}", arguments.path), context))
    }

    async fn run(&self, arguments: Arguments, context: &CallContext) -> Result<Value, ToolError> {
        let read = self.0.read(context.settings(), &arguments.path).await.map_err(tool_error)?;
        let page = context.page(&read.text, arguments.offset, None)?;
        Ok(json!(Found { path: read.path, title: read.title, page }))
    }

    async fn check(&self, setup: &Setup) -> Result<String, String> {
        check(&self.0, setup).await
    }
}
