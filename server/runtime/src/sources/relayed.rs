//! The results of MCP servers, which keep their form: `{content, structuredContent?, isError?}`.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value, json};

use crate::{CallContext, CallError, json_text, records::Secrets, text::prefix};

/// Set on a cut result whose tool promises structured content. A client would reject it as a success.
pub const RELAYED_WITHHELD: &str = "structuredContentWithheld";
const KEYS: [&str; 4] = ["content", "structuredContent", "isError", RELAYED_WITHHELD];
const MAX_FILES: usize = 64;

/// Whether this is an MCP server's result. No other has `content` blocks and nothing of its own.
pub fn is_relayed(result: &Value) -> bool {
    result["content"].is_array()
        && result.as_object().is_some_and(|fields| fields.keys().all(|key| KEYS.contains(&key.as_str())))
}

/// The error that such a result reports, if it does.
pub(crate) fn upstream_error(result: &Value) -> Option<CallError> {
    let blocks = result["content"].as_array().filter(|_| result["isError"] == true && is_relayed(result))?;
    let texts: Vec<&str> = blocks.iter().filter_map(|block| block["text"].as_str()).collect();
    let message = if texts.is_empty() { "The tool reported an error.".into() } else { texts.join("\n") };
    Some(CallError::new("upstream_error", message))
}

/// An upstream result as it is kept: with its binary data in the file store, masked, and cut to size.
pub(super) async fn take(
    result: Value,
    tokens: &Secrets,
    has_output_schema: impl FnOnce() -> bool,
    context: &CallContext,
) -> Value {
    let mut fields = if let Value::Object(fields) = result { fields } else { Map::new() };
    fields.retain(|key, value| match key.as_str() {
        "content" => value.is_array(),
        "isError" => *value == true,
        _ => key == "structuredContent",
    });
    let secrets = [tokens, &context.settings().secrets];
    let blocks = fields.entry("content").or_insert_with(|| json!([])).as_array_mut();
    let mut room = MAX_FILES;
    for block in blocks.into_iter().flatten().filter(|block| block["type"] != "text") {
        if let Err(why) = Box::pin(file_away(block, tokens, &mut room, context)).await {
            *block = text_block(format!("A block of binary data was left out: {why}"));
        }
    }
    let mut result = Value::Object(fields);
    // Before the cut, as the halves of a secret would not be recognised afterwards.
    secrets.iter().for_each(|secrets| secrets.mask_all(&mut result));

    // Structured content repeats the text, so each may take a result's size.
    let (whole, limit) = (json_text(&result), 2 * context.max_chars());
    if prefix(&whole, limit).len() == whole.len() {
        return result;
    }
    if result["isError"] != true && has_output_schema() {
        result[RELAYED_WITHHELD] = true.into();
    }
    Box::pin(cut(result, whole, context)).await
}

/// Puts a stored `file` in place of the block's base64.
async fn file_away(
    block: &mut Value,
    tokens: &Secrets,
    room: &mut usize,
    context: &CallContext,
) -> Result<(), String> {
    let (holder, key) = match block["type"].as_str() {
        Some("image" | "audio") => (block.as_object_mut(), "data"),
        Some("resource") => (block.get_mut("resource").and_then(Value::as_object_mut), "blob"),
        _ => return Ok(()),
    };
    let Some(holder) = holder else { return Ok(()) };
    // Only the gateway names stored files.
    holder.shift_remove("file");
    let Some(Value::String(data)) = holder.shift_remove(key) else { return Ok(()) };
    *room = room.checked_sub(1).ok_or_else(|| format!("a result holds at most {MAX_FILES} of them."))?;
    let bytes = BASE64_STANDARD.decode(data.trim()).map_err(|_| "it is not base64.")?;
    let bytes = tokens.masked_if_text(bytes);
    let media_type = (holder.get("mimeType").and_then(Value::as_str))
        .filter(|named| named.len() < 200 && named.bytes().all(|byte| matches!(byte, b' '..=b'~')))
        .unwrap_or("application/octet-stream");
    let ending =
        media_type.split(['/', '+', ';']).nth(1).filter(|word| word.chars().all(char::is_alphanumeric));
    let name = format!("result.{}", ending.unwrap_or("bin"));
    let file = context.store_file(&name, media_type, bytes).await.map_err(|error| error.to_string())?;
    holder.insert("file".into(), json!(file));
    Ok(())
}

async fn cut(mut result: Value, whole: String, context: &CallContext) -> Value {
    let structured = result.as_object_mut().and_then(|fields| fields.shift_remove("structuredContent"));
    let mut blocks = if let Value::Array(blocks) = result["content"].take() { blocks } else { Vec::new() };
    if blocks.is_empty() {
        blocks.extend(structured.map(|structured| text_block(structured.to_string())));
    }
    let (mut kept, mut room) = (Vec::new(), context.max_chars());
    for block in blocks {
        let written = block.to_string();
        let Some(left) = room.checked_sub(written.chars().count()) else {
            kept.push(text_block(prefix(block["text"].as_str().unwrap_or(&written), room).into()));
            break;
        };
        room = left;
        kept.push(block);
    }
    let rest = match context.store_file("result.json", "application/json", whole.into_bytes()).await {
        Ok(file) => format!("The whole is in the file {}: {}", file.id, file.url),
        Err(error) => format!("The rest was not kept: {error}"),
    };
    kept.push(text_block(format!("The call has run, and its result is cut short. {rest}")));
    result["content"] = kept.into();
    result
}

fn text_block(text: String) -> Value {
    json!({ "type": "text", "text": text })
}
