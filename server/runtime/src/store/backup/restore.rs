//! Restoring a backup, in one transaction: its own schema, its rows, and then the migrations that came since.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::Path,
    time::Duration,
};

use aihummer_model::CallStatus;
use serde_json::Value;
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor, migrate::Migrate};
use zip::ZipArchive;

use super::{
    BackupError, Database, FORMAT, MANIFEST, Manifest, Patience, Transfer, connect, entry_name, leave,
    schema::{self, Table},
};
use crate::{
    Boot, OpenError,
    call::Ending,
    change::record_change,
    now,
    store::{open::MIGRATIONS, placeholders, sql},
    vault::Vault,
};

/// SQLite looks up each `$n` by a walk over all of them, so longer statements get slower.
const VALUES_PER_INSERT: usize = 200;
const BYTES_PER_INSERT: usize = 1 << 20;
const MAX_MANIFEST_BYTES: u64 = 1 << 20;
const SQLITE_BUSY: &str = "5";
/// How long the connections of a server that has just stopped get to go.
const LEAVING: Duration = Duration::from_secs(2);

type Archive = ZipArchive<BufReader<File>>;

/// If it fails before its commit, the database holds what it held.
pub async fn restore(mut boot: Boot, path: &Path, replace: bool) -> Result<Transfer, BackupError> {
    let file = BufReader::new(File::open(path).map_err(OpenError::io(path))?);
    let mut archive = ZipArchive::new(file).map_err(BackupError::damaged)?;
    let manifest = read_manifest(&mut archive)?;
    Vault::for_check(boot.master_key.as_deref(), &boot.data_dir, &manifest.key_check).map_err(|error| {
        match error {
            OpenError::MissingKey(path) => BackupError::MissingKey(path),
            OpenError::WrongKey => BackupError::WrongKey,
            error => error.into(),
        }
    })?;

    boot.may_create = true;
    let mut database = connect(&boot).await?;
    if !database.take_alone().await? {
        return Err(BackupError::InUse(database.label));
    }
    let patience = Patience::with(&database.connection);
    let mut tx = patience.wait(database.connection.begin()).await?;
    let present = schema::applied(&mut tx).await?;
    if !replace && !present.is_empty() && Vault::key_check(&mut tx).await?.is_some() {
        return Err(BackupError::Occupied(database.label));
    }
    for table in schema::tables(&present).await?.iter().rev() {
        run(&mut tx, format!("DROP TABLE \"{}\"", table.name)).await?;
    }
    run(&mut tx, format!("DELETE FROM {}", MIGRATIONS.table_name)).await?;

    schema::migrate_to(&mut tx, &manifest.migrations).await?;
    let tables = schema::tables(&manifest.migrations).await?;
    // Migrations put in rows of their own.
    for table in tables.iter().rev() {
        run(&mut tx, format!("DELETE FROM \"{}\"", table.name)).await?;
    }
    for table in &tables {
        let loaded = load(&mut tx, table, &mut archive).await?;
        if manifest.rows.get(&table.name) != Some(&loaded) {
            return Err(BackupError::damaged(format!(
                "{} does not have the rows that it should",
                table.name
            )));
        }
    }
    patience.lengthy().wait(MIGRATIONS.run(&mut *tx)).await?;

    let interrupted = end_what_was_open(&mut tx).await?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let detail = format!("{interrupted} open calls interrupted");
    record_change(&mut tx, crate::Actor::Cli.name(), "installation.restore", &name, &detail).await?;
    patience.wait(tx.commit()).await.map_err(|error| BackupError::Unconfirmed(error.into()))?;
    leave(database.connection).await;
    Ok(Transfer {
        database: database.label,
        made_at: manifest.made_at,
        rows: manifest.rows.values().sum(),
        interrupted: Some(interrupted),
        key_fits: true,
    })
}

