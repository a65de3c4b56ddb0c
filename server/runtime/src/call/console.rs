//! Calls that an admin makes from a tool's page. They take the same road, gates included.

use std::{sync::Arc, time::Duration};

use aihummer_model::{AdminError, ConsoleOutcome};

use super::{CallOptions, Outcome};
use crate::{Caller, Runtime, User};

impl Runtime {
    pub async fn console_call(
        &self,
        user: &User,
        tool: &str,
        arguments: &str,
    ) -> Result<ConsoleOutcome, AdminError> {
        let arguments = serde_json::from_str(arguments).map_err(|error| {
            AdminError::invalid("arguments", format!("The arguments are not JSON: {error}."))
        })?;
        let (caller, snapshot) = (self.console_of(user).await?, self.snapshot().await?);
        // The admin may be the one to approve it, so the page must not hang on that.
        let gated = self
            .plan(&snapshot, &caller, tool, &arguments, CallOptions::default())
            .is_ok_and(|plan| plan.gated);
        let options = CallOptions { wait: gated.then_some(Duration::ZERO), ..CallOptions::default() };
        Ok(self.call_as(&caller, tool, arguments, options).await.into())
    }

    pub async fn console_result(&self, user: &User, id: &str) -> Result<ConsoleOutcome, AdminError> {
        let outcome = self.outcome(&*self.console_of(user).await?, id, Duration::ZERO).await;
        outcome.map(Into::into).map_err(|error| AdminError::NotFound(error.message))
    }

    async fn console_of(&self, user: &User) -> Result<Arc<Caller>, AdminError> {
        let caller = user
            .console_caller()
            .ok_or_else(|| AdminError::Forbidden("The console is for admins.".into()))?;
        self.snapshot().await?.renew(&caller).cloned().ok_or(AdminError::LoggedOut)
    }
}

impl From<Outcome> for ConsoleOutcome {
    fn from(outcome: Outcome) -> Self {
        Self {
            id: outcome.id,
            status: outcome.status,
            result: outcome.result.map(|result| format!("{result:#}")),
            error: outcome.error.map(|error| error.message),
        }
    }
}
