//! One conversation with a server, in whichever era it speaks.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use http::{HeaderName, HeaderValue};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::wire::{
    Answer, Fault, MAX_MESSAGE_BYTES, MODERN_VERSION, OnProgress, Outgoing, Transport, encode,
};
use crate::web::excerpt;

/// For anything but a call.
const ANSWER_LIMIT: Duration = Duration::from_secs(15);
/// A program may have to be downloaded first.
const START_LIMIT: Duration = Duration::from_secs(50);
const MAX_TOOLS: usize = 10_000;
const MAX_PAGES: usize = 1000;
const LEGACY_VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
/// The members of `_meta` in every modern request. The gateway declares no capability.
const MODERN_META: &str = concat!(
    r#""io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{},"#,
    r#""io.modelcontextprotocol/clientInfo":{"name":"aihummer","version":""#,
    env!("CARGO_PKG_VERSION"),
    r#""}"#
);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Channel {
    Http,
    Stdio,
}

pub(super) struct Session {
    pub transport: Arc<dyn Transport>,
    channel: Channel,
    version: &'static str,
    /// What the server said of itself at the opening.
    greeting: Value,
    last_id: AtomicU64,
    running: AtomicU64,
}

/// A request, less its id.
#[derive(Clone, Copy, Default)]
pub(super) struct Ask<'a> {
    pub method: &'static str,
    /// The members of `params` as JSON text, without the braces.
    pub members: &'a str,
    pub headers: &'a [(HeaderName, HeaderValue)],
    pub is_read: bool,
    pub on_progress: Option<OnProgress<'a>>,
}

/// A call under way. If it is dropped unanswered, the server is told.
struct Running<'a> {
    session: &'a Session,
    id: u64,
    needs_notice: bool,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.session.running.fetch_sub(1, Ordering::Relaxed);
        if self.needs_notice
            && let Ok(tasks) = tokio::runtime::Handle::try_current()
        {
            let params = json!({ "requestId": self.id, "reason": "The gateway no longer waits for it." });
            let notice = encode(json!({ "method": "notifications/cancelled", "params": params }));
            let transport = self.session.transport.clone();
            tasks.spawn(async move { timeout(ANSWER_LIMIT, transport.tell(notice)).await });
        }
    }
}

impl Session {
    /// Over HTTP the modern era is tried first, as it has no session to lose. On stdio it is tried last,
    /// as older servers exit or fall silent at a first message that is not `initialize`.
    pub async fn open(transport: Arc<dyn Transport>, channel: Channel) -> Result<Self, Fault> {
        let mut session = Self {
            transport,
            channel,
            version: "",
            greeting: Value::Null,
            last_id: 0.into(),
            running: 0.into(),
        };
        match channel {
            Channel::Http => match session.discover().await {
                Err(Fault::Error(_) | Fault::Rejected(..) | Fault::Lost(_)) => {
                    session.initialize(ANSWER_LIMIT).await
                }
                outcome => outcome,
            },
            Channel::Stdio => match session.initialize(START_LIMIT).await {
                Err(refusal @ Fault::Error(_)) => session.discover().await.or(Err(refusal)),
                outcome => outcome,
            },
        }?;
        Ok(session)
    }

    async fn discover(&mut self) -> Result<(), Fault> {
        self.version = MODERN_VERSION;
        self.greeting = self.inquire("server/discover", json!({}), ANSWER_LIMIT).await?.result;
        let versions = self.greeting["supportedVersions"].as_array();
        if !versions.is_some_and(|versions| versions.iter().any(|version| version == MODERN_VERSION)) {
            return Err(Fault::Lost(format!("does not speak MCP {MODERN_VERSION}")));
        }
        self.transport.agree_on(MODERN_VERSION);
        Ok(())
    }

    async fn initialize(&mut self, limit: Duration) -> Result<(), Fault> {
        self.version = LEGACY_VERSIONS[0];
        let client = json!({ "name": "aihummer", "version": env!("CARGO_PKG_VERSION") });
        let params = json!({ "protocolVersion": self.version, "capabilities": {}, "clientInfo": client });
        self.greeting = self.inquire("initialize", params, limit).await?.result;
        let offered = &self.greeting["protocolVersion"];
        self.version = LEGACY_VERSIONS.into_iter().find(|version| offered == version).ok_or_else(|| {
            Fault::Unsent(format!("speaks the unknown MCP version {}", excerpt(&offered.to_string(), 40)))
        })?;
        self.transport.agree_on(self.version);
        within(ANSWER_LIMIT, self.transport.tell(encode(json!({ "method": "notifications/initialized" }))))
            .await
    }

