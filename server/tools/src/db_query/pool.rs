//! Kept connections. Each is reset before it is used again, and aborted if its call has gone.

use std::{
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use aihummer_runtime::{Setup, ToolError, network::CA_FILE};
use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use super::{
    DSN, TIMEOUT,
    dsn::Dsn,
    guard::Query,
    mysql, postgres,
    rows::{Room, Rows},
    session::{CONNECTION_LOST, Session, unreachable},
    sqlite,
};

const MAX_CONNECTIONS: usize = 8;
const CONNECT_TIME_LIMIT: Duration = Duration::from_secs(20);
/// A reset first takes in the rows that were not wanted. If there are many, a new connection is cheaper.
const RESET_TIME_LIMIT: Duration = Duration::from_secs(1);
const IDLE_TIME_LIMIT: Duration = Duration::from_secs(30);

/// The pool for the settings in force.
#[derive(Default)]
pub(super) struct Pools(Mutex<Option<Arc<Pool>>>);

pub(super) struct Pool {
    pub dsn: Dsn,
    /// The settings that its connections were made under.
    basis: [String; 3],
    time_limit: Duration,
    places: Arc<Semaphore>,
    idle: Mutex<Vec<(Box<dyn Session>, Instant)>>,
}

impl Pools {
    pub fn current(&self, setup: &Setup) -> Result<Arc<Pool>, ToolError> {
        let basis = [&DSN, &TIMEOUT, &CA_FILE].map(|setting| setup.settings.text(setting));
        let mut current = self.0.lock();
        if let Some(pool) = current.as_ref().filter(|pool| pool.basis == basis) {
            return Ok(pool.clone());
        }
        let pool = Arc::new(Pool {
            dsn: Dsn::parse(basis[0]).map_err(|_| unreachable("none is set"))?,
            basis: basis.map(str::to_owned),
            time_limit: setup.settings.duration(&TIMEOUT),
            places: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
            idle: Mutex::default(),
        });
        tokio::spawn(close_idle(Arc::downgrade(&pool)));
        Ok(current.insert(pool).clone())
    }
}

async fn close_idle(pool: Weak<Pool>) {
    loop {
        tokio::time::sleep(IDLE_TIME_LIMIT).await;
        let Some(pool) = pool.upgrade() else { return };
        pool.idle.lock().retain(|(_, since)| since.elapsed() < IDLE_TIME_LIMIT);
    }
}

impl Pool {
    pub async fn run(self: &Arc<Self>, query: &Query, room: Room, setup: &Setup) -> Result<Rows, ToolError> {
        let place = timeout(self.time_limit, self.places.clone().acquire_owned()).await;
        let place = place.ok().and_then(Result::ok).ok_or_else(|| {
            let message =
                format!("All {MAX_CONNECTIONS} connections to the database are busy. Try again later.");
            ToolError::failed("database_busy", message)
        })?;
        let kept = self.idle.lock().pop().map(|(session, _)| session);
        let mut lease = Lease { pool: self.clone(), place: Some(place), session: kept, has_returned: true };
        // The server may have closed a kept connection. A read can be sent again.
        match lease.run(query, room, setup).await {
            Some(Err(ToolError::Failed { code: CONNECTION_LOST, .. })) | None => lease.session = None,
            Some(outcome) => return outcome,
        }
        let connected = timeout(CONNECT_TIME_LIMIT, self.connect(setup)).await;
        let late = |_| unreachable(format!("no answer in {} s", CONNECT_TIME_LIMIT.as_secs()));
        lease.session = Some(connected.map_err(late)??);
        lease.run(query, room, setup).await.expect("the lease has just been given a session")
    }

    async fn connect(&self, setup: &Setup) -> Result<Box<dyn Session>, ToolError> {
        Ok(match &self.dsn {
            Dsn::Postgres(server) => Box::new(postgres::connect(server, self.time_limit, setup).await?),
            Dsn::Mysql(server) => Box::new(mysql::connect(server, self.time_limit, setup).await?),
            Dsn::Sqlite(file) => Box::new(sqlite::open(file, setup).await?),
        })
    }
}

/// A place in the pool. It tidies up in the background, however its call ends.
struct Lease {
    pool: Arc<Pool>,
    place: Option<OwnedSemaphorePermit>,
    session: Option<Box<dyn Session>>,
    has_returned: bool,
}

impl Lease {
    async fn run(&mut self, query: &Query, room: Room, setup: &Setup) -> Option<Result<Rows, ToolError>> {
        let (session, limit) = (self.session.as_mut()?, self.pool.time_limit);
        self.has_returned = false;
        let outcome = timeout(limit, session.run(query, Rows::new(room, setup.settings.clone()))).await;
        self.has_returned = outcome.is_ok();
        Some(outcome.unwrap_or_else(|_| {
            let message = format!(
                "The query was cancelled after {} s (AIHUMMER_DB_QUERY_TIMEOUT). Narrow it, and see its plan \
                 with EXPLAIN.",
                limit.as_secs_f32()
            );
            Err(ToolError::failed("timeout", message))
        }))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(mut session) = self.session.take() else { return };
        let (pool, place, has_returned) = (self.pool.clone(), self.place.take(), self.has_returned);
        tokio::spawn(async move {
            if has_returned && timeout(RESET_TIME_LIMIT, session.reset()).await == Ok(true) {
                pool.idle.lock().push((session, Instant::now()));
            } else if matches!(pool.dsn, Dsn::Sqlite(_)) {
                // It runs on a thread of ours, and keeps its place until that is free.
                session.abort().await;
            } else {
                // If the server cannot be told, its own timeout ends the query.
                let _ = timeout(CONNECT_TIME_LIMIT, session.abort()).await;
            }
            drop(place);
        });
    }
}
