//! The server's side of the pages: who is asking, and what only the server renders.

pub mod markdown;
mod shell;

use std::sync::Arc;

use aihummer_library::Library;
use aihummer_model::{ActivityFilter, AdminError, Role};
use aihummer_runtime::{Actor, Runtime, User};
use leptos::prelude::use_context;
pub use shell::shell;
use tower_sessions::Session;

use crate::{Reply, Status};

/// The session's entry that holds a `Login`.
pub const LOGIN: &str = "login";

/// One request, as the guard has admitted it.
#[derive(Clone)]
pub struct Visit {
    pub runtime: Runtime,
    pub library: Arc<Library>,
    pub session: Session,
    pub user: Option<Arc<User>>,
    pub client_address: String,
}

impl Visit {
    pub async fn status(&self) -> Result<Status, AdminError> {
        let user = self.user.clone().ok_or(AdminError::LoggedOut)?;
        Ok(Status {
            name: user.name.clone(),
            role: user.role,
            pending: self.runtime.pending_count(&Actor::User(user)).await?,
            air_gapped: self.runtime.air_gapped().await?,
            base_url: self.runtime.base_url(),
        })
    }

    /// The session gets a new id, so that one planted before the login is worth nothing.
    pub(crate) async fn log_in(&self, user: &User) -> Result<(), AdminError> {
        self.session.cycle_id().await.map_err(session_failed)?;
        self.session.insert(LOGIN, user.login()).await.map_err(session_failed)
    }
}

pub fn session_failed(cause: tower_sessions::session::Error) -> AdminError {
    tracing::error!(%cause, "the session store failed");
    AdminError::Unavailable("The login could not be read or saved. The server's log has the cause.".into())
}

pub fn admins_only() -> AdminError {
    AdminError::Forbidden("Only an admin may do this.".into())
}

/// Someone who is logged in.
pub(crate) struct Caller {
    pub runtime: Runtime,
    pub user: Arc<User>,
    pub by: Actor,
}

pub(crate) fn visit() -> Reply<Visit> {
    Ok(use_context().ok_or(AdminError::LoggedOut)?)
}

// A page that renders on the server calls its functions directly, so they check the role too.
pub(crate) fn user() -> Reply<Caller> {
    let Visit { runtime, user, .. } = visit()?;
    let user = user.ok_or(AdminError::LoggedOut)?;
    Ok(Caller { runtime, by: Actor::User(user.clone()), user })
}

pub(crate) fn admin() -> Reply<Caller> {
    Some(user()?).filter(|caller| caller.user.role == Role::Admin).ok_or_else(|| admins_only().into())
}

/// Where to go after logging in: `next` if it is one of our pages.
pub fn after_login(next: &str) -> &str {
    let ours = next.starts_with("/admin/") && next.bytes().all(|byte| byte.is_ascii_graphic());
    // A browser resolves dot segments and backslashes, which could lead out of /admin.
    let path = next.split('?').next().unwrap_or_default().to_ascii_lowercase();
    if ours && !["..", "%2e", "\\"].iter().any(|escape| path.contains(escape)) { next } else { "/admin" }
}

/// Browsers send a text area's line breaks as CRLF.
pub(crate) fn unix_lines(text: &str) -> String {
    text.replace("\r\n", "\n")
}

/// Reads the Activity page's query string, for the page and for its export.
pub fn activity_filter(query: &str) -> Result<ActivityFilter, AdminError> {
    const HOUR: i64 = 3_600_000;
    let mut filter = ActivityFilter::default();
    for (name, value) in url::form_urlencoded::parse(query.as_bytes()).filter(|(_, value)| !value.is_empty())
    {
        let unknown = || AdminError::invalid(&name, format!("“{value}” is not a valid value for “{name}”."));
        let midnight = || {
            let start = format!("{value}T00:00Z").parse::<jiff::Timestamp>();
            start.map(|start| start.as_millisecond()).map_err(|_| unknown())
        };
        match &*name {
            "kind" => filter.kind = Some(value.parse().map_err(|_| unknown())?),
            "status" => filter.status = Some(value.parse().map_err(|_| unknown())?),
            "agent" => filter.agent = Some(value.into()),
            "tool" => filter.tool = Some(value.into()),
            "before" => filter.before = Some(value.into()),
            "hours" => {
                let hours = i64::from(value.parse::<u16>().map_err(|_| unknown())?);
                filter.since = filter.since.max(Some(aihummer_runtime::now() - hours * HOUR));
            }
            "from" => filter.since = filter.since.max(Some(midnight()?)),
            "to" => filter.until = Some(midnight()? + 24 * HOUR),
            _ => {}
        }
    }
    Ok(filter)
}
