//! The HTTP surface: health, REST for agents, and the admin pages. `connections` hands MCP to its own door.

mod agent;
mod body;
mod bulk;
mod connections;
mod monitoring;
mod openapi;
mod pairing;
mod refusal;
mod rest;
mod site;

use std::sync::Arc;

use aihummer_library::Library;
use aihummer_runtime::Runtime;
use axum::{
    Router,
    routing::{get, post},
};

pub use agent::Agent;
pub use body::{MAX_BODY_BYTES, read_body};
pub use connections::serve;
pub use refusal::Refusal;
pub use rest::attachment_named;
pub use site::Site;

use crate::admin;

pub fn router(runtime: Runtime, library: Arc<Library>) -> Router {
    Router::new()
        .route("/openapi.json", get(openapi::document))
        .route("/v1/tools", get(rest::list_tools))
        .route("/v1/tools/{name}", post(rest::call_tool))
        .route("/v1/calls/{id}", get(rest::get_call))
        .route("/v1/prompt", get(rest::get_prompt))
        .route("/v1/files/{id}", get(rest::get_file))
        .with_state(runtime.clone())
        .merge(monitoring::router(runtime.clone()))
        .merge(pairing::router(runtime.clone()))
        .merge(admin::router(runtime, library))
        .fallback(async || {
            Refusal::new(
                refusal::NOT_FOUND,
                "There is no such route. MCP is at /v1/mcp; /openapi.json has the rest.",
            )
        })
        // This builds the routes, which would otherwise be done again for each request.
        .with_state(())
}
