//! The built-in tools.

mod bitrix24;
mod browser;
mod code_exec;
mod db_query;
mod deep_research;
mod doc_generate;
mod docs_read;
mod docs_search;
mod filesystem_read;
mod github_get_file;
mod http_request;
mod mail;
mod media;
mod memory_search;
mod memory_store;
mod onec_query;
mod own_process;
mod pairing;
mod program;
mod query;
mod search_knowledge;
mod sources;
mod tool_search;
mod web;
mod web_fetch;
mod web_search;
mod webhook;

use std::sync::Arc;

use aihummer_library::Library;
use aihummer_runtime::{Notifier, Tool, typed};

pub use doc_generate::{bulk_of, defuse_formulas};
pub use sources::kinds as source_kinds;
pub use web_fetch::{Importer, WORKER_COMMAND, run_worker};

pub fn tools(library: Arc<Library>) -> Vec<Arc<dyn Tool>> {
    let [browser, computer] = browser::tools();
    let [tts, image_generate, edit_image] = media::tools();
    let [bitrix24_crm, bitrix24_task, bitrix24_calendar] = bitrix24::tools();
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
        db_query::tool(),
        mail::tool(),
        code_exec::tool(),
        doc_generate::tool(),
        tts,
        image_generate,
        edit_image,
        pairing::tool(),
        bitrix24_crm,
        bitrix24_task,
        bitrix24_calendar,
        onec_query::tool(),
        typed(tool_search::ToolSearch::default()),
        aihummer_runtime::tool_call(),
    ]
}

pub fn notifiers() -> Vec<Arc<dyn Notifier>> {
    vec![Arc::new(webhook::Webhook), mail::notifier()]
}
