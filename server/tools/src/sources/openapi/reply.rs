//! A response as a tool's result.

use aihummer_egress::Response;
use aihummer_runtime::{CallContext, Secrets, ToolError};
use http::header;
use serde_json::{Map, Value, json};

use super::route::OFFSET;
use crate::web::{self, body::Body};

/// Shown whether or not the document names them.
const USEFUL_HEADERS: [&str; 9] = [
    "content-type",
    "content-range",
    "etag",
    "last-modified",
    "link",
    "location",
    "retry-after",
    "x-next-page",
    "x-total-count",
];
const MAX_HEADER_CHARS: usize = 2_000;

/// `offset` is None for a request that cannot be sent again. That has happened by now, so for it this never fails.
pub(super) async fn present(
    response: &Response,
    named_headers: &[String],
    tokens: Vec<String>,
    offset: Option<u64>,
    context: &CallContext,
) -> Result<Value, ToolError> {
    let body = Body::of(response);
    let mut result =
        json!({"status": response.status.as_u16(), "headers": shown_headers(response, named_headers)});
    let mut notes = vec![
        response
            .is_cut
            .then(|| format!("Only the first {} MiB of the body were read.", response.body.len() >> 20)),
        response
            .unfollowed
            .as_ref()
            .map(|why| format!("The redirect was not followed: {}.", why.trim_end_matches('.'))),
    ];
    let (mut why_a_file, mut without_tokens) = (None, None);
    match body.text() {
        _ if response.body.is_empty() => {}
        None => why_a_file = Some("The body is not text"),
        Some(text) => {
            let is_json = response.header("content-type").is_some_and(super::route::is_json);
            let parsed = is_json.then(|| exactly(&text.content)).flatten();
            // Indentation can be half of a reply.
            let is_long = text.content.len() > context.max_chars();
            let compact = parsed.as_ref().filter(|_| is_long).map(Value::to_string);
            // The caller hides OAuth tokens too, but would not know one that a cut has split.
            let mut whole = compact.unwrap_or(text.content);
            let tokens = Secrets::default().and_tokens(tokens);
            if tokens.occur_in(&whole) {
                whole = tokens.masked(whole);
                without_tokens = Some(whole.clone());
            }
            let page = context.page(&whole, offset, None)?;
            let is_whole = page.next_offset.is_none() && offset.unwrap_or(0) == 0;
            result["body"] = parsed.filter(|_| is_whole).unwrap_or_else(|| page.text.into());
            notes.push(text.warning);
            match page.next_offset {
                Some(_) if offset.is_none() => why_a_file = Some("The body is cut short"),
                Some(next) => {
                    result["next_offset"] = next.into();
                    notes.push(Some(format!(
                        "Cut short. Ask for less, or call again with {OFFSET} {next} for the rest."
                    )));
                }
                None => {}
            }
        }
    }
    if let Some(lead) = why_a_file {
        let stored = match without_tokens {
            Some(text) => context.store_file("reply.txt", "text/plain", text.into()).await,
            None => body.store(response.url.path(), context).await,
        };
        match stored {
            Ok(file) => {
                result["file"] = json!(file);
                notes.push(Some(format!("{lead}; it is in the file.")));
            }
            Err(error) => notes.push(Some(format!("{lead}, and could not be kept as a file: {error}"))),
        }
    }
    if let Some(note) = web::join_notes(notes) {
        result["note"] = note.into();
    }
    Ok(result)
}

/// The parsed JSON, unless a number in it has more digits than parsing keeps.
fn exactly(text: &str) -> Option<Value> {
    let parsed = serde_json::from_str(text).ok()?;
    let (mut is_quoted, mut is_escaped) = (false, false);
    let is_between_numbers = |letter: char| {
        is_quoted ^= letter == '"' && !is_escaped;
        is_escaped = is_quoted && letter == '\\' && !is_escaped;
        is_quoted || !(letter.is_ascii_digit() || matches!(letter, '.' | '-'))
    };
    let is_kept = |number: &str| {
        number.len() <= 15
            || number.parse::<serde_json::Number>().is_ok_and(|read| read.to_string() == number)
    };
    text.split(is_between_numbers).all(is_kept).then_some(parsed)
}

/// A session's cookie is a credential, so it is never among them.
fn shown_headers(response: &Response, named: &[String]) -> Map<String, Value> {
    let is_shown = |name: &str| USEFUL_HEADERS.contains(&name) || named.iter().any(|named| named == name);
    let names = response.headers.keys().filter(|name| is_shown(name.as_str()));
    let names = names.filter(|name| ![header::SET_COOKIE, header::AUTHORIZATION].contains(name));
    let each = |name: &header::HeaderName| {
        let values =
            response.headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        (name.to_string(), web::excerpt(&values.collect::<Vec<_>>().join(", "), MAX_HEADER_CHARS).into())
    };
    names.map(each).collect()
}
