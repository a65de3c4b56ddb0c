use serde::{Deserialize, Serialize};

use crate::CallStatus;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inbox {
    /// Every pending call that the viewer may decide, listed or not.
    pub total: i64,
    /// Oldest first, so that a new call moves no other. Each agent gets a fair share of the list.
    pub calls: Vec<ApprovalSummary>,
    pub queues: Vec<AgentQueue>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentQueue {
    pub agent: String,
    pub waiting: i64,
    pub listed: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ApprovalSummary {
    pub id: String,
    pub agent: String,
    pub tool: String,
    /// Such as "Read the file notes.txt". It holds the model's words.
    pub sentence: String,
    pub status: CallStatus,
    pub asked_at: i64,
    pub expires_at: i64,
    /// The agent has made this very call before.
    pub repeat_of: Option<String>,
    pub decided_by: Option<String>,
    pub decided_at: Option<i64>,
    /// Why it was denied, refused or failed.
    pub error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ApprovalDetail {
    pub summary: ApprovalSummary,
    /// Every argument in full. Only the values of credential headers are masked.
    pub arguments: Vec<Fact>,
    /// What the tool adds: the folder, the page, the element's text.
    pub context: Vec<Fact>,
    /// Why approving it now would end in a refusal.
    pub blocked: Option<String>,
    /// Masked and cut short.
    pub result: Option<String>,
    pub notices: Vec<NoticeView>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fact {
    pub label: String,
    pub value: String,
    pub layout: Layout,
}

impl Fact {
    pub fn new(label: &str, value: impl Into<String>, layout: Layout) -> Self {
        Self { label: label.into(), value: value.into(), layout }
    }

    /// The id of the stored file that it shows.
    pub fn file(&self) -> Option<&str> {
        matches!(self.layout, Layout::Image | Layout::File).then_some(&self.value)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    Line,
    /// Several lines, with their spacing kept.
    Block,
    /// The value is the id of a stored picture.
    Image,
    /// The value is the id of a stored file, which the approver can download.
    File,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Decision {
    Approve,
    /// Approve, and let this agent use this tool without asking for a while.
    Allow {
        minutes: i64,
    },
    Deny {
        reason: String,
    },
}

pub const MAX_ALLOWANCE_MINUTES: i64 = 60;

/// Of several calls decided at once, some may have been decided by someone else.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decided {
    pub ids: Vec<String>,
    /// A sentence for each call that was left as it was.
    pub skipped: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allowance {
    pub id: String,
    pub agent: String,
    pub tool: String,
    pub granted_by: String,
    pub expires_at: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NoticeView {
    pub call_id: String,
    pub channel: String,
    pub attempts: i64,
    pub sent_at: Option<i64>,
    pub retry_at: Option<i64>,
    pub error: Option<String>,
}
