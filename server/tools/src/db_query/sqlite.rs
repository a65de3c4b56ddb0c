//! SQLite, in this process. The file is opened read-only, and an authorizer keeps a query from reaching others.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use aihummer_runtime::{Setup, ToolError};
use async_trait::async_trait;
use rusqlite::{
    Connection, Error, ErrorCode, InterruptHandle, OpenFlags,
    config::DbConfig,
    hooks::{AuthAction, AuthContext, Authorization},
    limits::Limit,
    types::{Value, ValueRef},
};
use serde_json::Value as Json;
use tokio::sync::Mutex;

use super::{
    blocking,
    dsn::Engine,
    guard::{Query, is_forbidden},
    rows::Rows,
    session::{
        Fault, GATEWAY_TABLES, MAX_ROW_BYTES, Session, lost, own_database, row_too_large, unreachable,
    },
    sqlite_functions::{bound_slow_functions, size},
    values::{Cell, Shape, hex, text_or_hex},
};

const STEPS_BETWEEN_LOOKS: i32 = 1000;
/// Shared among the values that a query can hold at once, since they take the gateway's own memory.
const VALUES_BYTES: usize = 512 << 20;
/// A match takes up to its pattern's length times its text's, and cannot be stopped.
const MAX_PATTERN_BYTES: i32 = 256;
/// Shared among a query's matches, as those of one row are made with no look between them.
const MATCHED_BYTES: usize = 16 << 20;
const PRAGMAS_THAT_READ: [&str; 9] = [
    "table_info",
    "table_xinfo",
    "table_list",
    "index_list",
    "index_info",
    "index_xinfo",
    "foreign_key_list",
    // Full-text and R-tree tables ask for these.
    "data_version",
    "page_size",
];

pub(super) const TABLES: &str = r#"
    SELECT 'main' AS schema, name AS "table", type, NULL AS comment FROM sqlite_schema
    WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY 2"#;

pub(super) const COLUMNS: &str = r#"
    SELECT c.name AS "column", c.type, NOT c."notnull" AS nullable, c.pk > 0 AS primary_key,
           (SELECT k."table" || coalesce('.' || k."to", '') FROM pragma_foreign_key_list(?2) k
            WHERE k."from" = c.name) AS "references",
           NULL AS comment
    FROM pragma_table_xinfo(?2) c WHERE c.hidden <> 1 AND coalesce(?1, 'main') = 'main' ORDER BY c.cid"#;

pub(super) struct Sqlite {
    connection: Arc<Mutex<Connection>>,
    is_aborted: Arc<AtomicBool>,
    interrupt: InterruptHandle,
    file: PathBuf,
    opened: Option<Identity>,
}

/// Device and inode, which every link to a file shares.
type Identity = (u64, u64);

fn identity(file: &Path) -> Option<Identity> {
    fs::metadata(file).ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

pub(super) fn is_private(file: &Path, private_files: &[PathBuf]) -> bool {
    identity(file).is_some_and(|found| private_files.iter().any(|private| identity(private) == Some(found)))
}

pub(super) async fn open(file: &Path, setup: &Setup) -> Result<Sqlite, ToolError> {
    let (file, private_files) = (file.to_owned(), setup.private_files.clone());
    blocking(move || {
        if is_private(&file, &private_files) {
            return Err(own_database());
        }
        // Opening a pipe would never return.
        if !file.is_file() {
            return Err(unreachable("there is no such file, or the gateway's user cannot see it"));
        }
        let (opened, is_aborted) = (identity(&file), Arc::<AtomicBool>::default());
        let connection = confined(&file, is_aborted.clone()).map_err(not_opened)?;
        let is_gateways = format!("SELECT count(*) = 3 FROM sqlite_schema WHERE name IN ({GATEWAY_TABLES})");
        if connection.query_row(&is_gateways, [], |row| row.get::<_, bool>(0)).map_err(not_opened)? {
            return Err(own_database());
        }
        let interrupt = connection.get_interrupt_handle();
        Ok(Sqlite { connection: Arc::new(Mutex::new(connection)), is_aborted, interrupt, file, opened })
    })
    .await
}

fn confined(file: &Path, is_aborted: Arc<AtomicBool>) -> Result<Connection, Error> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(file, flags)?;
    connection.execute_batch("PRAGMA query_only = ON")?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    // Otherwise a misspelt "column" is taken for a string, and the answer is wrong with no error.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, MAX_PATTERN_BYTES)?;
    bound_slow_functions(&mut connection, &is_aborted)?;
    connection.authorizer(Some(authorize))?;
    connection.progress_handler(STEPS_BETWEEN_LOOKS, Some(move || is_aborted.load(Ordering::Relaxed)))?;
    Ok(connection)
}

