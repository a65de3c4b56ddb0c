//! `docs_search`: finds the section of the documentation that answers a query.

use std::{sync::Arc, time::Duration};

use aihummer_library::{DOCS_DIR, Docs, DocsError, models::with_meaning};
use aihummer_runtime::{CallContext, Explanation, Setup, ToolError, ToolSpec, TypedTool};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::query::{self, DEFAULT_HITS};

const MAX_SKIPPED_NAMED: usize = 5;

pub struct DocsSearch(pub Arc<Docs>);

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// A question, keywords or an identifier, in plain words. There are no operators.
    query: String,
    /// A language code such as en or ru. By default, the language of the query.
    lang: Option<String>,
    /// How many pages to return, from 1 to 20. The default is 5.
    limit: Option<usize>,
}

#[async_trait]
impl TypedTool for DocsSearch {
    type Arguments = Arguments;

    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "docs_search".into(),
            title: "Search the documentation".into(),
            group: "Documentation",
            description:
                "Searches the documentation, offline. Returns the best pages, each with the heading, \
                          anchor and a snippet of its best section. Read a hit with docs_read."
                    .into(),
            description_ru: "Ищет в документации, не обращаясь к сети. Возвращает лучшие страницы: для каждой — \
                             заголовок, якорь и фрагмент самого подходящего раздела.",
            settings: with_meaning(&[&DOCS_DIR]),
            can_write: false,
            open_world: false,
            time_limit: Duration::from_secs(120),
        }
    }

    fn validate(&self, arguments: &Arguments) -> Result<(), ToolError> {
        query::validate(&arguments.query, arguments.limit)
    }

    async fn explain(&self, arguments: &Arguments, context: &CallContext) -> Result<Explanation, ToolError> {
        Ok(explanation(format!("Search the documentation for “{}”", arguments.query), context))
    }

    async fn run(&self, arguments: Arguments, context: &CallContext) -> Result<Value, ToolError> {
        let (lang, limit) = (arguments.lang.as_deref(), arguments.limit.unwrap_or(DEFAULT_HITS));
        let found = self.0.find(context.setup(), &arguments.query, lang, limit).await.map_err(tool_error)?;
        Ok(query::result(found.map(|hit| json!(hit)), "page", context))
    }

    async fn check(&self, setup: &Setup) -> Result<String, String> {
        query::check_meaning(setup, check(&self.0, setup).await?).await
    }
}

pub(crate) fn explanation(sentence: String, context: &CallContext) -> Explanation {
    Explanation { sentence, context: Vec::new(), target: context.settings().text(&DOCS_DIR).into() }
}

pub(crate) async fn check(docs: &Docs, setup: &Setup) -> Result<String, String> {
    let status = docs.status(&setup.settings).await.map_err(|error| error.to_string())?;
    let mut report = format!("Pages indexed: {}.", status.pages);
    if !status.languages.is_empty() {
        report += &format!(" Languages: {}.", status.languages.join(", "));
    }
    if !status.skipped.is_empty() {
        let named = &status.skipped[..status.skipped.len().min(MAX_SKIPPED_NAMED)];
        report += &format!(" Left out: {}, such as {}.", status.skipped.len(), named.join(", "));
    }
    match status.pages {
        0 => Err(format!("{report} Set {} to a folder that holds Markdown files.", DOCS_DIR.key)),
        _ => Ok(report),
    }
}

pub(crate) fn tool_error(error: DocsError) -> ToolError {
    let message = error.to_string();
    match error {
        DocsError::Invalid(_) => ToolError::invalid(message),
        DocsError::NotFound(_) => ToolError::failed("not_found", message),
        DocsError::Unreadable(_) => ToolError::failed("unreadable", message),
        DocsError::Folder(_) | DocsError::Index(_) | DocsError::Task(_) => {
            ToolError::failed("docs_unavailable", message)
        }
    }
}
