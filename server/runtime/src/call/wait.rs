//! Waiting for a committed call, and collecting its outcome. A waiter holds no thread and no connection.

use std::{collections::HashMap, sync::Arc, time::Duration};

use aihummer_model::{AdminError, CallStatus};
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{CallError, Ending, Outcome, codes};
use crate::{
    Caller, Runtime,
    ids::digest,
    records,
    settings::builtin::MAX_WAIT,
    store::{StoreError, Topic, sql},
    text::shorten,
};

const RETRY: Duration = Duration::from_millis(500);

/// By the id of the call.
#[derive(Default)]
pub(crate) struct Waiters(Mutex<HashMap<String, Vec<Arc<Waiter>>>>);

struct Waiter {
    changed: Notify,
    given_up: CancellationToken,
    request: Option<String>,
}

struct Registration<'a> {
    waiters: &'a Waiters,
    call_id: &'a str,
    waiter: Arc<Waiter>,
}

impl Waiters {
    pub(crate) fn wake(&self, call_id: &str) {
        self.0.lock().get(call_id).into_iter().flatten().for_each(|waiter| waiter.changed.notify_one());
    }

    pub(crate) fn wake_all(&self) {
        self.0.lock().values().flatten().for_each(|waiter| waiter.changed.notify_one());
    }

    pub(crate) fn give_up(&self, request: &str) {
        (self.0.lock().values().flatten())
            .filter(|waiter| waiter.request.as_deref() == Some(request))
            .for_each(|waiter| waiter.given_up.cancel());
    }

    fn register<'a>(&'a self, call_id: &'a str, waiter: Waiter) -> Registration<'a> {
        let waiter = Arc::new(waiter);
        self.0.lock().entry(call_id.into()).or_default().push(waiter.clone());
        Registration { waiters: self, call_id, waiter }
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        let mut by_call = self.waiters.0.lock();
        let Some(waiters) = by_call.get_mut(self.call_id) else { return };
        waiters.retain(|other| !Arc::ptr_eq(other, &self.waiter));
        if waiters.is_empty() {
            by_call.remove(self.call_id);
        }
    }
}

#[derive(sqlx::FromRow)]
struct StoredCall {
    status: String,
    collected: Option<i64>,
    error_code: Option<String>,
    error: Option<String>,
    result_preview: Option<String>,
    sealed_result: Option<String>,
}

impl Runtime {
    /// The outcome of one of the caller's own calls, waiting this long for it to end.
    pub async fn outcome(&self, caller: &Caller, id: &str, wait: Duration) -> Result<Outcome, CallError> {
        self.collect(caller, id, None, wait, None).await
    }

    /// Ends the wait of a request whose client has given up on it, so that it does not carry off the outcome.
    /// That request may be on another replica, so this goes through the change log.
    pub async fn end_wait(&self, caller: &Caller, request_tag: &str) -> Result<(), AdminError> {
        let mut tx = self.0.store.write().await?;
        tx.announce(Topic::GaveUp, &request_name(caller, request_tag));
        tx.commit().await?;
        self.catch_up().await.map(drop)
    }

    /// For a call that is known to be committed, so that no answer may read as "nothing ran".
    pub(super) async fn wait_for(
        &self,
        caller: &Caller,
        id: &str,
        status: Option<CallStatus>,
        wait: Duration,
        request_tag: Option<String>,
    ) -> Outcome {
        (self.collect(caller, id, status, wait, request_tag).await)
            .unwrap_or_else(|_| Outcome::open(id, CallStatus::Running))
    }

    pub(super) async fn collect(
        &self,
        caller: &Caller,
        id: &str,
        mut last_seen: Option<CallStatus>,
        wait: Duration,
        request_tag: Option<String>,
    ) -> Result<Outcome, CallError> {
        let deadline = Instant::now() + wait.min(MAX_WAIT);
        let given_up = self.0.stopping.child_token();
        let request = request_tag.map(|tag| request_name(caller, &tag));
        let waiter = Waiter { changed: Notify::new(), given_up, request };
        let registration = self.0.waiters.register(id, waiter);
        let waiter = &registration.waiter;
        loop {
            let stored = self.find_call(caller, id).await;
            let must_retry = stored.is_err();
            let status = match (stored, last_seen) {
                (Ok(None), _) => return Err(unknown_call(id)),
                (Ok(Some(call)), _) => match records::read_status(&call.status) {
                    status if status.is_open() => status,
                    status => return self.carry(id, status, call).await,
                },
                (Err(_), Some(status)) => status,
                (Err(error), None) => return Err(error.into()),
            };
            last_seen = Some(status);
            tokio::select! {
                biased;
                () = waiter.given_up.cancelled() => return Ok(Outcome::open(id, status)),
                () = waiter.changed.notified() => {}
                () = tokio::time::sleep_until(deadline) => return Ok(Outcome::open(id, status)),
                () = tokio::time::sleep(RETRY), if must_retry => {}
            }
        }
    }

    async fn find_call(&self, caller: &Caller, id: &str) -> Result<Option<StoredCall>, StoreError> {
        let find = || async {
            sql("SELECT status, collected, error_code, error, result_preview, sealed_result
                 FROM calls WHERE id = $1 AND caller_id = $2")
            .bind_all([id, &caller.id])
            .optional(&mut *self.0.store.read().await?)
            .await
        };
        if let Some(call) = find().await? {
            return Ok(Some(call));
        }
        // It may be a read whose record, here or on another replica, is still on its way.
        tokio::time::sleep(records::RECORD_DELAY).await;
        find().await
    }

    async fn carry(&self, id: &str, status: CallStatus, call: StoredCall) -> Result<Outcome, CallError> {
        let result = match &call.sealed_result {
            Some(sealed) => Some(self.0.vault.unseal(id, sealed)?),
            None => call.result_preview.as_deref().and_then(records::whole_result),
        };
        if call.collected == Some(0) {
            // Before the answer, so that the caller's next identical call is a new one.
            let noted = async {
                let mut tx = self.0.store.write().await?;
                sql("UPDATE calls SET collected = 1 WHERE id = $1").bind(id).execute(&mut tx).await?;
                tx.commit().await
            };
            if let Err(error) = noted.await {
                tracing::error!(call = id, %error, "cannot note that the outcome was collected");
            }
        }
        let note =
            (status == CallStatus::Done && result.is_none()).then(|| "The result is no longer kept.".into());
        let error = call.error_code.zip(call.error).map(|(code, message)| CallError { code, message });
        Ok(Outcome { id: id.into(), status, result, error, note })
    }

    /// Takes back one of the caller's calls, if it has not started.
    pub(super) async fn withdraw(&self, caller: &Caller, id: &str) -> Result<(), CallError> {
        self.find_call(caller, id).await?.ok_or_else(|| unknown_call(id))?;
        let mut tx = self.0.store.write().await?;
        let ending = Ending::because(CallStatus::Withdrawn, "The caller withdrew it, so it never ran.");
        Self::end_unstarted(&mut tx, id, ending).await?;
        Ok(tx.commit().await?)
    }
}

fn request_name(caller: &Caller, tag: &str) -> String {
    digest(format!("{} {tag}", caller.id))
}

fn unknown_call(id: &str) -> CallError {
    CallError::new(codes::UNKNOWN_CALL, format!("You have made no call with the id {:?}.", shorten(id, 64)))
}
