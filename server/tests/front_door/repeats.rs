//! Sending the same call again.

use serde_json::json;

use crate::harness::{Agent, Reply, Scene, assert_contains};

#[tokio::test]
async fn a_client_that_gave_up_joins_its_call_and_collects_the_outcome_once() {
    let scene = Scene::new().await;
    let id = tokio::select! {
        reply = scene.agent.call("http_request", scene.payment("1")) => panic!("answered {reply:?}"),
        id = scene.gateway.the_pending_call() => id,
    };
    let reordered = json!({"headers": null, "body": "1", "url": scene.payment("1")["url"], "method": "POST"});
    assert_eq!(scene.agent.ask("http_request", reordered).await, id);
    assert_eq!(scene.gateway.pending().await, [id.as_str()]);

    scene.approve(&id).await;
    scene.wait_until_ended(&id).await;
    let collected = scene.agent.call("http_request", scene.payment("1")).await;
    assert_eq!((collected.id(), collected.status()), (id.as_str(), (200, "done")));

    let again = scene.ask("1").await;
    assert_ne!(again, id);
    assert_eq!(scene.gateway.cli_json(&["approvals", "list"]).await[0]["repeat_of"], id);

    scene.approve(&again).await;
    scene.wait_until_ended(&again).await;
    scene.gateway.sql("UPDATE calls SET ended_at = ended_at - 601000").await;
    assert_ne!(scene.ask("1").await, again, "ten minutes on, a repeat is a new call");
    assert_eq!(scene.paid(), ["1", "1"]);
}

#[tokio::test]
async fn an_mcp_client_that_cancels_or_hangs_up_leaves_the_outcome_for_its_next_try() {
    let scene = Scene::new().await;
    let replica = scene.gateway.install.serve(&[], &[]).await;
    let call = |body| scene.agent.mcp_call("http_request", scene.payment(body));
    let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}});
    let (answer, cancelled) = tokio::join!(call("cancelled"), async {
        let id = scene.gateway.the_pending_call().await;
        assert_eq!(
            Reply::of(Agent::new(&replica.url, &scene.agent.key).mcp_post().json(&cancel)).await.http,
            202
        );
        id
    });
    assert_contains(&answer["content"][0]["text"], "Nothing has run yet");
    scene.approve(&cancelled).await;

    let dropped = tokio::select! {
        answer = call("dropped") => panic!("answered {answer}"),
        id = scene.gateway.the_pending_call() => id,
    };
    scene.approve(&dropped).await;
    scene.wait_until_ended(&dropped).await;
    for body in ["cancelled", "dropped"] {
        assert_eq!(call(body).await["structuredContent"]["body"], "ok");
    }
    assert_eq!(scene.paid(), ["cancelled", "dropped"]);
}

#[tokio::test]
async fn an_idempotency_key_names_one_call() {
    let scene = Scene::new().await;
    let (a, b) = (scene.keyed("a", "1").await, scene.keyed("b", "1").await);
    assert_ne!(a.id(), b.id());
    scene.keyed("a", "2").await.assert_error(422, "refused", "Idempotency-Key");
    scene.approve(a.id()).await;
    scene.agent.outcome(a.id()).await.result();
    for _ in 0..2 {
        let repeat = scene.keyed("a", "1").await;
        assert_eq!((repeat.id(), repeat.status()), (a.id(), (200, "done")));
    }

    scene.gateway.set("AIHUMMER_APPROVAL_TOOLS", "none").await;
    let parallel = futures::future::join_all((0..8).map(|_| scene.keyed("c", "3"))).await;
    assert!(parallel.iter().all(|reply| reply.id() == parallel[0].id()), "{parallel:?}");
    scene.agent.outcome(parallel[0].id()).await.result();
    for _ in 0..2 {
        scene.agent.call("http_request", scene.payment("no key")).await.result();
    }
    assert_eq!(scene.paid(), ["1", "3", "no key", "no key"]);
}

#[tokio::test]
async fn a_repeat_of_a_write_that_ran_is_not_told_that_it_was_refused() {
    let scene = Scene::new().await;
    let (ran, waits) = (scene.keyed("a", "1").await, scene.keyed("b", "2").await);
    scene.approve(ran.id()).await;
    scene.wait_until_ended(ran.id()).await;
    scene.gateway.cli(&["tools", "disable", "http_request"]).await;
    let repeat = scene.keyed("a", "1").await;
    assert_eq!((repeat.id(), repeat.status()), (ran.id(), (200, "done")));
    for (key, body) in [("b", "2"), ("c", "1")] {
        scene.keyed(key, body).await.assert_error(403, "refused", "switched it off");
    }
    assert_eq!((scene.gateway.pending().await, scene.paid()), (vec![waits.id().into()], vec!["1".into()]));
}
