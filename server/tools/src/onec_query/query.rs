//! Reading the rows of a set.

use aihummer_runtime::ToolError;
use serde_json::{Value, json};

use super::{
    Arguments,
    base::{Base, not_odata},
    filter,
    schema::{ROWS, Role, Schema, Shape},
};
use crate::web::business::{Window, add_note, read_order};

const EMPTY_VALUES: [&str; 2] = ["00000000-0000-0000-0000-000000000000", "0001-01-01T00:00:00"];
/// What 1C lists although it is not what is usually meant.
const ALSO_LISTED: [(&str, &str); 3] = [
    ("Posted", "Unposted documents are included, unless the filter has Posted eq true."),
    ("IsFolder", "Folders are included, unless the filter has IsFolder eq false."),
    ("Active", "Inactive records are included, unless the filter has Active eq true."),
];

pub(super) type Options = Vec<(&'static str, String)>;

/// A call on a set that exists.
pub(super) struct Query<'a> {
    pub base: &'a Base,
    pub schema: &'a Schema,
    pub set: &'a str,
    pub shape: &'a Shape,
    pub arguments: &'a Arguments,
    pub window: Window,
    pub max_chars: usize,
}

impl Query<'_> {
    pub async fn rows(&self) -> Result<Value, ToolError> {
        let (filter, mut notes) = self.filter()?;
        let mut order = Vec::new();
        for (path, descends) in read_order(self.arguments.order.as_deref())? {
            self.require_value(self.shape, path)?;
            order.push((path, descends));
        }
        // Without the key last, rows that tie would repeat or go missing between pages.
        for key in self.shape.key.iter().filter(|key| !key.ends_with("_Type")) {
            if order.iter().all(|(path, _)| path != key) {
                order.push((key.as_str(), false));
            }
        }
        let order: Vec<_> = order
            .iter()
            .map(|(path, descends)| format!("{path}{}", if *descends { " desc" } else { "" }))
            .collect();

        let mut options = self.selection(self.shape, "**")?;
        options.extend([
            ("$filter", filter),
            ("$orderby", order.join(",")),
            // One more shows whether there are more. Without $top, the whole table would be sent.
            ("$top", (self.window.limit + 1).to_string()),
            ("$skip", self.window.offset.to_string()),
            allowed_only(),
        ]);
        let rows = self.base.rows(self.set, &options).await?;
        let mut page =
            self.window.page("rows", rows.into_iter().map(tidied).collect(), false, self.max_chars);
        let flat = format!("{}{ROWS} has this register's rows one by one.", self.set);
        notes.extend(self.shape.field("RecordSet").map(|_| flat.as_str()));
        notes.into_iter().for_each(|note| add_note(&mut page, note));
        Ok(page)
    }

    /// Through `$count`, as it is not known whether `$inlinecount` makes 1C send every row.
    pub async fn count(&self) -> Result<Value, ToolError> {
        let (filter, notes) = self.filter()?;
        let count =
            self.base.text(&format!("{}/$count", self.set), &[("$filter", filter), allowed_only()]).await?;
        let mut result = json!({ "count": count.trim().parse::<u64>().map_err(|_| not_odata())? });
        notes.into_iter().for_each(|note| add_note(&mut result, note));
        Ok(result)
    }

    pub async fn one(&self) -> Result<Value, ToolError> {
        if self.shape.key != ["Ref_Key"] {
            let key = self.shape.key.join(", ");
            return Err(ToolError::invalid(format!(
                "The key of {} is {key}. Use the action query with a filter.",
                self.set
            )));
        }
        let path = format!("{}(guid'{}')", self.set, self.arguments.key.as_deref().unwrap_or_default());
        Ok(json!({ "row": tidied(self.base.json(&path, &self.selection(self.shape, "")?).await?) }))
    }

    /// `$select`, and the `$expand` that its paths need: either alone expands nothing.
    pub fn selection(&self, shape: &Shape, default: &str) -> Result<Options, ToolError> {
        let (select, mut expand) = (self.arguments.select.as_deref().unwrap_or_default(), Vec::new());
        for path in select.iter().filter(|path| !matches!(path.as_str(), "*" | "**")) {
            if self.schema.field(&[shape], path)?.role == Role::Link {
                return Err(ToolError::invalid(format!(
                    "Select {path}_Key, or a field of that object, such as {path}/Description."
                )));
            }
            if let Some((link, _)) = path.rsplit_once('/')
                && self.schema.field(&[shape], link)?.role == Role::Link
                && !expand.contains(&link)
            {
                expand.push(link);
            }
        }
        let select = if select.is_empty() { default.into() } else { select.join(",") };
        Ok(vec![("$select", select), ("$expand", expand.join(","))])
    }

    pub fn require_value(&self, shape: &Shape, path: &str) -> Result<(), ToolError> {
        match self.schema.field(&[shape], path)?.role {
            Role::Value => Ok(()),
            _ => Err(ToolError::invalid(format!(
                "Rows cannot be ordered by {path}, which is not a single value."
            ))),
        }
    }

    /// With what the reader should know about the rows that it lets through.
    fn filter(&self) -> Result<(String, Vec<&'static str>), ToolError> {
        let given = self.arguments.filter.as_deref().unwrap_or_default().trim();
        let named = filter::check(given, self.schema, &[self.shape])?;
        let is_left_open = |name: &str| {
            self.shape.field(name).is_some_and(|own| !named.iter().any(|field| std::ptr::eq(*field, own)))
        };
        let mut notes: Vec<_> =
            ALSO_LISTED.iter().filter(|(name, _)| is_left_open(name)).map(|(_, note)| *note).collect();
        if !is_left_open("DeletionMark") || self.arguments.include_deleted == Some(true) {
            return Ok((given.into(), notes));
        }
        notes.push("Objects marked for deletion are left out.");
        let kept = "DeletionMark eq false";
        Ok((if given.is_empty() { kept.into() } else { format!("({given}) and {kept}") }, notes))
    }
}

/// Without it, one row that the user may not see fails the whole request.
pub(super) fn allowed_only() -> (&'static str, String) {
    ("allowedOnly", "true".into())
}

/// With null for an empty reference or date, and without the server's own links.
pub(super) fn tidied(mut row: Value) -> Value {
    fn tidy(value: &mut Value) {
        match value {
            Value::String(text) if EMPTY_VALUES.contains(&text.as_str()) => *value = Value::Null,
            Value::Array(items) => items.iter_mut().for_each(tidy),
            Value::Object(fields) => {
                fields.retain(|name, _| !name.starts_with("odata.") && !name.contains('@'));
                fields.values_mut().for_each(tidy);
            }
            _ => {}
        }
    }
    tidy(&mut row);
    row
}
