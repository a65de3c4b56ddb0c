//! The actions that read: `folders`, `search` and `read`.

use aihummer_runtime::{CallContext, ToolError};
use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::civil::Date;
use serde_json::{Value, json};

use super::{
    arguments::{Arguments, given},
    imap::{Command, Fetched, Imap},
    letter::{self, Attachment, Letter, MAX_ATTACHMENTS},
    server::Server,
};
use crate::{web, web_fetch::Workers};

const DEFAULT_LIMIT: u64 = 20;
const MAX_LIMIT: u64 = 100;
const MAX_TERMS: usize = 20;
const MAX_TERM_BYTES: usize = 1000;
const LISTED_HEADERS: &str = "HEADER.FIELDS (FROM TO SUBJECT DATE)";
const MAX_HEADER_BYTES: usize = 64 << 10;
/// Room for 25 MB of attachments, once they are encoded.
const MAX_MESSAGE_BYTES: usize = 35 << 20;

pub fn validate(arguments: &Arguments) -> Result<(), ToolError> {
    plain_term("folder", arguments.folder())?;
    if arguments.limit.is_some_and(|limit| limit > MAX_LIMIT) {
        return Err(ToolError::invalid(format!("limit must be from 1 to {MAX_LIMIT}.")));
    }
    search_command(arguments).map(drop)
}

pub fn uid(arguments: &Arguments) -> Result<u32, ToolError> {
    arguments
        .uid
        .filter(|uid| *uid > 0)
        .ok_or_else(|| ToolError::invalid("A read needs the uid that a search gave."))
}

pub async fn folders(
    imap: &mut Imap,
    server: &Server,
    arguments: &Arguments,
    max_chars: usize,
) -> Result<Value, ToolError> {
    let folders = imap.folders(server).await?;
    let rest = folders.iter().skip(offset(arguments)).map(|folder| json!(folder));
    Ok(part_of_list("folders", web::fitting(rest, max_chars), arguments, folders.len()))
}

pub async fn search(
    imap: &mut Imap,
    server: &Server,
    arguments: &Arguments,
    max_chars: usize,
) -> Result<Value, ToolError> {
    let count = imap.examine(server, arguments.folder()).await?;
    let limit = arguments.limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_LIMIT) as usize;
    let (total, numbers): (usize, Vec<u32>) = match search_command(arguments)? {
        None => (count as usize, (1..=count).rev().skip(offset(arguments)).take(limit).collect()),
        Some(command) => {
            let found = imap.search(server, command).await?;
            (found.len(), found.into_iter().rev().skip(offset(arguments)).take(limit).collect())
        }
    };
    let mut messages = match numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(",").as_str() {
        "" => Vec::new(),
        numbers => imap.peek(server, &format!("FETCH {numbers}"), LISTED_HEADERS, MAX_HEADER_BYTES).await?,
    };
    messages.sort_by_key(|message| std::cmp::Reverse(message.uid));
    let described = messages.iter().map(|message| {
        describe(message, letter::summary_of_headers(message.bytes.as_deref().unwrap_or_default()))
    });
    Ok(part_of_list("messages", web::fitting(described, max_chars), arguments, total))
}

pub async fn fetch(imap: &mut Imap, server: &Server, arguments: &Arguments) -> Result<Fetched, ToolError> {
    let (uid, folder) = (uid(arguments)?, arguments.folder());
    imap.examine(server, folder).await?;
    let fetched = imap.peek(server, &format!("UID FETCH {uid}"), "", MAX_MESSAGE_BYTES).await?;
    fetched.into_iter().find(|message| message.uid == uid).ok_or_else(|| {
        ToolError::invalid(format!(
            "The folder {folder:?} has no message with uid {uid}. Search for it again."
        ))
    })
}

