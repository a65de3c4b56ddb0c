//! Takes rows as they arrive, until the result or its file is full.

use std::{borrow::Cow, sync::Arc};

use aihummer_runtime::{CallContext, Settings, ToolError};
use serde_json::{Value, json};

use super::{
    dsn::Engine,
    values::{Cell, Shape},
};
use crate::{
    defuse_formulas,
    web::{join_notes, without_nulls},
};

const ROWS_BESIDE_A_FILE: usize = 10;

#[derive(Clone, Copy)]
pub(super) struct Room {
    pub rows: usize,
    pub chars: usize,
    /// If the rows are to be saved.
    pub file_bytes: Option<usize>,
}

pub(super) struct Rows {
    /// What is left of it for the rows that are shown.
    room: Room,
    settings: Arc<Settings>,
    columns: Vec<String>,
    types: Vec<String>,
    shown: Vec<Value>,
    csv: String,
    count: usize,
    /// Cells of the file that got an apostrophe.
    defused: usize,
    has_more: bool,
    has_cut_values: bool,
    /// The zone of times that do not state theirs.
    pub time_zone: Option<String>,
    pub warning: Option<String>,
}

impl Rows {
    pub fn new(mut room: Room, settings: Arc<Settings>) -> Self {
        if room.file_bytes.is_some() {
            room.rows = room.rows.min(ROWS_BESIDE_A_FILE);
        }
        Self {
            room,
            settings,
            columns: Vec::new(),
            types: Vec::new(),
            shown: Vec::new(),
            csv: String::new(),
            count: 0,
            defused: 0,
            has_more: false,
            has_cut_values: false,
            time_zone: None,
            warning: None,
        }
    }

    /// How many rows to ask for, with one to tell whether there are more. A file takes any number.
    pub fn wanted(&self) -> Option<usize> {
        self.room.file_bytes.is_none().then_some(self.room.rows + 1)
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Takes each column's name and type.
    pub fn start(&mut self, columns: impl Iterator<Item = (String, String)>) {
        (self.columns, self.types) = columns.unzip();
        let heading: usize =
            self.columns.iter().chain(&self.types).map(|text| text.chars().count() + 3).sum();
        self.room.chars -= heading.min(self.room.chars / 2);
        if self.room.file_bytes.is_some() {
            let names: Vec<Cell> =
                self.columns.iter().map(|name| Some((&Shape::Text, name.into()))).collect();
            self.defused += write_line(&mut self.csv, &names);
        }
    }

    /// False if the row was not taken, and no further one will be.
    pub fn push(&mut self, row: &[Cell]) -> bool {
        let row = masked(row, &self.settings);
        let is_taken = match self.room.file_bytes {
            None => self.show(&row),
            Some(most) => {
                let before = self.csv.len();
                let defused = write_line(&mut self.csv, &row);
                let fits = self.csv.len() <= most;
                if fits {
                    self.defused += defused;
                    self.show(&row);
                } else {
                    self.csv.truncate(before);
                }
                fits
            }
        };
        self.count += usize::from(is_taken);
        self.has_more = !is_taken;
        is_taken
    }

    /// A row is shown whole or not at all, unless even the first is too long.
    fn show(&mut self, row: &[Cell]) -> bool {
        if self.room.rows == 0 {
            return false;
        }
        let length = |cell: &Cell| cell.as_ref().map_or(2, |(_, text)| text.chars().count());
        let chars = 2 + row.iter().map(|cell| length(cell) + 3).sum::<usize>();
        let fits = chars <= self.room.chars;
        if !fits && !self.shown.is_empty() {
            self.room.rows = 0;
            return false;
        }
        let share =
            if fits { usize::MAX } else { fair_share(row.iter().map(length).collect(), self.room.chars) };
        let values = row.iter().map(|cell| match cell {
            None => Value::Null,
            Some((_, text)) if !fits && length(cell) > share => {
                self.has_cut_values = true;
                text.chars().take(share).chain(['…']).collect::<String>().into()
            }
            Some((shape, text)) => shape.read(text),
        });
        let values = values.collect();
        self.shown.push(values);
        self.room.chars = self.room.chars.saturating_sub(chars);
        self.room.rows -= 1;
        true
    }

    pub async fn into_result(self, engine: Engine, context: &CallContext) -> Result<Value, ToolError> {
        let (count, shown) = (self.count, self.shown.len());
        let file = match self.room.file_bytes {
            Some(_) => Some(context.store_file("query.csv", "text/csv", self.csv.into_bytes()).await?),
            None => None,
        };
        let about_rows = match (&file, self.has_more) {
            (None, false) => None,
            (None, true) => Some(format!(
                "Cut short after {count} rows. Aggregate or filter, go on with ORDER BY, LIMIT and OFFSET, or set \
                 save_csv to get every row as a file."
            )),
            (Some(_), false) => Some(format!("The file holds all {count} rows; {shown} are shown here.")),
            (Some(_), true) => Some(format!(
                "The file is INCOMPLETE: it reached its size limit after {count} rows. Select fewer columns, or \
                 go on with ORDER BY, LIMIT and OFFSET."
            )),
        };
        let about_values = self.has_cut_values.then(|| {
            "Long values are cut short here, at the …. Read them in parts with substr, or from the file of save_csv."
                .to_owned()
        });
        let about_formulas = (self.defused > 0).then(|| {
            format!(
                "Cells of the file that got an apostrophe, so that no spreadsheet takes them for formulas: {}.",
                self.defused
            )
        });
        let mut result = json!({
            "columns": self.columns,
            "types": self.types,
            "rows": [],
            "row_count": count,
            "truncated": self.has_more || self.has_cut_values && file.is_none(),
            "dialect": engine.to_string(),
            "time_zone": self.time_zone,
            "file": file,
            "note": join_notes([about_rows, about_values, about_formulas, self.warning]),
        });
        // `json!` would copy them.
        result["rows"] = self.shown.into();
        Ok(without_nulls(result))
    }
}

/// A secret would no longer be recognised once it is cut short, or quoted in a file.
fn masked<'r, 'c>(row: &'r [Cell<'c>], settings: &Settings) -> Cow<'r, [Cell<'c>]> {
    let mut safe = Cow::Borrowed(row);
    for (at, cell) in row.iter().enumerate() {
        let (shape, text) = match cell {
            None | Some((Shape::Integer | Shape::Float, _)) => continue,
            Some((shape, text)) => (*shape, text),
        };
        if let Some(text) = settings.masked(text) {
            safe.to_mut()[at] = Some((shape, Cow::Owned(text)));
        }
    }
    safe
}

