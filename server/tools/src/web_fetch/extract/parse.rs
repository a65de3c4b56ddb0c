//! HTML parsing with a limit on nesting.

use std::cell::Cell;

use dom_query::{Document, NodeId};
use html5ever::{
    ParseOpts,
    tendril::TendrilSink,
    tree_builder::{Tracer, TreeBuilderOpts},
};

/// Twice what browsers keep.
const MAX_DEPTH: usize = 1024;
const STEP_BYTES: usize = 8192;

/// The parser's work for each tag grows with the depth, so the depth is watched as it goes.
pub(super) fn parse(mut html: &str) -> Result<Document, String> {
    // Some forums keep their posts in `noscript`.
    let tree_builder = TreeBuilderOpts { scripting_enabled: false, ..TreeBuilderOpts::default() };
    let mut parser =
        html5ever::parse_document(Document::default(), ParseOpts { tree_builder, ..ParseOpts::default() });
    while !html.is_empty() {
        let (step, rest) = html.split_at(html.floor_char_boundary(STEP_BYTES));
        parser.process(step.into());
        html = rest;

        let open = OpenElements::default();
        parser.tokenizer.sink.trace_handles(&open);
        if open.0.get() > MAX_DEPTH {
            return Err(format!("The page is nested over {MAX_DEPTH} elements deep."));
        }
    }
    Ok(parser.finish())
}

#[derive(Default)]
struct OpenElements(Cell<usize>);

impl Tracer for OpenElements {
    type Handle = NodeId;

    fn trace_handle(&self, _: &NodeId) {
        self.0.update(|count| count + 1);
    }
}
