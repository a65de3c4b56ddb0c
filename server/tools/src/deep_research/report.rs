//! The answer's text. Whoever wrote it, each `[n]` in it is a passage that was retrieved.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::evidence::{Findings, Quote};

/// Code, in which brackets are no citation; or `[1]`, `[1, 2]`, `[1-3]` or `[^1]`.
static MARKS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)```.*?```|`[^`\n]*`|\[\^?\s*([0-9]+(?:\s*[,;–-]\s*[0-9]+)*)\s*\]")
        .expect("the pattern is valid")
});

pub(super) struct Report {
    pub kind: &'static str,
    pub text: String,
    pub citations: Vec<Value>,
}

impl Report {
    fn new<'a>(kind: &'static str, mut text: String, cited: impl Iterator<Item = &'a Quote>) -> Self {
        let mut citations = Vec::new();
        for (number, Quote { source, quote }) in (1..).zip(cited) {
            text += if number == 1 { "\n\n## Sources\n" } else { "" };
            text += &format!("\n{number}. {source}");
            citations.push(json!({"number": number, "source": source, "quote": quote}));
        }
        Self { kind, text, citations }
    }
}

/// A source's own footnote marks must not pass for citations.
fn without_marks(text: &str) -> String {
    MARKS
        .replace_all(text, |mark: &Captures| {
            mark.get(1).map_or(mark[0].into(), |numbers| format!("({})", numbers.as_str()))
        })
        .into()
}

pub(super) fn prompt(question: &str, findings: &Findings) -> String {
    let passages = (1..).zip(&findings.quotes).map(|(number, Quote { source, quote })| {
        format!("\n\n[{number}] {}", without_marks(&format!("{source}\n{quote}")))
    });
    format!("Question: {question}\n\nPassages:{}", passages.collect::<String>())
}

pub(super) fn brief(findings: &Findings) -> Report {
    let mut text = String::from(
        "This is a brief of quoted passages, not a written answer. Draw the conclusions yourself.",
    );
    let mut quoted = 0;
    for part in &findings.parts {
        text += &format!("\n\n## {}", without_marks(&part.question.replace('\n', " ")));
        for &at in &part.quotes {
            text += &match at < quoted {
                true => format!("\n\nSee [{}] above.", at + 1),
                false => format!(
                    "\n\n> {} [{}]",
                    without_marks(&findings.quotes[at].quote).replace('\n', "\n> "),
                    at + 1
                ),
            };
            quoted = quoted.max(at + 1);
        }
        if part.found.is_empty() {
            text += "\n\nNothing was found on this.";
        } else if part.quotes.is_empty() {
            text += "\n\nIts passages did not fit. Ask it by itself.";
        } else if !part.missing.is_empty() {
            text += &format!("\n\nNot in these passages: {}.", part.missing.join(", "));
        }
    }
    Report::new("brief", text, findings.quotes.iter())
}

/// Numbers the citations in their order. Also says whether any named no passage: those become `[?]`.
pub(super) fn from_draft(draft: &str, findings: &Findings) -> (Report, bool) {
    let (mut cited, mut invented) = (Vec::new(), false);
    let known = |number: &str| {
        number.trim().parse().ok().filter(|number| (1..=findings.quotes.len()).contains(number))
    };
    let text = MARKS.replace_all(draft, |mark: &Captures| {
        let Some(numbers) = mark.get(1) else { return mark[0].to_owned() };
        let mut marks = String::new();
        for range in numbers.as_str().split([',', ';']) {
            let (first, last) = range.split_once(['-', '–']).unwrap_or((range, range));
            let Some((first, last)) = known(first).zip(known(last)).filter(|(first, last)| first <= last)
            else {
                invented = true;
                marks += "[?]";
                continue;
            };
            for number in first..=last {
                let at = cited.iter().position(|earlier| *earlier == number).unwrap_or(cited.len());
                cited.extend((at == cited.len()).then_some(number));
                marks += &format!("[{}]", at + 1);
            }
        }
        marks
    });
    (Report::new("report", text.into(), cited.iter().map(|number| &findings.quotes[number - 1])), invented)
}
