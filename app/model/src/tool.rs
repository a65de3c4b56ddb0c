use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::CallStatus;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolView {
    pub name: String,
    pub title: String,
    pub group: String,
    /// The source that it is imported from, which is also its group.
    pub source: Option<String>,
    pub description: String,
    /// Empty for an imported tool in a list of all tools.
    pub arguments: Vec<ArgumentView>,
    /// The keys of the settings that it reads.
    pub settings: Vec<String>,
    /// The admin's switch. The tool is on only if `off` is empty too.
    pub enabled: bool,
    pub off: Option<Off>,
    /// What the air gap has taken from a tool that is still on.
    pub narrowed: Option<String>,
    pub gate: Gate,
    pub can_write: bool,
    /// It can be neither switched off nor gated.
    pub always_on: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArgumentView {
    pub name: String,
    /// Its JSON Schema type.
    pub kind: String,
    pub description: String,
    pub required: bool,
    pub choices: Vec<String>,
}

/// Why a tool is off, and what turns it on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Off {
    pub cause: OffCause,
    pub reason: String,
    pub remedy: String,
    /// The key of the setting to change.
    pub setting: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OffCause {
    Switch,
    Prerequisite,
    AirGap,
}

/// Which calls wait for a person. Ordered from lax to strict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Gate {
    Never,
    Writes,
    Always,
}

/// A tool's last 24 hours.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolUsage {
    pub tool: String,
    /// Oldest first; the last is the current hour.
    pub hours: Vec<HourUsage>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HourUsage {
    pub calls: i64,
    pub errors: i64,
    pub total_micros: i64,
}

/// How a call from the console went.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConsoleOutcome {
    pub id: String,
    pub status: CallStatus,
    /// Indented JSON.
    pub result: Option<String>,
    pub error: Option<String>,
}
