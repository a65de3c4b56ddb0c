//! Keyword search over documents made of passages. It knows no database and no network.
//!
//! [`markdown::parse`] turns a page into a [`Document`], [`Index::build`] indexes a set of them, and
//! [`Index::search`] gives each matching document's best passage.

mod coverage;
mod fusion;
mod index;
mod language;
pub mod markdown;
mod plain;
mod query;
mod rank;
mod snippet;
#[cfg(test)]
mod tests;
mod vocabulary;
mod words;

pub use coverage::telling_words;
pub use fusion::Nearness;
pub use index::{Index, IndexError};
pub use plain::split;
use serde::{Deserialize, Serialize};
pub use words::Script;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Document {
    pub title: String,
    /// Other words that name the whole document, such as its file name and tags.
    pub keywords: String,
    pub passages: Vec<Passage>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Passage {
    pub heading: String,
    /// Where in the document it is: a heading's anchor, a page number.
    pub anchor: String,
    pub text: String,
    /// The title and headings above its own, which a section takes for granted: "Limits", under
    /// "Uploads", is about upload limits.
    #[serde(skip)]
    pub context: String,
}

/// A document that matches, and its best passage.
#[derive(Clone, Debug, PartialEq)]
pub struct Match {
    /// A position in the order in which documents were added.
    pub document: usize,
    /// A position in that document's passages.
    pub passage: usize,
    /// Comparable only within one search.
    pub score: f32,
    /// The part of the passage that holds most of the query.
    pub snippet: String,
}
