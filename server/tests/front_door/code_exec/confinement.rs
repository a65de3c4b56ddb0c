//! What code cannot see or reach, and that nothing of it is left.

use std::fs;

use super::*;
use crate::harness::{Install, Stub, assert_contains, eventually};

#[tokio::test]
async fn code_has_no_network_no_environment_and_no_host_files() {
    let lab = Lab::start(&[("A_SECRET", "hunter2")]).await;
    let site = Stub::agreeable().await;
    let fetched = lab.run("python", &format!("import urllib.request as r\nr.urlopen('{}')", site.url)).await;
    assert_contains(&fetched["stderr"], "Network is unreachable");
    assert_eq!(site.connections(), 0);
    assert_eq!(lab.stdout("shell", "grep -o '[a-z0-9]*:' /proc/net/dev | grep -c '^e'; true").await, "0");

    let environments = lab.stdout("shell", "cat /proc/*/environ").await;
    assert!(environments.contains("HOME=/tmp") && !environments.contains("hunter2"), "{environments}");
    assert!(!environments.contains("AIHUMMER"), "{environments}");
    assert_eq!(
        lab.stdout("shell", "echo /proc/[0-9]* /proc/1/fd/*").await,
        "/proc/1 /proc/2 /proc/1/fd/0 /proc/1/fd/1 /proc/1/fd/2"
    );

    let data = lab.gateway.data_dir();
    let look =
        format!("ls -d {} /etc/passwd /home /root /run /sys /var /usr 2>/dev/null; true", data.display());
    assert_eq!(lab.stdout("shell", &look).await, "/usr");
    let writable = "for f in / /dev /etc /usr /proc/1/mem /tmp /dev/shm; do [ -w $f ] && echo $f; done; true";
    assert_eq!(lab.stdout("shell", writable).await, "/tmp\n/dev/shm");
    let powers =
        "[ $UID != 0 ] && ! unshare -U true 2>/dev/null && grep -E 'CapEff|NoNewPrivs' /proc/self/status";
    assert_eq!(lab.stdout("shell", powers).await, "CapEff:\t0000000000000000\nNoNewPrivs:\t1");

    let past_the_counts = r#"
import ctypes, errno, mmap, os, socket
libc = ctypes.CDLL(None, use_errno=True)
def checked(result):
    if result < 0: raise OSError(ctypes.get_errno(), "")
for attempt in [
    lambda: socket.socket(socket.AF_VSOCK),
    lambda: os.memfd_create("a"),
    lambda: checked(libc.shmget(0, 4096, 0o600)),
    lambda: mmap.mmap(-1, 4096),
    lambda: mmap.mmap(os.open("/dev/zero", os.O_RDWR), 4096),
    lambda: checked(libc.prctl(1, 0)),
]:
    try: attempt()
    except OSError as error: print(errno.errorcode[error.errno], end=" ")
"#;
    assert_eq!(lab.stdout("python", past_the_counts).await, "ENETUNREACH ENOSYS ENOSYS EPERM ENODEV EPERM");
}

#[tokio::test]
async fn the_gateways_own_files_stay_hidden_inside_a_folder_that_code_can_read() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let install = Install::new().await;
    let top = install.scratch();
    for (name, text) in [
        ("bin/greet", "#!/bin/sh\necho hello"),
        ("data/agent-files/notes", "secret"),
        ("etc/gateway.env", "# secret"),
        ("db/copy", "secret"),
        ("moved/part", "secret"),
    ] {
        fs::create_dir_all(top.join(name).parent().unwrap()).unwrap();
        fs::write(top.join(name), text).unwrap();
        // Open to all, so that only the hiding keeps them from the code.
        for path in top.join(name).ancestors().take_while(|path| path.starts_with(top)) {
            fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
        }
    }
    symlink(top.join("moved"), top.join("data/moved")).unwrap();
    let top = top.display();
    let (env_file, database) = (format!("{top}/etc/gateway.env"), format!("sqlite://{top}/db/gateway.db"));
    let environment = [
        ("AIHUMMER_ENV_FILE", &*env_file),
        ("AIHUMMER_DATABASE_URL", &database),
        ("AIHUMMER_APPROVAL_TOOLS", "none"),
    ];
    let gateway = install.serve(&environment, &[]).await;
    let cli = async |arguments: &[&str]| {
        let run = crate::harness::run(install.command(arguments).envs(environment), "").await;
        run.stdout + &run.stderr
    };
    cli(&["settings", "set", "AIHUMMER_CODE_EXEC", "1"]).await;
    cli(&["settings", "set", "AIHUMMER_CODE_EXEC_FOLDERS", &top.to_string()]).await;
    let agent = Agent::new(&gateway.url, cli(&["agents", "create", "coder"]).await.lines().next().unwrap());

    let seen = run(&agent, "shell", &format!("greet; cd {top}; find . -mindepth 2; touch data/a")).await;
    assert_eq!(seen["stdout"], "hello\n./bin/greet\n", "{seen}");
    assert_contains(&seen["stderr"], "Read-only file system");

    let inside =
        cli(&["settings", "set", "AIHUMMER_CODE_EXEC_FOLDERS", &format!("{top}/data/agent-files")]).await;
    assert_contains(inside, "code_exec is now off. The sandbox cannot start");
    for folder in ["/", "/proc/1", "/run", "/usr/../proc", "venv"] {
        assert_contains(
            cli(&["settings", "set", "AIHUMMER_CODE_EXEC_FOLDERS", folder]).await,
            "expects absolute paths",
        );
    }
}

/// Code that leaves a detached process, which has `mark` in its command line.
fn leaving_a_daemon(mark: &str, then: &str) -> String {
    format!(
        "setsid bash -c 'trap \"\" TERM HUP; touch up; exec -a {mark} sleep 100' &\nuntil rm up; do sleep .01; done 2>&-\n{then}"
    )
}

fn is_running(mark: &str) -> bool {
    let commands =
        fs::read_dir("/proc").unwrap().flatten().flat_map(|entry| fs::read(entry.path().join("cmdline")));
    commands.into_iter().any(|command| command.starts_with(mark.as_bytes()))
}

#[tokio::test]
async fn nothing_outlives_its_call_or_the_gateway() {
    let mut lab = Lab::start(&[]).await;
    let mark = lab.gateway.scratch().display().to_string();
    assert_eq!(lab.stdout("shell", &leaving_a_daemon(&mark, "echo bye")).await, "bye");
    assert!(!is_running(&mark));

    // The agent hangs up, and the time limit ends what it left.
    lab.gateway.set("AIHUMMER_CODE_EXEC_TIMEOUT", "5s").await;
    let (agent, endless) = (lab.agent.clone(), leaving_a_daemon(&mark, "sleep 100"));
    let hang_up_once_it_runs = async || {
        tokio::select! {
            result = run(&agent, "shell", &endless) => panic!("it ended unseen: {result}"),
            () = eventually("the daemon runs", async || is_running(&mark).then_some(())) => {}
        }
    };
    let gone = async || eventually("the daemon is gone", async || (!is_running(&mark)).then_some(())).await;
    hang_up_once_it_runs().await;
    gone().await;
    assert_eq!(run(&agent, "shell", &endless).await["stopped"], "time");

    lab.gateway.set("AIHUMMER_CODE_EXEC_TIMEOUT", "10m").await;
    hang_up_once_it_runs().await;
    lab.gateway.kill().await;
    gone().await;
}
