//! Every word of the documents: its stem, and which words a mistyped one may stand for.

use std::{cmp::Reverse, collections::HashMap};

use crate::{
    Document, Script,
    language::{Stemmers, sound},
    words::for_each_word,
};

pub(crate) type StemId = u32;

/// How many stems may stand in for one unknown word.
const MAX_GUESSES: usize = 3;
/// Shorter words sound alike by chance.
const MIN_SOUND_LETTERS: usize = 4;

pub(crate) struct Vocabulary {
    stemmers: Stemmers,
    words: HashMap<Box<str>, StemId>,
    stem_ids: HashMap<Box<str>, StemId>,
    stems: Vec<Stem>,
    spellings: Vec<Spelling>,
    /// The words in Latin letters, by their sound.
    sounds: HashMap<String, StemId>,
    total: usize,
}

struct Stem {
    text: Box<str>,
    count: u32,
}

struct Spelling {
    shape: Shape,
    stem: StemId,
    text: Box<str>,
}

/// Rules out nearly every word before an edit distance is worked out.
#[derive(Clone, Copy)]
struct Shape {
    letters: u64,
    length: u32,
}

impl Shape {
    fn of(word: &str) -> Self {
        let letters = word.chars().fold(0, |letters, letter| letters | 1 << (u32::from(letter) % 64));
        Self { letters, length: word.chars().count() as u32 }
    }

    fn may_be_within(self, edits: u32, other: Self) -> bool {
        self.length.abs_diff(other.length) <= edits
            && (self.letters & !other.letters).count_ones() <= edits
            && (other.letters & !self.letters).count_ones() <= edits
    }
}

impl Default for Vocabulary {
    fn default() -> Self {
        Self::new(Stemmers::for_language("en"))
    }
}

impl Vocabulary {
    pub fn new(stemmers: Stemmers) -> Self {
        let (words, stem_ids, sounds) = Default::default();
        Self { stemmers, words, stem_ids, sounds, stems: Vec::new(), spellings: Vec::new(), total: 0 }
    }

    /// Counts one more use of a word.
    pub fn add(&mut self, word: &str) -> StemId {
        let id = self.words.get(word).copied().unwrap_or_else(|| self.add_new(word));
        self.stems[id as usize].count += 1;
        self.total += 1;
        id
    }

    /// Takes back the uses that indexing a document counted.
    pub fn forget(&mut self, document: &Document) {
        let names =
            [&document.title, &document.keywords].into_iter().filter(|_| !document.passages.is_empty());
        for text in document
            .passages
            .iter()
            .flat_map(|passage| [&passage.context, &passage.heading, &passage.text])
            .chain(names)
        {
            for_each_word(text, |word| {
                self.stems[self.words[word.text] as usize].count -= 1;
                self.total -= 1;
            });
        }
    }

    fn is_in_use(&self, stem: StemId) -> bool {
        self.stems[stem as usize].count > 0
    }

    fn add_new(&mut self, word: &str) -> StemId {
        let stem = self.stemmers.stem(word);
        let id = *self.stem_ids.entry(stem.as_ref().into()).or_insert_with(|| {
            self.stems.push(Stem { text: stem.as_ref().into(), count: 0 });
            self.stems.len() as StemId - 1
        });
        self.words.insert(word.into(), id);
        if can_be_misspelt(word) {
            self.spellings.push(Spelling { shape: Shape::of(word), stem: id, text: word.into() });
        }
        if word.len() >= MIN_SOUND_LETTERS && word.bytes().all(|letter| letter.is_ascii_lowercase()) {
            self.sounds.entry(sound(word)).or_insert(id);
        }
        id
    }

    /// For a Cyrillic word, the word in Latin letters that it spells out.
    pub fn find_by_sound(&self, word: &str) -> Option<StemId> {
        if Script::of(word.chars()) != Script::Cyrillic {
            return None;
        }
        let forms = [word, &self.stemmers.plain_stem(word)].map(sound);
        forms
            .iter()
            .filter(|form| form.len() >= MIN_SOUND_LETTERS)
            .find_map(|form| self.sounds.get(form))
            .copied()
    }

    pub fn find(&self, word: &str) -> Option<StemId> {
        let known = self.words.get(word).or_else(|| self.stem_ids.get(self.stemmers.stem(word).as_ref()));
        known.copied().filter(|stem| self.is_in_use(*stem))
    }

    pub fn text(&self, stem: StemId) -> &str {
        &self.stems[stem as usize].text
    }

    /// The share of all words that have this word's stem.
    pub fn frequency(&self, word: &str) -> f32 {
        self.find(word).map_or(0.0, |stem| self.stems[stem as usize].count as f32 / self.total as f32)
    }

    /// For an unknown word: the nearest spellings or, with none, the words that it begins. Likeliest first.
    pub fn guesses(&self, word: &str) -> Vec<StemId> {
        if !can_be_misspelt(word) {
            return Vec::new();
        }
        let shape = Shape::of(word);
        let edits = match shape.length {
            ..4 => 0,
            4..8 => 1,
            8.. => 2,
        };
        let mut guesses = Vec::new();
        for known in &self.spellings {
            let distance = (shape.may_be_within(edits, known.shape))
                .then(|| strsim::osa_distance(word, &known.text) as u32)
                .filter(|distance| *distance <= edits);
            let completes = || shape.letters & !known.shape.letters == 0 && known.text.starts_with(word);
            if let Some(distance) = distance.or_else(|| completes().then_some(edits + 1))
                && self.is_in_use(known.stem)
            {
                guesses.push((distance, Reverse(self.stems[known.stem as usize].count), known.stem));
            }
        }
        guesses.sort_unstable();
        guesses.dedup();
        let nearest = guesses.iter().take_while(|guess| guess.0 == guesses[0].0);
        nearest.take(MAX_GUESSES).map(|guess| guess.2).collect()
    }
}

/// A number with another digit is another number.
fn can_be_misspelt(word: &str) -> bool {
    word.chars()
        .filter(|letter| letter.is_alphabetic() && Script::of_letter(*letter) != Script::Unspaced)
        .count()
        >= 3
}
