//! Following the change log: it keeps the snapshot fresh and wakes whoever waits on a change.
//!
//! The snapshot is trusted for [`LEASE`] from the moment that a read of the log began, and whoever changes
//! the configuration waits as long after the commit. So once a change has returned, no process starts a
//! call on an older snapshot, and yet calls read no row.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use aihummer_model::AdminError;
use arc_swap::ArcSwapOption;
use sqlx::AnyConnection;
use tokio::sync::{Mutex, broadcast};

use crate::{
    Runtime, Snapshot,
    store::{Topic, sql},
};

pub(crate) const LEASE: Duration = Duration::from_millis(150);
const POLL: Duration = Duration::from_millis(50);
/// How long a call waits for a lapsed lease to be renewed before it is refused.
const RENEWAL_LIMIT: Duration = Duration::from_secs(3);
const PREREQUISITE_POLL: Duration = Duration::from_secs(2);

/// A cue to look again. It carries nothing, so a missed one loses nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// Settings, tools, agents, users, skills or allowances.
    Config,
    Approvals,
    Activity,
}

impl Event {
    /// Waits for this event. A second passing counts too, for work that falls due by the clock.
    pub(crate) async fn or_a_second(self, events: &mut broadcast::Receiver<Self>) {
        let arrival = async { while events.recv().await.is_ok_and(|event| event != self) {} };
        tokio::select! {
            () = arrival => {}
            () = tokio::time::sleep(Duration::from_secs(1)) => {}
        }
    }
}

pub(crate) struct Follower {
    snapshot: ArcSwapOption<Snapshot>,
    origin: Instant,
    /// In microseconds from `origin`.
    trusted_until: AtomicU64,
    cursor: Mutex<Cursor>,
    events: broadcast::Sender<Event>,
}

#[derive(Default)]
struct Cursor {
    /// The last entry applied.
    seq: Option<i64>,
    /// The snapshot must be rebuilt, whatever the log says.
    stale: bool,
}

impl Follower {
    pub(crate) fn new() -> Self {
        Self {
            snapshot: ArcSwapOption::empty(),
            origin: Instant::now(),
            trusted_until: AtomicU64::new(0),
            cursor: Mutex::default(),
            events: broadcast::Sender::new(64),
        }
    }

    fn clock(&self) -> u64 {
        self.origin.elapsed().as_micros() as u64
    }

    fn trusted_at(&self, moment: u64) -> Option<Arc<Snapshot>> {
        (moment < self.trusted_until.load(Ordering::Acquire)).then(|| self.snapshot.load_full()).flatten()
    }
}

impl Runtime {
    pub fn events(&self) -> broadcast::Receiver<Event> {
        self.0.follower.events.subscribe()
    }

    /// The configuration, with every change that has returned. Fails if the database cannot confirm that.
    pub async fn snapshot(&self) -> Result<Arc<Snapshot>, AdminError> {
        let follower = &self.0.follower;
        let asked = follower.clock();
        if let Some(snapshot) = follower.trusted_at(asked) {
            return Ok(snapshot);
        }
        let renewal = async {
            let mut cursor = follower.cursor.lock().await;
            match follower.trusted_at(asked) {
                Some(snapshot) => Ok(snapshot),
                None => self.advance(&mut cursor).await,
            }
        };
        // Boxed, so that the rare renewal does not enlarge the future of every call.
        (Box::pin(tokio::time::timeout(RENEWAL_LIMIT, renewal)).await).unwrap_or_else(|_| {
            Err(AdminError::Unavailable("The gateway's database does not answer.".into()))
        })
    }

    /// It may be out of date, so no call goes by it.
    pub(crate) fn last_snapshot(&self) -> Option<Arc<Snapshot>> {
        self.0.follower.snapshot.load_full()
    }

    /// The configuration with every change that has been committed.
    pub(crate) async fn catch_up(&self) -> Result<Arc<Snapshot>, AdminError> {
        self.advance(&mut *self.0.follower.cursor.lock().await).await
    }

    async fn advance(&self, cursor: &mut Cursor) -> Result<Arc<Snapshot>, AdminError> {
        let follower = &self.0.follower;
        let began = follower.clock();
        let mut db = self.0.store.read().await?;
        let seen = match cursor.seq {
            Some(seq) => seq,
            None => sql("SELECT COALESCE(MAX(seq), 0) FROM changes").number(&mut db).await?,
        };
        let entries: Vec<(i64, String, String)> =
            sql("SELECT seq, topic, subject FROM changes WHERE seq > $1 ORDER BY seq")
                .bind(seen)
                .all(&mut db)
                .await?;
        let missed_some = entries.first().is_some_and(|(seq, ..)| *seq != seen + 1);
        let has =
            |wanted: Topic| missed_some || entries.iter().any(|(_, topic, _)| topic.parse() == Ok(wanted));

        let latest = entries.last().map_or(seen, |(seq, ..)| *seq);
        let reload = cursor.stale || has(Topic::Config);
        let snapshot = match follower.snapshot.load_full().filter(|_| !reload) {
            Some(unchanged) => unchanged,
            None => Arc::new(self.load_untorn(latest, &mut db).await?),
        };
        follower.snapshot.store(Some(snapshot.clone()));
        follower.trusted_until.store(began + LEASE.as_micros() as u64, Ordering::Release);
        *cursor = Cursor { seq: Some(latest), stale: false };

        for (_, topic, subjects) in &entries {
            for subject in subjects.split_whitespace() {
                match topic.parse() {
                    Ok(Topic::GaveUp) => {
                        self.0.waiters.give_up(subject);
                        self.0.cancels.cancel(subject);
                    }
                    _ => self.0.waiters.wake(subject),
                }
            }
        }
        if missed_some {
            self.0.waiters.wake_all();
        }
        let events = [
            (reload, Event::Config),
            (has(Topic::Approval), Event::Approvals),
            (!entries.is_empty(), Event::Activity),
        ];
        for (_, event) in events.into_iter().filter(|(happened, _)| *happened) {
            drop(follower.events.send(event));
        }
        Ok(snapshot)
    }

    /// A snapshot takes several reads. A change between two of them could pair new tools with old gates.
    async fn load_untorn(&self, mut seen: i64, db: &mut AnyConnection) -> Result<Snapshot, AdminError> {
        loop {
            let snapshot = Snapshot::load(&self.0, db).await?;
            let newer = sql("SELECT COALESCE(MAX(seq), 0) FROM changes WHERE seq > $1 AND topic = $2");
            match newer.bind(seen).bind(<&str>::from(Topic::Config)).number(db).await? {
                0 => return Ok(snapshot),
                newer => seen = newer,
            }
        }
    }

    pub(crate) async fn follow(self) {
        let mut prerequisites = tokio::time::interval(PREREQUISITE_POLL);
        loop {
            let look_at_tools = tokio::select! {
                () = self.0.store.announced.notified() => false,
                () = tokio::time::sleep(POLL) => false,
                () = self.0.rebuild.notified() => true,
                _ = prerequisites.tick() => true,
            };
            let follower = &self.0.follower;
            let mut cursor = follower.cursor.lock().await;
            cursor.stale |= look_at_tools
                && follower
                    .snapshot
                    .load()
                    .as_ref()
                    .is_some_and(|snapshot| snapshot.catalog.is_outdated(&snapshot.setup));
            // A connection that hangs must not keep the log from those who would open a new one.
            let advanced = tokio::time::timeout(RENEWAL_LIMIT * 3, self.advance(&mut cursor)).await;
            drop(cursor);
            if !matches!(advanced, Ok(Ok(_))) {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}
