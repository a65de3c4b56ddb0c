//! The ungated reads of this process that their callers can cancel. They have revealed no id, so a cancel names
//! the request. Reads are many and cancels few, so the cancel does the searching.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use slab::Slab;
use tokio::sync::Notify;

use super::wait::request_name;
use crate::{CallContext, Caller};

/// A longer tag is hashed by its own request, as a cancel holds up the following of the change log.
const SHORT_TAG_BYTES: usize = 128;

#[derive(Default)]
pub(crate) struct Cancels(Mutex<Slab<Arc<Read>>>);

struct Read {
    caller: Arc<Caller>,
    request_tag: String,
    name: OnceLock<String>,
    cancelled: Notify,
}

impl Read {
    fn name(&self) -> &str {
        self.name.get_or_init(|| request_name(&self.caller, &self.request_tag))
    }
}

/// The read can be cancelled until this is dropped.
pub(super) struct Listening<'a> {
    cancels: &'a Cancels,
    place: usize,
    read: Arc<Read>,
}

impl Cancels {
    pub(super) fn listen(&self, context: &CallContext) -> Option<Listening<'_>> {
        let request_tag = context.options.request_tag.clone()?;
        let read = Arc::new(Read {
            caller: context.caller.clone(),
            request_tag,
            name: OnceLock::new(),
            cancelled: Notify::new(),
        });
        if read.request_tag.len() > SHORT_TAG_BYTES {
            read.name();
        }
        Some(Listening { cancels: self, place: self.0.lock().insert(read.clone()), read })
    }

    pub(crate) fn cancel(&self, request: &str) {
        let mut reads: Vec<_> = self.0.lock().iter().map(|(_, read)| read.clone()).collect();
        reads.retain(|read| read.name() == request);
        // Clients that share a key can use the same tag at once, and one must not cancel another's read.
        if let [read] = &reads[..] {
            read.cancelled.notify_one();
        }
    }
}

impl Listening<'_> {
    pub(super) async fn cancelled(&self) {
        self.read.cancelled.notified().await;
    }
}

impl Drop for Listening<'_> {
    fn drop(&mut self) {
        self.cancels.0.lock().remove(self.place);
    }
}
