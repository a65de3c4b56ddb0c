//! One ranking from keywords and meaning. Each score is scaled so that its best document has 1, and the two
//! are added. Unlike a fusion of bare ranks, that lets a clear winner of either outweigh a close race.

use crate::{Index, IndexError, Match, snippet};

/// How many keyword matches are scored, unless more hits are wanted.
const CANDIDATES: usize = 50;
/// With no word of the query, a document must be this far from the mean towards the nearest.
const MIN_MEANING_ALONE: f32 = 0.5;

/// How near a passage is to a query in meaning.
#[derive(Clone, Copy)]
pub struct Nearness {
    pub document: usize,
    pub passage: usize,
    pub cosine: f32,
}

impl Index {
    /// As [`Self::search`]. `nearness` is in the order of the documents, and may leave any out.
    pub fn search_with(
        &self,
        query: &str,
        limit: usize,
        nearness: &[Nearness],
    ) -> Result<Vec<Match>, IndexError> {
        let by_cosine = |a: &&Nearness, b: &&Nearness| a.cosine.total_cmp(&b.cosine);
        let nearest: Vec<_> = nearness
            .chunk_by(|a, b| a.document == b.document)
            .filter_map(|own| own.iter().max_by(by_cosine))
            .collect();
        let Some(best) = nearest.iter().copied().max_by(by_cosine) else { return self.search(query, limit) };
        let mean = nearest.iter().map(|near| f64::from(near.cosine)).sum::<f64>() / nearest.len() as f64;
        let spread = (best.cosine - mean as f32).max(1e-6);
        let meaning = |near: &Nearness| (1.0 - (best.cosine - near.cosine) / spread).max(0.0);

        let mut matches = self.search(query, limit.max(CANDIDATES))?;
        let top = matches.first().map_or(1.0, |first| first.score.max(f32::MIN_POSITIVE));
        matches.iter_mut().for_each(|found| found.score /= top);
        let by_keyword = matches.len();
        for near in nearest.into_iter().filter(|near| meaning(near) > 0.0) {
            let (Nearness { document, passage, .. }, score) = (*near, meaning(near));
            match matches[..by_keyword].iter_mut().find(|found| found.document == document) {
                Some(found) => found.score += score,
                None if score >= MIN_MEANING_ALONE => {
                    matches.push(Match { document, passage, score, snippet: String::new() })
                }
                None => {}
            }
        }
        matches.sort_by(|a, b| b.score.total_cmp(&a.score));
        matches.truncate(limit);
        for found in matches.iter_mut().filter(|found| found.snippet.is_empty()) {
            found.snippet = snippet::cut(&self.documents[found.document].passages[found.passage].text, 0..0);
        }
        Ok(matches)
    }
}
