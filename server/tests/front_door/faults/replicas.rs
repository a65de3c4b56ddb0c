//! Servers that share a database. `end2end/tests/ui/replicas.spec.ts` puts them behind nginx.

use axum::{Router, response::Html, routing::get};
use futures::future::join_all;
use serde_json::json;

use crate::harness::{Agent, Install, Postgres, Reply, Scene, Stub, assert_contains, eventually};

#[tokio::test]
async fn servers_that_start_together_on_an_empty_database_make_one_installation() {
    let install = Install::new().await;
    let servers = join_all((0..4).map(|_| install.serve(&[], &[]))).await;
    let key = servers[0].agent("a").await.key;
    servers[0].set("AIHUMMER_OPENAI_API_KEY", "sealed with the one master key").await;
    for server in &servers {
        Agent::new(&server.url, &key).call("docs_search", json!({"query": "replicas"})).await.result();
        assert!(!server.log().contains("ERROR"));
    }
    let changes = "SELECT slug FROM skills WHERE version <> 1";
    assert_eq!(install.sql(changes).await, [""; 0]);
}

#[tokio::test]
async fn a_replica_whose_environment_differs_says_so() {
    let postgres = Postgres::start().await;
    let install = Install::on(Some(&postgres.url)).await;
    let gates = [("AIHUMMER_APPROVAL_TOOLS", "*")];
    let servers =
        [install.serve(&gates, &[]).await, install.serve(&gates, &[]).await, install.serve(&[], &[]).await];
    let warned = servers.map(|server| server.log().contains("AIHUMMER_APPROVAL_TOOLS differs"));
    assert_eq!(warned, [false, false, true]);
}

#[tokio::test]
async fn when_one_dies_the_other_runs_its_pending_calls_and_interrupts_its_running_ones() {
    let hold = async |payment: String| {
        if payment == "running" {
            std::future::pending::<()>().await;
        }
    };
    let mut scene = Scene::with(Stub::start(Router::new().fallback(hold)).await).await;
    let (running, pending) = (scene.ask("running").await, scene.ask("pending").await);
    scene.approve(&running).await;
    eventually("the payment arrives", async || scene.paid().pop()).await;

    let survivor = scene.gateway.install.serve(&[], &[]).await;
    scene.gateway.kill().await;
    scene.agent.url = survivor.url.clone();
    scene.approve(&pending).await;
    scene.agent.outcome(&pending).await.result();
    scene.agent.outcome(&running).await.assert_error(200, "interrupted", "will not be run again");
    assert_eq!(scene.paid(), ["running", "pending"]);
}

#[tokio::test]
async fn writes_that_run_for_long_are_not_taken_for_dead() {
    let (bank, release) = Stub::holding().await;
    let scene = Scene::with(bank).await;
    scene.gateway.set("AIHUMMER_APPROVAL_TOOLS", "none").await;
    let _replica = scene.gateway.install.serve(&[], &[]).await;
    // More than one statement renews.
    let pay = |number: usize| scene.agent.call("http_request?wait=0", scene.payment(&number.to_string()));
    let replies = join_all((0..20).map(pay)).await;

    let past_the_lapse = "SELECT status FROM calls WHERE heartbeat_at > at + 10000";
    let all_alive = async || (scene.gateway.sql(past_the_lapse).await == ["running"; 20]).then_some(());
    eventually("every call has outlived its first heartbeat", all_alive).await;
    release.send_replace(true);
    for reply in replies {
        scene.agent.outcome(reply.id()).await.result();
    }
}

#[tokio::test]
async fn a_browser_call_acts_only_on_the_page_that_its_agent_opened_last() {
    let form =
        Html("<form method=post><button style='position:fixed;inset:0;width:100%'>Pay</button></form>");
    let site = Stub::start(Router::new().route("/{page}", get(form).post("Paid"))).await;
    let scene = Scene::with(site).await;
    scene.gateway.set("AIHUMMER_APPROVAL_TOOLS", "none").await;
    let replica = scene.gateway.install.serve(&[], &[]).await;
    let (here, there) = (&scene.agent, &Agent::new(&replica.url, &scene.agent.key));
    let open = async |door: &Agent, page: &str| -> Reply {
        door.call("browser", json!({"action": "navigate", "url": format!("{}/{page}", scene.bank.url)})).await
    };
    let click = || json!({"action": "click", "x": 100, "y": 10});
    let posts = || -> Vec<String> {
        scene.bank.received().into_iter().filter(|seen| seen.method == "POST").map(|seen| seen.path).collect()
    };

    open(here, "first").await.result();
    there.call("computer", click()).await.assert_error(403, "refused", "another replica");
    assert_contains(open(there, "second").await.result(), "earlier tabs and cookies");
    for (tool, arguments) in [("computer", click()), ("browser", json!({"action": "snapshot"}))] {
        here.call(tool, arguments).await.assert_error(403, "refused", "another replica");
    }
    there.call("computer", click()).await.result();
    assert_eq!(posts(), ["/second"]);

    // What this replica held before is gone, history included.
    open(here, "third").await.result();
    assert!(!here.call("browser", json!({"action": "back"})).await.body.to_string().contains("/first"));

    scene.gateway.set("AIHUMMER_APPROVAL_TOOLS", "*:write").await;
    open(here, "fourth").await.result();
    let overtaken = here.ask("computer", click()).await;
    open(there, "fifth").await.result();
    scene.approve(&overtaken).await;
    there.outcome(&overtaken).await.assert_error(200, "refused", "did not run");

    // Either replica may claim it. Only the one with the page may run it.
    let id = there.ask("computer", click()).await;
    scene.approve(&id).await;
    match here.outcome(&id).await {
        ran if ran.status().1 == "done" => assert_eq!(posts(), ["/second", "/fifth"]),
        refused => {
            refused.assert_error(200, "refused", "another replica");
            assert_eq!(posts(), ["/second"]);
        }
    }
}
