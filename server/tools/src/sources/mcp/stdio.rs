//! A server that is a child process, and speaks one JSON message a line.

use std::{
    collections::HashMap,
    io,
    os::fd::OwnedFd,
    process::Stdio,
    sync::{Arc, OnceLock},
    time::Duration,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{
        UnixStream,
        unix::{OwnedReadHalf, OwnedWriteHalf},
    },
    process::{Child, ChildStdin, ChildStdout},
    sync::{Notify, mpsc},
    time::timeout,
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    keeper::{KEEPER_COMMAND, Launch},
    wire::{Answer, Fault, Heard, MAX_MESSAGE_BYTES, Outgoing, Transport, quote},
};

/// How long a server has to end by itself once its input has.
const GRACE: Duration = Duration::from_secs(2);
const QUEUE_LENGTH: usize = 64;
const KEPT_LOG_BYTES: usize = 4096;

pub(super) struct Process {
    shared: Arc<Shared>,
    _kill: DropGuard,
}

struct Shared {
    outbox: mpsc::Sender<Vec<u8>>,
    /// By the id of the request.
    waiting: Mutex<HashMap<u64, mpsc::Sender<Heard>>>,
    tools_changed: Arc<Notify>,
    closing: CancellationToken,
    ended: CancellationToken,
    why_ended: OnceLock<String>,
}

struct Streams {
    input: ChildStdin,
    output: ChildStdout,
    log: OwnedReadHalf,
    /// Dropping it has the keeper kill the server.
    lifeline: OwnedWriteHalf,
}

struct Waiting<'a>(&'a Shared, u64);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.waiting.lock().remove(&self.1);
    }
}

impl Process {
    /// Cancelling `kill` ends it at once, whoever still holds it.
    pub async fn start(
        launch: &Launch,
        tools_changed: Arc<Notify>,
        kill: CancellationToken,
    ) -> io::Result<Self> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let (log, mut lifeline) = UnixStream::from_std(ours)?.into_split();
        let mut keeper = crate::own_process::command(KEEPER_COMMAND)?
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(OwnedFd::from(theirs))
            .spawn()?;
        let (input, output) =
            keeper.stdin.take().zip(keeper.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        lifeline.write_all((serde_json::to_string(launch)? + "\n").as_bytes()).await?;

        let (outbox, queue) = mpsc::channel(QUEUE_LENGTH);
        let shared = Arc::new(Shared {
            outbox,
            waiting: Mutex::default(),
            tools_changed,
            closing: CancellationToken::new(),
            ended: CancellationToken::new(),
            why_ended: OnceLock::new(),
        });
        let streams = Streams { input, output, log, lifeline };
        tokio::spawn(shared.clone().attend(keeper, streams, queue, kill.clone()));
        Ok(Self { shared, _kill: kill.drop_guard() })
    }
}

impl Shared {
    async fn attend(
        self: Arc<Self>,
        mut keeper: Child,
        streams: Streams,
        queue: mpsc::Receiver<Vec<u8>>,
        kill: CancellationToken,
    ) {
        let Streams { input, output, log, lifeline } = streams;
        let log = tokio::spawn(end_of_log(log));
        let writing = async {
            self.closing.run_until_cancelled(write_lines(input, queue)).await;
            tokio::time::sleep(GRACE).await;
        };
        let cause = tokio::select! {
            read = self.read_lines(output) => read.err().map(|fault| fault.to_string()),
            () = writing => Some("was stopped".into()),
            () = kill.cancelled() => Some("was stopped".into()),
        };
        drop(lifeline);
        let status = keeper.wait().await.ok().and_then(|status| status.code()).unwrap_or(-1);
        let log = timeout(GRACE, log).await.ok().and_then(Result::ok).unwrap_or_default();
        self.why_ended.get_or_init(|| cause.unwrap_or_else(|| describe_exit(status, &log)));
        self.ended.cancel();
    }

