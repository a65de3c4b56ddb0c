//! A source as this process runs it: whether it may be reached, its health, and the task that watches it.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use aihummer_egress::{Target, Who};
use aihummer_model::AdminError;
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

use super::{Definition, LiveSource, SourceConfig, StoredSource, ToolSource, rows::Shape};
use crate::{
    Availability, Event, Runtime, Setup, digest,
    network::{AIRGAPPED, EGRESS_ALLOW},
    records::Secrets,
    store::sql,
    text::shorten,
};

/// For a call that was admitted just before its source was replaced, and has not started yet.
const START_GRACE: Duration = Duration::from_secs(1);
const MAX_PROBLEM_CHARS: usize = 600;

pub(super) struct Connection {
    pub(super) source_id: String,
    pub(super) config: Arc<SourceConfig>,
    pub(super) live: Arc<dyn LiveSource>,
    pub(super) air_gapped: bool,
    /// An approval holds for this source, target and credentials only.
    pub(super) binding: String,
    pub(super) calls: TaskTracker,
    /// What this process's own child last offered that was not accepted then, by operation. The child of
    /// another replica, or of the CLI, may be another version, whose report lifts the hold.
    pub(super) unaccepted: Mutex<HashMap<String, Shape>>,
    revision: AtomicI64,
    reach: Mutex<Availability>,
    /// Empty until the first report.
    health: Mutex<Option<Result<(), String>>>,
    watch: Mutex<Option<JoinHandle<()>>>,
}

impl Connection {
    pub(super) fn open(kind: &dyn ToolSource, stored: &StoredSource, setup: &Setup) -> Self {
        Self {
            source_id: stored.id.clone(),
            config: stored.config.clone(),
            live: kind.open(stored.config.clone(), setup),
            air_gapped: setup.settings.switch(&AIRGAPPED),
            binding: digest(serde_json::json!([stored.id, stored.config]).to_string()),
            calls: TaskTracker::new(),
            unaccepted: Mutex::default(),
            revision: AtomicI64::new(stored.revision),
            reach: Mutex::new(Availability::On),
            health: Mutex::default(),
            watch: Mutex::default(),
        }
    }

    /// Once for each snapshot, as it may have thousands of tools.
    pub(super) fn screen(&self, setup: &Setup) {
        let target = self.config.target.as_ref().and_then(|url| Target::of(url).ok());
        *self.reach.lock() = match target.map(|target| setup.egress.screen(&target, Who::Relay)) {
            Some(Err(refusal)) if refusal.is_air_gap() => Availability::air_gapped(
                format!("The air gap keeps it from its source, {}.", self.config.name),
                format!("If {} is internal, list it in AIHUMMER_EGRESS_ALLOW.", refusal.target),
                &EGRESS_ALLOW,
            ),
            Some(Err(refusal)) => Availability::missing(refusal.to_string(), "Change its address.", None),
            _ => self.live.availability(setup),
        };
    }

    fn is_in_reach(&self) -> bool {
        !matches!(*self.reach.lock(), Availability::Off(_))
    }

    pub(super) fn availability(&self) -> Availability {
        match &*self.health.lock() {
            Some(Err(problem)) if self.is_in_reach() && self.live.is_off_while_down() => {
                Availability::missing(
                    format!("The source {} is down: {}.", self.config.name, problem.trim_end_matches('.')),
                    "It comes back by itself once it answers.",
                    None,
                )
            }
            _ => self.reach.lock().clone(),
        }
    }

    /// Of a source whose tools stay on meanwhile.
    pub(super) fn trouble(&self) -> Option<String> {
        self.health.lock().clone()?.err().filter(|_| self.is_in_reach() && !self.live.is_off_while_down())
    }

    /// Says whether that is news.
    pub(super) fn set_health(&self, problem: Option<String>) -> bool {
        let health = Some(problem.map_or(Ok(()), Err));
        std::mem::replace(&mut *self.health.lock(), health.clone()) != health
    }

    pub(super) fn set_revision(&self, revision: i64) {
        self.revision.store(revision, Ordering::Release);
    }

    pub(super) fn revision(&self) -> i64 {
        self.revision.load(Ordering::Acquire)
    }

