//! The gate's guarantees.

use std::time::Duration;

use axum::Router;
use serde_json::json;

use crate::harness::{Agent, Scene, Stub, assert_contains, eventually};

#[tokio::test]
async fn an_approved_call_runs_once_with_the_exact_arguments_and_answers_the_waiting_request() {
    let scene = Scene::new().await;
    let body = "100 \u{20ac}\0\r\n\u{202e}";
    let (reply, ()) = tokio::join!(scene.agent.call("http_request", scene.payment(body)), async {
        let id = scene.gateway.the_pending_call().await;
        assert_eq!(scene.bank.connections(), 0);
        scene.approve(&id).await;
    });
    assert_eq!(reply.result()["body"], "ok");
    assert_eq!(scene.agent.outcome(reply.id()).await.body, reply.body);
    assert_eq!(scene.paid(), [body]);
}

#[tokio::test]
async fn a_denied_withdrawn_or_expired_call_never_runs_and_the_agent_reads_why() {
    let scene = Scene::new().await;
    let collect = async |id: &str| scene.agent.call("call_result", json!({"id": id})).await;

    let denied = scene.ask("1").await;
    scene.gateway.cli(&["approvals", "deny", &denied, "--reason", "Wrong account"]).await;
    collect(&denied).await.assert_error(403, "denied", "Wrong account");
    assert_eq!(scene.agent.outcome(&denied).await.status(), (200, "denied"));

    let withdrawn = scene.ask("2").await;
    let reply = scene.agent.call("call_result", json!({"id": withdrawn, "withdraw": true})).await;
    reply.assert_error(410, "withdrawn", "never ran");

    scene.gateway.set("AIHUMMER_APPROVAL_TTL", "1s").await;
    let expired = scene.ask("3").await;
    collect(&expired).await.assert_error(410, "expired", "never ran");

    for (id, why) in [(denied, "already denied"), (withdrawn, "it is withdrawn"), (expired, "it is expired")]
    {
        assert_contains(scene.gateway.cli_error(&["approvals", "approve", &id]).await, why);
    }
    assert_eq!(scene.bank.connections(), 0);
}

#[tokio::test]
async fn a_pending_call_survives_a_kill_and_runs_once_under_the_same_id() {
    let mut scene = Scene::new().await;
    let (first, second) = (scene.ask("after the restart").await, scene.ask("while down").await);
    scene.gateway.kill().await;
    scene.approve(&second).await;
    scene.gateway.restart().await;
    scene.agent.outcome(&second).await.result();

    assert_eq!(scene.ask("after the restart").await, first);
    scene.approve(&first).await;
    assert_eq!(scene.agent.outcome(&first).await.result()["status"], 200);
    scene.gateway.kill().await;
    scene.gateway.restart().await;
    assert_eq!(scene.agent.outcome(&first).await.result()["status"], 200);
    assert_eq!(scene.paid(), ["while down", "after the restart"]);
}

#[tokio::test]
async fn a_write_cut_off_by_a_kill_is_interrupted_and_never_run_again() {
    let mut scene = Scene::with(Stub::start(Router::new().fallback(std::future::pending::<()>)).await).await;
    let id = scene.ask("1").await;
    scene.approve(&id).await;
    eventually("the write has arrived", async || scene.paid().pop()).await;
    assert_eq!(scene.agent.get(&format!("/v1/calls/{id}")).await.status(), (200, "running"));
    scene.gateway.kill().await;
    scene.gateway.restart().await;

    let repeat = scene.agent.call("http_request", scene.payment("1")).await;
    repeat.assert_error(502, "interrupted", "unknown");
    assert_eq!((repeat.id(), scene.paid().len()), (id.as_str(), 1));
}

#[tokio::test]
async fn approvers_who_decide_at_once_on_two_servers_make_one_decision_and_one_run() {
    let scene = Scene::new().await;
    let replica = scene.gateway.install.serve(&[], &[]).await;
    let elsewhere = Agent::new(&replica.url, &scene.agent.key);
    let mut approved = Vec::new();
    for round in 0..4 {
        let id = scene.ask(&round.to_string()).await;
        let mut verdicts = ["approve", "deny", "approve", "deny"];
        verdicts.rotate_left(round);
        let decide =
            async |verdict| (verdict, scene.gateway.try_cli(&["approvals", verdict, &id]).await.code);
        let mut runs = futures::future::join_all(verdicts.map(decide)).await;
        runs.retain(|(_, code)| *code == Some(0));
        let [(winner, _)] = runs[..] else { panic!("not one decision: {runs:?}") };
        assert_eq!(
            elsewhere.outcome(&id).await.status().1,
            if winner == "approve" { "done" } else { "denied" }
        );
        approved.extend((winner == "approve").then(|| round.to_string()));
    }
    assert_eq!(scene.paid(), approved);
}

