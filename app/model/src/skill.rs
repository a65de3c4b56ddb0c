use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SkillView {
    pub slug: String,
    pub draft: SkillDraft,
    /// It came with the product, so it can be disabled or copied, never edited or deleted.
    pub shipped: bool,
    pub enabled: bool,
    /// An edit names the version that it started from.
    pub version: i64,
    pub updated_by: String,
    pub updated_at: i64,
    /// The names of the agents that it is attached to.
    pub agents: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SkillDraft {
    pub name: String,
    /// Optional: an export without one uses the name.
    pub description: String,
    pub text: String,
}
