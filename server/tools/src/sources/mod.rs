//! The kinds of source that tools are imported from.

mod credentials;
mod mcp;
mod openapi;
mod schema;

use std::sync::Arc;

use aihummer_runtime::ToolSource;

pub fn kinds() -> Vec<Arc<dyn ToolSource>> {
    vec![Arc::new(openapi::OpenApi), Arc::new(mcp::Mcp::default())]
}
