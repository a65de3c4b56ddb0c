//! The database: SQLite or PostgreSQL, behind one set of queries.

pub mod backup;
mod open;
mod patience;
mod query;
mod readiness;
mod writer;

use std::{path::PathBuf, sync::Arc};

use aihummer_model::AdminError;
use sqlx::AnyPool;
use tokio::sync::{Notify, mpsc};

pub use patience::Pooled;
pub(crate) use query::Bulk;
pub use query::{Parameter, Row, Sql, placeholders, sql};
pub use readiness::Readiness;
pub use writer::Tx;
pub(crate) use writer::{Topic, writer_gone};

#[derive(Clone)]
pub struct Store {
    readers: AnyPool,
    turns: mpsc::UnboundedSender<writer::TurnRequest>,
    /// Rung when this process has added to the change log, other than of ungated calls.
    pub(crate) announced: Arc<Notify>,
    /// Which database this is, with no password.
    pub(crate) label: String,
    pub(crate) sqlite_file: Option<PathBuf>,
}

impl Store {
    pub async fn read(&self) -> Result<Pooled, StoreError> {
        Pooled::take(&self.readers).await
    }

    /// The first fault in a SQLite file, which is read whole for it.
    pub async fn damage(&self) -> Option<String> {
        self.sqlite_file.as_ref()?;
        let verdict =
            async { sql("PRAGMA quick_check(1)").optional::<(String,)>(&mut *self.read().await?).await };
        match verdict.await {
            Ok(verdict) => verdict.map(|(verdict,)| verdict).filter(|verdict| verdict != "ok"),
            Err(error) => Some(error.to_string()),
        }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct StoreError(Arc<sqlx::Error>);

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self(Arc::new(error))
    }
}

impl From<StoreError> for AdminError {
    fn from(error: StoreError) -> Self {
        tracing::error!(%error, "the database failed");
        Self::Unavailable("The gateway's database is not available. Its log has the cause.".into())
    }
}
