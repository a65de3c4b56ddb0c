//! The built-in tools.

mod browser;
mod deep_research;
mod docs_read;
mod docs_search;
mod filesystem_read;
mod github_get_file;
mod http_request;
mod memory_search;
mod memory_store;
mod query;
mod search_knowledge;
mod web;
mod web_fetch;
mod web_search;
mod webhook;

use std::sync::Arc;

use aihummer_library::Library;
use aihummer_runtime::{Notifier, Tool, typed};

pub use web_fetch::{Importer, WORKER_COMMAND, run_worker};

pub fn tools(library: Arc<Library>) -> Vec<Arc<dyn Tool>> {
    let [browser, computer] = browser::tools();
    vec![
        typed(docs_search::DocsSearch(library.docs.clone())),
        typed(docs_read::DocsRead(library.docs.clone())),
        typed(search_knowledge::SearchKnowledge(library.clone())),
        typed(memory_store::MemoryStore(library.clone())),
        typed(memory_search::MemorySearch(library)),
        typed(deep_research::DeepResearch),
        typed(filesystem_read::FilesystemRead::default()),
        typed(web_fetch::WebFetch::default()),
        typed(http_request::HttpRequest),
        typed(web_search::WebSearch),
        typed(github_get_file::GithubGetFile::default()),
        browser,
        computer,
    ]
}

pub fn notifiers() -> Vec<Arc<dyn Notifier>> {
    vec![Arc::new(webhook::Webhook)]
}
