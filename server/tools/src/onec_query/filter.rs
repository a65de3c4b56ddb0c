//! Checking a filter before 1C sees it. Its own errors name no cause, and models know a later OData.

use std::{collections::HashMap, sync::LazyLock};

use aihummer_runtime::ToolError;
use regex::Regex;

use super::schema::{Field, Role, Schema, Shape};
use crate::web;

const MAX_CHARS: usize = 4000;
const WORDS: [&str; 15] =
    ["eq", "ne", "gt", "ge", "lt", "le", "and", "or", "not", "add", "sub", "mul", "div", "true", "false"];
const FUNCTIONS: [&str; 20] = [
    "substringof",
    "startswith",
    "endswith",
    "like",
    "substring",
    "concat",
    "year",
    "quarter",
    "month",
    "day",
    "hour",
    "minute",
    "second",
    "dayofweek",
    "dayofyear",
    "dateadd",
    "datedifference",
    "round",
    "isof",
    "cast",
];

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let literal = r"(?<prefix>[A-Za-z]*)'(?<text>(?:[^']|'')*)'";
    let word = r"(?<word>[\p{L}_][\w/]*)(?<call>\s*\()?";
    Regex::new(&format!(r"{literal}|{word}|(?<number>-?[0-9][\w.:+-]*)|\S")).expect("the pattern is fixed")
});

/// Gives the fields that it names.
pub(super) fn check<'a>(
    filter: &str,
    schema: &'a Schema,
    shapes: &[&'a Shape],
) -> Result<Vec<&'a Field>, ToolError> {
    if filter.chars().count() > MAX_CHARS {
        return Err(ToolError::invalid(format!("A filter can have at most {MAX_CHARS} characters.")));
    }
    let (mut named, mut depth) = (Vec::new(), 0_usize);
    // The variables of `any` and `all`, and the table part whose variable comes next.
    let (mut variables, mut entered) = (HashMap::<&str, &Shape>::new(), None);
    // The field on the left of the comparison that is being read.
    let mut compared: Option<&Field> = None;
    for token in TOKEN.captures_iter(filter) {
        let refuse = |problem: &str| {
            Err(ToolError::invalid(format!(
                "The filter cannot have {}: {problem}.",
                web::excerpt(&token[0], 80)
            )))
        };
        let part = |name: &str| token.name(name).map(|part| part.as_str());
        match (part("text"), part("word"), part("number")) {
            (Some(text), ..) => {
                if let Some(problem) =
                    literal_problem(part("prefix").unwrap_or_default(), text, compared.take())
                {
                    return refuse(problem);
                }
            }
            (_, Some(word), _) => {
                let is_call = part("call").is_some();
                depth += usize::from(is_call);
                let field = |path: &str| match path
                    .split_once('/')
                    .and_then(|(head, rest)| Some((*variables.get(head)?, rest)))
                {
                    Some((shape, rest)) => schema.field(&[shape], rest),
                    None => schema.field(shapes, path),
                };
                if WORDS.contains(&word) {
                    compared = compared.filter(|_| word.len() == 2 && word != "or");
                } else if WORDS.contains(&word.to_lowercase().as_str()) {
                    return refuse("write it in lower case");
                } else if word == "null" || word == "in" {
                    return refuse(match word {
                        "in" => "join several eq with or",
                        _ => {
                            "an empty value in 1C is '', guid'00000000-0000-0000-0000-000000000000' or datetime'0001-01-01T00:00:00'"
                        }
                    });
                } else if let Some(table) =
                    word.strip_suffix("/any").or(word.strip_suffix("/all")).filter(|_| is_call)
                {
                    entered = schema.shape(&field(table)?.kind);
                } else if is_call {
                    compared = None;
                    if !FUNCTIONS.contains(&word) {
                        return refuse(&format!(
                            "to find text, write substringof('text', Field). 1C's functions are {}",
                            FUNCTIONS.join(", ")
                        ));
                    }
                } else if let Some(row) = entered.take() {
                    variables.insert(word, row);
                } else {
                    let found = field(word)?;
                    if found.role == Role::Link {
                        return refuse(&format!(
                            "compare {word}_Key with a guid'…', or {word}/Description with text"
                        ));
                    }
                    named.push(found);
                    compared = Some(found);
                }
            }
            (.., Some(number)) => {
                if !number.trim_start_matches('-').chars().all(|digit| digit.is_ascii_digit() || digit == '.')
                {
                    return refuse("write a plain decimal, datetime'2026-11-01T00:00:00' or guid'…'");
                }
            }
            _ => {
                compared = None;
                match &token[0] {
                    "(" => depth += 1,
                    ")" if depth > 0 => (depth, entered) = (depth - 1, None),
                    ")" => return refuse("it closes nothing"),
                    "," | ":" => {}
                    "'" | "\"" => {
                        return refuse("text stands between single quotes, and a quote inside it is doubled");
                    }
                    _ => return refuse("the operators are eq, ne, gt, ge, lt, le, and, or, not"),
                }
            }
        }
    }
    if depth > 0 {
        return Err(ToolError::invalid("The filter has a ( that is not closed."));
    }
    Ok(named)
}

fn literal_problem(prefix: &str, text: &str, compared: Option<&Field>) -> Option<&'static str> {
    let is_moment = || text.len() == 19 && jiff::civil::DateTime::strptime("%Y-%m-%dT%H:%M:%S", text).is_ok();
    match (prefix, compared.map(|field| field.kind.as_str())) {
        ("guid", Some("String")) => {
            Some("a field of several types is compared with cast(guid'…', 'Catalog_Name')")
        }
        ("guid", _) => (!is_guid(text)).then_some("it is not a GUID"),
        ("datetime", _) => {
            (!is_moment()).then_some("write datetime'2026-11-01T00:00:00', with a time and no zone")
        }
        ("", Some("Guid")) => Some("a reference is written guid'…'"),
        ("", Some("DateTime")) => Some("a date is written datetime'2026-11-01T00:00:00'"),
        ("", _) => None,
        _ => Some("only guid and datetime can stand right before a quote"),
    }
}

pub(super) fn is_guid(text: &str) -> bool {
    text.len() == 36 && uuid::Uuid::try_parse(text).is_ok()
}

/// A condition travels in the path, between quotes, with its own quotes not doubled. So nothing in it may
/// look like its end or like the next segment.
pub(super) fn check_condition(condition: &str, schema: &Schema, shapes: &[&Shape]) -> Result<(), ToolError> {
    check(condition, schema, shapes)?;
    let in_text = |token: regex::Captures| {
        token.name("text").is_some_and(|text| text.as_str().contains(['\'', '(', ')', ',']))
    };
    if condition.contains(['/', '\\']) || TOKEN.captures_iter(condition).any(in_text) {
        return Err(ToolError::invalid(
            "A condition can hold no / or \\, and its text no quote, comma or bracket. Compare keys here, and put the rest in filter.",
        ));
    }
    Ok(())
}
