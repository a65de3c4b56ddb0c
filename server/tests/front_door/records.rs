//! What is recorded of calls, and for how long.

use serde_json::json;

use crate::harness::{Gateway, Scene, Stub, assert_contains, eventually};

const DAY: i64 = 24 * 3600 * 1000;

#[tokio::test]
async fn every_call_is_recorded_even_when_the_server_stops_at_once() {
    let mut gateway = Gateway::start().await;
    let agent = gateway.agent("a").await;
    gateway.write_file("a.txt", "nul \0 and more");
    gateway.write_file("b.txt", "hello");
    let read = |path| agent.call("filesystem_read", json!({"path": path}));
    let first = read("b.txt").await;
    assert_eq!(agent.outcome(first.id()).await.body, first.body);

    let mut replies =
        futures::future::join_all((0..40).map(|n| read(["a.txt", "b.txt", "no\0such"][n % 3]))).await;
    replies.extend([first, agent.call("no_such_tool", json!({})).await]);
    gateway.stop().await;
    let mut answered: Vec<_> =
        replies.iter().map(|reply| format!("{} {}", reply.id(), reply.status().1)).collect();
    answered.sort();
    assert_eq!(gateway.sql("SELECT id || ' ' || status FROM calls ORDER BY id").await, answered);
    assert!(gateway.cli_json(&["agents", "list"]).await[0]["last_used_at"].is_i64());
}

#[tokio::test]
async fn a_read_is_known_by_its_id_while_its_record_waits_for_the_database() {
    let gateway = Gateway::start().await;
    let agent = gateway.agent("a").await;
    gateway.write_file("a.txt", "hello");
    let blocker = gateway.hold_write_lock().await;
    let read = agent.call("filesystem_read", json!({"path": "a.txt"})).await;
    let (outcome, ()) = tokio::join!(agent.outcome(read.id()), async {
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        drop(blocker);
    });
    assert_eq!(outcome.body, read.body);
}

#[tokio::test]
async fn credentials_reach_their_target_but_no_record_and_no_approver() {
    let scene = Scene::new().await;
    let mut payment = scene.payment(&"long ".repeat(5000));
    payment["headers"] = json!({"Authorization": "Bearer hunter2", "Accept": "text/plain"});
    let id = scene.agent.ask("http_request", payment).await;
    let shown = scene.gateway.cli(&["approvals", "show", &id]).await;
    assert!(
        shown.contains(&"long ".repeat(5000)) && shown.contains("text/plain") && !shown.contains("hunter2")
    );

    scene.approve(&id).await;
    scene.agent.outcome(&id).await.result();
    assert_eq!(scene.bank.received()[0].headers["authorization"], "Bearer hunter2");
    let preview = scene.gateway.sql("SELECT arguments_preview FROM calls").await.concat();
    let sealed = scene.gateway.sql("SELECT sentence || sealed_request FROM calls").await.concat();
    assert!(preview.len() < 700 && !(preview + &sealed).contains("hunter2"));
}

#[tokio::test]
async fn a_credential_in_a_malformed_call_reaches_no_record() {
    let mut scene = Scene::new().await;
    let mut payment = scene.payment(r#"{"password": "two words hunter2"}"#);
    payment["headers"] = json!(r#"{"Authorization": "Bearer hunter2"}"#);
    scene.agent.call("http_request", payment).await.assert_error(422, "refused", "headers");
    scene.gateway.stop().await;
    let record = scene.gateway.sql("SELECT arguments_preview || error FROM calls").await.concat();
    assert!(record.contains("Authorization") && !record.contains("hunter2"), "{record}");
}

#[tokio::test]
async fn a_read_that_is_under_way_at_a_stop_is_handed_over_and_recorded() {
    let (bank, release) = Stub::holding().await;
    let Scene { mut gateway, agent, bank } = Scene::with(bank).await;
    let read = async {
        let reply = agent.call("http_request", json!({"method": "GET", "url": bank.url})).await;
        release.send_replace(true);
        reply
    };
    let (reply, ()) = tokio::join!(read, async {
        eventually("the read has arrived", async || bank.received().pop()).await;
        gateway.stop().await;
    });
    assert_eq!(reply.status(), (202, "running"));
    // Its time includes the two seconds for which the request stayed.
    assert_eq!(gateway.sql("SELECT status FROM calls WHERE duration_micros >= 2000000").await, ["done"]);
}

#[tokio::test]
async fn a_models_words_cannot_steer_the_approvers_terminal() {
    let gateway = Gateway::start_with(&[("AIHUMMER_APPROVAL_TOOLS", "filesystem_read")]).await;
    let id = gateway.agent("a").await.ask("filesystem_read", json!({"path": "a\u{1b}[2K\rb\u{202e}c"})).await;
    for command in [&["approvals", "list"][..], &["approvals", "show", &id]] {
        assert_contains(gateway.cli(command).await, r"a\u{1b}[2K\rb\u{202e}c");
    }
}

#[tokio::test]
async fn old_records_go_and_a_flood_of_reads_pushes_out_only_reads() {
    let mut scene = Scene::new().await;
    let (open, old, recent) = (scene.ask("open").await, scene.ask("old").await, scene.ask("recent").await);
    let just_ended = scene.ask("just ended").await;
    for id in [&old, &recent, &just_ended] {
        scene.gateway.cli(&["approvals", "deny", id]).await;
    }
    scene.gateway.set("AIHUMMER_AUDIT_RETENTION_DAYS", "7").await;
    scene.gateway.set("AIHUMMER_AUDIT_MAX_MB", "1").await;
    let gateway = &mut scene.gateway;
    gateway.write_file("a.txt", "x".repeat(2000));
    let arguments = json!({"path": format!("{}a.txt", "./".repeat(300))});
    for _ in 0..8 {
        futures::future::join_all((0..100).map(|_| scene.agent.call("filesystem_read", arguments.clone())))
            .await;
    }
    gateway.stop().await;

    // An id starts with its time.
    let aged = |id: &str, days: i64| {
        format!("{:012x}{}", i64::from_str_radix(&id[..12], 16).unwrap() - days * DAY, &id[12..])
    };
    gateway
        .sql(&format!("UPDATE calls SET ended_at = ended_at - 6 * {DAY} WHERE id IN ('{old}', '{recent}')"))
        .await;
    for (id, days) in [(&open, 9), (&old, 8), (&just_ended, 8), (&recent, 6)] {
        gateway.sql(&format!("UPDATE calls SET id = '{}' WHERE id = '{id}'", aged(id, days))).await;
    }
    gateway.restart().await;
    let fits = "SELECT MIN(id) FROM calls HAVING SUM(size) BETWEEN 1 AND 1000000 AND COUNT(*) > 100";
    eventually("the records fit the cap", async || gateway.sql(fits).await.pop()).await;
    let kept = gateway.sql("SELECT id FROM calls WHERE tool = 'http_request' ORDER BY id").await;
    assert_eq!(kept, [aged(&open, 9), aged(&just_ended, 8), aged(&recent, 6)]);
}
