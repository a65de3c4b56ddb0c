//! What the tools that search the library share.

use std::time::Duration;

use aihummer_library::{Docs, Found, models::Model};
use aihummer_runtime::{CallContext, Setup, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::web;

pub(crate) const DEFAULT_HITS: usize = 5;
const MAX_HITS: usize = 20;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// A question or keywords, in plain words. There are no operators.
    pub(crate) query: String,
    /// How many hits to return, from 1 to 20. The default is 5.
    pub(crate) limit: Option<usize>,
}

pub(crate) fn validate(query: &str, limit: Option<usize>) -> Result<(), ToolError> {
    if limit.is_some_and(|limit| !(1..=MAX_HITS).contains(&limit)) {
        return Err(ToolError::invalid(format!("limit must be from 1 to {MAX_HITS}.")));
    }
    Docs::validate_query(query).map_err(|error| ToolError::invalid(error.to_string()))
}

/// The hits that fit a result. `noun` is what a hit is.
pub(crate) fn result(Found { hits, note }: Found<Value>, noun: &str, context: &CallContext) -> Value {
    let found = hits.len();
    let hits = web::fitting(hits.into_iter(), context.max_chars());
    let none =
        (found == 0).then(|| format!("No {noun} has these words. Try other words for the same thing."));
    let cut =
        (hits.len() < found).then(|| "Further hits did not fit. Ask a narrower question to see them.".into());
    web::without_nulls(json!({ "hits": hits, "note": web::join_notes([note, none, cut]) }))
}

/// Ends a tool's self-check with that of the embeddings endpoint, if there is one.
pub(crate) async fn check_meaning(setup: &Setup, report: String) -> Result<String, String> {
    let Some(model) = Model::embedder(setup) else { return Ok(report) };
    match model.embed(&["check"], Duration::from_secs(20)).await {
        Ok(_) => Ok(format!("{report} The embeddings endpoint answers.")),
        Err(cause) => {
            Err(format!("{report} It searches by keyword only, as the embeddings endpoint failed: {cause}."))
        }
    }
}
