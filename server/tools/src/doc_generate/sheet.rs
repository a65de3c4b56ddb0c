//! One table, checked and packed. A million cells take 16 bytes each, and their texts one buffer.

use std::{
    collections::{HashMap, HashSet},
    fmt::Write,
};

use aihummer_runtime::did_you_mean;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    cell::{Cell, ColumnType, Moment},
    rows::{Key, Row, Rows},
};
use crate::web::excerpt;

pub(super) const MAX_CELLS: usize = 2_000_000;
const MAX_ROWS: usize = 1_048_575;
const MAX_COLUMNS: usize = 16_384;
/// From here on, the JSON parser has had to round a whole number.
const FIRST_INEXACT: f64 = i64::MAX as f64;

pub(super) struct Sheet {
    pub name: String,
    pub columns: Vec<String>,
    cells: Vec<Packed>,
    texts: String,
}

type Span = (u32, u32);

enum Packed {
    Empty,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Numeral(Span),
    Moment(Span),
    Text(Span),
}

impl Sheet {
    /// From `columns`, `types` and `rows`. `room` is how many cells the document may still get.
    pub fn read(name: String, given: &Map<String, Value>, room: &mut usize) -> Result<Self, String> {
        let field = |name: &str| given.get(name).filter(|value| !value.is_null());
        let rows = field("rows").and_then(Rows::of).ok_or("rows must be an array of arrays or of objects")?;
        // Some models send an empty list for each one that they leave out.
        let list = |name: &str| field(name).filter(|value| !value.as_array().is_some_and(Vec::is_empty));
        let columns = match list("columns") {
            Some(names) => Vec::deserialize(names).map_err(|_| "columns must be an array of names")?,
            None => keys_of(&rows)?,
        };
        if columns.is_empty() {
            return Err("columns must name at least one column, unless the rows are objects".into());
        }
        let types: Vec<ColumnType> = match list("types") {
            Some(types) => Vec::deserialize(types).map_err(|error| format!("types: {error}"))?,
            None => vec![ColumnType::Auto; columns.len()],
        };
        if types.len() != columns.len() {
            return Err(format!("types has {} entries for {} columns", types.len(), columns.len()));
        }
        if rows.count() > MAX_ROWS || columns.len() > MAX_COLUMNS {
            return Err(format!("a sheet can have at most {MAX_ROWS} rows and {MAX_COLUMNS} columns"));
        }
        let count = rows.count() * columns.len();
        *room =
            room.checked_sub(count).ok_or_else(|| format!("a file can have at most {MAX_CELLS} cells"))?;

        let mut sheet =
            Self { name, columns: Vec::new(), cells: Vec::with_capacity(count), texts: String::new() };
        let positions: HashMap<&str, usize> = columns.iter().map(String::as_str).zip(0..).collect();
        for index in 0..rows.count() {
            let row = rows.get(index)?;
            let values = arrange(&row, &columns, &positions).map_err(|why| format!("rows[{index}] {why}"))?;
            for ((value, kind), column) in values.iter().zip(&types).zip(&columns) {
                let cell = sheet.pack(value, *kind);
                sheet
                    .cells
                    .push(cell.map_err(|why| format!("rows[{index}], column {}: {why}", quoted(column)))?);
            }
        }
        Ok(Self { columns, ..sheet })
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = impl Iterator<Item = Cell<'_>>> {
        let text = |(start, end): Span| &self.texts[start as usize..end as usize];
        self.cells.chunks(self.columns.len()).map(move |row| {
            row.iter().map(move |cell| match *cell {
                Packed::Empty => Cell::Empty,
                Packed::Bool(truth) => Cell::Bool(truth),
                Packed::Integer(number) => Cell::Integer(number),
                Packed::Float(number) => Cell::Float(number),
                Packed::Numeral(span) => Cell::Numeral(text(span)),
                Packed::Moment(span) => Cell::Moment(text(span)),
                Packed::Text(span) => Cell::Text(text(span)),
            })
        })
    }

