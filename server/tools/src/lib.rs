//! The built-in tools.

mod docs_read;
mod docs_search;
mod filesystem_read;

use std::sync::Arc;

use aihummer_library::Docs;
use aihummer_runtime::{Notifier, Tool, typed};

pub fn tools(docs: Arc<Docs>) -> Vec<Arc<dyn Tool>> {
    vec![
        typed(docs_search::DocsSearch(docs.clone())),
        typed(docs_read::DocsRead(docs)),
        typed(filesystem_read::FilesystemRead::default()),
    ]
}

pub fn notifiers() -> Vec<Arc<dyn Notifier>> {
    Vec::new()
}
