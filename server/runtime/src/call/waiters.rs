//! The requests of this process that wait for a call. A waiter holds no thread and no connection.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use super::Outcome;

/// By the id of the call.
#[derive(Default)]
pub(crate) struct Waiters(Mutex<HashMap<String, Vec<Arc<Waiter>>>>);

#[derive(Default)]
pub(super) struct Waiter {
    pub(super) changed: Notify,
    pub(super) given_up: Notify,
    caller_id: String,
    request: Option<String>,
    promised: Mutex<Option<oneshot::Receiver<Outcome>>>,
}

pub(super) struct Registration<'a> {
    waiters: &'a Waiters,
    pub(super) call_id: String,
    pub(super) waiter: Arc<Waiter>,
}

impl Waiters {
    pub(crate) fn wake(&self, call_id: &str) {
        self.0.lock().get(call_id).into_iter().flatten().for_each(|waiter| waiter.changed.notify_one());
    }

    pub(crate) fn wake_all(&self) {
        self.0.lock().values().flatten().for_each(|waiter| waiter.changed.notify_one());
    }

    pub(crate) fn give_up(&self, request: &str) {
        self.0.lock().retain(|_, waiters| {
            // Taken out at once, so that no outcome is promised to them.
            (waiters.extract_if(.., |waiter| waiter.request.as_deref() == Some(request)))
                .for_each(|waiter| waiter.given_up.notify_one());
            !waiters.is_empty()
        });
    }

    /// Binds the latest request that waits for this call, if any does, to stay for its outcome.
    pub(super) fn promise(&self, call_id: &str, caller_id: &str) -> Option<oneshot::Sender<Outcome>> {
        let by_call = self.0.lock();
        // Anyone can ask for any id, and is registered until the database has said whose it is.
        let waiter = by_call.get(call_id)?.iter().rfind(|waiter| waiter.caller_id == caller_id)?;
        let (promise, promised) = oneshot::channel();
        *waiter.promised.lock() = Some(promised);
        Some(promise)
    }

    pub(super) fn register(
        &self,
        call_id: &str,
        caller_id: &str,
        request: Option<String>,
    ) -> Registration<'_> {
        let waiter = Arc::new(Waiter { caller_id: caller_id.into(), request, ..Waiter::default() });
        self.0.lock().entry(call_id.into()).or_default().push(waiter.clone());
        Registration { waiters: self, call_id: call_id.into(), waiter }
    }
}

impl Waiter {
    pub(super) fn take_promise(&self) -> Option<oneshot::Receiver<Outcome>> {
        self.promised.lock().take()
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        let mut by_call = self.waiters.0.lock();
        let Some(waiters) = by_call.get_mut(&self.call_id) else { return };
        waiters.retain(|other| !Arc::ptr_eq(other, &self.waiter));
        if waiters.is_empty() {
            by_call.remove(&self.call_id);
        }
    }
}
