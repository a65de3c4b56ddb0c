//! A value in each of OpenAPI's parameter styles.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::route::{Format, Style};

const ALL_RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// `allowReserved`, but for what would end a value or change its meaning: `&`, `;`, `=`, `+`, `#`, `%`.
const DELIMITERS: &AsciiSet = &ALL_RESERVED
    .remove(b':')
    .remove(b'/')
    .remove(b'?')
    .remove(b'@')
    .remove(b'!')
    .remove(b'$')
    .remove(b'(')
    .remove(b')')
    .remove(b'*')
    .remove(b',');

pub(super) type Escape = fn(&str) -> String;

pub(super) fn escaped(text: &str) -> String {
    utf8_percent_encode(text, ALL_RESERVED).to_string()
}

pub(super) fn verbatim(text: &str) -> String {
    text.into()
}

/// A value inside a list or an object goes as JSON, as no style says what else to do.
pub(super) fn scalar(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        // Some models write every number with a fraction, which an integer's parser refuses.
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        _ => value.to_string(),
    }
}

impl Format {
    /// For a path or a header.
    pub fn inline(self, name: &str, value: &Value, escape: Escape) -> String {
        let (prefix, separator) = match self.style {
            Style::Label => (".", "."),
            Style::Matrix => (";", ";"),
            _ => ("", ","),
        };
        let written = self.pairs(name, value, escape, ",").into_iter().map(|(key, text)| {
            let is_field = self.explode && value.is_object() && !self.is_json;
            match self.style {
                Style::Matrix if text.is_empty() => key,
                style if style == Style::Matrix || is_field => format!("{key}={text}"),
                _ => text,
            }
        });
        format!("{prefix}{}", written.collect::<Vec<_>>().join(separator))
    }

    /// `name=value` for a query, a form or a cookie.
    pub fn assignments(self, name: &str, value: &Value) -> Vec<String> {
        let escape: Escape = match self.style {
            Style::Cookie => verbatim,
            _ if self.allows_reserved => |text| utf8_percent_encode(text, DELIMITERS).to_string(),
            _ => escaped,
        };
        self.fields(name, value, escape).into_iter().map(|(key, text)| format!("{key}={text}")).collect()
    }

    pub fn fields(self, name: &str, value: &Value, escape: Escape) -> Vec<(String, String)> {
        let delimiter = match self.style {
            Style::SpaceDelimited => escape(" "),
            Style::PipeDelimited => escape("|"),
            _ => ",".into(),
        };
        self.pairs(name, value, escape, &delimiter)
    }

    fn pairs(self, name: &str, value: &Value, escape: Escape, delimiter: &str) -> Vec<(String, String)> {
        let text = |value: &Value| escape(&scalar(value));
        let joined = |texts: Vec<String>| {
            Vec::from_iter((!texts.is_empty()).then(|| (escape(name), texts.join(delimiter))))
        };
        let deeper = |key: &str, value| self.pairs(&format!("{name}[{key}]"), value, escape, delimiter);
        match value {
            _ if self.is_json => vec![(escape(name), escape(&value.to_string()))],
            Value::Object(fields) if self.style == Style::DeepObject => {
                fields.iter().flat_map(|(key, field)| deeper(key, field)).collect()
            }
            Value::Array(items) if self.style == Style::DeepObject => {
                items.iter().enumerate().flat_map(|(index, item)| deeper(&index.to_string(), item)).collect()
            }
            Value::Object(fields) if self.explode => {
                fields.iter().map(|(key, field)| (escape(key), text(field))).collect()
            }
            Value::Array(items) if self.explode => {
                items.iter().map(|item| (escape(name), text(item))).collect()
            }
            Value::Object(fields) => {
                joined(fields.iter().flat_map(|(key, field)| [escape(key), text(field)]).collect())
            }
            Value::Array(items) => joined(items.iter().map(text).collect()),
            _ => vec![(escape(name), text(value))],
        }
    }
}