fn authorize(context: AuthContext) -> Authorization {
    let is_allowed = match context.action {
        AuthAction::Select | AuthAction::Read { .. } | AuthAction::Recursive => true,
        AuthAction::Function { function_name } => !is_forbidden(function_name, Engine::Sqlite),
        AuthAction::Pragma { pragma_name, .. } => PRAGMAS_THAT_READ.contains(&pragma_name),
        // A virtual table prepares its writes when it is first read. None can run on this connection.
        AuthAction::Insert { .. } | AuthAction::Update { .. } | AuthAction::Delete { .. } => true,
        _ => false,
    };
    if is_allowed { Authorization::Allow } else { Authorization::Deny }
}

fn select(connection: &Connection, query: &Query, rows: &mut Rows) -> Result<(), Error> {
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_ROW_BYTES as i32)?;
    let mut statement = connection.prepare(&query.text)?;
    let width = statement.column_count();
    let values = width + query.text.matches([',', '(', '|']).count();
    let words = query.text.split(|letter: char| !letter.is_ascii_alphabetic() && letter != '_');
    let matches = words.filter(|word| ["like", "glob"].iter().any(|name| word.eq_ignore_ascii_case(name)));
    let longest = MATCHED_BYTES.checked_div(matches.count()).unwrap_or(MAX_ROW_BYTES);
    let longest = longest.min(VALUES_BYTES / values.max(1));
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, longest as i32)?;

    if query.params.iter().filter_map(Json::as_str).any(|text| text.parse::<f64>().is_ok()) {
        rows.warning = Some(
            "A number in params came as a string. SQLite compares it as a number only with a numeric column; \
             against a sum, a count or another expression, write CAST($1 AS NUMERIC).".into(),
        );
    }
    let declared = |column: &rusqlite::Column| column.decl_type().unwrap_or("any").to_lowercase();
    rows.start(statement.columns().map(|column| (column.name().into(), declared(&column))));
    let mut found = statement.query(rusqlite::params_from_iter(query.params.iter().map(param)))?;
    while let Some(row) = found.next()? {
        let values = (0..width).map(|at| row.get_ref(at)).collect::<Result<Vec<_>, _>>()?;
        if values.iter().map(size).sum::<usize>() > MAX_ROW_BYTES {
            return Err(Error::SqliteFailure(rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_TOOBIG), None));
        }
        if !rows.push(&values.into_iter().map(cell).collect::<Vec<_>>()) {
            break;
        }
    }
    Ok(())
}

#[async_trait]
impl Session for Sqlite {
    async fn run(&mut self, query: &Query, mut rows: Rows) -> Result<Rows, ToolError> {
        let connection = self.connection.clone().lock_owned().await;
        let (query, file, opened) = (query.clone(), self.file.clone(), self.opened);
        blocking(move || {
            if identity(&file) != opened {
                return Err(lost("its file has been replaced"));
            }
            select(&connection, &query, &mut rows).map(|()| rows).map_err(failure)
        })
        .await
    }

    /// The authorizer lets a query leave nothing behind.
    async fn reset(&mut self) -> bool {
        true
    }

    async fn abort(self: Box<Self>) {
        // The flag also stops a query that has yet to start. The interrupt is noticed sooner: at the next row.
        self.is_aborted.store(true, Ordering::Relaxed);
        self.interrupt.interrupt();
        drop(self.connection.lock().await);
    }
}

fn param(value: &Json) -> Value {
    match value {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Integer((*flag).into()),
        Json::Number(number) if number.is_f64() => number.as_f64().into(),
        Json::String(text) => Value::Text(text.clone()),
        other => other.as_i64().map_or_else(|| Value::Text(other.to_string()), Value::Integer),
    }
}

fn cell(value: ValueRef<'_>) -> Cell<'_> {
    Some(match value {
        ValueRef::Null => return None,
        ValueRef::Integer(number) => (&Shape::Integer, number.to_string().into()),
        ValueRef::Real(number) => (&Shape::Float, format!("{number:?}").into()),
        ValueRef::Text(bytes) => (&Shape::Text, text_or_hex(bytes)),
        ValueRef::Blob(bytes) => (&Shape::Text, hex(bytes).into()),
    })
}

/// SQLite's full message names the file.
fn not_opened(error: Error) -> ToolError {
    unreachable(match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase) => "the file is not a SQLite database".into(),
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly) => {
            "the gateway's user cannot read the file, or cannot make a -shm file beside it".into()
        }
        _ => error.to_string(),
    })
}

fn failure(error: Error) -> ToolError {
    let (code, complaint) = match error {
        Error::SqlInputError { error, msg, .. } => (Some(error.code), msg),
        error => (error.sqlite_error_code(), error.to_string()),
    };
    let fault = match code {
        Some(ErrorCode::TooBig) => return row_too_large(),
        _ if complaint.contains("pattern too complex") => {
            let rule =
                format!("A LIKE or GLOB pattern can have at most {MAX_PATTERN_BYTES} bytes. Use instr.");
            return ToolError::invalid(rule);
        }
        Some(ErrorCode::AuthorizationForStatementDenied | ErrorCode::ReadOnly) => Fault::Denied,
        None | Some(ErrorCode::Unknown | ErrorCode::TypeMismatch) => Fault::Query,
        Some(_) => Fault::Server,
    };
    fault.told(Engine::Sqlite, &complaint)
}
