//! A document's bytes as a JSON value, and the references inside it.

use std::time::{Duration, Instant};

use serde_json::Value;
use serde_saphyr::{budget, options};

use crate::{
    sources::schema::follow_pointer,
    web::{self, body::Body},
};

/// GitHub's API has a tenth of this.
const MAX_VALUES: usize = 3_000_000;
const MAX_DEPTH: usize = 127;
const MAX_REFERENCE_HOPS: usize = 32;
const TIME_LIMIT: Duration = Duration::from_secs(55);

pub(super) struct Document {
    pub root: Value,
    /// Such as `3.1.0`.
    pub version: String,
    deadline: Instant,
}

impl Document {
    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        let deadline = Instant::now() + TIME_LIMIT;
        let body = Body::new(bytes, None);
        if body.is_html() {
            return Err("This is a web page, not an OpenAPI document. Look for a link to openapi.json or \
                        openapi.yaml on it."
                .into());
        }
        let text = body.decode(0);
        if text.warning.is_some() {
            return Err("The document is not UTF-8 text. Save it as UTF-8.".into());
        }
        let root = parse(&text.content)?;
        let version = text_of(&root["openapi"]);
        match version.split('.').take(2).collect::<Vec<_>>()[..] {
            ["3"] | ["3", "0" | "1" | "2"] => Ok(Self { root, version, deadline }),
            _ if root.get("swagger").is_some() => {
                Err("This is a Swagger 2 document. Convert it to OpenAPI 3 first, for instance with \
                     swagger2openapi."
                    .into())
            }
            [""] => Err("This is not an OpenAPI document: it has no `openapi` field.".into()),
            _ => Err(format!("OpenAPI {} cannot be read; 3.0, 3.1 and 3.2 can.", web::excerpt(&version, 20))),
        }
    }

    /// References multiply the work, and the thread that does it cannot be stopped from outside.
    pub fn require_time(&self) -> Result<(), String> {
        match Instant::now() < self.deadline {
            true => Ok(()),
            false => Err("The document takes too long to import. Split it into several.".into()),
        }
    }

    pub fn is_3_0(&self) -> bool {
        self.version == "3" || self.version.starts_with("3.0")
    }

    /// What a `$ref` names. One that leads outside the document is not followed.
    pub fn find(&self, reference: &str) -> Result<&Value, String> {
        self.require_time()?;
        let own_address = self.root["$self"].as_str().unwrap_or_default();
        let local = reference.strip_prefix(own_address).unwrap_or(reference);
        follow_pointer(&self.root, local).ok_or_else(|| {
            let shown = web::excerpt(reference, 200);
            match local.starts_with('#') {
                true => format!("It refers to {shown}, which the document does not have."),
                false => {
                    format!("It refers to {shown}, outside the document. Bundle the document into one file.")
                }
            }
        })
    }

    /// The object itself, or the one at the end of its references.
    pub fn resolve<'a>(&'a self, mut object: &'a Value) -> Result<&'a Value, String> {
        for _ in 0..MAX_REFERENCE_HOPS {
            let Some(reference) = object["$ref"].as_str() else { return Ok(object) };
            object = self.find(reference)?;
        }
        Err("Its references go round in a circle.".into())
    }
}

fn parse(text: &str) -> Result<Value, String> {
    if !text.trim_start().starts_with('{') {
        return parse_yaml(text);
    }
    if text.bytes().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count() > MAX_VALUES {
        return Err(format!(
            "The document is too large: it may hold {} million values.",
            MAX_VALUES / 1_000_000
        ));
    }
    // YAML reads JSON that was edited by hand, with comments and trailing commas.
    serde_json::from_str(text)
        .or_else(|error| parse_yaml(text).map_err(|_| format!("The document is not valid JSON: {error}.")))
}

fn parse_yaml(text: &str) -> Result<Value, String> {
    let options = options! {
        // `NO` is a country, `on` a state and `01234` a postcode.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        allow_numeric_underscores: false,
        non_finite_float_policy: options::NonFiniteFloatPolicy::AsString,
        with_snippet: false,
        budget: budget! {
            max_nodes: MAX_VALUES,
            max_events: 2 * MAX_VALUES,
            max_depth: MAX_DEPTH / 2,
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        format!(
            "The document is not valid YAML, or is past a limit: {}.",
            web::excerpt(&error.to_string(), 300)
        )
    })
}

/// YAML makes a number of whatever looks like one.
pub(super) fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.trim().into(),
        Value::Number(_) | Value::Bool(_) => value.to_string(),
        _ => String::new(),
    }
}

/// The fields of what should be an object.
pub(super) fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Roughly its bytes as text.
pub(super) fn weight(value: &Value) -> usize {
    8 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(fields) => fields.iter().map(|(name, field)| name.len() + weight(field)).sum(),
        _ => 0,
    }
}
