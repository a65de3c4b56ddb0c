//! All that a call needs to know of its operation. It is stored with the tool.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The argument that holds the request's body.
pub(super) const BODY: &str = "body";
/// The argument that says where to go on in a long reply.
pub(super) const OFFSET: &str = "reply_offset";

#[derive(Serialize, Deserialize)]
pub(super) struct Route {
    pub method: String,
    /// Its own server, if that is not the document's.
    pub server: Option<String>,
    /// With `{name}` for each parameter.
    pub path: String,
    pub parameters: Vec<Parameter>,
    pub body: Option<Body>,
    pub accept: Option<String>,
    /// Those that the document names.
    pub reply_headers: Vec<String>,
    /// Of the arguments.
    pub schema: Value,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Parameter {
    pub name: String,
    /// Its name, unless another argument has that.
    pub argument: String,
    pub place: Place,
    pub format: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Place {
    Path,
    Query,
    /// The whole query as one value.
    Querystring,
    Header,
    Cookie,
}

/// How a value is written.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Format {
    pub style: Style,
    pub explode: bool,
    /// A query keeps `/`, `:` and the like as they are, and a path argument may hold slashes.
    pub allows_reserved: bool,
    /// The value is first written as JSON.
    pub is_json: bool,
}

impl Format {
    pub const FORM: Self = Self { style: Style::Form, explode: true, allows_reserved: false, is_json: false };
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Style {
    Simple,
    Label,
    Matrix,
    Form,
    SpaceDelimited,
    PipeDelimited,
    DeepObject,
    Cookie,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Body {
    pub media_type: String,
    pub kind: BodyKind,
    /// The fields of a form that are sent in a way of their own.
    pub fields: BTreeMap<String, Field>,
}

/// Of several that an operation takes, the first is used.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum BodyKind {
    Json,
    Multipart,
    Form,
    Text,
    File,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Field {
    pub format: Option<Format>,
    pub media_type: Option<String>,
    /// Its values are the ids of stored files.
    pub is_file: bool,
}

pub(super) fn is_json(media_type: &str) -> bool {
    let essence = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    essence.ends_with("/json") || essence.ends_with("+json")
}

/// A path or a server's address in pieces: plain text, then the name in the braces that follow it.
pub(super) fn template_pieces(template: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    template.split_inclusive('}').map(|piece| {
        match piece.strip_suffix('}').and_then(|it| it.split_once('{')) {
            Some((text, name)) => (text, Some(name)),
            None => (piece, None),
        }
    })
}
