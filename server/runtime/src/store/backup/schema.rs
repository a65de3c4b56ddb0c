//! The tables that a set of migrations makes. They are read off a scratch SQLite, so a new table needs no word
//! here, and another program's tables in the same PostgreSQL are left alone.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;
use sqlx::{
    AnyConnection, Connection, Row,
    any::AnyRow,
    migrate::{Migrate, Migrator},
};

use super::{BackupError, Patience};
use crate::{
    OpenError,
    store::{Sql, open::MIGRATIONS, sql},
};

pub(super) struct Table {
    pub(super) name: String,
    pub(super) columns: Vec<Column>,
    parents: Vec<String>,
}

pub(super) struct Column {
    pub(super) name: String,
    pub(super) kind: Kind,
    pub(super) is_key: bool,
}

#[derive(Clone, Copy, PartialEq, strum::EnumString)]
pub(super) enum Kind {
    #[strum(serialize = "TEXT")]
    Text,
    #[strum(serialize = "BIGINT")]
    Number,
    #[strum(serialize = "BYTEA")]
    Bytes,
}

/// Empty for a database that was never migrated.
pub(super) async fn applied(db: &mut AnyConnection) -> Result<Vec<i64>, BackupError> {
    let patience = Patience::with(db);
    patience.wait(db.ensure_migrations_table(&MIGRATIONS.table_name)).await?;
    let applied = patience.wait(db.list_applied_migrations(&MIGRATIONS.table_name)).await?;
    let versions: Vec<i64> = applied.iter().map(|migration| migration.version).collect();
    if are_known(&versions) { Ok(versions) } else { Err(OpenError::NewerDatabase.into()) }
}

pub(super) fn are_known(versions: &[i64]) -> bool {
    versions.iter().all(|version| MIGRATIONS.version_exists(*version))
}

pub(super) async fn migrate_to(db: &mut AnyConnection, versions: &[i64]) -> Result<(), BackupError> {
    let chosen = MIGRATIONS.iter().filter(|migration| versions.contains(&migration.version));
    let migrator = Migrator::with_migrations(chosen.cloned().collect());
    Patience::with(db).lengthy().wait(migrator.run(db)).await
}

/// Each table comes after those that it refers to.
pub(super) async fn tables(versions: &[i64]) -> Result<Vec<Table>, BackupError> {
    let mut scratch = AnyConnection::connect("sqlite::memory:").await?;
    migrate_to(&mut scratch, versions).await?;
    let names = sql(
        "SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> $1 AND name NOT GLOB 'sqlite_*'",
    );
    let names: Vec<(String,)> = names.bind(&*MIGRATIONS.table_name).all(&mut scratch).await?;

    let mut waiting = Vec::new();
    for (name,) in names {
        let columns = sql("SELECT name, upper(type), pk FROM pragma_table_info($1) ORDER BY cid").bind(&name);
        let columns = columns.all(&mut scratch).await?.into_iter().map(Column::new).collect();
        let parents =
            sql(r#"SELECT "table" FROM pragma_foreign_key_list($1) WHERE "table" <> $1"#).bind(&name);
        let parents = parents.all(&mut scratch).await?.into_iter().map(|(parent,)| parent).collect();
        waiting.push(Table { name, columns, parents });
    }
    let mut tables: Vec<Table> = Vec::new();
    while !waiting.is_empty() {
        let is_placed = |name: &String| tables.iter().any(|table| table.name == *name);
        let next = waiting.iter().position(|table| table.parents.iter().all(is_placed));
        tables.push(waiting.remove(next.expect("no two tables refer to each other")));
    }
    Ok(tables)
}

impl Table {
    pub(super) fn column_list(&self) -> String {
        self.columns.iter().map(|column| format!("\"{}\"", column.name)).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn read(&self, row: &AnyRow) -> Result<Vec<Value>, sqlx::Error> {
        let read = |(at, column): (usize, &Column)| {
            Ok(match column.kind {
                Kind::Text => row.try_get::<Option<String>, _>(at)?.into(),
                Kind::Number => row.try_get::<Option<i64>, _>(at)?.into(),
                Kind::Bytes => row.try_get::<Option<&[u8]>, _>(at)?.map(|b| BASE64_STANDARD.encode(b)).into(),
            })
        };
        self.columns.iter().enumerate().map(read).collect()
    }

    /// Nothing, if the row does not fit this table.
    pub(super) fn bind(&self, insert: Sql, row: Vec<Value>) -> Option<Sql> {
        let insert = (row.len() == self.columns.len()).then_some(insert)?;
        self.columns.iter().zip(row).try_fold(insert, |insert, (column, value)| match (column.kind, value) {
            (Kind::Text, Value::Null) => Some(insert.bind(None::<String>)),
            (Kind::Text, Value::String(text)) => Some(insert.bind(text)),
            (Kind::Number, Value::Null) => Some(insert.bind(None::<i64>)),
            (Kind::Number, Value::Number(number)) => Some(insert.bind(number.as_i64()?)),
            (Kind::Bytes, Value::Null) => Some(insert.bind(None::<Vec<u8>>)),
            (Kind::Bytes, Value::String(text)) => Some(insert.bind(BASE64_STANDARD.decode(text).ok()?)),
            _ => None,
        })
    }
}

impl Column {
    fn new((name, kind, place_in_key): (String, String, i64)) -> Self {
        Self {
            name,
            kind: kind.parse().expect("columns are TEXT, BIGINT or BYTEA"),
            is_key: place_in_key > 0,
        }
    }
}
