//! What the pool asks of a connection, and the failures that all engines share.

use std::{fmt::Display, time::Duration};

use aihummer_egress::DialError;
use aihummer_runtime::ToolError;
use async_trait::async_trait;

use super::{dsn::Engine, guard::Query, rows::Rows};
use crate::web::{self, excerpt};

/// A row is held in memory whole.
pub(super) const MAX_ROW_BYTES: usize = 32 << 20;
/// The server's own timeout comes this much later. It matters only if the gateway dies first.
pub(super) const SERVER_GRACE: Duration = Duration::from_secs(2);
pub(super) const CONNECTION_LOST: &str = "connection_lost";
pub(super) const NO_TLS: &str =
    "it does not offer TLS; sslmode=disable in the DSN would send the password and the data in the clear";
const MAX_MESSAGE_CHARS: usize = 600;

#[async_trait]
pub(super) trait Session: Send {
    /// Fills `rows` until the result ends or they take no more.
    async fn run(&mut self, query: &Query, rows: Rows) -> Result<Rows, ToolError>;

    /// After a run that has returned: forgets all that it left behind. False if that failed.
    async fn reset(&mut self) -> bool;

    /// Stops whatever the server is still doing, and closes.
    async fn abort(self: Box<Self>);
}

/// Whether a database with these tables is a gateway's. Going by content also catches it under another host
/// name, behind a pooler, as a standby, and as a backup.
pub(super) const GATEWAY_TABLES: &str = "'installation', 'switched_off_tools', 'admin_changes'";

pub(super) fn own_database() -> ToolError {
    ToolError::forbidden(
        "own_database",
        "AIHUMMER_DB_QUERY_DSN names the gateway's own database, or a copy of it, which agents may not read. \
         An admin must set another.",
    )
}

pub(super) fn not_dialled(error: DialError) -> ToolError {
    match error {
        DialError::Refused(refusal) => web::refused(&refusal),
        error => unreachable(error),
    }
}

pub(super) fn unreachable(cause: impl Display) -> ToolError {
    let cause = excerpt(&cause.to_string(), MAX_MESSAGE_CHARS);
    let message =
        format!("The database cannot be opened: {cause}. An admin should check AIHUMMER_DB_QUERY_DSN.");
    ToolError::failed("unreachable", message)
}

pub(super) fn lost(cause: impl Display) -> ToolError {
    let cause = excerpt(&cause.to_string(), MAX_MESSAGE_CHARS);
    ToolError::failed(CONNECTION_LOST, format!("The connection to the database broke: {cause}."))
}

pub(super) fn row_too_large() -> ToolError {
    ToolError::invalid("A row or a value is too large to fetch. Select a part of it, such as with substr.")
}

/// Who can mend what the database has complained of.
pub(super) enum Fault {
    Query,
    Denied,
    Server,
}

impl Fault {
    pub fn told(self, engine: Engine, complaint: &str) -> ToolError {
        let complaint = excerpt(complaint, MAX_MESSAGE_CHARS);
        match self {
            Self::Query => ToolError::invalid(format!("{engine} rejected the query: {complaint}")),
            Self::Denied => {
                ToolError::forbidden("database_refused", format!("{engine} refused: {complaint}"))
            }
            Self::Server => ToolError::failed("database_failed", format!("{engine} failed: {complaint}")),
        }
    }
}
