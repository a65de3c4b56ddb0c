use serde_json::{Value, json};

use super::{Imported, column, document};
use crate::harness::{Agent, assert_contains};

async fn found(agent: &Agent, query: &str) -> Vec<String> {
    let reply = agent.call("tool_search", json!({"query": query})).await;
    column(&reply.result()["hits"], "name").into_iter().map(String::from).collect()
}

fn invoices() -> Value {
    let operation = |id: &str, summary: &str| json!({"operationId": id, "summary": summary});
    let mut document = document(json!({
        "/invoices": {"post": operation("new", "Create an invoice"), "delete": operation("drop", "Delete an invoice")},
        "/invoices/lines": {"post": operation("line", "Create an invoice line")},
        "/rare": {"get": operation("rare", "Report on the quarter, with every tax, refund and invoice")},
        "/stock": {"get": operation("stock", "Остатки товаров на складе")},
    }));
    for n in 0..120 {
        let mut copy = operation(&format!("copy_{n}"), &format!("Copy invoice {n}"));
        copy["description"] = "Words. ".repeat(100).into();
        document["paths"][format!("/copies/{n}")] = json!({"get": copy});
    }
    document
}

#[tokio::test]
async fn a_tool_is_found_by_plain_words_or_its_name() {
    let api = Imported::new(&invoices()).await;
    for (query, best) in [
        ("make an invoice", "api_new"),
        ("get rid of this invoise", "api_drop"),
        ("add a line to an invoice", "api_line"),
        ("сколько товара на складах", "api_stock"),
        (" api_copy_17 ", "api_copy_17"),
        ("fetch a web page", "web_fetch"),
    ] {
        assert_eq!(found(&api.agent, query).await[0], best, "{query}");
    }
    let nothing = api.agent.call("tool_search", json!({"query": "zzzqqq"})).await;
    assert_eq!(nothing.result()["hits"], json!([]));
    api.agent.call("tool_search", json!({"query": " "})).await.assert_error(422, "refused", "query");

    api.gateway.set("AIHUMMER_MAX_RESULT_CHARS", "3000").await;
    let many = api.agent.call("tool_search", json!({"query": "copy", "limit": 8})).await.result().clone();
    assert_eq!(
        (&many["hits"][0]["input_schema"]["type"], &many["hits"][7]["input_schema"]),
        (&json!("object"), &Value::Null)
    );
    assert_eq!(column(&many["hits"], "name").len(), 8);
    assert_contains(&many["note"], "Search for a name");
}

#[tokio::test]
async fn only_what_the_agent_can_call_now_is_found() {
    let api = Imported::new(&invoices()).await;
    let key = api.gateway.cli(&["agents", "create", "narrow", "--tools", "api_rare"]).await;
    let narrow = Agent::new(&api.gateway.url, &key);
    for query in ["invoice", "api_new invoice"] {
        assert_eq!(found(&narrow, query).await, ["api_rare"]);
    }
    assert!(!found(&narrow, "api_new").await.contains(&"api_new".into()));

    api.gateway.cli(&["tools", "disable", "api_new"]).await;
    assert_eq!(found(&api.agent, "create an invoice").await[0], "api_line");
    api.gateway.cli(&["sources", "remove", "api"]).await;
    assert_eq!(found(&api.agent, "invoice").await, [""; 0]);
}
