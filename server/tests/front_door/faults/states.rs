//! Random walks over a gated call's life, on two servers, held against a model of it.

use std::{collections::HashMap, sync::Arc};

use axum::Router;
use fastrand::Rng;
use futures::StreamExt;
use serde_json::json;
use tokio::sync::watch;

use super::{knob, seed};
use crate::harness::{Agent, Person, Reply, Scene, Stub, eventually};

#[derive(Clone, Copy, Debug)]
enum Step {
    Repeat,
    Approve,
    Deny,
    Withdraw,
    Expire,
    /// The bank answers, if it holds the payment.
    Answer,
    HangUp,
}

use Step::*;

const STEPS: [Step; 9] = [Repeat, Repeat, Approve, Approve, Deny, Withdraw, Expire, Answer, HangUp];

/// The whole model. A step that is not named changes nothing.
fn next(status: &'static str, step: Step) -> &'static str {
    match (status, step) {
        ("pending", Approve) => "running",
        ("pending", Deny) => "denied",
        ("pending", Withdraw) => "withdrawn",
        ("pending", Expire) => "expired",
        ("running", Answer) => "done",
        ("running", HangUp) => "interrupted",
        _ => status,
    }
}

fn has_run(status: &str) -> bool {
    ["running", "done", "interrupted"].contains(&status)
}

struct Stage {
    scene: Scene,
    doors: [Agent; 2],
    approver: Person,
    /// By payment: whether the bank answers or hangs up.
    releases: Arc<watch::Sender<HashMap<String, bool>>>,
}

impl Stage {
    fn runs(&self, payment: &str) -> usize {
        self.scene.paid().iter().filter(|paid| *paid == payment).count()
    }

    async fn send(&self, door: &Agent, payment: &str) -> Reply {
        let request = door.request(reqwest::Method::POST, "/v1/tools/http_request?wait=0");
        Reply::of(request.header("idempotency-key", payment).json(&self.scene.payment(payment))).await
    }

    /// Gives the status that the call ends with.
    async fn walk(&self, payment: String, mut random: Rng) -> &'static str {
        let id = self.send(&self.doors[0], &payment).await.id().to_owned();
        let (mut status, mut steps) = ("pending", Vec::new());
        while steps.len() < 6 || status == "running" {
            let (step, door) = (random.choice(STEPS).unwrap(), random.choice(&self.doors).unwrap());
            steps.push(step);
            match step {
                Repeat => assert_eq!(self.send(door, &payment).await.id(), id, "{steps:?}"),
                Approve | Deny => {
                    let answer = self.approver.decide(&door.url, &id, matches!(step, Approve)).await.unwrap();
                    assert_eq!(answer, if status == "pending" { 200 } else { 409 }, "{steps:?}");
                }
                Withdraw => drop(door.call("call_result?wait=0", json!({"id": id, "withdraw": true})).await),
                Expire => drop(
                    self.scene
                        .gateway
                        .sql(&format!("UPDATE calls SET expires_at = 1 WHERE id = '{id}'"))
                        .await,
                ),
                Answer | HangUp if status == "running" => {
                    self.releases.send_modify(|all| _ = all.insert(payment.clone(), matches!(step, Answer)));
                }
                Answer | HangUp => {}
            }
            status = next(status, step);
            let wait = if ["pending", "running"].contains(&status) { 0 } else { 60 };
            if has_run(status) {
                eventually("the payment arrives", async || (self.runs(&payment) > 0).then_some(())).await;
            }
            let seen = random.choice(&self.doors).unwrap().get(&format!("/v1/calls/{id}?wait={wait}")).await;
            assert_eq!((seen.status().1, self.runs(&payment)), (status, has_run(status).into()), "{steps:?}");
        }
        status
    }
}

#[tokio::test]
async fn a_call_moves_only_as_its_model_does_and_runs_once_or_never() {
    let releases = Arc::new(watch::Sender::new(HashMap::<String, bool>::new()));
    let held = releases.subscribe();
    let hold = move |payment: String| async move {
        let mut held = held.clone();
        if !held.wait_for(|all| all.contains_key(&payment)).await.unwrap()[&payment] {
            // It ends the connection's task, without a panic's message.
            std::panic::resume_unwind(Box::new(()));
        }
    };
    let scene = Scene::with(Stub::start(Router::new().fallback(hold)).await).await;
    scene.gateway.set("AIHUMMER_APPROVAL_MAX_PENDING", "100000").await;
    Person::create(&scene.gateway, "ann", "approver").await;
    let replica = scene.gateway.install.serve(&[], &[]).await;
    let doors = [scene.agent.clone(), Agent::new(&replica.url, &scene.agent.key)];
    let stage = Stage { approver: Person::log_in(&replica, "ann").await, scene, doors, releases };

    let mut random = Rng::with_seed(seed());
    let walks = futures::stream::iter(0..knob("TEST_CASES", 60))
        .map(|case| stage.walk(case.to_string(), random.fork()));
    let endings: Vec<_> = walks.buffered(8).collect().await;
    for (case, status) in endings.iter().enumerate() {
        assert_eq!(stage.runs(&case.to_string()), usize::from(has_run(status)), "case {case}");
    }
    for status in ["done", "interrupted", "denied", "withdrawn", "expired"] {
        assert!(endings.contains(&status), "no walk ended {status}");
    }
}
