//! The stream to PostgreSQL, and the forms in which values cross it.

use std::{
    error::Error,
    io,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    task::{Context, Poll, ready},
};

use aihummer_egress::{Egress, Who};
use aihummer_runtime::{Setup, ToolError};
use bytes::BytesMut;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio_postgres::types::{Format, FromSql, IsNull, Kind, ToSql, Type, to_sql_checked};

use crate::db_query::{
    dsn::Server,
    session::{MAX_ROW_BYTES, NO_TLS, not_dialled, unreachable},
    values::Shape,
};

const TLS_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Makes connections to one server: the session's, and later one to cancel its query.
pub(super) struct Dialer {
    server: Server,
    egress: Egress,
}

impl Dialer {
    pub fn new(server: &Server, setup: &Setup) -> Self {
        Self { server: server.clone(), egress: setup.egress.clone() }
    }

    pub async fn dial(&self) -> Result<Box<dyn Stream>, ToolError> {
        let mut plain = self.egress.dial(&self.server.target, Who::Tool).await.map_err(not_dialled)?;
        if !self.server.tls {
            return Ok(Box::new(plain));
        }
        plain.write_all(&TLS_REQUEST).await.map_err(unreachable)?;
        if plain.read_u8().await.map_err(unreachable)? != b'S' {
            return Err(unreachable(NO_TLS));
        }
        let secured = self.egress.start_tls(&self.server.target, plain).await.map_err(not_dialled)?;
        Ok(Box::new(secured))
    }
}

/// The bytes that have come since a row was last taken. The driver would gather a row of any size.
#[derive(Clone, Default)]
pub(super) struct Backlog(Arc<AtomicUsize>);

impl Backlog {
    pub fn clear(&self) {
        self.0.store(0, Ordering::Relaxed);
    }

    pub fn is_too_large(&self) -> bool {
        self.0.load(Ordering::Relaxed) > MAX_ROW_BYTES
    }

    /// The stream, which breaks once the backlog is too large.
    pub fn watch(&self, stream: Box<dyn Stream>) -> impl Stream + use<> {
        let (reader, writer) = tokio::io::split(stream);
        tokio::io::join(Watched(reader, self.clone()), writer)
    }
}

struct Watched<R>(R, Backlog);

impl<R: AsyncRead + Unpin> AsyncRead for Watched<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.0).poll_read(context, buffer))?;
        self.1.0.fetch_add(buffer.filled().len() - before, Ordering::Relaxed);
        // Afterwards, as one read can bring many megabytes.
        if self.1.is_too_large() {
            buffer.set_filled(before);
            return Poll::Ready(Err(io::Error::other("the answer is too large")));
        }
        Poll::Ready(Ok(()))
    }
}

/// A parameter goes as text, which the server reads as whatever type its place calls for.
#[derive(Debug)]
pub(super) struct Param<'a>(pub &'a Value);

impl ToSql for Param<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        out.extend_from_slice(literal(self.0).as_bytes());
        Ok(if self.0.is_null() { IsNull::Yes } else { IsNull::No })
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

fn literal(value: &Value) -> String {
    let element = |item: &Value| match item {
        Value::Null => "NULL".into(),
        Value::Array(_) => literal(item),
        _ => format!("\"{}\"", literal(item).replace('\\', "\\\\").replace('"', "\\\"")),
    };
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("{{{}}}", items.iter().map(element).collect::<Vec<_>>().join(",")),
        other => other.to_string(),
    }
}

/// A line of `EXPLAIN`, whose text, JSON and XML are all sent as text.
pub(super) struct PlanLine<'a>(pub &'a str);

impl<'a> FromSql<'a> for PlanLine<'a> {
    fn from_sql(_: &Type, raw: &'a [u8]) -> Result<Self, Box<dyn Error + Sync + Send>> {
        Ok(Self(str::from_utf8(raw)?))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

pub(super) fn shape(of: &Type) -> Shape {
    match (of.kind(), of) {
        (Kind::Domain(base), _) => shape(base),
        // Boxes alone are not set apart by commas.
        (Kind::Array(element), _) if *element != Type::BOX => Shape::Array(Box::new(shape(element))),
        (_, &Type::INT2 | &Type::INT4 | &Type::INT8 | &Type::OID) => Shape::Integer,
        (_, &Type::FLOAT4 | &Type::FLOAT8) => Shape::Float,
        (_, &Type::BOOL) => Shape::Boolean,
        (_, &Type::JSON | &Type::JSONB) => Shape::Json,
        _ => Shape::Text,
    }
}

pub(super) fn type_name(of: &Type) -> String {
    match of.kind() {
        Kind::Array(element) => format!("{}[]", element.name()),
        _ => of.name().into(),
    }
}
