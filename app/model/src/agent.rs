use serde::{Deserialize, Serialize};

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
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentDetail {
    pub agent: AgentView,
    /// The bytes that `GET /v1/prompt` gives.
    pub prompt: String,
    /// The tools that the agent can call now.
    pub callable: Vec<String>,
}

/// The only time that a key is seen.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IssuedKey {
    pub agent: String,
    pub key: String,
}
