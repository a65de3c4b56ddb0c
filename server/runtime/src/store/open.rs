//! Finding, connecting to and migrating the database.

use std::{
    fs::{self, File},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use sqlx::{
    AnyConnection, AnyPool, ConnectOptions, Connection, Executor,
    any::{AnyConnectOptions, AnyPoolOptions},
    migrate::{Migrate, Migrator},
    sqlite::SqliteConnectOptions,
};
use tokio::sync::mpsc;
use url::Url;

use super::{
    Store, StoreError,
    patience::{ANSWER_LIMIT, answered},
    sql,
    writer::Writer,
};
use crate::{Boot, OpenError};

pub(super) static MIGRATIONS: Migrator = sqlx::migrate!("../../migrations");

const SQLITE_FILE: &str = "aihummer.db";
const READERS: u32 = 6;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// All that differs between the two databases.
struct Dialect {
    on_connect: &'static str,
    begin: &'static str,
    can_disconnect: bool,
}

const SQLITE: Dialect = Dialect {
    on_connect: "PRAGMA busy_timeout = 10000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; \
                 PRAGMA temp_store = MEMORY",
    begin: "BEGIN IMMEDIATE; SAVEPOINT turn",
    can_disconnect: false,
};

const POSTGRES: Dialect = Dialect {
    // A frozen replica must not keep the write lock.
    on_connect: "SET idle_in_transaction_session_timeout = '10s'; SET lock_timeout = '15s'; \
                 SET client_min_messages = warning",
    begin: "BEGIN; LOCK TABLE changes IN EXCLUSIVE MODE; SAVEPOINT turn",
    can_disconnect: true,
};

/// A first connection, to a database that is not migrated yet.
pub(super) struct Database {
    pub(super) connection: AnyConnection,
    pub(super) label: String,
    pub(super) sqlite_file: Option<PathBuf>,
    /// While it is held, no other process starts on this SQLite.
    pub(super) lock: Option<File>,
    options: AnyConnectOptions,
    dialect: &'static Dialect,
}

impl Database {
    pub(super) async fn connect(boot: &Boot) -> Result<Self, OpenError> {
        sqlx::any::install_default_drivers();
        let (url, sqlite_file) = locate(boot)?;
        if !boot.may_create && sqlite_file.as_deref().is_some_and(|file| !file.exists()) {
            return Err(OpenError::NoDatabase(boot.data_dir.clone()));
        }
        let mut folder = fs::DirBuilder::new();
        folder.recursive(true).mode(0o700).create(&boot.data_dir).map_err(OpenError::io(&boot.data_dir))?;
        let (dialect, label) = match &sqlite_file {
            Some(file) => (&SQLITE, file.display().to_string()),
            None => (&POSTGRES, without_secrets(&url)),
        };
        let unreachable = |error: sqlx::Error| OpenError::Unreachable { label: label.clone(), error };
        let options = AnyConnectOptions::from_url(&url).map_err(unreachable)?.disable_statement_logging();

        let lock = sqlite_file.as_deref().map(create_and_lock).transpose()?;
        let limit = dialect.can_disconnect.then_some(ANSWER_LIMIT);
        let mut connection = answered(limit, options.connect()).await.map_err(unreachable)?;
        answered(limit, connection.execute(dialect.on_connect)).await.map_err(unreachable)?;
        Ok(Self { connection, label, sqlite_file, lock, options, dialect })
    }
}

impl Store {
    pub(crate) async fn open(boot: &Boot) -> Result<Self, OpenError> {
        let Database { mut connection, label, sqlite_file, lock, options, dialect } =
            Database::connect(boot).await?;
        migrate(&mut connection, sqlite_file.as_deref()).await?;
        connection.close().await.map_err(StoreError::from)?;
        drop(lock);

        let (turns, requests) = mpsc::unbounded_channel();
        let announced = Arc::default();
        let writer = Writer {
            pool: pool(&options, dialect, 1),
            begin: dialect.begin,
            requests,
            announced: Arc::clone(&announced),
        };
        tokio::spawn(writer.run());
        Ok(Self { readers: pool(&options, dialect, READERS), turns, announced, label, sqlite_file })
    }
}

fn locate(boot: &Boot) -> Result<(Url, Option<PathBuf>), OpenError> {
    let file = match boot.database_url.as_deref() {
        None => boot.data_dir.join(SQLITE_FILE),
        Some(url) if url.starts_with("postgres://") || url.starts_with("postgresql://") => {
            return Ok((url.parse().map_err(|_| OpenError::BadUrl)?, None));
        }
        Some(url) if url.starts_with("sqlite:") && !url.contains(":memory:") => {
            url.parse::<SqliteConnectOptions>().map_err(|_| OpenError::BadUrl)?.get_filename().into()
        }
        Some(_) => return Err(OpenError::BadUrl),
    };
    let file = std::path::absolute(&file).map_err(OpenError::io(&file))?;
    let escaped = Url::from_file_path(&file).map_err(|()| OpenError::BadUrl)?;
    let url = format!("sqlite://{}", escaped.path()).parse().map_err(|_| OpenError::BadUrl)?;
    Ok((url, Some(file)))
}

fn without_secrets(url: &Url) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("postgres://{}{port}{}", url.host_str().unwrap_or_default(), url.path())
}

/// sqlx's migration lock does nothing on SQLite. The file is made here to keep other users out of it.
fn create_and_lock(database: &Path) -> Result<File, OpenError> {
    let create = |path: &Path| {
        File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(path)
            .map_err(OpenError::io(path))
    };
    let lock = create(&database.with_added_extension("lock"))?;
    lock.lock().map_err(OpenError::io(database))?;
    if !database.exists() {
        create(database)?;
    }
    Ok(lock)
}

async fn migrate(connection: &mut AnyConnection, sqlite_file: Option<&Path>) -> Result<(), OpenError> {
    connection.lock().await?;
    connection.ensure_migrations_table(&MIGRATIONS.table_name).await?;
    let applied = connection.list_applied_migrations(&MIGRATIONS.table_name).await?;
    if applied.iter().any(|migration| !MIGRATIONS.version_exists(migration.version)) {
        return Err(OpenError::NewerDatabase);
    }
    if let (Some(file), Some(last)) = (sqlite_file, applied.last())
        && applied.len() < MIGRATIONS.iter().len()
    {
        let copy = file.with_added_extension(format!("v{}-{}.bak", last.version, crate::now()));
        File::options().write(true).create_new(true).mode(0o600).open(&copy).map_err(OpenError::io(&copy))?;
        sql("VACUUM INTO $1").bind(copy.display().to_string()).execute(connection).await?;
        tracing::info!(copy = %copy.display(), "copied the database before migrating it");
    }
    MIGRATIONS.run(&mut *connection).await?;
    Ok(connection.unlock().await?)
}

fn pool(options: &AnyConnectOptions, dialect: &'static Dialect, connections: u32) -> AnyPool {
    AnyPoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(CONNECT_TIMEOUT)
        .test_before_acquire(dialect.can_disconnect)
        .after_connect(|connection, _| {
            Box::pin(async { connection.execute(dialect.on_connect).await.map(drop) })
        })
        .connect_lazy_with(options.clone())
}
