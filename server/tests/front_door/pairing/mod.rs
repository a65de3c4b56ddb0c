//! Pairing codes, and the tokens that devices get for them.

use futures::future::join_all;
use reqwest::{Method, RequestBuilder};
use serde_json::json;

use crate::harness::{Agent, Gateway, Person, Reply, assert_contains, http};

const TOOL: &str = "generate_pairing_code";
const WRONG: &str = "AAAA-AAAA";
const BEHIND_A_PROXY: &[(&str, &str)] = &[("AIHUMMER_PUBLIC_URL", "https://tools.test")];

async fn new_code(agent: &Agent) -> String {
    agent.call(TOOL, json!({})).await.result()["code"].as_str().unwrap().into()
}

fn post(gateway: &Gateway, route: &str) -> RequestBuilder {
    http().post(format!("{}/v1/pairing/{route}", gateway.url))
}

async fn redeem(gateway: &Gateway, code: &str, from: &str) -> Reply {
    let body = json!({"code": code, "device_name": "Сканер 1"});
    Reply::of(post(gateway, "redeem").header("x-forwarded-for", from).json(&body)).await
}

async fn pair(gateway: &Gateway, code: &str) -> String {
    let reply = redeem(gateway, code, "192.0.2.200").await;
    assert_eq!(reply.http, 200, "{}", reply.body);
    reply.body["device_token"].as_str().unwrap().into()
}

async fn validate(gateway: &Gateway, token: &str) -> Reply {
    Reply::of(post(gateway, "device/validate").json(&json!({"device_token": token}))).await
}

#[tokio::test]
async fn a_code_gives_one_token_on_any_replica_until_the_device_is_revoked() {
    let gateway = Gateway::start_with(BEHIND_A_PROXY).await;
    let replica = gateway.install.serve(BEHIND_A_PROXY, &[]).await;
    let (agent, admin) = (gateway.agent("desk").await, Person::admin(&gateway).await);
    let issued = agent.call(TOOL, json!({"label": "Anna"})).await.result().clone();
    let code = issued["code"].as_str().unwrap();
    assert_eq!(code.split('-').map(str::len).collect::<Vec<_>>(), [4, 4]);
    assert_eq!(issued["expires_in_seconds"], 600);
    assert_eq!(issued["redeem_url"], "https://tools.test/v1/pairing/redeem");

    let typed = format!(" {} ", code.to_lowercase().replace('-', " – "));
    let addresses: Vec<_> = (0..8).map(|host| format!("192.0.2.{host}")).collect();
    let races = addresses
        .iter()
        .zip([&gateway, &replica].into_iter().cycle())
        .map(|(from, server)| redeem(server, &typed, from));
    let (won, lost): (Vec<_>, Vec<_>) =
        join_all(races).await.into_iter().partition(|reply| reply.http == 200);
    assert_eq!(won.len(), 1);
    lost.iter().for_each(|reply| reply.assert_error(403, "refused", "wrong, used or expired"));

    let (token, device) = (won[0].body["device_token"].as_str().unwrap(), &won[0].body["device"]);
    assert_eq!([&device["name"], &device["label"], &device["agent"]], ["Сканер 1", "Anna", "desk"]);
    let valid = json!({"valid": true, "device": device});
    assert_eq!(validate(&replica, token).await.body, valid);
    assert_eq!(Reply::of(post(&gateway, "device/validate").bearer_auth(token)).await.body, valid);
    assert_contains(admin.check(TOOL).await, "Paired devices: 1.");
    assert_eq!(gateway.sql("SELECT code_hash FROM pairing_codes").await, [""; 0]);
    for (text, found) in [("СКАНЕР", 1), ("anna", 1), ("%", 0), ("_", 0)] {
        let list = Reply::of(admin.post("devices").json(&json!({"text": text}))).await.body;
        assert_eq!((list["devices"].as_array().unwrap().len(), &list["total"]), (found, &json!(1)), "{text}");
    }

    let revoke = async || Reply::of(admin.post("revoke_device").form(&[("id", device["id"].as_str())])).await;
    assert_eq!(revoke().await.http, 200);
    validate(&replica, token).await.assert_error(401, "refused", "revoked");
    assert_contains(revoke().await.body, "not paired any more");
    assert_eq!(
        gateway
            .sql("SELECT actor || ' ' || action FROM admin_changes WHERE action LIKE 'device.%' ORDER BY at")
            .await,
        ["(device) device.pair", "admin device.revoke"]
    );
}

