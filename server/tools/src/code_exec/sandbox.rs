//! One run: starting a sandbox, filling it, watching its limits, and ending it.

use std::{
    fs, io,
    os::{fd::OwnedFd, unix::process::ExitStatusExt},
    path::Path,
    time::Duration,
};

use rustix::{
    fs::Mode,
    process::{Pid, Signal},
};
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{UnixStream, unix::pipe::Receiver},
    process::Child,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    language::Language,
    launch::{self, READY},
    produced::{self, File, Produced},
    settings::Limits,
    usage::{self, Folder, MAX_ENTRIES},
    view::View,
};
use crate::web;

pub(super) const WORK: &str = "/tmp/work";
pub(super) const START_LIMIT: Duration = Duration::from_secs(30);
/// Of stdout, and again of stderr.
pub(super) const MAX_OUTPUT_BYTES: usize = 10 << 20;

const LOOK_EVERY: Duration = Duration::from_millis(10);
/// A process that is starting another lends it its memory, which counts twice for that moment.
const LOOKS_OVER_LIMIT: u32 = 5;
/// Lower than the gateway's, so that busy code starves neither other calls nor its own watch.
const NICENESS: i32 = 10;

pub(super) struct Job {
    pub language: Language,
    pub code: String,
    pub inputs: Vec<File>,
    pub limits: Limits,
    pub view: View,
    pub max_file_bytes: u64,
}

/// The limit that ended a run.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Stop {
    Time,
    Memory,
    Disk,
    Output,
}

pub(super) struct Finished {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub exit_code: i32,
    pub stopped: Option<Stop>,
    pub produced: Produced,
}

impl Job {
    /// Blocks until every process of the sandbox has ended. The kernel ties the sandbox's life to the thread that
    /// starts it, so that must be one that stays for the whole run. An error is a clause that names the cause.
    pub fn run(&self, abandoned: &CancellationToken) -> Result<Finished, String> {
        let command = launch::command(self)?;
        let tasks = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let supervised = abandoned.run_until_cancelled(self.supervise(command));
        let ended = tasks.and_then(|tasks| tasks.block_on(supervised).ok_or(io::ErrorKind::Interrupted)?);
        ended.map_err(|error| error.to_string())
    }

    async fn supervise(&self, mut command: tokio::process::Command) -> io::Result<Finished> {
        let (control, their_control) = std::os::unix::net::UnixStream::pair()?;
        let ((mut out, their_out), (mut err, their_err)) = (output_pipe()?, output_pipe()?);
        let spawned = command.stdin(OwnedFd::from(their_control)).stdout(their_out).stderr(their_err).spawn();
        // It holds their ends, and ours would never see the end of the output.
        drop(command);
        let mut bubblewrap =
            spawned.map_err(|error| io::Error::other(format!("bash did not start: {error}")))?;
        control.set_nonblocking(true)?;
        let mut control = BufReader::new(UnixStream::from_std(control)?);
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());

        let Some(first) = timeout(START_LIMIT, first_process(&mut control)).await?? else {
            drop(timeout(START_LIMIT, (&mut err).take(4096).read_to_end(&mut stderr)).await);
            let complaint = web::excerpt(&String::from_utf8_lossy(&stderr), 400);
            return Err(io::Error::other(complaint.trim_end_matches('.')));
        };
        let (proc, work) = self.fill(first)?;
        control.write_all(b"\n").await?;

        let stopped = tokio::select! {
            biased;
            _ = bubblewrap.wait() => None,
            () = sleep(self.limits.time) => Some(Stop::Time),
            stop = self.watch(&proc, &work) => Some(stop?),
            () = overflow(&mut out, &mut stdout) => Some(Stop::Output),
            () = overflow(&mut err, &mut stderr) => Some(Stop::Output),
        };
        let exit_code = end(&mut bubblewrap, first).await?;
        for (pipe, output) in [(out, &mut stdout), (err, &mut stderr)] {
            pipe.take(MAX_OUTPUT_BYTES.saturating_sub(output.len()) as u64).read_to_end(output).await?;
            output.truncate(MAX_OUTPUT_BYTES);
        }
        // The files of code that was stopped may be half written.
        let produced =
            if stopped.is_some() { Produced::default() } else { produced::collect(&work.path(), self) };
        Ok(Finished { stdout, stderr, exit_code, stopped, produced })
    }

    /// No code has run in there yet, so its paths can be trusted. Gives its /proc and its working folder.
    fn fill(&self, first: Pid) -> io::Result<(Folder, Folder)> {
        let inside = |path: &str| format!("/proc/{}/root{path}", first.as_raw_nonzero());
        let open = |path: &str| {
            let folder = Folder::open(Path::new(&inside(path)));
            folder.map_err(|error| io::Error::other(format!("the gateway cannot look into it: {error}")))
        };
        let (proc, work) = (open("/proc")?, open(WORK)?);
        fs::write(inside(self.language.interpreter().script), self.language.source(&self.code))?;
        for file in &self.inputs {
            fs::write(work.path().join(&file.name), &file.bytes)?;
        }
        // It fails only if the gateway's own is lower still.
        let _ = rustix::process::setpriority_process(Some(first), NICENESS);
        Ok((proc, work))
    }

    async fn watch(&self, proc: &Folder, work: &Folder) -> io::Result<Stop> {
        let (limit, mut looks_over) = (self.limits.memory_bytes, 0);
        loop {
            sleep(LOOK_EVERY).await;
            let used = usage::memory(proc, limit)?;
            looks_over = if used > limit { looks_over + 1 } else { 0 };
            if looks_over == LOOKS_OVER_LIMIT || used > 2 * limit {
                return Ok(Stop::Memory);
            }
            if work.entries()? > MAX_ENTRIES {
                return Ok(Stop::Disk);
            }
        }
    }
}

fn output_pipe() -> io::Result<(Receiver, io::PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    // Scripts open it again as /dev/stderr, and their user need not be ours.
    rustix::fs::fchmod(&writer, Mode::from_raw_mode(0o622))?;
    Ok((Receiver::from_owned_fd(reader.into())?, writer))
}

/// The host's id of the sandbox's process 1, once that is ready; or none if it has ended instead.
async fn first_process(control: &mut BufReader<UnixStream>) -> io::Result<Option<Pid>> {
    #[derive(Deserialize)]
    struct Info {
        #[serde(rename = "child-pid")]
        child: i32,
    }
    let mut said = String::new();
    while control.read_line(&mut said).await? > 0 {
        if let Some(info) = said.strip_suffix(READY) {
            return Ok(Pid::from_raw(serde_json::from_str::<Info>(info)?.child));
        }
    }
    Ok(None)
}

/// Keeps what arrives, and returns only if that is too much.
async fn overflow(pipe: &mut Receiver, output: &mut Vec<u8>) {
    while output.len() <= MAX_OUTPUT_BYTES {
        output.reserve(1 << 16);
        if !pipe.read_buf(output).await.is_ok_and(|count| count > 0) {
            return std::future::pending().await;
        }
    }
}

/// Gives the exit code. Bubblewrap waits for process 1, which the kernel lets go only after all the others.
async fn end(bubblewrap: &mut Child, first: Pid) -> io::Result<i32> {
    if bubblewrap.try_wait()?.is_none() {
        // It may have ended by itself just now.
        let _ = rustix::process::kill_process(first, Signal::KILL);
    }
    let status = bubblewrap.wait().await?;
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(-1))
}
