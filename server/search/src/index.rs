//! Builds the index. Tantivy keeps the postings; the ranking in `rank` reads them itself, because it
//! scores passages and whole documents in one pass.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use tantivy::{
    InvertedIndexReader, SegmentReader, TantivyDocument, Term,
    directory::RamDirectory,
    schema::{Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions},
};

use crate::{
    Document, Passage,
    language::Stemmers,
    rank::dampings,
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

/// Documents, searchable in memory.
#[derive(Default)]
pub struct Index {
    pub(crate) documents: Vec<Arc<Document>>,
    pub(crate) vocabulary: Vocabulary,
    /// A document's passages are next to each other.
    pub(crate) passages: Vec<IndexedPassage>,
    /// Each document's range of `passages`.
    pub(crate) spans: Vec<Range<usize>>,
    /// Each passage's document.
    pub(crate) owners: Vec<u32>,
    pub(crate) passage_dampings: Vec<f32>,
    pub(crate) document_dampings: Vec<f32>,
    pub(crate) name_dampings: Vec<f32>,
    name_words: Vec<f32>,
    /// By document.
    removed: Vec<bool>,
    removed_count: usize,
    segments: Vec<Segment>,
    version: u64,
}

/// The postings of a run of documents. Tantivy numbers its passages from 0.
struct Segment {
    first_document: usize,
    first_passage: usize,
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
    /// Its context, then its own heading.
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
        let mut index =
            Self { vocabulary: Vocabulary::new(Stemmers::for_language(language)), ..Self::default() };
        index.extend(documents)?;
        Ok(index)
    }

    /// Adds documents at the next positions. After an error the index is of no use.
    pub fn extend(&mut self, documents: Vec<Arc<Document>>) -> Result<(), IndexError> {
        if documents.is_empty() {
            return Ok(());
        }
        // Each segment is over twice the next, so there are few, and a passage is seldom indexed again.
        let mut count: usize = documents.iter().map(|document| document.passages.len()).sum();
        let mut first = self.documents.len();
        while let Some(small) =
            self.segments.pop_if(|last| self.passages.len() - last.first_passage <= 2 * count)
        {
            count += self.passages.len() - small.first_passage;
            first = small.first_document;
            self.passages.truncate(small.first_passage);
        }
        self.owners.truncate(self.passages.len());
        self.spans.truncate(first);
        self.name_words.truncate(first);
        self.documents[first..].iter().for_each(|document| self.vocabulary.forget(document));
        self.documents.extend(documents);
        self.removed.resize(self.documents.len(), false);
        self.version = next_version();
        self.add_segment(first)?;

        let lengths: Vec<_> =
            self.passages.iter().map(|passage| (passage.heading.len() + passage.text.len()) as f32).collect();
        let totals: Vec<_> = self.spans.iter().map(|span| lengths[span.clone()].iter().sum()).collect();
        self.document_dampings = dampings(&totals, |document| self.spans[document].len());
        self.passage_dampings = dampings(&lengths, |_| 1);
        self.name_dampings = dampings(&self.name_words, |_| 1);
        Ok(())
    }

    fn add_segment(&mut self, first_document: usize) -> Result<(), IndexError> {
        let mut writer = tantivy::Index::builder()
            .schema(schema())
            .single_segment_index_writer::<TantivyDocument>(RamDirectory::create(), WRITER_MEMORY)?;
        let mut terms = Terms { vocabulary: &mut self.vocabulary, layers: Default::default() };
        let first_passage = self.passages.len();
        for (number, document) in self.documents.iter().enumerate().skip(first_document) {
            let first = self.passages.len();
            self.name_words.push(if document.passages.is_empty() {
                0.0
            } else {
                terms.add_names(document) as f32
            });
            for passage in &document.passages {
                self.passages.push(terms.add_passage(passage));
                self.owners.push(number as u32);
                writer.add_document(terms.take())?;
            }
            self.spans.push(first..self.passages.len());
        }
        let mut fields = Vec::new();
        for segment in writer.finalize()?.searchable_segments()? {
            let reader = SegmentReader::open(&segment)?;
            for (layer, _) in LAYERS {
                fields.push(reader.inverted_index(layer.field())?);
            }
        }
        self.segments.push(Segment { first_document, first_passage, fields });
        Ok(())
    }

    /// Its position stays taken, by an empty document.
    pub fn remove(&mut self, document: usize) {
        let content = std::mem::take(&mut self.documents[document]);
        self.vocabulary.forget(&content);
        self.version = next_version();
        self.removed_count += usize::from(!std::mem::replace(&mut self.removed[document], true));
    }

    /// Changes with the documents. No index with other documents has the same.
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn documents(&self) -> &[Arc<Document>] {
        &self.documents
    }

    /// Whether so much was removed that a new index would be smaller and rank better.
    pub fn is_mostly_removed(&self) -> bool {
        2 * self.removed_count > self.documents.len()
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
        let term = Term::from_field_text(layer.field(), term);
        for segment in &self.segments {
            let Some(field) = segment.fields.get(layer as usize) else { continue };
            let Some(mut blocks) = field.read_block_postings(&term, IndexRecordOption::WithFreqs)? else {
                continue;
            };
            while !blocks.docs().is_empty() {
                let passages = blocks.docs().iter().map(|passage| passage + segment.first_passage as u32);
                postings.extend(passages.zip(blocks.freqs().iter().copied()));
                blocks.advance();
            }
        }
        if self.removed_count > 0 {
            postings.retain(|(passage, _)| !self.removed[self.owners[*passage as usize] as usize]);
        }
        Ok(())
    }
}

fn next_version() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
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

/// The terms of the passage in hand, with spaces between, for each layer.
struct Terms<'a> {
    vocabulary: &'a mut Vocabulary,
    layers: [String; LAYERS.len()],
}

impl Terms<'_> {
    /// Gives the number of words.
    fn add_names(&mut self, document: &Document) -> usize {
        [&document.title, &document.keywords].map(|name| self.add(name, NAME_LAYERS, 1).len()).iter().sum()
    }

    fn add_passage(&mut self, passage: &Passage) -> IndexedPassage {
        let mut heading = self.add(&passage.context, TEXT_LAYERS, 1);
        heading.extend(self.add(&passage.heading, TEXT_LAYERS, HEADING_WEIGHT));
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
