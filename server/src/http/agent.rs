//! Identifying an agent by its key.

use std::sync::Arc;

use aihummer_runtime::{Caller, Runtime};
use axum::{
    extract::{FromRequestParts, OptionalFromRequestParts},
    http::{HeaderMap, header::AUTHORIZATION, request::Parts},
};

use super::{Refusal, refusal::UNAUTHORIZED};

/// As an `Option`, it lets a request with no key through, but not one with a wrong key.
#[derive(Clone)]
pub struct Agent(pub Arc<Caller>);

impl Agent {
    pub(super) fn missing() -> Refusal {
        Refusal::new(UNAUTHORIZED, "Send the agent's key in the header `Authorization: Bearer ah-…`.")
    }
}

pub(super) fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

impl FromRequestParts<Runtime> for Agent {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, runtime: &Runtime) -> Result<Self, Refusal> {
        let key = bearer_token(&parts.headers).ok_or_else(Self::missing)?;
        (runtime.identify(key).await?.map(Self))
            .ok_or_else(|| Refusal::new(UNAUTHORIZED, "This key is unknown, or was revoked or replaced."))
    }
}

impl OptionalFromRequestParts<Runtime> for Agent {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, runtime: &Runtime) -> Result<Option<Self>, Refusal> {
        if !parts.headers.contains_key(AUTHORIZATION) {
            return Ok(None);
        }
        <Self as FromRequestParts<Runtime>>::from_request_parts(parts, runtime).await.map(Some)
    }
}
