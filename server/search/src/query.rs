//! A query as weighted terms. There is no syntax, so no query is an error.

use std::collections::BTreeMap;

use crate::{
    language::is_function_word,
    vocabulary::{StemId, Vocabulary},
    words::{Form, for_each_gram, for_each_word},
};

/// Words past this many are ignored, which bounds the time of a search.
const MAX_WORDS: usize = 128;
/// Each guess reads the whole vocabulary.
const MAX_GUESSED_WORDS: usize = 8;

// Weights, where a word's stem has 1.
const ALL_GRAMS: f32 = 1.5;
const GUESS: f32 = 0.8;
const UNSPACED: f32 = 0.7;
const IDENTIFIER_PART: f32 = 0.5;
/// The Latin spelling of a word that is also there in Cyrillic, which would otherwise count twice.
const SECOND_SPELLING: f32 = 0.4;
const FUNCTION_WORD: f32 = 0.4;

#[derive(Default)]
pub(crate) struct Query {
    /// In the order of the query, each once.
    pub stems: Vec<QueryStem>,
    pub grams: BTreeMap<String, f32>,
}

pub(crate) struct QueryStem {
    pub id: StemId,
    pub weight: f32,
    /// Whether a passage that has only this stem is a match.
    pub telling: bool,
}

impl Query {
    pub fn read(text: &str, vocabulary: &Vocabulary) -> Self {
        let mut words = Vec::new();
        for_each_word(text, |word| {
            if words.len() < MAX_WORDS {
                words.push((word.text.to_owned(), word.form));
            }
        });
        let has_content = words.iter().any(|(word, _)| !is_function_word(word));
        let mut query = Self::default();
        let mut guessed = 0;
        let mut previous: Option<&str> = None;
        for (word, form) in &words {
            let known = vocabulary.find(word);
            if has_content && is_function_word(word) {
                query.add(known, FUNCTION_WORD, false);
                previous = None;
                continue;
            }
            let weight = match form {
                Form::Whole => 1.0,
                Form::Part => IDENTIFIER_PART,
                Form::Character | Form::Pair => UNSPACED,
            };
            query.add(known, weight, true);
            if known.is_none() && guessed < MAX_GUESSED_WORDS && matches!(form, Form::Whole | Form::Part) {
                guessed += 1;
                for (rank, guess) in vocabulary.guesses(word).into_iter().enumerate() {
                    query.add(Some(guess), weight * GUESS / (rank + 1) as f32, true);
                }
            }
            if *form == Form::Whole {
                // `web socket` finds `WebSocket`, and `fs root` finds `fs_root`.
                if let Some(joined) = previous.map(|previous| [previous, word].concat()) {
                    query.add(vocabulary.find(&joined), weight, true);
                    query.add(vocabulary.find_by_sound(&joined), GUESS, true);
                }
                query.add(vocabulary.find_by_sound(word), known.map_or(GUESS, |_| SECOND_SPELLING), true);
                query.add_grams(word);
                previous = Some(word);
            }
        }
        query
    }

    fn add(&mut self, stem: Option<StemId>, weight: f32, telling: bool) {
        let Some(id) = stem else { return };
        match self.stems.iter_mut().find(|known| known.id == id) {
            Some(known) => {
                *known = QueryStem { id, weight: known.weight.max(weight), telling: known.telling || telling }
            }
            None => self.stems.push(QueryStem { id, weight, telling }),
        }
    }

    /// A word's grams share one weight, so that a long word does not count for more.
    fn add_grams(&mut self, word: &str) {
        let mut grams = Vec::new();
        for_each_gram(word, |gram| grams.push(gram.to_owned()));
        let weight = ALL_GRAMS / grams.len() as f32;
        for gram in grams {
            let shared = self.grams.entry(gram).or_default();
            *shared = shared.max(weight);
        }
    }
}
