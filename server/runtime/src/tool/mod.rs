//! What the runtime asks of a tool, and what it gives one.

mod context;
mod error;
mod indirect;
mod listing;
mod schema;
mod typed;

use std::{borrow::Cow, sync::Arc, time::Duration};

use aihummer_model::{Fact, Off, OffCause};
use async_trait::async_trait;
use serde_json::Value;

pub use context::{CallContext, Page, Progress, Setup};
pub use error::ToolError;
pub(crate) use indirect::unwrap_call;
pub use indirect::{TOOL_CALL, TOOL_SEARCH, tool_call};
pub use listing::ListFormat;
pub use schema::arguments_of;
pub use typed::{TypedTool, typed};

use crate::Setting;

/// A tool over plain JSON. A built-in one implements [`TypedTool`] instead.
#[async_trait]
pub trait Tool: Send + Sync {
    fn spec(&self) -> &ToolSpec;

    fn input_schema(&self) -> Arc<serde_json::Map<String, Value>>;

    /// The name of the source that it is imported from.
    fn source(&self) -> Option<&str> {
        None
    }

    /// Its entry in a list of tools, as JSON.
    fn listing(&self, format: ListFormat) -> Cow<'_, str> {
        format.entry(self.spec(), self.input_schema()).into()
    }

    /// Asked at every rebuild of the catalog, which holds up calls: it must not wait for anything.
    fn availability(&self, setup: &Setup) -> Availability;

    /// Validates the arguments. Nothing outside is touched yet.
    fn prepare(self: Arc<Self>, arguments: &Value) -> Result<Box<dyn Invocation>, ToolError>;

    /// Tries what the tool depends on, and says in a sentence what works or what to fix.
    async fn check(&self, setup: &Setup) -> Result<String, String>;

    /// The server is stopping.
    async fn shut_down(&self);
}

/// One call, with valid arguments.
#[async_trait]
pub trait Invocation: Send + Sync {
    /// Whether it can change something outside the gateway.
    fn writes(&self) -> bool;

    async fn explain(&self, context: &CallContext) -> Result<Explanation, ToolError>;

    /// The future is dropped when the time limit passes, or when the caller of a read leaves.
    async fn run(self: Box<Self>, context: &CallContext) -> Result<Value, ToolError>;
}

#[derive(Clone, Debug)]
pub struct ToolSpec {
    pub name: String,
    pub title: String,
    /// Its section of the dashboard.
    pub group: &'static str,
    /// For the model: what it does and when to use it.
    pub description: String,
    /// For the Russian reference.
    pub description_ru: &'static str,
    pub settings: Vec<&'static Setting>,
    /// Whether any call of it can write.
    pub can_write: bool,
    /// Whether it reaches things that the admin did not name, such as the web.
    pub open_world: bool,
    pub time_limit: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Availability {
    On,
    /// On, though the air gap has taken this from it.
    Narrowed(String),
    Off(Off),
}

impl Availability {
    pub fn missing(reason: impl Into<String>, remedy: impl Into<String>, setting: Option<&Setting>) -> Self {
        Self::off(OffCause::Prerequisite, reason.into(), remedy.into(), setting)
    }

    pub fn air_gapped(reason: impl Into<String>, remedy: impl Into<String>, setting: &Setting) -> Self {
        Self::off(OffCause::AirGap, reason.into(), remedy.into(), Some(setting))
    }

    pub(crate) fn off(cause: OffCause, reason: String, remedy: String, setting: Option<&Setting>) -> Self {
        Self::Off(Off { cause, reason, remedy, setting: setting.map(|setting| setting.key.into()) })
    }
}

/// A call as it is put to an approver, who also sees every argument.
#[derive(Clone, Debug, Default)]
pub struct Explanation {
    /// Such as "Read the file notes.txt".
    pub sentence: String,
    /// What the arguments do not show: the folder, the page, the element's text.
    pub context: Vec<Fact>,
    /// What the approval is bound to besides the arguments. It is worked out again just before the run
    /// (see [`CallContext::is_recheck`]), and the call is refused if it has changed.
    pub target: String,
}
