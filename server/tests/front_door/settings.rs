//! Settings: validation, where values come from, secrets, and changes with no restart.

use serde_json::json;

use crate::harness::{Agent, Gateway, Install, assert_contains, run};

const GATES: &str = "AIHUMMER_APPROVAL_TOOLS";

#[tokio::test]
async fn values_are_read_as_people_type_them_and_bad_ones_say_what_was_expected() {
    let install = Install::new().await;
    for (key, typed, kept) in [
        ("AIHUMMER_AIRGAPPED", " On ", "1"),
        ("aihummer_approval_wait", "30", "30s"),
        ("AIHUMMER_APPROVAL_TTL", "10M", "10m"),
        (GATES, "Filesystem_Read,  http_*:write", "filesystem_read,http_*:write"),
    ] {
        install.set(key, typed).await;
        assert_eq!(install.cli(&["settings", "get", key]).await, kept);
    }
    for (key, typed, why) in [
        ("AIHUMMER_AIRGAPPED", "maybe", "expects 1 or 0"),
        ("AIHUMMER_APPROVAL_TTL", "0s", "a duration from 1s"),
        ("AIHUMMER_AUDIT_RETENTION_DAYS", "-3", "a whole number from 1"),
        ("AIHUMMER_FS_ROOT", "files", "an absolute path"),
        ("AIHUMMER_APROVAL_TOOLS", "none", "Did you mean AIHUMMER_APPROVAL_TOOLS?"),
        ("AIHUMMER_PUBLIC_URL", "https://a.example", "read at start"),
        (GATES, "filesystem_raed", "Did you mean filesystem_read?"),
        (GATES, "*:write,mial*", "matches no tool"),
        (GATES, "call_result", "matches no tool that can be gated"),
        (GATES, "", "or none"),
    ] {
        assert_contains(install.cli_error(&["settings", "set", key, typed]).await, why);
    }
    assert_eq!(install.cli(&["settings", "get", GATES]).await, "filesystem_read,http_*:write");
    assert_eq!(
        install.cli_json(&["settings", "list", "filesystem_read"]).await[0]["key"],
        "AIHUMMER_FS_ROOT"
    );

    install.sql(&format!("UPDATE settings SET value = 'retired_tool' WHERE name = '{GATES}'")).await;
    install.set(GATES, "retired_tool,docs_read").await;
}

#[tokio::test]
async fn a_change_names_its_database_and_its_effects() {
    let install = Install::new().await;
    let said = install.try_cli(&["settings", "set", GATES, "docs_read"]).await;
    assert_eq!(said.stdout, "");
    let database = if install.postgres_url.is_some() { "(in postgres://127.0.0.1:" } else { "aihummer.db)" };
    for part in [database, "docs_read now waits for approval on every call", "http_request no longer waits"] {
        assert_contains(&said.stderr, part);
    }
    assert_contains(install.try_cli(&["tools", "disable", "docs_read"]).await.stderr, "docs_read is now off");
    assert_contains(install.cli(&["tools", "list"]).await, "aihummer tools enable docs_read");
    assert_contains(install.cli_error(&["tools", "disable", "call_result"]).await, "always on");
    let recorded =
        install.sql("SELECT action || ' ' || subject || ' ' || detail FROM admin_changes ORDER BY id").await;
    assert_eq!(
        recorded,
        [&format!("setting.set {GATES} \"*:write\" → \"docs_read\""), "tool.disable docs_read "]
    );
}

#[tokio::test]
async fn once_a_change_has_returned_every_server_obeys_it() {
    let install = Install::new().await;
    let serve = || install.serve(&[("AIHUMMER_APPROVAL_WAIT", "0")], &[]);
    let (first, second) = tokio::join!(serve(), serve());
    let key = first.agent("a").await.key;
    let statuses = async || {
        let list = async |url| Agent::new(url, &key).call("filesystem_read", json!({"path": "."})).await.http;
        tokio::join!(list(&first.url), list(&second.url))
    };
    for _ in 0..3 {
        install.cli(&["tools", "disable", "filesystem_read"]).await;
        assert_eq!(statuses().await, (403, 403));
        install.cli(&["tools", "enable", "filesystem_read"]).await;
        assert_eq!(statuses().await, (200, 200));
    }
    install.set(GATES, "filesystem_read").await;
    assert_eq!(statuses().await, (202, 202));
    assert_eq!(first.pending().await.len(), 1);
    install.cli(&["agents", "revoke", "a"]).await;
    assert_eq!(statuses().await, (401, 401));
}

#[tokio::test]
async fn a_server_that_cannot_read_the_change_log_refuses_calls_until_it_can() {
    let gateway = Gateway::start().await;
    let agent = gateway.agent("a").await;
    let list = async || agent.call("filesystem_read", json!({"path": "."})).await;
    gateway.sql("ALTER TABLE changes RENAME TO gone").await;
    crate::harness::eventually("its lease has lapsed", async || (list().await.http != 200).then_some(()))
        .await;
    assert_eq!(agent.get("/readyz").await.http, 503);
    list().await.assert_error(503, "refused", "database");
    gateway.sql("ALTER TABLE gone RENAME TO changes").await;
    list().await.result();
}

