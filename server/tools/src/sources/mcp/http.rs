//! A server that speaks Streamable HTTP.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use aihummer_egress::{Chunks, Egress, HttpError, HttpFailure, Request, Reuse, Who};
use async_trait::async_trait;
use bytes::Bytes;
use futures::StreamExt;
use http::{HeaderName, HeaderValue, Method, StatusCode, header};
use rmcp::transport::common::http_header::{EVENT_STREAM_MIME_TYPE, JSON_MIME_TYPE};
use sse_stream::SseStream;
use tokio::{sync::Notify, time::timeout};
use url::Url;

use super::wire::{
    Answer, Fault, Heard, MAX_MESSAGE_BYTES, MODERN_VERSION, OnProgress, Outgoing, Transport, quote,
};
use crate::sources::credentials::Authorizer;

const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
const LAST_EVENT: HeaderName = HeaderName::from_static("last-event-id");
const BOTH_TYPES: &str = "application/json, text/event-stream";
/// For what nobody waits for: the end of an answered stream, a farewell.
const COURTESY: Duration = Duration::from_secs(1);
const RESUME_DELAYS: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(30));

type Response = http::Response<Chunks>;

pub(super) struct Endpoint {
    url: Url,
    authorizer: Arc<Authorizer>,
    egress: Egress,
    tools_changed: Arc<Notify>,
    version: OnceLock<HeaderValue>,
    session: OnceLock<HeaderValue>,
}

/// Where a legacy stream can be taken up again.
#[derive(Default)]
struct Bookmark {
    event: Option<HeaderValue>,
    delay: Option<Duration>,
}

impl Endpoint {
    pub fn new(url: Url, authorizer: Arc<Authorizer>, egress: Egress, tools_changed: Arc<Notify>) -> Self {
        Self { url, authorizer, egress, tools_changed, version: OnceLock::new(), session: OnceLock::new() }
    }

    fn message(&self, method: Method) -> Request {
        let mut request = Request::new(method, self.url.clone()).header(header::ACCEPT, BOTH_TYPES);
        for (name, value) in [(VERSION, &self.version), (SESSION, &self.session)] {
            request.headers.extend(value.get().map(|value| (name, value.clone())));
        }
        request
    }

    fn post(&self, body: Vec<u8>) -> Request {
        Request {
            body: body.into(),
            ..self.message(Method::POST).header(header::CONTENT_TYPE, JSON_MIME_TYPE)
        }
    }

    /// Gives only a response that is a success.
    async fn send(&self, mut request: Request, reuse: Reuse) -> Result<Response, Fault> {
        let authorized = self.authorizer.apply(&mut request.url, &mut request.headers, &self.egress).await;
        authorized.map_err(|error| {
            Fault::Unsent(format!("was sent nothing. {}", error.to_string().trim_end_matches('.')))
        })?;
        let credential = request.headers.get(header::AUTHORIZATION).cloned();
        let response = self.egress.open(request, Who::Relay, reuse).await.map_err(fault_of)?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let sent = credential.map(|credential| (header::AUTHORIZATION, credential));
        if status == StatusCode::UNAUTHORIZED && self.authorizer.rejected(&sent.into_iter().collect()) {
            return Err(Fault::TokenExpired);
        }
        if status == StatusCode::NOT_FOUND && self.session.get().is_some() {
            return Err(Fault::SessionExpired);
        }
        let body = whole(response.into_body()).await.unwrap_or_default();
        let words = match Heard::read(&body) {
            Some(Heard::Answer(_, Err(Fault::Error(error)))) => error.message,
            _ => String::from_utf8_lossy(&body).into(),
        };
        let words = match (status.is_redirection(), quote(&words).as_str()) {
            (true, _) => ", and no redirect is followed: give the final address".into(),
            (_, "") => String::new(),
            (_, words) => format!(": {words}"),
        };
        Err(match status.is_server_error() {
            true => Fault::Lost(format!("answered HTTP {status}{words}")),
            false => Fault::Rejected(status, words),
        })
    }

    /// Reads events up to the answer to `id`. Nothing, if they end first.
    async fn read_events(
        &self,
        response: Response,
        id: Option<u64>,
        on_progress: Option<OnProgress<'_>>,
        bookmark: &mut Bookmark,
    ) -> Result<Option<Answer>, Fault> {
        // The parser would gather an event of any size.
        let unparsed = Arc::new(AtomicUsize::new(0));
        let counter = unparsed.clone();
        let mut events = SseStream::from_bytes_stream(response.into_body().map(move |chunk| {
            let chunk = chunk.map_err(broke_off)?;
            let bytes = counter.fetch_add(chunk.len(), Ordering::Relaxed) + chunk.len();
            if bytes > MAX_MESSAGE_BYTES { Err(Fault::too_large()) } else { Ok(chunk) }
        }));
        while let Some(event) = events.next().await {
            let event = match event {
                Ok(event) => event,
                Err(_) if unparsed.load(Ordering::Relaxed) > MAX_MESSAGE_BYTES => {
                    return Err(Fault::too_large());
                }
                Err(sse_stream::Error::Body(_)) => break,
                Err(error) => return Err(Fault::Lost(format!("sent a malformed stream of events: {error}"))),
            };
            unparsed.store(0, Ordering::Relaxed);
            bookmark.event = event.id.and_then(|id| id.try_into().ok()).or(bookmark.event.take());
            bookmark.delay = event.retry.map(Duration::from_millis).or(bookmark.delay);
            match event.data.and_then(|data| Heard::read(data.as_bytes())) {
                Some(Heard::Answer(answered, answer))
                    if id.is_some() && answered.is_none_or(|it| Some(it) == id) =>
                {
                    // Only a stream that is read to its end leaves its connection for the next call.
                    tokio::spawn(timeout(COURTESY, async move { events.next().await.is_none() }));
                    return answer.map(Some);
                }
                Some(Heard::Progress(step)) if Some(step.token) == id => {
                    on_progress.into_iter().for_each(|report| report(&step));
                }
                Some(Heard::ToolsChanged) => self.tools_changed.notify_one(),
                Some(Heard::Question(reply)) => drop(self.tell(reply).await),
                _ => {}
            }
        }
        Ok(None)
    }

