//! Who may ask for what. A path that is not named here is for admins only.

use std::net::SocketAddr;

use aihummer_app::Opening;
use aihummer_app::server::{LOGIN, Visit, admins_only, session_failed};
use aihummer_model::{AdminError, Role};
use aihummer_runtime::Login;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::Method;
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use tower_sessions::Session;

use super::{Admin, Refusal, pages};
use crate::http::Site;

const FOR_VISITORS: [&str; 3] = ["/admin/login", "/admin/join", "/admin/api/visitor/"];
const FOR_APPROVERS: [&str; 5] =
    ["/admin/approvals", "/admin/approvals/", "/admin/account", "/admin/events", "/admin/api/user/"];

pub fn check(path: &str, visit: &Visit) -> Result<(), AdminError> {
    let among = |paths: &[&str]| {
        paths.iter().any(|open| path == *open || (open.ends_with('/') && path.starts_with(open)))
    };
    let is_home = path.trim_end_matches('/') == "/admin";
    match visit.user.as_ref().map(|user| user.role) {
        _ if among(&FOR_VISITORS) => Ok(()),
        None => Err(AdminError::LoggedOut),
        Some(Role::Approver) if is_home || among(&FOR_APPROVERS) => Ok(()),
        Some(Role::Approver) => Err(admins_only()),
        Some(Role::Admin) => Ok(()),
    }
}

pub async fn admit(
    State(admin): State<Admin>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    session: Session,
    mut request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let user = match session.get::<Login>(LOGIN).await.map_err(session_failed)? {
        None => None,
        Some(login) => match admin.runtime.user_of(&login).await {
            Err(AdminError::LoggedOut) => None,
            user => Some(user?),
        },
    };
    let client_address = Site::client_address(&admin.runtime, peer, request.headers());
    let visit = Visit { runtime: admin.runtime, library: admin.library, session, user, client_address };

    let path = request.uri().path();
    let is_page = !path.starts_with("/admin/api/") && path != "/admin/events";
    match check(path, &visit) {
        Ok(()) => {
            request.extensions_mut().insert(visit);
            Ok(next.run(request).await)
        }
        Err(AdminError::LoggedOut) if is_page => Ok(to_login(&request)),
        Err(_) if is_page && request.method() == Method::GET => {
            pages::render(visit, request.into_parts().0, Opening { forbidden: true, ..Opening::default() })
                .await
        }
        Err(refusal) => Err(refusal.into()),
    }
}

fn to_login(request: &Request) -> Response {
    let here = request.uri().path_and_query().map_or("", |here| here.as_str());
    let next: String = url::form_urlencoded::byte_serialize(here.as_bytes()).collect();
    let query = if here == "/admin" { String::new() } else { format!("?next={next}") };
    Redirect::to(&format!("/admin/login{query}")).into_response()
}
