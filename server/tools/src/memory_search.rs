//! `memory_search`: finds the facts that an agent has stored, and the shared ones.

use std::{sync::Arc, time::Duration};

use aihummer_library::{Library, models::with_meaning};
use aihummer_runtime::{CallContext, Explanation, Setup, ToolError, ToolSpec, TypedTool};
use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::query::{self, Arguments, DEFAULT_HITS};

pub struct MemorySearch(pub Arc<Library>);

#[async_trait]
impl TypedTool for MemorySearch {
    type Arguments = Arguments;

    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "memory_search".into(),
            title: "Search memory".into(),
            group: "Memory",
            description: "Searches the facts that you stored with memory_store, and those that an admin \
                          shared. Each hit has its date: of two that disagree, trust the later."
                .into(),
            description_ru: "Ищет среди фактов, которые агент сохранил через memory_store, и среди общих.",
            settings: with_meaning(&[]),
            can_write: false,
            open_world: false,
            time_limit: Duration::from_secs(120),
        }
    }

    fn validate(&self, arguments: &Arguments) -> Result<(), ToolError> {
        query::validate(&arguments.query, arguments.limit)
    }

    async fn explain(&self, arguments: &Arguments, _: &CallContext) -> Result<Explanation, ToolError> {
        Ok(Explanation {
            sentence: format!("Search its memory for “{}”", arguments.query),
            ..Explanation::default()
        })
    }

    async fn run(
        &self,
        Arguments { query, limit }: Arguments,
        context: &CallContext,
    ) -> Result<Value, ToolError> {
        let found = self
            .0
            .memory
            .search(context.setup(), context.caller_id(), &query, limit.unwrap_or(DEFAULT_HITS))
            .await?;
        let hits = found.map(|fact| {
            let source = if fact.shared { "shared memory" } else { "your memory" };
            let stored_at = Timestamp::from_second(fact.stored_at / 1000).unwrap_or_default();
            json!({ "text": fact.text, "source": source, "stored_at": stored_at.to_string() })
        });
        Ok(query::result(hits, "fact", context))
    }

    async fn check(&self, setup: &Setup) -> Result<String, String> {
        self.0.memory.search(setup, "", "check", 1).await.map_err(|error| error.to_string())?;
        query::check_meaning(setup, "The index of facts answers.".into()).await
    }
}
