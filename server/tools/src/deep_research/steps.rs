//! Searching and reading. Each step is an ordinary call by the same agent, so every switch and gate holds.

use std::collections::HashSet;

use aihummer_model::CallStatus;
use aihummer_runtime::{CALL_RESULT, CallContext, ToolError};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::evidence::Evidence;
use crate::web::excerpt;

const KNOWLEDGE: &str = "search_knowledge";
const DOCS: &str = "docs_search";
const WEB: &str = "web_search";
const READS_PER_SEARCH: usize = 2;
/// Search engines read no further.
const MAX_QUERY_CHARS: usize = 400;
const MAX_NOTES: usize = 10;

pub(super) struct Steps<'a> {
    context: &'a CallContext,
    budget: usize,
    taken: usize,
    end: Instant,
    /// The tools that are still worth calling.
    tools: Vec<&'static str>,
    read: HashSet<String>,
    pub notes: Vec<String>,
}

/// A search result that is worth reading in full.
struct Lead {
    rank: usize,
    /// The reading tool, and the name of its argument.
    reader: (&'static str, &'static str),
    source: String,
}

impl<'a> Steps<'a> {
    pub fn new(
        context: &'a CallContext,
        budget: usize,
        end: Instant,
        with_web: bool,
    ) -> Result<Self, ToolError> {
        let wanted = [KNOWLEDGE, DOCS, WEB].into_iter().filter(|tool| with_web || *tool != WEB);
        let (mut tools, closed): (Vec<_>, Vec<_>) = wanted.partition(|tool| context.offers(tool));
        let closed =
            (!closed.is_empty()).then(|| format!("Off, or not allowed to you: {}.", closed.join(", ")));
        if tools.is_empty() {
            return Err(ToolError::forbidden(
                "no_sources",
                format!("There is nothing to search. {}", closed.unwrap_or_default()),
            ));
        }
        tools.extend(["docs_read", "web_fetch"].into_iter().filter(|tool| context.offers(tool)));
        Ok(Self {
            context,
            budget,
            taken: 0,
            end,
            tools,
            read: HashSet::new(),
            notes: closed.into_iter().collect(),
        })
    }

    pub fn taken(&self) -> usize {
        self.taken
    }

    pub fn is_spent(&mut self) -> bool {
        let spent = [(self.taken >= self.budget, "steps"), (Instant::now() >= self.end, "time")];
        let spent = spent.into_iter().find(|(is_spent, _)| *is_spent);
        spent
            .inspect(|(_, what)| self.note(format!("It ran out of {what}, so there may be more to find.")))
            .is_some()
    }

    /// One round: searches for each query, then reads the best results.
    pub async fn gather(
        &mut self,
        queries: &[String],
        evidence: &mut Evidence,
        is_last: bool,
    ) -> Result<(), ToolError> {
        // Following up the gaps needs some steps too.
        let round_end = self.budget - if is_last { 0 } else { (self.budget - self.taken) / 4 };
        let mut leads = Vec::new();
        for tool in [KNOWLEDGE, DOCS, WEB] {
            for query in queries {
                if let Some(result) = self.call(tool, "query", &excerpt(query, MAX_QUERY_CHARS)).await {
                    leads.extend(take_hits(tool, query, &result, evidence));
                }
            }
        }

        leads.sort_by_key(|lead| lead.rank);
        for Lead { reader: (tool, argument), source, .. } in leads {
            if self.taken < round_end
                && self.read.insert(source.clone())
                && let Some(page) = self.call(tool, argument, &source).await
            {
                evidence.add_page(&source, page["text"].as_str().unwrap_or_default());
            }
        }
        evidence.index_new()
    }

    /// Nothing, with a note, if the step gave no result.
    async fn call(&mut self, tool: &'static str, argument: &str, value: &str) -> Option<Value> {
        if !self.tools.contains(&tool) || self.is_spent() {
            return None;
        }
        self.taken += 1;
        let step = format!("{tool} “{}”", excerpt(value, 100));
        self.context.progress(self.taken as f64, &step);
        let left = || self.end.saturating_duration_since(Instant::now());
        let mut outcome = self.context.call(tool, json!({argument: value}), left()).await;
        let is_undecided = outcome.status == CallStatus::Pending;
        if is_undecided {
            // Nobody should be asked about a step whose result would go unread.
            outcome =
                self.context.call(CALL_RESULT, json!({"id": outcome.id, "withdraw": true}), left()).await;
        }
        let why = match outcome.status {
            CallStatus::Done => return outcome.result,
            _ if is_undecided => "It needs a person's approval, which did not come in time.".into(),
            _ => {
                outcome.error.map_or_else(|| "It took too long.".into(), |error| excerpt(&error.message, 200))
            }
        };
        if is_undecided || outcome.status == CallStatus::Denied {
            self.tools.retain(|other| *other != tool);
        }
        if self.notes.len() < MAX_NOTES {
            self.note(format!("Skipped {step}: {why}"));
        }
        None
    }

    fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

/// Adds a search's hits to the evidence, and gives those that are worth reading.
fn take_hits(tool: &str, query: &str, result: &Value, evidence: &mut Evidence) -> Vec<Lead> {
    let mut leads = Vec::new();
    for (rank, hit) in
        result[if tool == WEB { "results" } else { "hits" }].as_array().into_iter().flatten().enumerate()
    {
        let field = |name: &str| hit[name].as_str().unwrap_or_default();
        let (reader, source) = match tool {
            KNOWLEDGE => {
                evidence.add_passage(field("source"), field("text"), (rank == 0).then_some(query));
                continue;
            }
            DOCS => (
                ("docs_read", "path"),
                format!("{}#{}", field("path"), field("anchor")).trim_end_matches('#').into(),
            ),
            _ => (("web_fetch", "url"), field("url").to_owned()),
        };
        evidence.add_snippet(&source, field("snippet"));
        leads.extend((rank < READS_PER_SEARCH).then_some(Lead { rank, reader, source }));
    }
    leads
}
