//! What a JSON value means in a column of a given type.

use jiff::{
    Timestamp,
    civil::{Date, DateTime},
    tz::Offset,
};
use serde::Deserialize;

/// Excel keeps no more of a number.
pub(super) const EXCEL_DIGITS: usize = 15;

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum ColumnType {
    /// As the JSON has it, and a string in the shape of an ISO date is one.
    #[default]
    Auto,
    #[serde(alias = "string")]
    Text,
    #[serde(alias = "integer")]
    Number,
    #[serde(alias = "datetime")]
    Date,
}

#[derive(Clone, Copy)]
pub(super) enum Cell<'a> {
    Empty,
    Bool(bool),
    Integer(i64),
    Float(f64),
    /// A number in its own digits, none of which is lost yet.
    Numeral(&'a str),
    /// A string that [`Moment::read`] takes.
    Moment(&'a str),
    Text(&'a str),
}

pub(super) struct Moment {
    /// In UTC if it had a zone.
    pub at: DateTime,
    pub has_time: bool,
    pub has_zone: bool,
}

impl Moment {
    /// Only the ISO shapes that nobody would take for anything else, such as 2024-01-31 and 2024-01-31 09:30.
    pub fn read(text: &str) -> Option<Self> {
        let bytes = text.as_bytes();
        if bytes.len() < 10 || bytes[4] != b'-' || bytes[7] != b'-' {
            return None;
        }
        if bytes.len() == 10 {
            return Some(Self { at: text.parse::<Date>().ok()?.into(), has_time: false, has_zone: false });
        }
        if bytes.get(13) != Some(&b':') {
            return None;
        }
        let has_zone = !bytes[11..].iter().all(|byte| byte.is_ascii_digit() || b":.".contains(byte));
        let at = if has_zone {
            Offset::UTC.to_datetime(text.parse::<Timestamp>().ok()?)
        } else {
            text.parse().ok()?
        };
        Some(Self { at, has_time: true, has_zone })
    }
}

/// Such as `-12` or `0.50`.
pub(super) fn is_decimal(text: &str) -> bool {
    let mut parts = text.strip_prefix('-').unwrap_or(text).splitn(2, '.');
    parts.all(|digits| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()))
}