#[tokio::test]
async fn a_device_token_opens_nothing_and_neither_it_nor_a_code_is_kept() {
    let gateway = Gateway::start().await;
    let (agent, admin) = (gateway.agent("desk").await, Person::admin(&gateway).await);
    let (used, open) = (new_code(&agent).await, new_code(&agent).await);
    let token = pair(&gateway, &used).await;

    let device = Agent::new(&gateway.url, &token);
    let gets = [
        "/v1/tools",
        "/v1/prompt",
        "/v1/mcp",
        "/v1/calls/1",
        "/v1/files/1",
        "/openapi.json",
        "/admin/events",
    ];
    let posts =
        ["/v1/tools/generate_pairing_code", "/v1/mcp", "/admin/api/devices", "/admin/api/user/status"];
    for (method, path) in
        gets.map(|path| (Method::GET, path)).into_iter().chain(posts.map(|path| (Method::POST, path)))
    {
        assert_eq!(Reply::of(device.request(method, path)).await.http, 401, "{path}");
    }
    assert_eq!(device.get("/admin/agents").await.http, 303);
    for other in [&agent.key, &open, ""] {
        assert_eq!(validate(&gateway, other).await.http, 401);
    }

    // A model passes a code on in the arguments of other tools.
    agent.call("docs_search", json!({"query": "x", "limit": open})).await.assert_error(422, "refused", &open);
    gateway.set("AIHUMMER_APPROVAL_TOOLS", "memory_store").await;
    agent.ask("memory_store", json!({"text": format!("The code is {open}")})).await;
    let passed_on =
        agent.call("docs_search", json!({"query": format!("READ-ONLY код:{open}. {token}")})).await;
    let activity = admin.activity_after(&passed_on).await;
    assert_contains(&activity, "READ-ONLY код:[hidden]. ahd-[hidden]");
    assert_contains(&activity, r#"""code"":""[hidden]"""#);
    let stored = [
        gateway.sql("SELECT code_hash || label FROM pairing_codes").await.concat(),
        gateway.sql("SELECT token_hash || words_lower FROM devices").await.concat(),
        gateway
            .sql("SELECT arguments_preview || COALESCE(result_preview, error, sentence, '') FROM calls")
            .await
            .concat(),
        activity,
        gateway.log(),
    ]
    .concat();
    let bare = open.replace('-', "");
    let unkeyed = [&open, &bare, &format!("pairing code {bare}")].map(aihummer_runtime::digest);
    for secret in [&used, &open, &bare, &token].into_iter().chain(&unkeyed) {
        assert!(!stored.contains(secret), "{secret}");
    }
}

#[tokio::test]
async fn every_spelling_that_redeems_is_masked_in_records() {
    let gateway = Gateway::start_with(BEHIND_A_PROXY).await;
    let (agent, admin) = (gateway.agent("desk").await, Person::admin(&gateway).await);
    let spellings = [
        ("abcd-efgh", true),
        ("ABCDEFGH", true),
        ("aBcDeFgH", true),
        ("abcd \u{2013} EFGH", true),
        ("A B C D\u{a0}E F G H", true),
        ("_abcd_efgh_", true),
        ("abcd.efgh", true),
        ("abcde://fgh", false),
        ("ab -cd efgh", false),
    ];
    for (at, (shape, redeems)) in spellings.into_iter().enumerate() {
        let code = new_code(&agent).await.replace('-', "");
        let letter = |sign: char| match "abcdefgh".find(sign.to_ascii_lowercase()) {
            Some(place) if sign.is_lowercase() => code[place..=place].to_lowercase(),
            Some(place) => code[place..=place].into(),
            None => sign.into(),
        };
        let typed: String = shape.chars().map(letter).collect();
        let passed_on =
            agent.call("docs_search", json!({"query": format!("case {at}: {typed}, then")})).await;
        let recorded = format!("case {at}: {}, then", if redeems { "[hidden]" } else { &typed });
        assert_contains(admin.activity_after(&passed_on).await, &recorded);
        assert_eq!(redeem(&gateway, &typed, &format!("192.0.2.{at}")).await.http == 200, redeems, "{typed}");
    }
    let after_consonants = agent.call("docs_search", json!({"query": "as HTML KXPD-RTWM, then"})).await;
    assert_contains(admin.activity_after(&after_consonants).await, "as [hidden], then");
}

#[tokio::test]
async fn a_code_ends_with_its_time_or_with_its_agent_s_key() {
    let gateway = Gateway::start().await;
    let agent = gateway.agent("desk").await;
    gateway.set("AIHUMMER_PAIRING_TTL", "1h").await;
    let old = new_code(&agent).await;
    gateway.sql("UPDATE pairing_codes SET expires_at = expires_at - 3600000 RETURNING label").await;
    assert_eq!(redeem(&gateway, &old, "").await.http, 403);

    let codes = join_all((0..100).map(|_| new_code(&agent))).await;
    agent.call(TOOL, json!({})).await.assert_error(429, "refused", "100 of your codes are still unused");
    let token = pair(&gateway, &codes[0]).await;
    new_code(&agent).await;

    gateway.cli(&["agents", "revoke", "desk"]).await;
    assert_eq!(redeem(&gateway, &codes[1], "").await.http, 403);
    assert_eq!(validate(&gateway, &token).await.http, 200);
}

/// Keeps the minute from ending on a slow machine.
async fn hold_the_minute(gateway: &Gateway) {
    gateway.sql("UPDATE login_attempts SET expires_at = expires_at + 3600000 RETURNING subject_hash").await;
}

#[tokio::test]
async fn guessing_is_stopped_across_replicas_and_one_stranger_locks_out_nobody_else() {
    let gateway = Gateway::start_with(BEHIND_A_PROXY).await;
    let replica = gateway.install.serve(BEHIND_A_PROXY, &[]).await;
    let agent = gateway.agent("desk").await;
    gateway.set("AIHUMMER_PAIRING_TTL", "1h").await;
    let wrong_from = async |addresses: Vec<String>| {
        let guesses = addresses
            .iter()
            .zip([&gateway, &replica].into_iter().cycle())
            .map(|(from, server)| redeem(server, WRONG, from));
        let replies = join_all(guesses).await;
        assert!(replies.iter().all(|reply| [403, 429].contains(&reply.http)));
        replies.iter().filter(|reply| reply.http == 403).count()
    };
    assert_eq!(redeem(&gateway, WRONG, "2001:db8::1").await.http, 403);
    hold_the_minute(&gateway).await;
    // All of one IPv6 network, and more attempts than everybody together may make.
    assert_eq!(wrong_from((0..130).map(|host| format!("2001:db8::{host}")).collect()).await, 4);
    let code = new_code(&agent).await;
    let blocked =
        post(&replica, "redeem").header("x-forwarded-for", "2001:db8::1").json(&json!({"code": code}));
    let blocked = blocked.send().await.unwrap();
    assert!(blocked.status() == 429 && blocked.headers().contains_key("retry-after"));
    pair(&gateway, &code).await;
    for _ in 0..6 {
        pair(&replica, &new_code(&agent).await).await;
    }

    assert_eq!(wrong_from((0..130).map(|host| format!("198.51.100.{host}")).collect()).await, 115);
    let code = new_code(&agent).await;
    redeem(&gateway, &code, "192.0.2.7").await.assert_error(429, "refused", "Try again in");
    gateway.sql("UPDATE login_attempts SET expires_at = 0 RETURNING subject_hash").await;
    pair(&gateway, &code).await;
}

#[tokio::test]
async fn a_bad_request_is_told_what_to_change_and_spends_no_code() {
    let gateway = Gateway::start().await;
    let agent = gateway.agent("desk").await;
    agent.call(TOOL, json!({"label": "two\nlines"})).await.assert_error(
        422,
        "refused",
        "label must be one line",
    );
    let code = new_code(&agent).await;
    for (body, http, words) in [
        (String::new(), 422, "missing field `code`"),
        (format!("code={code}"), 422, "The body must be"),
        (json!({"code": code, "devise": "x"}).to_string(), 422, "unknown field `devise`"),
        (json!({"code": code, "device_name": "я".repeat(101)}).to_string(), 422, "at most 100 characters"),
        (json!({"code": "x".repeat(5000)}).to_string(), 413, "4096 bytes"),
    ] {
        Reply::of(post(&gateway, "redeem").body(body)).await.assert_error(http, "refused", words);
    }
    Reply::of(post(&gateway, "device/validate")).await.assert_error(401, "refused", "device_token");
    let saved_with_a_mark = format!("\u{feff}{}\r\n", json!({"code": code}));
    assert_eq!(
        Reply::of(post(&gateway, "redeem").body(saved_with_a_mark)).await.body["device"]["name"],
        "Unnamed device"
    );

    // With no proxy in front, a client cannot name its own address.
    assert_eq!(redeem(&gateway, WRONG, "192.0.2.1").await.http, 403);
    hold_the_minute(&gateway).await;
    for (host, http) in (2..).zip([403, 403, 403, 403, 429]) {
        assert_eq!(redeem(&gateway, WRONG, &format!("192.0.2.{host}")).await.http, http);
    }
    let paths = agent.get("/openapi.json").await.body["paths"].take();
    for route in ["redeem", "device/validate"] {
        assert!(paths[format!("/v1/pairing/{route}")]["post"]["operationId"].is_string());
    }
}
