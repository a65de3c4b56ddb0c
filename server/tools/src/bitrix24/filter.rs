//! One way to write a filter, put as each family of methods wants it.

use aihummer_runtime::ToolError;
use serde_json::{Map, Value};

use super::{
    fields::{Field, Fields},
    portal::plain,
};
use crate::web;

const OPERATORS: [&str; 12] = ["", "=", "!", "!=", ">", ">=", "<", "<=", "@", "!@", "%", "=%"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Crm,
    /// It has no groups, and fewer operators.
    Tasks,
}

pub(super) fn translate(
    given: &Map<String, Value>,
    fields: &Fields,
    dialect: Dialect,
) -> Result<Map<String, Value>, ToolError> {
    let mut filter = Map::new();
    for (key, value) in given {
        let is_logic = key.eq_ignore_ascii_case("logic");
        let (sent, value) = match value {
            _ if dialect == Dialect::Tasks && (is_logic || value.is_object()) => {
                return Err(ToolError::invalid(
                    "A filter of tasks is flat, as in {\">=deadline\": \"2027-01-15\"}: all of its conditions must hold.",
                ));
            }
            _ if is_logic => match plain(value).to_uppercase() {
                logic if logic == "OR" || logic == "AND" => ("logic".into(), logic.into()),
                _ => return Err(ToolError::invalid("logic must be AND or OR.")),
            },
            Value::Object(group) if key.parse::<u32>().is_ok() && !group.is_empty() => {
                (key.clone(), translate(group, fields, dialect)?.into())
            }
            _ => condition(key, value, fields, dialect)?,
        };
        if filter.insert(sent, value).is_some() {
            return Err(ToolError::invalid(format!("The filter has the condition {key:?} twice.")));
        }
    }
    Ok(filter)
}

fn condition(
    key: &str,
    value: &Value,
    fields: &Fields,
    dialect: Dialect,
) -> Result<(String, Value), ToolError> {
    let (operator, name) = key.split_at(key.find(char::is_alphanumeric).unwrap_or(0));
    let (operator, field) = (operator.trim(), fields.find(name)?);
    let refuse = |problem: &str| {
        Err(ToolError::invalid(format!("The filter's {:?} {problem}.", web::excerpt(key, 80))))
    };
    let Some(sent) = &field.filtered_as else {
        let usable =
            fields.all.iter().filter(|field| field.filtered_as.is_some()).map(|field| field.name.as_str());
        let usable = web::excerpt(&usable.collect::<Vec<_>>().join(", "), 600);
        return refuse(&format!("is a field that the portal cannot filter by. These can be used: {usable}"));
    };
    if !OPERATORS.contains(&operator) {
        return refuse(&format!(
            "has an unknown operator. Put one of these before the name:{}",
            OPERATORS.join(" ")
        ));
    }
    if value.is_object() {
        return refuse("takes a plain value. The operator goes before the name, as in \">=id\"");
    }
    if value.as_array().is_some_and(Vec::is_empty) {
        return refuse("has an empty list, which the portal would ignore");
    }
    if dialect == Dialect::Tasks && plain(value).is_empty() && field.kind != "datetime" {
        return refuse("has no value, so the portal would ignore it");
    }
    let value = if operator.contains('%') { value.clone() } else { as_filtered(field.value(value)?, field) };
    let (operator, value) = match (dialect, operator) {
        (Dialect::Crm, "!") => ("!=", value),
        (Dialect::Crm, _) => (operator, value),
        (Dialect::Tasks, "=" | "@") => ("", value),
        (Dialect::Tasks, "!=" | "!@") => ("!", value),
        (Dialect::Tasks, "%" | "=%") if sent != "TITLE" => {
            return refuse("cannot be matched in part: only a task's title can");
        }
        (Dialect::Tasks, "%") => ("", format!("%{}%", plain(&value)).into()),
        (Dialect::Tasks, "=%") => ("", value),
        (Dialect::Tasks, _) => (operator, value),
    };
    Ok((format!("{operator}{sent}"), value))
}

/// A custom yes or no is read and written as Y or N, but filtered as 1 or 0.
fn as_filtered(value: Value, field: &Field) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(|item| as_filtered(item, field)).collect(),
        Value::String(text) if field.is_custom() && field.kind == "boolean" => u8::from(text == "Y").into(),
        other => other,
    }
}
