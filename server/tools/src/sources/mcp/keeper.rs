//! The small process between the gateway and a stdio server. It sets the server's limits, and ends the
//! server with all that it has started when the gateway lets go or dies, even by SIGKILL.
//!
//! Its stdin and stdout are the server's. Its stderr is a socket, the lifeline, which brings one line, the
//! [`Launch`], and then only its end, and takes the server's log back. No two of the server's streams may be
//! one socket: they would share their blocking mode, and Python's asyncio closes an output that is readable.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, BufRead, BufReader},
    os::{
        fd::AsFd,
        unix::{net::UnixStream, process::CommandExt},
    },
    path::PathBuf,
    process::{Command, ExitCode, Stdio},
    sync::mpsc,
    time::Duration,
};

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, kill_process_group, wait, waitpid};
use serde::{Deserialize, Serialize};

/// The argument with which the binary must call [`run_keeper`].
pub(super) const KEEPER_COMMAND: &str = "keep-mcp-server";

/// For each of the server's processes.
const MAX_MEMORY_BYTES: u64 = 4 << 30;
/// A process that could not be ended may hold the log open.
const LOG_LIMIT: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub(super) struct Launch {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub environment: BTreeMap<String, String>,
}

/// Exits as the server did, in a shell's terms.
pub(super) fn run_keeper() -> ExitCode {
    keep().map_or_else(
        |error| {
            eprintln!("It could not be started: {error}");
            ExitCode::from(126)
        },
        ExitCode::from,
    )
}

fn keep() -> io::Result<u8> {
    let mut to_gateway = UnixStream::from(io::stderr().as_fd().try_clone_to_owned()?);
    let mut lifeline = BufReader::new(to_gateway.try_clone()?);
    let mut line = String::new();
    lifeline.read_line(&mut line)?;
    let launch: Launch = serde_json::from_str(&line)?;
    crate::own_process::limit_memory(MAX_MEMORY_BYTES)?;
    // Orphans become our children, so one that leaves the server's process group is still found.
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(getpid()))?;

    let mut command = Command::new(launch.program);
    command.args(launch.arguments).env_clear().envs(launch.environment).current_dir("/");
    let mut child = command.stderr(Stdio::piped()).process_group(0).spawn()?;
    let server = Pid::from_child(&child);

    let mut log = child.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let (report_copied, copied) = mpsc::channel();
    std::thread::spawn(move || {
        let _ = io::copy(&mut log, &mut to_gateway);
        let _ = report_copied.send(());
    });
    std::thread::spawn(move || {
        let _ = io::copy(&mut lifeline, &mut io::sink());
        let _ = (kill_process_group(server, Signal::KILL), kill_process(server, Signal::KILL));
    });
    let status = loop {
        match wait(WaitOptions::empty())? {
            Some((ended, status)) if ended == server => break status,
            _ => {}
        }
    };
    let _ = kill_process_group(server, Signal::KILL);
    while end_children() > 0 {}
    let _ = copied.recv_timeout(LOG_LIMIT);
    Ok(status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

/// One generation: its children are ours next. Gives how many there were.
fn end_children() -> usize {
    let own_id = getpid().as_raw_nonzero().to_string();
    let children = fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
        let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        // "id (name) state parent …", and the name can hold any byte.
        let stat = fs::read(entry.path().join("stat")).ok()?;
        (String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(1)? == own_id).then_some(id)
    });
    let killed: Vec<Pid> = children.filter(|child| kill_process(*child, Signal::KILL).is_ok()).collect();
    killed.into_iter().filter(|child| waitpid(Some(*child), WaitOptions::empty()).is_ok()).count()
}
