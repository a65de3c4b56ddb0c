//! The command line of a sandbox.

use std::{env, path::PathBuf};

use tokio::process::Command;

use super::{
    filter,
    sandbox::{Job, WORK},
    view::SYSTEM_PATH,
};
use crate::program::find_program;

/// What the sandbox says on its control socket when it waits for its files.
pub(super) const READY: &str = "ready\n";

/// The control socket arrives as standard input. Bubblewrap names its child on 3, and reads the filter from 4.
const OUTSIDE: &str = r#"echo 1000 >/proc/self/oom_score_adj; exec "$@" 3>&0 4< <(printf "$0")"#;

/// Process 1: when it ends, the kernel ends all the others. The process limit is set here, where it counts only this
/// sandbox's. It creates the files that the gateway fills, as a gateway that is root has no identity in here.
/// Bubblewrap passes on every descriptor that the gateway inherited, so those are closed first.
const INSIDE: &str = r#"
for open in /proc/1/fd/*; do fd=${open##*/}; ((fd < 3)) || exec {fd}>&-; done
ulimit -c 0 -n 256 -u "$1" -d "$2" && : >"$4" || exit
for name in "${@:6}"; do : >"./$name" || exit; done
echo ready >&0 && read -r || exit
exec </dev/null
"$3" ${5:+-e "$5"} "$4"
exit"#;

/// `nobody`. Root is exempt from the process limit, and owns the system's private files.
const LEAVE_ROOT: [&str; 3] = ["--reuid=65534", "--regid=65534", "--clear-groups"];

const ISOLATION: &str = "--unshare-user --unshare-pid --unshare-net --unshare-ipc --unshare-uts \
    --unshare-cgroup-try --disable-userns --die-with-parent --as-pid-1 --new-session --hostname sandbox \
    --info-fd 3 --seccomp 4";

/// All that can be written lies in one file system of a set size. /dev/full reads like /dev/zero, but cannot be
/// mapped to get shared memory.
const OWN_FILES: &str = "--tmpfs /tmp --proc /proc --remount-ro /proc --dev-bind /dev/null /dev/null \
    --dev-bind /dev/full /dev/zero --dev-bind /dev/urandom /dev/urandom --symlink urandom /dev/random \
    --symlink /tmp /dev/shm --symlink /proc/self/fd /dev/fd --symlink fd/0 /dev/stdin \
    --symlink fd/1 /dev/stdout --symlink fd/2 /dev/stderr";

const ENVIRONMENT: [(&str, &str); 8] = [
    ("HOME", "/tmp"),
    ("USER", "sandbox"),
    ("LANG", "C.UTF-8"),
    ("PYTHONPATH", WORK),
    // What was printed must not be lost when the code is stopped.
    ("PYTHONUNBUFFERED", "1"),
    ("PYTHONDONTWRITEBYTECODE", "1"),
    ("MPLBACKEND", "Agg"),
    // Numerical libraries would start a thread for each core, and run into the process limit.
    ("OMP_NUM_THREADS", "2"),
];

/// The kernel's limit on one process counts what is only reserved, such as the stacks of threads.
const RESERVED_BYTES: u64 = 256 << 20;

pub(super) fn bubblewrap() -> Option<PathBuf> {
    find_program("bwrap", env::var_os("PATH").unwrap_or_else(|| SYSTEM_PATH.into()))
}

pub(super) fn command(job: &Job) -> Result<Command, String> {
    let filter = filter::program().ok_or("it needs Linux on x86-64 or ARM64")?;
    let filter: String = filter.iter().map(|byte| format!("\\x{byte:02x}")).collect();
    let (limits, interpreter) = (&job.limits, job.language.interpreter());

    // By its full path: to search another PATH, the standard library would fork, and so copy the gateway's page tables.
    let mut command = Command::new(find_program("bash", SYSTEM_PATH).ok_or("bash is not installed")?);
    command.env_clear().env("PATH", SYSTEM_PATH).current_dir("/").process_group(0).kill_on_drop(true);
    // Given a socket as its input, bash would read start-up files but for --norc.
    command.args(["--norc", "-c", OUTSIDE, &filter, "setpriv", "--inh-caps=-all"]);
    command.args(rustix::process::geteuid().is_root().then_some(LEAVE_ROOT).into_iter().flatten());
    command.arg(bubblewrap().ok_or("bubblewrap (bwrap) was not found on PATH")?);
    command.args(ISOLATION.split(' '));
    command.args(["--size", &limits.disk_bytes.to_string()]).args(OWN_FILES.split(' '));
    command.args(job.view.mounts()?).args(["--dir", WORK, "--chdir", WORK, "--remount-ro", "/"]);
    command.args(["--setenv", "PATH"]).arg(job.view.path());
    command.args(ENVIRONMENT.iter().flat_map(|(name, value)| ["--setenv", name, value]));
    command.args(["bash", "--norc", "-c", INSIDE, "sandbox"]);
    command.args(
        [limits.processes, (limits.memory_bytes + RESERVED_BYTES) >> 10].map(|limit| limit.to_string()),
    );
    command
        .args([interpreter.program, interpreter.script, interpreter.loader])
        .args(job.inputs.iter().map(|file| &file.name));
    Ok(command)
}
