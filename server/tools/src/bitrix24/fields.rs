//! The fields of a kind of record. The portal ignores a name or value that it does not know, so each is checked here.

use aihummer_runtime::{ToolError, did_you_mean};
use jiff::{Timestamp, civil::DateTime};
use serde_json::{Map, Value, json};

use super::portal::plain;
use crate::web::{
    self,
    business::{has_words, is_unset},
};

const NUMERIC: [&str; 7] =
    ["integer", "double", "user", "crm_category", "crm_company", "crm_contact", "crm_lead"];
/// What the older methods and people call a field, folded, and what it may be called here.
const OTHER_NAMES: [(&str, &str); 7] = [
    ("datecreate", "createdTime"),
    ("datemodify", "updatedTime"),
    ("statusid", "stageId"),
    ("phone", "fm"),
    ("email", "fm"),
    ("amount", "opportunity"),
    ("title", "name"),
];

#[derive(Default)]
pub(super) struct Field {
    /// As records come back with it.
    pub name: String,
    /// As it is selected and written.
    pub sent: String,
    pub filtered_as: Option<String>,
    pub ordered_as: Option<String>,
    pub title: String,
    pub kind: String,
    pub required: bool,
    pub read_only: bool,
    /// It is set once, when the record is made.
    pub immutable: bool,
    pub multiple: bool,
    /// The ids and labels of a list's choices.
    pub choices: Vec<(String, String)>,
}

impl Field {
    pub fn new(name: &str, kind: &str, title: &str) -> Self {
        Self {
            name: name.into(),
            sent: name.into(),
            kind: kind.into(),
            title: title.into(),
            ..Self::default()
        }
    }

    pub fn is_custom(&self) -> bool {
        self.sent.starts_with("UF_")
    }

    /// The value as the portal takes it.
    pub fn value(&self, given: &Value) -> Result<Value, ToolError> {
        let text = plain(given);
        let expected = match given {
            Value::Array(items) => return items.iter().map(|item| self.value(item)).collect(),
            Value::Bool(yes) if self.is_switch() => return Ok(if *yes { "Y" } else { "N" }.into()),
            _ if text.is_empty() => return Ok(given.clone()),
            _ if self.kind == "boolean" => match text.as_str() {
                "Y" | "1" => return Ok("Y".into()),
                "N" | "0" => return Ok("N".into()),
                _ => "true or false".into(),
            },
            _ if !self.choices.is_empty() => {
                let by_id = self.choices.iter().find(|(id, _)| *id == text);
                let by_label =
                    || self.choices.iter().find(|(_, label)| label.to_lowercase() == text.to_lowercase());
                if let Some((id, _)) = by_id.or_else(by_label) {
                    return Ok(id.as_str().into());
                }
                let choices: Vec<_> =
                    self.choices.iter().map(|(id, label)| format!("{id} ({label})")).collect();
                format!("one of {}", web::excerpt(&choices.join(", "), 600))
            }
            _ if NUMERIC.contains(&self.kind.as_str()) && !text.parse().is_ok_and(f64::is_finite) => {
                if self.kind == "double" { "a number" } else { "a number or a numeric id" }.into()
            }
            _ if matches!(self.kind.as_str(), "date" | "datetime") && !is_date(&text) => DATE_SHAPE.into(),
            Value::Object(_) | Value::Bool(_) if matches!(self.kind.as_str(), "string" | "text") => {
                "text".into()
            }
            _ => return Ok(given.clone()),
        };
        Err(ToolError::invalid(format!("{} takes {expected}, not {:?}.", self.name, web::excerpt(&text, 80))))
    }

    fn is_switch(&self) -> bool {
        self.kind == "boolean" || self.choices.iter().any(|(id, _)| id == "Y")
    }

