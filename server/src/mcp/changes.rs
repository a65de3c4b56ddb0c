//! Noticing that one agent's tools or prompts have changed.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use aihummer_model::AdminError;
use aihummer_runtime::{Caller, Event, ListFormat, Runtime, Snapshot};
use futures::{Stream, StreamExt, stream};
use rmcp::model::Prompt;

use super::handler::list_prompts;

pub(super) enum List {
    Tools,
    Prompts,
}

/// It ends when the agent's key does, or the server stops.
pub(super) async fn watch(
    runtime: Runtime,
    caller: Arc<Caller>,
) -> Result<impl Stream<Item = List>, AdminError> {
    let events = runtime.events();
    let seen = lists(&*runtime.snapshot().await?, &caller);
    let stopping = runtime.stopping().cancelled_owned();
    let changes =
        stream::unfold((runtime, caller, events, seen), |(runtime, caller, mut events, seen)| async move {
            // An error means that some events were missed, which may have been this kind.
            while events.recv().await.is_ok_and(|event| event != Event::Config) {}
            let snapshot = runtime.snapshot().await.ok()?;
            let now = lists(&snapshot, snapshot.renew(&caller)?);
            let changed =
                [(now.0 != seen.0).then_some(List::Tools), (now.1 != seen.1).then_some(List::Prompts)];
            Some((stream::iter(changed.into_iter().flatten()), (runtime, caller, events, now)))
        });
    Ok(changes.flatten().take_until(stopping))
}

/// Of the tools only a hash, as there may be thousands for each open stream.
fn lists(snapshot: &Snapshot, caller: &Caller) -> (u64, Vec<Prompt>) {
    let mut tools = DefaultHasher::new();
    snapshot.tools_of(caller).for_each(|tool| tool.listing(ListFormat::Mcp).hash(&mut tools));
    (tools.finish(), list_prompts(snapshot, caller))
}