#[tokio::test]
async fn the_environment_counts_below_stored_values_and_grants_no_access() {
    let environment = [
        (GATES, "docs_search"),
        ("AIHUMMER_AIRGAPPED", "true"),
        ("AIHUMMER_FS_ROOT", "/etc"),
        ("AIHUMMER_AIRGAP", "1"),
        ("AIHUMMER_APPROVAL_WAIT", "0"),
    ];
    let gateway = Gateway::start_with(&environment).await;
    let agent = gateway.agent("a").await;
    assert_contains(gateway.log(), "aihummer settings set AIHUMMER_FS_ROOT '/etc'");
    assert_contains(
        gateway.log(),
        "AIHUMMER_AIRGAP is not a setting, and has no effect. Did you mean AIHUMMER_AIRGAPPED?",
    );
    assert_eq!(agent.call("filesystem_read", json!({"path": "."})).await.result()["entries"], json!([]));

    let gates = async || {
        let setting = gateway.cli_json(&["settings", "get", GATES]).await;
        let search = agent.call("docs_search", json!({"query": "key"})).await;
        json!([setting["origin"], setting["value"], search.http])
    };
    assert_eq!(gates().await, json!(["environment", "docs_search", 202]));
    gateway.set(GATES, "none").await;
    assert_eq!(gates().await, json!(["stored", "none", 200]));
    gateway.cli(&["settings", "unset", GATES]).await;
    assert_eq!(gates().await, json!(["environment", "docs_search", 202]));
    assert_contains(
        gateway.cli_error(&["settings", "set", "AIHUMMER_AIRGAPPED", "0"]).await,
        "locks this on",
    );
}

#[tokio::test]
async fn the_environment_locks_the_air_gap_over_a_stored_value_and_an_invalid_one_stops_the_start() {
    let install = Install::new().await;
    for (key, value, why) in [
        (GATES, "filesystem_raed", "Did you mean filesystem_read?"),
        ("AIHUMMER_AIRGAPPED", "sure", "expects 1 or 0"),
        ("AIHUMMER_PUBLIC_URL", "tools.example.com", "expects a URL"),
        ("AIHUMMER_GATEWAY_ADDR", "8765", "host:port"),
        ("AIHUMMER_DATABASE_URL", "mysql://root:hunter2@db/x", "expects postgres://"),
    ] {
        let start = run(install.command(&["serve"]).env(key, value), "").await;
        assert!(
            start.code == Some(1) && start.stderr.contains(why) && !start.stderr.contains("hunter2"),
            "{start:?}"
        );
    }

    install.set("AIHUMMER_AIRGAPPED", "0").await;
    let file = install.scratch().join("gateway.env");
    std::fs::write(&file, "AIHUMMER_AIRGAPPED=1\nAIHUMMER_APPROVAL_WAIT=5s\n").unwrap();
    let _gateway = install
        .serve(&[("AIHUMMER_ENV_FILE", file.to_str().unwrap()), ("AIHUMMER_APPROVAL_WAIT", "7s")], &[])
        .await;
    assert_eq!(install.cli(&["settings", "get", "AIHUMMER_AIRGAPPED"]).await, "1");
    assert_eq!(install.cli(&["settings", "get", "AIHUMMER_APPROVAL_WAIT"]).await, "7s");
}

#[tokio::test]
async fn an_env_file_imports_whole_or_not_at_all() {
    let install = Install::new().await;
    let file = install.scratch().join("old.env");
    let import = async |text: &str| {
        std::fs::write(&file, text).unwrap();
        install.try_cli(&["settings", "import", file.to_str().unwrap()]).await
    };
    for (text, why) in [
        ("AIHUMMER_APPROVAL_WAIT=9s\nAIHUMMER_AIRGAPED=1", "Did you mean AIHUMMER_AIRGAPPED?"),
        ("AIHUMMER_APPROVAL_WAIT=9s\nAIHUMMER_AIRGAPPED=2", "expects 1 or 0"),
        ("AIHUMMER_APPROVAL_WAIT=9s\n\nhunter2", "line 3: expected KEY=value"),
        ("AIHUMMER_APPROVAL_WAIT=\"hunter2", "closing quote"),
    ] {
        let run = import(text).await;
        assert!(
            run.code == Some(1) && run.stderr.contains(why) && !run.stderr.contains("hunter2"),
            "{run:?}"
        );
    }
    assert_eq!(install.sql("SELECT name FROM settings").await, [""; 0]);

    let saved_on_windows = "\u{feff}# Ours\r\n\r\nexport AIHUMMER_APPROVAL_WAIT = '9s' # short\r\nTZ=UTC\r\n\
                            AIHUMMER_APPROVAL_TOOLS=docs_read, docs_search # both\r\nSEARXNG_URL=\"http://s.example/$a#b\"";
    assert_contains(import(saved_on_windows).await.stderr, "Skipped TZ");
    let stored = install.sql("SELECT value FROM settings ORDER BY name").await;
    assert_eq!(stored, ["docs_read,docs_search", "9s", "http://s.example/$a#b"]);
}

#[tokio::test]
async fn a_secret_reaches_no_table_no_output_and_no_model() {
    const KEY: &str = "AIHUMMER_APPROVAL_WEBHOOK_URL";
    let secret = "http://127.0.0.1:9/hooks/T0-secret-path";
    let gateway = Gateway::start().await;
    let mut seen = format!("{:?}", gateway.try_cli(&["settings", "set", KEY, secret]).await);
    seen += &gateway.cli_error(&["settings", "set", KEY, "T0-secret-path"]).await;
    for command in [&["settings", "get", KEY][..], &["settings", "list"], &["settings", "list", "--json"]] {
        seen += &gateway.cli(command).await;
    }
    gateway.write_file("leak.txt", format!("hook: {secret}"));
    let read = gateway.agent("a").await.call("filesystem_read", json!({"path": "leak.txt"})).await;
    assert_eq!(read.result()["text"], "hook: [hidden]");
    seen +=
        &gateway.sql("SELECT value FROM settings UNION ALL SELECT detail FROM admin_changes").await.concat();
    assert!(!(seen + &gateway.log()).contains("secret-path"));
}
