//! Strangers' documents are parsed in child processes. A thread could not be stopped at a deadline or held
//! to a memory limit, and its stack overflow would end the server.

use std::{
    io::{self, BufRead, Read, Write},
    process::Stdio,
    sync::mpsc,
    time::Duration,
};

use aihummer_runtime::ToolError;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStdin, ChildStdout},
    sync::Semaphore,
    time::timeout,
};

use super::{
    extract::{Extracted, Job, extract},
    import::FileKind,
};
use crate::{mail::Letter, own_process};

/// The argument with which the binary must call [`run_worker`].
pub const WORKER_COMMAND: &str = "extract-worker";

const TIME_LIMIT: Duration = Duration::from_secs(20);
const MAX_MEMORY_BYTES: u64 = 1 << 30;
const STACK_BYTES: usize = 64 << 20;
const MAX_ANSWER_BYTES: u64 = 48 << 20;
/// After a larger document a worker is replaced, which gives its memory back.
const MAX_BYTES_FOR_REUSE: usize = 4 << 20;
const NICENESS: i32 = 5;

/// What was read, or why the document cannot be.
type Answer<T> = Result<T, String>;

#[derive(Serialize, Deserialize)]
pub(super) enum Task {
    Fetched(Job),
    /// A file for the knowledge base.
    File(FileKind),
    Mail {
        with_attachments: bool,
    },
}

pub(crate) struct Workers {
    idle: Mutex<Vec<Worker>>,
    max_idle: usize,
    /// Several for each core, so that a few slow documents hold up no quick one.
    places: Semaphore,
}

struct Worker {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Default for Workers {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            idle: Mutex::default(),
            max_idle: (2 * cores).min(16),
            places: Semaphore::new((4 * cores).clamp(8, 32)),
        }
    }
}

impl Workers {
    pub(super) async fn extract(&self, job: &Job, document: &[u8]) -> Result<Extracted, ToolError> {
        let answer = self.perform(&Task::Fetched(job.clone()), document).await?;
        answer.map_err(|why| {
            ToolError::failed("unreadable", format!("{why} With format raw it comes unparsed."))
        })
    }

    pub async fn parse_mail(&self, message: &[u8], with_attachments: bool) -> Result<Letter, ToolError> {
        let answer = self.perform(&Task::Mail { with_attachments }, message).await?;
        answer.map_err(|why| ToolError::failed("unreadable", why))
    }

    /// Dropping the future kills the worker.
    pub(super) async fn perform<T: DeserializeOwned>(
        &self,
        task: &Task,
        document: &[u8],
    ) -> Result<Answer<T>, ToolError> {
        let _place = self.places.acquire().await;
        let mut worker = self.take_idle().map_or_else(Worker::start, Ok).map_err(|error| {
            ToolError::failed(
                "parser_not_started",
                format!("The process that parses documents did not start: {error}."),
            )
        })?;
        match timeout(TIME_LIMIT, worker.ask(task, document)).await {
            Ok(Ok(answer)) => {
                let mut idle = self.idle.lock();
                if idle.len() < self.max_idle && document.len() <= MAX_BYTES_FOR_REUSE {
                    idle.push(worker);
                }
                Ok(answer)
            }
            Ok(Err(_)) => Ok(Err("The document is malformed, or needs too much memory to parse.".into())),
            Err(_) => Ok(Err(format!("The document took over {} s to parse.", TIME_LIMIT.as_secs()))),
        }
    }

    fn take_idle(&self) -> Option<Worker> {
        let mut idle = self.idle.lock();
        idle.retain_mut(|worker| matches!(worker.process.try_wait(), Ok(None)));
        idle.pop()
    }
}

impl Worker {
    fn start() -> io::Result<Self> {
        let mut command = own_process::command(WORKER_COMMAND)?;
        command.kill_on_drop(true);
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (input, output) =
            process.stdin.take().zip(process.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self { process, input, output: BufReader::new(output) })
    }

    /// A line of JSON and the document go in; a line of JSON comes out.
    async fn ask<T: DeserializeOwned>(&mut self, task: &Task, document: &[u8]) -> io::Result<Answer<T>> {
        self.input.write_all(json_line(&(task, document.len()))?.as_bytes()).await?;
        self.input.write_all(document).await?;
        let mut line = Vec::new();
        (&mut self.output).take(MAX_ANSWER_BYTES).read_until(b'\n', &mut line).await?;
        Ok(serde_json::from_slice(&line)?)
    }
}

/// The life of a worker process. It ends when its input does, even in the middle of a document, so none
/// outlives its server.
pub fn run_worker() -> io::Result<()> {
    own_process::limit_memory(MAX_MEMORY_BYTES)?;
    // It only puts the server first.
    let _ = rustix::process::nice(NICENESS);

    let (sender, jobs) = mpsc::channel::<(Task, Vec<u8>)>();
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let answer_all = || -> io::Result<()> {
            jobs.iter().try_for_each(|(task, document)| {
                let answer = match task {
                    Task::Fetched(job) => json_line(&extract(&job, &document)),
                    Task::File(kind) => json_line(&kind.read(&document)),
                    Task::Mail { with_attachments } => {
                        json_line(&crate::mail::parse(&document, with_attachments))
                    }
                };
                io::stdout().write_all(answer?.as_bytes())
            })
        };
        // After a panic too: the server learns of it when the output ends.
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(answer_all));
        std::process::exit(1);
    })?;

    let mut input = io::stdin().lock();
    let mut line = String::new();
    while input.read_line(&mut line)? > 0 {
        let (task, length): (Task, usize) = serde_json::from_str(&std::mem::take(&mut line))?;
        let mut document = vec![0; length];
        input.read_exact(&mut document)?;
        sender.send((task, document)).map_err(|_| io::ErrorKind::BrokenPipe)?;
    }
    Ok(())
}

fn json_line(value: &impl Serialize) -> io::Result<String> {
    Ok(serde_json::to_string(value)? + "\n")
}
