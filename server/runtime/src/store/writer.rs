//! One task owns the writing connection and lends it out in turns. Turns that are waiting when one ends
//! share its commit, so that many writes cost one sync.
//!
//! A group holds the database's write lock, on PostgreSQL too, so what a turn has read stays true until it
//! ends, whatever other processes do.

use std::{
    collections::BTreeMap,
    ops::{Deref, DerefMut},
    sync::Arc,
    time::Duration,
};

use sqlx::{AnyConnection, AnyPool, Executor};
use tokio::sync::{Notify, mpsc, oneshot};

use super::{
    Pooled, Store, StoreError,
    patience::{ANSWER_LIMIT, answered, limit_on},
    sql,
};
use crate::now;

const MAX_TURNS_IN_GROUP: usize = 128;
/// How long the connection is kept for the next group. The pool would test it, at the cost of a trip.
const LINGER: Duration = Duration::from_millis(5);

pub(super) type TurnRequest = oneshot::Sender<Result<Tx, StoreError>>;
type CommitReply = oneshot::Sender<Result<(), StoreError>>;

/// What an entry of the change log is about. A commit has one entry for each topic, with its subjects apart by spaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Topic {
    /// Anything that the snapshot holds.
    Config,
    /// The gated call whose id is the subject.
    Approval,
    /// The ungated call whose id is the subject, or, with none, a batch of records.
    Call,
    /// An admin's change to something that no snapshot holds.
    Content,
    /// The request that the subject names has lost its client.
    GaveUp,
}

/// A turn at writing. Dropping it undoes its work. Never ask for a second while holding one.
pub struct Tx(Option<(Turn, oneshot::Sender<Turn>)>);

struct Turn {
    connection: Pooled,
    announcements: Vec<(Topic, String)>,
    sequels: Vec<Box<dyn FnOnce() + Send + Sync>>,
    commit_reply: Option<CommitReply>,
}

impl Store {
    pub async fn write(&self) -> Result<Tx, StoreError> {
        let (request, turn) = oneshot::channel();
        self.turns.send(request).map_err(writer_gone)?;
        turn.await.map_err(writer_gone)?
    }
}

impl Tx {
    /// Adds to the change log, as part of this commit.
    pub(crate) fn announce(&mut self, topic: Topic, subject: &str) {
        self.turn().announcements.push((topic, subject.into()));
    }

    /// Runs it once this turn is on disk, and not if it is undone.
    pub(crate) fn after_commit(&mut self, sequel: impl FnOnce() + Send + Sync + 'static) {
        self.turn().sequels.push(Box::new(sequel));
    }

    /// Returns once the work is on disk.
    pub async fn commit(mut self) -> Result<(), StoreError> {
        let (reply, committed) = oneshot::channel();
        self.turn().commit_reply = Some(reply);
        let sequels = std::mem::take(&mut self.turn().sequels);
        drop(self);
        committed.await.map_err(writer_gone)??;
        sequels.into_iter().for_each(|sequel| sequel());
        Ok(())
    }

    fn turn(&mut self) -> &mut Turn {
        &mut self.0.as_mut().expect("only `drop` takes the turn").0
    }
}

impl Deref for Tx {
    type Target = AnyConnection;

    fn deref(&self) -> &AnyConnection {
        &self.0.as_ref().expect("only `drop` takes the turn").0.connection
    }
}

impl DerefMut for Tx {
    fn deref_mut(&mut self) -> &mut AnyConnection {
        &mut self.turn().connection
    }
}

impl Drop for Tx {
    fn drop(&mut self) {
        if let Some((turn, back)) = self.0.take() {
            drop(back.send(turn));
        }
    }
}

pub(crate) fn writer_gone<E>(_: E) -> StoreError {
    sqlx::Error::WorkerCrashed.into()
}

