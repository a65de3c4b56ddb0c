//! An outcome as the result of `tools/call`.

use aihummer_model::CallStatus;
use aihummer_runtime::{Caller, FileAccess, Outcome, Runtime};
use base64::{Engine, prelude::BASE64_STANDARD};
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};

/// Files past this travel only as links.
const MAX_INLINE_BYTES: u64 = 25 << 20;

pub(super) async fn of(runtime: &Runtime, caller: &Caller, mut outcome: Outcome) -> CallToolResult {
    let Some(result) = outcome.result.take() else {
        // No structured content: some clients check it against the tool's schema even on an error.
        let content = vec![ContentBlock::text(json!(outcome).to_string())];
        return match outcome.status {
            CallStatus::Done => CallToolResult::success(content),
            _ => CallToolResult::error(content),
        };
    };
    let mut media = Vec::new();
    let mut room = MAX_INLINE_BYTES;
    for file in result.get("file").into_iter().chain(result["files"].as_array().into_iter().flatten()) {
        media.extend(inline(runtime, caller, file, &mut room).await);
    }
    let mut answer = CallToolResult::structured(result);
    answer.content.extend(media);
    answer
}

/// A stored picture or sound as content.
async fn inline(runtime: &Runtime, caller: &Caller, file: &Value, room: &mut u64) -> Option<ContentBlock> {
    let block: fn(String, String) -> ContentBlock = match file["media_type"].as_str()? {
        "image/png" | "image/jpeg" | "image/webp" | "image/gif" => ContentBlock::image,
        sound if sound.starts_with("audio/") => ContentBlock::audio,
        _ => return None,
    };
    *room = room.checked_sub(file["size"].as_u64()?)?;
    let file = Box::pin(runtime.file(file["id"].as_str()?, FileAccess::Owner(&caller.id))).await.ok()?;
    Some(block(BASE64_STANDARD.encode(file.bytes), file.media_type))
}
