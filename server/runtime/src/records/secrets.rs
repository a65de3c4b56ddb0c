//! Masking secrets: the gateway's own wherever they turn up, and, in records, whatever looks like one.

use std::{borrow::Cow, cmp::Reverse, sync::LazyLock};

use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};
use serde_json::Value;

use crate::agents::devices::code_pattern;

pub(crate) const MASK: &str = "[hidden]";

/// A short secret or a plain word, such as the password `postgres`, occurs in honest text. Masking it there
/// would corrupt the text, and give the secret away.
fn is_distinctive(secret: &str) -> bool {
    secret.len() >= if secret.chars().all(char::is_alphabetic) { 16 } else { 8 }
}

/// A shorter one occurs in honest text.
const LEAST_TOKEN_CHARS: usize = 8;

const CREDENTIAL_WORDS: &str = "authorization|cookie|token|secret|passw(?:or)?d|api[-_]?key|pairing[-_]?code";

static CREDENTIAL_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("(?i-u){CREDENTIAL_WORDS}")));

/// The groups are what stays.
static CREDENTIAL_IN_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    let name = format!("(?i-u:{CREDENTIAL_WORDS})");
    let key_or_device_token = r"(ahd?-)[0-9a-f]{16,}";
    let in_url = r"(://[^/:@ ]*:)[^/@ ]+(?<after>@)";
    // An error may quote JSON with its quotes escaped.
    let in_json = format!(r#"({name}\\?" *: *\\?")(?:[^"\\]|\\.)+"#);
    let in_query = format!(r#"({name}=)[^"& \n]+"#);
    let in_header = r#"((?i-u:authorization|cookie|api-key): *)[^"\n]+"#;
    // A model passes a pairing code on in the arguments of other tools.
    pattern(&[key_or_device_token, &code_pattern(), in_url, &in_json, &in_query, in_header].join("|"))
});

pub(crate) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is fixed, and tested")
}

/// Values to mask, the longest first, as one may hold another.
#[derive(Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub(crate) fn new<'a>(values: impl Iterator<Item = &'a String>) -> Self {
        let password = |value: &str| Some(url::Url::parse(value).ok()?.password()?.to_owned());
        // A server that repeats a password does so without the URL's escapes.
        let unescaped = |password: String| percent_decode_str(&password).decode_utf8_lossy().into_owned();
        let all = values
            .flat_map(|value| [Some(value.clone()), password(value), password(value).map(unescaped)])
            .flatten();
        Self::of(all.filter(|secret| is_distinctive(secret)), 1)
    }

    /// Those of the values that have at least so many characters, distinctive or not.
    pub fn of(values: impl IntoIterator<Item = String>, least_chars: usize) -> Self {
        Self::default().and(values, least_chars)
    }

    /// With the tokens that a server has issued to the gateway.
    pub fn and_tokens(self, tokens: Vec<String>) -> Self {
        self.and(tokens, LEAST_TOKEN_CHARS)
    }

    pub(crate) fn and(mut self, values: impl IntoIterator<Item = String>, least_chars: usize) -> Self {
        self.0.extend(values.into_iter().filter(|secret| secret.chars().count() >= least_chars));
        self.0.sort_by_key(|secret| Reverse(secret.len()));
        self
    }

    pub fn masked(&self, text: String) -> String {
        self.0
            .iter()
            .fold(text, |text, secret| if text.contains(secret) { text.replace(secret, MASK) } else { text })
    }

    /// A mask would corrupt anything else.
    pub(crate) fn masked_if_text(&self, bytes: Vec<u8>) -> Vec<u8> {
        String::from_utf8(bytes)
            .map_or_else(|binary| binary.into_bytes(), |text| self.masked(text).into_bytes())
    }

    pub fn occur_in(&self, text: &str) -> bool {
        self.0.iter().any(|secret| text.contains(secret))
    }

    pub fn mask_all(&self, value: &mut Value) {
        match value {
            _ if self.0.is_empty() => {}
            Value::String(text) => *text = self.masked(std::mem::take(text)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_all(item)),
            Value::Object(fields) => {
                if fields.keys().any(|name| self.occur_in(name)) {
                    *fields = std::mem::take(fields)
                        .into_iter()
                        .map(|(name, field)| (self.masked(name), field))
                        .collect();
                }
                fields.values_mut().for_each(|field| self.mask_all(field));
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    /// For records: it also masks what only looks like a credential.
    pub(crate) fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.occur_in(text) {
            return Self::default().redact(&self.masked(text.into())).into_owned().into();
        }
        // Far cheaper than a search that notes the groups.
        if !CREDENTIAL_IN_TEXT.is_match(text) {
            return text.into();
        }
        CREDENTIAL_IN_TEXT.replace_all(text, |found: &Captures| {
            let before = found.iter().skip(1).flatten().next();
            let [before, after] =
                [before, found.name("after")].map(|kept| kept.map_or("", |kept| kept.as_str()));
            [before, MASK, after].concat()
        })
    }
}

pub(super) fn names_a_credential(name: &str) -> bool {
    CREDENTIAL_NAME.is_match(name)
}

/// An approver sees every other argument in full, and of these at least how long they are.
pub(crate) fn mask_credential_headers(arguments: &mut Value) {
    let headers = arguments.get_mut("headers").and_then(Value::as_object_mut);
    for (_, value) in headers.into_iter().flatten().filter(|(name, _)| names_a_credential(name)) {
        *value =
            format!("{MASK} ({} characters)", value.as_str().map_or(0, |text| text.chars().count())).into();
    }
}
