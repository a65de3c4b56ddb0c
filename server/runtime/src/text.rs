//! Small helpers for what people and models type.

use aihummer_model::AdminError;
use serde_json::Value;

const MAX_NAME_CHARS: usize = 64;

/// At most the first `chars` characters.
pub(crate) fn prefix(text: &str, chars: usize) -> &str {
    if text.len() <= chars {
        return text;
    }
    text.char_indices().nth(chars).map_or(text, |(end, _)| &text[..end])
}

pub(crate) fn shorten(text: &str, chars: usize) -> String {
    match prefix(text, chars) {
        start if start.len() < text.len() => format!("{start}…"),
        whole => whole.into(),
    }
}

/// As `to_string` gives it, without that one's way through a formatter for every piece.
pub fn json_text(value: &Value) -> String {
    serde_json::to_string(value).expect("a value's keys are strings")
}

pub fn json_depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(json_depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(json_depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// ` Did you mean X?` for the nearest candidate, or nothing if none is near.
pub fn did_you_mean<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let typed = prefix(typed, MAX_NAME_CHARS).to_lowercase();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let contained = typed.len() > 2 && candidate.contains(&typed);
        strsim::normalized_damerau_levenshtein(&typed, &candidate) + if contained { 0.5 } else { 0.0 }
    };
    (candidates.into_iter().map(|candidate| (likeness(candidate), candidate)))
        .filter(|(score, _)| *score >= 0.5)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, nearest)| format!(" Did you mean {nearest}?"))
        .unwrap_or_default()
}

pub fn not_found<'a>(kind: &str, typed: &str, known: impl IntoIterator<Item = &'a str>) -> AdminError {
    let name = shorten(typed, MAX_NAME_CHARS);
    AdminError::NotFound(format!("There is no {kind} {name:?}.{}", did_you_mean(typed, known)))
}

/// The name of an agent or a person. It goes into lists, links and chat notices, so it holds no markup.
pub(crate) fn read_name(typed: &str) -> Result<&str, AdminError> {
    let name = typed.trim();
    let fits = name.starts_with(char::is_alphanumeric)
        && name.chars().count() <= MAX_NAME_CHARS
        && name.chars().all(|c| c.is_alphanumeric() || " -_.@".contains(c));
    fits.then_some(name).ok_or_else(|| {
        let rule = "letters, digits, spaces and - _ . @, and starts with a letter or digit";
        AdminError::invalid("name", format!("A name has 1 to {MAX_NAME_CHARS} {rule}."))
    })
}

/// Text from a form or a file, with one kind of line end, so that equal texts have equal bytes.
pub fn read_prose(field: &str, typed: &str, max_chars: usize) -> Result<String, AdminError> {
    if prefix(typed, max_chars).len() < typed.len() {
        return Err(AdminError::invalid(
            field,
            format!("The {field} can have at most {max_chars} characters."),
        ));
    }
    if typed.contains('\0') {
        return Err(AdminError::invalid(
            field,
            format!("The {field} holds a NUL character. Is it plain UTF-8 text?"),
        ));
    }
    Ok(typed.replace("\r\n", "\n").replace('\r', "\n").trim().into())
}
