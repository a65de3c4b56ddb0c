//! An outcome as the result of `tools/call`.

use aihummer_model::CallStatus;
use aihummer_runtime::{Caller, FileAccess, Outcome, Runtime};
use base64::{Engine, prelude::BASE64_STANDARD};
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};

pub(super) async fn of(runtime: &Runtime, caller: &Caller, mut outcome: Outcome) -> CallToolResult {
    let Some(result) = outcome.result.take() else {
        // No structured content: some clients check it against the tool's schema even on an error.
        let content = vec![ContentBlock::text(json!(outcome).to_string())];
        return match outcome.status {
            CallStatus::Done => CallToolResult::success(content),
            _ => CallToolResult::error(content),
        };
    };
    let picture = picture(runtime, caller, &result["file"]).await;
    let mut answer = CallToolResult::structured(result);
    answer.content.extend(picture);
    answer
}

async fn picture(runtime: &Runtime, caller: &Caller, file: &Value) -> Option<ContentBlock> {
    file["media_type"].as_str().filter(|media_type| media_type.starts_with("image/"))?;
    let file = Box::pin(runtime.file(file["id"].as_str()?, FileAccess::Owner(&caller.id))).await.ok()?;
    Some(ContentBlock::image(BASE64_STANDARD.encode(file.bytes), file.media_type))
}
