//! The `body` argument as the bytes of a request.

use aihummer_model::Fact;
use aihummer_runtime::{CallContext, StoredFile, ToolError};
use serde_json::Value;

use super::{
    document::fields,
    route::{BODY, Body, BodyKind, Field, Format, is_json},
    style::{scalar, verbatim},
};
use crate::sources::schema::one_or_many;

const MAX_FILES: usize = 20;

pub(super) struct Payload {
    pub media_type: String,
    pub bytes: Vec<u8>,
}

/// The files that a body names, in its order, each with the name of its field.
pub(super) struct Files<'a>(Vec<(&'a str, StoredFile)>);

impl<'a> Files<'a> {
    pub async fn of(body: &Body, value: &'a Value, context: &CallContext) -> Result<Self, ToolError> {
        let in_fields = fields(value).filter(|(name, _)| body.fields.get(*name).is_some_and(|it| it.is_file));
        let in_fields =
            in_fields.flat_map(|(name, ids)| one_or_many(ids).iter().map(|id| (name.as_str(), id)));
        let named: Vec<_> =
            (body.kind == BodyKind::File).then_some((BODY, value)).into_iter().chain(in_fields).collect();
        let too_much = || {
            let most = context.max_file_bytes() >> 20;
            ToolError::invalid(format!("One request can carry {MAX_FILES} files, of {most} MB in all."))
        };
        if named.len() > MAX_FILES {
            return Err(too_much());
        }
        let (mut files, mut room) = (Vec::new(), context.max_file_bytes());
        for (field, id) in named {
            let file = context.file(&scalar(id)).await?;
            room = room.checked_sub(file.bytes.len()).ok_or_else(too_much)?;
            files.push((field, file));
        }
        Ok(Self(files))
    }

    pub fn facts(&self) -> Vec<Fact> {
        self.0.iter().map(|(field, file)| file.fact(field)).collect()
    }
}

impl Payload {
    pub fn of(body: &Body, value: &Value, Files(mut files): Files) -> Self {
        let typed = |otherwise: &str, bytes| Self {
            media_type: exact(Some(&body.media_type), otherwise).into(),
            bytes,
        };
        match body.kind {
            BodyKind::Json => typed("application/json", value.to_string().into()),
            BodyKind::Text => typed("text/plain; charset=utf-8", scalar(value).into()),
            BodyKind::Form => typed("", form(body, value).into()),
            BodyKind::Multipart => multipart(body, value, &files),
            BodyKind::File => {
                let file = files.pop().map(|(_, file)| (file.media_type, file.bytes)).unwrap_or_default();
                typed(&file.0, file.1)
            }
        }
    }
}

/// The declared media type, unless that is a range or a list.
fn exact<'a>(declared: Option<&'a String>, otherwise: &'a str) -> &'a str {
    declared.map(|named| named.trim()).filter(|named| !named.contains(['*', ','])).unwrap_or(otherwise)
}

/// The fields that have a value, each with how it is sent.
fn given<'a>(body: &'a Body, value: &'a Value) -> impl Iterator<Item = (&'a String, &'a Value, &'a Field)> {
    static PLAIN: Field = Field { format: None, media_type: None, is_file: false };
    let given = fields(value).filter(|(_, value)| !value.is_null());
    given.map(|(name, value)| (name, value, body.fields.get(name).unwrap_or(&PLAIN)))
}

fn goes_as_json(value: &Value, field: &Field) -> bool {
    value.is_object() || field.media_type.as_deref().is_some_and(is_json)
}

fn form(body: &Body, value: &Value) -> String {
    let assignments = given(body, value).flat_map(|(name, value, field)| {
        field
            .format
            .unwrap_or(Format { is_json: goes_as_json(value, field), ..Format::FORM })
            .assignments(name, value)
    });
    assignments.collect::<Vec<_>>().join("&")
}

fn multipart(body: &Body, value: &Value, files: &[(&str, StoredFile)]) -> Payload {
    let mut parts = Parts { boundary: uuid::Uuid::now_v7().simple().to_string(), bytes: Vec::new() };
    for (name, value, field) in given(body, value) {
        let declared = field.media_type.as_ref();
        if field.is_file {
            for (_, file) in files.iter().filter(|(field, _)| field == name) {
                parts.add(name, Some(&file.name), exact(declared, &file.media_type), &file.bytes);
            }
        } else if let Some(format) = field.format {
            format
                .fields(name, value, verbatim)
                .iter()
                .for_each(|(name, text)| parts.add(name, None, "", text.as_bytes()));
        } else {
            for item in one_or_many(value) {
                let (text, usual) = match goes_as_json(item, field) {
                    true => (item.to_string(), "application/json"),
                    false => (scalar(item), ""),
                };
                parts.add(name, None, exact(declared, usual), text.as_bytes());
            }
        }
    }
    parts.bytes.extend(format!("--{}--\r\n", parts.boundary).bytes());
    Payload { media_type: format!("multipart/form-data; boundary={}", parts.boundary), bytes: parts.bytes }
}

struct Parts {
    /// Random, so that no value can hold it.
    boundary: String,
    bytes: Vec<u8>,
}

impl Parts {
    fn add(&mut self, name: &str, file_name: Option<&str>, media_type: &str, content: &[u8]) {
        // As a browser does it.
        let quoted = |text: &str| {
            text.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A").replace('\\', "%5C")
        };
        let mut head =
            format!("--{}\r\nContent-Disposition: form-data; name=\"{}\"", self.boundary, quoted(name));
        head.extend(file_name.map(|file_name| format!("; filename=\"{}\"", quoted(file_name))));
        head.extend(media_type.parse::<mime::Mime>().ok().map(|named| format!("\r\nContent-Type: {named}")));
        for piece in [head.as_bytes(), b"\r\n\r\n", content, b"\r\n"] {
            self.bytes.extend_from_slice(piece);
        }
    }
}
