//! Tools imported from elsewhere. A kind of source discovers definitions and runs them; the rest is here.
//!
//! Definitions are stored, so the catalog is built without reading a document or starting anything.

mod address;
mod admin;
mod config;
mod connection;
mod difference;
mod draft;
mod imported;
mod loaded;
mod names;
mod relayed;
mod review;
mod rows;

use std::{sync::Arc, time::Duration};

use aihummer_model::{MAX_SOURCE_DOCUMENT_MB, Skipped, SourceKind};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

pub use admin::NewSource;
pub use config::{Auth, Credentials, KeyPlace, SourceConfig};
pub use connection::Reporter;
pub use draft::{may_hold_a_secret, read_command};
pub(crate) use loaded::{Source, Sources, StoredSource};
pub(crate) use relayed::upstream_error;
pub use relayed::{RELAYED_WITHHELD, is_relayed};

use crate::{Availability, Invocation, Setup, ToolError};

pub const MAX_DOCUMENT_BYTES: usize = (MAX_SOURCE_DOCUMENT_MB as usize) << 20;
/// Of one source.
pub const MAX_OPERATIONS: usize = 10_000;
/// For a call of any imported tool.
pub const CALL_TIME_LIMIT: Duration = Duration::from_secs(600);

/// A kind of source.
#[async_trait]
pub trait ToolSource: Send + Sync {
    fn kind(&self) -> SourceKind;

    /// Reads what the source offers, and leaves nothing running. `document` is an upload. The error is for
    /// the admin.
    async fn discover(
        &self,
        config: &SourceConfig,
        document: Option<Vec<u8>>,
        setup: &Setup,
    ) -> Result<Discovery, String>;

    /// It starts nothing, as the CLI calls it too. A change of the set-up or of the air gap opens a source anew.
    fn open(&self, config: Arc<SourceConfig>, setup: &Setup) -> Arc<dyn LiveSource>;

    /// A kind may start the binary as its helper process. This is that process's whole life, if the first
    /// argument is the kind's own.
    fn run_helper(&self, _first_argument: &std::ffi::OsStr) -> Option<std::process::ExitCode> {
        None
    }
}

/// One source, in one process.
#[async_trait]
pub trait LiveSource: Send + Sync {
    /// Apart from its health and the screening of its target. It must not wait for anything.
    fn availability(&self, _setup: &Setup) -> Availability {
        Availability::On
    }

    /// Whether bad health takes its tools away, or is only shown to admins.
    fn is_off_while_down(&self) -> bool {
        true
    }

    /// Its accepted tools that read, the shortest id first, for a check that needs to call one.
    fn take_reads(&self, _reads: &mut dyn Iterator<Item = Definition>) {}

    /// Runs in a server for as long as the source is available: it connects, listens, and reports the tools
    /// and then the health. Of `setup`, only the egress stays current.
    async fn watch(self: Arc<Self>, _reporter: Reporter, _setup: Setup) {}

    /// Waits, before a run, until the tools of the present connection have been reported. Nothing is sent yet.
    async fn ready(&self) -> Result<(), ToolError> {
        Ok(())
    }

    /// Asked at a tool's first call.
    fn compile(self: Arc<Self>, definition: Definition) -> Result<Arc<dyn Operation>, String>;

    /// Those that it got at run time, such as access tokens. They are masked like the stored ones.
    fn secrets(&self) -> Vec<String> {
        Vec::new()
    }

    /// Tries the service. The CLI asks too, where nothing watches.
    async fn check(&self, setup: &Setup) -> Result<String, String>;

    async fn shut_down(&self) {}
}

pub trait Operation: Send + Sync {
    /// Validates the arguments. Whether the call writes is for its definition to say, not the invocation.
    fn prepare(self: Arc<Self>, arguments: &Value) -> Result<Box<dyn Invocation>, ToolError>;
}

/// One operation. If it differs upstream later, its tool is held.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    /// Unique in its source, and stable.
    pub id: String,
    /// What the tool's name is made from.
    pub name: String,
    pub title: String,
    pub description: String,
    pub read_only: bool,
    /// In the portable subset.
    pub input_schema: Map<String, Value>,
    /// Laid over the tool's entry in MCP's `tools/list`.
    pub mcp_listing: Map<String, Value>,
    /// All that its kind needs to run it.
    pub detail: Value,
}

#[derive(Default)]
pub struct Discovery {
    pub operations: Vec<Definition>,
    pub skipped: Vec<Skipped>,
    /// Where the document says that calls go.
    pub target: Option<Url>,
    /// These two complete the credentials of an admin who gave only the secret.
    pub key_place: Option<KeyPlace>,
    pub token_url: Option<Url>,
    /// Sentences for the preview.
    pub notes: Vec<String>,
}
