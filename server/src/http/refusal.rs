//! Outcomes as HTTP answers.

use aihummer_model::{AdminError, CallStatus};
use aihummer_runtime::{CallError, Outcome, codes};
use axum::{
    Json,
    http::{StatusCode, header::WWW_AUTHENTICATE},
    response::{IntoResponse, Response},
};

pub(super) const UNAUTHORIZED: &str = "unauthorized";
pub(super) const TOO_LARGE: &str = "too_large";
pub(super) const NOT_FOUND: &str = "not_found";

/// A request that was turned away, answered in the shape of a refused call.
pub struct Refusal(pub CallError);

impl Refusal {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self(CallError::new(code, message))
    }
}

impl From<AdminError> for Refusal {
    fn from(error: AdminError) -> Self {
        match error {
            AdminError::NotFound(message) => Self::new(NOT_FOUND, message),
            AdminError::Forbidden(message) => Self::new("forbidden", message),
            error => Self(error.into()),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let challenge = (self.0.code == UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
        (challenge, answer(Outcome::refused(self.0))).into_response()
    }
}

pub(super) fn answer(outcome: Outcome) -> Response {
    let status = match outcome.status {
        CallStatus::Done => StatusCode::OK,
        CallStatus::Pending | CallStatus::Approved | CallStatus::Running => StatusCode::ACCEPTED,
        CallStatus::Denied => StatusCode::FORBIDDEN,
        CallStatus::Expired | CallStatus::Withdrawn => StatusCode::GONE,
        CallStatus::Failed | CallStatus::Interrupted => StatusCode::BAD_GATEWAY,
        CallStatus::Refused => match outcome.error.as_ref().map_or("", |error| &error.code) {
            UNAUTHORIZED => StatusCode::UNAUTHORIZED,
            NOT_FOUND | codes::UNKNOWN_TOOL | codes::UNKNOWN_CALL => StatusCode::NOT_FOUND,
            TOO_LARGE => StatusCode::PAYLOAD_TOO_LARGE,
            codes::INVALID_ARGUMENTS | codes::IDEMPOTENCY_CONFLICT => StatusCode::UNPROCESSABLE_ENTITY,
            codes::TOO_MANY_PENDING | codes::TOO_MANY_RUNNING | codes::RATE_LIMITED => {
                StatusCode::TOO_MANY_REQUESTS
            }
            codes::UNAVAILABLE => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::FORBIDDEN,
        },
    };
    (status, Json(outcome)).into_response()
}
