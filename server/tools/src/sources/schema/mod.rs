//! An imported tool's arguments: advertised in the subset that every provider takes, and validated
//! against the schema as its author wrote it.

mod effort;
mod errors;
mod names;
mod shape;
#[cfg(test)]
mod tests;

use std::{borrow::Cow, sync::LazyLock};

use aihummer_runtime::ToolError;
use jsonschema::ValidationError;
use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::{Map, Value, json};

use self::{names::Names, shape::Shape};
use crate::web;

/// An object with only `type`, `description`, `properties`, `required`, `items` and string `enum`, of a
/// bounded size. A property whose name some provider refuses is respelt.
pub(super) fn portable(schema: &Value) -> Map<String, Value> {
    let shape = Shape::of(schema);
    shape.root_schema(&Names::of(&shape))
}

pub(super) struct Validator {
    /// The schema, if the work of checking against it must be counted first.
    costly: Option<Value>,
    compiled: jsonschema::Validator,
    shape: Shape,
    names: Names,
}

impl Validator {
    /// JSON Schema of any draft, 2020-12 unless it says otherwise. No external `$ref` is read.
    pub fn new(schema: &Value) -> Result<Self, String> {
        let mut schema = schema.clone();
        let compiled = build(&schema).or_else(|_| {
            drop_foreign_patterns(&mut schema);
            build(&schema)
        });
        let compiled = compiled
            .map_err(|error| format!("its schema is faulty: {}", web::excerpt(&error.to_string(), 300)))?;
        let shape = Shape::of(&schema);
        Ok(Self {
            names: Names::of(&shape),
            shape,
            costly: Some(schema).filter(effort::needs_counting),
            compiled,
        })
    }

    /// The arguments to send on, if they are valid: those that [`portable`] respelt have their own names again.
    pub fn accept<'a>(&self, arguments: &'a Value) -> Result<Cow<'a, Value>, ToolError> {
        let Self { costly, compiled, shape, names } = self;
        let invalid = |problem| ToolError::invalid(format!("Bad arguments: {problem}."));
        let mut arguments = Cow::Borrowed(arguments);
        if names.any_respelt()
            || arguments.as_object().is_some_and(|given| given.values().any(Value::is_null))
        {
            names.restore(arguments.to_mut(), shape).map_err(invalid)?;
            shape.drop_forbidden_nulls(arguments.to_mut());
        }
        if let Some(schema) = costly {
            effort::require_bounded(schema, &arguments).map_err(invalid)?;
        }
        match compiled.is_valid(&arguments) {
            true => Ok(arguments),
            false => Err(invalid(errors::describe(compiled.iter_errors(&arguments), shape, names))),
        }
    }
}

/// Formats are left to the server, as their meanings differ from one to the next.
fn build(schema: &Value) -> Result<jsonschema::Validator, ValidationError<'static>> {
    jsonschema::options().offline().should_validate_formats(false).build(schema)
}

/// Authors write patterns in their server's own dialect. One that cannot be read here is left to it.
fn drop_foreign_patterns(node: &mut Value) {
    match node {
        Value::Object(keywords) => {
            if let Some(Value::String(pattern)) = keywords.get("pattern")
                && build(&json!({ "pattern": pattern })).is_err()
            {
                keywords.shift_remove("pattern");
            }
            keywords.values_mut().for_each(drop_foreign_patterns);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_foreign_patterns),
        _ => {}
    }
}

/// A description on one line, with `[words](address)` as its words: addresses would take most of its room.
pub(super) fn brief(markdown: &str, max_chars: usize) -> String {
    static LINK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[([^\[\]]*)\]\([^()\s]*\)").expect("the pattern is valid"));
    web::excerpt(&LINK.replace_all(start_of(markdown), "$1"), max_chars)
}

/// As much as any excerpt needs. References may have one text read thousands of times.
fn start_of(text: &str) -> &str {
    &text[..text.floor_char_boundary(8_000)]
}

/// What a `$ref` such as `#/components/schemas/Pet` names in its own document.
pub(super) fn follow_pointer<'a>(document: &'a Value, reference: &str) -> Option<&'a Value> {
    document.pointer(&percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?)
}

/// How a keyword holds schemas.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holds {
    /// One, or a list.
    Schemas,
    ByName,
}

pub(super) fn holds(keyword: &str) -> Option<Holds> {
    match keyword {
        "properties" | "patternProperties" | "dependentSchemas" | "dependencies" => Some(Holds::ByName),
        "allOf"
        | "anyOf"
        | "oneOf"
        | "not"
        | "if"
        | "then"
        | "else"
        | "items"
        | "prefixItems"
        | "additionalItems"
        | "unevaluatedItems"
        | "contains"
        | "additionalProperties"
        | "unevaluatedProperties"
        | "propertyNames" => Some(Holds::Schemas),
        _ => None,
    }
}

fn held<'a>(keyword: &str, value: &'a Value) -> impl Iterator<Item = &'a Value> + use<'a> {
    let holds = holds(keyword);
    let by_name = value.as_object().filter(|_| holds == Some(Holds::ByName));
    let listed = if holds == Some(Holds::Schemas) { one_or_many(value) } else { &[] };
    by_name.into_iter().flat_map(Map::values).chain(listed)
}

pub(super) fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}
