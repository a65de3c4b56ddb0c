//! Servers are killed at random moments while agents write and approvers decide. `make crash-test` runs it long.
//!
//! The seed fixes the choices, but not how the processes interleave.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::Router;
use fastrand::Rng;
use futures::future::join_all;
use serde_json::{Value, json};
use tokio::{
    sync::{mpsc, watch},
    time::{sleep, timeout},
};

use super::{knob, seed};
use crate::harness::{Gateway, Install, Person, Stub, eventually, http};

const SERVERS: u64 = 3;
const CALLERS: usize = 6;
/// It is only there to end a failing test.
const PATIENCE: Duration = Duration::from_secs(120);

/// What agents and approvers were told.
#[derive(Default)]
struct Ledger {
    /// By payment: its call's id and status.
    calls: HashMap<String, (String, String)>,
    /// By call: whether it was an approval.
    decisions: HashMap<String, bool>,
    /// The calls that somebody tried to approve, whatever came of it.
    approval_sent: HashSet<String>,
    facts: Vec<String>,
    unanswered: u64,
}

struct World {
    install: Arc<Install>,
    bank: Stub,
    /// The servers that are up.
    servers: Mutex<Vec<String>>,
    ledger: Mutex<Ledger>,
    /// Kills go by this count and not by the clock, so that a slow machine tests as much.
    answers: watch::Sender<u64>,
    is_over: watch::Sender<bool>,
}

impl World {
    async fn some_server(&self, random: &mut Rng) -> Option<String> {
        while !*self.is_over.borrow() {
            if let Some(url) = random.choice(self.servers.lock().unwrap().iter()) {
                return Some(url.clone());
            }
            sleep(Duration::from_millis(5)).await;
        }
        None
    }

    async fn keep_killing(&self, kills: u64, mut random: Rng) {
        for _ in 0..kills {
            if random.u8(..10) == 0 {
                let mut starting = self.install.command(&["serve"]).spawn().unwrap();
                sleep(Duration::from_millis(random.u64(..60))).await;
                starting.kill().await.unwrap();
            }
            let mut server = self.install.serve(&[], &[]).await;
            self.servers.lock().unwrap().push(server.url.clone());
            let (mut answers, due) = (self.answers.subscribe(), *self.answers.borrow() + random.u64(5..60));
            timeout(PATIENCE, answers.wait_for(|count| *count >= due)).await.unwrap().unwrap();
            sleep(Duration::from_millis(random.u64(..20))).await;
            self.servers.lock().unwrap().retain(|url| *url != server.url);
            assert!(server.process.try_wait().unwrap().is_none(), "a server ended by itself");
            server.kill().await;
            assert!(!server.log().contains("panicked"));
        }
    }

    /// Nothing, if it is not known what became of the call.
    async fn answer(&self, request: reqwest::RequestBuilder) -> Option<Value> {
        let answer = async { request.timeout(PATIENCE).send().await?.json::<Value>().await }.await;
        match answer.ok().filter(|answer| answer["status"] != "refused") {
            None => self.ledger.lock().unwrap().unanswered += 1,
            answer => {
                self.answers.send_modify(|count| *count += 1);
                return answer;
            }
        }
        sleep(Duration::from_millis(5)).await;
        None
    }

