//! How a call ended, as its caller reads it.

use aihummer_model::{AdminError, CallStatus};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    CALL_RESULT, ToolError, ids::new_id, records::Secrets, sources::upstream_error, store::StoreError,
};

/// The refusals that a door tells apart.
pub mod codes {
    pub const UNKNOWN_TOOL: &str = "unknown_tool";
    pub const UNKNOWN_CALL: &str = "unknown_call";
    pub const INVALID_ARGUMENTS: &str = "invalid_arguments";
    pub const IDEMPOTENCY_CONFLICT: &str = "idempotency_conflict";
    pub const TOO_MANY_PENDING: &str = "too_many_pending";
    pub const TOO_MANY_RUNNING: &str = "too_many_running";
    pub const RATE_LIMITED: &str = "rate_limited";
    pub const UNAVAILABLE: &str = "unavailable";
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub id: String,
    pub status: CallStatus,
    pub result: Option<Value>,
    pub error: Option<CallError>,
    /// What to do next, when there is neither a result nor an error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallError {
    pub code: String,
    pub message: String,
}

/// An outcome before it has an id.
#[derive(Clone)]
pub(crate) struct Ending {
    pub(crate) status: CallStatus,
    pub(crate) result: Option<Value>,
    pub(crate) error: Option<CallError>,
}

impl Outcome {
    /// For a refusal that cannot be recorded.
    pub fn refused(error: CallError) -> Self {
        Ending::refused(error).of(new_id())
    }

    pub(super) fn open(id: &str, status: CallStatus) -> Self {
        let (status, state) = match status {
            CallStatus::Pending => (status, "Nothing has run yet: this call waits for a person's approval."),
            _ => (CallStatus::Running, "This call is still running."),
        };
        let note = format!("{state} Call {CALL_RESULT} with id \"{id}\" to wait for its outcome.");
        Self { id: id.into(), status, result: None, error: None, note: Some(note) }
    }
}

impl Ending {
    pub(crate) fn with_error(status: CallStatus, error: CallError) -> Self {
        Self { status, result: None, error: Some(error) }
    }

    /// An ending whose error code is its status.
    pub(crate) fn because(status: CallStatus, message: impl Into<String>) -> Self {
        Self::with_error(status, CallError::new(status.into(), message))
    }

    pub(crate) fn refused(error: CallError) -> Self {
        Self::with_error(CallStatus::Refused, error)
    }

    pub(crate) fn interrupted(cause: &str) -> Self {
        let advice =
            "Whether it took effect is unknown, and it will not be run again. Check before you repeat it.";
        Self::because(CallStatus::Interrupted, format!("{cause} {advice}"))
    }

    pub(crate) fn of(self, id: String) -> Outcome {
        Outcome { id, status: self.status, result: self.result, error: self.error, note: None }
    }
}

impl From<Result<Value, ToolError>> for Ending {
    fn from(result: Result<Value, ToolError>) -> Self {
        match result {
            Ok(result) => {
                let error = upstream_error(&result);
                let status = if error.is_some() { CallStatus::Failed } else { CallStatus::Done };
                Self { status, result: Some(result), error }
            }
            Err(ToolError::Interrupted(cause)) => Self::interrupted(&cause),
            Err(error @ ToolError::Failed { .. }) => Self::with_error(CallStatus::Failed, error.into()),
            Err(error) => Self::refused(error.into()),
        }
    }
}

impl CallError {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        let message = message.into();
        // Errors quote what they were given, which may be megabytes.
        Self { code: code.into(), message: crate::text::shorten(&message, 2000) }
    }

    /// As it is stored: an error may quote a credential that it was given.
    pub(crate) fn redacted(&self) -> Self {
        Self { code: self.code.clone(), message: Secrets::default().redact(&self.message).into() }
    }

    pub(crate) fn key_ended() -> Self {
        Self::new(
            "key_revoked",
            "The key that made this call was revoked or replaced, so the call did not run.",
        )
    }
}

impl From<ToolError> for CallError {
    fn from(error: ToolError) -> Self {
        let code = match error {
            ToolError::InvalidArguments(_) => codes::INVALID_ARGUMENTS,
            ToolError::Forbidden { code, .. } | ToolError::Failed { code, .. } => code,
            ToolError::Interrupted(_) => CallStatus::Interrupted.into(),
        };
        Self::new(code, error.to_string())
    }
}

impl From<AdminError> for CallError {
    fn from(error: AdminError) -> Self {
        Self::new(codes::UNAVAILABLE, format!("{error} Try again later."))
    }
}

impl From<StoreError> for CallError {
    fn from(error: StoreError) -> Self {
        AdminError::from(error).into()
    }
}
