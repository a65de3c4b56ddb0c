use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

/// An agent with more tools than this searches for them, unless an admin says otherwise.
pub const MAX_LISTED_TOOLS: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentView {
    pub name: String,
    /// The key's first characters, to tell keys apart. Empty once revoked.
    pub key_hint: String,
    pub revoked: bool,
    pub created_at: i64,
    pub last_used_at: Option<i64>,
    pub profile: AgentProfile,
    /// The slugs of the attached skills.
    pub skills: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentProfile {
    /// Comma-separated names, with `*` as a wildcard.
    pub tools: String,
    /// Gates on top of the global ones, written like `AIHUMMER_APPROVAL_TOOLS`; may be empty.
    pub gates: String,
    pub instructions: String,
    pub listing: Listing,
}

/// Whether an agent is shown its tools, or just `tool_search` and `tool_call`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Listing {
    /// By their number.
    #[default]
    Auto,
    Full,
    Search,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentDetail {
    pub agent: AgentView,
    /// The bytes that `GET /v1/prompt` gives.
    pub prompt: String,
    /// The tools that the agent can call now.
    pub callable: Vec<String>,
    /// It is shown `tool_search` and `tool_call` in their place.
    pub searches: bool,
}

/// The only time that a key is seen.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IssuedKey {
    pub agent: String,
    pub key: String,
}