    async fn keep_calling(
        &self,
        name: String,
        key: &str,
        inboxes: Vec<mpsc::Sender<String>>,
        mut random: Rng,
    ) {
        let client = http();
        for number in 0.. {
            let (payment, is_keyed, is_fact) =
                (format!("{name}-{number}"), random.bool(), random.u8(..8) == 0);
            let (tool, arguments) = match is_fact {
                true => ("memory_store", json!({"text": payment})),
                false => ("http_request", json!({"method": "POST", "body": payment, "url": self.bank.url})),
            };
            // A keyed call is sent until it is answered, and sometimes once more. Any other is sent once.
            loop {
                let Some(server) = self.some_server(&mut random).await else { return };
                let request = client.post(format!("{server}/v1/tools/{tool}?wait=0")).bearer_auth(key);
                let request = if is_keyed { request.header("idempotency-key", &payment) } else { request };
                let answer = self.answer(request.json(&arguments)).await;
                match &answer {
                    Some(answer) if is_fact && answer["status"] == "done" => {
                        self.ledger.lock().unwrap().facts.push(payment.clone());
                    }
                    Some(answer) if !is_fact => self.note_call(&payment, answer, &inboxes, &mut random).await,
                    _ => {}
                }
                if !is_keyed || (answer.is_some() && random.u8(..4) > 0) {
                    break;
                }
            }
        }
    }

    async fn note_call(
        &self,
        payment: &str,
        answer: &Value,
        inboxes: &[mpsc::Sender<String>],
        random: &mut Rng,
    ) {
        let [id, status] = ["id", "status"].map(|field| answer[field].as_str().unwrap().to_owned());
        let is_pending = status == "pending";
        let earlier = self.ledger.lock().unwrap().calls.insert(payment.into(), (id.clone(), status.clone()));
        if let Some((first_id, first_status)) = earlier {
            assert_eq!(first_id, id, "one key named two calls");
            assert!(
                is_open(&first_status) || first_status == status,
                "{id} was {first_status}, then {status}"
            );
        } else if is_pending && random.u8(..20) > 0 {
            join_all(inboxes.iter().map(|inbox| inbox.send(id.clone()))).await;
        }
    }

    async fn keep_deciding(&self, approver: Person, mut inbox: mpsc::Receiver<String>, mut random: Rng) {
        while let Some(id) = inbox.recv().await {
            let Some(server) = self.some_server(&mut random).await else { continue };
            let approves = random.u8(..3) > 0;
            if approves {
                self.ledger.lock().unwrap().approval_sent.insert(id.clone());
            }
            match approver.decide(&server, &id, approves).await {
                Ok(200) => {
                    let earlier = self.ledger.lock().unwrap().decisions.insert(id.clone(), approves);
                    assert_eq!(earlier, None, "two decisions won on {id}");
                }
                Ok(status) => assert!([409, 503].contains(&status), "deciding {id} gave {status}"),
                Err(_) => {}
            }
        }
    }
}

fn is_open(status: &str) -> bool {
    ["pending", "running"].contains(&status)
}

#[tokio::test]
async fn kills_lose_nothing_acknowledged_and_run_nothing_denied_or_twice() {
    let (kills, mut random) = (knob("TEST_KILLS", 12), Rng::with_seed(seed()));
    // It answers late, so that kills fall between a payment and the commit of its outcome.
    let slowly = async |payment: String| {
        sleep(Duration::from_millis(payment.bytes().map(u64::from).sum::<u64>() % 15)).await
    };
    let (bank, mut first) = (Stub::start(Router::new().fallback(slowly)).await, Gateway::start().await);
    first.set("AIHUMMER_EGRESS_ALLOW", &bank.address).await;
    first.set("AIHUMMER_APPROVAL_TOOLS", "none").await;
    first.set("AIHUMMER_APPROVAL_MAX_PENDING", "100000").await;
    let agents = [("free", first.agent("free").await), ("gated", first.agent("gated").await)];
    first.cli(&["agents", "update", "gated", "--gates", "http_request"]).await;
    join_all(["ann", "bob"].map(|name| Person::create(&first, name, "approver"))).await;
    let approvers = [Person::log_in(&first, "ann").await, Person::log_in(&first, "bob").await];
    first.kill().await;

    let (servers, ledger, answers, is_over) = Default::default();
    let world = World { install: first.install.clone(), bank, servers, ledger, answers, is_over };
    let (inboxes, deciding): (Vec<_>, Vec<_>) = (approvers.into_iter())
        .map(|approver| {
            let (sender, inbox) = mpsc::channel(8);
            (sender, world.keep_deciding(approver, inbox, random.fork()))
        })
        .unzip();
    let calling = join_all((0..CALLERS).zip(agents.iter().cycle()).map(|(number, (name, agent))| {
        world.keep_calling(format!("{name}{number}"), &agent.key, inboxes.clone(), random.fork())
    }));
    drop(inboxes);
    let killing = join_all((0..SERVERS).map(|at| world.keep_killing((kills + at) / SERVERS, random.fork())));
    let killing = async {
        killing.await;
        world.is_over.send_replace(true);
    };
    tokio::join!(killing, calling, join_all(deciding));

    let last = world.install.serve(&[], &[]).await;
    let unsettled = "SELECT id FROM calls WHERE status IN ('approved', 'running')";
    eventually("every call is settled", async || last.sql(unsettled).await.is_empty().then_some(())).await;
    println!("{kills} kills: {}", audit(&last, &world.bank, &world.ledger.into_inner().unwrap()).await);
}

