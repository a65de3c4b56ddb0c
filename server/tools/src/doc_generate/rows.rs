//! The `rows` argument: an array, or a string that holds one, which is how a large table comes through the doors.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

pub(super) enum Rows<'a> {
    Parsed(&'a [Value]),
    Unparsed(Vec<&'a RawValue>),
}

impl<'a> Rows<'a> {
    pub fn of(given: &'a Value) -> Option<Self> {
        match given {
            Value::Array(rows) => Some(Self::Parsed(rows)),
            Value::String(json) => serde_json::from_str(json).ok().map(Self::Unparsed),
            _ => None,
        }
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Parsed(rows) => rows.len(),
            Self::Unparsed(rows) => rows.len(),
        }
    }

    pub fn get(&self, index: usize) -> Result<Cow<'a, Value>, String> {
        match self {
            Self::Parsed(rows) => Ok(Cow::Borrowed(&rows[index])),
            Self::Unparsed(rows) => serde_json::from_str(rows[index].get())
                .map(Cow::Owned)
                .map_err(|error| format!("rows[{index}] is not valid JSON: {error}")),
        }
    }
}

/// The arrays among a call's arguments that its tool also takes as strings, as parts of that very text.
pub fn bulk_of<'a>(tool: &str, arguments: &'a str) -> Vec<&'a str> {
    #[derive(Deserialize)]
    struct Table<'a> {
        #[serde(borrow)]
        rows: Option<&'a RawValue>,
        #[serde(borrow)]
        sheets: Option<&'a RawValue>,
    }
    let read = (tool == super::NAME).then(|| serde_json::from_str::<Table>(arguments));
    let Some(Ok(whole)) = read else { return Vec::new() };
    let sheets: Vec<Table> =
        whole.sheets.and_then(|sheets| serde_json::from_str(sheets.get()).ok()).unwrap_or_default();
    let rows = sheets.iter().chain([&whole]).filter_map(|table| table.rows).map(RawValue::get);
    rows.filter(|json| json.starts_with('[')).collect()
}
