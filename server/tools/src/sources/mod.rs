//! The kinds of source that tools are imported from.

mod credentials;
mod mcp;
mod openapi;

use std::sync::Arc;

use aihummer_runtime::ToolSource;

pub fn kinds() -> Vec<Arc<dyn ToolSource>> {
    vec![]
}
