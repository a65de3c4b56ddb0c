//! Commands and events of the DevTools protocol, over any channel of messages.
//!
//! The commands are chromiumoxide's. Its launcher and handler are not used: they dial past the guard, take
//! over every page of an attached browser, ignore certificate errors and pass on our environment.

use std::{
    borrow::Cow,
    collections::HashMap,
    pin::pin,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use chromiumoxide::Command;
use futures::{Sink, Stream, StreamExt, channel::mpsc};
use parking_lot::Mutex;
use regex::{Captures, Regex};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::browser::fault::{Fault, Result};

pub(super) const MAX_MESSAGE_BYTES: usize = 128 << 20;
const ANSWER_TIME_LIMIT: Duration = Duration::from_secs(25);

type Waiters = HashMap<u64, oneshot::Sender<Result<Box<RawValue>>>>;

/// The browser itself, or one of its pages or frames.
#[derive(Clone)]
pub struct Session {
    link: Arc<Link>,
    id: Option<Arc<str>>,
}

struct Link {
    outgoing: mpsc::UnboundedSender<String>,
    waiters: Mutex<Waiters>,
    last_id: AtomicU64,
    closed: CancellationToken,
}

pub struct Event {
    pub session: Session,
    pub method: String,
    pub params: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    id: Option<u64>,
    result: Option<Box<RawValue>>,
    error: Option<chromiumoxide::types::Error>,
    session_id: Option<String>,
    method: Option<String>,
    #[serde(default)]
    params: Value,
}

impl Session {
    /// Events are handled as they arrive, so an answer is never seen before the events that preceded it.
    pub(super) fn open(
        sink: impl Sink<String> + Send + 'static,
        messages: impl Stream<Item = String> + Send + 'static,
        on_event: impl Fn(Event) + Send + Sync + 'static,
    ) -> Self {
        let (outgoing, queue) = mpsc::unbounded();
        let closed = CancellationToken::new();
        let link = Link { outgoing, waiters: Mutex::default(), last_id: 0.into(), closed: closed.clone() };
        let browser = Self { link: Arc::new(link), id: None };
        let receiver = browser.clone();
        tokio::spawn(async move {
            let _closing = closed.clone().drop_guard();
            let receive = async {
                let mut messages = pin!(messages);
                while let Some(text) = messages.next().await {
                    receiver.receive(&text, &on_event);
                }
            };
            tokio::select! {
                () = receive => {}
                _ = queue.map(Ok).forward(sink) => {}
                () = closed.cancelled() => {}
            }
        });
        browser
    }

    fn receive(&self, text: &str, on_event: impl Fn(Event)) {
        match serde_json::from_str(&without_lone_surrogates(text)) {
            Ok(Message { id: Some(id), result, error, .. }) => {
                let failure = || Fault::Protocol(error.map(|error| error.message).unwrap_or_default());
                if let Some(waiter) = self.link.waiters.lock().remove(&id) {
                    drop(waiter.send(result.ok_or_else(failure)));
                }
            }
            Ok(Message { session_id, method, params, .. }) => {
                let session = Self { link: self.link.clone(), id: session_id.map(Arc::from) };
                on_event(Event { session, method: method.unwrap_or_default(), params });
            }
            Err(error) => tracing::warn!(%error, "the browser sent a message that cannot be read"),
        }
    }

    pub fn id(&self) -> &str {
        self.id.as_deref().unwrap_or_default()
    }

    pub fn child(&self, id: &str) -> Self {
        Self { link: self.link.clone(), id: Some(id.into()) }
    }

    /// Cancelled when the connection ends. Cancelling it ends the connection.
    pub fn closed(&self) -> &CancellationToken {
        &self.link.closed
    }

    /// Sends a command whose answer does not matter.
    pub fn tell(&self, command: impl Command) {
        self.send(self.next_id(), &command);
    }

    pub async fn call<C: Command>(&self, command: C) -> Result<C::Response> {
        self.call_as(command).await
    }

    /// For answers with lists of choices that newer browsers extend, which the generated types would reject.
    pub async fn call_as<T: DeserializeOwned>(&self, command: impl Command) -> Result<T> {
        parse(&self.call_raw(command).await?)
    }

    pub async fn call_raw(&self, command: impl Command) -> Result<Box<RawValue>> {
        let (id, (waiter, answer)) = (self.next_id(), oneshot::channel());
        {
            let mut waiters = self.link.waiters.lock();
            waiters.retain(|_, waiter| !waiter.is_closed());
            waiters.insert(id, waiter);
        }
        self.send(id, &command);
        match self.closed().run_until_cancelled(tokio::time::timeout(ANSWER_TIME_LIMIT, answer)).await {
            Some(Ok(Ok(answer))) => answer,
            Some(Err(_late)) => Err(Fault::Silent),
            Some(Ok(Err(_))) | None => Err(Fault::BrowserGone),
        }
    }

    fn next_id(&self) -> u64 {
        // The protocol's ids have 32 bits and a sign.
        self.link.last_id.fetch_add(1, Ordering::Relaxed) % i32::MAX as u64
    }

    fn send(&self, id: u64, command: &impl Command) {
        let mut message = json!({ "id": id, "method": command.identifier(), "params": command });
        if let Some(session) = &self.id {
            message["sessionId"] = json!(session);
        }
        // If the connection has ended, `closed` says so.
        drop(self.link.outgoing.unbounded_send(message.to_string()));
    }
}

pub fn parse<T: DeserializeOwned>(answer: &RawValue) -> Result<T> {
    serde_json::from_str(answer.get()).map_err(|error| Fault::Protocol(error.to_string()))
}

/// A page that cuts a string through an emoji leaves half of it, which JSON can carry and Rust cannot.
fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
    #[expect(clippy::unwrap_used, reason = "the pattern is a constant")]
    static ESCAPES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..").unwrap());
    ESCAPES.replace_all(text, |found: &Captures| {
        found.get(1).map_or("\u{fffd}", |whole| whole.as_str()).to_owned()
    })
}
