//! Ranking. A document's score is BM25 of its whole text, of its title and of its best passage, over
//! stems and character grams. The leaders then gain for having the query's words close together.

use std::ops::Range;

use crate::{
    Document, Index, IndexError, Match,
    index::Layer,
    query::Query,
    snippet::{self, Sought, Window},
};

/// BM25's `k1` and `b`.
const SATURATION: f32 = 0.9;
const LENGTH_PENALTY: f32 = 0.75;
/// A long page mentions most words somewhere, so its `k1` grows with this power of its number of passages.
const SATURATION_GROWTH: f32 = 0.2;
/// The weights of the whole document, of its best passage, of its title within the first, and of words in the
/// query's order, where closeness has 1.
const DOCUMENT_WEIGHT: f32 = 1.6;
const PASSAGE_WEIGHT: f32 = 0.4;
const NAME_WEIGHT: f32 = 0.7;
const ORDER_WEIGHT: f32 = 0.5;
/// The power to which a term's mean count, in the documents that have it, is raised.
const TOPICALITY: f32 = 0.4;
/// How many documents are looked at for proximity, unless more hits are wanted.
const LEADERS: usize = 20;
/// How many passages of each.
const PASSAGES_PER_LEADER: usize = 3;

impl Index {
    /// The best `limit` documents, best first.
    pub fn search(&self, query: &str, limit: usize) -> Result<Vec<Match>, IndexError> {
        let query = Query::read(query, &self.vocabulary);
        let mut scores = Scores::new(self);
        let mut sought = Vec::new();
        for stem in &query.stems {
            let term = self.vocabulary.text(stem.id);
            let worth = scores.add(Layer::Stems, term, stem.weight, stem.telling)?;
            scores.add_name(Layer::NameStems, term, stem.weight, stem.telling)?;
            sought.push(Sought { stem: stem.id, worth });
        }
        for (gram, weight) in &query.grams {
            scores.add(Layer::Grams, gram, *weight, false)?;
            scores.add_name(Layer::NameGrams, gram, *weight, false)?;
        }

        let leaders = scores.leaders(limit.max(LEADERS));
        let mut ranked: Vec<_> =
            leaders.into_iter().filter_map(|document| scores.finish(document, &sought)).collect();
        ranked.sort_by(|(a, _), (b, _)| b.score.total_cmp(&a.score).then(a.document.cmp(&b.document)));
        let with_snippet = |(found, window): (Match, Window)| {
            let (passage, window) = match self.is_named_by(found.document, &query) {
                true => (0, Window::default()),
                false => (found.passage, window),
            };
            let text = &self.documents[found.document].passages[passage].text;
            Match { passage, snippet: snippet::cut(text, window.bytes), ..found }
        };
        Ok(ranked.into_iter().take(limit).map(with_snippet).collect())
    }

    /// A query of only a page's title fits all of its sections, so the introduction answers it.
    fn is_named_by(&self, document: usize, query: &Query) -> bool {
        let Document { title, passages, .. } = &*self.documents[document];
        let heading = &self.passages[self.spans[document].start].heading;
        matches!(&passages[..], [first, _, ..] if first.heading == *title && !first.text.is_empty())
            && query.stems.iter().all(|stem| !stem.telling || heading.contains(&stem.id))
    }
}

struct Scores<'a> {
    index: &'a Index,
    passages: Tally,
    documents: Tally,
    postings: Vec<(u32, u32)>,
    document_postings: Vec<(u32, u32)>,
}

impl<'a> Scores<'a> {
    fn new(index: &'a Index) -> Self {
        Self {
            index,
            passages: Tally::new(index.passages.len()),
            documents: Tally::new(index.documents.len()),
            postings: Vec::new(),
            document_postings: Vec::new(),
        }
    }

    /// Adds one term's share to every passage and document that has it, and gives the term's worth.
    fn add(&mut self, layer: Layer, term: &str, weight: f32, telling: bool) -> Result<f32, IndexError> {
        let index = self.index;
        index.postings(layer, term, &mut self.postings)?;
        self.document_postings.clear();
        let mut uses = 0;
        for &(passage, count) in &self.postings {
            let owner = index.owners[passage as usize];
            uses += u64::from(count);
            match self.document_postings.last_mut() {
                Some((document, sum)) if *document == owner => *sum += count,
                _ => self.document_postings.push((owner, count)),
            }
        }
        // A text repeats its subject. A word such as "twice" is just as rare, but comes once.
        let mean_count = (uses + 1) as f32 / (self.document_postings.len() + 1) as f32;
        let weight = weight * mean_count.powf(TOPICALITY);
        self.documents.add(&self.document_postings, &index.document_dampings, weight, telling);
        Ok(self.passages.add(&self.postings, &index.passage_dampings, weight, telling))
    }