    fn pack(&mut self, value: &Value, kind: ColumnType) -> Result<Packed, String> {
        use ColumnType::{Auto, Date, Number, Text};
        let is_rounded = value.is_f64() && value.as_f64().is_some_and(|number| number.abs() >= FIRST_INEXACT);
        Ok(match (value, kind) {
            (Value::Null, _) => Packed::Empty,
            (Value::String(text), _) if text.is_empty() => Packed::Empty,
            (Value::Number(_), Auto | Text) if is_rounded => {
                return Err(
                    "the number is too long to arrive exactly. Send it as a string, or give its column the \
                            type number if it may be rounded"
                        .into(),
                );
            }
            (Value::Number(number), Auto | Number) => match (number.as_i64(), number.as_f64()) {
                (Some(whole), _) => Packed::Integer(whole),
                (None, Some(float)) if number.is_f64() => Packed::Float(float),
                _ => Packed::Numeral(self.keep(number)),
            },
            (Value::Bool(truth), Auto) => Packed::Bool(*truth),
            (Value::String(text), Number) if text.trim().parse().is_ok_and(f64::is_finite) => {
                Packed::Numeral(self.keep(text.trim().trim_start_matches('+')))
            }
            (Value::String(text), Auto | Date)
                if Moment::read(text).is_some_and(|moment| kind == Date || !moment.has_zone) =>
            {
                Packed::Moment(self.keep(text))
            }
            (Value::String(text), Auto | Text) => Packed::Text(self.keep(text)),
            (_, Auto | Text) => Packed::Text(self.keep(value)),
            (_, Number) => return Err(format!("{} is not a number such as -1234.5", shown(value))),
            (_, Date) => {
                return Err(format!("{} is not a date such as 2024-01-31 or 2024-01-31T09:30", shown(value)));
            }
        })
    }

    fn keep(&mut self, text: impl std::fmt::Display) -> Span {
        let start = self.texts.len();
        // Writing to a string cannot fail.
        let _ = write!(self.texts, "{text}");
        (start as u32, self.texts.len() as u32)
    }
}

/// Puts a row's values in the order of the columns. Nothing is dropped or shifted in silence.
fn arrange<'a>(
    row: &'a Row,
    columns: &[String],
    positions: &HashMap<&str, usize>,
) -> Result<Vec<&'a Value>, String> {
    match row {
        Row::Other(other) => match other.as_array().ok_or("must be an array or an object")? {
            cells if cells.len() == columns.len() => Ok(cells.iter().collect()),
            cells => {
                let (given, expected) = (cells.len(), columns.len());
                Err(format!("has {given} values for {expected} columns. Give null for an empty cell"))
            }
        },
        Row::Object(_) if positions.len() < columns.len() => {
            Err("is an object, but two columns have the same name. Give the rows as arrays".into())
        }
        Row::Object(fields) => {
            let mut values = vec![&Value::Null; columns.len()];
            for (at, (Key(key), value)) in fields.iter().enumerate() {
                let in_order = is_at(at, key, columns).then_some(at);
                let position = in_order.or_else(|| positions.get(&**key).copied()).ok_or_else(|| {
                    let hint = did_you_mean(key, columns.iter().map(String::as_str));
                    format!(
                        "has {}, which is not in columns.{hint} Add the column or drop the key",
                        quoted(key)
                    )
                })?;
                values[position] = value.as_ref();
            }
            Ok(values)
        }
    }
}

/// Most rows have their keys in the order of the columns, and then none need be hashed.
fn is_at(position: usize, key: &str, columns: &[String]) -> bool {
    columns.get(position).is_some_and(|column| column == key)
}

/// In the order of their first appearance.
fn keys_of(rows: &Rows) -> Result<Vec<String>, String> {
    let (mut columns, mut seen) = (Vec::new(), HashSet::new());
    for index in 0..rows.count() {
        for (at, (Key(key), _)) in rows.keys(index)?.into_iter().enumerate() {
            if !is_at(at, &key, &columns) && columns.len() <= MAX_COLUMNS && seen.insert(key.clone()) {
                columns.push(key.into_owned());
            }
        }
    }
    Ok(columns)
}

pub(super) fn quoted(name: &str) -> String {
    format!("{:?}", excerpt(name, 64))
}

fn shown(value: &Value) -> String {
    excerpt(&value.to_string(), 64)
}
