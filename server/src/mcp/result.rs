//! An outcome as the result of `tools/call`.

use aihummer_model::CallStatus;
use aihummer_runtime::{Caller, FileAccess, Outcome, RELAYED_WITHHELD, Runtime, is_relayed, json_text};
use base64::{Engine, prelude::BASE64_STANDARD};
use rmcp::model::{CallToolResult, ContentBlock};
use serde::Deserialize;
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
    if is_relayed(&result) {
        return relay(runtime, caller, result).await;
    }
    let mut media = Vec::new();
    let mut room = MAX_INLINE_BYTES;
    for file in result.get("file").into_iter().chain(result["files"].as_array().into_iter().flatten()) {
        media.extend(inline(runtime, caller, file, &mut room).await);
    }
    let mut answer = CallToolResult::success(vec![ContentBlock::text(json_text(&result))]);
    answer.content.extend(media);
    answer.structured_content = Some(result);
    answer
}

/// An MCP server's result, as it came.
async fn relay(runtime: &Runtime, caller: &Caller, mut result: Value) -> CallToolResult {
    let (mut content, mut room) = (Vec::new(), MAX_INLINE_BYTES);
    for block in result["content"].as_array_mut().into_iter().flatten() {
        // Plain text is moved, where the general way below would copy it twice.
        if let Some(fields) = block.as_object_mut().filter(|fields| fields.len() == 2)
            && fields.get("type").is_some_and(|kind| kind == "text")
            && let Some(Value::String(text)) = fields.get_mut("text")
        {
            content.push(ContentBlock::text(std::mem::take(text)));
            continue;
        }
        let (holder, key) = match block["type"].as_str() {
            Some("image" | "audio") => (Some(&mut *block), "data"),
            Some("resource") => (block.get_mut("resource"), "blob"),
            _ => (None, ""),
        };
        if let Some(holder) = holder
            && let Some(data) = encoded(runtime, caller, &holder["file"], &mut room).await
        {
            holder[key] = data.into();
        }
        // A block of an unknown kind, or one whose file has gone, would make clients reject the whole result.
        content.push(
            ContentBlock::deserialize(&*block).unwrap_or_else(|_| ContentBlock::text(block.to_string())),
        );
    }
    if result["isError"] == true || result[RELAYED_WITHHELD] == true {
        return CallToolResult::error(content);
    }
    let mut answer = CallToolResult::success(content);
    answer.structured_content = result.get_mut("structuredContent").map(Value::take);
    answer
}

/// A stored picture or sound as content.
async fn inline(runtime: &Runtime, caller: &Caller, file: &Value, room: &mut u64) -> Option<ContentBlock> {
    let block: fn(String, String) -> ContentBlock = match file["media_type"].as_str()? {
        "image/png" | "image/jpeg" | "image/webp" | "image/gif" => ContentBlock::image,
        sound if sound.starts_with("audio/") => ContentBlock::audio,
        _ => return None,
    };
    Some(block(encoded(runtime, caller, file, room).await?, file["media_type"].as_str()?.into()))
}

/// A stored file in base64, if there is room for it.
async fn encoded(runtime: &Runtime, caller: &Caller, file: &Value, room: &mut u64) -> Option<String> {
    *room = room.checked_sub(file["size"].as_u64()?)?;
    let file = Box::pin(runtime.file(file["id"].as_str()?, FileAccess::Owner(&caller.id))).await.ok()?;
    Some(BASE64_STANDARD.encode(file.bytes))
}