    /// For messages: the stored ones and those got since.
    pub(super) fn secrets(&self) -> Secrets {
        self.config.secrets_in_messages().and_tokens(self.live.secrets())
    }

    /// For what the source offers, which must come out as it did when the source was added.
    pub(super) fn secrets_in_definitions(&self) -> Secrets {
        self.config.secrets().and_tokens(self.live.secrets())
    }

    async fn stop_watching(&self) {
        let watch = self.watch.lock().take();
        if let Some(watch) = watch {
            watch.abort();
            drop(watch.await);
            *self.health.lock() = None;
        }
    }

    async fn close(&self) {
        self.stop_watching().await;
        self.live.shut_down().await;
    }
}

/// How a live source tells the runtime what it finds.
#[derive(Clone)]
pub struct Reporter {
    runtime: Runtime,
    connection: Arc<Connection>,
}

impl Reporter {
    /// A reason stands until the next `Ok`.
    pub async fn health(&self, health: Result<(), String>) {
        let Self { runtime, connection } = self;
        let problem = health.err().map(|why| shorten(&connection.secrets().redact(&why), MAX_PROBLEM_CHARS));
        if !connection.set_health(problem.clone()) || !runtime.runs(connection) {
            return;
        }
        runtime.0.rebuild.notify_one();
        if let Some(problem) = &problem {
            tracing::warn!(source = connection.config.name, problem, "a source is down");
        }
        let noted = async {
            let mut tx = runtime.0.store.write().await?;
            let update = sql("UPDATE sources SET problem = $1 WHERE id = $2");
            update.bind(problem).bind(&connection.source_id).execute(&mut tx).await?;
            tx.commit().await
        };
        if let Err(error) = noted.await {
            tracing::error!(%error, "cannot note a source's health");
        }
    }

    /// The whole list. Changed and new tools are held, and missing ones are off, by the time that it returns.
    pub async fn tools(&self, operations: Vec<Definition>) -> Result<(), String> {
        let taken = self.runtime.take_report(&self.connection, operations).await;
        taken.map_err(|error: AdminError| error.to_string())
    }
}

impl Runtime {
    /// False once the source has been changed or removed.
    pub(super) fn runs(&self, connection: &Arc<Connection>) -> bool {
        self.0.sources.current().iter().any(|source| Arc::ptr_eq(&source.connection, connection))
    }

    /// Keeps one watch on each source that is in use, and closes those that the snapshot has left behind.
    pub(crate) async fn supervise_sources(self) {
        let mut events = self.events();
        let mut known: Vec<Arc<Connection>> = Vec::new();
        while !self.0.stopping.is_cancelled() {
            if let Ok(snapshot) = self.snapshot().await {
                let current: Vec<_> =
                    snapshot.sources.iter().map(|source| source.connection.clone()).collect();
                for old in known.into_iter().filter(|old| !current.iter().any(|new| Arc::ptr_eq(old, new))) {
                    self.0.running.spawn(self.clone().retire(old));
                }
                known = current;
                for source in &snapshot.sources {
                    let connection = &source.connection;
                    if !source.is_in_use() || !connection.is_in_reach() {
                        connection.stop_watching().await;
                        continue;
                    }
                    connection.watch.lock().get_or_insert_with(|| {
                        let reporter = Reporter { runtime: self.clone(), connection: connection.clone() };
                        tokio::spawn(connection.live.clone().watch(reporter, snapshot.setup.clone()))
                    });
                }
            }
            Event::Config.or_a_second(&mut events).await;
        }
    }

    /// Its running calls may end first, unless the air gap forbids what it was opened to do.
    async fn retire(self, connection: Arc<Connection>) {
        let drained = async {
            tokio::time::sleep(START_GRACE).await;
            connection.calls.close();
            connection.calls.wait().await;
        };
        let forbidden = async {
            let mut events = self.events();
            while connection.air_gapped || self.air_gapped().await != Ok(true) {
                Event::Config.or_a_second(&mut events).await;
            }
        };
        tokio::select! {
            () = drained => {}
            () = forbidden => {}
        }
        connection.close().await;
    }

    pub(crate) async fn close_sources(&self) {
        let sources = self.0.sources.current();
        futures::future::join_all(sources.iter().map(|source| source.connection.close())).await;
    }
}
