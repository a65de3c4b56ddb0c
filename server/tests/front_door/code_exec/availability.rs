//! The tool is off until an admin allows it, and while its sandbox cannot start.

use std::{fs, os::unix::fs::PermissionsExt};

use super::*;
use crate::harness::{self, Install, Person, assert_contains, eventually};

#[tokio::test]
async fn it_is_off_by_default_and_then_gated_and_checks_itself() {
    let gateway = Gateway::start_with(&[("AIHUMMER_CODE_EXEC", "1")]).await;
    let call = json!({"language": "python", "code": "print(6 * 7)"});
    let early = gateway.agent("early").await.call("code_exec", call.clone()).await;
    early.assert_error(403, "refused", "Running code has not been allowed");

    let Lab { gateway, agent } = Lab::on(gateway).await;
    let id = agent.ask("code_exec", call.clone()).await;
    gateway.cli(&["approvals", "approve", &id]).await;
    assert_eq!(agent.outcome(&id).await.result()["stdout"], "42\n");

    let id = agent.ask("code_exec", call).await;
    gateway.set("AIHUMMER_CODE_EXEC_FOLDERS", "/usr/share").await;
    gateway.cli(&["approvals", "approve", &id]).await;
    agent.outcome(&id).await.assert_error(200, "refused", "what the approver saw has changed");

    let verdict = Person::admin(&gateway).await.check("code_exec").await;
    for part in [r#""Ok":"The sandbox runs Python 3."#, "shell (bash ", "JavaScript (Node.js v"] {
        assert_contains(&verdict, part);
    }
}

#[tokio::test]
async fn without_a_sandbox_no_code_runs_and_the_cause_is_told() {
    let install = Install::new().await;
    install.set("AIHUMMER_CODE_EXEC", "1").await;
    let (folder, path) = (install.scratch(), install.scratch().to_str().unwrap());
    let state = async || {
        let listed = harness::run(install.command(&["tools", "list"]).env("PATH", path), "").await.stdout;
        listed.lines().find(|line| line.starts_with("code_exec")).unwrap().to_owned()
    };
    assert_contains(state().await, "was not found on PATH. Install bubblewrap");

    // A stand-in that fails as bubblewrap does where user namespaces are forbidden.
    let (bwrap, broken) = (folder.join("bwrap"), folder.join("broken"));
    let complaint = "bwrap: setting up uid map: Permission denied";
    let script =
        format!("#!/bin/sh\n[ -e {path}/broken ] || exec bwrap \"$@\"\necho '{complaint}' >&2; exit 1");
    fs::write(&bwrap, script).unwrap();
    for open in [folder, &bwrap] {
        fs::set_permissions(open, PermissionsExt::from_mode(0o755)).unwrap();
    }
    let gateway = install.serve(&[("PATH", path), ("AIHUMMER_APPROVAL_TOOLS", "none")], &[]).await;
    let agent = gateway.agent("coder").await;
    assert_eq!(run(&agent, "shell", "echo fine").await["stdout"], "fine\n");
    assert_eq!(state().await.split_whitespace().nth(1), Some("on"));

    fs::write(&broken, "").unwrap();
    let call = json!({"language": "shell", "code": format!("touch {path}/escaped")});
    agent.call("code_exec", call.clone()).await.assert_error(502, "failed", complaint);
    let is_listed = async || agent.tool_names().await.contains(&"code_exec".into());
    eventually("the tool is off", async || (!is_listed().await).then_some(())).await;
    agent.call("code_exec", call).await.assert_error(403, "refused", complaint);
    assert_contains(state().await, &format!("{complaint}. It needs bubblewrap 0.8 or later"));
    assert!(!folder.join("escaped").exists());

    fs::remove_file(broken).unwrap();
    eventually("the tool is on again", async || is_listed().await.then_some(())).await;
}
