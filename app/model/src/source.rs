use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

/// The size of the largest OpenAPI document.
pub const MAX_SOURCE_DOCUMENT_MB: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SourceKind {
    Openapi,
    Mcp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AuthKind {
    None,
    Bearer,
    ApiKey,
    Basic,
    Oauth,
}

/// A source's set-up as an admin types it. What is empty stays as it was.
#[derive(Clone, Default)]
pub struct SourceDraft {
    pub url: String,
    pub command: Vec<String>,
    pub base_url: String,
    /// Each `name=value`.
    pub variables: Vec<String>,
    /// Forgets the stored credentials, before those below are taken.
    pub clear_credentials: bool,
    pub auth: Option<AuthKind>,
    /// The user's name, or the OAuth client's id.
    pub user: String,
    /// The token, key, password or client secret.
    pub secret: String,
    /// `header:Name`, `query:name` or `cookie:name`.
    pub key_place: String,
    pub token_url: String,
    pub scope: String,
    /// Each `Name: value`. An empty value removes the header.
    pub headers: Vec<String>,
    /// Each `NAME=value`. An empty value removes the variable.
    pub environment: Vec<String>,
}

/// It holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceView {
    pub name: String,
    pub kind: SourceKind,
    /// Where calls go, or the command.
    pub address: String,
    /// The MCP endpoint or the document's address.
    pub url: Option<String>,
    pub auth: AuthKind,
    /// The names of the secret headers and of the child's variables.
    pub headers: Vec<String>,
    pub environment: Vec<String>,
    /// Why all of its tools are off.
    pub problem: Option<String>,
    /// Why it is down, if its tools stay on so that a call can find it back.
    pub trouble: Option<String>,
    /// How many are picked, and how many of those wait for a review.
    pub tools: u32,
    pub held: u32,
    pub read_at: i64,
}

/// What a source offers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourcePreview {
    pub target: Option<String>,
    pub notes: Vec<String>,
    pub operations: Vec<OperationView>,
    pub skipped: Vec<Skipped>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OperationView {
    /// As the source knows it.
    pub id: String,
    /// As agents know it.
    pub name: String,
    pub title: String,
    pub read_only: bool,
    pub picked: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skipped {
    pub operation: String,
    pub reason: String,
}

/// A tool that is off until an admin has seen how it changed upstream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeldTool {
    pub name: String,
    /// `name@digest`: accepting it accepts this very difference and no later one.
    pub seen: String,
    pub is_new: bool,
    pub differences: Vec<Difference>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Difference {
    /// Such as `description`, or `arguments.properties.path.type`.
    pub part: String,
    pub before: Option<String>,
    pub after: Option<String>,
}
