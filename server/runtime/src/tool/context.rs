//! What a tool is given: the installation's set-up, and the call in hand.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use aihummer_egress::Egress;
use aihummer_model::AdminError;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::Notify;

use super::{Tool, ToolError};
use crate::{
    CallOptions, Caller, FileAccess, FileRef, Outcome, Runtime, Settings, Snapshot, StoredFile, files,
    settings::builtin::MAX_RESULT_CHARS, store::Store,
};

/// The installation as it stood when the catalog was built.
#[derive(Clone)]
pub struct Setup {
    pub settings: Arc<Settings>,
    pub egress: Egress,
    pub data_dir: PathBuf,
    /// Files that hold the gateway's own secrets and may lie outside the data folder: the start-up file,
    /// and a SQLite database with its companions, whose names start with the path given here.
    pub private_files: Vec<PathBuf>,
    /// False in the CLI, which runs no call: start nothing in the background there.
    pub serving: bool,
    /// For the crates that own tables.
    pub store: Store,
    pub(crate) prerequisites: Vec<(String,)>,
    pub(crate) flags: Vec<String>,
    pub(crate) rebuild: Arc<Notify>,
}

impl Setup {
    /// Whether `serve` was started with this flag, such as `--no-search`.
    pub fn has_flag(&self, flag: &str) -> bool {
        self.flags.iter().any(|given| given == flag)
    }

    /// Whether a change has [provided](crate::Change::provide) this prerequisite.
    pub fn has(&self, prerequisite: &str) -> bool {
        self.prerequisites.iter().any(|(name,)| name == prerequisite)
    }

    /// Asks for every tool's availability again, because a prerequisite came or went.
    pub fn rebuild_catalog(&self) {
        self.rebuild.notify_one();
    }
}

/// Takes the steps done so far, how many there are if that is known, and a word on the current one.
pub type Progress = Arc<dyn Fn(f64, Option<f64>, &str) + Send + Sync>;

pub struct CallContext {
    pub(crate) runtime: Runtime,
    pub(crate) snapshot: Arc<Snapshot>,
    pub(crate) caller: Arc<Caller>,
    pub(crate) tool: Arc<dyn Tool>,
    pub(crate) options: CallOptions,
    pub(crate) recheck: bool,
    /// Held while the call runs, but not while it waits for a person.
    pub(crate) place: Option<crate::call::Place>,
}

impl CallContext {
    pub fn setup(&self) -> &Setup {
        &self.snapshot.setup
    }

    pub fn settings(&self) -> &Settings {
        &self.setup().settings
    }

    pub fn egress(&self) -> &Egress {
        &self.setup().egress
    }

    /// The key for whatever a tool keeps apart for each agent.
    pub fn caller_id(&self) -> &str {
        &self.caller.id
    }

    pub fn caller_name(&self) -> &str {
        &self.caller.name
    }

    /// True when `explain` is asked only for its `target`, after the approval: skip costly context.
    pub fn is_recheck(&self) -> bool {
        self.recheck
    }

    pub fn progress(&self, done: f64, message: &str) {
        self.progress_of(done, None, message);
    }

    pub fn progress_of(&self, done: f64, total: Option<f64>, message: &str) {
        if let Some(report) = &self.options.progress {
            report(done, total, &self.settings().secrets.masked(message.into()));
        }
    }

    pub fn wants_progress(&self) -> bool {
        self.options.progress.is_some()
    }

    /// What the caller can call now, by name, without the tools that only lead to others.
    pub fn tools(&self) -> impl Iterator<Item = &Arc<dyn Tool>> {
        self.snapshot.working_tools(&self.caller)
    }

    /// Every such tool of the catalog, on or off.
    pub fn all_tools(&self) -> impl Iterator<Item = &Arc<dyn Tool>> {
        self.snapshot.catalog.working_tools()
    }

    /// It changes whenever [`all_tools`](Self::all_tools) would give other tools or definitions.
    pub fn catalog_version(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.snapshot
            .sources
            .iter()
            .for_each(|source| (&source.stored.id, source.stored.revision).hash(&mut hasher));
        hasher.finish()
    }

    /// Whether the tool was in the caller's catalog when this call began.
    pub fn offers(&self, tool: &str) -> bool {
        self.snapshot.callable(&self.caller, tool).is_some()
    }

    /// Calls another tool as the same caller, through the whole call path. After `longest_wait` at the
    /// latest, it answers `pending` or `running`.
    pub async fn call(&self, tool: &str, arguments: Value, longest_wait: Duration) -> Outcome {
        let options =
            CallOptions { longest_wait: Some(longest_wait), is_step: true, ..CallOptions::default() };
        Box::pin(self.runtime.call_as(&self.caller, tool, arguments, options)).await
    }

    /// Keeps a binary result. Return it as the result's `file`: over MCP, a picture or a sound is then also sent.
    pub async fn store_file(
        &self,
        name: &str,
        media_type: &str,
        bytes: Vec<u8>,
    ) -> Result<FileRef, ToolError> {
        (self.runtime.store_file(&self.caller.id, name, media_type, bytes).await)
            .map_err(|error| ToolError::failed("file_not_stored", error.to_string()))
    }

    /// One of the caller's own files. A gated call shows it with [`StoredFile::fact`], which also keeps it.
    pub async fn file(&self, id: &str) -> Result<StoredFile, ToolError> {
        self.runtime.file(id, FileAccess::Owner(&self.caller.id)).await.map_err(|error| match error {
            AdminError::NotFound(_) => ToolError::invalid(format!(
                "You have no file {:?}. Give the `id` of a file that a tool returned to you; old ones expire.",
                crate::text::shorten(id, 64)
            )),
            error => ToolError::failed("file_not_read", error.to_string()),
        })
    }

    /// The size of the largest file that [`store_file`](Self::store_file) takes.
    pub fn max_file_bytes(&self) -> usize {
        files::max_file_bytes(self.settings())
    }

    /// How many characters of text one result may hold.
    pub fn max_chars(&self) -> usize {
        self.settings().number(&MAX_RESULT_CHARS) as usize
    }

    /// The part of `text` that starts `offset` characters in and fits a result.
    pub fn page(&self, text: &str, offset: Option<u64>, max_chars: Option<u64>) -> Result<Page, ToolError> {
        // Before the cut, as the halves of a secret would not be recognised afterwards.
        let secrets = &self.settings().secrets;
        let masked = secrets.occur_in(text).then(|| secrets.masked(text.into()));
        let text = masked.as_deref().unwrap_or(text);
        let offset = offset.unwrap_or(0) as usize;
        let limit = max_chars.map_or(usize::MAX, |chars| chars as usize).clamp(1, self.max_chars());
        let rest = &text[crate::text::prefix(text, offset).len()..];
        if rest.is_empty() && offset > 0 {
            let total = text.chars().count();
            return Err(ToolError::invalid(format!(
                "offset {offset} is past the end: the text has {total} characters."
            )));
        }
        let part = crate::text::prefix(rest, limit);
        Ok(Page::new(part.into(), (part.len() < rest.len()).then_some((offset + limit) as u64)))
    }
}

/// A part of a long text. Flatten it into a result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Page {
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

impl Page {
    pub fn new(text: String, next_offset: Option<u64>) -> Self {
        let note = next_offset.map(|next| format!("Cut short. Call again with offset {next} for the rest."));
        Self { text, next_offset, note }
    }
}
