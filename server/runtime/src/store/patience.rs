//! No wait for PostgreSQL is endless. A host that vanishes closes no connection, and sqlx has no timeouts of its own
//! on one that is open.

use std::{
    io,
    ops::{Deref, DerefMut},
    time::Duration,
};

use sqlx::{Any, AnyConnection, AnyPool, pool::PoolConnection};

use super::StoreError;

/// Longer than the wait for the write lock, which PostgreSQL ends by itself.
pub(super) const ANSWER_LIMIT: Duration = Duration::from_secs(20);
pub(super) const LENGTHY_ANSWER_LIMIT: Duration = Duration::from_secs(600);
const RETURN_LIMIT: Duration = Duration::from_secs(5);

pub(super) fn is_postgres(db: &AnyConnection) -> bool {
    db.backend_name() == "PostgreSQL"
}

/// SQLite cannot vanish, so it gets all the time that it takes.
pub(super) fn limit_on(db: &AnyConnection, limit: Duration) -> Option<Duration> {
    is_postgres(db).then_some(limit)
}

pub(super) async fn answered<T>(
    limit: Option<Duration>,
    answer: impl Future<Output = Result<T, sqlx::Error>>,
) -> Result<T, sqlx::Error> {
    let Some(limit) = limit else { return answer.await };
    tokio::time::timeout(limit, answer).await.unwrap_or_else(|_| {
        let silence = format!("no answer within {} seconds", limit.as_secs());
        Err(sqlx::Error::Io(io::Error::new(io::ErrorKind::TimedOut, silence)))
    })
}

/// A connection that gives its place in the pool back, even if it has gone silent.
pub struct Pooled {
    connection: PoolConnection<Any>,
    /// If it is dropped so, it is closed.
    pub(super) in_transaction: bool,
}

impl Pooled {
    pub(super) async fn take(pool: &AnyPool) -> Result<Self, StoreError> {
        Ok(Self { connection: pool.acquire().await?, in_transaction: false })
    }
}

impl Deref for Pooled {
    type Target = AnyConnection;

    fn deref(&self) -> &AnyConnection {
        &self.connection
    }
}

impl DerefMut for Pooled {
    fn deref_mut(&mut self) -> &mut AnyConnection {
        &mut self.connection
    }
}

impl Drop for Pooled {
    fn drop(&mut self) {
        if self.in_transaction {
            self.connection.close_on_drop();
        } else {
            // Left to itself, the pool would ping it, and wait for ever.
            let returned = self.connection.return_to_pool();
            tokio::spawn(async move { tokio::time::timeout(RETURN_LIMIT, returned).await.is_ok() });
        }
    }
}
