//! The record of calls and admin changes: writing it, reading it, and keeping secrets out of it.

mod activity;
mod preview;
mod recorder;
mod retention;
mod secrets;
mod telemetry;
mod usage;

use std::time::Instant;

use aihummer_model::CallStatus;
use serde_json::Value;
use sqlx::AnyConnection;

pub(crate) use preview::{PREVIEW_BYTES, result_preview, whole_result};
pub(crate) use recorder::{RECORD_DELAY, Recorder};
pub use secrets::Secrets;
pub(crate) use secrets::{MASK, mask_credential_headers, pattern};
pub(crate) use telemetry::{Ended, METRICS_TOKEN};
pub(crate) use usage::Usage;

use crate::{
    Caller, Snapshot, now,
    store::{StoreError, sql},
    text::shorten,
};

/// Of a row's other columns and its index entries.
const ROW_OVERHEAD_BYTES: usize = 400;

/// What is known of a call before it runs.
#[derive(Clone)]
pub(crate) struct Begun {
    pub(crate) id: String,
    pub(crate) at: i64,
    pub(crate) caller_id: String,
    pub(crate) agent: String,
    pub(crate) tool: String,
    pub(crate) arguments_preview: String,
    pub(crate) clock: Instant,
    tool_exists: bool,
}

impl Begun {
    pub(crate) fn new(
        id: String,
        snapshot: &Snapshot,
        caller: &Caller,
        tool: &str,
        arguments: &Value,
    ) -> Self {
        Self {
            id,
            at: now(),
            caller_id: caller.id.clone(),
            agent: caller.name.clone(),
            tool: shorten(tool, 64),
            arguments_preview: preview::preview(arguments, &snapshot.setup.settings.secrets),
            tool_exists: snapshot.catalog.contains(tool),
            clock: Instant::now(),
        }
    }
}

pub(crate) fn size(arguments_preview: &str, outcome: Option<&str>) -> i64 {
    (ROW_OVERHEAD_BYTES + arguments_preview.len() + outcome.map_or(0, str::len)) as i64
}

pub(crate) async fn add_size(db: &mut AnyConnection, bytes: i64) -> Result<(), StoreError> {
    sql("UPDATE calls_size SET bytes = bytes + $1").bind(bytes).execute(db).await.map(drop)
}

/// A status that this binary does not know says nothing about the outcome.
pub(crate) fn read_status(stored: &str) -> CallStatus {
    stored.parse().unwrap_or(CallStatus::Interrupted)
}