/// Attachments are stored with the text's first part only, so that reading on makes no copies of them.
pub async fn present(
    message: &Fetched,
    arguments: &Arguments,
    workers: &Workers,
    context: &CallContext,
) -> Result<Value, ToolError> {
    let raw = message.bytes.as_deref().unwrap_or_default();
    let (is_cut, is_first_part) = (raw.len() >= MAX_MESSAGE_BYTES, offset(arguments) == 0);
    let Letter { headers, text, attachments, attachment_count } =
        workers.parse_mail(raw, is_first_part && !is_cut).await?;
    let page = context.page(&text, arguments.offset, None)?;
    let mut result = describe(message, headers);
    result["text"] = page.text.into();
    result["next_offset"] = json!(page.next_offset);
    if is_first_part {
        let stored = attachments.into_iter().map(|attachment| store(attachment, context));
        result["attachments"] = futures::future::join_all(stored).await.into();
    }
    result["note"] = json!(web::join_notes([
        page.note,
        is_cut.then(|| format!(
            "Only the message's first {} MB were read, so no attachment is stored.",
            MAX_MESSAGE_BYTES >> 20
        )),
        (attachment_count > MAX_ATTACHMENTS).then(|| format!(
            "Only the first {MAX_ATTACHMENTS} of its {attachment_count} attachments are here."
        )),
    ]));
    Ok(web::without_nulls(result))
}

/// One that cannot be kept does not make the message unreadable.
async fn store(Attachment { name, media_type, size, base64 }: Attachment, context: &CallContext) -> Value {
    let decode = move || BASE64_STANDARD.decode(base64?).ok();
    let error = match tokio::task::spawn_blocking(decode).await.ok().flatten() {
        None => "It was not read in full.".into(),
        Some(bytes) => match context.store_file(&name, &media_type, bytes).await {
            Ok(file) => return json!(file),
            Err(error) => error.to_string(),
        },
    };
    json!({"name": name, "media_type": media_type, "size": size, "not_stored": error})
}

fn describe(message: &Fetched, headers: Value) -> Value {
    let mut described = json!({"uid": message.uid, "unread": !message.is_seen, "size": message.size});
    if let (Some(fields), Value::Object(headers)) = (described.as_object_mut(), headers) {
        fields.extend(headers);
    }
    web::without_nulls(described)
}

fn part_of_list(name: &str, items: Vec<Value>, arguments: &Arguments, total: usize) -> Value {
    let next =
        Some(offset(arguments).saturating_add(items.len())).filter(|next| *next < total && !items.is_empty());
    let note = next.map(|next| format!("There are more. Call again with offset {next} for them."));
    web::without_nulls(json!({name: items, "total": total, "next_offset": next, "note": note}))
}

fn offset(arguments: &Arguments) -> usize {
    arguments.offset.unwrap_or_default() as usize
}

/// Nothing, if every message matches.
fn search_command(arguments: &Arguments) -> Result<Option<Command>, ToolError> {
    let words = given(&arguments.query).into_iter().flat_map(str::split_whitespace);
    let terms = (words.map(|word| ("TEXT", "query", word)))
        .chain(given(&arguments.from).map(|part| ("FROM", "from", part)))
        .chain(arguments.to.iter().map(|part| ("TO", "to", part.trim())))
        .chain(given(&arguments.subject).map(|part| ("SUBJECT", "subject", part)));
    let terms: Vec<_> = terms.take(MAX_TERMS + 1).collect();
    if terms.len() > MAX_TERMS {
        return Err(ToolError::invalid(format!("A search can have at most {MAX_TERMS} words and filters.")));
    }
    let mut keys = Vec::from_iter((arguments.unread == Some(true)).then(|| "UNSEEN".to_owned()));
    for (name, typed) in [("since", &arguments.since), ("before", &arguments.before)] {
        let Some(typed) = given(typed) else { continue };
        let day: Date = typed
            .parse()
            .map_err(|_| ToolError::invalid(format!("{name} must be a day, such as 2027-01-31.")))?;
        keys.push(format!("{} {}", name.to_uppercase(), day.strftime("%d-%b-%Y")));
    }
    // Some servers know no other charset than ASCII, and refuse even the name of one.
    let is_ascii = terms.iter().all(|(.., text)| text.is_ascii());
    let mut command = Command::new(if is_ascii { "SEARCH" } else { "SEARCH CHARSET UTF-8" });
    keys.iter().for_each(|key| command.word(key));
    for (key, argument, text) in &terms {
        command.word(key);
        command.text(plain_term(argument, text)?);
    }
    Ok((!keys.is_empty() || !terms.is_empty()).then_some(command))
}

fn plain_term<'a>(argument: &str, text: &'a str) -> Result<&'a str, ToolError> {
    match text.len() <= MAX_TERM_BYTES && !text.contains(char::is_control) {
        true => Ok(text),
        false => {
            Err(ToolError::invalid(format!("{argument} must be one line of at most {MAX_TERM_BYTES} bytes.")))
        }
    }
}
