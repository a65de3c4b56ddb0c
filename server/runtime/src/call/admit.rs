//! Committing a gated or writing call before anything else happens, unless it repeats one.

use std::sync::Arc;

use aihummer_model::{CallStatus, Fact};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    CallError, Ending, Outcome, Plan, codes, joined,
    ledger::Start,
    limits,
    repeat::{find_repeated, fingerprint},
};
use crate::{
    CallContext, Explanation, Runtime, ToolError,
    files::keep_for_call,
    ids::{digest, millis},
    now,
    records::{self, Begun},
    settings::builtin::{APPROVAL_MAX_PENDING, APPROVAL_TTL},
    store::{StoreError, Topic, Tx, sql},
    text::shorten,
};

const MAX_SENTENCE_CHARS: usize = 200;

/// What an approver is asked, and all that will run. It is kept sealed, as it may hold credentials.
#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub(crate) arguments: Value,
    pub(crate) context: Vec<Fact>,
    pub(crate) credential: String,
    /// Of the tool's definition and target, as they stood.
    pub(super) binding: String,
}

impl Plan {
    pub(super) async fn explain(&self) -> Result<Explanation, ToolError> {
        limits::confine(self.invocation.explain(&self.context), false, &self.context).await
    }

    pub(super) fn binding(&self, explanation: &Explanation) -> String {
        let tool = &self.context.tool;
        digest(
            serde_json::json!([tool.spec().description, tool.input_schema(), explanation.target]).to_string(),
        )
    }
}

impl Runtime {
    pub(super) async fn commit_and_wait(&self, begun: Begun, plan: Plan, arguments: Value) -> Outcome {
        let (context, wait) = (&plan.context, plan.wait());
        let status = if plan.gated { CallStatus::Pending } else { CallStatus::Running };
        let (caller, tag) = (context.caller.clone(), context.options.request_tag.clone());
        // Before the commit, so that no change is missed and nothing need be read back.
        let registration = self.register_wait(&caller, &begun.id, tag.as_deref());

        // In a task, so that a dropped request cannot part the commit from the start of the run.
        let runtime = self.clone();
        let admitted = self.0.running.spawn(async move {
            let options = &plan.context.options;
            let start = Arc::new(Start {
                fingerprint: if options.is_step { begun.id.clone() } else { fingerprint(&begun, &arguments) },
                key: options.idempotency_key.clone(),
                allowed_by: plan.allowed_by.clone(),
                begun,
            });
            let repeated = match plan.gated {
                true => Box::pin(runtime.ask(&start, &plan, arguments)).await,
                false => runtime.0.recorder.ledger.start(start.clone()).await,
            };
            match repeated {
                Ok(None) if !plan.gated => {
                    let work = async move { limits::execute(plan.invocation, &plan.context).await };
                    runtime.0.running.spawn(runtime.clone().own((&start.begun).into(), work));
                    Ok(None)
                }
                Ok(repeated) => Ok(repeated),
                Err(error) => {
                    Err(Box::new(runtime.record(start.begun.clone(), Ending::refused(error)).await))
                }
            }
        });
        match joined(admitted).await {
            Ok(None) => self.wait_from(&caller, registration, status, wait).await,
            Ok(Some(earlier)) => self.wait_for(&caller, &earlier, wait, tag.as_deref()).await,
            Err(refusal) => *refusal,
        }
    }

    /// Commits a gated call as pending, or gives the id of the call that it repeats.
    async fn ask(&self, start: &Start, plan: &Plan, arguments: Value) -> Result<Option<String>, CallError> {
        // Its error counts only for a new call: what a repeat names may be gone because the first one ran.
        let explanation = plan.explain().await;
        let Start { begun, fingerprint, key, .. } = start;
        let mut tx = self.0.store.write().await?;
        let repeated = find_repeated(&mut tx, &begun.caller_id, fingerprint, key.as_deref()).await??;
        if repeated.is_none() {
            let explanation = explanation?;
            require_room(&mut tx, &plan.context).await?;
            self.insert_running(&mut tx, &[start]).await?;
            self.hold(&mut tx, &begun.id, fingerprint, plan, explanation, arguments).await?;
        }
        tx.commit().await?;
        Ok(repeated)
    }

    pub(super) async fn commit_running(&self, begun: Begun, fingerprint: String) -> Result<(), StoreError> {
        let mut tx = self.0.store.write().await?;
        self.insert_running(&mut tx, &[&Start { begun, fingerprint, key: None, allowed_by: None }]).await?;
        tx.commit().await
    }

    /// Turns the call just inserted into one that waits for a person.
    async fn hold(
        &self,
        tx: &mut Tx,
        id: &str,
        fingerprint: &str,
        plan: &Plan,
        explanation: Explanation,
        arguments: Value,
    ) -> Result<(), StoreError> {
        let settings = plan.context.settings();
        let sentence = shorten(&settings.secrets.redact(&explanation.sentence), MAX_SENTENCE_CHARS);
        keep_for_call(tx, id, &explanation.context).await?;
        let request = Request {
            arguments,
            binding: plan.binding(&explanation),
            context: explanation.context,
            credential: plan.context.caller.credential.clone(),
        };
        let sealed = self.0.vault.seal(id, &request);
        let size = sealed.len() as i64;
        sql("UPDATE calls SET status = 'pending', heartbeat_at = NULL, sentence = $2,
                 sealed_request = $3, expires_at = $5, size = size + $6,
                 repeat_of = (SELECT MAX(id) FROM calls WHERE fingerprint = $4 AND expires_at IS NOT NULL)
             WHERE id = $1")
        .bind_all([id.into(), sentence, sealed, fingerprint.into()])
        .bind_all([now() + millis(settings.duration(&APPROVAL_TTL)), size])
        .execute(tx)
        .await?;
        records::add_size(tx, size).await?;
        self.queue_notices(tx, id, settings).await?;
        tx.announce(Topic::Approval, id);
        Ok(())
    }

    /// Ends a gated call, unless it has started or ended.
    pub(crate) async fn end_unstarted(tx: &mut Tx, id: &str, ending: Ending) -> Result<(), StoreError> {
        let (code, message) = ending.error.map(|error| (error.code, error.message)).unzip();
        let ended = sql("UPDATE calls SET status = $2, error_code = $3, error = $4, ended_at = $5
             WHERE id = $1 AND status IN ('pending', 'approved') RETURNING id, agent, tool")
        .bind(id)
        .bind(ending.status)
        .bind_all([code, message])
        .bind(now())
        .all(tx)
        .await?;
        tx.report_ended(ended, ending.status);
        tx.announce(Topic::Approval, id);
        Ok(())
    }
}

async fn require_room(tx: &mut Tx, context: &CallContext) -> Result<(), CallError> {
    let waiting = sql("SELECT COUNT(*) FROM calls WHERE status = 'pending' AND caller_id = $1");
    let waiting = waiting.bind(context.caller_id()).number(tx).await?;
    if waiting < context.settings().number(&APPROVAL_MAX_PENDING) {
        return Ok(());
    }
    let message = format!(
        "{waiting} of your calls already wait for approval, which is the limit. Wait for a decision, or withdraw \
         one with call_result."
    );
    Err(CallError::new(codes::TOO_MANY_PENDING, message))
}
