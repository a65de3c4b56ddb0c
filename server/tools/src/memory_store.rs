//! `memory_store`: keeps a fact for later.

use std::{sync::Arc, time::Duration};

use aihummer_library::{Library, MEMORY_CAPTURE, Memory, Stored};
use aihummer_runtime::{CallContext, Explanation, Setup, ToolError, ToolSpec, TypedTool};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::web;

pub struct MemoryStore(pub Arc<Library>);

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// One fact that makes sense by itself, with names instead of pronouns. At most 4000 characters.
    text: String,
}

#[async_trait]
impl TypedTool for MemoryStore {
    type Arguments = Arguments;

    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "memory_store".into(),
            title: "Remember a fact".into(),
            group: "Memory",
            description: "Keeps a fact for later conversations, such as a preference or a decision. \
                          Find it again with memory_search. Other agents do not see it unless an admin shares it.".into(),
            description_ru: "Сохраняет факт для следующих разговоров. Другие агенты его не видят, пока \
                          администратор не сделает его общим.",
            settings: vec![&MEMORY_CAPTURE],
            can_write: false,
            open_world: false,
            time_limit: Duration::from_secs(30),
        }
    }

    fn validate(&self, arguments: &Arguments) -> Result<(), ToolError> {
        Ok(Memory::read_fact(&arguments.text).map(drop)?)
    }

    async fn explain(&self, _: &Arguments, _: &CallContext) -> Result<Explanation, ToolError> {
        Ok(Explanation { sentence: "Remember a fact".into(), ..Explanation::default() })
    }

    async fn run(&self, arguments: Arguments, context: &CallContext) -> Result<Value, ToolError> {
        let Stored { searchable_now, already_known } = self
            .0
            .memory
            .store(context.setup(), context.caller_id(), context.caller_name(), &arguments.text)
            .await?;
        let note = (!searchable_now)
            .then_some("It waits for an admin's review. Until then memory_search does not find it.");
        Ok(web::without_nulls(
            json!({ "searchable_now": searchable_now, "already_known": already_known, "note": note }),
        ))
    }

    async fn check(&self, setup: &Setup) -> Result<String, String> {
        let (kept, waiting) = Memory::count(setup).await.map_err(|error| error.to_string())?;
        Ok(format!("Facts kept: {kept}. Waiting for review: {waiting}."))
    }
}
