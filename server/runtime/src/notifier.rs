//! How approvers hear of a waiting call.

use async_trait::async_trait;

use crate::{Setting, Settings, Setup};

/// It holds none of the model's words, so it may leave an air-gapped network.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub call_id: String,
    pub agent: String,
    pub tool: String,
    /// Leads, through login, to the call.
    pub url: String,
    pub expires_at: i64,
}

#[async_trait]
pub trait Notifier: Send + Sync {
    fn channel(&self) -> &'static str;

    fn settings(&self) -> Vec<&'static Setting>;

    fn is_configured(&self, settings: &Settings) -> bool;

    /// The error is shown to approvers. A failed notice is sent again later.
    async fn send(&self, notice: &Notice, setup: &Setup) -> Result<(), String>;
}
