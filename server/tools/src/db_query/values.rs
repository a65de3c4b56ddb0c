//! A database's values as JSON, with no digit lost.

use std::{borrow::Cow, fmt::Write, sync::LazyLock};

use aihummer_runtime::json_depth;
use regex::{Captures, Regex};
use serde_json::{Number, Value};

/// Most clients read a JSON number into a double.
const LARGEST_EXACT: u64 = (1 << 53) - 1;
/// Clients refuse JSON that is nested very deeply.
const MAX_JSON_DEPTH: usize = 32;

/// How to read a value's text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Text,
    Integer,
    Float,
    /// `t` or `f`.
    Boolean,
    Json,
    /// PostgreSQL's `{…}`.
    Array(Box<Shape>),
}

/// Every value travels as text, which goes into a file as it is. `None` is NULL.
pub(super) type Cell<'a> = Option<(&'a Shape, Cow<'a, str>)>;

impl Shape {
    /// Whatever JSON cannot hold exactly stays text.
    pub fn read(&self, text: &str) -> Value {
        let read = match self {
            Self::Text => None,
            Self::Integer => exact_integer(text).map(Value::from),
            Self::Float => text.parse().ok().and_then(Number::from_f64).map(Value::Number),
            Self::Boolean => Some((text == "t").into()),
            Self::Json => json(text),
            Self::Array(element) => array(&mut { text }, element),
        };
        read.unwrap_or_else(|| text.into())
    }
}

/// As PostgreSQL writes bytes.
pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::from("\\x"), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

pub(super) fn text_or_hex(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| hex(bytes).into(), Cow::Borrowed)
}

/// A parameter that was too long for 64 bits has been rounded by the time it gets here.
pub(super) fn has_lost_digits(param: &Value) -> bool {
    match param {
        Value::Number(number) => {
            number.is_f64() && number.as_f64().is_some_and(|n| n.abs() > LARGEST_EXACT as f64)
        }
        Value::Array(items) => items.iter().any(has_lost_digits),
        Value::Object(fields) => fields.values().any(has_lost_digits),
        _ => false,
    }
}

fn exact_integer(text: &str) -> Option<i64> {
    text.parse().ok().filter(|number: &i64| number.unsigned_abs() <= LARGEST_EXACT)
}

fn json(text: &str) -> Option<Value> {
    static STRING_OR_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\]|\\.)*"|-?[0-9][-+.0-9eE]*"#).expect("the pattern is fixed")
    });
    let exact = STRING_OR_NUMBER.replace_all(text, |found: &Captures| match &found[0] {
        kept if kept.starts_with('"') || is_exact(kept) => kept.to_owned(),
        number => format!("\"{number}\""),
    });
    serde_json::from_str(&exact).ok().filter(|value| json_depth(value) <= MAX_JSON_DEPTH)
}

/// Whether a double gives this number's digits back.
fn is_exact(number: &str) -> bool {
    let digits = |text: &str| {
        let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
        mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
    };
    match number.contains(['.', 'e', 'E']) {
        true => number.parse::<f64>().is_ok_and(|double| digits(&format!("{double:e}")) == digits(number)),
        false => exact_integer(number).is_some(),
    }
}

/// Reads `{…}` off the front of `rest`. An array with bounds of its own, `[0:1]={…}`, is not read.
fn array(rest: &mut &str, element: &Shape) -> Option<Value> {
    const MAX_DIMENSIONS: usize = 6;
    if rest.bytes().take_while(|byte| *byte == b'{').nth(MAX_DIMENSIONS).is_some() {
        return None;
    }
    *rest = rest.strip_prefix('{')?;
    let mut items = Vec::new();
    loop {
        if let Some(after) = rest.strip_prefix('}') {
            *rest = after;
            return Some(items.into());
        }
        items.push(if rest.starts_with('{') {
            array(rest, element)?
        } else if let Some(quoted) = rest.strip_prefix('"') {
            let (mut letters, mut text) = (quoted.chars(), String::new());
            while let Some(letter) = letters.next().filter(|letter| *letter != '"') {
                text.push(if letter == '\\' { letters.next()? } else { letter });
            }
            *rest = letters.as_str();
            element.read(&text)
        } else {
            let (bare, after) = rest.split_at(rest.find([',', '}'])?);
            *rest = after;
            if bare == "NULL" { Value::Null } else { element.read(bare) }
        });
        *rest = rest.strip_prefix(',').unwrap_or(rest);
    }
}
