//! An operation's request body, as the `body` argument of its tool.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    dialect::Bundle,
    document::{Document, fields, text_of},
    parameters::{Arguments, format_of},
    route::{BODY, Body, BodyKind, Field, Place, is_json},
};
use crate::{sources::schema::one_or_many, web};

const FILE_ID: &str = "Give the `id` of a file that a tool returned to you.";
/// How many schemas are looked into for a form's fields.
const MAX_PARTS: usize = 100;

pub(super) fn read<'a>(
    document: &'a Document,
    declared: &'a Value,
    bundle: &mut Bundle<'a>,
    arguments: &mut Arguments,
) -> Result<Option<Body>, String> {
    let declared = document.resolve(declared)?;
    let mut choices = Vec::new();
    for (media_type, media) in fields(&declared["content"]) {
        let media = document.resolve(media)?;
        choices.extend(kind_of(media_type, &media["schema"], document).map(|kind| (kind, media_type, media)));
    }
    let Some((kind, media_type, media)) = choices.into_iter().min_by_key(|(kind, ..)| *kind) else {
        let unsendable = fields(&declared["content"]).next().map(|(named, _)| web::excerpt(named, 60));
        return unsendable
            .map_or(Ok(None), |named| Err(format!("Its body is {named}, which cannot be sent.")));
    };

    let mut body = Body { media_type: media_type.clone(), kind, fields: BTreeMap::new() };
    let mut description = text_of(&declared["description"]);
    let schema = match kind {
        BodyKind::Json if media["schema"].is_null() => json!({"type": ["object", "array"]}),
        BodyKind::Json => bundle.convert(&media["schema"])?,
        BodyKind::Form | BodyKind::Multipart => form_schema(document, media, bundle, &mut body)?,
        BodyKind::Text | BodyKind::File => {
            let what = if kind == BodyKind::File { FILE_ID } else { "Give its text." };
            description = format!("{what} It is sent as {media_type}. {description}");
            json!({"type": "string"})
        }
    };
    arguments.add(BODY, schema, &description, declared["required"] == true);
    Ok(Some(body))
}

fn kind_of(media_type: &str, schema: &Value, document: &Document) -> Option<BodyKind> {
    let named: mime::Mime = media_type.trim().parse().ok()?;
    let subtype = named.suffix().unwrap_or(named.subtype());
    let schema = document.resolve(schema).unwrap_or(schema);
    Some(match (named.type_().as_str(), subtype.as_str()) {
        ("multipart", "form-data") => BodyKind::Multipart,
        ("multipart", _) => return None,
        (_, "x-www-form-urlencoded") => BodyKind::Form,
        _ if schema["format"] == "binary" => BodyKind::File,
        _ if is_json(media_type) => BodyKind::Json,
        ("*" | "application", "*") if !schema.is_null() => BodyKind::Json,
        ("text", _)
        | ("application", "xml" | "yaml" | "x-yaml" | "jsonl" | "x-ndjson" | "graphql" | "sql") => {
            BodyKind::Text
        }
        _ => BodyKind::File,
    })
}

fn form_schema<'a>(
    document: &'a Document,
    media: &'a Value,
    bundle: &mut Bundle<'a>,
    body: &mut Body,
) -> Result<Value, String> {
    for (name, encoding) in fields(&media["encoding"]) {
        let has_style = ["style", "explode", "allowReserved"].iter().any(|key| encoding.get(key).is_some());
        let format = has_style.then(|| format_of(name, encoding, Place::Query)).transpose()?;
        let media_type = encoding["contentType"].as_str().map(String::from);
        body.fields.insert(name.clone(), Field { format, media_type, is_file: false });
    }
    let mut schema = json!({"type": "object", "allOf": [bundle.convert(&media["schema"])?]});
    let properties =
        parts(document, &media["schema"]).into_iter().flat_map(|part| fields(&part["properties"]));
    for (name, property) in properties.filter(|_| body.kind == BodyKind::Multipart) {
        document.require_time()?;
        let forms = parts(document, property);
        let items = || forms.iter().filter_map(|form| form.get("items")).flat_map(|it| parts(document, it));
        if is_file(&forms) || is_file(&items().collect::<Vec<_>>()) {
            body.fields.entry(name.clone()).or_default().is_file = true;
            let description = format!("{FILE_ID} {}", text_of(&property["description"]));
            schema["properties"][name] = json!({ "description": description });
            if forms.iter().all(|form| form.get("items").is_none()) {
                schema["properties"][name]["type"] = json!(["string", "null"]);
            }
        }
    }
    Ok(schema)
}

/// A schema, and those that it is made of.
fn parts<'a>(document: &'a Document, schema: &'a Value) -> Vec<&'a Value> {
    let mut parts = vec![schema];
    for next in 0..MAX_PARTS {
        let Some(&part) = parts.get(next) else { break };
        parts.extend(part["$ref"].as_str().and_then(|reference| document.find(reference).ok()));
        parts.extend(
            ["allOf", "oneOf", "anyOf"].iter().flat_map(|key| one_or_many(&part[key])).take(MAX_PARTS),
        );
        parts.truncate(MAX_PARTS);
    }
    parts
}

/// 3.0 says so by a format. Since 3.1 it has a media type, or no type at all.
fn is_file(parts: &[&Value]) -> bool {
    let is_binary = |part: &&Value| {
        let is_raw = part["contentMediaType"].as_str().is_some_and(|named| !is_json(named))
            && part.get("contentEncoding").is_none();
        part["format"] == "binary" || part["type"] == "file" || is_raw
    };
    let is_typed = |part: &&Value| {
        ["type", "properties", "items", "enum", "const"].iter().any(|keyword| part.get(keyword).is_some())
    };
    parts.iter().any(is_binary) || !parts.is_empty() && !parts.iter().any(is_typed)
}
