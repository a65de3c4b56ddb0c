//! MCP on the wire. The official SDKs' view of it is tested in `end2end`.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Agent, Gateway, Reply};

const MODERN: &str = "2026-07-28";
const MIRRORED: [(&str, &str); 3] =
    [("mcp-protocol-version", MODERN), ("mcp-method", "tools/call"), ("mcp-name", "filesystem_read")];

fn modern_meta(version: &str) -> Value {
    json!({"io.modelcontextprotocol/protocolVersion": version, "io.modelcontextprotocol/clientCapabilities": {}})
}

async fn read(agent: &Agent, headers: &[(&str, &str)], meta: &Value, path: &str) -> Reply {
    let params = json!({"name": "filesystem_read", "arguments": {"path": path}, "_meta": meta});
    let request = agent
        .mcp_post()
        .json(&json!({"jsonrpc": "2.0", "id": "r-1", "method": "tools/call", "params": params}));
    Reply::of(headers.iter().fold(request, |request, (name, value)| request.header(*name, *value))).await
}

#[tokio::test]
async fn a_call_gets_the_same_answer_whether_or_not_it_passes_through_rmcp() {
    let gateway = Gateway::start_with(&[("AIHUMMER_APPROVAL_WAIT", "0")]).await;
    let agent = gateway.agent("a").await;
    gateway.write_file("a.txt", "hello");
    for (gates, is_error) in [("none", false), ("filesystem_read", true)] {
        gateway.set("AIHUMMER_APPROVAL_TOOLS", gates).await;
        for (headers, meta) in
            [(&[("mcp-protocol-version", "2025-11-25")][..], json!({})), (&MIRRORED, modern_meta(MODERN))]
        {
            let plain = read(&agent, headers, &meta, "a.txt").await;
            let mut with_progress = meta.clone();
            with_progress["progressToken"] = json!(1);
            let through_rmcp = read(&agent, headers, &with_progress, "a.txt").await;
            assert_eq!((plain.http, &plain.body), (200, &through_rmcp.body));
            assert_eq!(plain.body["result"]["isError"], is_error);
            assert_eq!(plain.body["result"]["resultType"] == "complete", headers == MIRRORED);
        }
    }
}

#[tokio::test]
async fn a_modern_call_whose_headers_and_body_disagree_does_not_run() {
    let gateway =
        Gateway::start_with(&[("AIHUMMER_APPROVAL_WAIT", "0"), ("AIHUMMER_APPROVAL_TOOLS", "*")]).await;
    let agent = gateway.agent("a").await;
    let [version, method, name] = MIRRORED;
    let cases: [(&[(&str, &str)], _, _); _] = [
        (&[version, method], modern_meta(MODERN), -32020),
        (&[version, method, ("mcp-name", "docs_read")], modern_meta(MODERN), -32020),
        (&[version, method, name, ("mcp-name", "docs_read")], modern_meta(MODERN), -32020),
        (&[version, ("mcp-method", "tools/list"), name], modern_meta(MODERN), -32020),
        (&[("mcp-protocol-version", "2099-01-01"), method, name], modern_meta("2099-01-01"), -32022),
        (&MIRRORED, json!({"io.modelcontextprotocol/protocolVersion": MODERN}), -32602),
    ];
    for (headers, meta, code) in cases {
        let reply = read(&agent, headers, &meta, "a.txt").await;
        assert_eq!(
            (reply.http, &reply.body["error"]["code"]),
            (400, &json!(code)),
            "{headers:?} {}",
            reply.body
        );
    }
    assert_eq!(gateway.pending().await, [""; 0]);
    assert_eq!(Reply::of(agent.request(Method::GET, "/v1/mcp").header(version.0, version.1)).await.http, 405);
    let farewell = agent.request(Method::DELETE, "/v1/mcp").send().await.unwrap();
    assert_eq!((farewell.status().as_u16(), farewell.headers()["allow"].as_bytes()), (405, &b"GET,POST"[..]));
}

#[tokio::test]
async fn the_stream_of_list_changes_ends_with_the_agents_key() {
    let gateway = Gateway::start().await;
    let stream = gateway.agent("a").await.request(Method::GET, "/v1/mcp").send().await.unwrap();
    assert_eq!(stream.headers().get("mcp-session-id"), None);
    gateway.cli(&["agents", "revoke", "a"]).await;
    gateway.cli(&["tools", "disable", "docs_read"]).await;
    assert!(!stream.text().await.unwrap().contains("list_changed"));
}