/// The length to which the longest values must be cut for all to fit. Numbers and dates are never cut.
fn fair_share(mut lengths: Vec<usize>, mut room: usize) -> usize {
    const NEVER_CUT: usize = 80;
    lengths.sort_unstable();
    for (done, length) in lengths.iter().enumerate() {
        let share = room / (lengths.len() - done);
        if *length > share {
            return share.max(NEVER_CUT);
        }
        room -= length;
    }
    usize::MAX
}

/// As PostgreSQL's COPY writes it, which the csv crate cannot: NULL is nothing, and an empty string is `""`.
/// Gives the number of cells that got an apostrophe.
fn write_line(csv: &mut String, row: &[Cell]) -> usize {
    let mut defused = 0;
    for (at, cell) in row.iter().enumerate() {
        if at > 0 {
            csv.push(',');
        }
        match cell {
            // Readers skip a blank line.
            None if row.len() == 1 => csv.push_str("\"\""),
            None => {}
            Some((Shape::Boolean, text)) => csv.push_str(if text == "t" { "true" } else { "false" }),
            Some((_, text)) if is_negative_number(text) => csv.push_str(text),
            Some((_, text)) => {
                let safe = defuse_formulas(text);
                defused += usize::from(safe.len() > text.len());
                if safe.is_empty() || safe.bytes().any(|byte| b",\"\r\n".contains(&byte)) {
                    csv.extend(["\"", &safe.replace('"', "\"\""), "\""]);
                } else {
                    csv.push_str(&safe);
                }
            }
        }
    }
    csv.push('\n');
    defused
}

/// By the text, as decimals travel as text too.
fn is_negative_number(text: &str) -> bool {
    text.starts_with('-') && text.parse::<f64>().is_ok_and(f64::is_finite)
}
