//! Committing the starts and the ends of calls. Those that arrive during one commit share the next, and its
//! few statements.

use std::{
    collections::HashSet,
    iter::repeat_with,
    sync::{Arc, LazyLock},
    time::Instant,
};

use aihummer_model::CallStatus;
use tokio::sync::{mpsc, oneshot};

use super::{
    CallError, Ending, Outcome,
    repeat::{find_repeated, may_repeat},
};
use crate::{
    Runtime, now,
    records::{self, Begun, Ended, Usage},
    store::{Bulk, StoreError, Topic, Tx, writer_gone},
};

const MAX_STEPS_IN_COMMIT: usize = 512;

static START: LazyLock<Bulk> = LazyLock::new(|| {
    Bulk::new(
        14,
        "INSERT INTO calls (id, caller_id, agent, tool, arguments_preview, fingerprint, owner, idempotency_key,
                            decided_by, status, at, heartbeat_at, size, collected)
         VALUES {rows}",
    )
});

static END: LazyLock<Bulk> = LazyLock::new(|| {
    Bulk::new(
        10,
        "UPDATE calls SET status = column3, error_code = column4, error = column5, result_preview = column6,
                          sealed_result = column7, duration_micros = column8, ended_at = column9, collected = column10
         FROM (VALUES {rows}) AS given
         WHERE id = column1 AND owner = column2 AND ended_at IS NULL RETURNING id, expires_at",
    )
});

pub(crate) struct Ledger(mpsc::UnboundedSender<Step>);
pub(crate) struct LedgerQueue(mpsc::UnboundedReceiver<Step>);

/// The id of the earlier call that this one repeats, if it does.
type Repeated = Result<Option<String>, CallError>;

/// Nothing, if another server has given the call up as interrupted.
pub(super) type Kept = Option<Handover>;
/// The request here that waits for the outcome, if one does. The commit has counted the outcome as collected by it.
type Handover = Option<oneshot::Sender<Outcome>>;

enum Step {
    Start(Arc<Start>, oneshot::Sender<Repeated>),
    End(Arc<End>, oneshot::Sender<Result<Kept, StoreError>>),
    /// Answered once the steps before it are.
    Mark(oneshot::Sender<()>),
}

pub(super) struct Start {
    pub(super) begun: Begun,
    pub(super) fingerprint: String,
    pub(super) key: Option<String>,
    /// Who lifted its gate for a while.
    pub(super) allowed_by: Option<String>,
}

/// A call that is committed as running under this process's name.
pub(super) struct Owned {
    pub(super) id: String,
    pub(super) caller_id: String,
    pub(super) agent: String,
    pub(super) tool: String,
    pub(super) began: Instant,
}

impl From<&Begun> for Owned {
    fn from(begun: &Begun) -> Self {
        let Begun { id, caller_id, agent, tool, clock: began, .. } = begun.clone();
        Self { id, caller_id, agent, tool, began }
    }
}

pub(super) struct End {
    call: Owned,
    status: CallStatus,
    error: Option<CallError>,
    micros: i64,
    preview: Option<String>,
    sealed: Option<String>,
}

impl End {
    pub(super) fn report(&self) {
        let Self { call: Owned { id, agent, tool, .. }, status, error, .. } = self;
        let code = error.as_ref().map(|error| &*error.code);
        Ended { id, agent, tool, status: *status, code, micros: Some(self.micros), is_routine: false }
            .report();
    }
}

impl Ledger {
    pub(crate) fn new() -> (Self, LedgerQueue) {
        let (steps, queue) = mpsc::unbounded_channel();
        (Self(steps), LedgerQueue(queue))
    }

    /// Commits the call as running, unless it repeats one.
    pub(super) async fn start(&self, start: Arc<Start>) -> Repeated {
        self.submit(|reply| Step::Start(start, reply)).await?
    }

    pub(super) async fn end(&self, end: Arc<End>) -> Result<Kept, StoreError> {
        self.submit(|reply| Step::End(end, reply)).await?
    }

    /// Returns once the starts that have been submitted can be read.
    pub(super) async fn catch_up(&self) -> Result<(), StoreError> {
        self.submit(Step::Mark).await
    }

    async fn submit<T>(&self, step: impl FnOnce(oneshot::Sender<T>) -> Step) -> Result<T, StoreError> {
        let (reply, replied) = oneshot::channel();
        self.0.send(step(reply)).map_err(writer_gone)?;
        replied.await.map_err(writer_gone)
    }
}

impl Runtime {
    pub(super) fn end_of(&self, call: Owned, ending: &Ending) -> Arc<End> {
        let micros = call.began.elapsed().as_micros() as i64;
        let kept = |result| (records::result_preview(result), self.0.vault.seal(&call.id, result));
        let (preview, sealed) = ending.result.as_ref().map(kept).unzip();
        Arc::new(End { call, status: ending.status, error: ending.error.clone(), micros, preview, sealed })
    }

