//! The two routes of devices. They take no agent's key.

use std::net::SocketAddr;

use aihummer_model::{AdminError, DeviceView};
use aihummer_runtime::{Runtime, codes};
use axum::{
    Json, Router,
    body::{Body, to_bytes},
    extract::{ConnectInfo, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::post,
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    Refusal, Site,
    agent::bearer_token,
    refusal::{TOO_LARGE, UNAUTHORIZED},
};

/// Anyone may send one, so it is small.
const MAX_BODY_BYTES: usize = 4096;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Redemption {
    code: String,
    #[serde(alias = "name")]
    device_name: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Validation {
    #[serde(alias = "token")]
    device_token: Option<String>,
}

pub fn router(runtime: Runtime) -> Router {
    Router::new()
        .route("/v1/pairing/redeem", post(redeem))
        .route("/v1/pairing/device/validate", post(validate))
        .with_state(runtime)
}

async fn redeem(
    State(runtime): State<Runtime>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    let Redemption { code, device_name } = read(body, r#"{"code": "…", "device_name": "…"}"#).await?;
    let address = Site::client_address(&runtime, peer, &headers);
    match runtime.redeem_pairing_code(&code, &device_name.unwrap_or_default(), &address).await {
        Ok(Some((device, token))) => {
            let paired = json!({ "device_token": token, "device": describe(device) });
            Ok(([(header::CACHE_CONTROL, "no-store")], Json(paired)).into_response())
        }
        Ok(None) => {
            Err(Refusal::new("invalid_code", "This code is wrong, used or expired. Ask for a new one."))
        }
        Err(error @ AdminError::Throttled { seconds }) => {
            let wait = [(header::RETRY_AFTER, seconds.to_string())];
            Ok((StatusCode::TOO_MANY_REQUESTS, wait, Refusal::new("throttled", error.to_string()))
                .into_response())
        }
        Err(AdminError::Invalid { message, .. }) => Err(Refusal::new(codes::INVALID_ARGUMENTS, message)),
        Err(error) => Err(error.into()),
    }
}

async fn validate(
    State(runtime): State<Runtime>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Value>, Refusal> {
    const SHAPE: &str = r#"{"device_token": "ahd-…"}"#;
    let Validation { device_token } = read(body, SHAPE).await?;
    let token = device_token.as_deref().or(bearer_token(&headers)).ok_or_else(|| {
        Refusal::new(UNAUTHORIZED, format!("Send {SHAPE}, or the header `Authorization: Bearer ahd-…`."))
    })?;
    let device = (runtime.validate_device(token.trim()).await?)
        .ok_or_else(|| Refusal::new(UNAUTHORIZED, "This device token is unknown, or was revoked."))?;
    Ok(Json(json!({ "valid": true, "device": describe(device) })))
}

fn describe(DeviceView { id, name, label, agent, paired_at, .. }: DeviceView) -> Value {
    let paired_at = jiff::Timestamp::from_second(paired_at / 1000).unwrap_or_default().to_string();
    json!({ "id": id, "name": name, "label": label, "agent": agent, "paired_at": paired_at })
}

async fn read<T: DeserializeOwned>(body: Body, shape: &str) -> Result<T, Refusal> {
    let body = (to_bytes(body, MAX_BODY_BYTES).await)
        .map_err(|_| Refusal::new(TOO_LARGE, format!("The body can have at most {MAX_BODY_BYTES} bytes.")))?;
    let json = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body).trim_ascii();
    serde_json::from_slice(if json.is_empty() { b"{}" } else { json }).map_err(|error| {
        Refusal::new(codes::INVALID_ARGUMENTS, format!("The body must be {shape}: {error}."))
    })
}
