//! Owning committed calls: claiming the approved ones, running each once, and committing how it ended.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use aihummer_model::CallStatus;

use super::{
    CallError, CallOptions, Ending, Plan, Request,
    heartbeat::HEARTBEAT_LAPSE,
    ledger::{Owned, topic},
    limits,
};
use crate::{
    Event, Runtime, Snapshot,
    ids::SECOND,
    now,
    store::{StoreError, sql},
};

/// An approved call is left this long to the server that took it, which may hold its browser page.
const FIRST_CHANCE: i64 = SECOND;
const RETRY: Duration = Duration::from_millis(500);

impl Runtime {
    pub(super) async fn own(self, call: Owned, work: impl Future<Output = Ending>) {
        let id = call.id.clone();
        let _beating = self.0.heartbeats.begin(&id);
        let mut ending = work.await;
        ending.error = ending.error.as_ref().map(CallError::redacted);
        let end = self.end_of(call, &ending);
        let kept = loop {
            match self.0.recorder.ledger.end(end.clone()).await {
                Ok(kept) => break kept,
                Err(error) => tracing::error!(call = id, %error, "cannot commit the outcome yet"),
            }
            tokio::time::sleep(RETRY).await;
        };
        if let Some(handover) = kept {
            end.report();
            if let Some(request) = handover {
                drop(request.send(ending.of(id.clone())));
            }
        }
        self.0.waiters.wake(&id);
    }

    pub(crate) async fn run_approved_calls(self) {
        let mut events = self.events();
        while !self.0.stopping.is_cancelled() {
            if let Err(error) = self.claim_approved().await {
                tracing::error!(%error, "cannot claim approved calls");
            }
            Event::Approvals.or_a_second(&mut events).await;
        }
    }

    async fn claim_approved(&self) -> Result<(), StoreError> {
        // An approval does not outlive the call's time to decide, as it might while no server is up.
        let approved: Vec<(String,)> =
            sql("SELECT id FROM calls WHERE status = 'approved' AND expires_at > $2
                                            AND (owner = $1 OR decided_at < $3)")
            .bind(&self.0.id)
            .bind_all([now(), now() - FIRST_CHANCE])
            .all(&mut *self.0.store.read().await?)
            .await?;
        let claims = approved.into_iter().map(|(id,)| async move {
            let mut tx = self.0.store.write().await?;
            let claimed = sql("UPDATE calls SET status = 'running', owner = $2, heartbeat_at = $3
                               WHERE id = $1 AND status = 'approved' RETURNING caller_id, agent, tool, sealed_request")
            .bind_all([&id, &self.0.id])
            .bind(now())
            .optional::<(String, String, String, String)>(&mut tx)
            .await?;
            let Some((caller_id, agent, tool, sealed)) = claimed else { return Ok(()) };
            tx.commit().await?;
            let work = self.clone().run_approved(id.clone(), tool.clone(), sealed);
            let call = Owned { id, caller_id, agent, tool, began: Instant::now() };
            self.0.running.spawn(self.clone().own(call, work));
            Ok(())
        });
        futures::future::join_all(claims).await.into_iter().collect()
    }

    async fn run_approved(self, id: String, tool: String, sealed: String) -> Ending {
        match async { self.recheck(&self.snapshot().await?, &id, &tool, &sealed).await }.await {
            Ok(plan) => limits::execute(plan.invocation, &plan.context).await,
            Err(error) => Ending::refused(error),
        }
    }

    /// Whether a held call is still what its approver saw, and may run.
    pub(crate) async fn is_as_shown(
        &self,
        snapshot: &Arc<Snapshot>,
        id: &str,
        tool: &str,
        sealed: &str,
    ) -> bool {
        self.recheck(snapshot, id, tool, sealed).await.is_ok()
    }

    async fn recheck(
        &self,
        snapshot: &Arc<Snapshot>,
        id: &str,
        tool: &str,
        sealed: &str,
    ) -> Result<Plan, CallError> {
        let request: Request = self.0.vault.unseal(id, sealed)?;
        let mut plan = self.plan_again(snapshot, tool, &request)?;
        plan.context.recheck = true;
        let changed = |what: &str| {
            let message =
                format!("The call was approved, but did not run: {what} Send it again to ask anew.");
            CallError::new("changed", message)
        };
        let explanation = plan.explain().await.map_err(|error| changed(&error.to_string()))?;
        if plan.binding(&explanation) != request.binding {
            return Err(changed("what the approver saw has changed since."));
        }
        plan.context.recheck = false;
        Ok(plan)
    }

    fn plan_again(&self, snapshot: &Arc<Snapshot>, tool: &str, request: &Request) -> Result<Plan, CallError> {
        let caller = snapshot.callers.get(&request.credential).ok_or_else(CallError::key_ended)?;
        self.plan(snapshot, caller, tool, &request.arguments, CallOptions::default())
    }

    /// Why the policy would refuse this held call now, if it would.
    pub(crate) fn obstacle(&self, snapshot: &Arc<Snapshot>, tool: &str, request: &Request) -> Option<String> {
        self.plan_again(snapshot, tool, request).err().map(|error| error.message)
    }

    /// Ends the calls that nobody decided in time, and those whose owner has gone.
    pub(crate) async fn end_abandoned_calls(&self) -> Result<(), StoreError> {
        let mut db = self.0.store.read().await?;
        let expired: Vec<(String,)> =
            sql("SELECT id FROM calls WHERE status IN ('pending', 'approved') AND expires_at <= $1")
                .bind(now())
                .all(&mut db)
                .await?;
        let lapsed = now() - HEARTBEAT_LAPSE;
        let orphans: Vec<(String, Option<i64>)> =
            sql("SELECT id, expires_at FROM calls WHERE status = 'running' AND heartbeat_at < $1")
                .bind(lapsed)
                .all(&mut db)
                .await?;
        drop(db);
        if expired.is_empty() && orphans.is_empty() {
            return Ok(());
        }

        let mut tx = self.0.store.write().await?;
        for (id,) in expired {
            let ending = Ending::because(
                CallStatus::Expired,
                "It was not approved and started in time, so it never ran.",
            );
            Self::end_unstarted(&mut tx, &id, ending).await?;
        }
        for (id, expires_at) in orphans {
            let ended = sql("UPDATE calls SET status = 'interrupted', error_code = 'interrupted', error = $2, ended_at = $3
                 WHERE id = $1 AND ended_at IS NULL AND heartbeat_at < $4 RETURNING id, agent, tool")
            .bind(&id)
            .bind(Ending::interrupted("The server stopped while this call was running.").error.map(|error| error.message))
            .bind_all([now(), lapsed])
            .all(&mut tx)
            .await?;
            tx.report_ended(ended, CallStatus::Interrupted);
            tx.announce(topic(expires_at), &id);
        }
        tx.commit().await
    }
}
