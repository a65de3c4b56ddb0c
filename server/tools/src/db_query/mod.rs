//! `db_query`: read-only SQL on PostgreSQL, MySQL or MariaDB, and SQLite.

mod dsn;
mod guard;
mod mysql;
mod pool;
mod postgres;
mod rows;
mod session;
mod sqlite;
mod sqlite_functions;
mod tls;
mod values;

use std::{sync::Arc, time::Duration};

use aihummer_model::{Fact, Layout};
use aihummer_runtime::{
    Availability, CallContext, Explanation, Kind, Setting, Setup, Tool, ToolError, ToolSpec, TypedTool,
    network::{AIRGAPPED, CA_FILE},
    typed,
};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use self::{
    dsn::Dsn,
    guard::Query,
    pool::{Pool, Pools},
    rows::Room,
};

const GROUP: &str = "Databases";
const MAX_SQL_BYTES: usize = 100_000;
/// Longer SQL is parsed off the async threads.
const SHORT_SQL_BYTES: usize = 2000;
const LONGEST_TIMEOUT: Duration = Duration::from_secs(600);

static DSN: Setting = Setting {
    key: "AIHUMMER_DB_QUERY_DSN",
    title: "Database for queries",
    group: GROUP,
    help: "The database that db_query reads: postgres://user:password@host/name, \
           mysql://user:password@host/name or sqlite:///path/to/file.db.",
    help_ru: "База данных, которую читает db_query: postgres://user:password@host/name, \
              mysql://user:password@host/name или sqlite:///path/to/file.db.",
    kind: Kind::Custom(|typed| Dsn::parse(typed).map(|_| typed.into())),
    default: "",
    stored_only: true,
    secret: true,
};

static TIMEOUT: Setting = Setting {
    key: "AIHUMMER_DB_QUERY_TIMEOUT",
    title: "Time for one query",
    group: GROUP,
    help: "A query that takes longer is cancelled on the database server.",
    help_ru: "Запрос, который идёт дольше, отменяется на сервере базы данных.",
    kind: Kind::Duration { min: Duration::from_secs(1), max: LONGEST_TIMEOUT },
    default: "30s",
    stored_only: false,
    secret: false,
};

static MAX_ROWS: Setting = Setting {
    key: "AIHUMMER_DB_QUERY_MAX_ROWS",
    title: "Rows in one result",
    group: GROUP,
    help: "A result that is saved as a file is limited only by the file's size.",
    help_ru: "Результат, сохраняемый в файл, ограничен только размером файла.",
    kind: Kind::Number { min: 1, max: 100_000 },
    default: "1000",
    stored_only: false,
    secret: false,
};

static FUNCTIONS: Setting = Setting {
    key: "AIHUMMER_DB_QUERY_FUNCTIONS",
    title: "Further functions that queries may call",
    group: GROUP,
    help: "Names of the database's own functions that only read, comma-separated. Needed for MySQL's \
           stored functions and PostgreSQL's VOLATILE ones.",
    help_ru: "Имена собственных функций базы, которые только читают, через запятую. Нужно для хранимых \
              функций MySQL и VOLATILE-функций PostgreSQL.",
    kind: Kind::Text,
    default: "",
    stored_only: true,
    secret: false,
};

pub(crate) fn tool() -> Arc<dyn Tool> {
    typed(DbQuery::default())
}

#[derive(Default)]
struct DbQuery {
    pools: Pools,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// One SELECT or EXPLAIN in the database's dialect, or SHOW TABLES, or DESCRIBE and a table's name.
    sql: String,
    /// Values for the placeholders $1, $2 and so on. Numbers, booleans and null are taken as they are too.
    // Not every provider takes a schema whose items have no type.
    #[schemars(with = "Option<Vec<String>>")]
    params: Option<Vec<Value>>,
    /// Save all rows as a CSV file for another tool or a person, and show only the first few.
    save_csv: Option<bool>,
}

