//! The passages that were retrieved, and which of them bear on each part of the question.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use aihummer_runtime::ToolError;
use aihummer_search::{Document, Index, IndexError, Passage, markdown, split, telling_words};

const CANDIDATES: usize = 30;
const MIN_SHARE_OF_BEST_SCORE: f32 = 0.5;
/// So many are quoted for their rank alone, and so many in all if each adds a word of the question.
const LEADERS: usize = 2;
const MAX_PER_PART: usize = 5;

#[derive(Clone)]
pub(super) struct Quote {
    pub source: String,
    pub quote: String,
}

pub(super) struct Findings {
    pub quotes: Vec<Quote>,
    pub parts: Vec<Part>,
}

pub(super) struct Part {
    pub question: String,
    /// Positions in the findings' quotes.
    pub quotes: Vec<usize>,
    /// Its words that those have, and the others.
    pub found: Vec<String>,
    pub missing: Vec<String>,
}

#[derive(Default)]
pub(super) struct Evidence {
    /// By position in the index.
    quotes: Vec<Quote>,
    index: Index,
    unindexed: Vec<Arc<Document>>,
    positions: HashMap<String, usize>,
    snippets: HashSet<usize>,
    /// The sources that were read, whose snippets add nothing.
    pages: HashSet<String>,
    /// For each query, the knowledge base's best hit, which may match by meaning alone. Only a model can judge it.
    favourites: Option<HashMap<String, usize>>,
    max_chars: usize,
}

impl Evidence {
    pub fn new(max_chars: usize, for_model: bool) -> Self {
        Self { max_chars, favourites: for_model.then(HashMap::new), ..Self::default() }
    }

    pub fn add_passage(&mut self, source: &str, text: &str, best_for: Option<&str>) {
        let position = self.add(source, source, text);
        if let (Some(favourites), Some(query)) = (&mut self.favourites, best_for) {
            favourites.insert(query.into(), position);
        }
    }

    pub fn add_snippet(&mut self, source: &str, text: &str) {
        if !self.positions.contains_key(text) {
            let position = self.add(source, "", text);
            self.snippets.insert(position);
        }
    }

    pub fn add_page(&mut self, source: &str, page: &str) {
        for passage in markdown::parse(page, "").document.passages {
            for text in split(&passage.text) {
                // A short passage may be its own snippet.
                let position = self.add(source, &passage.heading, text);
                self.snippets.remove(&position);
                self.pages.insert(source.into());
            }
        }
    }

    fn add(&mut self, source: &str, heading: &str, text: &str) -> usize {
        *self.positions.entry(text.into()).or_insert_with(|| {
            let passages = vec![Passage { heading: heading.into(), text: text.into(), ..Passage::default() }];
            self.unindexed.push(Arc::new(Document { passages, ..Document::default() }));
            self.quotes.push(Quote { source: source.into(), quote: text.into() });
            self.quotes.len() - 1
        })
    }

    pub fn index_new(&mut self) -> Result<(), ToolError> {
        self.index.extend(std::mem::take(&mut self.unindexed)).map_err(failed)
    }

    /// As much as fits a result. Every part gets its best passage before any gets a second.
    pub fn choose(&self, questions: &[String]) -> Result<Findings, ToolError> {
        let ranked: Vec<_> =
            questions.iter().map(|question| self.best_for(question)).collect::<Result<_, _>>()?;
        let (mut kept, mut chars) = (HashSet::new(), 0);
        for &at in (0..=MAX_PER_PART).flat_map(|rank| ranked.iter().filter_map(move |best| best.get(rank))) {
            let length = self.quotes[at].quote.chars().count() + self.quotes[at].source.len();
            if (kept.is_empty() || chars + length <= self.max_chars) && kept.insert(at) {
                chars += length;
            }
        }

        let mut order = Vec::new();
        let parts = questions.iter().zip(ranked).map(|(question, mut best)| {
            let (found, missing) = (telling_words(question).into_iter())
                .partition(|word| best.iter().any(|at| self.index.has_word(*at, word)));
            best.retain(|at| kept.contains(at));
            let number = |at| {
                order.iter().position(|known| *known == at).unwrap_or_else(|| {
                    order.push(at);
                    order.len() - 1
                })
            };
            Part {
                question: question.clone(),
                quotes: best.into_iter().map(number).collect(),
                found,
                missing,
            }
        });
        let parts = parts.collect();
        Ok(Findings { quotes: order.into_iter().map(|at| self.quotes[at].clone()).collect(), parts })
    }

    /// Every search returns something, so a passage counts only if it has a fair share of the question's words.
    fn best_for(&self, question: &str) -> Result<Vec<usize>, ToolError> {
        let words = telling_words(question);
        let enough = words.len().div_ceil(3).clamp(2, 5).min(words.len());
        let (mut best, mut covered, mut most) = (Vec::new(), HashSet::new(), 0);
        let matches = self.index.search(question, CANDIDATES).map_err(failed)?;
        let floor = matches.first().map_or(0.0, |first| first.score * MIN_SHARE_OF_BEST_SCORE);
        for at in matches.iter().take_while(|found| found.score >= floor).map(|found| found.document) {
            let has: HashSet<_> = words.iter().filter(|word| self.index.has_word(at, word)).collect();
            let is_superseded = self.snippets.contains(&at) && self.pages.contains(&self.quotes[at].source);
            let leads = best.len() < LEADERS && 3 * has.len() >= 2 * most;
            if has.len() >= enough
                && !is_superseded
                && best.len() < MAX_PER_PART
                && (leads || !has.is_subset(&covered))
            {
                most = most.max(has.len());
                covered.extend(has);
                best.push(at);
            }
        }
        let favourite = self.favourites.as_ref().and_then(|favourites| favourites.get(question));
        best.extend(favourite.filter(|at| !best.contains(at)));
        Ok(best)
    }
}

fn failed(error: IndexError) -> ToolError {
    ToolError::failed("internal", format!("The passages could not be ranked: {error}."))
}
