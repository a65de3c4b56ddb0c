//! `tool_search`: finds a tool among many, for an agent that is not shown them all.

mod ranking;
mod wording;

use std::{sync::Arc, time::Duration};

use aihummer_runtime::{
    CallContext, Explanation, Setup, TOOL_SEARCH, Tool, ToolError, ToolSpec, TypedTool, codes,
};
use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use self::ranking::Finder;
use crate::{
    query::{self, Arguments, DEFAULT_HITS},
    web,
};

/// Of a tool that is given without its arguments.
const BRIEF_CHARS: usize = 120;

/// One index serves every agent, until the catalog's version changes.
#[derive(Default)]
pub struct ToolSearch(Mutex<Option<(u64, Arc<Finder>)>>);

#[async_trait]
impl TypedTool for ToolSearch {
    type Arguments = Arguments;

    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: TOOL_SEARCH.into(),
            title: "Find a tool".into(),
            group: "Gateway",
            description: "You have more tools than are listed. Say what you want to do, such as \"create an \
                          issue comment\", or give a tool's name, and this returns the best tools with their \
                          arguments. Then run one with tool_call. Most tools are described in English."
                .into(),
            description_ru: "Находит среди инструментов агента подходящие к запросу и возвращает их вместе с \
                             аргументами. Найденный инструмент вызывают через tool_call.",
            settings: Vec::new(),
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
            sentence: format!("Find a tool for “{}”", arguments.query),
            ..Explanation::default()
        })
    }

    async fn run(&self, arguments: Arguments, context: &CallContext) -> Result<Value, ToolError> {
        let finder = self.finder(context).await?;
        let limit = arguments.limit.unwrap_or(DEFAULT_HITS);
        let found = finder.find(&arguments.query, limit, |name| context.offers(name)).map_err(broken)?;
        Ok(present(&found, context.max_chars()))
    }

    async fn check(&self, _: &Setup) -> Result<String, String> {
        let finder = Finder::new(vec![aihummer_runtime::typed(crate::http_request::HttpRequest)]);
        match finder.and_then(|finder| Ok(finder.find("send a request", 1, |_| true)?.len())) {
            Ok(1) => Ok("A trial search found its tool. It needs nothing outside the gateway.".into()),
            Ok(_) => Err("A trial search found nothing.".into()),
            Err(error) => Err(error.to_string()),
        }
    }
}

impl ToolSearch {
    async fn finder(&self, context: &CallContext) -> Result<Arc<Finder>, ToolError> {
        let (mut latest, version) = (self.0.lock().await, context.catalog_version());
        if let Some((_, finder)) = latest.as_ref().filter(|(indexed, _)| *indexed == version) {
            return Ok(finder.clone());
        }
        let tools = context.all_tools().cloned().collect();
        let finder =
            tokio::task::spawn_blocking(|| Finder::new(tools)).await.map_err(broken)?.map_err(broken)?;
        Ok(latest.insert((version, Arc::new(finder))).1.clone())
    }
}

fn broken(cause: impl ToString) -> ToolError {
    ToolError::failed(codes::UNAVAILABLE, format!("The tools could not be searched: {}.", cause.to_string()))
}

/// The best always comes whole, and the others while there is room.
fn present(found: &[&Arc<dyn Tool>], max_chars: usize) -> Value {
    let whole = found.iter().map(|tool| {
        let ToolSpec { name, description, .. } = tool.spec();
        json!({"name": name, "description": description, "input_schema": tool.input_schema()})
    });
    let mut hits = web::fitting(whole, max_chars);
    let note = match &found[hits.len()..] {
        _ if found.is_empty() => {
            Some("No tool of yours has these words. Try other words for the same thing.")
        }
        [] => None,
        rest => {
            let brief = |spec: &ToolSpec| json!({"name": spec.name, "description": web::excerpt(&spec.description, BRIEF_CHARS)});
            hits.extend(rest.iter().map(|tool| brief(tool.spec())));
            Some("The last hits have no input_schema, for lack of room. Search for a name to get it.")
        }
    };
    web::without_nulls(json!({"hits": hits, "note": note}))
}
