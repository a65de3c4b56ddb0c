use serde_json::{Map, Value, json};

use super::Shop;
use crate::harness::{Agent, Reply, assert_contains};

const SEARCH: [&str; 3] = ["call_result", "tool_call", "tool_search"];

fn many(count: usize) -> Value {
    let operation = |n| (format!("/things/{n}"), json!({"get": {"operationId": format!("thing{n}")}}));
    (0..count).map(operation).collect::<Map<_, _>>().into()
}

#[tokio::test]
async fn past_a_hundred_tools_an_agent_searches_unless_told_otherwise() {
    let shop = Shop::unconnected().await;
    let update = async |option, value| shop.gateway.cli(&["agents", "update", "buyer", option, value]).await;
    update("--tools", "big_*").await;
    let said = shop.add("big", &many(101), &[]).await;
    assert_contains(&said, "Each of 101 tools of big is now on.");
    assert!(said.lines().count() < 6, "{said}");
    assert_eq!(shop.agent.tool_names().await, SEARCH);
    assert_eq!(shop.agent.mcp("tools/list", json!({})).await["result"]["tools"].as_array().unwrap().len(), 3);
    shop.agent.call("big_thing7", json!({})).await.result();

    update("--listing", "full").await;
    assert_eq!(shop.agent.tool_names().await.len(), 102);
    update("--listing", "auto").await;
    shop.gateway.cli(&["tools", "disable", "big_thing0"]).await;
    assert_eq!(shop.agent.tool_names().await.len(), 101);
    update("--listing", "search").await;
    assert_eq!(shop.agent.tool_names().await, SEARCH);
    assert_contains(shop.gateway.cli_error(&["tools", "disable", "tool_call"]).await, "always on");
}

#[tokio::test]
async fn tool_call_is_the_call_that_it_names() {
    let shop = Shop::open(&[]).await;
    let id = shop.agent.ask("tool_call", json!({"name": "shop_place_order", "arguments": "{}"})).await;
    assert_eq!(shop.agent.ask("shop_place_order", json!({})).await, id, "it is the same call");
    assert_eq!(shop.gateway.sql("SELECT tool FROM calls").await, ["shop_place_order"]);
    shop.gateway.cli(&["approvals", "approve", &id]).await;
    shop.agent.outcome(&id).await.result();
    assert_eq!(shop.api.received().len(), 1);

    let key = shop.gateway.cli(&["agents", "create", "reader", "--tools", "docs_*"]).await;
    let reader = Agent::new(&shop.gateway.url, &key);
    for (arguments, status, cause) in [
        (json!({"name": "shop_list_orders"}), 403, "not allowed"),
        (json!({"name": "docs_serch"}), 404, "Did you mean docs_search?"),
        (json!({"name": "docs_search", "query": "x"}), 422, "It takes: name, arguments"),
        (json!({"name": "docs_search", "arguments": "{"}), 422, "must be a JSON object"),
        (json!({"name": "tool_call"}), 422, "cannot call itself"),
        (json!({}), 422, "name"),
    ] {
        reader.call("tool_call", arguments).await.assert_error(status, "refused", cause);
    }
    assert_eq!(shop.api.received().len(), 1);
}

#[tokio::test]
async fn the_joined_list_is_the_one_that_rmcp_writes() {
    let shop = Shop::open(&[]).await;
    let modern = json!({"_meta": {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }});
    for (version, params) in [("2025-06-18", json!({})), ("2026-07-28", modern)] {
        let list = async |params: &Value| {
            let mut request = shop.agent.mcp_post().header("mcp-protocol-version", version);
            if params["_meta"].is_object() {
                request = request.header("mcp-method", "tools/list");
            }
            let message = json!({"jsonrpc": "2.0", "id": "a\"b", "method": "tools/list", "params": params});
            Reply::of(request.json(&message)).await.body
        };
        // Any cursor, even none, makes it a request for rmcp.
        let mut with_cursor = params.clone();
        with_cursor["cursor"] = Value::Null;
        let joined = list(&params).await;
        assert_contains(&joined["result"]["tools"], "shop_place_order");
        assert_eq!(joined, list(&with_cursor).await, "{version}");
    }
}
