//! The search crate finds the candidates. Among the near twins of a large API, the one whose title the
//! request covers best then wins: "Create an issue" over "Create an issue comment".

use std::{collections::HashMap, sync::Arc};

use aihummer_runtime::Tool;
use aihummer_search::{Document, Index, IndexError, Passage, telling_words};
use serde_json::{Map, Value};

use super::wording::with_usual_terms;

const CANDIDATES: usize = 100;
/// A description says what the tool does first, and then turns to permissions and caveats.
const DESCRIPTION_CHARS: usize = 250;
/// Levels of arguments whose names and choices are searched.
const ARGUMENT_LEVELS: usize = 2;
const DEPRECATED_WEIGHT: f32 = 0.8;

pub(super) struct Finder {
    tools: Vec<Arc<dyn Tool>>,
    by_name: HashMap<String, usize>,
    texts: Index,
    titles: Index,
    title_lengths: Vec<usize>,
}

impl Finder {
    pub fn new(tools: Vec<Arc<dyn Tool>>) -> Result<Self, IndexError> {
        let only_title = |tool| {
            let passage = Passage { text: title(tool).into(), ..Passage::default() };
            Arc::new(Document { passages: vec![passage], ..Document::default() })
        };
        Ok(Self {
            by_name: tools.iter().enumerate().map(|(at, tool)| (tool.spec().name.clone(), at)).collect(),
            texts: Index::build(tools.iter().map(document).collect(), "en")?,
            titles: Index::build(tools.iter().map(only_title).collect(), "en")?,
            title_lengths: tools.iter().map(|tool| telling_words(title(tool)).len().max(1)).collect(),
            tools,
        })
    }

    /// The best of the tools that are offered, best first.
    pub fn find(
        &self,
        query: &str,
        limit: usize,
        is_offered: impl Fn(&str) -> bool,
    ) -> Result<Vec<&Arc<dyn Tool>>, IndexError> {
        let is_offered = |at: usize| is_offered(&self.tools[at].spec().name);
        let request = with_usual_terms(&query.replace('_', " "));
        let mut matches = self.texts.search(&request, CANDIDATES)?;
        // An agent with a few of many tools may have none among the leaders.
        if matches.len() == CANDIDATES
            && matches.iter().filter(|it| is_offered(it.document)).take(limit).count() < limit
        {
            matches = self.texts.search(&request, self.tools.len())?;
        }
        matches.retain(|found| is_offered(found.document));
        matches.truncate(CANDIDATES);

        let (words, best) = (telling_words(&request), matches.first().map_or(1.0, |first| first.score));
        for found in &mut matches {
            let covered = words.iter().filter(|word| self.titles.has_word(found.document, word)).count();
            let coverage = (covered as f32 / self.title_lengths[found.document] as f32).min(1.0);
            let is_deprecated = self.tools[found.document].spec().description.starts_with("Deprecated");
            found.score =
                (found.score / best + coverage) * if is_deprecated { DEPRECATED_WEIGHT } else { 1.0 };
        }
        matches.sort_by(|a, b| b.score.total_cmp(&a.score));
        let named = self.by_name.get(query.trim()).copied().filter(|at| is_offered(*at));
        let others = matches.iter().map(|found| found.document).filter(|at| Some(*at) != named);
        Ok(named.into_iter().chain(others).take(limit).map(|at| &self.tools[at]).collect())
    }
}

fn title(tool: &Arc<dyn Tool>) -> &str {
    Some(&tool.spec().title).filter(|title| !title.is_empty()).unwrap_or(&tool.spec().name)
}

fn document(tool: &Arc<dyn Tool>) -> Arc<Document> {
    let spec = tool.spec();
    // Each line has its share, as an imported operation's last one is its method and path.
    let lines = spec.description.lines().chain([spec.description_ru]).take(10);
    let mut text =
        lines.map(|line| crate::web::excerpt(line, DESCRIPTION_CHARS)).collect::<Vec<_>>().join(" ");
    add_arguments(&tool.input_schema(), ARGUMENT_LEVELS, &mut text);
    let passage = Passage { heading: title(tool).into(), text, ..Passage::default() };
    Arc::new(Document {
        title: title(tool).into(),
        keywords: spec.name.replace('_', " "),
        passages: vec![passage],
    })
}

fn add_arguments(schema: &Map<String, Value>, levels: usize, text: &mut String) {
    for (name, argument) in schema.get("properties").and_then(Value::as_object).into_iter().flatten() {
        let choices = argument["enum"].as_array().into_iter().flatten().filter_map(Value::as_str);
        text.extend(choices.chain([name.as_str()]).flat_map(|word| [" ", word]));
        if let Some(argument) = argument.as_object().filter(|_| levels > 1) {
            add_arguments(argument, levels - 1, text);
        }
    }
}