#[async_trait]
impl TypedTool for DbQuery {
    type Arguments = Arguments;

    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "db_query".into(),
            title: "Database query".into(),
            group: GROUP,
            description: "Run one read-only SQL query on the company's database. Start with SHOW TABLES, \
                          which also names the dialect (PostgreSQL, MySQL or SQLite), and DESCRIBE a table \
                          for its columns. Decimals and very large integers come as strings, to stay exact."
                .into(),
            description_ru: "Выполняет один читающий SQL-запрос в PostgreSQL, MySQL, MariaDB или SQLite. \
                             SHOW TABLES перечисляет таблицы, DESCRIBE — столбцы таблицы.",
            settings: vec![&DSN, &TIMEOUT, &MAX_ROWS, &FUNCTIONS, &CA_FILE],
            can_write: false,
            open_world: false,
            time_limit: LONGEST_TIMEOUT + Duration::from_secs(60),
        }
    }

    fn availability(&self, setup: &Setup) -> Availability {
        match Dsn::parse(setup.settings.text(&DSN)) {
            Err(_) => Availability::missing(
                "No database is set.",
                "Set AIHUMMER_DB_QUERY_DSN to a PostgreSQL, MySQL, MariaDB or SQLite database.",
                Some(&DSN),
            ),
            Ok(Dsn::Sqlite(file)) if sqlite::is_private(&file, &setup.private_files) => {
                Availability::missing(
                    "The DSN names the gateway's own database.",
                    "Set AIHUMMER_DB_QUERY_DSN to another one.",
                    Some(&DSN),
                )
            }
            Ok(dsn) if dsn.is_out_of_reach(&setup.egress) => Availability::air_gapped(
                "The database is at a public address.",
                "Set AIHUMMER_DB_QUERY_DSN to an internal one, or lift the air gap.",
                &AIRGAPPED,
            ),
            Ok(_) => Availability::On,
        }
    }

    fn validate(&self, arguments: &Arguments) -> Result<(), ToolError> {
        if arguments.sql.len() > MAX_SQL_BYTES {
            return Err(ToolError::invalid(format!("sql can have at most {MAX_SQL_BYTES} bytes.")));
        }
        match arguments.params.iter().flatten().any(values::has_lost_digits) {
            true => Err(ToolError::invalid(
                "A number in params is too long for JSON to keep exact. Give it as a string.",
            )),
            false => Ok(()),
        }
    }

    async fn explain(&self, arguments: &Arguments, context: &CallContext) -> Result<Explanation, ToolError> {
        let pool = self.pools.current(context.setup())?;
        read(&arguments.sql, arguments.params.clone(), &pool, context.setup()).await?;
        let database = pool.dsn.to_string();
        Ok(Explanation {
            sentence: format!("Run a read-only query on {}", pool.dsn.engine()),
            context: vec![Fact::new("Database", &database, Layout::Line)],
            target: database,
        })
    }

    async fn run(&self, arguments: Arguments, context: &CallContext) -> Result<Value, ToolError> {
        let pool = self.pools.current(context.setup())?;
        let query = read(&arguments.sql, arguments.params, &pool, context.setup()).await?;
        let room = Room {
            rows: context.settings().number(&MAX_ROWS) as usize,
            chars: context.max_chars(),
            file_bytes: (arguments.save_csv == Some(true)).then(|| context.max_file_bytes()),
        };
        let rows = pool.run(&query, room, context.setup()).await?;
        if query.kind == guard::Kind::Columns && rows.count() == 0 {
            return Err(ToolError::invalid(
                "There is no such table. SHOW TABLES lists those that you can read.",
            ));
        }
        rows.into_result(pool.dsn.engine(), context).await
    }

    async fn check(&self, setup: &Setup) -> Result<String, String> {
        let count_tables = async {
            let pool = self.pools.current(setup)?;
            let query = read("SHOW TABLES", None, &pool, setup).await?;
            let room = Room { rows: 100_000, chars: usize::MAX, file_bytes: None };
            let tables = pool.run(&query, room, setup).await?.count();
            Ok(format!("Connected to {}. Tables and views that it can read: {tables}.", pool.dsn))
        };
        count_tables.await.map_err(|error: ToolError| error.to_string())
    }
}

async fn read(sql: &str, params: Option<Vec<Value>>, pool: &Pool, setup: &Setup) -> Result<Query, ToolError> {
    let (engine, params) = (pool.dsn.engine(), params.unwrap_or_default());
    if sql.len() <= SHORT_SQL_BYTES {
        return guard::read(sql, params, engine, setup.settings.text(&FUNCTIONS));
    }
    let (sql, settings) = (sql.to_owned(), setup.settings.clone());
    blocking(move || guard::read(&sql, params, engine, settings.text(&FUNCTIONS))).await
}

/// A panic goes on in the caller, where the call path ends only this call.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
