//! Telling approvers by webhook.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use axum::{Router, http::StatusCode};
use serde_json::Value;

use crate::harness::{Scene, Stub, assert_contains, eventually};

#[tokio::test]
async fn a_notice_links_to_the_call_holds_no_argument_and_is_retried_until_it_gets_through() {
    let tries = Arc::new(AtomicUsize::new(0));
    let fails_once = move || {
        std::future::ready(
            [StatusCode::BAD_GATEWAY, StatusCode::OK][tries.fetch_add(1, Ordering::SeqCst).min(1)],
        )
    };
    let (chat, scene) = (Stub::start(Router::new().fallback(fails_once)).await, Scene::new().await);
    let gateway = &scene.gateway;
    let _replica = gateway.install.serve(&[("AIHUMMER_PUBLIC_URL", &gateway.url)], &[]).await;
    gateway.set("AIHUMMER_APPROVAL_WEBHOOK_URL", &format!("{}/hooks/T0-secret-path", chat.url)).await;
    gateway.set("AIHUMMER_AIRGAPPED", "on").await;

    let id = scene.ask("the model's words").await;
    assert_eq!(scene.ask("the model's words").await, id);
    let notice = async || gateway.cli_json(&["approvals", "show", &id]).await["notices"][0].take();
    let sent =
        eventually("the notice is sent", async || Some(notice().await).filter(|n| !n["sent_at"].is_null()))
            .await;
    assert_eq!((&sent["attempts"], chat.received().len()), (&Value::from(2), 2));

    let request = &chat.received()[1];
    let body: Value = serde_json::from_str(&request.body).unwrap();
    assert_eq!(body["url"], format!("{}/admin/approvals/{id}", gateway.url));
    for part in [body["url"].as_str().unwrap(), "payer", "http_request"] {
        assert_contains(&body["text"], part);
    }
    assert!(!request.body.contains("words") && !request.body.contains(&scene.bank.address), "{body}");
    assert!(!gateway.log().contains("secret-path"));
}

#[tokio::test]
async fn a_failing_notice_is_shown_and_ends_with_its_call() {
    let (chat, scene) = (Stub::start(Router::new()).await, Scene::new().await);
    let gateway = &scene.gateway;
    gateway.set("AIHUMMER_APPROVAL_WEBHOOK_URL", &format!("{}/T0-secret-path", chat.url)).await;
    let id = scene.ask("1").await;
    let notice = async || gateway.cli_json(&["approvals", "show", &id]).await["notices"][0].take();
    let error =
        eventually("the notice has failed", async || notice().await["error"].as_str().map(String::from))
            .await;
    assert!(error.contains("404") && !error.contains("secret-path"), "{error}");

    scene.approve(&id).await;
    scene.agent.outcome(&id).await.result();
    eventually("the notice is given up", async || notice().await["retry_at"].is_null().then_some(())).await;
}
