//! PostgreSQL. A query becomes a cursor in a read-only transaction: the extended protocol takes just one
//! statement and binds its parameters, and a plain `FETCH` gives any type as the server's own exact text.

mod wire;

use std::{error::Error as _, pin::pin, time::Duration};

use aihummer_runtime::{Setup, ToolError};
use async_trait::async_trait;
use futures::TryStreamExt;
use serde_json::json;
use tokio_postgres::{
    Client, Config, Error, NoTls, Row, SimpleQueryMessage, SimpleQueryRow,
    config::SslMode,
    types::{ToSql, Type},
};
use tokio_util::task::AbortOnDropHandle;

use self::wire::{Backlog, Dialer, Param, PlanLine};
use super::{
    dsn::{Engine, Server},
    guard::{Kind, Query, unknown_function},
    rows::Rows,
    session::{Fault, GATEWAY_TABLES, SERVER_GRACE, Session, lost, own_database, row_too_large, unreachable},
    values::{Cell, Shape},
};

/// Asked for along with the query, and held until their types are known. Two show that one row is all there is.
const FIRST_ROWS: usize = 2;
const ROWS_IN_A_FETCH: usize = 5000;

pub(super) const TABLES: &str = "
    SELECT n.nspname AS schema, c.relname AS table,
           CASE WHEN c.relkind IN ('v', 'm') THEN 'view' ELSE 'table' END AS type,
           obj_description(c.oid, 'pg_class') AS comment
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
      AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
      AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')
    ORDER BY 1, 2";

pub(super) const COLUMNS: &str = "
    SELECT a.attname AS column,
           format_type(a.atttypid, a.atttypmod) || coalesce((
               SELECT ' enum(' || string_agg(quote_literal(enumlabel), ',' ORDER BY enumsortorder) || ')'
               FROM pg_enum WHERE enumtypid = a.atttypid), '') AS type,
           NOT a.attnotnull AS nullable,
           EXISTS (SELECT FROM pg_constraint
                   WHERE conrelid = a.attrelid AND contype = 'p' AND a.attnum = ANY (conkey)) AS primary_key,
           (SELECT min(k.confrelid::regclass || '.' || f.attname)
            FROM pg_constraint k JOIN pg_attribute f
              ON f.attrelid = k.confrelid AND f.attnum = k.confkey[array_position(k.conkey, a.attnum)]
            WHERE k.conrelid = a.attrelid AND k.contype = 'f' AND k.conparentid = 0) AS references,
           col_description(a.attrelid, a.attnum) AS comment
    FROM pg_attribute a
    WHERE a.attrelid = to_regclass(concat_ws('.', quote_ident($1), quote_ident($2)))
      AND a.attnum > 0 AND NOT a.attisdropped AND has_column_privilege(a.attrelid, a.attnum, 'SELECT')
    ORDER BY a.attnum";

/// A function with side effects must be declared `VOLATILE`. Those that take `internal` (2281), such as the
/// methods of TABLESAMPLE, cannot be called from SQL.
const FIRST_VOLATILE: &str = "
    SELECT proname::text FROM pg_catalog.pg_proc
    WHERE proname = ANY ($1) AND provolatile = 'v' AND 2281 <> ALL (proargtypes)
      AND (proname = ANY ($2) OR pronargs > 0 AND pronargs - pronargdefaults <= 1)";

pub(super) struct Postgres {
    client: Client,
    backlog: Backlog,
    begin: String,
    dialer: Dialer,
    /// Ends with the session, even if the server never answers again.
    _driver: AbortOnDropHandle<Result<(), Error>>,
}

