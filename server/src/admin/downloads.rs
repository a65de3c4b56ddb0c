use aihummer_app::server::{Visit, activity_filter};
use aihummer_model::{ActivityEntry, ActivityFilter, AdminError};
use aihummer_runtime::{Actor, Runtime};
use aihummer_tools::defuse_formulas;
use axum::body::Body;
use axum::extract::{Path, RawQuery};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::{BoxError, Extension};
use futures::{StreamExt, stream};

use super::Refusal;
use crate::http::attachment_named;

/// The mark makes Excel read UTF-8.
const CSV_HEAD: &str = "\u{FEFF}time,kind,id,who,what,status,duration_ms,decided_by,input,output,error\n";
const CSV_BATCH: i64 = 500;

fn attachment(media_type: &str, name: &str, body: impl Into<Body>) -> Response {
    let disposition = attachment_named(name);
    ([(CONTENT_TYPE, media_type), (CONTENT_DISPOSITION, &disposition)], body.into()).into_response()
}

pub async fn skill(
    Extension(visit): Extension<Visit>,
    Path(slug): Path<String>,
) -> Result<Response, Refusal> {
    Ok(attachment("text/markdown; charset=utf-8", "SKILL.md", visit.runtime.export_skill(&slug).await?))
}

/// Only pictures that can hold no script are shown in place.
pub async fn approval_file(
    Extension(visit): Extension<Visit>,
    Path((call, file)): Path<(String, String)>,
) -> Result<Response, Refusal> {
    let by = Actor::User(visit.user.ok_or(AdminError::LoggedOut)?);
    let file = visit.runtime.approval_file(&by, &call, &file).await?;
    Ok(match file.media_type.as_str() {
        picture @ ("image/png" | "image/jpeg" | "image/webp" | "image/gif") => {
            ([(CONTENT_TYPE, picture)], file.bytes).into_response()
        }
        _ => attachment("application/octet-stream", &file.name, file.bytes),
    })
}

/// Everything that the filter matches, streamed a batch at a time.
pub async fn activity(
    Extension(visit): Extension<Visit>,
    RawQuery(query): RawQuery,
) -> Result<Response, Refusal> {
    let filter = ActivityFilter { before: None, ..activity_filter(&query.unwrap_or_default())? };
    let batches = stream::try_unfold(Some(filter), move |filter| batch(visit.runtime.clone(), filter));
    let lines = stream::iter([Ok(CSV_HEAD.into())]).chain(batches);
    Ok(attachment("text/csv; charset=utf-8", "activity.csv", Body::from_stream(lines)))
}

async fn batch(
    runtime: Runtime,
    filter: Option<ActivityFilter>,
) -> Result<Option<(Vec<u8>, Option<ActivityFilter>)>, BoxError> {
    let Some(filter) = filter else { return Ok(None) };
    let page = runtime.activity(&filter, CSV_BATCH).await?;
    let mut csv = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
    for entry in page.entries {
        csv.write_record(cells(entry).map(|cell| defuse_formulas(&cell).into_owned()))?;
    }
    Ok(Some((csv.into_inner()?, page.next.map(|next| ActivityFilter { before: Some(next), ..filter }))))
}

fn cells(entry: ActivityEntry) -> [String; 11] {
    let time = |at| jiff::Timestamp::from_millisecond(at).map(|at| format!("{at:.3}")).unwrap_or_default();
    let none = String::new;
    match entry {
        ActivityEntry::Call(call) => [
            time(call.at),
            "call".into(),
            call.id,
            call.agent,
            call.tool,
            call.status.to_string(),
            call.duration_micros
                .map(|micros| format!("{}.{:03}", micros / 1000, micros % 1000))
                .unwrap_or_default(),
            call.decided_by.unwrap_or_default(),
            call.arguments,
            call.result.unwrap_or_default(),
            call.error.unwrap_or_default(),
        ],
        ActivityEntry::Change(change) => [
            time(change.at),
            "change".into(),
            change.id,
            change.actor,
            change.action,
            none(),
            none(),
            none(),
            change.subject,
            change.detail,
            none(),
        ],
    }
}