fn read_manifest(archive: &mut Archive) -> Result<Manifest, BackupError> {
    let entry =
        archive.by_name(MANIFEST).map_err(|_| BackupError::damaged(format!("it has no {MANIFEST}")))?;
    let manifest: Manifest =
        serde_json::from_reader(entry.take(MAX_MANIFEST_BYTES)).map_err(BackupError::damaged)?;
    if manifest.format > FORMAT || !schema::are_known(&manifest.migrations) {
        return Err(BackupError::Newer(manifest.release.escape_debug().to_string()));
    }
    if manifest.migrations.is_empty() {
        return Err(BackupError::damaged("it names no migration"));
    }
    Ok(manifest)
}

impl Database {
    /// Whether nobody else is connected. If so, no server starts until this connection closes.
    async fn take_alone(&mut self) -> Result<bool, BackupError> {
        let db = &mut self.connection;
        if self.sqlite_file.is_some() {
            // Every connection to a database in WAL mode holds a shared lock on its file, even while idle.
            let wait = LEAVING.as_millis();
            run(db, format!("PRAGMA busy_timeout = {wait}; PRAGMA locking_mode = EXCLUSIVE")).await?;
            return match db.execute("BEGIN EXCLUSIVE; COMMIT").await {
                Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some(SQLITE_BUSY) => {
                    Ok(false)
                }
                taken => Ok(taken.map(|_| true)?),
            };
        }
        // Every start takes the migration lock.
        Patience::with(db).wait(db.lock()).await?;
        let deadline = tokio::time::Instant::now() + LEAVING;
        loop {
            let others = sql("SELECT COUNT(*) FROM pg_stat_activity
                              WHERE datname = current_database() AND usename IS NOT NULL AND pid <> pg_backend_pid()");
            let is_alone = others.number(db).await? == 0;
            if is_alone || tokio::time::Instant::now() > deadline {
                return Ok(is_alone);
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}

async fn run(db: &mut AnyConnection, statements: String) -> Result<(), BackupError> {
    Patience::with(db).wait(db.execute(AssertSqlSafe(statements))).await.map(drop)
}

/// Gives the number of rows. The archive's checksum is tested as the last one is read.
async fn load(db: &mut AnyConnection, table: &Table, archive: &mut Archive) -> Result<u64, BackupError> {
    let damaged = |cause: &dyn std::fmt::Display| BackupError::damaged(format!("in {}, {cause}", table.name));
    let entry = archive.by_name(&entry_name(&table.name)).map_err(|error| damaged(&error))?;
    let mut lines = BufReader::with_capacity(1 << 16, entry).lines();
    let (width, mut count) = (table.columns.len(), 0);
    loop {
        let (mut rows, mut bytes) = (Vec::<Vec<Value>>::new(), 0);
        while rows.len() * width < VALUES_PER_INSERT
            && bytes < BYTES_PER_INSERT
            && let Some(line) = lines.next()
        {
            let line = line.map_err(|error| damaged(&error))?;
            bytes += line.len();
            rows.push(serde_json::from_str(&line).map_err(|_| damaged(&"a row is not a JSON array"))?);
        }
        if rows.is_empty() {
            return Ok(count);
        }
        let values: Vec<_> =
            (0..rows.len()).map(|at| format!("({})", placeholders(1 + at * width, width))).collect();
        let insert =
            format!("INSERT INTO \"{}\" ({}) VALUES {}", table.name, table.column_list(), values.join(", "));
        let insert = rows
            .into_iter()
            .try_fold(sql(AssertSqlSafe(insert)).lengthy(), |insert, row| table.bind(insert, row));
        count += insert.ok_or_else(|| damaged(&"a row does not fit the columns"))?.execute(db).await?;
    }
}

/// Since the backup, an open call may have run and a login may have been ended. Gives the number of calls.
async fn end_what_was_open(db: &mut AnyConnection) -> Result<u64, BackupError> {
    sql("DELETE FROM sessions").execute(db).await?;
    let ending = Ending::interrupted("The gateway was restored from a backup in which this call was open.");
    let (code, message) = ending.error.map(|error| (error.code, error.message)).unzip();
    let end = sql("UPDATE calls SET status = $1, error_code = $2, error = $3, ended_at = $4
                   WHERE status IN ('pending', 'approved', 'running')");
    Ok(end.bind(CallStatus::Interrupted).bind_all([code, message]).bind(now()).execute(db).await?)
}