    /// A legacy server may close a call's stream, and send the rest on another. The call is not sent again.
    async fn resume(&self, bookmark: &Bookmark) -> Result<Response, Fault> {
        let lost = || Fault::Lost("closed the connection before it answered".into());
        let is_legacy = self.version.get().is_some_and(|version| version != MODERN_VERSION);
        let event = bookmark.event.clone().filter(|_| is_legacy).ok_or_else(lost)?;
        tokio::time::sleep(bookmark.delay.unwrap_or(COURTESY).clamp(RESUME_DELAYS.0, RESUME_DELAYS.1)).await;
        let mut request = self.message(Method::GET);
        request.headers.insert(LAST_EVENT, event);
        self.send(request, Reuse::Never).await.ok().filter(is_stream).ok_or_else(lost)
    }
}

#[async_trait]
impl Transport for Endpoint {
    async fn request(&self, outgoing: Outgoing<'_>) -> Result<Answer, Fault> {
        let Outgoing { id, body, mirrored, is_read, on_progress } = outgoing;
        let mut request = self.post(body);
        let opens_session = mirrored.is_none() && self.version.get().is_none();
        if let Some((method, headers)) = mirrored {
            request = request.header(VERSION, MODERN_VERSION).header(METHOD, method);
            request.headers.extend(headers.iter().cloned());
        }
        let reuse = if is_read { Reuse::KeptConnection } else { Reuse::WarmConnection };
        let mut response = self.send(request, reuse).await?;
        if opens_session && let Some(session) = response.headers().get(SESSION) {
            self.session.get_or_init(|| session.clone());
        }
        if !is_stream(&response) {
            return match Heard::read(&whole(response.into_body()).await?) {
                Some(Heard::Answer(answered, answer)) if answered.is_none_or(|it| it == id) => answer,
                _ => Err(Fault::Lost("sent something other than an MCP answer to the request".into())),
            };
        }
        let streamed = async {
            let mut bookmark = Bookmark::default();
            loop {
                match self.read_events(response, Some(id), on_progress, &mut bookmark).await? {
                    Some(answer) => return Ok(answer),
                    None => response = self.resume(&bookmark).await?,
                }
            }
        };
        Box::pin(streamed).await
    }

    async fn tell(&self, message: Vec<u8>) -> Result<(), Fault> {
        self.send(self.post(message), Reuse::Never).await.map(drop)
    }

    fn agree_on(&self, version: &'static str) {
        self.version.get_or_init(|| HeaderValue::from_static(version));
    }

    async fn listen(&self) -> Result<(), Fault> {
        let response = self.send(self.message(Method::GET), Reuse::Never).await?;
        self.read_events(response, None, None, &mut Bookmark::default()).await.map(drop)
    }

    async fn close(&self) {
        if self.session.get().is_some() {
            drop(timeout(COURTESY, self.send(self.message(Method::DELETE), Reuse::Never)).await);
        }
    }
}

fn is_stream(response: &Response) -> bool {
    let named = response.headers().get(header::CONTENT_TYPE).map(HeaderValue::as_bytes).unwrap_or_default();
    let expected = EVENT_STREAM_MIME_TYPE.as_bytes();
    named.get(..expected.len()).is_some_and(|start| start.eq_ignore_ascii_case(expected))
}

/// A body that comes in one piece is not copied.
async fn whole(mut body: Chunks) -> Result<Bytes, Fault> {
    let first = body.next().await.transpose().map_err(broke_off)?.unwrap_or_default();
    let mut all = Vec::new();
    while let Some(chunk) = body.next().await {
        if all.is_empty() {
            all.extend_from_slice(&first);
        }
        all.extend_from_slice(&chunk.map_err(broke_off)?);
        if all.len() > MAX_MESSAGE_BYTES {
            return Err(Fault::too_large());
        }
    }
    Ok(if all.is_empty() { first } else { all.into() })
}

fn broke_off(failure: HttpFailure) -> Fault {
    Fault::Lost(format!("gave no whole answer: {}", failure.to_string().trim_end_matches('.')))
}

fn fault_of(error: HttpError) -> Fault {
    match (error.maybe_sent, error.refusal()) {
        (true, _) => broke_off(error.failure),
        (false, Some(refusal)) => Fault::Refused(refusal.clone()),
        (false, None) => Fault::Unsent(format!("cannot be reached: {error}")),
    }
}
