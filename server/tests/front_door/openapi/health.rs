//! The self-check, and being shown as down.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::{
    Router,
    http::{HeaderMap, StatusCode, Uri},
};
use serde_json::{Value, json};

use super::{Imported, document};
use crate::harness::{Person, Stub, assert_contains, eventually};

async fn until_shown(api: &Imported, trouble: Value) {
    let is_shown =
        async || (api.gateway.cli_json(&["sources", "list"]).await[0]["trouble"] == trouble).then_some(());
    eventually(&format!("the source's trouble is {trouble}"), is_shown).await;
}

#[tokio::test]
async fn a_wrong_key_fails_the_check_and_an_api_is_shown_as_down_until_a_call_succeeds() {
    let is_away = Arc::new(AtomicBool::new(false));
    let away = is_away.clone();
    let answer = async move |uri: Uri, headers: HeaderMap| match uri.path() {
        _ if away.load(Ordering::SeqCst) => StatusCode::SERVICE_UNAVAILABLE,
        "/v1/orders" if headers["authorization"] != "Bearer the-right-key" => StatusCode::UNAUTHORIZED,
        _ => StatusCode::OK,
    };
    let needed = json!([{"name": "q", "in": "query", "required": true}]);
    let document = document(json!({
        "/a": {"post": {}, "get": {"parameters": needed}},
        "/b": {"get": {}},
        "/ping": {"get": {}},
        "/logout": {"get": {}},
        "/orders": {"get": {}},
    }));
    let flags = ["--bearer", "the-wrong-key", "--only", "*_a,get_ping,get_logout,get_orders"];
    let api = Imported::gated(&document, Stub::start(Router::new().fallback(answer)).await, &flags).await;
    let admin = Person::admin(&api.gateway).await;

    let refusal = "GET /orders gives 401 Unauthorized. Check the credentials.";
    assert_contains(api.gateway.cli_error(&["sources", "check", "api"]).await, refusal);
    let asked: Vec<_> =
        api.server.received().into_iter().map(|it| format!("{} {}", it.method, it.path)).collect();
    assert_eq!(asked, ["GET /v1/ping", "GET /v1/orders"]);
    assert_eq!(admin.check("api_get_ping").await["Err"], refusal);
    until_shown(&api, json!(refusal)).await;
    assert_contains(String::from_utf8(admin.page("sources").await).unwrap(), ">down<");

    api.gateway.cli(&["sources", "update", "api", "--bearer", "the-right-key"]).await;
    assert_contains(api.gateway.cli(&["sources", "check", "api"]).await, "GET /orders gives 200 OK");
    let outage = json!("A call got 503 Service Unavailable. Its server is out of service.");
    for (status, trouble) in [(503, outage), (200, Value::Null)] {
        is_away.store(status == 503, Ordering::SeqCst);
        assert_eq!(api.call("get_orders", json!({})).await.result()["status"], status);
        until_shown(&api, trouble).await;
    }

    api.gateway.cli(&["sources", "pick", "api", "*_a"]).await;
    assert_contains(api.gateway.cli(&["sources", "check", "api"]).await, "may still be wrong");
    assert_eq!(api.server.received().pop().unwrap().method, "HEAD");
}
