use serde_json::json;

use super::{Shop, document, orders};
use crate::harness::{Agent, assert_contains};

#[tokio::test]
async fn a_source_comes_and_goes_at_once_on_every_replica() {
    let shop = Shop::unconnected().await;
    let replica = shop.gateway.install.serve(&[], &[]).await;
    let elsewhere = Agent::new(&replica.url, &shop.agent.key);
    let said = shop.add("Shop", &orders(), &[]).await;
    assert_contains(&said, "shop_list_orders is now on.");
    assert_contains(&said, "shop_place_order now waits for approval when it writes.");

    assert_contains(shop.gateway.cli(&["tools", "list"]).await, "shop_place_order");
    assert_eq!(shop.api.connections(), 0, "listing must call nobody");
    let id = elsewhere.call("shop_list_orders", json!({})).await.body["id"].take();
    assert_eq!(elsewhere.outcome(id.as_str().unwrap()).await.status(), (200, "done"));

    shop.gateway.cli(&["tools", "disable", "shop_list_orders"]).await;
    elsewhere.call("shop_list_orders", json!({})).await.assert_error(403, "refused", "switched it off");
    assert_contains(shop.sources(&["remove", "shop"]).await, "shop_place_order is gone.");
    elsewhere.call("shop_place_order", json!({})).await.assert_error(404, "refused", "no tool");
    assert_eq!(shop.api.received().len(), 1);

    shop.add("shop", &orders(), &[]).await;
    assert_eq!(shop.tools().await, ["shop_list_orders", "shop_place_order"], "an old switch must not linger");
}

#[tokio::test]
async fn tools_outlive_their_document_and_a_restart_whose_environment_gates_one() {
    let mut shop = Shop::open(&[]).await;
    std::fs::remove_file(shop.gateway.scratch().join("api.json")).unwrap();
    shop.gateway.stop().await;
    let again = shop.gateway.install.serve(&[("AIHUMMER_APPROVAL_TOOLS", "shop_list_orders")], &[]).await;
    let agent = Agent::new(&again.url, &shop.agent.key);
    let id = agent.ask("shop_list_orders", json!({})).await;
    again.cli(&["approvals", "approve", &id]).await;
    assert_eq!(agent.outcome(&id).await.status(), (200, "done"));
}

#[tokio::test]
async fn a_name_shadows_no_built_in_tool_and_no_other_sources() {
    let shop = Shop::unconnected().await;
    let one = |id: &str| json!({format!("/{id}"): {"get": {"operationId": id}}});
    for (source, operation) in [("docs", "search"), ("call", "result"), ("a", "b_c"), ("a_b", "c")] {
        shop.add(source, &one(operation), &[]).await;
    }
    let name_in = async |source| {
        shop.gateway.cli_json(&["sources", "show", source]).await["operations"][0]["name"].take()
    };
    assert_eq!(name_in("a").await, "a_b_c");
    for (source, taken, path) in
        [("docs", "docs_search", "/search"), ("call", "call_result", "/result"), ("a_b", "a_b_c", "/c")]
    {
        let name = name_in(source).await;
        assert!(name.as_str().unwrap().starts_with(&format!("{taken}_")), "{name}");
        assert_contains(shop.agent.call(name.as_str().unwrap(), json!({})).await.result(), path);
    }
    assert!(shop.agent.call("docs_search", json!({"query": "sources"})).await.result()["hits"].is_array());

    let before = name_in("a_b").await;
    shop.sources(&["remove", "a"]).await;
    shop.sources(&["refresh", "a_b", &document(&shop.gateway, &one("c"))]).await;
    assert_eq!(name_in("a_b").await, before, "a name is kept for good");
}

#[tokio::test]
async fn operations_are_previewed_and_picked() {
    let shop = Shop::unconnected().await;
    let preview = shop.add("shop", &orders(), &["--preview", "--only", "list_*"]).await;
    let lines: Vec<Vec<&str>> =
        preview.lines().map(|line| line.split_whitespace().take(3).collect()).collect();
    assert_eq!(lines[1..3], [["shop_list_orders", "yes", "reads"], ["shop_place_order", "no", "writes"]]);
    assert_eq!(shop.gateway.cli_json(&["sources", "list"]).await, json!([]));

    shop.add("shop", &orders(), &["--only", "GET *"]).await;
    assert_eq!(shop.tools().await, ["shop_list_orders"]);
    shop.sources(&["pick", "shop", "shop_place_order"]).await;
    assert_eq!(shop.tools().await, ["shop_place_order"]);
    let refusal = shop.gateway.cli_error(&["sources", "pick", "shop", "shop_list_order"]).await;
    assert_contains(refusal, "Did you mean shop_list_orders?");
    shop.sources(&["pick", "shop", "none"]).await;
    assert!(shop.tools().await.is_empty());
}

#[tokio::test]
async fn a_bad_set_up_is_refused_with_its_cause_and_stores_nothing() {
    let shop = Shop::open(&[]).await;
    let (file, url) = (document(&shop.gateway, &orders()), &shop.api.url);
    let with_password = url.replace("//", "//ann:hunter2@");
    let cases: [(&[&str], &str); 12] = [
        (&["add-openapi", "x_", &file, "--base-url", url], "does not end in _"),
        (&["add-openapi", "shop", &file, "--base-url", url], "already a source named shop"),
        (&["add-openapi", "9 lives", &file], "starts with a letter"),
        (&["add-openapi", "x", "missing.json"], "Cannot read missing.json"),
        (&["add-openapi", "x", &file], "Give a base URL"),
        (&["add-openapi", "x", &file, "--base-url", "ftp://127.0.0.1"], "http:// or https://"),
        (&["add-openapi", "x", &file, "--base-url", &with_password], "as basic credentials"),
        (&["add-openapi", "x", &file, "--base-url", url, "--api-key", "hunter2"], "where its API key goes"),
        (&["add-openapi", "x", &file, "--header", "hunter2"], "NAME:VALUE"),
        (&["add-openapi", "x", &file, "--bearer", "env:NOT_SET"], "variable NOT_SET"),
        (&["add-mcp", "x", url, "--env", "KEY=hunter2"], "Only a command"),
        (&["remove", "shpo"], "Did you mean shop?"),
    ];
    for (arguments, cause) in cases {
        let said = shop.gateway.cli_error(&[&["sources"], arguments].concat()).await;
        assert_contains(&said, cause);
        assert!(!said.contains("hunter2"), "{said}");
    }
    assert_eq!(shop.gateway.sql("SELECT name FROM sources").await, ["shop"]);
}

#[tokio::test]
async fn in_the_air_gap_a_source_needs_the_allow_list() {
    let shop = Shop::open(&[]).await;
    shop.gateway.set("AIHUMMER_AIRGAPPED", "1").await;
    assert!(shop.tools().await.is_empty());
    shop.agent.call("shop_list_orders", json!({})).await.assert_error(403, "refused", "air gap");
    assert_contains(shop.sources(&["list"]).await, "AIHUMMER_EGRESS_ALLOW");
    let fetched = ["sources", "add-openapi", "other", &format!("{}/openapi.json", shop.api.url)];
    assert_contains(shop.gateway.cli_error(&fetched).await, "air-gapped");
    assert_eq!(shop.api.connections(), 0);

    shop.gateway.set("AIHUMMER_EGRESS_ALLOW", &shop.api.address).await;
    shop.agent.call("shop_list_orders", json!({})).await.result();
}
