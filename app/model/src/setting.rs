use serde::{Deserialize, Serialize};
use strum::Display;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SettingView {
    pub key: String,
    pub title: String,
    pub group: String,
    pub help: String,
    pub control: Control,
    /// Empty for a secret: see `is_set`.
    pub value: String,
    pub is_set: bool,
    pub default: String,
    pub origin: Origin,
    pub secret: bool,
    /// The environment has no effect on it.
    pub stored_only: bool,
    /// The environment holds it, so it cannot be changed.
    pub locked: bool,
    /// The tools that read it.
    pub tools: Vec<String>,
    /// For a value that the environment gives in vain: the command that stores it.
    pub store_command: Option<String>,
}

impl SettingView {
    /// Every word of the query must occur in the key, title, group, help or a tool's name.
    pub fn matches(&self, query: &str) -> bool {
        let text = [self.key.as_str(), &self.title, &self.group, &self.help, &self.tools.join(" ")]
            .join(" ")
            .to_lowercase();
        query.to_lowercase().split_whitespace().all(|word| text.contains(word))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Control {
    /// Its value is `1` or `0`.
    Switch,
    Number {
        min: i64,
        max: i64,
    },
    Duration,
    Choice(Vec<String>),
    Url,
    Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Origin {
    Stored,
    Environment,
    Default,
}

/// What a change did, a sentence each: which tools went on or off, which gates appeared or went.
pub type Effects = Vec<String>;
