//! Serves the admin UI: its pages and server functions, its event stream, downloads and static files.
//! All but the static files pass one guard.

mod assets;
mod downloads;
mod events;
mod guard;
mod pages;
mod sessions;
mod sources;
mod uploads;

use std::sync::Arc;

use aihummer_app::{Failure, SAVE_SOURCE};
use aihummer_library::Library;
use aihummer_model::AdminError;
use aihummer_runtime::Runtime;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};

use self::sessions::Sessions;

const MAX_BODY_BYTES: usize = 2 << 20;

#[derive(Clone)]
struct Admin {
    runtime: Runtime,
    library: Arc<Library>,
    sessions: Sessions,
}

pub fn router(runtime: Runtime, library: Arc<Library>) -> Router {
    pages::prepare();
    let sessions = Sessions::new(runtime.clone());
    let admin = Admin { runtime, library, sessions: sessions.clone() };
    Router::new()
        .route("/admin", get(pages::home))
        .route("/admin/", get(pages::home))
        .route("/admin/{*page}", get(pages::show).post(pages::submit))
        .route("/admin/api/{*function}", post(pages::call))
        .route("/admin/knowledge", get(pages::show).post(uploads::submit))
        .route("/admin/api/add_document", post(uploads::add_one))
        .route("/admin/sources", get(pages::show).post(sources::submit))
        .route("/admin/sources/{name}", get(pages::show).post(sources::submit))
        .route(SAVE_SOURCE, post(sources::save))
        .route("/admin/events", get(events::stream))
        .route("/admin/activity.csv", get(downloads::activity))
        .route("/admin/skills/{slug}/SKILL.md", get(downloads::skill))
        .route("/admin/approvals/{call}/files/{file}", get(downloads::approval_file))
        .layer(middleware::from_fn_with_state(admin.clone(), guard::admit))
        .layer(sessions.layer())
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .route("/", get(Redirect::to("/admin")))
        .route("/admin/assets/{name}", get(assets::serve))
        .layer(middleware::map_response(secure))
        .with_state(admin)
}

/// A response keeps what it has set itself: a page its script nonce, a static file its caching.
async fn secure(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'; sandbox"),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
        // With `no-referrer`, a form would send `Origin: null` and be refused.
        (header::REFERRER_POLICY, "same-origin"),
        (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// An error in the shape that server functions give it.
struct Refusal(Failure);

impl From<AdminError> for Refusal {
    fn from(error: AdminError) -> Self {
        Self(Failure(error))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (status_of(&self.0), Json(self.0)).into_response()
    }
}

fn status_of(failure: &Failure) -> StatusCode {
    StatusCode::from_u16(failure.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}
