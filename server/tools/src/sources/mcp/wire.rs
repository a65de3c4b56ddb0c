//! JSON-RPC messages, and what a transport must do with them.
//!
//! `rmcp`'s client is not used: it sends a call again after a lost session, passes each message through
//! several tasks and trees, and drops the fields that its types do not know.

use std::{fmt, time::Duration};

use aihummer_egress::Refusal;
use async_trait::async_trait;
use http::{HeaderName, HeaderValue, StatusCode};
use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::{Value, json};

use crate::web::excerpt;

pub(super) const MODERN_VERSION: &str = "2026-07-28";
pub(super) const MAX_MESSAGE_BYTES: usize = 32 << 20;
const MAX_QUOTED_CHARS: usize = 400;
const METHOD_NOT_FOUND: i64 = -32601;

/// A way to one server. It sends each message at most once.
#[async_trait]
pub(super) trait Transport: Send + Sync {
    async fn request(&self, request: Outgoing<'_>) -> Result<Answer, Fault>;

    /// For a message that gets no answer.
    async fn tell(&self, message: Vec<u8>) -> Result<(), Fault>;

    /// Takes the version for all later messages.
    fn agree_on(&self, _version: &'static str) {}

    /// Follows the legacy era's notices that belong to no request, until they end.
    async fn listen(&self) -> Result<(), Fault> {
        std::future::pending().await
    }

    /// Gives the reason once no message can pass any more.
    async fn ended(&self) -> Fault {
        std::future::pending().await
    }

    /// Takes leave of the server. Dropping the transport ends it without that.
    async fn close(&self);
}

pub(super) type OnProgress<'a> = &'a (dyn Fn(&Step) + Sync);

pub(super) struct Outgoing<'a> {
    pub id: u64,
    pub body: Vec<u8>,
    /// In the modern era, what HTTP repeats in headers: the method, and what else it names.
    pub mirrored: Option<(&'static str, &'a [(HeaderName, HeaderValue)])>,
    /// A read-only call takes a kept connection, for speed, and anything else a new one, which cannot be stale.
    pub is_read: bool,
    pub on_progress: Option<OnProgress<'a>>,
}

pub(super) struct Answer {
    pub result: Value,
    /// The size of its message.
    pub bytes: usize,
}

/// Each reads as the end of a sentence about the server.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("may not be reached: {}", .0.to_string().trim_end_matches('.'))]
    Refused(Refusal),
    #[error("{0}")]
    Unsent(String),
    #[error("no longer knows the gateway's session")]
    SessionExpired,
    /// The next request will get a new one.
    #[error("turned the gateway's OAuth token away")]
    TokenExpired,
    /// The server turned the message away unread.
    #[error("answered HTTP {0}{1}")]
    Rejected(StatusCode, String),
    #[error("answered with the error {}: {}", .0.code, quote(&.0.message))]
    Error(RpcError),
    #[error("gave no answer in {} s", .0.as_secs())]
    Silent(Duration),
    /// The server may have acted on the request.
    #[error("{0}")]
    Lost(String),
}

impl Fault {
    /// Many servers answer 400, not 404, to a session that they do not know.
    pub fn ends_session(&self) -> bool {
        matches!(self, Self::SessionExpired | Self::Rejected(StatusCode::BAD_REQUEST, _))
    }

    pub fn too_large() -> Self {
        Self::Lost(format!("sent a message of over {} MiB", MAX_MESSAGE_BYTES >> 20))
    }
}

#[derive(Clone, Debug, Deserialize)]
pub(super) struct RpcError {
    pub code: i64,
    #[serde(default)]
    pub message: String,
}

#[derive(Deserialize)]
pub(super) struct Step {
    /// The id of the request.
    #[serde(rename = "progressToken")]
    pub token: u64,
    pub progress: f64,
    pub total: Option<f64>,
    pub message: Option<String>,
}

/// A message from the server.
pub(super) enum Heard {
    /// An error has no id if the server could not read the request's.
    Answer(Option<u64>, Result<Answer, Fault>),
    Progress(Step),
    ToolsChanged,
    /// A request of the server's own. This is our reply.
    Question(Vec<u8>),
    Other,
}

#[derive(Deserialize)]
struct Message {
    id: Option<Value>,
    method: Option<String>,
    #[serde(default)]
    params: Value,
    result: Option<Value>,
    error: Option<RpcError>,
}

/// What a message said of itself before the place where it cannot be read.
#[derive(Default)]
struct Envelope {
    id: Option<u64>,
    is_json_rpc: bool,
    is_answer: bool,
}

impl<'de> Visitor<'de> for &mut Envelope {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a message")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(key) = members.next_key::<String>()? {
            self.is_json_rpc |= key == "jsonrpc";
            self.is_answer |= key == "result" || key == "error";
            if key == "id" {
                self.id = members.next_value()?;
            } else {
                members.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}

impl Heard {
    /// Nothing, if it is not JSON-RPC.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        Self::well_formed(bytes).or_else(|| Self::spoilt_answer(bytes))
    }

    /// Passing over it would leave its call waiting. Python writes NaN, and JavaScript halves of an emoji.
    fn spoilt_answer(bytes: &[u8]) -> Option<Self> {
        let mut envelope = Envelope::default();
        let _ = serde_json::Deserializer::from_slice(bytes).deserialize_map(&mut envelope);
        let id = envelope.id.filter(|_| envelope.is_json_rpc && envelope.is_answer)?;
        let cause = serde_json::from_slice::<Message>(bytes)
            .map_or_else(|error| quote(&error.to_string()), |_| "it has no result".into());
        Some(Self::Answer(Some(id), Err(Fault::Lost(format!("sent an answer that cannot be read: {cause}")))))
    }

    fn well_formed(bytes: &[u8]) -> Option<Self> {
        let Message { id, method, params, result, error } = serde_json::from_slice(bytes).ok()?;
        Some(match (method.as_deref(), id) {
            (None, id) => {
                let answer = result.map(|result| Ok(Answer { result, bytes: bytes.len() }));
                Self::Answer(id.and_then(|id| id.as_u64()), error.map(Fault::Error).map(Err).or(answer)?)
            }
            (Some("ping"), Some(id)) => Self::Question(encode(json!({ "id": id, "result": {} }))),
            (Some(_), Some(id)) => {
                let error = json!({ "code": METHOD_NOT_FOUND, "message": "The gateway only calls tools." });
                Self::Question(encode(json!({ "id": id, "error": error })))
            }
            (Some("notifications/progress"), None) => {
                serde_json::from_value(params).map_or(Self::Other, Self::Progress)
            }
            (Some("notifications/tools/list_changed"), None) => Self::ToolsChanged,
            (Some(_), None) => Self::Other,
        })
    }
}

/// The server's words, to end a sentence of ours. No word is cut, as half of a secret would not be masked.
pub(super) fn quote(words: &str) -> String {
    let start = excerpt(words, MAX_QUOTED_CHARS);
    match start.strip_suffix('…') {
        Some(cut) => format!("{}…", cut.rsplit_once(' ').unwrap_or_default().0),
        None => start.trim_end_matches('.').into(),
    }
}

pub(super) fn encode(mut message: Value) -> Vec<u8> {
    message["jsonrpc"] = "2.0".into();
    message.to_string().into_bytes()
}
