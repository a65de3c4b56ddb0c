//! MySQL and MariaDB. A query is a prepared statement, which is never more than one, in a read-only transaction.

use std::{borrow::Cow, net::Ipv4Addr, time::Duration};

use aihummer_egress::{Egress, Who};
use aihummer_runtime::{Setup, ToolError};
use async_trait::async_trait;
use mysql_async::{
    Column, Conn, DriverError, Error, OptsBuilder, Params, Row, SslOpts, Value,
    consts::{ColumnFlags, ColumnType},
    prelude::Queryable,
};
use serde_json::Value as Json;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::{
    dsn::{Engine, Server},
    guard::{Kind, Query},
    rows::Rows,
    session::{
        Fault, MAX_ROW_BYTES, NO_TLS, SERVER_GRACE, Session, lost, not_dialled, row_too_large, unreachable,
    },
    tls,
    values::{Cell, Shape, hex, text_or_hex},
};
use crate::web::excerpt;

const BINARY_CHARSET: u16 = 63;

/// Under these, the server would read quotes and brackets otherwise than the guard does.
const OTHER_SYNTAXES: [&str; 8] =
    ["ANSI_QUOTES", "NO_BACKSLASH_ESCAPES", "ANSI", "DB2", "MAXDB", "MSSQL", "ORACLE", "POSTGRESQL"];

pub(super) const TABLES: &str = "
    SELECT table_schema AS `schema`, table_name AS `table`, IF(table_type = 'VIEW', 'view', 'table') AS type,
           IF(table_type = 'VIEW', NULL, NULLIF(table_comment, '')) AS comment
    FROM information_schema.tables WHERE table_schema = DATABASE() ORDER BY 2";

pub(super) const COLUMNS: &str = "
    SELECT c.column_name AS `column`, c.column_type AS type, c.is_nullable = 'YES' AS nullable,
           c.column_key = 'PRI' AS primary_key,
           (SELECT MIN(CONCAT(k.referenced_table_name, '.', k.referenced_column_name))
            FROM information_schema.key_column_usage k
            WHERE k.table_schema = c.table_schema AND k.table_name = c.table_name
              AND k.column_name = c.column_name) AS `references`,
           NULLIF(c.column_comment, '') AS comment
    FROM information_schema.columns c
    WHERE c.table_schema = COALESCE(?, DATABASE()) AND c.table_name = ? ORDER BY c.ordinal_position";

pub(super) struct Mysql {
    link: Link,
    /// Makes a fresh session ready for one query.
    begin: String,
    /// The `sql_select_limit` that the session has, and that the next one will start with.
    row_limit: u64,
    time_zone: String,
    server: Server,
    tls: Option<SslOpts>,
    egress: Egress,
}

/// The driver dials by itself, so it is led through a loopback port to a connection of the guard's. That way
/// the air gap can cut it, and dropping it does not first read the rest of an endless result.
struct Link {
    connection: Conn,
    _carrier: AbortOnDropHandle<std::io::Result<(u64, u64)>>,
}

impl Link {
    async fn open(server: &Server, tls: Option<SslOpts>, egress: &Egress) -> Result<Self, ToolError> {
        let mut outer = egress.dial(&server.target, Who::Tool).await.map_err(not_dialled)?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(unreachable)?;
        let port = listener.local_addr().map_err(unreachable)?.port();
        let carrier = AbortOnDropHandle::new(tokio::spawn(async move {
            let (mut inner, _) = listener.accept().await?;
            drop(listener);
            inner.set_nodelay(true)?;
            tokio::io::copy_bidirectional_with_sizes(&mut inner, &mut outer, 8 << 10, 64 << 10).await
        }));
        let options = OptsBuilder::default()
            .ip_or_hostname(Ipv4Addr::LOCALHOST.to_string())
            .tcp_port(port)
            .prefer_socket(false)
            .ssl_opts(tls)
            .user(Some(&server.user))
            .pass(server.password.as_ref())
            .db_name(Some(&server.database))
            .max_allowed_packet(Some(MAX_ROW_BYTES));
        let connection = Conn::new(options).await.map_err(not_opened)?;
        Ok(Self { connection, _carrier: carrier })
    }
}