pub(super) async fn connect(server: &Server, limit: Duration, setup: &Setup) -> Result<Postgres, ToolError> {
    let mut config = Config::new();
    // TLS, if any, has been agreed by then.
    config
        .ssl_mode(SslMode::Disable)
        .user(&server.user)
        .dbname(&server.database)
        .application_name("aihummer");
    if let Some(password) = &server.password {
        config.password(password);
    }
    if let Some(options) = &server.options {
        config.options(options);
    }
    let backlog = Backlog::default();
    let dialer = Dialer::new(server, setup);
    let stream = backlog.watch(dialer.dial().await?);
    let not_opened = |error: Error| unreachable(cause(&error));
    let (client, driver) = config.connect_raw(stream, NoTls).await.map_err(not_opened)?;
    let driver = AbortOnDropHandle::new(tokio::spawn(driver));

    let gateway_schemas = format!(
        "SELECT FROM pg_catalog.pg_class WHERE relname IN ({GATEWAY_TABLES})
         GROUP BY relnamespace HAVING count(*) = 3"
    );
    if !client.query_typed(&gateway_schemas, &[]).await.map_err(not_opened)?.is_empty() {
        return Err(own_database());
    }
    // For each transaction, as a pooler in between keeps nothing longer. The guard counts on the first.
    let milliseconds = (limit + SERVER_GRACE).as_millis();
    let begin = format!(
        "BEGIN READ ONLY; SET LOCAL standard_conforming_strings = on; SET LOCAL DateStyle = ISO;
         SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex; SET LOCAL cursor_tuple_fraction = 1;
         SET LOCAL statement_timeout = {milliseconds};
         SET LOCAL idle_in_transaction_session_timeout = {milliseconds}"
    );
    Ok(Postgres { client, backlog, begin, dialer, _driver: driver })
}

impl Postgres {
    /// Gives the first of the query's functions that may have side effects.
    async fn begin(&self, query: &Query) -> Result<Option<String>, Error> {
        let look_up = async {
            if !may_call_functions(query) {
                return Ok(Vec::new());
            }
            // As the type `name`, a long one is cut short just as it is in the query.
            let (all, called) = (json!(&query.called | &query.dotted), json!(query.called));
            let names: [(&(dyn ToSql + Sync), Type); 2] =
                [(&Param(&all), Type::NAME_ARRAY), (&Param(&called), Type::NAME_ARRAY)];
            self.client.query_typed(FIRST_VOLATILE, &names).await
        };
        let (begun, volatile) = futures::join!(self.client.batch_execute(&self.begin), look_up);
        begun.and(volatile)?.first().map(|row| row.try_get(0)).transpose()
    }

    async fn send(&self, text: &str, query: &Query) -> Result<Vec<Row>, Error> {
        let params: Vec<_> = query.params.iter().map(|value| (Param(value), Type::UNKNOWN)).collect();
        self.client.query_typed_raw(text, params).await?.try_collect().await
    }

    async fn select(&self, query: &Query, rows: &mut Rows) -> Result<(), Error> {
        let declare = format!("DECLARE result NO SCROLL CURSOR FOR {}", query.text);
        let mut first: Vec<SimpleQueryRow> = Vec::new();
        let first_fetch = self.fetch(FIRST_ROWS, |row| {
            first.push(row);
            Ok(true)
        });
        // Sent together, in this order. Preparing a fetch tells the columns' types, which a plain one does not.
        let (declared, described, fetched) =
            futures::join!(self.send(&declare, query), self.client.prepare("FETCH result"), first_fetch);
        // The driver looks a type up after the fetch, and in vain if that has failed.
        let mut goes_on = declared.and(fetched)?;
        let described = described?;
        let columns = described.columns();
        rows.start(columns.iter().map(|column| (column.name().into(), wire::type_name(column.type_()))));
        let shapes: Vec<Shape> = columns.iter().map(|column| wire::shape(column.type_())).collect();

        for row in first {
            if !push(rows, &shapes, &row)? {
                return Ok(());
            }
        }
        while goes_on {
            let batch = rows.wanted().unwrap_or(ROWS_IN_A_FETCH);
            goes_on = self.fetch(batch, |row| push(rows, &shapes, &row)).await?;
        }
        Ok(())
    }

