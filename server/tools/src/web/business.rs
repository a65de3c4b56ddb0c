//! What the tools for a company's own systems, Bitrix24 and 1C, share.

use aihummer_egress::{Response, Who};
use aihummer_runtime::{Availability, Secrets, Setting, Setup, ToolError, network::AIRGAPPED};
use serde::Serialize;
use serde_json::{Value, json};
use url::Url;

use super::{excerpt, fitting, join_notes, screen, without_nulls};

pub(crate) const GROUP: &str = "Business systems";
const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 1000;
const MAX_OFFSET: usize = 10_000_000;
/// Masking a shorter secret in records would corrupt honest values, and so give the secret away.
const DISTINCTIVE_CHARS: usize = 8;

pub(crate) fn availability(setup: &Setup, system: &str, address: &Setting) -> Availability {
    let Ok(url) = Url::parse(setup.settings.text(address)) else {
        return Availability::missing(
            format!("{system} is not connected."),
            format!("Set {}.", address.key),
            Some(address),
        );
    };
    match screen(&url, Who::Tool, setup) {
        Err(refusal) if refusal.is_air_gap() => Availability::air_gapped(
            format!("{system} is at a public address."),
            format!("Set {} to an internal one, or lift the air gap.", address.key),
            &AIRGAPPED,
        ),
        _ if setup.settings.switch(&AIRGAPPED) => {
            Availability::Narrowed(format!("It works only if {system} has an internal address."))
        }
        _ => Availability::On,
    }
}

/// The spellings of a credential that the system may echo, which the runtime cannot know from the setting.
pub(crate) struct Credential {
    in_messages: Secrets,
    in_records: Secrets,
}

impl Credential {
    pub fn new(spellings: Vec<String>) -> Self {
        Self {
            in_messages: Secrets::of(spellings.clone(), 1),
            in_records: Secrets::of(spellings, DISTINCTIVE_CHARS),
        }
    }

    /// The system's own words, fit for a message.
    pub fn quote(&self, words: &str) -> String {
        excerpt(&self.in_messages.masked(words.into()), 400)
    }

    pub fn mask_in(&self, value: &mut Value) {
        self.in_records.mask_all(value);
    }
}

/// Following it would take the credential elsewhere, or lose the request's body.
pub(crate) fn redirected(
    system: &str,
    address: &Setting,
    response: &Response,
    credential: &Credential,
) -> ToolError {
    let next = response.header("location").and_then(|location| response.url.join(location).ok());
    let place =
        next.map_or("another address".into(), |next| credential.quote(&next.origin().ascii_serialization()));
    let message = format!(
        "{system} redirects to {place}, which is not followed. An admin should check {}.",
        address.key
    );
    ToolError::failed("redirected", message)
}

/// Refuses an argument that the action would ignore, and names one that it lacks.
pub(crate) fn require_arguments(
    arguments: &impl Serialize,
    needed: &[&str],
    optional: &[&str],
) -> Result<(), ToolError> {
    let given = json!(arguments);
    let action = given["action"].as_str().unwrap_or_default();
    if let Some(missing) = needed.iter().find(|name| is_unset(&given[**name])) {
        return Err(ToolError::invalid(format!("The action {action} needs `{missing}`.")));
    }
    let taken = [needed, optional].concat();
    let mut names = given.as_object().into_iter().flatten().filter(|(_, value)| !is_unset(value));
    match names.find(|(name, _)| *name != "action" && !taken.contains(&name.as_str())) {
        None => Ok(()),
        Some((unused, _)) => Err(ToolError::invalid(format!(
            "The action {action} does not use `{unused}`. It takes: {}.",
            if taken.is_empty() { "nothing else".into() } else { taken.join(", ") }
        ))),
    }
}

pub(crate) fn is_unset(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(true) | Value::Number(_) => false,
    }
}

/// Whether every word of the query occurs in the text, in any letter case.
pub(crate) fn has_words(text: &str, query: Option<&str>) -> bool {
    let plain = |text: &str| text.to_lowercase().replace('ё', "е");
    let text = plain(text);
    plain(query.unwrap_or_default()).split_whitespace().all(|word| text.contains(word))
}

/// Reads `Date desc, Number` as names, each with whether it descends.
pub(crate) fn read_order(typed: Option<&str>) -> Result<Vec<(&str, bool)>, ToolError> {
    let terms = typed.unwrap_or_default().split(',').filter(|term| !term.trim().is_empty());
    terms
        .map(|term| match term.split_whitespace().collect::<Vec<_>>()[..] {
            [name] => Ok((name, false)),
            [name, way] if way.eq_ignore_ascii_case("asc") => Ok((name, false)),
            [name, way] if way.eq_ignore_ascii_case("desc") => Ok((name, true)),
            _ => Err(ToolError::invalid(
                "order must be field names with commas between them, each with asc or desc.",
            )),
        })
        .collect()
}

/// The rows that a call asks for.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub offset: usize,
    pub limit: usize,
}

impl Window {
    pub fn new(offset: Option<usize>, limit: Option<usize>) -> Result<Self, ToolError> {
        match (offset.unwrap_or(0), limit.unwrap_or(DEFAULT_LIMIT)) {
            (offset @ ..=MAX_OFFSET, limit @ 1..=MAX_LIMIT) => Ok(Self { offset, limit }),
            _ => Err(ToolError::invalid(format!(
                "limit must be from 1 to {MAX_LIMIT}, and offset at most {MAX_OFFSET}."
            ))),
        }
    }

    /// For a list of fields, which is of use only whole: as many as fit, unless a limit is given.
    pub fn of_fields(offset: Option<usize>, limit: Option<usize>) -> Result<Self, ToolError> {
        Self::new(offset, limit.or(Some(MAX_LIMIT)))
    }

    /// A result with as many of `rows` under `key` as fit. They start at the offset; `goes_on` says that more follow.
    pub fn page(self, key: &str, rows: Vec<Value>, goes_on: bool, max_chars: usize) -> Value {
        let fetched = rows.len();
        let rows = fitting(rows.into_iter().take(self.limit), max_chars);
        let next = (goes_on || rows.len() < fetched).then_some(self.offset + rows.len());
        let note = next.map(|next| format!("There are more. Call again with offset {next}."));
        let mut page = without_nulls(json!({ key: [], "next_offset": next, "note": note }));
        page[key] = rows.into();
        page
    }

    /// The same from all the rows that there are.
    pub fn page_of_all(self, key: &str, rows: Vec<Value>, max_chars: usize) -> Value {
        let total = rows.len();
        let mut page = self.page(key, rows.into_iter().skip(self.offset).collect(), false, max_chars);
        page["total"] = total.into();
        page
    }
}

pub(crate) fn add_note(result: &mut Value, note: &str) {
    result["note"] = join_notes([result["note"].as_str().map(Into::into), Some(note.into())]).into();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_password_is_masked_in_errors_and_changes_no_row() {
        let credential = Credential::new(vec!["2027".into()]);
        assert_eq!(credential.quote("Wrong password 2027"), "Wrong password [hidden]");
        let mut row = json!({"Date": "2027-01-15T00:00:00"});
        credential.mask_in(&mut row);
        assert_eq!(row["Date"], "2027-01-15T00:00:00");
    }
}
