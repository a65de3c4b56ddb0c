//! Argument schemas in the subset that OpenAI, Anthropic and Gemini all accept.

use aihummer_model::ArgumentView;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Map, Value, json};

pub(super) fn portable<T: JsonSchema>() -> Map<String, Value> {
    let generator = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let mut schema = reduce(generator.into_generator().into_root_schema_for::<T>().as_value());
    schema.shift_remove("description");
    schema.entry("properties").or_insert_with(|| json!({}));
    schema
}

/// Keeps `type`, `description`, `properties`, `required`, `items` and string `enum`.
fn reduce(node: &Value) -> Map<String, Value> {
    let alternatives = node.get("anyOf").or(node.get("oneOf")).and_then(Value::as_array);
    let mut alternatives = alternatives.into_iter().flatten().filter(|option| option["type"] != "null");
    let mut reduced = alternatives.clone().next().map(reduce).unwrap_or_default();

    if let Some(kind) = one_or_many(&node["type"]).iter().find(|kind| kind.is_string() && *kind != "null") {
        reduced.insert("type".into(), kind.clone());
    }
    if let Some(description) = node["description"].as_str() {
        reduced.insert("description".into(), description.replace('\n', " ").into());
    }
    let mut choices = choices_of(node);
    choices.extend(alternatives.by_ref().flat_map(choices_of));
    if !choices.is_empty() {
        reduced.insert("enum".into(), choices.into());
    }
    if let Some(properties) = node["properties"].as_object() {
        let properties = properties.iter().map(|(name, schema)| (name.clone(), reduce(schema).into()));
        reduced.insert("properties".into(), Value::Object(properties.collect()));
    }
    if let Some(required) = node.get("required") {
        reduced.insert("required".into(), required.clone());
    }
    if let Some(items) = node.get("items") {
        reduced.insert("items".into(), reduce(items).into());
    }
    reduced
}

fn choices_of(node: &Value) -> Vec<Value> {
    let listed = one_or_many(&node["enum"]).iter().chain([&node["const"]]);
    listed.filter(|choice| choice.is_string()).cloned().collect()
}

fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// The top-level arguments of a schema, for forms and the reference.
pub fn arguments_of(schema: &Map<String, Value>) -> Vec<ArgumentView> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let required = schema.get("required").map(one_or_many).unwrap_or_default();
    let properties = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
    properties
        .map(|(name, property)| ArgumentView {
            name: name.clone(),
            kind: text(&property["type"]),
            description: text(&property["description"]),
            required: required.iter().any(|listed| listed == name),
            choices: choices_of(property).iter().map(text).collect(),
        })
        .collect()
}
