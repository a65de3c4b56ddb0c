//! Each limit holds for the whole sandbox, whether or not the gateway is root.

use std::os::unix::fs::MetadataExt;

use tokio::process::Command;

use super::*;
use crate::harness::{Install, assert_contains, eventually};

const LIMITS: [(&str, &str); 4] = [
    ("AIHUMMER_CODE_EXEC_MEMORY_MB", "96"),
    ("AIHUMMER_CODE_EXEC_DISK_MB", "4"),
    ("AIHUMMER_CODE_EXEC_PROCESSES", "20"),
    ("AIHUMMER_APPROVAL_TOOLS", "none"),
];

async fn assert_limits_hold(agent: &Agent) {
    let python =
        async |code: &str| run(agent, "python", &format!("import os, socket, threading, time\n{code}")).await;
    let forks = "for _ in range(6):\n    if os.fork() == 0:\n        ";
    let first_thread_gone = "import ctypes\ndef hold():\n    time.sleep(.2); a = b'x' * (150 << 20); time.sleep(20)\n\
                             threading.Thread(target=hold).start()\nctypes.CDLL(None).pthread_exit(0)";
    for (greedy, limit) in [
        ("a = b'x' * (150 << 20)".into(), "memory"),
        (format!("{forks}a = b'x' * (30 << 20); break"), "memory"),
        (first_thread_gone.into(), "memory"),
        (format!("{forks}a = [socket.socketpair() for _ in range(50)]; break"), "memory"),
        ("for n in range(21_000): os.mkdir(str(n))".into(), "disk"),
        ("for _ in range(12): os.write(2, b'x' * (1 << 20))".into(), "output"),
    ] {
        let result = python(&format!("print('began')\n{greedy}\ntime.sleep(20)")).await;
        let ending = (&result["stopped"], &result["exit_code"], &result["stdout"]);
        assert_eq!(ending, (&json!(limit), &json!(137), &json!("began\n")), "{greedy}");
    }
    let shared = python(&format!("a = b'x' * (40 << 20)\n{forks}break\ntime.sleep(.5)")).await;
    assert_eq!(shared["exit_code"], 0, "pages that forks share count once: {shared}");
    assert_contains(&python("bytes(400 << 20)").await["stderr"], "MemoryError");

    let buffers =
        "const all = Array.from({length: 15}, () => Buffer.alloc(10 << 20, 1)); setTimeout(() => all, 20000)";
    assert_eq!(run(agent, "javascript", buffers).await["stopped"], "memory");
    assert_eq!(run(agent, "javascript", "console.log(6 * 7)").await["stdout"], "42\n");

    let crowd = python(
        "for n in range(100):\n    if os.fork() == 0: os.execlp('sleep', 'sleep', '20')\n    print(n)",
    )
    .await;
    assert_contains(&crowd["stderr"], "BlockingIOError");
    assert!((15..20).contains(&crowd["stdout"].as_str().unwrap().lines().count()), "{crowd}");

    assert_eq!(run(agent, "shell", "ulimit -Sn; ulimit -Hn").await["stdout"], "256\n256\n");

    let filling = "for f in /tmp/a /dev/shm/b c; do head -c 1500K /dev/zero >$f && echo $f; done";
    let filled = run(agent, "shell", filling).await;
    assert_eq!(filled["stdout"], "/tmp/a\n/dev/shm/b\n");
    assert_contains(&filled["stderr"], "No space left");
}

#[tokio::test]
async fn every_limit_holds() {
    let lab = Lab::start(&LIMITS).await;
    assert_limits_hold(&lab.agent).await;

    lab.gateway.set("AIHUMMER_CODE_EXEC_TIMEOUT", "1s").await;
    let late = lab.run("shell", "trap '' TERM; echo half >file; while ((SECONDS < 20)); do :; done").await;
    assert_eq!((&late["stopped"], &late["files"]), (&json!("time"), &json!([])));
    assert_contains(&late["note"], "after 1 s, the time limit");
}

#[tokio::test]
async fn every_limit_holds_for_a_gateway_that_is_not_root() {
    let install = Install::new().await;
    install.set("AIHUMMER_CODE_EXEC", "1").await;
    let key = install.cli(&["agents", "create", "coder"]).await;
    let mut command = Command::new("setpriv");
    if install.scratch().metadata().unwrap().uid() == 0 {
        let chown = Command::new("chown").args(["-R", "54321"]).arg(install.scratch()).status().await;
        assert!(chown.unwrap().success());
        command.args(["--reuid=54321", "--regid=54321", "--clear-groups"]);
    }
    let usual = install.command(&["serve"]).into_std();
    command.arg(usual.get_program()).args(usual.get_args()).env_clear().envs(LIMITS);
    command.envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let gateway = install.launch(&mut command).await;
    let agent = Agent::new(&gateway.url, &key);
    assert_limits_hold(&agent).await;
    assert_eq!(run(&agent, "shell", "echo 1 >made").await["files"][0]["size"], 2);
}

#[tokio::test]
async fn runs_past_the_limit_wait_for_their_turn() {
    let lab = Lab::start(&[("AIHUMMER_CODE_EXEC_CONCURRENCY", "2")]).await;
    let runs =
        (0..6).map(async |n| lab.stdout("shell", &format!("date +%s%N; sleep .3; date +%s%N # {n}")).await);
    let spans: Vec<(u128, u128)> = (futures::future::join_all(runs).await.iter())
        .map(|times| {
            times.split_once('\n').map(|(from, to)| (from.parse().unwrap(), to.parse().unwrap())).unwrap()
        })
        .collect();
    for (start, _) in &spans {
        assert!(spans.iter().filter(|(from, to)| (from..to).contains(&start)).count() <= 2, "{spans:?}");
    }
    let server = lab.gateway.process.id().unwrap();
    let holds_a_sandbox = || {
        let mut open = std::fs::read_dir(format!("/proc/{server}/fd")).unwrap().flatten();
        open.any(|file| file.path().read_link().is_ok_and(|target| target.ends_with("work")))
    };
    eventually("the sandboxes' files are let go", async || (!holds_a_sandbox()).then_some(())).await;
}
