//! Committing a gated or writing call before anything else happens, unless it repeats one.

use aihummer_model::{CallStatus, Fact};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    CallError, Ending, Outcome, Plan, codes, joined, limits,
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

enum Admission {
    Joined(String),
    New(CallStatus),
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
        let context = &plan.context;
        let wait = if plan.gated { context.approval_wait() } else { context.run_wait() };
        let (caller, tag) = (context.caller.clone(), context.options.request_tag.clone());

        // In a task, so that a dropped request cannot part the commit from the start of the run.
        let runtime = self.clone();
        let admitted = self.0.running.spawn(async move {
            match runtime.admit(&begun, &plan, arguments).await {
                Ok(Admission::Joined(id)) => Ok((id, None)),
                Ok(Admission::New(status)) => {
                    if status == CallStatus::Running {
                        let work = async move { limits::execute(plan.invocation, &plan.context).await };
                        runtime.0.running.spawn(runtime.clone().own(begun.id.clone(), begun.tool, work));
                    }
                    Ok((begun.id, Some(status)))
                }
                Err(error) => Err(Box::new(runtime.record(begun, Ending::refused(error)).await)),
            }
        });
        match joined(admitted).await {
            Ok((id, status)) => self.wait_for(&caller, &id, status, wait, tag).await,
            Err(refusal) => *refusal,
        }
    }

    async fn admit(&self, begun: &Begun, plan: &Plan, arguments: Value) -> Result<Admission, CallError> {
        let is_step = plan.context.options.is_step;
        let fingerprint = if is_step { begun.id.clone() } else { fingerprint(begun, &arguments) };
        let key = plan.context.options.idempotency_key.as_deref();
        // Its error counts only for a new call: what a repeat names may be gone because the first one ran.
        let explanation = if plan.gated { Some(plan.explain().await) } else { None };

        let mut tx = self.0.store.write().await?;
        if let Some(id) = find_repeated(&mut tx, &begun.caller_id, &fingerprint, key).await? {
            tx.commit().await?;
            return Ok(Admission::Joined(id));
        }
        let status = match explanation.transpose()? {
            None => {
                self.insert(&mut tx, begun, &fingerprint, key, plan.allowed_by.as_deref()).await?;
                tx.announce(Topic::Call, &begun.id);
                CallStatus::Running
            }
            Some(explanation) => {
                require_room(&mut tx, &plan.context).await?;
                self.insert(&mut tx, begun, &fingerprint, key, None).await?;
                self.hold(&mut tx, &begun.id, &fingerprint, plan, explanation, arguments).await?;
                CallStatus::Pending
            }
        };
        tx.commit().await?;
        Ok(Admission::New(status))
    }

    pub(super) async fn commit_running(&self, begun: &Begun, fingerprint: &str) -> Result<(), StoreError> {
        let mut tx = self.0.store.write().await?;
        self.insert(&mut tx, begun, fingerprint, None, None).await?;
        tx.announce(Topic::Call, &begun.id);
        tx.commit().await
    }

    /// Inserts the call as running, and owned by this process.
    async fn insert(
        &self,
        tx: &mut Tx,
        begun: &Begun,
        fingerprint: &str,
        key: Option<&str>,
        allowed_by: Option<&str>,
    ) -> Result<(), StoreError> {
        let size = records::size(&begun.arguments_preview, None) + records::PREVIEW_BYTES as i64;
        sql("INSERT INTO calls (id, caller_id, agent, tool, arguments_preview, fingerprint, owner, idempotency_key,
                                decided_by, at, heartbeat_at, size, status, collected)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, 'running', 0)")
        .bind_all([&begun.id, &begun.caller_id, &begun.agent, &begun.tool, &begun.arguments_preview])
        .bind_all([fingerprint, &self.0.id])
        .bind_all([key, allowed_by])
        .bind_all([begun.at, now(), size])
        .execute(tx)
        .await?;
        records::add_size(tx, size).await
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
        sql("UPDATE calls SET status = 'pending', owner = NULL, heartbeat_at = NULL, sentence = $2,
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
        sql("UPDATE calls SET status = $2, error_code = $3, error = $4, ended_at = $5
             WHERE id = $1 AND status IN ('pending', 'approved')")
        .bind(id)
        .bind(ending.status)
        .bind_all([code, message])
        .bind(now())
        .execute(tx)
        .await?;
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