async fn control(db: &mut AnyConnection, statements: &'static str) -> Result<(), StoreError> {
    let limit = limit_on(db, ANSWER_LIMIT);
    answered(limit, db.execute(statements)).await?;
    Ok(())
}

pub(super) struct Writer {
    /// Of one connection.
    pub(super) pool: AnyPool,
    /// Starts a transaction, takes the write lock and sets the savepoint `turn`.
    pub(super) begin: &'static str,
    pub(super) requests: mpsc::UnboundedReceiver<TurnRequest>,
    pub(super) announced: Arc<Notify>,
}

impl Writer {
    pub(super) async fn run(mut self) {
        let mut kept = None;
        while let Some(first) = self.next_request(&mut kept).await {
            let (mut next, mut replies) = (Some(first), Vec::new());
            let outcome = self.group(kept.take(), &mut next, &mut replies).await;
            let outcome = outcome.map(|connection| kept = Some(connection));
            if let Err(error) = &outcome {
                // Those in the queue would each wait out the same failure in turn.
                let waiting = next.into_iter().chain(std::iter::from_fn(|| self.requests.try_recv().ok()));
                waiting.for_each(|request| drop(request.send(Err(error.clone()))));
            }
            replies.into_iter().for_each(|reply| drop(reply.send(outcome.clone())));
        }
    }

    async fn next_request(&mut self, kept: &mut Option<Pooled>) -> Option<TurnRequest> {
        if let Ok(request) = tokio::time::timeout(LINGER, self.requests.recv()).await {
            return request;
        }
        *kept = None;
        self.requests.recv().await
    }

    async fn group(
        &mut self,
        kept: Option<Pooled>,
        next: &mut Option<TurnRequest>,
        replies: &mut Vec<CommitReply>,
    ) -> Result<Pooled, StoreError> {
        let mut connection = match kept {
            Some(connection) => connection,
            None => Pooled::take(&self.pool).await?,
        };
        connection.in_transaction = true;
        control(&mut connection, self.begin).await?;
        let mut announcements = BTreeMap::<Topic, Vec<String>>::new();
        for number in 1.. {
            let Some(request) = next.take() else { break };
            let (back, returned) = oneshot::channel();
            let turn =
                Turn { connection, announcements: Vec::new(), sequels: Vec::new(), commit_reply: None };
            drop(request.send(Ok(Tx(Some((turn, back))))));
            let turn = returned.await.map_err(writer_gone)?;
            connection = turn.connection;

            // The next change of configuration checks itself against a snapshot, which sees only commits.
            let must_commit = turn.announcements.iter().any(|(topic, _)| *topic == Topic::Config);
            if let Some(reply) = turn.commit_reply {
                replies.push(reply);
                for (topic, subject) in turn.announcements {
                    announcements.entry(topic).or_default().push(subject);
                }
            } else {
                control(&mut connection, "ROLLBACK TO SAVEPOINT turn").await?;
            }
            if !must_commit && number < MAX_TURNS_IN_GROUP {
                *next = self.requests.try_recv().ok();
            }
            if next.is_some() {
                control(&mut connection, "RELEASE SAVEPOINT turn; SAVEPOINT turn").await?;
            }
        }
        for (topic, subjects) in &announcements {
            sql("INSERT INTO changes (seq, at, topic, subject) SELECT COALESCE(MAX(seq), 0) + 1, $1, $2, $3 FROM changes")
                .bind(now())
                .bind(<&str>::from(topic))
                .bind(subjects.join(" "))
                .execute(&mut connection)
                .await?;
        }
        // After a failed statement, PostgreSQL takes a bare COMMIT for a rollback and reports no error.
        control(&mut connection, "RELEASE SAVEPOINT turn; COMMIT").await?;
        connection.in_transaction = false;
        // Ungated calls come by the thousand, and each one itself wakes those who wait for it here.
        if announcements.keys().any(|topic| *topic != Topic::Call) {
            self.announced.notify_one();
        }
        Ok(connection)
    }
}
