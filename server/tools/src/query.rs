//! What the tools that search the library share.

use aihummer_library::Docs;
use aihummer_runtime::{CallContext, ToolError};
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
pub(crate) fn result(hits: Vec<Value>, noun: &str, context: &CallContext) -> Value {
    let found = hits.len();
    let hits = web::fitting(hits.into_iter(), context.max_chars());
    let none =
        (found == 0).then(|| format!("No {noun} has these words. Try other words for the same thing."));
    let cut =
        (hits.len() < found).then(|| "Further hits did not fit. Ask a narrower question to see them.".into());
    web::without_nulls(json!({ "hits": hits, "note": web::join_notes([none, cut]) }))
}