#[tokio::test]
async fn an_approved_call_is_checked_again_before_it_runs() {
    let scene = Scene::new().await;
    let gateway = &scene.gateway;
    let changes: [(&[&str], &[&str], &str); 3] = [
        (&["tools", "disable", "http_request"], &["tools", "enable", "http_request"], "switched it off"),
        (
            &["agents", "update", "payer", "--tools", "docs_*"],
            &["agents", "update", "payer", "--tools", "*"],
            "not allowed",
        ),
        (&["settings", "unset", "AIHUMMER_EGRESS_ALLOW"], &["tools", "list"], "AIHUMMER_EGRESS_ALLOW"),
    ];
    for (change, undo, why) in changes {
        let id = scene.ask(why).await;
        gateway.cli(change).await;
        scene.approve(&id).await;
        scene.agent.outcome(&id).await.assert_error(200, "refused", why);
        gateway.cli(undo).await;
    }

    gateway.set("AIHUMMER_EGRESS_ALLOW", &scene.bank.address).await;
    let id = scene.ask("old key").await;
    let agent = Agent::new(&gateway.url, &gateway.cli(&["agents", "rotate", "payer"]).await);
    assert_contains(&gateway.cli_json(&["approvals", "show", &id]).await["blocked"], "revoked or replaced");
    scene.approve(&id).await;
    agent.outcome(&id).await.assert_error(200, "refused", "revoked or replaced");
    assert_eq!(scene.bank.connections(), 0);

    gateway.set("AIHUMMER_APPROVAL_TOOLS", "filesystem_read").await;
    gateway.write_file("notes.txt", "harmless");
    let id = agent.ask("filesystem_read", json!({"path": "notes.txt"})).await;
    std::fs::write(gateway.scratch().join("notes.txt"), "not what was approved").unwrap();
    gateway.set("AIHUMMER_FS_ROOT", gateway.scratch().to_str().unwrap()).await;
    scene.approve(&id).await;
    agent.outcome(&id).await.assert_error(200, "refused", "has changed");
}

#[tokio::test]
async fn a_call_belongs_to_its_agent() {
    let scene = Scene::new().await;
    let (id, other) = (scene.ask("1").await, scene.gateway.agent("other").await);
    other.get(&format!("/v1/calls/{id}")).await.assert_error(404, "refused", "no call");
    other
        .call("call_result", json!({"id": id, "withdraw": true}))
        .await
        .assert_error(404, "refused", "no call");
    let own = other.ask("http_request", scene.payment("1")).await;
    assert_eq!(scene.gateway.pending().await, [id, own]);
}

#[tokio::test]
async fn a_flood_is_capped_for_its_own_agent_only() {
    let scene = Scene::new().await;
    scene.gateway.set("AIHUMMER_APPROVAL_MAX_PENDING", "3").await;
    let flood = (0..10).map(|n| scene.agent.call("http_request?wait=0", scene.payment(&n.to_string())));
    let (held, refused): (Vec<_>, Vec<_>) =
        futures::future::join_all(flood).await.into_iter().partition(|reply| reply.http == 202);
    assert_eq!(held.len(), 3);
    refused.iter().for_each(|reply| reply.assert_error(429, "refused", "limit"));
    scene.gateway.agent("other").await.ask("http_request", scene.payment("1")).await;
    scene.gateway.cli(&["approvals", "deny", held[0].id()]).await;
    scene.ask("room again").await;
}

#[tokio::test]
async fn an_agents_own_gates_only_tighten_the_global_ones() {
    let scene = Scene::new().await;
    let (gateway, search) = (&scene.gateway, json!({"query": "approval"}));
    gateway.cli(&["agents", "update", "payer", "--gates", "*, http_request:never"]).await;
    let id = scene.agent.ask("docs_search", search.clone()).await;
    scene.ask("still gated").await;
    gateway.agent("other").await.call("docs_search", search).await.result();
    let collected = scene.agent.call("call_result?wait=0", json!({"id": id})).await;
    assert_eq!(
        (collected.id(), collected.status()),
        (id.as_str(), (202, "pending")),
        "call_result is never gated"
    );
    assert_contains(
        gateway.cli_error(&["agents", "update", "payer", "--gates", "docs_serch"]).await,
        "docs_search?",
    );
}

#[tokio::test]
async fn an_allowance_covers_one_agent_and_one_tool_until_it_ends() {
    let scene = Scene::new().await;
    let gateway = &scene.gateway;
    gateway.set("AIHUMMER_APPROVAL_TOOLS", "*").await;
    let id = scene.ask("1").await;
    assert_contains(
        gateway.cli_error(&["approvals", "approve", &id, "--allow-minutes", "600"]).await,
        "1 to 60",
    );
    gateway.cli(&["approvals", "approve", &id, "--allow-minutes", "5"]).await;
    scene.agent.outcome(&id).await.result();

    let allowed = scene.agent.call("http_request", scene.payment("2")).await;
    allowed.result();
    let decided_by =
        gateway.sql(&format!("SELECT decided_by FROM calls WHERE id = '{}'", allowed.id())).await;
    assert_eq!(decided_by, ["(command line) (allowance)"]);
    scene.agent.ask("docs_search", json!({"query": "x"})).await;
    gateway.sql("UPDATE allowances SET expires_at = expires_at - 300000").await;
    gateway.agent("other").await.ask("http_request", scene.payment("3")).await;
    scene.ask("4").await;
    assert_eq!(scene.paid(), ["1", "2"]);
}

#[tokio::test]
async fn a_slow_call_outlives_its_request_and_a_stop_lets_it_finish() {
    let slow = Router::new().fallback(async || tokio::time::sleep(Duration::from_secs(3)).await);
    let mut scene = Scene::with(Stub::start(slow).await).await;
    scene.gateway.set("AIHUMMER_APPROVAL_TOOLS", "none").await;
    let read = scene.agent.call("http_request?wait=1", json!({"method": "GET", "url": scene.bank.url}));
    let (read, write) = tokio::join!(read, scene.agent.call("http_request?wait=1", scene.payment("1")));
    assert_eq!([read.status(), write.status()], [(202, "running"); 2]);
    scene.gateway.stop().await;
    scene.gateway.restart().await;
    for id in [read.id(), write.id()] {
        assert_eq!(scene.agent.outcome(id).await.result()["status"], 200);
    }
    assert_eq!(scene.paid().len(), 2);
}