    async fn read_lines(&self, output: ChildStdout) -> Result<(), Fault> {
        let mut output = BufReader::with_capacity(1 << 16, output);
        loop {
            // Buffered lines cost the task none of its turn, so a flood of short ones would hold the thread.
            tokio::task::coop::consume_budget().await;
            let mut line = Vec::new();
            match (&mut output).take(MAX_MESSAGE_BYTES as u64).read_until(b'\n', &mut line).await {
                Ok(0) | Err(_) => return Ok(()),
                Ok(MAX_MESSAGE_BYTES) => return Err(Fault::too_large()),
                Ok(_) => {}
            }
            // Many servers print a greeting or a log line among their messages.
            let Some(heard) = Heard::read(&line) else { continue };
            let request = match heard {
                Heard::Answer(id, _) => id,
                Heard::Progress(ref step) => Some(step.token),
                Heard::ToolsChanged => {
                    self.tools_changed.notify_one();
                    continue;
                }
                // Waiting for room could deadlock with a server that writes before it reads on.
                Heard::Question(reply) => {
                    drop(self.outbox.try_send(reply));
                    continue;
                }
                Heard::Other => continue,
            };
            let waiting = request.and_then(|id| self.waiting.lock().get(&id).cloned());
            if let Some(waiting) = waiting {
                drop(waiting.send(heard).await);
            }
        }
    }

    fn why_ended(&self) -> String {
        self.why_ended.get().cloned().unwrap_or_else(|| "has ended".into())
    }
}

#[async_trait]
impl Transport for Process {
    async fn request(&self, request: Outgoing<'_>) -> Result<Answer, Fault> {
        let (sender, mut inbox) = mpsc::channel(QUEUE_LENGTH);
        self.shared.waiting.lock().insert(request.id, sender);
        let _waiting = Waiting(&self.shared, request.id);
        self.tell(request.body).await?;
        loop {
            let heard = tokio::select! {
                biased;
                Some(heard) = inbox.recv() => heard,
                lost = self.ended() => return Err(lost),
            };
            match (heard, request.on_progress) {
                (Heard::Answer(_, answer), _) => return answer,
                (Heard::Progress(step), Some(report)) => report(&step),
                _ => {}
            }
        }
    }

    async fn tell(&self, message: Vec<u8>) -> Result<(), Fault> {
        if self.shared.outbox.send(message).await.is_ok() {
            return Ok(());
        }
        Err(Fault::Unsent(self.ended().await.to_string()))
    }

    async fn ended(&self) -> Fault {
        self.shared.ended.cancelled().await;
        Fault::Lost(self.shared.why_ended())
    }

    async fn close(&self) {
        self.shared.closing.cancel();
        self.shared.ended.cancelled().await;
    }
}

/// From one task, so that a call that is dropped leaves no half of a line behind.
async fn write_lines(mut input: ChildStdin, mut queue: mpsc::Receiver<Vec<u8>>) {
    while let Some(mut line) = queue.recv().await {
        line.push(b'\n');
        if input.write_all(&line).await.is_err() {
            return;
        }
    }
}

async fn end_of_log(mut log: OwnedReadHalf) -> String {
    let (mut kept, mut chunk) = (Vec::new(), vec![0; KEPT_LOG_BYTES]);
    while let Ok(length @ 1..) = log.read(&mut chunk).await {
        kept.extend_from_slice(&chunk[..length]);
        kept.drain(..kept.len().saturating_sub(KEPT_LOG_BYTES));
    }
    String::from_utf8_lossy(&kept).into()
}

/// A stack trace has its cause in the first line that says "error", and most other logs in their last.
fn describe_exit(status: i32, log: &str) -> String {
    let mut lines = log.lines().filter(|line| !line.trim().is_empty());
    let cause = lines.clone().find(|line| line.to_lowercase().contains("error:")).or(lines.next_back());
    let words = cause.map(|line| format!(", saying: {}", quote(line)));
    format!("ended with the exit code {status}{}", words.unwrap_or_default())
}
