//! One agent cannot starve the others, and writes that share a commit stay apart.

use std::{sync::Arc, time::Duration};

use axum::Router;
use futures::{FutureExt, future::join_all};
use serde_json::json;
use tokio::sync::Semaphore;

use crate::harness::{Scene, Stub, eventually};

#[tokio::test]
async fn an_agent_at_its_limit_of_running_calls_is_refused_and_the_others_are_not() {
    let release = Arc::new(Semaphore::new(0));
    let held = release.clone();
    let hold = async move || held.acquire().await.map_or("ok", |_| "ok");
    let scene = Scene::with(Stub::start(Router::new().fallback(hold)).await).await;
    scene.gateway.set("AIHUMMER_AGENT_MAX_RUNNING", "2").await;
    let search = || json!({"query": "approval"});
    for body in ["1", "2", "3"] {
        scene.ask(body).await;
    }
    scene.agent.call("docs_search", search()).await.result();

    // A read and a write, each of which outlasts its request.
    scene.gateway.set("AIHUMMER_APPROVAL_TOOLS", "none").await;
    let mut running = Vec::new();
    for arguments in [json!({"method": "GET", "url": scene.bank.url}), scene.payment("4")] {
        let reply = scene.agent.call("http_request?wait=0", arguments).await;
        assert_eq!(reply.status(), (202, "running"));
        running.push(reply.id().to_owned());
    }
    scene.agent.call("http_request", scene.payment("5")).await.assert_error(
        429,
        "refused",
        "2 of your calls",
    );
    scene.agent.call("docs_search", search()).await.assert_error(429, "refused", "2 of your calls");
    assert_eq!(
        scene.agent.call("call_result?wait=0", json!({"id": running[0]})).await.status(),
        (202, "running")
    );
    scene.gateway.agent("other").await.call("docs_search", search()).await.result();

    release.add_permits(2);
    for id in &running {
        scene.agent.outcome(id).await.result();
    }
    scene.agent.call("docs_search", search()).await.result();
    assert_eq!(scene.paid(), ["", "4"]);
}

#[tokio::test]
async fn an_agent_past_its_rate_is_told_when_to_come_back() {
    let scene = Scene::new().await;
    scene.gateway.set("AIHUMMER_APPROVAL_TOOLS", "none").await;
    scene.gateway.set("AIHUMMER_AGENT_MAX_PER_MINUTE", "2").await;
    for body in ["1", "2"] {
        scene.agent.call("http_request", scene.payment(body)).await.result();
    }
    scene.agent.call("http_request", scene.payment("3")).await.assert_error(
        429,
        "refused",
        "2 calls a minute",
    );
    scene.gateway.agent("other").await.call("http_request", scene.payment("4")).await.result();

    scene.gateway.set("AIHUMMER_AGENT_MAX_PER_MINUTE", "0").await;
    scene.agent.call("http_request", scene.payment("5")).await.result();
    assert_eq!(scene.paid(), ["1", "2", "4", "5"]);
    let refusals = "SELECT error_code FROM calls WHERE status = 'refused'";
    assert_eq!(
        eventually("it is recorded", async || scene.gateway.sql(refusals).await.pop()).await,
        "rate_limited"
    );
}

#[tokio::test]
async fn a_repeat_past_a_limit_joins_its_call_and_is_not_told_that_nothing_ran() {
    let (bank, release) = Stub::holding().await;
    let scene = Scene::with(bank).await;
    let pending = scene.ask("gated").await;
    scene.gateway.set("AIHUMMER_APPROVAL_TOOLS", "none").await;
    scene.gateway.set("AIHUMMER_AGENT_MAX_RUNNING", "1").await;
    let running = scene.keyed("k", "keyed").await;
    for repeat in [
        scene.keyed("k", "keyed").await,
        scene.agent.call("http_request?wait=0", scene.payment("keyed")).await,
    ] {
        assert_eq!((repeat.status(), repeat.id()), ((202, "running"), running.id()));
    }
    assert_eq!(scene.ask("gated").await, pending);
    scene.keyed("another", "keyed").await.assert_error(429, "refused", "1 of your calls");

    release.send_replace(true);
    scene.agent.outcome(running.id()).await.result();
    scene.gateway.set("AIHUMMER_AGENT_MAX_RUNNING", "9").await;
    scene.gateway.set("AIHUMMER_AGENT_MAX_PER_MINUTE", "1").await;
    scene.agent.call("docs_search", json!({"query": "limits"})).await.result();
    let repeat = scene.keyed("k", "keyed").await;
    assert_eq!((repeat.status(), repeat.id()), ((200, "done"), running.id()));
    scene.keyed("another", "keyed").await.assert_error(429, "refused", "1 calls a minute");
    assert_eq!(scene.paid(), ["keyed"]);
}

#[tokio::test]
async fn a_repeat_past_a_limit_joins_a_call_whose_start_is_still_being_committed() {
    let (bank, _release) = Stub::holding().await;
    let scene = Scene::with(bank).await;
    scene.gateway.set("AIHUMMER_APPROVAL_TOOLS", "none").await;
    scene.gateway.set("AIHUMMER_AGENT_MAX_RUNNING", "1").await;
    let lock = scene.gateway.hold_write_lock().await;
    let after = async |millis| tokio::time::sleep(Duration::from_millis(millis)).await;
    let (first, repeat, ()) = tokio::join!(
        scene.keyed("k", "once"),
        after(700).then(|()| scene.keyed("k", "once")),
        after(1400).map(|()| drop(lock)),
    );
    assert_eq!((repeat.status(), repeat.id()), ((202, "running"), first.id()));
}

#[tokio::test]
async fn writes_that_arrive_together_each_run_once_and_get_their_own_answer() {
    let scene = Scene::with(Stub::start(Router::new().fallback(async |body: String| body)).await).await;
    scene.gateway.set("AIHUMMER_APPROVAL_TOOLS", "none").await;
    // Every call is sent twice, and there are more than one statement holds.
    let bodies: Vec<String> =
        (0..40).flat_map(|number| [number; 2]).map(|number| format!("{number:02}")).collect();
    let replies = join_all(bodies.iter().map(|body| scene.keyed(body, body))).await;
    for (body, reply) in bodies.iter().zip(replies) {
        assert_eq!(scene.agent.outcome(reply.id()).await.result()["body"], *body);
        assert!(reply.http == 202 || reply.result()["body"] == *body, "{reply:?}");
    }
    let mut paid = scene.paid();
    paid.sort();
    assert_eq!(paid, bodies.into_iter().step_by(2).collect::<Vec<_>>());
}
