//! `tts` against a sidecar around espeak-ng, and the picture tools against a stand-in that enforces the contract.

mod failures;
mod images;
mod speech;
mod studio;

use axum::Router;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{
    files::download,
    harness::{Gateway, Person, Stub, assert_contains},
    mail::configure,
};

/// The blocks of an MCP result that follow its text: each one's type, media type and bytes.
fn media_of(result: &Value) -> Vec<(&str, &str, Vec<u8>)> {
    let blocks = result["content"].as_array().unwrap().iter().skip(1);
    let fields = blocks.map(|block| ["type", "mimeType", "data"].map(|field| block[field].as_str().unwrap()));
    fields.map(|[kind, media_type, data]| (kind, media_type, BASE64_STANDARD.decode(data).unwrap())).collect()
}
