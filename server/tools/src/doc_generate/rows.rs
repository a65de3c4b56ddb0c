//! The `rows` argument: an array, or a string that holds one, which is how a large table comes through the doors.

use std::{borrow::Cow, fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

pub(super) enum Rows<'a> {
    Parsed(&'a [Value]),
    Unparsed(Vec<&'a RawValue>),
}

pub(super) enum Row<'a> {
    /// A list, as a map for each row would cost more than the rest of the reading.
    Object(Vec<(Key<'a>, Cow<'a, Value>)>),
    Other(Cow<'a, Value>),
}

#[derive(Deserialize)]
pub(super) struct Key<'a>(#[serde(borrow)] pub Cow<'a, str>);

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

    pub fn get(&self, index: usize) -> Result<Row<'a>, String> {
        match self {
            Self::Parsed(rows) => Ok(match &rows[index] {
                Value::Object(fields) => Row::Object(
                    fields.iter().map(|(name, value)| (Key(name.into()), Cow::Borrowed(value))).collect(),
                ),
                other => Row::Other(Cow::Borrowed(other)),
            }),
            Self::Unparsed(rows) => match rows[index].get() {
                json if json.starts_with('{') => fields(json).map(Row::Object),
                json => serde_json::from_str(json).map(Row::Other),
            }
            .map_err(|error| not_json(index, &error)),
        }
    }

    /// Of a row that is an object. Its values are only skipped.
    pub fn keys(&self, index: usize) -> Result<Vec<(Key<'a>, IgnoredAny)>, String> {
        match self {
            Self::Parsed(rows) => {
                let names = rows[index].as_object().into_iter().flat_map(|fields| fields.keys());
                Ok(names.map(|name| (Key(name.into()), IgnoredAny)).collect())
            }
            Self::Unparsed(rows) => match rows[index].get() {
                json if json.starts_with('{') => fields(json).map_err(|error| not_json(index, &error)),
                _ => Ok(Vec::new()),
            },
        }
    }
}

fn not_json(index: usize, error: &serde_json::Error) -> String {
    format!("rows[{index}] is not valid JSON: {error}")
}

fn fields<'a, V: Deserialize<'a>>(object: &'a str) -> serde_json::Result<Vec<(Key<'a>, V)>> {
    struct Fields<V>(PhantomData<V>);

    impl<'a, V: Deserialize<'a>> Visitor<'a> for Fields<V> {
        type Value = Vec<(Key<'a>, V)>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }
    serde_json::Deserializer::from_str(object).deserialize_map(Fields(PhantomData))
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
