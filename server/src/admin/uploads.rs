//! Files for the knowledge base. They are too large for a server function's arguments.

use std::sync::LazyLock;

use aihummer_app::server::Visit;
use aihummer_app::{Opening, Outcome};
use aihummer_model::AdminError;
use aihummer_runtime::Actor;
use aihummer_tools::Importer;
use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, Query, Request};
use axum::http::{StatusCode, header, request::Parts};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures::{Stream, StreamExt};
use multer::{Constraints, Multipart, SizeLimit};
use serde::Deserialize;

use super::{Refusal, pages};

/// All the files of a form that is posted without wasm.
const MAX_FORM_MB: u64 = 256;

static IMPORTER: LazyLock<Importer> = LazyLock::new(Importer::default);

#[derive(Deserialize)]
pub struct Named {
    name: String,
}

/// The wasm sends one file a request, so that it can show progress.
pub async fn add_one(
    Extension(visit): Extension<Visit>,
    Query(Named { name }): Query<Named>,
    body: Body,
) -> Result<Json<Outcome>, Refusal> {
    Ok(Json(Outcome::default().and(add(&visit, &name, body.into_data_stream()).await?)))
}

/// A form of the Knowledge page, posted without wasm.
pub async fn submit(Extension(visit): Extension<Visit>, request: Request) -> Result<Response, Refusal> {
    let (request, body) = request.into_parts();
    let Some(boundary) = boundary(&request) else { return without_files(visit, request, body).await };

    let limit = Constraints::new().size_limit(SizeLimit::new().whole_stream(MAX_FORM_MB << 20));
    let mut form = Multipart::with_constraints(body.into_data_stream(), boundary, limit);
    let (mut said, mut refused) = (Vec::new(), Vec::new());
    let broken = || format!("The upload broke off, or is larger than {MAX_FORM_MB} MB in all.");
    while let Ok(Some(file)) = form.next_field().await.inspect_err(|_| refused.push(broken())) {
        let name = file.file_name().unwrap_or_default().to_owned();
        match add(&visit, &name, file).await {
            Ok(lines) => said.extend(lines),
            Err(cause) => refused.push(format!("{name} was not added. {cause}")),
        }
    }
    let (status, reply) = match refused.is_empty() {
        true => (StatusCode::OK, Ok(Outcome::default().and(said))),
        false => {
            (StatusCode::UNPROCESSABLE_ENTITY, Err(AdminError::invalid("file", refused.join("\n")).into()))
        }
    };
    let opening = Opening { posted: Some((String::new(), reply)), ..Opening::default() };
    Ok((status, pages::render(visit, request, opening).await?).into_response())
}

/// That of a multipart request.
pub fn boundary(request: &Parts) -> Option<String> {
    multer::parse_boundary(request.headers.get(header::CONTENT_TYPE)?.to_str().ok()?).ok()
}

/// An ordinary form, on a page that also has one with files.
pub async fn without_files(visit: Visit, request: Parts, body: Body) -> Result<Response, Refusal> {
    let body = Bytes::from_request(Request::from_parts(request.clone(), body), &()).await;
    pages::submit(Extension(visit), request, body).await
}

async fn add<E>(
    visit: &Visit,
    name: &str,
    mut chunks: impl Stream<Item = Result<Bytes, E>> + Unpin,
) -> Result<Vec<String>, AdminError> {
    let by = Actor::User(visit.user.clone().ok_or(AdminError::LoggedOut)?);
    let mut file = Vec::new();
    while file.len() <= Importer::MAX_BYTES
        && let Some(chunk) = chunks.next().await
    {
        file.extend_from_slice(&chunk.map_err(|_| AdminError::invalid("file", "The upload broke off."))?);
    }
    let added = IMPORTER.add(&visit.runtime, &by, name, &file).await?;
    Ok([added.sentence].into_iter().chain(added.effects).collect())
}