/// Holds what was acknowledged, what is on record and what the bank received against each other.
async fn audit(gateway: &Gateway, bank: &Stub, ledger: &Ledger) -> String {
    let mut paid = HashSet::new();
    for request in bank.received() {
        assert!(paid.insert(request.body.clone()), "{} was paid twice", request.body);
    }
    let rows =
        "SELECT id || ' ' || status || ' ' || arguments_preview FROM calls WHERE tool = 'http_request'";
    let (rows, mut stored, mut by_status) =
        (gateway.sql(rows).await, HashMap::new(), BTreeMap::<_, u64>::new());
    for row in &rows {
        let [id, status, arguments] = row.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{row}") };
        let payment = serde_json::from_str::<Value>(arguments).unwrap()["body"].as_str().unwrap().to_owned();
        *by_status.entry(status).or_default() += 1;
        if status == "refused" && !ledger.decisions.contains_key(id) {
            continue;
        }
        match status {
            "done" => assert!(paid.contains(&payment), "{row} never reached the bank"),
            "interrupted" => {}
            "pending" | "denied" => assert!(!paid.contains(&payment), "{row} ran"),
            _ => panic!("nothing here leads to {row}"),
        }
        let is_allowed = payment.starts_with("free") || ledger.approval_sent.contains(id);
        assert!(is_allowed || !paid.contains(&payment), "{row} ran with no approval");
        match ledger.decisions.get(id) {
            Some(true) => {
                assert!(["done", "interrupted"].contains(&status), "the approval of {row} was lost")
            }
            Some(false) => assert_eq!(status, "denied", "the denial of {row} was lost"),
            None => {}
        }
        assert_eq!(stored.insert(payment, (id, status)), None, "{row} is the second call of its payment");
    }
    for payment in &paid {
        assert!(stored.contains_key(payment), "{payment} ran with no record");
    }
    for (payment, (id, told)) in &ledger.calls {
        let (stored_id, status) = stored.get(payment).unwrap_or_else(|| panic!("{id} was lost"));
        assert!(stored_id == id && (is_open(told) || told == status), "{id} was {told}, and is {status}");
    }
    let facts: HashSet<_> = gateway.sql("SELECT text FROM memories").await.into_iter().collect();
    assert_eq!(ledger.facts.iter().find(|fact| !facts.contains(*fact)), None, "a stored fact was lost");

    let approvals = ledger.decisions.values().filter(|approved| **approved).count();
    let denials = ledger.decisions.len() - approvals;
    let counts =
        [ledger.calls.len(), approvals, denials, facts.len(), paid.len(), ledger.unanswered as usize];
    assert!(!counts.contains(&0), "the run tested too little: {counts:?}");
    let [calls, approvals, denials, facts, paid, unanswered] = counts;
    format!(
        "{calls} calls, {approvals} approvals, {denials} denials and {facts} facts kept; {unanswered} requests \
         unanswered; {paid} payments, each made once; on record: {by_status:?}"
    )
}
