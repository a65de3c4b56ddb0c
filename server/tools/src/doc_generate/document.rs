//! The arguments of `doc_generate`. They are read straight from the call's JSON, as a copy of a million values would
//! take more memory than all the rest of the work.

use std::collections::HashSet;

use aihummer_runtime::did_you_mean;
use serde_json::{Map, Value, json};

use super::sheet::{MAX_CELLS, Sheet, quoted};

const MAX_SHEETS: usize = 100;
const ARGUMENTS: [&str; 7] = ["format", "columns", "rows", "types", "sheets", "name", "delimiter"];
const OF_A_SHEET: [&str; 4] = ["name", "columns", "rows", "types"];

pub(super) struct Document {
    pub format: Format,
    pub file_name: String,
    /// One, unless it is XLSX.
    pub sheets: Vec<Sheet>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Delimited(u8),
    Xlsx,
}

impl Format {
    pub fn extension_and_media_type(self) -> (&'static str, &'static str) {
        match self {
            Self::Delimited(b'\t') => ("tsv", "text/tab-separated-values; charset=utf-8"),
            Self::Delimited(_) => ("csv", "text/csv; charset=utf-8"),
            Self::Xlsx => ("xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
        }
    }
}

/// Providers take only one type for a cell, so the description has to tell the rest.
pub(super) fn schema() -> Map<String, Value> {
    let list = |description: &str, items: Value| json!({"type": "array", "description": description, "items": items});
    let text = |description: &str| json!({"type": "string", "description": description});
    let columns = list("The header's names. Objects as rows need none.", json!({"type": "string"}));
    let rows = list(
        "Each row is an array in the order of the columns, or an object keyed by their names. A value may be a \
         string, a number, a boolean or null.",
        json!({"type": "array", "items": {"type": "string"}}),
    );
    let types = list(
        "One for each column. Use number for numbers that you send as strings. With auto, the default, a string \
         stays text unless it is an ISO date such as 2024-01-31.",
        json!({"type": "string", "enum": ["auto", "text", "number", "date"]}),
    );
    let sheet = json!({
        "type": "object",
        "properties": {"name": text("At most 31 characters."), "columns": columns, "rows": rows, "types": types},
        "required": ["rows"],
    });
    let properties = json!({
        "format": {"type": "string", "description": "Prefer xlsx for people.", "enum": ["xlsx", "csv", "tsv"]},
        "columns": columns,
        "rows": rows,
        "types": types,
        "sheets": list("Several sheets of an xlsx file, instead of columns and rows.", sheet),
        "name": text("The file's name."),
        "delimiter": {
            "type": "string",
            "description": "For csv. Russian and most European Excel expects ; which also gives decimal commas.",
            "enum": [",", ";"],
        },
    });
    let schema = [("type", json!("object")), ("properties", properties), ("required", json!(["format"]))];
    schema.into_iter().map(|(key, value)| (key.into(), value)).collect()
}

impl Document {
    pub fn read(arguments: &Value) -> Result<Self, String> {
        let given = fields(arguments, &ARGUMENTS)?;
        let format = text(given, "format")?.map(|format| format.trim_matches([' ', '.']).to_lowercase());
        let format = match (format.as_deref(), text(given, "delimiter")?) {
            (Some("xlsx"), _) => Format::Xlsx,
            (Some("tsv"), _) => Format::Delimited(b'\t'),
            (Some("csv"), None | Some(",")) => Format::Delimited(b','),
            (Some("csv"), Some(";")) => Format::Delimited(b';'),
            (Some("csv"), _) => {
                return Err("delimiter must be a comma or a semicolon. For tabs, use tsv".into());
            }
            _ => return Err("format must be xlsx, csv or tsv".into()),
        };
        let ending = format!(".{}", format.extension_and_media_type().0);
        let name = text(given, "name")?.unwrap_or("table");
        let file_name =
            if name.to_lowercase().ends_with(&ending) { name.into() } else { [name, &ending].concat() };

        let mut room = MAX_CELLS;
        let has = |name: &str| given.get(name).is_some_and(|value| *value != json!([]) && value != "[]");
        let sheets = match given.get("sheets").filter(|_| has("sheets")) {
            None => vec![Sheet::read("Sheet1".into(), given, &mut room)?],
            Some(_) if ["columns", "rows", "types"].into_iter().any(has) => {
                return Err("give either sheets, or columns and rows".into());
            }
            Some(Value::Array(sheets)) if sheets.len() > 1 && format != Format::Xlsx => {
                return Err("only xlsx has several sheets. Use it, or make a file for each".into());
            }
            Some(Value::Array(sheets)) if sheets.len() <= MAX_SHEETS => {
                let mut taken = HashSet::new();
                let mut read = |index: usize, sheet: &Value| {
                    let given = fields(sheet, &OF_A_SHEET)?;
                    let name =
                        text(given, "name")?.map_or_else(|| format!("Sheet{}", index + 1), String::from);
                    check_sheet_name(&name, &mut taken)?;
                    Sheet::read(name, given, &mut room)
                };
                (sheets.iter().enumerate())
                    .map(|(index, sheet)| {
                        read(index, sheet).map_err(|why| format!("in sheets[{index}], {why}"))
                    })
                    .collect::<Result<_, _>>()?
            }
            Some(_) => return Err(format!("sheets must be an array of at most {MAX_SHEETS} objects")),
        };
        Ok(Self { format, file_name, sheets })
    }
}

/// A misspelt optional field would otherwise be dropped in silence.
fn fields<'a>(value: &'a Value, known: &[&str]) -> Result<&'a Map<String, Value>, String> {
    let given = value.as_object().ok_or_else(|| format!("expected an object with {}", known.join(", ")))?;
    let Some(unknown) = given.keys().find(|name| !known.contains(&name.as_str())) else { return Ok(given) };
    let hint = did_you_mean(unknown, known.iter().copied());
    Err(format!("there is no {}.{hint} It takes: {}", quoted(unknown), known.join(", ")))
}

fn text<'a>(given: &'a Map<String, Value>, name: &str) -> Result<Option<&'a str>, String> {
    match given.get(name) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => Ok(Some(text.trim()).filter(|text| !text.is_empty())),
        Some(_) => Err(format!("{name} must be a string")),
    }
}

fn check_sheet_name(name: &str, taken: &mut HashSet<String>) -> Result<(), String> {
    let problem =
        if rust_xlsxwriter::utility::check_sheet_name(name).is_err() || name.contains(char::is_control) {
            "can have at most 31 characters, none of [ ] : * ? / \\ and no apostrophe at either end"
        } else if name.eq_ignore_ascii_case("history") {
            "is reserved by Excel. Choose another"
        } else if !taken.insert(name.to_lowercase()) {
            "is that of an earlier sheet, letter case aside"
        } else {
            return Ok(());
        };
    Err(format!("the name {} {problem}", quoted(name)))
}
