//! The short, masked form in which arguments and results are recorded. It costs the same for any input.

use serde_json::Value;

use super::secrets::{MASK, Secrets, names_a_credential};

pub(crate) const PREVIEW_BYTES: usize = 600;
/// Masking looks this far past the cut, so that no secret shows its first half.
const LOOKAHEAD_BYTES: usize = 400;

pub(super) fn preview(value: &Value, secrets: &Secrets) -> String {
    let mut json = Vec::with_capacity(128);
    write(value, secrets, &mut json);
    let mut json = String::from_utf8(json).unwrap_or_default();
    if json.len() > PREVIEW_BYTES {
        json.truncate(json.floor_char_boundary(PREVIEW_BYTES));
        json.push('…');
    }
    json
}

/// The gateway's own secrets are already out of a result.
pub(crate) fn result_preview(result: &Value) -> String {
    preview(result, &Secrets::default())
}

/// The result itself, if its preview was neither cut nor masked.
pub(crate) fn whole_result(preview: &str) -> Option<Value> {
    serde_json::from_str(preview).ok().filter(|_| !preview.contains(MASK))
}

fn write(value: &Value, secrets: &Secrets, json: &mut Vec<u8>) {
    match value {
        Value::String(text) => write_text(text, secrets, json),
        Value::Array(items) => write_list(*b"[]", items, json, |item, json| write(item, secrets, json)),
        Value::Object(fields) => write_list(*b"{}", fields, json, |(name, field), json| {
            write_text(name, secrets, json);
            json.push(b':');
            match field {
                Value::String(_) | Value::Array(_) if names_a_credential(name) => {
                    write_text(MASK, secrets, json)
                }
                _ => write(field, secrets, json),
            }
        }),
        Value::Null | Value::Bool(_) | Value::Number(_) => drop(serde_json::to_writer(json, value)),
    }
}

fn write_list<T>(
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    json: &mut Vec<u8>,
    mut write_item: impl FnMut(T, &mut Vec<u8>),
) {
    json.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if json.len() > PREVIEW_BYTES {
            return;
        }
        json.extend((index > 0).then_some(b','));
        write_item(item, json);
    }
    json.push(close);
}

fn write_text(text: &str, secrets: &Secrets, json: &mut Vec<u8>) {
    let room = PREVIEW_BYTES.saturating_sub(json.len());
    let start = &text[..text.floor_char_boundary(room + LOOKAHEAD_BYTES)];
    drop(serde_json::to_writer(json, &secrets.redact(start)));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_is_masked_in_a_name_too() {
        let mut result = json!({"keys": {"our-own-secret": ["our-own-secret"], "other": 1}});
        Secrets::new(["our-own-secret".into()].iter()).mask_all(&mut result);
        assert_eq!(result, json!({"keys": {"[hidden]": ["[hidden]"], "other": 1}}));
    }

    #[test]
    fn credentials_are_masked_and_the_rest_is_kept() {
        let secrets = Secrets::new(["our-own-secret".into(), "postgres://a:postgres@db/x".into()].iter());
        let shown = |value| preview(&value, &secrets);
        for (given, expected) in [
            (
                json!(r#"{"Authorization":"Bearer a b","c":1}"#),
                r#""{\"Authorization\":\"[hidden]\",\"c\":1}""#,
            ),
            (json!(r#"not "{\"token\": \"a b\"}""#), r#""not \"{\\\"token\\\": \\\"[hidden]\"""#),
            (json!("Cookie: a=1; b=2\nHost: h"), r#""Cookie: [hidden]\nHost: h""#),
            (json!("postgres at postgres://a:postgres@db/x"), r#""postgres at [hidden]""#),
            (
                json!({"headers": {"X-Api-Key": "k", "Accept": "*/*"}}),
                r#"{"headers":{"X-Api-Key":"[hidden]","Accept":"*/*"}}"#,
            ),
            (
                json!("https://ann:pw@host/?access_token=abc&page=2"),
                r#""https://ann:[hidden]@host/?access_token=[hidden]&page=2""#,
            ),
            (json!(r#"{"password": "pw", "n": 1}"#), r#""{\"password\": \"[hidden]\", \"n\": 1}""#),
            (json!(["key ah-0123456789abcdef0123", "our-own-secret!"]), r#"["key ah-[hidden]","[hidden]!"]"#),
            (
                json!({"max_tokens": 5, "url": "http://host:80/a@b"}),
                r#"{"max_tokens":5,"url":"http://host:80/a@b"}"#,
            ),
        ] {
            assert_eq!(shown(given), expected);
        }
        let astride =
            shown(json!(format!("{}our-own-secret{}", "я".repeat(PREVIEW_BYTES / 2 - 4), "x".repeat(9000))));
        assert!(
            astride.ends_with('…') && !astride.contains("our-") && astride.len() < PREVIEW_BYTES + 4,
            "{astride}"
        );
        assert_eq!(whole_result(&astride), None);
    }
}
