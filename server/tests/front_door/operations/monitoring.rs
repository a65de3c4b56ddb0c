//! Metrics and the log.

use serde_json::{Value, json};

use crate::harness::{Agent, Gateway, Install, Reply, Scene, Stub, assert_contains, eventually, run};

const TOKEN: &str = "0123456789abcdef-metrics";

async fn scrape(gateway: &Gateway, token: &str) -> Reply {
    Agent::new(&gateway.url, token).get("/metrics").await
}

#[tokio::test]
async fn metrics_need_their_token_and_count_each_call_once_under_known_names() {
    let scene = Scene::new().await;
    let (gateway, agent) = (&scene.gateway, &scene.agent);
    scrape(gateway, "").await.assert_error(404, "refused", "AIHUMMER_METRICS_TOKEN");
    assert_contains(
        gateway.cli_error(&["settings", "set", "AIHUMMER_METRICS_TOKEN", "short"]).await,
        "16 or more",
    );
    gateway.set("AIHUMMER_METRICS_TOKEN", TOKEN).await;
    for wrong in ["", &TOKEN[..16], &agent.key] {
        scrape(gateway, wrong).await.assert_error(401, "refused", "AIHUMMER_METRICS_TOKEN");
    }
    assert_eq!(Agent::new(&gateway.url, TOKEN).get("/v1/tools").await.http, 401);

    for name in ["docs_search", "docs_search", "made_up", "made%22up%0A"] {
        agent.call(name, json!({"query": "metrics"})).await;
    }
    let (paid, withdrawn, _waiting) = (scene.ask("1").await, scene.ask("2").await, scene.ask("3").await);
    scene.approve(&paid).await;
    agent.outcome(&paid).await.result();
    for _ in 0..2 {
        agent.call("call_result", json!({"id": withdrawn, "withdraw": true})).await;
    }
    let text = eventually("the last call is counted", async || {
        let text = scrape(gateway, TOKEN).await.body.as_str().unwrap().to_owned();
        text.contains(r#"aihummer_calls_total{tool="call_result",status="done"} 2"#).then_some(text)
    })
    .await;
    for line in [
        r#"aihummer_calls_total{tool="docs_search",status="done"} 2"#,
        r#"aihummer_calls_total{tool="",status="refused"} 2"#,
        r#"aihummer_calls_total{tool="http_request",status="done"} 1"#,
        r#"aihummer_calls_total{tool="http_request",status="withdrawn"} 1"#,
        r#"aihummer_call_duration_seconds_count{tool="http_request"} 1"#,
        r#"aihummer_open_calls{status="pending"} 1"#,
        r#"aihummer_tool_on{tool="web_search"} 0"#,
        "aihummer_ready 1",
        "# EOF",
    ] {
        assert!(text.lines().any(|given| given == line), "expected {line} in:\n{text}");
    }
    assert!(!text.contains("made") && !text.contains("payer"), "{text}");

    gateway.sql("ALTER TABLE changes RENAME TO away").await;
    let is_down =
        async || scrape(gateway, TOKEN).await.body.as_str()?.contains("aihummer_ready 0\n").then_some(());
    eventually("the metrics tell of the outage", is_down).await;
    assert_eq!(scrape(gateway, &agent.key).await.http, 401);
}

#[tokio::test]
async fn the_log_is_json_on_request_and_names_each_call_but_none_of_its_words() {
    let (install, bank) = (Install::new().await, Stub::agreeable().await);
    let file = install.scratch().join("gateway.env");
    std::fs::write(&file, "AIHUMMER_LOG_FORMAT=JSON\r\nAIHUMMER_LOG=aihummer=debug\r\nAIHUMMER_LOGS=1\r\n")
        .unwrap();
    let gateway = install.serve(&[("AIHUMMER_ENV_FILE", file.to_str().unwrap())], &[]).await;
    gateway.set("AIHUMMER_EGRESS_ALLOW", &bank.address).await;
    let mut scene = Scene { agent: gateway.agent("payer").await, gateway, bank };
    let paid = scene.ask("private words").await;
    scene.approve(&paid).await;
    scene.agent.outcome(&paid).await.result();
    let missing = scene.agent.call("filesystem_read", json!({"path": "private words"})).await;
    scene.gateway.stop().await;

    let log = eventually("the log is read", async || {
        Some(scene.gateway.log()).filter(|log| log.contains(missing.id()))
    })
    .await;
    // The first admin's link is on stdout.
    let lines = log.lines().filter(|line| !line.starts_with("http://"));
    let lines: Vec<Value> = lines.map(|line| serde_json::from_str(line).expect(line)).collect();
    let about = |id: &str| -> Vec<_> {
        let lines = lines.iter().filter(|line| line["call"] == id);
        lines.map(|line| json!([line["agent"], line["tool"], line["status"], line["code"]])).collect()
    };
    assert_eq!(about(&paid), [json!(["payer", "http_request", "done", null])]);
    let (status, code) = (&missing.body["status"], &missing.body["error"]["code"]);
    assert_eq!(about(missing.id()), [json!(["payer", "filesystem_read", status, code])]);
    let warnings: Vec<_> = lines.iter().filter(|line| line["level"] == "WARN").collect();
    assert!(
        matches!(warnings[..], [only] if only.to_string().contains("AIHUMMER_LOGS is not")),
        "{warnings:?}"
    );
    assert!(!log.contains("private words") && !log.contains(&scene.agent.key));

    let refused = run(install.command(&["serve"]).env("AIHUMMER_LOG_FORMAT", "xml"), "").await;
    assert_contains(refused.stderr, "expects text or json");
}

#[tokio::test]
async fn a_misspelt_log_filter_hides_no_fatal_error() {
    let install = Install::new().await;
    for (filter, said) in
        [("warning", "32 bytes"), ("aihumer=debug", "32 bytes"), ("aihummer=loud", "AIHUMMER_LOG expects")]
    {
        let environment =
            [("AIHUMMER_LOG", filter), ("AIHUMMER_LOG_FORMAT", "json"), ("AIHUMMER_MASTER_KEY", "short")];
        let refused = run(install.command(&["serve"]).envs(environment), "").await;
        assert_eq!(refused.code, Some(1));
        assert_contains(refused.stderr, said);
    }
}