    fn add_name(&mut self, layer: Layer, term: &str, weight: f32, telling: bool) -> Result<(), IndexError> {
        self.index.postings(layer, term, &mut self.postings)?;
        for posting in &mut self.postings {
            self.passages.matches[posting.0 as usize] |= telling;
            *posting = (self.index.owners[posting.0 as usize], 1);
        }
        self.documents.add(&self.postings, &self.index.name_dampings, weight * NAME_WEIGHT, telling);
        Ok(())
    }

    fn leaders(&self, count: usize) -> Vec<usize> {
        let scored = self.documents.matching(0..self.index.documents.len()).map(|(score, document)| {
            let passages = &self.passages.scores[self.index.spans[document].clone()];
            (score + passages.iter().copied().fold(0.0, f32::max), document)
        });
        best(count, scored)
    }

    /// Picks a document's passage and settles its score.
    fn finish(&self, document: usize, sought: &[Sought]) -> Option<(Match, Window)> {
        let span = self.index.spans[document].clone();
        let candidates = best(PASSAGES_PER_LEADER, self.passages.matching(span.clone()));
        let mut best_part = 0.0_f32;
        let scored = candidates.into_iter().map(|passage| {
            let window = snippet::best_window(&self.index.passages[passage], sought);
            let (own, closeness) =
                (self.passages.scores[passage], window.worth + ORDER_WEIGHT * window.in_order);
            best_part = best_part.max(PASSAGE_WEIGHT * own + closeness);
            // Among the passages of one document, nothing else stands in for their own scores.
            (own + closeness, passage, window)
        });
        let (_, passage, window) = scored.max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)))?;
        let score = DOCUMENT_WEIGHT * self.documents.scores[document] + best_part;
        Some((Match { document, passage: passage - span.start, score, snippet: String::new() }, window))
    }
}

/// The count at which a term gets half of what it can, for texts of these lengths in words.
pub(crate) fn dampings(lengths: &[f32], passages_of: impl Fn(usize) -> usize) -> Vec<f32> {
    let mean = (lengths.iter().sum::<f32>() / lengths.len() as f32).max(1.0);
    let damping = |(item, length): (usize, &f32)| {
        let saturation = SATURATION * (passages_of(item) as f32).powf(SATURATION_GROWTH);
        saturation * (1.0 - LENGTH_PENALTY + LENGTH_PENALTY * length / mean)
    };
    lengths.iter().enumerate().map(damping).collect()
}

/// The BM25 scores of all passages, or of all documents.
struct Tally {
    scores: Vec<f32>,
    /// Grams and function words order the matches, but make none.
    matches: Vec<bool>,
}

impl Tally {
    fn new(count: usize) -> Self {
        Self { scores: vec![0.0; count], matches: vec![false; count] }
    }

    /// Gives the term's weight times its rarity.
    fn add(&mut self, postings: &[(u32, u32)], dampings: &[f32], weight: f32, telling: bool) -> f32 {
        let worth = weight * ((self.scores.len() as f32 + 1.0) / (postings.len() as f32 + 0.5)).ln();
        for &(item, count) in postings {
            let (item, count) = (item as usize, count as f32);
            self.scores[item] += worth * count * (SATURATION + 1.0) / (count + dampings[item]);
            self.matches[item] |= telling;
        }
        worth
    }

    fn matching(&self, among: Range<usize>) -> impl Iterator<Item = (f32, usize)> {
        among.filter(|item| self.matches[*item]).map(|item| (self.scores[item], item))
    }
}

/// The `count` items with the highest scores, in no order. Of equals, the earlier stays.
fn best(count: usize, scored: impl Iterator<Item = (f32, usize)>) -> Vec<usize> {
    let mut scored: Vec<_> = scored.collect();
    if scored.len() > count {
        scored.select_nth_unstable_by(count, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    }
    scored.into_iter().take(count).map(|(_, item)| item).collect()
}
