//! Reading an agent's request, up to a limit.

use std::time::Duration;

use aihummer_runtime::codes;
use axum::body::Body;
use futures::StreamExt;

use super::{Refusal, bulk::quote_tables, refusal::TOO_LARGE};

pub(super) const MAX_PARSED_BYTES: usize = 4 << 20;
/// Room for a table of a million cells.
const MAX_SENT_BYTES: usize = 32 << 20;
/// The most that [`read_body`] gives, as quoting can double a table.
pub const MAX_BODY_BYTES: usize = 2 * MAX_SENT_BYTES;
const DISCARD_LIMIT: Duration = Duration::from_secs(2);

/// An MCP message.
pub async fn read_body(body: Body) -> Result<Vec<u8>, Refusal> {
    read_for(None, body).await
}

/// The arguments of `tool`, if one is named.
pub(super) async fn read_for(tool: Option<&str>, body: Body) -> Result<Vec<u8>, Refusal> {
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    while let Some(chunk) = chunks.next().await {
        let chunk =
            chunk.map_err(|_| Refusal::new(codes::INVALID_ARGUMENTS, "The request's body broke off."))?;
        if bytes.len() + chunk.len() > MAX_SENT_BYTES {
            // Hanging up on a client that is still sending would show it a reset instead of this answer.
            let discard = async move { while chunks.next().await.is_some_and(|chunk| chunk.is_ok()) {} };
            tokio::spawn(tokio::time::timeout(DISCARD_LIMIT, discard));
            return Err(too_large());
        }
        bytes.extend_from_slice(&chunk);
    }
    if bytes.len() <= MAX_PARSED_BYTES {
        return Ok(bytes);
    }
    let tool = tool.map(String::from);
    tokio::task::spawn_blocking(move || quote_tables(&bytes, tool.as_deref()))
        .await
        .map_err(|_| too_large())?
}

pub(super) fn too_large() -> Refusal {
    let [parsed, sent] = [MAX_PARSED_BYTES, MAX_SENT_BYTES].map(|bytes| bytes >> 20);
    Refusal::new(
        TOO_LARGE,
        format!("A request can have at most {parsed} MB, or {sent} MB with a spreadsheet's rows."),
    )
}
