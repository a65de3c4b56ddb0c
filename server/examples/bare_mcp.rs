//! The upstream of the forwarding benchmark: a bare `rmcp` server at `/mcp`, with no sessions, key or
//! record, and its one tool as a plain HTTP route at `/repeat`. It prints its address.

use std::sync::Arc;

use axum::{Json, Router, extract::Query, routing::any, serve::ListenerExt};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations, object,
    },
    service::RequestContext,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use serde::Deserialize;
use serde_json::json;

/// The gateway's, so that the ratio does not measure the allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Deserialize)]
struct Repeat {
    text: String,
    times: u16,
}

impl Repeat {
    fn run(&self) -> String {
        self.text.repeat(self.times.into())
    }
}

struct Bare;

impl ServerHandler for Bare {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let properties = json!({ "text": { "type": "string" }, "times": { "type": "integer" } });
        let schema =
            object(json!({ "type": "object", "properties": properties, "required": ["text", "times"] }));
        let tool = Tool::new("repeat", "Repeats a text.", schema)
            .with_annotations(ToolAnnotations::new().read_only(true));
        Ok(ListToolsResult::with_all_items(vec![tool]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let repeat: Repeat = serde_json::from_value(request.arguments.unwrap_or_default().into())
            .map_err(|error| ErrorData::invalid_params(error.to_string(), None))?;
        Ok(CallToolResult::success(vec![ContentBlock::text(repeat.run())]).into())
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let config =
        StreamableHttpServerConfig::default().with_legacy_session_mode(false).with_json_response(true);
    let mcp = StreamableHttpService::new(|| Ok(Bare), Arc::new(NeverSessionManager::default()), config);
    let plain = any(async |Query(repeat): Query<Repeat>| Json(json!({ "text": repeat.run() })));
    let routes = Router::new().route_service("/mcp", mcp).route("/repeat", plain);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}", listener.local_addr()?);
    Ok(axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), routes).await?)
}