    pub(crate) async fn keep_ledger(self, LedgerQueue(mut queue): LedgerQueue) {
        while let Some(first) = queue.recv().await {
            if let Step::Mark(reply) = first {
                reply.send(()).ok();
                continue;
            }
            let (tx, mut marks) = (self.0.store.write().await, Vec::new());
            let (mut starts, mut ends) = ((Vec::new(), Vec::new()), (Vec::new(), Vec::new()));
            let waiting = std::iter::once(first).chain(std::iter::from_fn(|| queue.try_recv().ok()));
            for step in waiting.take(MAX_STEPS_IN_COMMIT) {
                match step {
                    Step::Start(start, reply) => starts.extend([(start, reply)]),
                    Step::End(end, reply) => ends.extend([(end, reply)]),
                    Step::Mark(reply) => marks.push(reply),
                }
            }
            match async { self.commit_steps(tx?, &starts.0, &ends.0).await }.await {
                Ok((repeated, kept)) => {
                    answer(starts.1, repeated);
                    answer(ends.1, kept.into_iter().map(Ok));
                }
                Err(error) => {
                    answer(starts.1, repeat_with(|| Err(error.clone().into())));
                    answer(ends.1, repeat_with(|| Err(error.clone())));
                }
            }
            answer(marks, repeat_with(|| ()));
        }
    }

    async fn commit_steps(
        &self,
        mut tx: Tx,
        starts: &[Arc<Start>],
        ends: &[Arc<End>],
    ) -> Result<(Vec<Repeated>, Vec<Kept>), StoreError> {
        // Starts come first, so that a repeat which was sent before its call ended still joins it.
        let repeated = self.start_or_join(&mut tx, starts).await?;
        let kept = self.end_calls(&mut tx, ends).await?;
        tx.commit().await?;
        Ok((repeated, kept))
    }

    async fn start_or_join(&self, tx: &mut Tx, starts: &[Arc<Start>]) -> Result<Vec<Repeated>, StoreError> {
        let mut new: Vec<&Start> = starts.iter().map(Arc::as_ref).collect();
        let mut doubtful = may_repeat(tx, &new).await?;
        let mut seen = HashSet::new();
        for start in starts {
            let is_first =
                seen.insert(&start.fingerprint) & start.key.as_ref().is_none_or(|key| seen.insert(key));
            if !is_first {
                doubtful.insert(start.begun.id.clone());
            }
        }
        new.retain(|start| !doubtful.contains(&start.begun.id));
        self.insert_running(tx, &new).await?;

        let mut repeated = Vec::with_capacity(starts.len());
        for start in starts {
            let mut earlier = Ok(None);
            if doubtful.contains(&start.begun.id) {
                earlier = find_repeated(tx, &start.begun.caller_id, &start.fingerprint, start.key.as_deref())
                    .await?;
                if earlier == Ok(None) {
                    self.insert_running(tx, &[start]).await?;
                }
            }
            repeated.push(earlier);
        }
        Ok(repeated)
    }

    /// Inserts the calls as running, and owned by this process.
    pub(super) async fn insert_running(&self, tx: &mut Tx, starts: &[&Start]) -> Result<(), StoreError> {
        if starts.is_empty() {
            return Ok(());
        }
        let size = |start: &&Start| {
            records::size(&start.begun.arguments_preview, None) + records::PREVIEW_BYTES as i64
        };
        for insert in START.over(tx, starts, |insert, start| {
            let call = &start.begun;
            insert
                .bind_all([&call.id, &call.caller_id, &call.agent, &call.tool, &call.arguments_preview])
                .bind_all([&start.fingerprint, &self.0.id])
                .bind_all([start.key.as_ref(), start.allowed_by.as_ref()])
                .bind(CallStatus::Running)
                .bind_all([call.at, now(), size(start), 0])
        }) {
            insert.execute(tx).await?;
        }
        tx.announce(Topic::Call, "");
        records::add_size(tx, starts.iter().map(size).sum()).await
    }

    async fn end_calls<'a>(&self, tx: &mut Tx, ends: &'a [Arc<End>]) -> Result<Vec<Kept>, StoreError> {
        let ends: Vec<_> =
            ends.iter().map(|end| (end, self.0.waiters.promise(&end.call.id, &end.call.caller_id))).collect();
        let mut ended = Vec::<(String, Option<i64>)>::new();
        for update in END.over(tx, &ends, |update, (end, request)| {
            let error = end.error.as_ref();
            update
                .bind_all([&end.call.id, &self.0.id])
                .bind(end.status)
                .bind_all([error.map(|error| &error.code), error.map(|error| &error.message)])
                .bind_all([end.preview.as_ref(), end.sealed.as_ref()])
                .bind_all([end.micros, now(), request.is_some().into()])
        }) {
            ended.extend(update.all(tx).await?);
        }
        let mut usage = Usage::default();
        let keep = |(end, request): (&'a Arc<End>, Handover)| {
            let (_, expires_at) = ended.iter().find(|(id, _)| *id == end.call.id)?;
            tx.announce(topic(*expires_at), &end.call.id);
            usage.count(&end.call.tool, end.status, end.micros);
            Some(request)
        };
        let kept = ends.into_iter().map(keep).collect();
        usage.save(tx).await?;
        Ok(kept)
    }
}

fn answer<T>(replies: Vec<oneshot::Sender<T>>, answers: impl IntoIterator<Item = T>) {
    replies.into_iter().zip(answers).for_each(|(reply, answer)| drop(reply.send(answer)));
}

/// Only gated calls expire.
pub(super) fn topic(expires_at: Option<i64>) -> Topic {
    if expires_at.is_some() { Topic::Approval } else { Topic::Call }
}
