//! Reading an agent's request, up to a limit.

use std::time::Duration;

use aihummer_runtime::codes;
use axum::body::Body;
use futures::StreamExt;

use super::{Refusal, refusal::TOO_LARGE};

pub const MAX_BODY_BYTES: usize = 4 << 20;
const DISCARD_LIMIT: Duration = Duration::from_secs(2);

pub async fn read_body(body: Body) -> Result<Vec<u8>, Refusal> {
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    while let Some(chunk) = chunks.next().await {
        let chunk =
            chunk.map_err(|_| Refusal::new(codes::INVALID_ARGUMENTS, "The request's body broke off."))?;
        if bytes.len() + chunk.len() > MAX_BODY_BYTES {
            // Hanging up on a client that is still sending would show it a reset instead of this answer.
            let discard = async move { while chunks.next().await.is_some_and(|chunk| chunk.is_ok()) {} };
            tokio::spawn(tokio::time::timeout(DISCARD_LIMIT, discard));
            return Err(Refusal::new(
                TOO_LARGE,
                format!("A request can have at most {} MB.", MAX_BODY_BYTES >> 20),
            ));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}