pub(super) async fn connect(server: &Server, limit: Duration, setup: &Setup) -> Result<Mysql, ToolError> {
    let tls = tls::authorities(server, setup).await?.map(|authorities| {
        SslOpts::default()
            .with_disable_built_in_roots(true)
            .with_root_certs(authorities.iter().map(|authority| authority.to_vec().into()).collect())
            .with_danger_tls_hostname_override(Some(server.host.clone()))
    });
    let mut link = Link::open(server, tls.clone(), &setup.egress).await?;
    let about = "SELECT VERSION(), @@sql_mode, IF(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone)";
    let about: Option<Row> = link.connection.query_first(about).await.map_err(not_opened)?;
    let about = about.map(mysql_async::from_row_opt::<(String, String, String)>);
    let (version, modes, time_zone) =
        about.and_then(Result::ok).ok_or_else(|| unreachable("it does not answer as MySQL does"))?;

    let modes: Vec<&str> = modes.split(',').filter(|mode| !OTHER_SYNTAXES.contains(mode)).collect();
    let limit = limit + SERVER_GRACE;
    let timeout = match version.contains("MariaDB") {
        true => format!("max_statement_time = {}", limit.as_secs_f32()),
        false => format!("max_execution_time = {}", limit.as_millis()),
    };
    // By default, MySQL cuts GROUP_CONCAT at 1024 bytes with no error.
    let begin = format!(
        "SET NAMES utf8mb4, sql_mode = '{}', {timeout}, group_concat_max_len = {MAX_ROW_BYTES};
         START TRANSACTION READ ONLY",
        modes.join(",")
    );
    let (server, egress) = (server.clone(), setup.egress.clone());
    let mut session = Mysql { link, begin, row_limit: u64::MAX, time_zone, server, tls, egress };
    session.begin().await.map_err(not_opened)?;
    Ok(session)
}

impl Mysql {
    async fn begin(&mut self) -> Result<(), Error> {
        let begin = format!("SET sql_select_limit = {}; {}", self.row_limit, self.begin);
        self.link.connection.query_drop(begin).await
    }

    async fn select(&mut self, query: &Query, rows: &mut Rows) -> Result<(), Error> {
        let connection = &mut self.link.connection;
        // A limit would change the plan that EXPLAIN shows.
        let wanted =
            rows.wanted().filter(|_| query.kind != Kind::Explain).map_or(u64::MAX, |rows| rows as u64);
        if std::mem::replace(&mut self.row_limit, wanted) != wanted {
            connection.query_drop(format!("SET sql_select_limit = {wanted}")).await?;
        }
        let params = match query.params.is_empty() {
            true => Params::Empty,
            false => Params::Positional(query.params.iter().map(param).collect()),
        };
        let mut result = connection.exec_iter(query.text.as_str(), params).await?;
        let columns = result.columns_ref().to_vec();
        let (shapes, types): (Vec<Shape>, Vec<&str>) = columns.iter().map(describe).unzip();
        if types.contains(&"timestamp") {
            rows.time_zone = Some(self.time_zone.clone());
        }
        rows.start(columns.iter().zip(&types).map(|(column, of)| (column.name_str().into(), (*of).into())));
        while let Some(row) = result.next().await? {
            let cells: Vec<Cell> = (0..columns.len())
                .map(|at| Some((&shapes[at], text(row.as_ref(at)?, &columns[at], types[at])?)))
                .collect();
            if !rows.push(&cells) {
                return Ok(());
            }
        }
        // Where others fail, MySQL answers NULL or a guess, and only warns.
        if connection.get_warnings() > 0 && query.kind != Kind::Explain {
            let first: Option<Row> = connection.query_first("SHOW WARNINGS LIMIT 1").await?;
            let message = first.and_then(|warning| warning.get_opt::<String, _>(2)?.ok());
            rows.warning = message.map(|message| format!("MySQL warns: {}.", excerpt(&message, 300)));
        }
        Ok(())
    }
}

#[async_trait]
impl Session for Mysql {
    async fn run(&mut self, query: &Query, mut rows: Rows) -> Result<Rows, ToolError> {
        self.select(query, &mut rows).await.map(|()| rows).map_err(failure)
    }

    /// The next transaction is begun here, off the next call's time. It holds nothing until it reads.
    async fn reset(&mut self) -> bool {
        self.link.connection.reset().await.unwrap_or(false) && self.begin().await.is_ok()
    }

    async fn abort(self: Box<Self>) {
        // After a restart of the server, the id of a lost connection could be somebody else's.
        if self.link.connection.is_disconnected() {
            return;
        }
        if let Ok(mut other) = Link::open(&self.server, self.tls, &self.egress).await {
            let _ = other.connection.query_drop(format!("KILL {}", self.link.connection.id())).await;
            let _ = other.connection.disconnect().await;
        }
    }
}

fn param(value: &Json) -> Value {
    match value {
        Json::Null => Value::NULL,
        Json::Bool(flag) => Value::Int((*flag).into()),
        Json::Number(number) => (number.as_i64().map(Value::Int).or(number.as_u64().map(Value::UInt)))
            .or(number.as_f64().map(Value::Double))
            .unwrap_or(Value::NULL),
        Json::String(text) => Value::Bytes(text.clone().into()),
        json => Value::Bytes(json.to_string().into()),
    }
}

