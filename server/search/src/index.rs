//! Builds the index. Tantivy keeps the postings; the ranking in `rank` reads them itself, because it
//! scores passages and whole documents in one pass.

use std::{ops::Range, sync::Arc};

use tantivy::{
    InvertedIndexReader, SegmentReader, TantivyDocument, Term,
    directory::RamDirectory,
    schema::{Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions},
};

use crate::{
    Document, Passage,
    language::Stemmers,
    vocabulary::{StemId, Vocabulary},
    words::{Form, for_each_gram, for_each_word},
};

/// Only sizes the writer's first hash table.
const WRITER_MEMORY: usize = 4 << 20;
/// How many times a word of a heading is counted.
const HEADING_WEIGHT: usize = 3;

#[derive(Debug, thiserror::Error)]
pub enum IndexError {
    #[error("the search index failed: {0}")]
    Tantivy(#[from] tantivy::TantivyError),
    #[error("the search index could not be read: {0}")]
    Read(#[from] std::io::Error),
}

/// A fixed set of documents, searchable in memory. To change the set, build another and swap it in.
pub struct Index {
    pub(crate) documents: Vec<Arc<Document>>,
    pub(crate) vocabulary: Vocabulary,
    /// By tantivy's document number. A document's passages are next to each other.
    pub(crate) passages: Vec<IndexedPassage>,
    /// Each document's range of `passages`.
    pub(crate) spans: Vec<Range<usize>>,
    /// Each passage's document.
    pub(crate) owners: Vec<u32>,
    /// In words, as multiples of the mean.
    pub(crate) passage_lengths: Vec<f32>,
    pub(crate) document_lengths: Vec<f32>,
    pub(crate) name_lengths: Vec<f32>,
    fields: Vec<Arc<InvertedIndexReader>>,
}

#[derive(Clone, Copy)]
pub(crate) enum Layer {
    Stems,
    Grams,
    /// A document's title and keywords, kept with its first passage.
    NameStems,
    NameGrams,
}

const LAYERS: [(Layer, &str); 4] = [
    (Layer::Stems, "stems"),
    (Layer::Grams, "grams"),
    (Layer::NameStems, "name_stems"),
    (Layer::NameGrams, "name_grams"),
];

const TEXT_LAYERS: [Layer; 2] = [Layer::Stems, Layer::Grams];
const NAME_LAYERS: [Layer; 2] = [Layer::NameStems, Layer::NameGrams];

impl Layer {
    fn field(self) -> Field {
        Field::from_field_id(self as u32)
    }
}

/// The words of a passage in order, for proximity and snippets.
pub(crate) struct IndexedPassage {
    pub heading: Box<[StemId]>,
    pub text: Box<[Token]>,
}

#[derive(Clone, Copy)]
pub(crate) struct Token {
    pub stem: StemId,
    pub start: u32,
}

impl Index {
    /// `language` is a code such as `de`, and picks the stemmer for words in Latin letters. English is
    /// the default, and Russian and Chinese words are recognised whatever it is.
    pub fn build(documents: Vec<Arc<Document>>, language: &str) -> Result<Self, IndexError> {
        let mut writer = tantivy::Index::builder()
            .schema(schema())
            .single_segment_index_writer::<TantivyDocument>(RamDirectory::create(), WRITER_MEMORY)?;
        let mut terms = Terms::new(language);
        let (mut passages, mut spans, mut owners, mut lengths) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut name_lengths = Vec::new();
        for (number, document) in documents.iter().enumerate() {
            let first = passages.len();
            name_lengths.push(if document.passages.is_empty() {
                0.0
            } else {
                terms.add_names(document) as f32
            });
            for passage in &document.passages {
                let indexed = terms.add_passage(passage);
                lengths.push((indexed.heading.len() + indexed.text.len()) as f32);
                owners.push(number as u32);
                passages.push(indexed);
                writer.add_document(terms.take())?;
            }
            spans.push(first..passages.len());
        }
        let mut fields = Vec::new();
        for segment in writer.finalize()?.searchable_segments()? {
            let reader = SegmentReader::open(&segment)?;
            for (layer, _) in LAYERS {
                fields.push(reader.inverted_index(layer.field())?);
            }
        }
        let document_lengths = spans.iter().map(|span| lengths[span.clone()].iter().sum()).collect();
        Ok(Self {
            documents,
            vocabulary: terms.vocabulary,
            passages,
            spans,
            owners,
            passage_lengths: relative_to_mean(lengths),
            document_lengths: relative_to_mean(document_lengths),
            name_lengths: relative_to_mean(name_lengths),
            fields,
        })
    }

    pub fn passage_count(&self) -> usize {
        self.passages.len()
    }

    /// How much a text reads like these documents, as a log-likelihood. It tells languages apart.
    pub fn familiarity(&self, text: &str) -> f32 {
        let mut sum = 0.0;
        for_each_word(text, |word| sum += (self.vocabulary.frequency(word.text) + 1e-7).ln());
        sum
    }

    /// Replaces `postings` with each passage that has the term, in order, and how often.
    pub(crate) fn postings(
        &self,
        layer: Layer,
        term: &str,
        postings: &mut Vec<(u32, u32)>,
    ) -> Result<(), IndexError> {
        postings.clear();
        let Some(field) = self.fields.get(layer as usize) else { return Ok(()) };
        let term = Term::from_field_text(layer.field(), term);
        if let Some(mut blocks) = field.read_block_postings(&term, IndexRecordOption::WithFreqs)? {
            while !blocks.docs().is_empty() {
                postings.extend(blocks.docs().iter().copied().zip(blocks.freqs().iter().copied()));
                blocks.advance();
            }
        }
        Ok(())
    }
}

fn schema() -> Schema {
    let indexing = TextFieldIndexing::default()
        .set_tokenizer("whitespace")
        .set_index_option(IndexRecordOption::WithFreqs)
        .set_fieldnorms(false);
    let mut schema = Schema::builder();
    for (_, name) in LAYERS {
        schema.add_text_field(name, TextOptions::default().set_indexing_options(indexing.clone()));
    }
    schema.build()
}

fn relative_to_mean(lengths: Vec<f32>) -> Vec<f32> {
    let mean = (lengths.iter().sum::<f32>() / lengths.len() as f32).max(1.0);
    lengths.into_iter().map(|length| length / mean).collect()
}

/// The terms of the passage in hand, with spaces between, for each layer.
struct Terms {
    vocabulary: Vocabulary,
    layers: [String; LAYERS.len()],
}

impl Terms {
    fn new(language: &str) -> Self {
        Self { vocabulary: Vocabulary::new(Stemmers::for_language(language)), layers: Default::default() }
    }

    /// Gives the number of words.
    fn add_names(&mut self, document: &Document) -> usize {
        [&document.title, &document.keywords].map(|name| self.add(name, NAME_LAYERS, 1).len()).iter().sum()
    }

    fn add_passage(&mut self, passage: &Passage) -> IndexedPassage {
        let heading = self.add(&passage.heading, TEXT_LAYERS, HEADING_WEIGHT);
        let text = self.add(&passage.text, TEXT_LAYERS, 1);
        IndexedPassage { heading: heading.iter().map(|token| token.stem).collect(), text: text.into() }
    }

    fn add(&mut self, text: &str, [stems, grams]: [Layer; 2], times: usize) -> Vec<Token> {
        let mut tokens = Vec::new();
        for_each_word(text, |word| {
            let stem = self.vocabulary.add(word.text);
            tokens.push(Token { stem, start: word.start as u32 });
            for _ in 0..times {
                self.layers[stems as usize].extend([self.vocabulary.text(stem), " "]);
                if word.form == Form::Whole {
                    for_each_gram(word.text, |gram| self.layers[grams as usize].extend([gram, " "]));
                }
            }
        });
        tokens
    }

    fn take(&mut self) -> TantivyDocument {
        let mut document = TantivyDocument::new();
        for ((layer, _), terms) in LAYERS.iter().zip(&mut self.layers) {
            document.add_text(layer.field(), &terms);
            terms.clear();
        }
        document
    }
}
