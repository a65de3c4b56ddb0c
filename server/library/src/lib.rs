//! The manual and other texts that agents search.

mod docs;

pub use aihummer_search::markdown::anchor;
pub use docs::{DOCS_DIR, Docs, DocsError, DocsHit, DocsPage, DocsStatus, DocsText};
