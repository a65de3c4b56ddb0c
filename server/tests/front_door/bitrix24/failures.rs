use axum::{body::Body, http::StatusCode, response::IntoResponse};
use serde_json::json;

use super::{
    portal::{error, reply},
    *,
};
use crate::harness::{Person, Stub, assert_contains};

fn read() -> Value {
    json!({"action": "read", "entity": "deal", "id": 1})
}

fn create(title: &str) -> Value {
    json!({"action": "create", "entity": "deal", "fields": {"title": title}})
}

fn too_fast() -> impl IntoResponse {
    reply(error(503, "QUERY_LIMIT_EXCEEDED", "Too many requests"))
}

#[tokio::test]
async fn each_failure_names_its_remedy_and_never_the_secret() {
    let office = Office::ungated().await;
    let (admin, elsewhere) = (Person::admin(&office.gateway).await, Stub::agreeable().await);
    let mut last = office.agent.call(CRM, read()).await;
    let moved = (StatusCode::FOUND, [("location", format!("{}/rest/7/{CODE}/crm.item.get", elsewhere.url))]);
    let echo = format!("{}Bad URL /rest/7/{CODE}/", "x ".repeat(190));
    for (fault, status, words) in [
        (
            reply(error(429, "OPERATION_TIME_LIMIT", "Method is blocked")),
            "failed",
            " seconds; other actions still work",
        ),
        (reply(error(503, "OVERLOAD_LIMIT", "Blocked")), "failed", "Only its support"),
        (reply(error(401, "NO_AUTH_FOUND", "Wrong")), "failed", WEBHOOK),
        (reply(error(403, "insufficient_scope", "Higher privileges")), "failed", "the scope crm"),
        (reply(error(400, "ACCESS_DENIED", "Доступ запрещён")), "failed", "lacks the right"),
        (reply(error(500, "PORTAL_DELETED", "Gone")), "failed", "deleted"),
        (reply(error(400, "", "Not found")), "refused", "\"Not found\"."),
        (reply(error(400, "0", "One<br>Two<br>")), "refused", "\"One Two\"."),
        (reply(error(200, 100, "Bad value")), "refused", "\"Bad value\" (100)"),
        (reply(error(400, CODE, &echo)), "refused", "/rest/7/[hid"),
        (moved.into_response(), "failed", elsewhere.url.as_str()),
        (format!("<html>Log in to /rest/7/{CODE}/").into_response(), "failed", "not as its REST API does"),
    ] {
        let before = office.portal.calls("get").len();
        office.portal.fail("crm.item.get", fault);
        last = office.agent.call(CRM, read()).await;
        last.assert_error(if status == "failed" { 502 } else { 422 }, status, words);
        assert!(!last.body.to_string().contains(&CODE[..4]), "{}", last.body);
        assert_eq!(office.portal.calls("get").len(), before + 1, "{words}");
    }
    assert_eq!(elsewhere.connections(), 0);
    assert!(!(admin.activity_after(&last).await + &office.gateway.log()).contains(CODE));

    for (tool, words) in
        [(CRM, "A deal has 15 fields"), (TASK, "A task has 10 fields"), (CALENDAR, "around today: 4")]
    {
        assert_contains(admin.check(tool).await, words);
    }
    office.gateway.set(WEBHOOK, &format!("{}/rest/7/an0therc0de/", office.portal.stub.url)).await;
    assert_contains(admin.check(CRM).await, r#""Err":"Bitrix24 rejects the webhook"#);
}

#[tokio::test]
async fn only_what_the_limiter_turned_away_is_sent_again() {
    let office = Office::ungated().await;
    office.portal.fail("crm.item.add", too_fast());
    office.agent.call(CRM, create("once")).await.result();
    assert_eq!((office.portal.calls("add").len(), office.portal.data.lock().unwrap().deals.len()), (2, 131));

    let broken_off = Body::from_stream(futures::stream::iter([Ok("{"), Err(std::io::Error::other("cut"))]));
    let faults = [
        reply(error(500, "INTERNAL_SERVER_ERROR", "Oops")),
        (StatusCode::GATEWAY_TIMEOUT, "<html>").into_response(),
        reply((200, json!({"result": []}))),
        broken_off.into_response(),
    ];
    for (sent, fault) in (3..).zip(faults) {
        office.portal.fail("crm.item.add", fault);
        office.agent.call(CRM, create(&sent.to_string())).await.assert_error(
            502,
            "interrupted",
            "Whether it took effect is unknown",
        );
        assert_eq!(office.portal.calls("add").len(), sent);
    }

    (0..6).for_each(|_| office.portal.fail("crm.item.get", too_fast()));
    office.agent.call(&format!("{CRM}?wait=120"), read()).await.assert_error(
        502,
        "failed",
        "Try again in a minute",
    );
    assert_eq!(office.portal.calls("get").len(), 5);
}

#[tokio::test]
async fn reads_share_connections_and_no_write_takes_one_that_has_lain_idle() {
    let office = Office::ungated().await;
    // A doubled slash is a slip, and names no other host.
    office.gateway.set(WEBHOOK, &format!("{}//rest/7/{CODE}/", office.portal.stub.url)).await;
    for _ in 0..10 {
        office.agent.call(CRM, read()).await.result();
    }
    // A connection can return to the pool a moment after its answer.
    let for_reads = office.portal.stub.connections();
    assert!(for_reads <= 5, "{for_reads}");
    for title in ["one", "two", "three"] {
        office.agent.call(CRM, create(title)).await.result();
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
    }
    assert!(office.portal.stub.connections() >= for_reads + 3);
}

#[tokio::test]
async fn the_tools_are_on_only_with_a_usable_webhook() {
    let gateway = Gateway::start().await;
    let agent = gateway.agent("sales").await;
    let listed =
        async || agent.tool_names().await.iter().filter(|name| name.starts_with("bitrix24_")).count();
    assert_eq!(listed().await, 0);
    for (url, words) in [
        (format!("http://portal.test/rest/7/{CODE}/"), "https://"),
        (format!("https://portal.test/{CODE}"), "/rest/USER/CODE/"),
    ] {
        let refusal = gateway.cli_error(&["settings", "set", WEBHOOK, &url]).await;
        assert!(refusal.contains(words) && !refusal.contains(CODE), "{refusal}");
    }

    // A server of the test's own that speaks no TLS.
    let plain = Stub::agreeable().await;
    gateway.set(WEBHOOK, &format!("https://{}/rest/7/{CODE}/", plain.address)).await;
    gateway.set("AIHUMMER_AIRGAPPED", "1").await;
    assert_eq!(listed().await, 3, "an internal portal works in the air gap");
    let failed = agent.call(CRM, read()).await;
    failed.assert_error(502, "failed", WEBHOOK);
    assert!(!failed.body.to_string().contains(CODE) && plain.received().is_empty());
}
