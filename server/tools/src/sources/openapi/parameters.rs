//! An operation's parameters, as arguments of its tool.

use std::collections::HashSet;

use aihummer_runtime::KeyPlace;
use http::HeaderName;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    dialect::Bundle,
    document::{Document, fields, text_of},
    route::{BODY, Format, OFFSET, Parameter, Place, Style, is_json, template_pieces},
};
use crate::{
    http_request::{FRAMING_HEADERS, METHOD_OVERRIDES},
    sources::schema::one_or_many,
    web,
};

const MAX_PARAMETERS: usize = 500;
/// They carry credentials, say where the request goes or are the gateway's to set.
const OWN_HEADERS: [&str; 12] = [
    "accept",
    "accept-encoding",
    "authorization",
    "content-encoding",
    "content-type",
    "cookie",
    "expect",
    "host",
    "proxy-authorization",
    "te",
    "x-original-url",
    "x-rewrite-url",
];

/// The schema of a tool's arguments, as it is gathered.
#[derive(Default)]
pub(super) struct Arguments {
    pub properties: Map<String, Value>,
    pub required: Vec<String>,
}

impl Arguments {
    pub fn add(&mut self, name: &str, mut schema: Value, description: &str, is_required: bool) {
        if !description.is_empty() && schema.is_object() {
            schema["description"] = description.into();
        }
        self.properties.insert(name.into(), schema);
        self.required.extend(is_required.then(|| name.into()));
    }

    fn free_name(&self, name: &str, place: Place) -> String {
        let mut free = name.to_owned();
        while self.properties.contains_key(&free) || [BODY, OFFSET].contains(&free.as_str()) {
            free = format!("{}_{free}", text_of(&json!(place)));
        }
        free
    }
}

/// `owners` are the operation and its path, and the first to name a parameter has the say.
pub(super) fn read<'a>(
    document: &'a Document,
    path: &str,
    owners: [&'a Value; 2],
    keys: &[KeyPlace],
    bundle: &mut Bundle<'a>,
    arguments: &mut Arguments,
) -> Result<Vec<Parameter>, String> {
    let mut in_path: Vec<&str> = template_pieces(path).filter_map(|(_, name)| name).collect();
    let listed: Vec<&Value> = owners.iter().flat_map(|owner| one_or_many(&owner["parameters"])).collect();
    if listed.len() + in_path.len() > MAX_PARAMETERS {
        return Err(format!("It has more than {MAX_PARAMETERS} parameters."));
    }
    let (mut declared, mut seen) = (Vec::new(), HashSet::new());
    for mention in listed {
        let object = document.resolve(mention)?;
        let name = text_of(&object["name"]);
        let place = Place::deserialize(&object["in"]).ok().filter(|_| !name.is_empty()).ok_or_else(|| {
            let [name, place] = [&name, &text_of(&object["in"])].map(|text| web::excerpt(text, 60));
            format!("Its parameter {name:?} has no name, or is in {place:?}, which OpenAPI 3 does not have.")
        })?;
        let is_used = place != Place::Path || in_path.contains(&name.as_str());
        let identity = if place == Place::Header { name.to_ascii_lowercase() } else { name.clone() };
        if is_used && !is_the_gateways(&name, place, keys)? && seen.insert((place as u8, identity)) {
            let description = mention.get("description").unwrap_or(&object["description"]);
            declared.push((place, name, object, description));
        }
    }
    in_path.retain(|name| seen.insert((Place::Path as u8, name.to_string())));
    declared.extend(in_path.into_iter().map(|name| (Place::Path, name.into(), &Value::Null, &Value::Null)));
    declared.sort_by_key(|(place, ..)| *place);

    let mut parameters = Vec::new();
    for (place, name, object, description) in declared {
        let content = fields(&object["content"]).next();
        let holder = content.map_or(Ok(object), |(_, media)| document.resolve(media))?;
        let schema = holder.get("schema").map_or(Ok(json!({"type": "string"})), |it| bundle.convert(it))?;
        let argument = arguments.free_name(&name, place);
        arguments.add(
            &argument,
            schema,
            &text_of(description),
            place == Place::Path || object["required"] == true,
        );
        let is_json = content.is_some_and(|(media_type, _)| is_json(media_type));
        let format = Format { is_json, ..format_of(&name, object, place)? };
        parameters.push(Parameter { name, argument, place, format });
    }
    Ok(parameters)
}

/// Of a parameter, or of a form's field, which is written as if it were in a query.
pub(super) fn format_of(name: &str, object: &Value, place: Place) -> Result<Format, String> {
    let possible: &[Style] = match place {
        Place::Path => &[Style::Simple, Style::Label, Style::Matrix],
        Place::Header => &[Style::Simple],
        Place::Cookie => &[Style::Form, Style::Cookie],
        Place::Query | Place::Querystring => {
            &[Style::Form, Style::SpaceDelimited, Style::PipeDelimited, Style::DeepObject]
        }
    };
    let style = object.get("style").map_or(Some(possible[0]), |named| Style::deserialize(named).ok());
    let style = style.filter(|style| possible.contains(style)).ok_or_else(|| {
        let [name, style] = [name, &text_of(&object["style"])].map(|text| web::excerpt(text, 60));
        format!("{name:?} has the style {style:?}, which is not defined for its place.")
    })?;
    Ok(Format {
        style,
        explode: object["explode"].as_bool().unwrap_or(matches!(style, Style::Form | Style::Cookie)),
        allows_reserved: object["allowReserved"] == true || object["x-multi-segment"] == true,
        is_json: false,
    })
}

/// Such a parameter is not offered to the model.
fn is_the_gateways(name: &str, place: Place, keys: &[KeyPlace]) -> Result<bool, String> {
    let is_key = keys.iter().any(|key| match (key, place) {
        (KeyPlace::Header(key), Place::Header) => key.eq_ignore_ascii_case(name),
        (KeyPlace::Query(key), Place::Query) | (KeyPlace::Cookie(key), Place::Cookie) => key == name,
        _ => false,
    });
    if place != Place::Header {
        return Ok(is_key);
    }
    let header: HeaderName =
        name.parse().map_err(|_| format!("{:?} cannot be the name of a header.", web::excerpt(name, 60)))?;
    let is_listed = OWN_HEADERS.contains(&header.as_str()) || METHOD_OVERRIDES.contains(&header.as_str());
    Ok(is_key || is_listed || FRAMING_HEADERS.contains(&header))
}
