use serde::{Deserialize, Serialize};

/// The largest file that the knowledge base takes.
pub const MAX_DOCUMENT_MB: u32 = 32;

/// Why a larger one is refused.
pub fn document_too_large() -> String {
    format!("It is larger than {MAX_DOCUMENT_MB} MB.")
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemoryView {
    pub id: String,
    pub agent: String,
    pub text: String,
    /// A candidate: no agent finds it until an admin keeps it.
    pub waiting: bool,
    pub shared: bool,
    pub stored_at: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemoryFilter {
    pub waiting: bool,
    /// Each of these may be empty.
    pub agent: String,
    pub query: String,
    pub before: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemoryPage {
    pub facts: Vec<MemoryView>,
    /// The `before` of the next page.
    pub next: Option<String>,
    pub kept: i64,
    pub waiting: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DocumentView {
    pub name: String,
    pub title: String,
    pub file_bytes: i64,
    pub passages: i64,
    pub added_by: String,
    pub added_at: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KnowledgeHit {
    pub text: String,
    /// The citation: the document, and the place in it.
    pub source: String,
    pub document: String,
}
