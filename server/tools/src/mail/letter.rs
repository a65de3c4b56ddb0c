//! From a received message's bytes to what a model reads.

use base64::{Engine, prelude::BASE64_STANDARD};
use mail_parser::{
    Address, Encoding, HeaderValue, Message, MessageParser, MessagePart, MimeHeaders, PartType,
    decoders::{base64::base64_decode, html::html_to_text, quoted_printable::quoted_printable_decode},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    web::{self, excerpt},
    web_fetch::html_as_markdown,
};

const MAX_HEADER_CHARS: usize = 300;
const MAX_NAME_CHARS: usize = 100;
/// The longest that SMTP carries. Help desks do use over a hundred.
const MAX_ADDRESS_CHARS: usize = 254;
const MAX_ADDRESSES: usize = 30;
const MAX_REFERENCES: usize = 20;
pub const MAX_ATTACHMENTS: usize = 50;

#[derive(Serialize, Deserialize)]
pub struct Letter {
    pub headers: Value,
    pub text: String,
    pub attachments: Vec<Attachment>,
    pub attachment_count: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Attachment {
    pub name: String,
    pub media_type: String,
    pub size: usize,
    pub base64: Option<String>,
}

/// Runs in a worker process: anybody can send a message, nested as deep as they like.
pub fn parse(raw: &[u8], with_attachments: bool) -> Result<Letter, String> {
    let message = MessageParser::default().parse(raw).ok_or("This is not a mail message.")?;
    // Newsletters often leave the plain version empty.
    let text = Some(text_of(message.text_bodies())).filter(|text| !text.is_empty());
    let attachments = message.attachments().take(MAX_ATTACHMENTS);
    let mut headers = summary(&message, MAX_ADDRESSES);
    headers["cc"] = addresses(message.cc(), MAX_ADDRESSES);
    headers["reply_to"] = addresses(message.reply_to(), MAX_ADDRESSES);
    headers["message_id"] = json!(message.message_id().map(bracketed));
    headers["references"] =
        json!(references(message.references()).or_else(|| references(message.in_reply_to())));
    Ok(Letter {
        headers,
        text: text.unwrap_or_else(|| text_of(message.html_bodies())),
        attachments: attachments.map(|part| attachment(part, raw, with_attachments)).collect(),
        attachment_count: message.attachment_count(),
    })
}

fn text_of<'a>(parts: impl Iterator<Item = &'a MessagePart<'a>>) -> String {
    let texts = parts.filter_map(|part| match &part.body {
        PartType::Text(text) => Some(text.replace("\r\n", "\n")),
        PartType::Html(html) => Some(html_as_markdown(html).unwrap_or_else(|_| html_to_text(html))),
        _ => None,
    });
    texts.collect::<Vec<_>>().join("\n\n").trim_end().into()
}

/// What a list of messages shows of one.
pub fn summary_of_headers(raw: &[u8]) -> Value {
    MessageParser::default().parse_headers(raw).map_or_else(|| json!({}), |message| summary(&message, 3))
}

fn summary(message: &Message, max_addresses: usize) -> Value {
    json!({
        "from": addresses(message.from(), 1)[0],
        "to": addresses(message.to(), max_addresses),
        "subject": excerpt(message.subject().unwrap_or_default(), MAX_HEADER_CHARS),
        "date": message.date().filter(|date| date.is_valid()).map(|date| date.to_rfc3339()),
    })
}

/// Each in the form that a send takes. A name that could pass for an address is in quotes.
fn addresses(header: Option<&Address>, most: usize) -> Value {
    let Some(header) = header else { return Value::Null };
    let shown = |address: &mail_parser::Addr| {
        let name = excerpt(address.name().unwrap_or_default(), MAX_NAME_CHARS);
        let email = excerpt(address.address().unwrap_or_default(), MAX_ADDRESS_CHARS);
        match name.replace(['"', '\\'], "") {
            name if name.is_empty() => email,
            name if name.chars().all(|letter| letter.is_alphanumeric() || letter == ' ') => {
                format!("{name} <{email}>")
            }
            name => format!("\"{name}\" <{email}>"),
        }
    };
    let others = header.iter().count().saturating_sub(most);
    header.iter().take(most).map(shown).chain((others > 0).then(|| format!("and {others} more"))).collect()
}

/// The thread's first message and its latest ones.
fn references(header: &HeaderValue) -> Option<Vec<String>> {
    let (first, rest) = header.as_text_list()?.split_first()?;
    let latest = &rest[rest.len().saturating_sub(MAX_REFERENCES - 1)..];
    Some(std::iter::once(first).chain(latest).map(|id| bracketed(id)).collect())
}

fn bracketed(id: &str) -> String {
    format!("<{}>", excerpt(id, MAX_HEADER_CHARS))
}

fn attachment(part: &MessagePart, raw: &[u8], with_bytes: bool) -> Attachment {
    let name = part.attachment_name().and_then(|path| path.rsplit(['/', '\\']).next()).unwrap_or_default();
    let name = match web::excerpt(&name.replace(char::is_control, " "), 2 * MAX_NAME_CHARS) {
        name if !name.is_empty() => name,
        _ if part.is_message() => "message.eml".into(),
        _ => "attachment".into(),
    };
    let declared = part
        .content_type()
        .and_then(|named| format!("{}/{}", named.ctype(), named.subtype()?).parse::<mime::Mime>().ok());
    let declared = declared
        .filter(|named| *named != mime::APPLICATION_OCTET_STREAM && named.as_ref().len() <= MAX_NAME_CHARS);
    let media_type = declared.unwrap_or_else(|| mime_guess::from_path(&name).first_or_octet_stream());
    let original = part.is_text().then(|| as_sent(part, raw)).flatten();
    let bytes = original.as_deref().unwrap_or(part.contents());
    let base64 = with_bytes.then(|| BASE64_STANDARD.encode(bytes));
    Attachment { name, media_type: media_type.essence_str().into(), size: bytes.len(), base64 }
}

/// The parser turns every text into UTF-8, which would spoil a file in another encoding.
fn as_sent(part: &MessagePart, raw: &[u8]) -> Option<Vec<u8>> {
    let body = raw.get(part.raw_body_offset() as usize..part.raw_end_offset() as usize)?;
    match part.encoding {
        Encoding::Base64 => base64_decode(body),
        Encoding::QuotedPrintable => quoted_printable_decode(body),
        Encoding::None => Some(body.into()),
    }
}
