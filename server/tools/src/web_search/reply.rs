//! SearXNG's answer. Its fields drift from version to version, so each is read on its own.

use std::collections::{HashMap, HashSet};

use aihummer_egress::Response;
use aihummer_runtime::ToolError;
use serde_json::{Value, json, value::RawValue};

use super::{Arguments, DEFAULT_LIMIT};
use crate::web::{self, excerpt};

const TITLE_CHARS: usize = 200;
const SNIPPET_CHARS: usize = 500;
const MAX_EXTRAS: usize = 5;

/// Only the items that are shown get parsed, as an instance may send hundreds.
pub(super) struct Reply<'a>(HashMap<String, &'a RawValue>);

impl<'a> Reply<'a> {
    pub fn read(response: &'a Response) -> Option<Self> {
        let reply = Self(serde_json::from_slice(&response.body).ok()?);
        reply.0.get("results")?.get().starts_with('[').then_some(reply)
    }

    pub fn into_result(self, arguments: &Arguments, max_chars: usize) -> Result<Value, ToolError> {
        let answers: Vec<String> = self.list("answers").filter_map(answer).take(MAX_EXTRAS).collect();
        let (limit, mut seen) = (arguments.limit.unwrap_or(DEFAULT_LIMIT) as usize, HashSet::new());
        // A Wikipedia hit may be only among the infoboxes.
        let hits = self.list("infoboxes").filter_map(infobox).chain(self.list("results").filter_map(hit));
        let hits: Vec<Value> = hits.filter(|hit| seen.insert(hit["url"].to_string())).take(limit).collect();

        let failed: Vec<String> = self.list("unresponsive_engines").map(failed_engine).take(20).collect();
        let is_empty = hits.is_empty() && answers.is_empty();
        if is_empty && !failed.is_empty() {
            let message = format!(
                "The search failed: nothing came back, and these engines did not answer: {}. Matches may well \
                 exist. Try again later, or ask an admin to check SearXNG's connection.",
                failed.join(", ")
            );
            return Err(ToolError::failed("search_engines_failed", message));
        }

        let wanted = hits.len();
        let results = web::fitting(hits.into_iter(), max_chars);
        let note = web::join_notes([
            is_empty.then(|| why_empty(arguments).into()),
            (results.len() < wanted)
                .then(|| "More results did not fit. Narrow the query to see others.".into()),
        ]);
        let suggestions = self.list("corrections").chain(self.list("suggestions"));
        let suggestions = suggestions.filter_map(|text| Some(excerpt(text.as_str()?, TITLE_CHARS)));
        let unless_empty = |list: Vec<String>| Some(list).filter(|list| !list.is_empty());
        Ok(web::without_nulls(json!({
            "results": results,
            "answers": unless_empty(answers),
            "suggestions": unless_empty(suggestions.take(MAX_EXTRAS).collect()),
            "failed_engines": unless_empty(failed),
            "note": note,
        })))
    }

    fn list(&self, key: &str) -> impl Iterator<Item = Value> {
        let items = self.0.get(key).and_then(|list| serde_json::from_str::<Vec<&RawValue>>(list.get()).ok());
        items.into_iter().flatten().filter_map(|item| serde_json::from_str(item.get()).ok())
    }
}

fn hit(result: Value) -> Option<Value> {
    entry(&result["title"], &result["url"], &result)
}

fn infobox(infobox: Value) -> Option<Value> {
    entry(&infobox["infobox"], &infobox["id"], &infobox)
        .or_else(|| entry(&infobox["infobox"], &infobox["urls"][0]["url"], &infobox))
}

fn entry(title: &Value, url: &Value, source: &Value) -> Option<Value> {
    let text = |value: &Value, max_chars| excerpt(value.as_str().unwrap_or_default(), max_chars);
    Some(web::without_nulls(json!({
        "title": text(title, TITLE_CHARS),
        "url": url.as_str().filter(|url| web::read_url(url).is_ok())?,
        "snippet": text(&source["content"], SNIPPET_CHARS),
        "published": source["publishedDate"].as_str().map(|date| excerpt(date, 40)),
    })))
}

/// Once a string, now an object; one for the weather or a translation has no `answer` and goes as it is.
fn answer(answer: Value) -> Option<String> {
    let text = answer.as_str().or(answer["answer"].as_str()).map_or_else(|| answer.to_string(), String::from);
    (!answer.is_null()).then(|| excerpt(&text, SNIPPET_CHARS))
}

fn failed_engine(pair: Value) -> String {
    let [engine, reason] = [0, 1].map(|place| excerpt(pair[place].as_str().unwrap_or("unknown"), 60));
    format!("{engine} ({reason})")
}

fn why_empty(arguments: &Arguments) -> &'static str {
    match (arguments.page.unwrap_or(1), arguments.time_range) {
        (2.., _) => {
            "No results on this page: it may be past the last one, or the engines may not offer pages."
        }
        (_, Some(_)) => {
            "No results. Engines that cannot filter by time were skipped: try without time_range."
        }
        _ => "Nothing matched. Try other or fewer words.",
    }
}
