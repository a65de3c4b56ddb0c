//! A document's schemas as plain JSON Schema 2020-12 that stands alone. A keyword with a value that has no
//! meaning, such as `required: true`, is left out: such slips are common, and the server checks too.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::document::{Document, fields, weight};
use crate::sources::schema::{Holds, holds, one_or_many};

/// In some APIs everything refers to everything. Past this many, the farthest schemas are left to the server.
const MAX_DEFINITIONS: usize = 500;
/// Many references may name the same large schema, each spelt in its own way.
const MAX_BYTES: usize = 16 << 20;
const TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];
const ANNOTATIONS: [&str; 4] = ["description", "title", "default", "deprecated"];

/// The schemas of one operation.
pub(super) struct Bundle<'a> {
    document: &'a Document,
    /// What they refer to, nearest first. A position is its name in `$defs`.
    referred: Vec<&'a Value>,
    positions: HashMap<&'a str, usize>,
    bytes: usize,
}

impl<'a> Bundle<'a> {
    pub fn new(document: &'a Document) -> Self {
        Self { document, referred: Vec::new(), positions: HashMap::new(), bytes: 0 }
    }

    /// The `$defs` of all that was converted.
    pub fn definitions(mut self) -> Result<Map<String, Value>, String> {
        let mut definitions = Map::new();
        while let Some(&schema) = self.referred.get(definitions.len()) {
            let converted =
                if definitions.len() < MAX_DEFINITIONS { self.convert(schema)? } else { json!({}) };
            definitions.insert(definitions.len().to_string(), converted);
        }
        Ok(definitions)
    }

    pub fn convert(&mut self, schema: &'a Value) -> Result<Value, String> {
        self.bytes += weight(schema);
        if self.bytes > MAX_BYTES {
            return Err(format!("Its schemas are larger than {} MB.", MAX_BYTES >> 20));
        }
        self.convert_part(schema)
    }

    fn convert_part(&mut self, schema: &'a Value) -> Result<Value, String> {
        if schema.is_boolean() {
            return Ok(schema.clone());
        }
        let mut converted = Map::new();
        let is_only_reference = self.document.is_3_0() && schema["$ref"].is_string();
        for (keyword, value) in fields(schema) {
            if !is_only_reference || matches!(keyword.as_str(), "$ref" | "description") {
                converted.extend(self.keyword(keyword, value)?.map(|value| (keyword.clone(), value)));
            }
        }
        let mut converted = Value::Object(converted);
        self.leave_out_read_only(schema, &mut converted);
        translate(schema, &mut converted);
        Ok(match schema["nullable"] == true {
            true => json!({"anyOf": [converted, {"type": "null"}]}),
            false => converted,
        })
    }

    fn keyword(&mut self, keyword: &str, value: &'a Value) -> Result<Option<Value>, String> {
        let is_list = matches!(keyword, "allOf" | "anyOf" | "oneOf" | "prefixItems");
        Ok(Some(match (holds(keyword), value) {
            (Some(Holds::ByName), Value::Object(named)) if keyword != "dependencies" => {
                let each = named.iter().map(|(name, schema)| Ok((name.clone(), self.convert_part(schema)?)));
                Value::Object(each.collect::<Result<_, String>>()?)
            }
            (Some(Holds::Schemas), Value::Array(listed)) if is_list && !listed.is_empty() => {
                listed.iter().map(|schema| self.convert_part(schema)).collect::<Result<_, _>>()?
            }
            (Some(Holds::Schemas), Value::Object(_) | Value::Bool(_)) if !is_list => {
                self.convert_part(value)?
            }
            (None, Value::String(reference)) if keyword == "$ref" => {
                let schema = self.document.find(reference)?;
                let position = *self.positions.entry(reference).or_insert_with(|| {
                    self.referred.push(schema);
                    self.referred.len() - 1
                });
                format!("#/$defs/{position}").into()
            }
            _ => return Ok(plain_keyword(keyword, value)),
        }))
    }

    /// What only the server writes is neither asked for nor shown.
    fn leave_out_read_only(&self, schema: &Value, converted: &mut Value) {
        let is_read_only = |property: &Value| {
            property["readOnly"] == true
                || self.document.resolve(property).is_ok_and(|it| it["readOnly"] == true)
        };
        for (name, _) in fields(&schema["properties"]).filter(|(_, property)| is_read_only(property)) {
            converted["properties"][name] = json!({"readOnly": true});
        }
        let Some(Value::Array(required)) = converted.get_mut("required") else { return };
        let parts = one_or_many(&schema["allOf"]).iter().filter_map(|part| self.document.resolve(part).ok());
        let owners: Vec<&Value> = parts.take(100).chain([schema]).collect();
        required.retain(|name| {
            !owners.iter().any(|owner| is_read_only(&owner["properties"][name.as_str().unwrap_or_default()]))
        });
    }
}

fn plain_keyword(keyword: &str, value: &Value) -> Option<Value> {
    let is_sound = match keyword {
        "type" => return distinct(one_or_many(value), |name| TYPES.contains(&name)),
        "required" => return distinct(value.as_array()?, |_| true),
        "description" | "title" | "format" | "pattern" => value.is_string(),
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
        "multipleOf" => value.as_f64().is_some_and(|factor| factor > 0.0),
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties"
        | "minContains" | "maxContains" => value.is_u64(),
        "uniqueItems" | "deprecated" => value.is_boolean(),
        "enum" => value.as_array().is_some_and(|choices| !choices.is_empty()),
        "dependentRequired" => value.as_object()?.values().all(Value::is_array),
        "const" | "default" => true,
        _ => false,
    };
    is_sound.then(|| value.clone())
}

fn distinct(listed: &[Value], is_sound: impl Fn(&str) -> bool) -> Option<Value> {
    let mut seen = std::collections::HashSet::new();
    let names = listed.iter().filter_map(Value::as_str).filter(|name| is_sound(name) && seen.insert(*name));
    Some(names.collect::<Value>()).filter(|names| names.get(0).is_some())
}

/// What OpenAPI says in its own way.
fn translate(schema: &Value, converted: &mut Value) {
    let Some(keywords) = converted.as_object_mut() else { return };
    for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if schema[flag] == true
            && let Some(limit) = keywords.shift_remove(bound)
        {
            keywords.insert(flag.into(), limit);
        }
    }
    // The discriminator picks the form, so several may fit.
    if schema["discriminator"].is_object()
        && !keywords.contains_key("anyOf")
        && let Some(forms) = keywords.shift_remove("oneOf")
    {
        keywords.insert("anyOf".into(), forms);
    }
    if schema["type"] == "string"
        && let Some(Value::Array(choices)) = keywords.get_mut("enum")
    {
        let unquoted = choices.iter_mut().filter(|choice| choice.is_number() || choice.is_boolean());
        unquoted.for_each(|choice| *choice = choice.to_string().into());
    }
}

/// Without what only a reader needs, as a stored schema is read at every start.
pub(super) fn strip_annotations(schema: &mut Value) {
    if let Value::Array(listed) = schema {
        return listed.iter_mut().for_each(strip_annotations);
    }
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|keyword, _| !ANNOTATIONS.contains(&keyword.as_str()));
    for (keyword, value) in keywords {
        match (holds(keyword), value) {
            (Some(Holds::Schemas), value) => strip_annotations(value),
            (held, Value::Object(named)) if held.is_some() || keyword == "$defs" => {
                named.values_mut().for_each(strip_annotations);
            }
            _ => {}
        }
    }
}
