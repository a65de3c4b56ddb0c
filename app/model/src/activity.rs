use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CallStatus {
    Done,
    Pending,
    /// Decided, and not yet claimed by a server. Agents are told `running`.
    Approved,
    Running,
    Refused,
    Denied,
    Expired,
    Withdrawn,
    Failed,
    /// It started, and nobody knows whether it took effect.
    Interrupted,
}

impl CallStatus {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Approved | Self::Running)
    }
}

/// An empty field does not filter.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ActivityFilter {
    pub kind: Option<ActivityKind>,
    /// An agent's name. Like `tool` and `status`, it leaves admin changes out.
    pub agent: Option<String>,
    pub tool: Option<String>,
    pub status: Option<CallStatus>,
    pub since: Option<i64>,
    pub until: Option<i64>,
    /// The `next` of the page before.
    pub before: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ActivityKind {
    Calls,
    Changes,
}

/// Newest first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ActivityPage {
    pub entries: Vec<ActivityEntry>,
    pub next: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActivityEntry {
    Call(CallRecord),
    Change(ChangeRecord),
}

impl ActivityEntry {
    pub fn id(&self) -> &str {
        match self {
            Self::Call(call) => &call.id,
            Self::Change(change) => &change.id,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallRecord {
    pub id: String,
    pub at: i64,
    pub agent: String,
    pub tool: String,
    pub status: CallStatus,
    pub duration_micros: Option<i64>,
    /// JSON with secrets masked, and cut short if it was long.
    pub arguments: String,
    /// Masked and cut short, like the arguments.
    pub result: Option<String>,
    pub error: Option<String>,
    pub decided_by: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangeRecord {
    pub id: String,
    pub at: i64,
    pub actor: String,
    /// Such as `setting.set`.
    pub action: String,
    pub subject: String,
    pub detail: String,
}
