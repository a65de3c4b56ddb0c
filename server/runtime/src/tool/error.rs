use aihummer_model::AdminError;

use crate::codes;

/// Why a tool gave no result, in words that tell the model what to change. Log the cause instead of
/// quoting it if it could hold a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ToolError {
    /// `refused`, 422.
    #[error("{0}")]
    InvalidArguments(String),
    /// `refused`, 403: a guard said no, and nothing was done.
    #[error("{message}")]
    Forbidden { code: &'static str, message: String },
    /// `failed`, 502.
    #[error("{message}")]
    Failed { code: &'static str, message: String },
    /// `interrupted`, 502: a write was sent, and whether it took effect is unknown.
    #[error("{0}")]
    Interrupted(String),
}

impl From<AdminError> for ToolError {
    fn from(error: AdminError) -> Self {
        match error {
            AdminError::Invalid { message, .. } => Self::invalid(message),
            AdminError::Conflict(message) => Self::forbidden("conflict", message),
            _ => Self::failed(codes::UNAVAILABLE, error.to_string()),
        }
    }
}

impl ToolError {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::InvalidArguments(message.into())
    }

    pub fn forbidden(code: &'static str, message: impl Into<String>) -> Self {
        Self::Forbidden { code, message: message.into() }
    }

    pub fn failed(code: &'static str, message: impl Into<String>) -> Self {
        Self::Failed { code, message: message.into() }
    }

    pub(crate) fn reworded(mut self, reword: impl FnOnce(String) -> String) -> Self {
        let (Self::InvalidArguments(message)
        | Self::Forbidden { message, .. }
        | Self::Failed { message, .. }
        | Self::Interrupted(message)) = &mut self;
        *message = reword(std::mem::take(message));
        self
    }
}
