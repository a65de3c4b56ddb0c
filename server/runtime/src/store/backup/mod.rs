//! Backups that either database can read: a zip of `manifest.json` and, for each table, a line of JSON a row.

mod dump;
mod restore;
mod schema;

use std::{collections::BTreeMap, io, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, Connection};

pub use dump::back_up;
pub use restore::restore;

use super::{
    StoreError,
    open::Database,
    patience::{ANSWER_LIMIT, LENGTHY_ANSWER_LIMIT, answered, limit_on},
    sql,
};
use crate::{Boot, OpenError};

const MANIFEST: &str = "manifest.json";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    release: String,
    made_at: i64,
    /// They say which tables and columns there are.
    migrations: Vec<i64>,
    /// Only the installation's master key opens it.
    key_check: String,
    /// By table.
    rows: BTreeMap<String, u64>,
}

/// What was backed up or restored.
#[derive(Serialize)]
pub struct Transfer {
    pub database: String,
    pub made_at: i64,
    pub rows: u64,
    /// The calls that were open in the backup, and that a restore has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interrupted: Option<u64>,
    /// Whether the master key that this command was given opens the backup.
    #[serde(skip)]
    pub key_fits: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error("Cannot write the backup: {0}")]
    Write(#[from] io::Error),
    #[error("{0} holds no installation. Check AIHUMMER_DATA_DIR and AIHUMMER_DATABASE_URL.")]
    NothingThere(String),
    #[error("This is not a backup of aihummer, or it is damaged: {0}")]
    Damaged(String),
    #[error("A newer aihummer ({0}) made this backup. Upgrade this binary.")]
    Newer(String),
    #[error(
        "A backup leaves out the master key, and it is not here. Set AIHUMMER_MASTER_KEY, or put the key in {}.",
        .0.display()
    )]
    MissingKey(PathBuf),
    #[error(
        "This is not the master key that the backup was made with. Check AIHUMMER_MASTER_KEY and master.key."
    )]
    WrongKey,
    #[error("{0} is in use. Stop every server on it, and close every other connection to it.")]
    InUse(String),
    #[error("{0} holds an installation. Pass --replace to delete all of it and restore in its place.")]
    Occupied(String),
    #[error(
        "The database did not confirm the restore, so it holds either the backup or what it held. Restore again, with --replace. {0}"
    )]
    Unconfirmed(Box<Self>),
    #[error(transparent)]
    Open(#[from] OpenError),
}

impl BackupError {
    fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string())
    }
}

impl From<StoreError> for BackupError {
    fn from(error: StoreError) -> Self {
        Self::Open(error.into())
    }
}

impl From<sqlx::Error> for BackupError {
    fn from(error: sqlx::Error) -> Self {
        StoreError::from(error).into()
    }
}

impl From<sqlx::migrate::MigrateError> for BackupError {
    fn from(error: sqlx::migrate::MigrateError) -> Self {
        Self::Open(error.into())
    }
}

async fn connect(boot: &Boot) -> Result<Database, BackupError> {
    let mut database = Database::connect(boot).await?;
    if database.sqlite_file.is_none() {
        // The disk that the backup is on may be slow.
        sql("SET idle_in_transaction_session_timeout = 0").execute(&mut database.connection).await?;
    }
    Ok(database)
}

/// Bounds the waits that do not go through [`sql`].
#[derive(Clone, Copy)]
struct Patience(Option<Duration>);

impl Patience {
    fn with(db: &AnyConnection) -> Self {
        Self(limit_on(db, ANSWER_LIMIT))
    }

    /// For whole files, and for migrations.
    fn lengthy(self) -> Self {
        Self(self.0.map(|_| LENGTHY_ANSWER_LIMIT))
    }

    async fn wait<T, E: Into<BackupError>>(
        self,
        answer: impl Future<Output = Result<T, E>>,
    ) -> Result<T, BackupError> {
        answered(self.0, async { Ok(answer.await) }).await?.map_err(Into::into)
    }
}

/// The work is done by now, so a database that has gone since is no failure.
async fn leave(db: AnyConnection) {
    drop(Patience::with(&db).wait(db.close()).await);
}

fn entry_name(table: &str) -> String {
    format!("tables/{table}.jsonl")
}
