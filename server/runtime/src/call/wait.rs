//! Waiting for a committed call, and collecting its outcome.

use std::time::Duration;

use aihummer_model::{AdminError, CallStatus};
use tokio::time::Instant;

use super::{
    CallError, Ending, Outcome, codes,
    waiters::{Registration, Waiter},
};
use crate::{
    Caller, Runtime,
    ids::digest,
    records,
    settings::builtin::MAX_WAIT,
    store::{StoreError, Topic, sql},
    text::shorten,
};

const RETRY: Duration = Duration::from_millis(500);
/// How long a request stays for an outcome that is being committed.
const PROMISE_WAIT: Duration = Duration::from_secs(5);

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
        self.collect(caller, self.register_wait(caller, id, None), None, wait).await
    }

    /// Ends the wait of a request whose client has given up on it, so that it does not carry off the outcome.
    /// That request may be on another replica, so this goes through the change log.
    pub async fn end_wait(&self, caller: &Caller, request_tag: &str) -> Result<(), AdminError> {
        let mut tx = self.0.store.write().await?;
        tx.announce(Topic::GaveUp, &request_name(caller, request_tag));
        tx.commit().await?;
        self.catch_up().await.map(drop)
    }

    pub(super) fn register_wait(
        &self,
        caller: &Caller,
        id: &str,
        request_tag: Option<&str>,
    ) -> Registration<'_> {
        self.0.waiters.register(id, &caller.id, request_tag.map(|tag| request_name(caller, tag)))
    }

    /// For a call that is known to be committed, so that no answer may read as "nothing ran".
    pub(super) async fn wait_for(
        &self,
        caller: &Caller,
        id: &str,
        wait: Duration,
        request_tag: Option<&str>,
    ) -> Outcome {
        (self.collect(caller, self.register_wait(caller, id, request_tag), None, wait).await)
            .unwrap_or_else(|_| Outcome::open(id, CallStatus::Running))
    }

    /// For a call that was committed with this status after the registration.
    pub(super) async fn wait_from(
        &self,
        caller: &Caller,
        registration: Registration<'_>,
        status: CallStatus,
        wait: Duration,
    ) -> Outcome {
        let id = registration.call_id.clone();
        (self.collect(caller, registration, Some(status), wait).await)
            .unwrap_or_else(|_| Outcome::open(&id, CallStatus::Running))
    }

    pub(super) async fn collect(
        &self,
        caller: &Caller,
        registration: Registration<'_>,
        mut last_seen: Option<CallStatus>,
        wait: Duration,
    ) -> Result<Outcome, CallError> {
        let deadline = Instant::now() + wait.min(MAX_WAIT);
        let (id, waiter) = (registration.call_id.clone(), registration.waiter.clone());
        let mut must_retry = false;
        let status = loop {
            if let Some(status) = last_seen {
                tokio::select! {
                    biased;
                    () = waiter.given_up.notified() => break status,
                    () = waiter.changed.notified() => {}
                    () = self.0.stopping.cancelled() => break status,
                    () = tokio::time::sleep_until(deadline) => break status,
                    () = tokio::time::sleep(RETRY), if must_retry => {}
                }
            }
            if let Some(outcome) = promised(&waiter).await {
                return Ok(outcome);
            }
            let stored = Box::pin(self.find_call(caller, &id)).await;
            must_retry = stored.is_err();
            match stored {
                Ok(None) => return Err(unknown_call(&id)),
                Ok(Some(call)) => match records::read_status(&call.status) {
                    status if status.is_open() => last_seen = Some(status),
                    status => return Box::pin(self.carry(&id, status, call)).await,
                },
                Err(error) if last_seen.is_none() => return Err(error.into()),
                Err(_) => {}
            }
        };
        drop(registration);
        Ok(promised(&waiter).await.unwrap_or_else(|| Outcome::open(&id, status)))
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
        tokio::join!(self.0.recorder.flush(), tokio::time::sleep(records::RECORD_DELAY));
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

async fn promised(waiter: &Waiter) -> Option<Outcome> {
    tokio::time::timeout(PROMISE_WAIT, waiter.take_promise()?).await.ok()?.ok()
}

pub(super) fn request_name(caller: &Caller, tag: &str) -> String {
    digest(format!("{} {tag}", caller.id))
}

fn unknown_call(id: &str) -> CallError {
    CallError::new(codes::UNKNOWN_CALL, format!("You have made no call with the id {:?}.", shorten(id, 64)))
}
