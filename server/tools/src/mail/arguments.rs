//! What the model asks of the `mail` tool.

use aihummer_runtime::ToolError;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Action {
    Send,
    Folders,
    Search,
    Read,
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// send a message; list the folders; search a folder, newest first; or read one message.
    pub action: Action,
    /// For send: the recipients, each as ann@example.com or Ann Lee <ann@example.com>. For search: parts of
    /// the recipients' names or addresses.
    #[serde(default, deserialize_with = "one_or_many")]
    pub to: Vec<String>,
    /// For send: those who get a copy.
    #[serde(default, deserialize_with = "one_or_many")]
    pub cc: Vec<String>,
    /// For send: those who get a copy unseen by the others.
    #[serde(default, deserialize_with = "one_or_many")]
    pub bcc: Vec<String>,
    /// For send: the subject. For search: a part of it.
    pub subject: Option<String>,
    /// For send: the message as plain text.
    pub body: Option<String>,
    /// For send: the message as HTML, beside or instead of body.
    pub html: Option<String>,
    /// For send: the ids of files that tools returned to you.
    #[serde(default, deserialize_with = "one_or_many")]
    pub attachments: Vec<String>,
    /// For send, to reply in a thread: the message_id of the message that you read.
    pub in_reply_to: Option<String>,
    /// For send, with in_reply_to: that message's references, if it has any.
    #[serde(default, deserialize_with = "one_or_many")]
    pub references: Vec<String>,
    /// For search and read: the folder's name. INBOX by default.
    pub folder: Option<String>,
    /// For search: words that must all be somewhere in the message. With no filter, the newest messages come.
    pub query: Option<String>,
    /// For search: a part of the sender's name or address.
    pub from: Option<String>,
    /// For search: received on or after this day, as 2027-01-31.
    pub since: Option<String>,
    /// For search: received before this day.
    pub before: Option<String>,
    /// For search: true for unread messages only.
    pub unread: Option<bool>,
    /// For search: how many messages, 1 to 100. 20 by default.
    pub limit: Option<u64>,
    /// For read: the message's uid, from a search of the same folder.
    pub uid: Option<u32>,
    /// Where to continue in a long list or text, from an earlier result's next_offset.
    pub offset: Option<u64>,
}

/// Models often give one string where a list is asked for.
fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a list of strings")]
    enum Given {
        One(String),
        Many(Vec<String>),
    }
    let mut texts = match Option::deserialize(deserializer)? {
        Some(Given::One(text)) => vec![text],
        Some(Given::Many(texts)) => texts,
        None => Vec::new(),
    };
    texts.retain(|text| !text.trim().is_empty());
    Ok(texts)
}

/// An optional text, unless it is blank: some models fill in every argument.
pub fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

impl Arguments {
    pub fn folder(&self) -> &str {
        self.folder.as_deref().filter(|name| !name.trim().is_empty()).unwrap_or("INBOX")
    }

    /// Dropping one in silence, such as `from` on a send, would do something other than what was asked.
    pub fn refuse_foreign(&self) -> Result<(), ToolError> {
        use Action::{Read, Search, Send};
        let arguments: [(&str, bool, &[Action]); 15] = [
            ("to", !self.to.is_empty(), &[Send, Search]),
            ("cc", !self.cc.is_empty(), &[Send]),
            ("bcc", !self.bcc.is_empty(), &[Send]),
            ("subject", given(&self.subject).is_some(), &[Send, Search]),
            ("body", given(&self.body).is_some(), &[Send]),
            ("html", given(&self.html).is_some(), &[Send]),
            ("attachments", !self.attachments.is_empty(), &[Send]),
            ("in_reply_to", given(&self.in_reply_to).is_some(), &[Send]),
            ("references", !self.references.is_empty(), &[Send]),
            ("query", given(&self.query).is_some(), &[Search]),
            ("from", given(&self.from).is_some(), &[Search]),
            ("since", given(&self.since).is_some(), &[Search]),
            ("before", given(&self.before).is_some(), &[Search]),
            ("unread", self.unread == Some(true), &[Search]),
            ("uid", self.uid.is_some_and(|uid| uid > 0), &[Read]),
        ];
        match arguments.iter().find(|(_, is_given, actions)| *is_given && !actions.contains(&self.action)) {
            Some((name, ..)) => {
                Err(ToolError::invalid(format!("The action {} takes no {name}: leave it out.", self.action)))
            }
            None => Ok(()),
        }
    }
}
