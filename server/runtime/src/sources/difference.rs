//! How a held tool differs from what was accepted, part by part.

use aihummer_model::{Difference, HeldTool};
use serde_json::{Value, json};

use super::rows::{Row, Shape, parsed};
use crate::digest;

const DIGEST_CHARS: usize = 16;

impl Row {
    /// Names the very definition that accepting the tool would put in force.
    pub(super) fn seen(&self) -> String {
        let offered = json!([self.offered, self.shape]).to_string();
        format!("{}@{}", self.name, &digest(offered)[..DIGEST_CHARS])
    }

    pub(super) fn held(&self) -> HeldTool {
        let offered = self.offered();
        let (before, after) = match &offered {
            Some(offered) => (self.shape.parts(), offered.parts()),
            None => (json!({}), self.shape.parts()),
        };
        let mut differences = Vec::new();
        compare("", Some(&before), Some(&after), &mut differences);
        HeldTool { name: self.name.clone(), seen: self.seen(), is_new: offered.is_none(), differences }
    }
}

impl Shape {
    fn parts(&self) -> Value {
        let [arguments, mcp, request] =
            [&self.input_schema, &self.mcp_listing, &self.detail].map(|json| parsed::<Value>(json));
        json!({
            "title": self.title,
            "description": self.description,
            "writes": self.read_only == 0,
            "arguments": arguments,
            "mcp": mcp,
            "request": request,
        })
    }
}

fn compare(part: &str, before: Option<&Value>, after: Option<&Value>, found: &mut Vec<Difference>) {
    let is_empty = |value: Option<&Value>| value.is_none_or(|value| *value == "" || *value == json!({}));
    match (before, after) {
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for key in new.keys().chain(old.keys().filter(|key| !new.contains_key(*key))) {
                let inner = if part.is_empty() { key.clone() } else { format!("{part}.{key}") };
                compare(&inner, old.get(key), new.get(key), found);
            }
        }
        _ if before == after || !part.contains('.') && is_empty(before) && is_empty(after) => {}
        _ => {
            let shown = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
            found.push(Difference { part: part.into(), before: before.map(shown), after: after.map(shown) });
        }
    }
}
