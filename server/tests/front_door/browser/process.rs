use std::path::{Path, PathBuf};

use super::*;
use crate::harness::Install;

struct Process {
    id: String,
    parent: String,
    command: String,
}

fn processes() -> Vec<Process> {
    let read = |id: String| {
        let status = std::fs::read_to_string(format!("/proc/{id}/status")).ok()?;
        let parent = status.split_once("PPid:\t")?.1.lines().next()?.into();
        let command = std::fs::read_to_string(format!("/proc/{id}/cmdline")).ok()?.replace('\0', " ");
        Some(Process { id, parent, command })
    };
    std::fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| read(entry.ok()?.file_name().into_string().ok()?))
        .collect()
}

fn browser_of(gateway: &Gateway) -> Option<Process> {
    let parent = gateway.process.id().unwrap().to_string();
    processes().into_iter().find(|child| child.parent == parent && child.command.contains("--user-data-dir="))
}

pub(super) fn home_of_browser(gateway: &Gateway) -> PathBuf {
    let command = browser_of(gateway).unwrap().command;
    let home =
        PathBuf::from(command.split_once("--user-data-dir=").unwrap().1.split_once("/profile").unwrap().0);
    assert!(home.is_dir());
    home
}

pub(super) async fn wait_until_gone(home: &Path) {
    eventually("the browser and its folder are gone", async || {
        let is_running = processes().iter().any(|process| process.command.contains(home.to_str().unwrap()));
        (!is_running && !home.exists()).then_some(())
    })
    .await;
}

async fn signal(name: &str, process: &Process) {
    let mut kill = tokio::process::Command::new("sh");
    assert!(kill.args(["-c", &format!("kill -s {name} {}", process.id)]).status().await.unwrap().success());
}

#[tokio::test]
async fn chromium_starts_on_first_use_comes_back_and_is_never_left_behind() {
    let html = "<button onclick=\"const call = new XMLHttpRequest(); call.open('POST', '/slow', false); call.send()\">Pay";
    let router = page("/", html).route("/slow", post(std::future::pending::<()>));
    let mut session = Session::ungated(router).await;
    assert!(has_browser(&session.agent).await && browser_of(&session.gateway).is_none());
    let paying = session.open("/").await;
    let first_home = home_of_browser(&session.gateway);

    let crash = async {
        let is_sent = || session.site.received().iter().any(|seen| seen.path == "/slow");
        eventually("the click has had its effect", async || is_sent().then_some(())).await;
        signal("KILL", &browser_of(&session.gateway).unwrap()).await;
    };
    let (clicked, ()) = tokio::join!(session.click(&paying, "Pay"), crash);
    clicked.assert_error(502, "interrupted", "may have taken effect");
    wait_until_gone(&first_home).await;
    session.open("/").await.result();
    session.click(&paying, "Pay").await.assert_error(403, "refused", "Take a new snapshot");

    // A stopped browser cannot notice by itself that the gateway is gone.
    let second_home = home_of_browser(&session.gateway);
    signal("STOP", &browser_of(&session.gateway).unwrap()).await;
    session.gateway.kill().await;
    wait_until_gone(&second_home).await;

    session.gateway.restart().await;
    session.open("/").await.result();
    let third_home = home_of_browser(&session.gateway);
    session.gateway.stop().await;
    assert!(!third_home.exists());
    wait_until_gone(&third_home).await;
}

#[tokio::test]
async fn a_browser_that_is_missing_or_broken_says_why_and_gets_none_of_our_environment() {
    let session = Session::start(Router::new(), &[("SOME_SECRET", "hunter2")]).await;
    let (gateway, program) = (&session.gateway, session.gateway.scratch().join("chromium"));
    gateway.set("AIHUMMER_CHROMIUM_PATH", program.to_str().unwrap()).await;
    assert!(!has_browser(&session.agent).await);
    assert_contains(gateway.cli(&["tools", "list"]).await, "chromium is not a program");

    std::fs::write(&program, "#!/bin/sh\necho \"I was given [$SOME_SECRET$AIHUMMER_DATA_DIR]\" >&2").unwrap();
    std::fs::set_permissions(&program, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    eventually("the program is noticed", async || has_browser(&session.agent).await.then_some(())).await;
    session.open("/form").await.assert_error(502, "failed", "It said: I was given []");

    let flagged = Install::new().await.serve(&[], &["--no-browser"]).await;
    let names = flagged.agent("surfer").await.tool_names().await;
    assert!(!names.iter().any(|name| name == "browser" || name == "computer"), "{names:?}");
}
