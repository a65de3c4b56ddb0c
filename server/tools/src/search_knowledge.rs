//! `search_knowledge`: finds passages of the documents that admins have added.

use std::{sync::Arc, time::Duration};

use aihummer_library::{Knowledge, Library, models::with_meaning};
use aihummer_runtime::{Availability, CallContext, Explanation, Setup, ToolError, ToolSpec, TypedTool};
use async_trait::async_trait;
use serde_json::{Value, json};

use crate::query::{self, Arguments, DEFAULT_HITS};

pub struct SearchKnowledge(pub Arc<Library>);

#[async_trait]
impl TypedTool for SearchKnowledge {
    type Arguments = Arguments;

    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "search_knowledge".into(),
            title: "Search the knowledge base".into(),
            group: "Knowledge",
            description: "Searches the organisation's own documents. Returns the best passages, each with \
                          a source to cite: the document, and its heading, page or row."
                .into(),
            description_ru: "Ищет в документах организации. Возвращает лучшие фрагменты с источником: \
                          документом и заголовком, страницей или строкой.",
            settings: with_meaning(&[]),
            can_write: false,
            open_world: false,
            time_limit: Duration::from_secs(300),
        }
    }

    fn availability(&self, setup: &Setup) -> Availability {
        match Knowledge::has_documents(setup) {
            true => Availability::On,
            false => Availability::missing(
                "The knowledge base has no documents.",
                "Add one on the Knowledge page, or run `aihummer knowledge add PATH`.",
                None,
            ),
        }
    }

    fn validate(&self, arguments: &Arguments) -> Result<(), ToolError> {
        query::validate(&arguments.query, arguments.limit)
    }

    async fn explain(&self, arguments: &Arguments, _: &CallContext) -> Result<Explanation, ToolError> {
        Ok(Explanation {
            sentence: format!("Search the knowledge base for “{}”", arguments.query),
            ..Explanation::default()
        })
    }

    async fn run(
        &self,
        Arguments { query, limit }: Arguments,
        context: &CallContext,
    ) -> Result<Value, ToolError> {
        let found = self.0.knowledge.search(context.setup(), &query, limit.unwrap_or(DEFAULT_HITS)).await?;
        Ok(query::result(found.map(|hit| json!(hit)), "passage", context))
    }

    async fn check(&self, setup: &Setup) -> Result<String, String> {
        self.0.knowledge.search(setup, "check", 1).await.map_err(|error| error.to_string())?;
        let documents = Knowledge::list(setup).await.map_err(|error| error.to_string())?;
        let passages: i64 = documents.iter().map(|document| document.passages).sum();
        query::check_meaning(setup, format!("Documents indexed: {}. Passages: {passages}.", documents.len()))
            .await
    }
}
