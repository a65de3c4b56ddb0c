//! Recording ungated reads and refusals, in batches.

use std::{sync::LazyLock, time::Duration};

use aihummer_model::CallStatus;
use tokio::sync::{mpsc, oneshot};

use super::{Begun, Ended, Usage, add_size, result_preview, size};
use crate::{
    CallError, Outcome, Runtime,
    call::{Ending, Ledger, LedgerQueue},
    codes, now,
    store::{Bulk, Sql, StoreError, Topic, sql},
};

/// A record is committed within this time of its call's end.
pub(crate) const RECORD_DELAY: Duration = Duration::from_millis(100);
const GATHER: Duration = Duration::from_millis(40);
/// It bounds what a kill can lose and how many reads run at once; past it, calls wait.
const QUEUE: usize = 4096;
const QUEUE_WAIT: Duration = Duration::from_secs(5);

/// A commit that seemed to fail may have gone through, so a row may be there already.
static INSERT: LazyLock<Bulk> = LazyLock::new(|| {
    Bulk::new(
        12,
        "INSERT INTO calls (id, caller_id, agent, tool, arguments_preview, status, at, duration_micros, size,
                            result_preview, error_code, error)
         VALUES {rows} ON CONFLICT (id) DO NOTHING",
    )
});

pub(crate) struct Recorder {
    queue: mpsc::Sender<Entry>,
    /// For the calls that must be on disk before they run.
    pub(crate) ledger: Ledger,
}

pub(crate) struct Queues(mpsc::Receiver<Entry>, LedgerQueue);

#[expect(clippy::large_enum_variant, reason = "nearly every entry is a call, so a box would only add work")]
pub(crate) enum Entry {
    Call(Record),
    /// The id of an agent whose key was used.
    KeyUse(String),
    Flush(oneshot::Sender<()>),
}

pub(crate) struct Record {
    begun: Begun,
    status: CallStatus,
    micros: i64,
    result_preview: Option<String>,
    error: Option<CallError>,
}

/// A place in the queue, taken before the call runs. If it is dropped, the call is recorded as withdrawn.
pub(crate) struct Slot<'a>(Option<(mpsc::Permit<'a, Entry>, Begun)>);

impl Recorder {
    pub(crate) fn new() -> (Self, Queues) {
        let (queue, entries) = mpsc::channel(QUEUE);
        let (ledger, steps) = Ledger::new();
        (Self { queue, ledger }, Queues(entries, steps))
    }

    /// What cannot be recorded does not run.
    pub(crate) async fn reserve(&self, begun: Begun) -> Result<Slot<'_>, CallError> {
        match tokio::time::timeout(QUEUE_WAIT, self.queue.reserve()).await {
            Ok(Ok(permit)) => Ok(Slot(Some((permit, begun)))),
            _ => Err(CallError::new(
                codes::UNAVAILABLE,
                "The gateway cannot record calls now. Try again later.",
            )),
        }
    }

    pub(crate) fn note_use(&self, agent_id: &str) {
        drop(self.queue.try_send(Entry::KeyUse(agent_id.into())));
    }

    pub(crate) async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        let flush = async { self.queue.send(Entry::Flush(done)).await.is_ok() && flushed.await.is_ok() };
        if tokio::time::timeout(QUEUE_WAIT, flush).await.is_err() {
            tracing::error!("the last records could not be written");
        }
    }
}

impl Slot<'_> {
    pub(crate) fn end(mut self, ending: Ending) -> Outcome {
        let id = self.record(&ending);
        ending.of(id.unwrap_or_default())
    }

    /// For a call that is about to be committed by itself.
    pub(crate) fn release(mut self) -> Begun {
        self.0.take().expect("only `end` and `drop` empty a slot").1
    }

    fn record(&mut self, ending: &Ending) -> Option<String> {
        let (permit, begun) = self.0.take()?;
        let id = begun.id.clone();
        permit.send(Entry::Call(Record {
            status: ending.status,
            micros: begun.clock.elapsed().as_micros() as i64,
            result_preview: ending.result.as_ref().map(result_preview),
            error: ending.error.as_ref().map(CallError::redacted),
            begun,
        }));
        Some(id)
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        if self.0.is_some() {
            self.record(&Ending::because(CallStatus::Withdrawn, "The caller left before it ended."));
        }
    }
}

impl Record {
    fn report(&self) {
        let Begun { id, agent, tool, tool_exists, .. } = &self.begun;
        let (tool, code) =
            (if *tool_exists { tool } else { "" }, self.error.as_ref().map(|error| &*error.code));
        Ended { id, agent, tool, status: self.status, code, micros: Some(self.micros), is_routine: true }
            .report();
    }

    fn size(&self) -> i64 {
        let error = self.error.as_ref().map(|error| error.message.as_str());
        size(&self.begun.arguments_preview, self.result_preview.as_deref().or(error))
    }

    fn bind(&self, insert: Sql) -> Sql {
        let (call, error) = (&self.begun, self.error.as_ref());
        insert
            .bind_all([&call.id, &call.caller_id, &call.agent, &call.tool, &call.arguments_preview])
            .bind(self.status)
            .bind_all([call.at, self.micros, self.size()])
            .bind_all([self.result_preview.as_ref(), error.map(|e| &e.code), error.map(|e| &e.message)])
    }
}

impl Runtime {
    pub(crate) async fn write_records(self, Queues(mut queue, steps): Queues) {
        tokio::spawn(self.clone().keep_ledger(steps));
        let mut entries = Vec::new();
        while queue.recv_many(&mut entries, QUEUE).await > 0 {
            let next_batch = tokio::time::Instant::now() + GATHER;
            while let Err(error) = self.write_batch(&entries).await {
                tracing::error!(%error, "cannot write records yet");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            for entry in entries.drain(..) {
                if let Entry::Flush(done) = entry {
                    done.send(()).ok();
                }
            }
            tokio::time::sleep_until(next_batch).await;
        }
    }

    async fn write_batch(&self, entries: &[Entry]) -> Result<(), StoreError> {
        if entries.iter().all(|entry| matches!(entry, Entry::Flush(_))) {
            return Ok(());
        }
        let mut tx = self.0.store.write().await?;
        let mut records = Vec::with_capacity(entries.len());
        for entry in entries {
            match entry {
                Entry::Call(record) => records.push(record),
                Entry::KeyUse(id) => {
                    let note = sql("UPDATE agents SET last_used_at = $1 WHERE id = $2");
                    note.bind(now()).bind(id).execute(&mut tx).await?;
                }
                Entry::Flush(_) => {}
            }
        }
        for insert in INSERT.over(&tx, &records, |insert, record| record.bind(insert)) {
            insert.execute(&mut tx).await?;
        }
        let mut usage = Usage::default();
        for record in records.iter().filter(|record| record.begun.tool_exists) {
            usage.count(&record.begun.tool, record.status, record.micros);
        }
        usage.save(&mut tx).await?;
        add_size(&mut tx, records.iter().map(|record| record.size()).sum()).await?;
        tx.announce(Topic::Call, "");
        tx.commit().await?;
        records.into_iter().for_each(Record::report);
        Ok(())
    }
}
