//! How the results and listings of an MCP server pass through both doors.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::{Value, json};

use crate::harness::{Agent, Gateway, Stub, assert_contains};

/// A legacy server with one tool, `echo`, whose result is its argument.
struct Echo {
    gateway: Gateway,
    agent: Agent,
    tool: Arc<Mutex<Value>>,
    _server: Stub,
}

fn answer(request: &Value, tool: &Value) -> Response {
    let result = match request["method"].as_str().unwrap() {
        "initialize" => json!({
            "protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "echo", "version": "1"},
        }),
        "tools/list" => json!({"tools": [tool]}),
        "tools/call" => request["params"]["arguments"]["result"].clone(),
        "ping" => json!({}),
        _ if request["id"].is_null() => return StatusCode::ACCEPTED.into_response(),
        _ => return StatusCode::BAD_REQUEST.into_response(),
    };
    Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result})).into_response()
}

impl Echo {
    async fn start() -> Self {
        let tool = Arc::new(Mutex::new(json!({
            "name": "echo",
            "description": "Answers as told.",
            "inputSchema": {"type": "object", "properties": {"result": {"type": "object"}}},
            "outputSchema": {"type": "object", "properties": {"n": {"type": "integer"}}},
            "annotations": {"readOnlyHint": true},
        })));
        let offered = tool.clone();
        let route = post(async move |Json(request): Json<Value>| answer(&request, &offered.lock().unwrap()));
        let (server, gateway) = (Stub::start(Router::new().route("/", route)).await, Gateway::start().await);
        gateway.cli(&["sources", "add-mcp", "up", &server.url, "--bearer", "the-secret-token"]).await;
        Self { agent: gateway.agent("caller").await, gateway, tool, _server: server }
    }

    async fn over_mcp(&self, result: &Value) -> Value {
        self.agent.mcp_call("up_echo", json!({"result": result})).await
    }
}

#[tokio::test]
async fn blocks_pass_intact_over_mcp_and_as_files_over_rest() {
    let echo = Echo::start().await;
    let result = json!({
        "content": [
            {"type": "text", "text": "Four.", "annotations": {"audience": ["user"]}},
            {"type": "image", "mimeType": "image/png", "data": "/w".repeat(40_000)},
            {"type": "resource", "resource": {"uri": "test://a", "mimeType": "text/plain", "blob": "aGVsbG8="}},
            {"type": "resource_link", "uri": "test://b", "name": "b"},
        ],
        "structuredContent": {"n": 4},
        "isError": false,
    });
    assert_eq!(echo.over_mcp(&result).await, result);
    let listed = echo.agent.mcp("tools/list", json!({})).await;
    let tool = listed["result"]["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == "up_echo");
    assert_eq!(tool.unwrap()["outputSchema"], echo.tool.lock().unwrap()["outputSchema"]);

    echo.gateway.set("AIHUMMER_APPROVAL_TOOLS", "up_echo").await;
    let id = echo.agent.ask("up_echo", json!({"result": result})).await;
    echo.gateway.cli(&["approvals", "approve", &id]).await;
    assert_eq!(echo.agent.mcp_call("call_result", json!({"id": id})).await, result);
    let reply = echo.agent.outcome(&id).await;
    let (rest, blocks) = (reply.result(), &reply.result()["content"]);
    assert_eq!((&rest["structuredContent"]["n"], &blocks[1]["data"]), (&json!(4), &Value::Null));
    let file = blocks[2]["resource"]["file"]["id"].as_str().unwrap();
    assert_eq!(echo.agent.get(&format!("/v1/files/{file}")).await.body, "hello");
}

#[tokio::test]
async fn an_upstream_error_is_a_failed_call_that_keeps_its_blocks() {
    let echo = Echo::start().await;
    let blocks = |token: &str| json!([{"type": "text", "text": format!("No stock for {token}.")}]);
    let result =
        json!({"content": blocks("the-secret-token"), "structuredContent": {"n": "x"}, "isError": true});
    assert_eq!(echo.over_mcp(&result).await, json!({"content": blocks("[hidden]"), "isError": true}));
    let reply = echo.agent.call("up_echo", json!({"result": result})).await;
    assert_eq!(reply.status(), (502, "failed"));
    assert_eq!(reply.body["error"], json!({"code": "upstream_error", "message": "No stock for [hidden]."}));
}

#[tokio::test]
async fn a_long_result_is_cut_and_says_where_the_whole_is() {
    let echo = Echo::start().await;
    let long = "я".repeat(30_000);
    let result = json!({"content": [{"type": "text", "text": long}], "structuredContent": {"text": long}});
    let cut = echo.over_mcp(&result).await;
    assert_eq!(cut["content"][0]["text"], "я".repeat(20_000));
    // Without the structured content that its tool promises, clients would throw it away as a success.
    assert_eq!((&cut["isError"], &cut["structuredContent"]), (&json!(true), &Value::Null));
    let note = cut["content"][1]["text"].as_str().unwrap();
    assert_contains(note, "The call has run");
    assert_eq!(echo.agent.get(&note[note.find("/v1/files").unwrap()..]).await.body, result);
    assert_eq!(echo.agent.call("up_echo", json!({"result": result})).await.status(), (200, "done"));
}

#[tokio::test]
async fn a_tool_that_stops_being_read_only_is_held_and_then_gated() {
    let echo = Echo::start().await;
    echo.gateway.set("AIHUMMER_APPROVAL_TOOLS", "none").await;
    echo.tool.lock().unwrap()["annotations"]["readOnlyHint"] = false.into();
    echo.gateway.cli(&["sources", "refresh", "up"]).await;
    echo.agent.call("up_echo", json!({})).await.assert_error(403, "refused", "changed upstream");
    assert_contains(echo.gateway.cli(&["sources", "accept", "up"]).await, "writes\n    - false\n    + true");
    echo.agent.ask("up_echo", json!({})).await;
}
