use serde_json::json;

use super::{Shop, orders};
use crate::harness::{Agent, Stub, assert_contains};

const GATES: &str = "AIHUMMER_APPROVAL_TOOLS";

#[tokio::test]
async fn a_new_sources_writes_are_gated_until_the_admin_says_otherwise() {
    let shop = Shop::open(&[]).await;
    assert_eq!(shop.gates().await, "*:write");
    for (before, after) in [("*:write,shop_place_order:never", "*:write"), ("none", "shop_*:write")] {
        shop.gateway.set(GATES, before).await;
        shop.sources(&["remove", "shop"]).await;
        assert_contains(shop.add("shop", &orders(), &[]).await, "did not cover its new tools");
        assert_eq!(shop.gates().await, after);
        shop.agent.ask("shop_place_order", json!({})).await;
    }
    assert!(shop.api.received().is_empty());
    shop.agent.call("shop_list_orders", json!({})).await.result();

    shop.gateway.set(GATES, "none").await;
    shop.refresh(&orders()).await;
    assert_eq!(shop.gates().await, "none");
    shop.sources(&["pick", "shop", "list_orders"]).await;
    assert_eq!(shop.gates().await, "none");
    shop.sources(&["pick", "shop", "*"]).await;
    assert_eq!(shop.gates().await, "shop_*:write", "a write that is picked later is new too");
}

#[tokio::test]
async fn gates_and_tool_lists_name_imported_tools() {
    let shop = Shop::open(&[]).await;
    let key = shop.gateway.cli(&["agents", "create", "clerk", "--tools", "shop_list_orders"]).await;
    let clerk = Agent::new(&shop.gateway.url, &key);
    assert_eq!(clerk.tool_names().await, ["call_result", "shop_list_orders"]);
    clerk.call("shop_place_order", json!({})).await.assert_error(403, "refused", "not allowed");
    shop.gateway.cli(&["agents", "update", "clerk", "--gates", "shop_list_orders"]).await;
    clerk.ask("shop_list_orders", json!({})).await;
    let misspelt = shop.gateway.cli_error(&["settings", "set", GATES, "shop_place_ordr"]).await;
    assert_contains(misspelt, "Did you mean shop_place_order?");
}

#[tokio::test]
async fn an_approval_holds_only_for_the_target_and_credentials_of_its_time() {
    let (shop, other) = (Shop::open(&["--bearer", "the-first-token"]).await, Stub::agreeable().await);
    let approved_after = async |change: &[&str]| {
        let id = shop.agent.ask("shop_place_order", json!({})).await;
        shop.sources(change).await;
        shop.gateway.cli(&["approvals", "approve", &id]).await;
        shop.agent.outcome(&id).await
    };
    for change in [["--bearer", "the-second-token"], ["--header", "X-Tenant: 2"], ["--base-url", &other.url]]
    {
        let outcome = approved_after(&[&["update", "shop"], &change[..]].concat()).await;
        outcome.assert_error(200, "refused", "has changed");
    }
    assert_eq!((shop.api.connections(), other.connections()), (0, 0));

    approved_after(&["pick", "shop", "place_order"]).await.result();
    assert_eq!(other.received()[0].headers["authorization"], "Bearer the-second-token");
}

#[tokio::test]
async fn a_read_inherits_no_exemption_from_an_earlier_source_but_keeps_its_own() {
    let shop = Shop::open(&[]).await;
    shop.gateway.set(GATES, "*,shop_list_orders:never").await;
    let mut paths = orders();
    paths["/orders"]["get"]["description"] = "Lists open orders.".into();
    shop.refresh(&paths).await;
    shop.sources(&["accept", "shop"]).await;
    assert_eq!(shop.gates().await, "*,shop_list_orders:never");

    shop.sources(&["remove", "shop"]).await;
    shop.add("shop", &orders(), &[]).await;
    assert_eq!(shop.gates().await, "*");
    shop.agent.ask("shop_list_orders", json!({})).await;
}

#[tokio::test]
async fn an_allowance_does_not_pass_to_a_tool_that_is_picked_or_added_anew() {
    let shop = Shop::open(&[]).await;
    let allow = async |id: &str| {
        shop.gateway.cli(&["approvals", "approve", id, "--allow-minutes", "30"]).await;
        shop.agent.outcome(id).await
    };
    let first = shop.agent.ask("shop_place_order", json!({})).await;
    allow(&first).await.result();
    shop.sources(&["pick", "shop", "none"]).await;
    shop.sources(&["pick", "shop", "*"]).await;
    let second = shop.agent.ask("shop_place_order", json!({})).await;

    shop.sources(&["remove", "shop"]).await;
    assert_eq!(allow(&second).await.status(), (200, "refused"));
    shop.add("shop", &orders(), &[]).await;
    let third = shop.agent.ask("shop_place_order", json!({})).await;

    shop.sources(&["remove", "shop"]).await;
    shop.add("shop", &orders(), &[]).await;
    assert_eq!(allow(&third).await.status(), (200, "refused"));
    shop.agent.ask("shop_place_order", json!({})).await;
    assert_eq!(shop.api.received().len(), 1);
}
