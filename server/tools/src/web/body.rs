//! A response's bytes, as text or as a file.

use aihummer_egress::Response;
use aihummer_runtime::{CallContext, FileRef, ToolError};
use dom_query::Document;
use encoding_rs::{Encoding, UTF_8};
use html5ever::{ParseOpts, TokenizerResult};
use mime::Mime;
use percent_encoding::percent_decode_str;

const SCAN_STEP: usize = 4096;

pub(crate) struct Body<'a> {
    pub bytes: &'a [u8],
    media_type: Option<Mime>,
}

pub(crate) struct Text {
    pub content: String,
    pub warning: Option<String>,
}

impl<'a> Body<'a> {
    pub fn new(bytes: &'a [u8], content_type: Option<&str>) -> Self {
        Self { bytes, media_type: content_type.and_then(|named| named.parse().ok()) }
    }

    pub fn of(response: &'a Response) -> Self {
        Self::new(&response.body, response.header("content-type"))
    }

    pub fn is_pdf(&self) -> bool {
        self.essence() == Some("application/pdf") || self.bytes.starts_with(b"%PDF-")
    }

    pub fn is_html(&self) -> bool {
        match self.essence() {
            Some(named) => matches!(named, "text/html" | "application/xhtml+xml"),
            None => {
                let start = UTF_8.decode(self.start(256)).0.trim_start().to_ascii_lowercase();
                ["<!doctype html", "<html", "<head", "<body"].iter().any(|tag| start.starts_with(tag))
            }
        }
    }

    /// Nothing, if it is not text.
    pub fn text(&self) -> Option<Text> {
        let text = self.decode(SCAN_STEP);
        let is_named_text = self.media_type.as_ref().is_some_and(|named| {
            let kind = named.suffix().unwrap_or(named.subtype());
            named.type_() == mime::TEXT || matches!(kind.as_str(), "json" | "xml" | "javascript")
        });
        let is_text = is_named_text || text.warning.is_none() && !self.is_pdf();
        (is_text && !text.content.contains('\0')).then_some(text)
    }

    /// In a browser's order: the byte order mark, the header, then the document's word within `reach` bytes.
    pub fn decode(&self, reach: usize) -> Text {
        let in_header = self.media_type.as_ref().and_then(|named| named.get_param(mime::CHARSET));
        let in_header = in_header.and_then(|label| Encoding::for_label(label.as_str().as_bytes()));
        // A document that could be read to find its label is not UTF-16, whatever the label says.
        let in_document = || self.declared_encoding(reach).map(Encoding::output_encoding);
        let (content, encoding, has_errors) =
            in_header.or_else(in_document).unwrap_or(UTF_8).decode(self.bytes);
        let warning = has_errors
            .then(|| format!("Bytes that are not valid {} are shown as \u{fffd}.", encoding.name()));
        Text { content: content.into_owned(), warning }
    }

    /// Keeps it as a file, named after the last part of `path`.
    pub async fn store(&self, path: &str, context: &CallContext) -> Result<FileRef, ToolError> {
        let name = path.rsplit('/').next().filter(|name| !name.is_empty()).unwrap_or("download");
        let media_type = self.essence().or(mime_guess::from_path(name).first_raw());
        let name = super::excerpt(&percent_decode_str(name).decode_utf8_lossy(), 100);
        context.store_file(&name, media_type.unwrap_or("application/octet-stream"), self.bytes.to_vec()).await
    }

    fn declared_encoding(&self, reach: usize) -> Option<&'static Encoding> {
        let in_html = || self.is_html().then(|| meta_encoding(self.start(reach))).flatten();
        in_html().or_else(|| xml_encoding(self.start(128)))
    }

    fn essence(&self) -> Option<&str> {
        self.media_type.as_ref().map(Mime::essence_str)
    }

    fn start(&self, bytes: usize) -> &[u8] {
        &self.bytes[..self.bytes.len().min(bytes)]
    }
}

/// The HTML parser stops at each tag that names an encoding.
fn meta_encoding(html: &[u8]) -> Option<&'static Encoding> {
    let parser = html5ever::parse_document(Document::default(), ParseOpts::default());
    for step in html.chunks(SCAN_STEP).take_while(|_| parser.tokenizer.sink.sink.body().is_none()) {
        parser.input_buffer.push_back(String::from_utf8_lossy(step).as_ref().into());
        loop {
            match parser.tokenizer.feed(&parser.input_buffer) {
                TokenizerResult::EncodingIndicator(label)
                    if let Some(named) = Encoding::for_label(label.as_bytes()) =>
                {
                    return Some(named);
                }
                TokenizerResult::Done => break,
                _ => {}
            }
        }
    }
    None
}

fn xml_encoding(start: &[u8]) -> Option<&'static Encoding> {
    let declaration = String::from_utf8_lossy(start.strip_prefix(b"<?xml")?);
    let (_, rest) = declaration.split("?>").next()?.split_once("encoding")?;
    Encoding::for_label(rest.split(['"', '\'']).nth(1)?.as_bytes())
}
