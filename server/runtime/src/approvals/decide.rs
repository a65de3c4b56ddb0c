//! Deciding. The first decision wins, and only commits: a server claims the call afterwards.

use aihummer_model::{AdminError, ApprovalSummary, CallStatus, Decided, Decision, MAX_ALLOWANCE_MINUTES};

use super::{allowances::grant, inbox::visible_summary};
use crate::{
    Actor, Change, Runtime,
    call::Ending,
    now,
    store::{Topic, Tx, sql},
    text::read_prose,
};

const MAX_REASON_CHARS: usize = 1000;
const MAX_AT_ONCE: usize = 500;

impl Runtime {
    /// Fails if it could decide none of the calls.
    pub async fn decide(
        &self,
        by: &Actor,
        ids: &[String],
        decision: Decision,
    ) -> Result<Decided, AdminError> {
        if !(1..=MAX_AT_ONCE).contains(&ids.len()) {
            return Err(AdminError::invalid("ids", format!("Choose from 1 to {MAX_AT_ONCE} calls.")));
        }
        let denial = match &decision {
            Decision::Deny { reason } => {
                Some(match read_prose("reason", reason, MAX_REASON_CHARS)?.as_str() {
                    "" => "A person denied this call, so it never ran. No reason was given.".into(),
                    reason => format!("A person denied this call, so it never ran. Reason: {reason}"),
                })
            }
            Decision::Allow { minutes } if !(1..=MAX_ALLOWANCE_MINUTES).contains(minutes) => {
                return Err(AdminError::invalid(
                    "minutes",
                    format!("Allow from 1 to {MAX_ALLOWANCE_MINUTES} minutes."),
                ));
            }
            Decision::Approve | Decision::Allow { .. } => None,
        };

        let mut change = self.change(by).await?;
        let (mut decided, mut first_failure) = (Decided::default(), None);
        for id in ids {
            match decide_one(&mut change.tx, by, id, denial.as_deref()).await {
                Ok(call) => {
                    if let Decision::Allow { minutes } = decision {
                        if self.is_same_tool(&mut change, &call).await? {
                            grant(&mut change, by, &call, minutes).await?;
                        } else {
                            let tool = &call.tool;
                            decided
                                .skipped
                                .push(format!("{tool} has changed since this call, so it is not allowed."));
                        }
                    }
                    decided.ids.push(call.id);
                }
                Err(error @ AdminError::Unavailable(_)) => return Err(error),
                Err(error) => {
                    decided.skipped.push(error.to_string());
                    first_failure.get_or_insert(error);
                }
            }
        }
        match (first_failure.filter(|_| decided.ids.is_empty()), decision) {
            (Some(error), _) => return Err(error),
            (None, Decision::Allow { .. }) => drop(change.commit().await?),
            (None, _) => change.tx.commit().await?,
        }
        Ok(decided)
    }

    /// An imported tool's name may have passed to another definition or target while the call waited.
    async fn is_same_tool(
        &self,
        change: &mut Change<'_>,
        call: &ApprovalSummary,
    ) -> Result<bool, AdminError> {
        if self.0.tools.iter().any(|built_in| built_in.spec().name == call.tool) {
            return Ok(true);
        }
        let held = sql("SELECT sealed_request FROM calls WHERE id = $1").bind(&call.id);
        let (sealed,): (String,) = held.optional(&mut change.tx).await?.unwrap_or_default();
        Ok(self.is_as_shown(&change.before, &call.id, &call.tool, &sealed).await)
    }
}

async fn decide_one(
    tx: &mut Tx,
    by: &Actor,
    id: &str,
    denial: Option<&str>,
) -> Result<ApprovalSummary, AdminError> {
    let call = visible_summary(tx, by, id).await?;
    let status = if call.status == CallStatus::Pending && call.expires_at <= now() {
        CallStatus::Expired
    } else {
        call.status
    };
    if status != CallStatus::Pending {
        return Err(AdminError::Conflict(match (&call.decided_by, status) {
            (Some(who), CallStatus::Denied) => format!("{who} has already denied this call."),
            (Some(who), _) => format!("{who} has already approved this call."),
            (None, _) => format!("This call no longer waits: it is {status}."),
        }));
    }
    if let Some(message) = denial {
        Runtime::end_unstarted(tx, id, Ending::because(CallStatus::Denied, message)).await?;
    }
    sql("UPDATE calls SET decided_by = $2, decided_at = $3, status = $4 WHERE id = $1")
        .bind_all([id, by.name()])
        .bind(now())
        .bind(if denial.is_some() { CallStatus::Denied } else { CallStatus::Approved })
        .execute(tx)
        .await?;
    tx.announce(Topic::Approval, id);
    Ok(call)
}
