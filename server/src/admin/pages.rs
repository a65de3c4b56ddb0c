//! Renders pages and runs server functions, for the wasm and for forms that are posted without it.

use aihummer_app::server::{Visit, after_login, session_failed, shell};
use aihummer_app::{FORM_FIELD, Failure, Opening, Outcome, Reply};
use aihummer_model::{AdminError, Role};
use axum::Extension;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::Request;
use axum::extract::rejection::BytesRejection;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use leptos::prelude::provide_context;
use leptos::server_fn::axum::server_fn_paths;
use url::form_urlencoded;

use super::{MAX_BODY_BYTES, Refusal, guard, status_of};

/// The session's entry for what a form said, until the page that it redirected to has shown it.
const SAID: &str = "said";

/// Starts Leptos's executor, which it does only as a part of listing routes.
pub fn prepare() {
    leptos_axum::generate_route_list(|| ());
}

pub async fn home(Extension(visit): Extension<Visit>) -> Result<Redirect, Refusal> {
    Ok(Redirect::to(match visit.user.map(|user| user.role) {
        Some(Role::Admin) if visit.runtime.agents().await?.is_empty() => "/admin/start",
        Some(Role::Admin) => "/admin/tools",
        _ => "/admin/approvals",
    }))
}

pub async fn show(Extension(visit): Extension<Visit>, request: Parts) -> Result<Response, Refusal> {
    if request.uri.path() == "/admin/login" && visit.user.is_some() {
        let mut query = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
        let next = query.find(|(name, _)| name == "next").map(|(_, next)| next).unwrap_or_default();
        return Ok(Redirect::to(after_login(&next)).into_response());
    }
    let said: Option<Vec<String>> = visit.session.get(SAID).await.map_err(session_failed)?;
    if said.is_some() {
        visit.session.remove_value(SAID).await.map_err(session_failed)?;
    }
    let posted = said.map(|said| (String::new(), Ok(Outcome::default().and(said))));
    render(visit, request, Opening { posted, ..Opening::default() }).await
}

pub async fn render(visit: Visit, request: Parts, mut opening: Opening) -> Result<Response, Refusal> {
    opening.now = aihummer_runtime::now();
    // An invitation is for someone else than whoever is logged in here.
    if visit.user.is_some() && !matches!(request.uri.path(), "/admin/join" | "/admin/login") {
        opening.status = Some(visit.status().await?);
    }
    let context = move || {
        provide_context(visit.clone());
        provide_context(opening.clone());
    };
    Ok(leptos_axum::render_app_async_with_context(context, shell)(Request::from_parts(
        request,
        Body::empty(),
    ))
    .await)
}

pub async fn call(
    Extension(visit): Extension<Visit>,
    request: Parts,
    body: Result<Bytes, BytesRejection>,
) -> Result<Response, Refusal> {
    let answer = run(&visit, request.uri.path(), body.map_err(too_large)?).await.map_err(Refusal)?;
    Ok(([(header::CONTENT_TYPE, "application/json")], answer).into_response())
}

pub async fn submit(
    Extension(visit): Extension<Visit>,
    request: Parts,
    body: Result<Bytes, BytesRejection>,
) -> Result<Response, Refusal> {
    let body = body.map_err(too_large)?;
    let typed: Vec<_> = form_urlencoded::parse(&body).into_owned().collect();
    let form =
        typed.iter().find(|(name, _)| name == FORM_FIELD).map(|(_, form)| form.clone()).unwrap_or_default();
    let function = form.split(' ').next().unwrap_or_default();
    guard::check(function, &visit)?;
    let reply = run(&visit, function, body).await.and_then(|answer| {
        serde_json::from_slice::<Outcome>(&answer)
            .map_err(|_| AdminError::invalid("", "This is not a form.").into())
    });
    answer(visit, request, form, typed, reply).await
}

/// The answer to a form that was posted without wasm.
pub async fn answer(
    visit: Visit,
    request: Parts,
    form: String,
    typed: Vec<(String, String)>,
    reply: Reply<Outcome>,
) -> Result<Response, Refusal> {
    match reply {
        Ok(Outcome { said, go, shown: None, .. }) => {
            if !said.is_empty() {
                visit.session.insert(SAID, said).await.map_err(session_failed)?;
            }
            let here = request.uri.path_and_query().map_or("/admin", |here| here.as_str());
            Ok(Redirect::to(go.as_deref().unwrap_or(here)).into_response())
        }
        // A key or a typed text must not be stored for a redirect, so the page is the answer.
        reply => {
            let status = reply.as_ref().err().map_or(StatusCode::OK, status_of);
            let typed = if reply.is_err() { typed } else { Vec::new() };
            let page =
                render(visit, request, Opening { posted: Some((form, reply)), typed, ..Opening::default() });
            Ok((status, page.await?).into_response())
        }
    }
}

fn too_large(_: BytesRejection) -> AdminError {
    AdminError::invalid("", format!("The request is cut off or larger than {} MiB.", MAX_BODY_BYTES >> 20))
}

/// Gives the function's answer as JSON. The function sees none of the request's headers, so that Leptos's own
/// handling of forms, which redirects to the Referer, stays out of it.
async fn run(visit: &Visit, function: &str, arguments: Bytes) -> Reply<Bytes> {
    let missing = || AdminError::NotFound("The server does not know this action. Reload the page.".into());
    let (path, _) = server_fn_paths().find(|(path, _)| *path == function).ok_or_else(missing)?;
    let request = Request::post(path).body(Body::from(arguments)).map_err(|_| missing())?;
    let visit = visit.clone();
    // A task of its own, so that a closed tab does not stop a change halfway.
    let response = tokio::spawn(async move {
        leptos_axum::handle_server_fns_with_context(move || provide_context(visit.clone()), request)
            .await
            .into_response()
    });
    let response = response.await.map_err(|_| Failure::no_answer())?;
    let succeeded = response.status().is_success();
    let answer = to_bytes(response.into_body(), usize::MAX).await.map_err(|_| Failure::no_answer())?;
    if succeeded {
        Ok(answer)
    } else {
        Err(serde_json::from_slice(&answer).unwrap_or_else(|_| Failure::no_answer()))
    }
}