    /// Such as "files 1.2, MCP 2025-11-25".
    pub fn describe(&self) -> String {
        let modern = &self.greeting["_meta"]["io.modelcontextprotocol/serverInfo"];
        let server = self.greeting.get("serverInfo").unwrap_or(modern);
        let name = server["name"].as_str().unwrap_or("An unnamed server");
        let named = format!("{name} {}", server["version"].as_str().unwrap_or_default());
        format!("{}, MCP {}", excerpt(&named, 100), self.version)
    }

    pub async fn list_tools(&self) -> Result<Vec<Value>, Fault> {
        let (mut tools, mut cursors, mut bytes) = (Vec::new(), HashSet::new(), 0);
        let mut params = json!({});
        loop {
            let page = self.inquire("tools/list", params, ANSWER_LIMIT).await?;
            let mut result = page.result;
            let Some(Value::Array(listed)) = result.get_mut("tools") else {
                return Err(Fault::Lost("answered tools/list with no list".into()));
            };
            tools.append(listed);
            bytes += page.bytes;
            if tools.len() > MAX_TOOLS || cursors.len() >= MAX_PAGES || bytes > MAX_MESSAGE_BYTES {
                let most = format!("{MAX_TOOLS} tools, {MAX_PAGES} pages or {} MiB", MAX_MESSAGE_BYTES >> 20);
                return Err(Fault::Lost(format!("lists more than {most}")));
            }
            let Some(cursor) = result["nextCursor"].as_str() else { return Ok(tools) };
            if !cursors.insert(cursor.to_owned()) {
                return Err(Fault::Lost("lists the same page of tools again and again".into()));
            }
            params = json!({ "cursor": cursor });
        }
    }

    /// Takes the server's notices of changed tools until they end. Without such notices it never returns.
    pub async fn listen(&self) -> Result<(), Fault> {
        if self.greeting["capabilities"]["tools"]["listChanged"] != true {
            return std::future::pending().await;
        }
        if self.version != MODERN_VERSION {
            return self.transport.listen().await;
        }
        let members = r#""notifications":{"toolsListChanged":true}"#;
        let ask = Ask { method: "subscriptions/listen", members, ..Ask::default() };
        self.send(self.next_id(), ask).await.map(drop)
    }

    /// It is sent once. Dropping the future cancels it at the server.
    pub async fn call(&self, ask: Ask<'_>) -> Result<Value, Fault> {
        let id = self.next_id();
        // In the modern era, closing the request's connection says so.
        let needs_notice = self.channel == Channel::Stdio || self.version != MODERN_VERSION;
        self.running.fetch_add(1, Ordering::Relaxed);
        let mut running = Running { session: self, id, needs_notice };
        let answer = self.send(id, ask).await;
        running.needs_notice = false;
        Ok(answer?.result)
    }

    pub fn is_busy(&self) -> bool {
        self.running.load(Ordering::Relaxed) > 0
    }

    /// For a request that changes nothing, and so can be sent again with a new token.
    async fn inquire(&self, method: &'static str, params: Value, limit: Duration) -> Result<Answer, Fault> {
        let params = params.to_string();
        let ask = Ask { method, members: &params[1..params.len() - 1], ..Ask::default() };
        match within(limit, self.send(self.next_id(), ask)).await {
            Err(Fault::TokenExpired) => within(limit, self.send(self.next_id(), ask)).await,
            answer => answer,
        }
    }

    fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// The message is put together as text, so that a call's arguments are serialised once.
    async fn send(&self, id: u64, ask: Ask<'_>) -> Result<Answer, Fault> {
        let Ask { method, members, headers, is_read, on_progress } = ask;
        let is_modern = self.version == MODERN_VERSION;
        let number = id.to_string();
        let mut parts = Vec::with_capacity(16);
        parts.extend([
            r#"{"jsonrpc":"2.0","id":"#,
            &number,
            r#","method":""#,
            method,
            r#"","params":{"#,
            members,
        ]);
        let (meta, token) =
            (if members.is_empty() { r#""_meta":{"# } else { r#","_meta":{"# }, r#""progressToken":"#);
        match (is_modern, on_progress.is_some()) {
            (true, true) => parts.extend([meta, MODERN_META, ",", token, &number, "}"]),
            (true, false) => parts.extend([meta, MODERN_META, "}"]),
            (false, true) => parts.extend([meta, token, &number, "}"]),
            (false, false) => {}
        }
        parts.push("}}");
        let body = parts.concat().into_bytes();
        let mirrored = is_modern.then_some((method, headers));
        self.transport.request(Outgoing { id, body, mirrored, is_read, on_progress }).await
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    timeout(limit, work).await.unwrap_or(Err(Fault::Silent(limit)))
}
