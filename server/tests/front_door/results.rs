//! Results that do not fit an answer: files and pages.

use std::time::Duration;

use axum::Router;
use serde_json::json;

use crate::harness::{Reply, Scene, Stub, http};

async fn serving(bytes: Vec<u8>) -> Scene {
    Scene::with(Stub::start(Router::new().fallback(move || std::future::ready(bytes.clone()))).await).await
}

#[tokio::test]
async fn a_file_is_its_agents_own_and_too_many_push_out_only_that_agents_oldest() {
    let scene = serving(vec![0; 400_000]).await;
    scene.gateway.set("AIHUMMER_FILES_MAX_MB", "1").await;
    let (agent, other) = (&scene.agent, &scene.gateway.agent("other").await);
    let mut files = Vec::new();
    for agent in [other, agent, agent, agent] {
        let reply = agent.call("http_request", json!({"method": "GET", "url": scene.bank.url})).await;
        files.push(reply.result()["file"].clone());
    }
    let mut by_link = Vec::new();
    for file in &files {
        by_link.push(Reply::of(http().get(file["url"].as_str().unwrap())).await.http);
    }
    assert_eq!(by_link, [200, 404, 200, 200]);
    let path = format!("/v1/files/{}", files[0]["id"].as_str().unwrap());
    assert_eq!([other.get(&path).await.http, agent.get(&path).await.http], [200, 404]);
}

#[tokio::test]
async fn a_read_that_is_storing_a_file_as_its_wait_ends_does_not_wedge_the_writer() {
    let scene = serving(vec![0; 100]).await;
    let blocker = scene.gateway.hold_write_lock().await;
    let read = scene.agent.call("http_request?wait=1", json!({"method": "GET", "url": scene.bank.url}));
    let (reply, ()) = tokio::join!(tokio::time::timeout(Duration::from_secs(60), read), async {
        tokio::time::sleep(Duration::from_secs(2)).await;
        drop(blocker);
    });
    assert_eq!(scene.agent.outcome(reply.unwrap().id()).await.result()["file"]["size"], 100);
}

#[tokio::test]
async fn paging_does_not_uncover_a_secret() {
    let token = "ghp_abcdefghijklmnop0123456789";
    let scene = serving(format!("{token} and more").into()).await;
    scene.gateway.set("AIHUMMER_GITHUB_TOKEN", token).await;
    let rest =
        scene.agent.call("http_request", json!({"method": "GET", "url": scene.bank.url, "offset": 1})).await;
    assert_eq!(rest.result()["body"], "hidden] and more");
}