    fn describe(&self) -> Value {
        let choices: Map<_, _> =
            self.choices.iter().map(|(id, label)| (id.clone(), label.as_str().into())).collect();
        without_unset(json!({
            "name": self.name,
            "title": self.title,
            "type": self.kind,
            "required": self.required,
            "read_only": self.read_only,
            "multiple": self.multiple,
            "choices": choices,
        }))
    }
}

pub(super) struct Fields {
    pub noun: &'static str,
    pub all: Vec<Field>,
}

impl Fields {
    /// Takes `STAGE_ID` for `stageId` too, as the portal's own methods differ in this.
    pub fn find(&self, typed: &str) -> Result<&Field, ToolError> {
        if let Some(field) = self.named(typed) {
            return Ok(field);
        }
        let folded = fold(typed);
        if let [field] = self.all.iter().filter(|field| fold(&field.name) == folded).collect::<Vec<_>>()[..] {
            return Ok(field);
        }
        let renamed =
            OTHER_NAMES.iter().find(|(other, _)| *other == folded).and_then(|(_, name)| self.named(name));
        let hint = match renamed.or_else(|| self.all.iter().find(|field| fold(&field.title) == folded)) {
            Some(field) => format!(" Did you mean {}?", field.name),
            None => did_you_mean(&folded, self.all.iter().map(|field| field.name.as_str())),
        };
        let (noun, typed) = (self.noun, web::excerpt(typed, 80));
        Err(ToolError::invalid(format!(
            "This portal's {noun} has no field {typed:?}.{hint} The action `fields` lists them."
        )))
    }

    pub fn named(&self, name: &str) -> Option<&Field> {
        self.all.iter().find(|field| field.name == name)
    }

    pub fn describe(&self, query: Option<&str>) -> Vec<Value> {
        let found =
            self.all.iter().filter(|field| has_words(&format!("{} {}", field.name, field.title), query));
        found.map(Field::describe).collect()
    }

    /// Each field that a write sets, with its value as it is sent.
    pub fn values(
        &self,
        given: &Map<String, Value>,
        is_new: bool,
    ) -> Result<Vec<(&Field, Value)>, ToolError> {
        let mut values: Vec<(&Field, Value)> = Vec::new();
        for (name, value) in given {
            let field = self.find(name)?;
            let problem = if field.read_only || field.immutable && !is_new {
                "cannot be changed, and the portal would ignore it"
            } else if values.iter().any(|(other, _)| other.name == field.name) {
                "is given twice"
            } else if value.is_array() && !field.multiple && !field.is_custom() {
                "takes one value, not a list"
            } else {
                let value = field.value(value)?;
                let is_lone = field.multiple && !value.is_array() && !is_unset(&value);
                values.push((field, if is_lone { json!([value]) } else { value }));
                continue;
            };
            return Err(ToolError::invalid(format!("{} {problem}.", field.name)));
        }
        let is_given =
            |field: &Field| values.iter().any(|(given, value)| given.name == field.name && !is_unset(value));
        let missing = self.all.iter().filter(|field| is_new && field.required && !is_given(field));
        let missing: Vec<_> = missing.map(|field| format!("{} ({})", field.name, field.title)).collect();
        if !missing.is_empty() {
            return Err(ToolError::invalid(format!(
                "A new {} needs {} in `fields`.",
                self.noun,
                missing.join(", ")
            )));
        }
        Ok(values)
    }
}

pub(super) const DATE_SHAPE: &str = "an ISO 8601 date, such as 2027-01-15 or 2027-01-15T14:30:00+03:00";

pub(super) fn is_date(text: &str) -> bool {
    text.get(4..5) == Some("-") && (text.parse::<DateTime>().is_ok() || text.parse::<Timestamp>().is_ok())
}

/// The portal writes an unset value as null, "", false or [], and most of a record is unset.
pub(super) fn without_unset(mut record: Value) -> Value {
    if let Some(fields) = record.as_object_mut() {
        fields.retain(|_, value| !is_unset(value));
    }
    record
}

fn fold(name: &str) -> String {
    name.trim().to_lowercase().replace('_', "")
}
