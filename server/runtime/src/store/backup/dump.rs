//! Making a backup, from one snapshot, while servers carry on.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufWriter, Write},
};

use futures::TryStreamExt;
use serde_json::Value;
use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use super::{
    BackupError, Database, FORMAT, MANIFEST, Manifest, Patience, Transfer, connect, entry_name, leave,
    schema::{self, Kind, Table},
};
use crate::{Boot, now, vault::Vault};

/// The driver reads dozens of rows ahead, which is too much memory where a row is a whole file.
const LARGE_ROWS_AT_ONCE: u64 = 2;

/// It migrates nothing, so a new binary can back up what an older server is using.
pub async fn back_up(mut boot: Boot, file: &File) -> Result<Transfer, BackupError> {
    boot.may_create = false;
    let Database { mut connection, label, sqlite_file, lock, .. } = connect(&boot).await?;
    drop(lock);
    let begin = if sqlite_file.is_some() { "BEGIN" } else { "BEGIN ISOLATION LEVEL REPEATABLE READ" };
    let patience = Patience::with(&connection);
    let mut snapshot = patience.wait(connection.begin_with(begin)).await?;
    let (made_at, migrations) = (now(), schema::applied(&mut snapshot).await?);
    let key_check = if migrations.is_empty() { None } else { Vault::key_check(&mut snapshot).await? };
    let key_check = key_check.ok_or_else(|| BackupError::NothingThere(label.clone()))?;
    let key_fits = Vault::for_check(boot.master_key.as_deref(), &boot.data_dir, &key_check).is_ok();

    let mut archive = ZipWriter::new(BufWriter::new(file));
    let options = (SimpleFileOptions::default().compression_method(CompressionMethod::Deflated))
        .compression_level(Some(2))
        .unix_permissions(0o600)
        .large_file(true);
    let mut rows = BTreeMap::new();
    for table in schema::tables(&migrations).await? {
        archive.start_file(entry_name(&table.name), options).map_err(io::Error::from)?;
        let mut entry = BufWriter::with_capacity(1 << 16, &mut archive);
        let count = each_row(&mut snapshot, &table, |row| write_line(&mut entry, row)).await?;
        entry.flush()?;
        rows.insert(table.name, count);
    }
    patience.wait(snapshot.rollback()).await?;
    leave(connection).await;

    let release = env!("CARGO_PKG_VERSION").into();
    let manifest = Manifest { format: FORMAT, release, made_at, migrations, key_check, rows };
    archive.start_file(MANIFEST, options).map_err(io::Error::from)?;
    serde_json::to_writer_pretty(&mut archive, &manifest).map_err(io::Error::from)?;
    archive.finish().map_err(io::Error::from)?.flush()?;
    Ok(Transfer { database: label, made_at, rows: manifest.rows.values().sum(), interrupted: None, key_fits })
}

fn write_line(entry: &mut impl Write, row: &[Value]) -> io::Result<()> {
    serde_json::to_writer(&mut *entry, row)?;
    entry.write_all(b"\n")
}

/// Gives the number of rows.
async fn each_row(
    db: &mut AnyConnection,
    table: &Table,
    mut take: impl FnMut(&[Value]) -> io::Result<()>,
) -> Result<u64, BackupError> {
    let select = format!("SELECT {} FROM \"{}\"", table.column_list(), table.name);
    let page_key = page_key(table);
    let patience = page_key.map_or(Patience::with(db), |_| Patience::with(db).lengthy());
    let (mut count, mut last_key) = (0, None::<String>);
    loop {
        let paging = page_key.map_or_else(String::new, |at| {
            let key = &table.columns[at].name;
            let after = if last_key.is_some() { format!("WHERE \"{key}\" > $1") } else { String::new() };
            format!("{after} ORDER BY \"{key}\" LIMIT {LARGE_ROWS_AT_ONCE}")
        });
        let query = sqlx::query(AssertSqlSafe(format!("{select} {paging}")));
        let mut rows = last_key.take().into_iter().fold(query, |query, key| query.bind(key)).fetch(&mut *db);
        while let Some(row) = patience.wait(rows.try_next()).await? {
            let row = table.read(&row)?;
            take(&row)?;
            count += 1;
            last_key = page_key.and_then(|at| row[at].as_str()).map(String::from);
        }
        if last_key.is_none() {
            return Ok(count);
        }
    }
}

/// The column by which a table of large rows is read a few at a time.
fn page_key(table: &Table) -> Option<usize> {
    let keys: Vec<_> = (0..table.columns.len()).filter(|at| table.columns[*at].is_key).collect();
    let has_bytes = table.columns.iter().any(|column| column.kind == Kind::Bytes);
    match keys[..] {
        [key] if has_bytes && table.columns[key].kind == Kind::Text => Some(key),
        _ => None,
    }
}
