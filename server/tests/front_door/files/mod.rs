//! The file store: who reaches a file, and for how long.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Agent, Gateway, Person, Reply, assert_contains, eventually, http};

/// Through its link, which must work.
pub async fn download(file: &Value) -> Vec<u8> {
    let response = http().get(file["url"].as_str().unwrap()).send().await.unwrap();
    response.error_for_status().unwrap().bytes().await.unwrap().into()
}

async fn try_make(agent: &Agent, name: &str, bytes: usize) -> Reply {
    let table = json!({"format": "csv", "name": name, "columns": ["a"], "rows": [["x".repeat(bytes - 8)]]});
    agent.call("doc_generate", table).await
}

async fn make(agent: &Agent, bytes: usize) -> Value {
    try_make(agent, "data", bytes).await.result()["file"].clone()
}

fn id(file: &Value) -> &str {
    file["id"].as_str().unwrap()
}

async fn is_kept(agent: &Agent, file: &Value) -> bool {
    agent.get(&format!("/v1/files/{}", id(file))).await.http == 200
}

fn count_bytes_of(files: &[&Value]) -> Value {
    json!({"language": "shell", "code": "cat * | wc -c", "files": files.iter().map(|file| id(file)).collect::<Vec<_>>()})
}

async fn with_code() -> (Gateway, Agent) {
    let gateway = Gateway::start().await;
    gateway.set("AIHUMMER_CODE_EXEC", "1").await;
    let agent = gateway.agent("owner").await;
    (gateway, agent)
}

#[tokio::test]
async fn only_its_owner_and_its_very_link_reach_a_file_on_any_replica() {
    let (gateway, owner) = with_code().await;
    let (stranger, replica) = (gateway.agent("stranger").await, gateway.install.serve(&[], &[]).await);
    let (file, other) = (make(&owner, 100).await, make(&owner, 200).await);
    let link = file["url"].as_str().unwrap();

    assert!(is_kept(&Agent::new(&replica.url, &owner.key), &file).await);
    assert!(!is_kept(&stranger, &file).await);
    stranger.call("code_exec", count_bytes_of(&[&file])).await.assert_error(
        422,
        "refused",
        "You have no file",
    );
    let odd = json!({"id": "a\0b"});
    owner.call("code_exec", count_bytes_of(&[&odd])).await.assert_error(422, "refused", "You have no file");
    assert_eq!(gateway.pending().await, [""; 0]);

    let response = http().get(link.replace(&gateway.url, &replica.url)).send().await.unwrap();
    for (name, expected) in [
        ("content-disposition", "attachment; filename=\"data.csv\""),
        ("x-content-type-options", "nosniff"),
        ("content-security-policy", "sandbox; default-src 'none'"),
        ("content-length", "100"),
    ] {
        assert_eq!(response.headers()[name], expected);
    }
    let (unsigned, _) = link.split_once("signature=").unwrap();
    let (_, others_signature) = other["url"].as_str().unwrap().split_once("signature=").unwrap();
    for (forged, http_status) in [
        (link.replace(id(&file), id(&other)), 403),
        (link.replace("expires=", "expires=9"), 403),
        (format!("{unsigned}signature={others_signature}"), 403),
        (format!("{unsigned}signature="), 403),
        (link[..link.len() - 2].into(), 403),
        (unsigned.into(), 401),
    ] {
        assert_eq!(Reply::of(http().get(&forged)).await.http, http_status, "{forged}");
    }
}

#[tokio::test]
async fn a_link_expires_before_its_file_and_a_file_has_a_size_limit_and_a_plain_name() {
    let gateway =
        Gateway::start_with(&[("AIHUMMER_FILE_LINK_TTL", "1s"), ("AIHUMMER_FILE_MAX_MB", "1")]).await;
    let agent = gateway.agent("owner").await;
    let file = make(&agent, 1 << 20).await;
    try_make(&agent, "big", (1 << 20) + 1).await.assert_error(502, "failed", "at most 1 MB");
    let refusal = eventually("the link expires", async || {
        Some(Reply::of(http().get(file["url"].as_str().unwrap())).await).filter(|reply| reply.http != 200)
    });
    refusal.await.assert_error(403, "refused", "expired");
    assert!(is_kept(&agent, &file).await);

    let long = "я".repeat(300);
    for (given, expected) in [
        ("../../etc/a\r\nSet-Cookie: b\0", ".._.._etc_a__Set-Cookie: b_.csv".to_owned()),
        ("a\u{202e}fdp", "a_fdp.csv".into()),
        (&long, format!("{}.csv", "я".repeat(98))),
    ] {
        let file = try_make(&agent, given, 10).await.result()["file"].clone();
        assert_eq!(file["name"], expected);
        assert!(is_kept(&agent, &file).await);
    }
}

#[tokio::test]
async fn the_approver_opens_the_files_of_a_waiting_call_and_no_newer_file_pushes_them_out() {
    let (gateway, agent) = with_code().await;
    gateway.set("AIHUMMER_FILES_MAX_MB", "1").await;
    let named = try_make(&agent, "Отчёт", 400_000).await.result()["file"].clone();
    let call = agent.ask("code_exec", count_bytes_of(&[&named])).await;
    let (idle, newest) = (make(&agent, 400_000).await, make(&agent, 400_000).await);
    assert!(is_kept(&agent, &named).await && !is_kept(&agent, &idle).await);
    try_make(&agent, "large", 900_000).await.assert_error(502, "failed", "calls that wait for approval");
    assert!(is_kept(&agent, &newest).await, "a file that was refused must push out nothing");

    let approver = Person::new(&gateway, "approver").await;
    let path = |file| format!("approvals/{call}/files/{}", id(file));
    let page = approver
        .request(Method::GET, &format!("approvals/{call}"))
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap();
    for part in
        ["Run 1 line of shell on 1 file", "Отчёт.csv (400000 bytes)", "No network; 30 s", &path(&named)]
    {
        assert_contains(&page, part);
    }
    let opened = approver.request(Method::GET, &path(&named)).send().await.unwrap();
    assert_eq!(
        opened.headers()["content-disposition"],
        "attachment; filename*=UTF-8''%D0%9E%D1%82%D1%87%D1%91%D1%82.csv"
    );
    assert!(opened.bytes().await.unwrap() == download(&named).await);
    assert_eq!(approver.request(Method::GET, &path(&newest)).send().await.unwrap().status(), 404);

    gateway.cli(&["approvals", "approve", &call]).await;
    assert_eq!(agent.outcome(&call).await.result()["stdout"], "400000\n");
    make(&agent, 900_000).await;
    assert!(!is_kept(&agent, &named).await);
}

#[tokio::test]
async fn an_old_file_is_deleted_once_no_open_call_names_it() {
    let (mut gateway, agent) = with_code().await;
    let (named, idle) = (make(&agent, 100).await, make(&agent, 100).await);
    let call = agent.ask("code_exec", count_bytes_of(&[&named])).await;
    gateway.set("AIHUMMER_FILE_TTL", "1s").await;
    tokio::time::sleep(std::time::Duration::from_millis(1100)).await;

    // A server prunes at its start, and then each minute.
    let mut prune_until_gone = async |file| {
        gateway.stop().await;
        gateway.restart().await;
        eventually("the file is deleted", async || (!is_kept(&agent, file).await).then_some(())).await;
    };
    prune_until_gone(&idle).await;
    assert!(is_kept(&agent, &named).await);
    agent.call("call_result", json!({"id": call, "withdraw": true})).await;
    prune_until_gone(&named).await;
    assert_eq!(gateway.sql("SELECT file_id FROM call_files").await, [""; 0]);
}
