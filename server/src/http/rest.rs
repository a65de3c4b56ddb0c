//! The REST door.

use std::time::Duration;

use aihummer_runtime::{CallError, CallOptions, FileAccess, ListFormat, Outcome, Runtime, codes};
use axum::{
    Json,
    body::Body,
    extract::{Path, Query, State},
    http::{HeaderMap, Uri, header},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Agent, Refusal, body::read_for, refusal::answer};

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    /// Ours is the same.
    #[default]
    Anthropic,
    Openai,
}

#[derive(Deserialize)]
struct ListQuery {
    #[serde(default)]
    format: Format,
}

#[derive(Deserialize)]
struct WaitQuery {
    wait: Option<f64>,
}

#[derive(Deserialize)]
struct LinkQuery {
    expires: Option<i64>,
    signature: Option<String>,
}

pub(super) async fn list_tools(
    State(runtime): State<Runtime>,
    Agent(caller): Agent,
    uri: Uri,
) -> Result<Response, Refusal> {
    let ListQuery { format } = read_query(&uri)?;
    let format = match format {
        Format::Anthropic => ListFormat::Anthropic,
        Format::Openai => ListFormat::Openai,
    };
    let body = format.list(r#"{"tools":"#, runtime.snapshot().await?.tools_of(&caller), "}");
    Ok(([(header::CONTENT_TYPE, "application/json")], body).into_response())
}

pub(super) async fn call_tool(
    State(runtime): State<Runtime>,
    Agent(caller): Agent,
    Path(tool): Path<String>,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let request = async {
        let arguments = read_arguments(&read_for(Some(&tool), body).await?)?;
        let key = headers.get("idempotency-key").filter(|key| !key.is_empty());
        let idempotency_key = key.map(|key| key.as_bytes().escape_ascii().to_string());
        Ok((arguments, CallOptions { idempotency_key, wait: read_wait(&uri)?, ..CallOptions::default() }))
    };
    answer(match request.await {
        Ok((arguments, options)) => runtime.call_as(&caller, &tool, arguments, options).await,
        Err(Refusal(error)) => runtime.refuse(&caller, &tool, error).await,
    })
}

pub(super) async fn get_call(
    State(runtime): State<Runtime>,
    Agent(caller): Agent,
    Path(id): Path<String>,
    uri: Uri,
) -> Result<Json<Outcome>, Refusal> {
    runtime.outcome(&caller, &id, read_wait(&uri)?.unwrap_or_default()).await.map(Json).map_err(Refusal)
}

pub(super) async fn get_prompt(
    State(runtime): State<Runtime>,
    Agent(caller): Agent,
) -> Result<Json<Value>, Refusal> {
    Ok(Json(json!({ "prompt": runtime.snapshot().await?.prompt(&caller.id) })))
}

pub(super) async fn get_file(
    State(runtime): State<Runtime>,
    agent: Option<Agent>,
    Path(id): Path<String>,
    uri: Uri,
) -> Result<Response, Refusal> {
    let LinkQuery { expires, signature } = read_query(&uri)?;
    let access = match (&agent, expires.zip(signature.as_deref())) {
        (Some(Agent(caller)), _) => FileAccess::Owner(&caller.id),
        (None, Some((expires, signature))) => FileAccess::Link { expires, signature },
        (None, None) => return Err(Agent::missing()),
    };
    let file = runtime.file(&id, access).await?;
    let headers = [
        (header::CONTENT_TYPE, file.media_type.as_str()),
        (header::CONTENT_DISPOSITION, &attachment_named(&file.name)),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'"),
        (header::CACHE_CONTROL, "private, no-store"),
    ];
    Ok((headers, file.bytes).into_response())
}

/// A `Content-Disposition`.
pub fn attachment_named(name: &str) -> String {
    const ESCAPED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
    match percent_encoding::utf8_percent_encode(name, ESCAPED).to_string() {
        plain if plain == name => format!("attachment; filename=\"{name}\""),
        encoded => format!("attachment; filename*=UTF-8''{encoded}"),
    }
}

fn read_arguments(body: &[u8]) -> Result<Value, Refusal> {
    match body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii() {
        [] => Ok(Value::Null),
        json => serde_json::from_slice(json)
            .map_err(|error| invalid(format!("The body is not valid JSON: {error}."))),
    }
}

fn read_wait(uri: &Uri) -> Result<Option<Duration>, Refusal> {
    let WaitQuery { wait } = read_query(uri)?;
    wait.map(Duration::try_from_secs_f64)
        .transpose()
        .map_err(|_| invalid("`wait` expects seconds, 0 or more.".into()))
}

fn read_query<T: DeserializeOwned>(uri: &Uri) -> Result<T, Refusal> {
    Query::try_from_uri(uri).map(|Query(query)| query).map_err(|rejection| invalid(rejection.body_text()))
}

fn invalid(message: String) -> Refusal {
    Refusal(CallError::new(codes::INVALID_ARGUMENTS, message))
}
