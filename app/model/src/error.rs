use serde::{Deserialize, Serialize};

/// Why a person's request was not carried out, in words for that person.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum AdminError {
    #[error("{message}")]
    Invalid { field: String, message: String },
    #[error("{0}")]
    NotFound(String),
    /// Someone else was first, or the thing is in a state that rules this out.
    #[error("{0}")]
    Conflict(String),
    #[error("Log in first.")]
    LoggedOut,
    #[error("{0}")]
    Forbidden(String),
    #[error("Too many attempts. Try again in {seconds} seconds.")]
    Throttled { seconds: i64 },
    /// The cause is in the log.
    #[error("{0}")]
    Unavailable(String),
}

impl AdminError {
    pub fn invalid(field: &str, message: impl Into<String>) -> Self {
        Self::Invalid { field: field.into(), message: message.into() }
    }
}
