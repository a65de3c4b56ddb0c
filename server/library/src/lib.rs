//! What agents search: the documentation, the knowledge base and their memory. It owns their tables.

mod docs;
mod knowledge;
mod meaning;
mod memory;
mod mirror;
pub mod models;

use std::sync::Arc;

pub use aihummer_search::markdown::anchor;
pub use docs::{DOCS_DIR, Docs, DocsError, DocsHit, DocsPage, DocsStatus, DocsText};
pub use knowledge::{Added, Contents, Knowledge};
pub use meaning::Found;
pub use memory::{MEMORY_CAPTURE, Memory, Stored};

/// Cheap to create: each part is indexed on first use.
#[derive(Default)]
pub struct Library {
    pub docs: Arc<Docs>,
    pub knowledge: Knowledge,
    pub memory: Memory,
}
