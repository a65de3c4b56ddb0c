use serde_json::{Value, json};

use super::{Shop, orders};
use crate::harness::assert_contains;

fn described(description: &str) -> Value {
    let mut paths = orders();
    paths["/orders"]["get"]["description"] = description.into();
    paths
}

#[tokio::test]
async fn a_changed_tool_is_held_until_that_very_difference_is_accepted() {
    let shop = Shop::open(&[]).await;
    assert_contains(shop.refresh(&described("Lists open orders.")).await, "shop_list_orders is now off.");
    assert_eq!(shop.tools().await, ["shop_place_order"]);
    shop.agent.call("shop_list_orders", json!({})).await.assert_error(403, "refused", "changed upstream");
    let held = shop.gateway.cli_json(&["sources", "held", "shop"]).await;
    let difference =
        held[0]["differences"].as_array().unwrap().iter().find(|part| part["part"] == "description");
    assert_contains(&difference.unwrap()["before"], "Lists orders.");
    assert_contains(&difference.unwrap()["after"], "Lists open orders.");

    shop.refresh(&described("Lists late orders.")).await;
    let stale = ["sources", "accept", "shop", held[0]["seen"].as_str().unwrap()];
    assert_contains(shop.gateway.cli_error(&stale).await, "has changed again");
    assert!(shop.api.received().is_empty());

    assert_contains(shop.sources(&["accept", "shop"]).await, "Lists late orders.");
    assert_contains(shop.agent.get("/v1/tools").await.body, "Lists late orders.");
    shop.agent.call("shop_list_orders", json!({})).await.result();
}

#[tokio::test]
async fn a_tool_that_changes_back_or_returns_needs_no_review() {
    let shop = Shop::open(&[]).await;
    let mut with_argument = orders();
    with_argument["/orders"]["get"]["parameters"] =
        json!([{"name": "to", "in": "query", "schema": {"type": "string"}}]);
    let without = json!({"/orders": {"post": orders()["/orders"]["post"]}});
    for (paths, reason) in [(with_argument, "changed upstream"), (without, "no longer offers it")] {
        shop.refresh(&paths).await;
        shop.agent.call("shop_list_orders", json!({})).await.assert_error(403, "refused", reason);
        assert_contains(shop.refresh(&orders()).await, "shop_list_orders is now on.");
    }
}

#[tokio::test]
async fn a_new_operation_is_held_if_all_were_picked_and_else_left_out() {
    let shop = Shop::open(&[]).await;
    shop.gateway.set("AIHUMMER_APPROVAL_TOOLS", "none").await;
    let mut paths = orders();
    paths["/refunds"] = json!({"post": {"operationId": "refund"}});
    shop.refresh(&paths).await;
    shop.agent.call("shop_refund", json!({})).await.assert_error(403, "refused", "new upstream");
    shop.sources(&["accept", "shop", "shop_refund"]).await;
    shop.agent.ask("shop_refund", json!({})).await;

    shop.sources(&["pick", "shop", "refund"]).await;
    paths["/stock"] = json!({"get": {"operationId": "stock"}});
    shop.refresh(&paths).await;
    assert_eq!(shop.gateway.cli_json(&["sources", "held", "shop"]).await, json!([]));
    assert_eq!(shop.tools().await, ["shop_refund"]);
    assert_contains(shop.sources(&["show", "shop"]).await, "shop_stock");
}
