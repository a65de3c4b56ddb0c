use futures::future::join_all;

use super::*;

const NONE: [&str; 0] = [];

#[tokio::test]
async fn a_fact_is_found_by_the_next_call_on_any_replica_and_by_its_agent_alone() {
    let gateway = Gateway::start().await;
    let replica = gateway.install.serve(&[], &[]).await;
    let (here, other) = (gateway.agent("anna").await, gateway.agent("other").await);
    let there = Agent::new(&replica.url, &here.key);
    assert_eq!(recall(&there, "anything").await, NONE);
    for (fact, query) in [
        ("Anna owns a Škoda", "skoda"),
        ("Отчёты сдают по пятницам", "отчет пятница"),
        ("Invoices go to Pavel", "invocies"),
    ] {
        assert_eq!(store(&here, fact).await, json!({"searchable_now": true, "already_known": false}));
        assert_eq!(recall(&there, query).await, [fact]);
        assert_eq!(recall(&other, query).await, NONE);
    }
    assert_eq!(store(&there, " anna  OWNS a Škoda.\r\n").await["already_known"], true);
    assert_eq!(recall(&here, "skoda").await, ["Anna owns a Škoda"]);
    assert_eq!(store(&other, "Anna owns a Škoda").await["already_known"], false);
    assert_eq!(gateway.pending().await, NONE);
}

#[tokio::test]
async fn twenty_parallel_stores_and_a_kill_lose_none_and_double_none() {
    let mut gateway = Gateway::start().await;
    let agent = gateway.agent("a").await;
    let mut facts: Vec<_> = (10..30).map(|number| format!("Locker {number} is taken")).collect();
    let stored = join_all(facts.iter().chain(&facts).map(|fact| store(&agent, fact))).await;
    gateway.kill().await;
    assert_eq!(stored.iter().filter(|result| result["already_known"] == false).count(), 20);
    gateway.restart().await;
    let mut recalled = recall(&agent, "locker").await;
    recalled.sort();
    facts.sort();
    assert_eq!(recalled, facts);
}

#[tokio::test]
async fn under_review_or_off_a_fact_waits_until_an_admin_keeps_it() {
    let gateway = Gateway::start().await;
    let (agent, admin) = (gateway.agent("a").await, Person::admin(&gateway).await);
    store(&agent, "Known before").await;
    for (mode, fact) in [("review", "Prefers tea"), ("off", "Dislikes mornings")] {
        gateway.set("AIHUMMER_MEMORY_CAPTURE", mode).await;
        for _ in 0..2 {
            assert_eq!(store(&agent, fact).await["searchable_now"], false);
        }
        assert_eq!(recall(&agent, fact).await, NONE);
        assert_eq!(admin.facts(true, "", "").await["waiting"], 1);
        assert_eq!(admin.submit("keep_fact", &[("id", &admin.id_of(true, fact).await)]).await, 200);
        assert_eq!(recall(&agent, fact).await, [fact]);
    }
    assert_eq!(store(&agent, "Known before").await["searchable_now"], true);

    store(&agent, "Said twice").await;
    gateway.set("AIHUMMER_MEMORY_CAPTURE", "auto").await;
    assert_eq!(store(&agent, "Said twice").await, json!({"searchable_now": true, "already_known": true}));
    assert_eq!(recall(&agent, "twice").await, ["Said twice"]);
}

#[tokio::test]
async fn an_admins_sharing_editing_and_deleting_hold_at_once() {
    let gateway = Gateway::start().await;
    let (owner, other, admin) =
        (gateway.agent("owner").await, gateway.agent("other").await, Person::admin(&gateway).await);
    store(&owner, "The office is in Riga").await;
    store(&owner, "Lunch at noon").await;
    let id = admin.id_of(false, "office").await;
    for (shared, sources) in [("true", vec!["shared memory"]), ("false", vec![])] {
        assert_eq!(admin.submit("share_fact", &[("id", &id), ("shared", shared)]).await, 200);
        assert_eq!(found(&other, "memory_search", "office", "source").await, sources);
    }

    assert_eq!(recall(&owner, "Riga").await.len(), 1);
    for (text, status) in [("lunch at noon", 422), (" ", 422), ("The office is in Tartu", 200)] {
        assert_eq!(admin.submit("edit_fact", &[("id", &id), ("text", text), ("back", "")]).await, status);
    }
    assert_eq!(recall(&owner, "Riga").await, NONE);
    assert_eq!(recall(&owner, "office").await, ["The office is in Tartu"]);
    for status in [200, 404] {
        assert_eq!(admin.submit("delete_fact", &[("id", &id)]).await, status);
    }
    assert_eq!(recall(&owner, "office lunch").await, ["Lunch at noon"]);
    assert_eq!(
        gateway
            .sql("SELECT action FROM admin_changes WHERE actor = 'admin' AND subject = 'owner' ORDER BY id")
            .await,
        ["memory.share", "memory.unshare", "memory.edit", "memory.delete"]
    );
}

#[tokio::test]
async fn facts_are_listed_a_page_at_a_time_and_bad_ones_are_refused() {
    let gateway = Gateway::start().await;
    let (agent, admin) = (gateway.agent("a").await, Person::admin(&gateway).await);
    for (text, cause) in [(" \n", "empty"), ("a\0b", "NUL"), (&"я".repeat(4001), "at most 4000")] {
        agent.call("memory_store", json!({"text": text})).await.assert_error(422, "refused", cause);
    }
    for number in 0..52 {
        store(&agent, &format!("Fact {number}")).await;
    }
    let first = admin.facts(false, "", "").await;
    assert_eq!((&first["kept"], &first["facts"][0]["text"]), (&json!(52), &json!("Fact 51")));
    let second = admin.facts(false, "", first["next"].as_str().unwrap()).await;
    assert_eq!((&second["facts"][0]["text"], &second["next"]), (&json!("Fact 1"), &Value::Null));
}

#[tokio::test]
async fn a_fact_that_is_stored_again_is_the_latest() {
    let gateway = Gateway::start().await;
    let agent = gateway.agent("a").await;
    for city in ["Prague", "Brno"] {
        store(&agent, &format!("Anna lives in {city}")).await;
    }
    gateway.sql("UPDATE memories SET stored_at = stored_at - 86400000").await;
    store(&agent, "Anna lives in Prague").await;
    let stored_at = async |city| found(&agent, "memory_search", city, "stored_at").await.remove(0);
    assert!(stored_at("Prague").await > stored_at("Brno").await);
}
