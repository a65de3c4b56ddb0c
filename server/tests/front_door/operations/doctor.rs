//! `doctor` and `completions`.

use std::os::unix::fs::{FileExt, PermissionsExt};

use serde_json::Value;
use sqlx::Connection;
use tokio::process::Command;

use crate::harness::{Gateway, Install, Stub, assert_contains, binary, run};

struct Report(Option<i32>, Vec<Value>);

impl Report {
    async fn of(gateway: &Gateway, environment: &[(&str, &str)]) -> Self {
        let mut doctor = gateway.command(&["doctor", "--json"]);
        doctor.env("AIHUMMER_GATEWAY_ADDR", gateway.url.trim_start_matches("http://"));
        let run = run(doctor.envs(environment.iter().copied()), "").await;
        Self(run.code, serde_json::from_str(&run.stdout).expect(&run.stderr))
    }

    #[track_caller]
    fn assert(&self, check: &str, verdict: &str, message_part: &str) {
        let found = self.1.iter().find(|found| found["check"] == check).expect(check);
        assert_eq!(found["verdict"], verdict, "{found}");
        assert_contains(&found["message"], message_part);
    }
}

#[tokio::test]
async fn the_doctor_checks_every_tool_names_the_fixes_and_fails_only_for_what_is_broken() {
    let mut gateway = Gateway::start().await;
    let healthy = Report::of(&gateway, &[]).await;
    assert_eq!(healthy.0, Some(0), "{:#?}", healthy.1);
    healthy.assert("server", "ok", &gateway.url);
    healthy.assert("database", "ok", "takes writes");
    healthy.assert("browser", "ok", "arrives at the guard");
    healthy.assert("web_search", "off", "SEARXNG_URL");
    healthy.assert("people", "warning", "aihummer users create");
    for tool in gateway.cli_json(&["tools", "list"]).await.as_array().unwrap() {
        assert!(healthy.1.iter().any(|found| found["check"] == tool["name"]), "{}", tool["name"]);
    }

    gateway.cli(&["tools", "disable", "computer"]).await;
    let not_searxng = Stub::agreeable().await;
    gateway.set("SEARXNG_URL", &not_searxng.url).await;
    gateway.cli(&["tools", "disable", "browser"]).await;
    std::fs::set_permissions(gateway.data_dir().join("master.key"), PermissionsExt::from_mode(0o644))
        .unwrap();
    let ailing =
        Report::of(&gateway, &[("AIHUMMER_AIRGAPED", "1"), ("AIHUMMER_GATEWAY_ADDR", &not_searxng.address)])
            .await;
    assert_eq!(ailing.0, Some(1));
    ailing.assert("server", "failed", "AIHUMMER_GATEWAY_ADDR");
    ailing.assert("web_search", "failed", "SEARXNG_URL");
    ailing.assert("browser", "off", "aihummer tools enable browser");
    ailing.assert("master key", "warning", "chmod 600");
    ailing.assert("environment", "warning", "AIHUMMER_AIRGAPPED");

    let wrong_key = [("AIHUMMER_MASTER_KEY", "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=")];
    Report::of(&gateway, &wrong_key).await.assert("database", "failed", "not the master key");
    gateway.stop().await;
    std::fs::remove_dir(gateway.data_dir().join("agent-files")).unwrap();
    let before_any_start = Report::of(&gateway, &[("AIHUMMER_GATEWAY_ADDR", &not_searxng.address)]).await;
    before_any_start.assert("filesystem_read", "ok", "agent-files");

    let mistyped = gateway.scratch().join("dta");
    let elsewhere = [
        ("AIHUMMER_DATA_DIR", mistyped.to_str().unwrap()),
        ("AIHUMMER_DATABASE_URL", ""),
        ("AIHUMMER_GATEWAY_ADDR", &not_searxng.address),
    ];
    Report::of(&gateway, &elsewhere).await.assert("database", "failed", "There is no database");
    assert!(!mistyped.exists());
}

#[tokio::test]
async fn the_doctor_finds_a_damaged_sqlite_file() {
    let mut gateway = Install::on(None).await.serve(&[], &[]).await;
    gateway.stop().await;
    let mut database = gateway.database().await;
    let place = "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = 'files'";
    let place: i64 = sqlx::query_scalar(place).fetch_one(&mut database).await.unwrap();
    // Closing the last connection moves the log into the file.
    database.close().await.unwrap();
    let file = std::fs::File::options().write(true).open(gateway.data_dir().join("aihummer.db")).unwrap();
    file.write_all_at(&[0xff; 64], place as u64).unwrap();

    let elsewhere = Stub::agreeable().await;
    let report = Report::of(&gateway, &[("AIHUMMER_GATEWAY_ADDR", &elsewhere.address)]).await;
    report.assert("database", "failed", "aihummer restore");
}

#[tokio::test]
async fn completions_need_no_installation_and_work_in_bash() {
    for shell in ["zsh", "fish"] {
        assert_contains(run(binary().args(["completions", shell]), "").await.stdout, "set-password");
    }
    let script = run(binary().args(["completions", "bash"]), "").await.stdout;
    let press_tab = r#"COMP_WORDS=(aihummer approvals app) COMP_CWORD=2; _aihummer aihummer app approvals; echo "${COMPREPLY[@]}""#;
    let completed =
        Command::new("bash").args(["--norc", "-c", &format!("{script}\n{press_tab}")]).output().await;
    assert_eq!(String::from_utf8(completed.unwrap().stdout).unwrap(), "approve\n");
}