    /// True if all `count` rows came and were taken.
    async fn fetch(
        &self,
        count: usize,
        mut take: impl FnMut(SimpleQueryRow) -> Result<bool, Error> + Send,
    ) -> Result<bool, Error> {
        let mut messages = pin!(self.client.simple_query_raw(&format!("FETCH {count} result")).await?);
        let mut taken = 0;
        while let Some(message) = messages.try_next().await? {
            let SimpleQueryMessage::Row(row) = message else { continue };
            self.backlog.clear();
            if !take(row)? {
                return Ok(false);
            }
            taken += 1;
        }
        Ok(taken == count)
    }

    /// No cursor can hold an `EXPLAIN`.
    async fn explain(&self, query: &Query, rows: &mut Rows) -> Result<(), Error> {
        let lines = self.send(&query.text, query).await?;
        let of =
            lines.first().and_then(|line| line.columns().first()).map_or(&Type::TEXT, |plan| plan.type_());
        rows.start([("QUERY PLAN".into(), wire::type_name(of))].into_iter());
        let shape = wire::shape(of);
        for line in &lines {
            if !rows.push(&[Some((&shape, line.try_get::<_, PlanLine>(0)?.0.into()))]) {
                break;
            }
        }
        Ok(())
    }

    fn failure(&self, error: &Error) -> ToolError {
        let Some(complaint) = error.as_db_error() else {
            return if self.backlog.is_too_large() { row_too_large() } else { lost(cause(error)) };
        };
        let fault = match complaint.code().code() {
            "25006" | "42501" => Fault::Denied,
            "57P01" | "57P02" | "57P05" | "25P03" => return lost(complaint.message()),
            code => match code.get(..2) {
                Some("08" | "40" | "53" | "55" | "57" | "58" | "XX") => Fault::Server,
                _ => Fault::Query,
            },
        };
        let parts = [Some(complaint.message()), complaint.detail(), complaint.hint()];
        let parts: Vec<&str> = parts.into_iter().flatten().map(|part| part.trim_end_matches('.')).collect();
        fault.told(Engine::Postgres, &(parts.join(". ") + "."))
    }
}

#[async_trait]
impl Session for Postgres {
    async fn run(&mut self, query: &Query, mut rows: Rows) -> Result<Rows, ToolError> {
        self.backlog.clear();
        // No cursor is declared outside a transaction, so this need not wait to hear that one has begun.
        if query.kind != Kind::Explain && !may_call_functions(query) {
            let (begun, selected) =
                futures::join!(self.client.batch_execute(&self.begin), self.select(query, &mut rows));
            return begun.and(selected).map(|()| rows).map_err(|error| self.failure(&error));
        }
        if let Some(function) = self.begin(query).await.map_err(|error| self.failure(&error))? {
            return Err(unknown_function(&function));
        }
        let outcome = match query.kind {
            Kind::Explain => self.explain(query, &mut rows).await,
            Kind::Select | Kind::Columns => self.select(query, &mut rows).await,
        };
        outcome.map(|()| rows).map_err(|error| self.failure(&error))
    }

    /// A rollback undoes every `SET` that a view's function has made, but frees no session lock.
    async fn reset(&mut self) -> bool {
        self.client.batch_execute("ROLLBACK; SELECT pg_catalog.pg_advisory_unlock_all()").await.is_ok()
    }

    async fn abort(self: Box<Self>) {
        if let Ok(stream) = self.dialer.dial().await {
            let _ = self.client.cancel_token().cancel_query_raw(stream, NoTls).await;
        }
    }
}

fn may_call_functions(query: &Query) -> bool {
    !query.called.is_empty() || !query.dotted.is_empty()
}

fn push(rows: &mut Rows, shapes: &[Shape], row: &SimpleQueryRow) -> Result<bool, Error> {
    let cells =
        (shapes.iter().enumerate()).map(|(at, shape)| Ok(row.try_get(at)?.map(|text| (shape, text.into()))));
    Ok(rows.push(&cells.collect::<Result<Vec<Cell>, Error>>()?))
}

fn cause(error: &Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(complaint), _) => complaint.message().into(),
        (None, Some(source)) => format!("{error}: {source}"),
        (None, None) => error.to_string(),
    }
}