fn describe(column: &Column) -> (Shape, &'static str) {
    use ColumnType::*;
    match column.column_type() {
        MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG => (Shape::Integer, "int"),
        MYSQL_TYPE_LONGLONG => (Shape::Integer, "bigint"),
        MYSQL_TYPE_YEAR => (Shape::Integer, "year"),
        MYSQL_TYPE_BIT => (Shape::Integer, "bit"),
        MYSQL_TYPE_FLOAT => (Shape::Float, "float"),
        MYSQL_TYPE_DOUBLE => (Shape::Float, "double"),
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => (Shape::Text, "decimal"),
        MYSQL_TYPE_JSON => (Shape::Json, "json"),
        MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => (Shape::Text, "date"),
        MYSQL_TYPE_TIME | MYSQL_TYPE_TIME2 => (Shape::Text, "time"),
        MYSQL_TYPE_DATETIME | MYSQL_TYPE_DATETIME2 => (Shape::Text, "datetime"),
        MYSQL_TYPE_TIMESTAMP | MYSQL_TYPE_TIMESTAMP2 => (Shape::Text, "timestamp"),
        MYSQL_TYPE_NULL => (Shape::Text, "null"),
        _ if column.flags().contains(ColumnFlags::ENUM_FLAG) => (Shape::Text, "enum"),
        _ if column.character_set() == BINARY_CHARSET => (Shape::Text, "binary"),
        _ => (Shape::Text, "text"),
    }
}

/// As the server itself would write it. `None` is NULL.
fn text<'a>(value: &'a Value, column: &Column, of: &str) -> Option<Cow<'a, str>> {
    let fraction = |micros: u32| match usize::from(column.decimals()) {
        digits @ 1..=6 => format!(".{}", &format!("{micros:06}")[..digits]),
        _ if micros > 0 => format!(".{micros:06}"),
        _ => String::new(),
    };
    let written = match *value {
        Value::NULL => return None,
        Value::Bytes(ref bytes) if of == "bit" => {
            bytes.iter().fold(0, |all: u64, byte| all << 8 | u64::from(*byte)).to_string()
        }
        Value::Bytes(ref bytes) if of == "binary" => hex(bytes),
        Value::Bytes(ref bytes) => return Some(text_or_hex(bytes)),
        Value::Int(number) => number.to_string(),
        Value::UInt(number) => number.to_string(),
        Value::Float(number) => format!("{number:?}"),
        Value::Double(number) => format!("{number:?}"),
        Value::Date(year, month, day, ..) if of == "date" => format!("{year:04}-{month:02}-{day:02}"),
        Value::Date(year, month, day, hour, minute, second, micros) => {
            format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}{}", fraction(micros))
        }
        Value::Time(is_negative, days, hours, minute, second, micros) => {
            let (sign, hours) = (if is_negative { "-" } else { "" }, days * 24 + u32::from(hours));
            format!("{sign}{hours:02}:{minute:02}:{second:02}{}", fraction(micros))
        }
    };
    Some(written.into())
}

fn not_opened(error: Error) -> ToolError {
    match error {
        Error::Server(complaint) => unreachable(complaint.message),
        Error::Driver(DriverError::NoClientSslFlagFromServer) => unreachable(NO_TLS),
        error => tls::not_connected(&cause(&error)),
    }
}

fn failure(error: Error) -> ToolError {
    let complaint = match error {
        Error::Server(complaint) => complaint,
        error if cause(&error).contains("max_allowed_packet") => return row_too_large(),
        Error::Driver(error @ (DriverError::StmtParamsMismatch { .. } | DriverError::MixedParams)) => {
            return Fault::Query.told(Engine::Mysql, &error.to_string());
        }
        error => return lost(cause(&error)),
    };
    let fault = match (complaint.code, complaint.state.as_str()) {
        // Shut down, killed, or closed for idling.
        (1053 | 1927 | 4031, _) => return lost(complaint.message),
        (1044 | 1045 | 1142 | 1143 | 1227 | 1370, _) | (_, "25006") => Fault::Denied,
        (1021 | 1030 | 1037 | 1038 | 1041 | 1114 | 1205 | 1213 | 3024, _) | (_, "70100") => Fault::Server,
        _ => Fault::Query,
    };
    fault.told(Engine::Mysql, &complaint.message)
}

fn cause(error: &Error) -> String {
    error.to_string().replace("Input/output error: ", "")
}
