//! Letting one agent use one tool for a short time without asking.

use aihummer_model::{AdminError, Allowance, ApprovalSummary};
use sqlx::AnyConnection;

use crate::{
    Actor, Runtime, Snapshot,
    change::Change,
    ids::{MINUTE, new_id},
    now,
    store::{StoreError, sql},
};

pub(crate) struct StoredAllowance {
    caller_id: String,
    view: Allowance,
}

pub(crate) async fn load_allowances(db: &mut AnyConnection) -> Result<Vec<StoredAllowance>, StoreError> {
    let rows = sql("SELECT caller_id, id, agent, tool, granted_by, expires_at FROM allowances ORDER BY id");
    let stored = |(caller_id, id, agent, tool, granted_by, expires_at)| StoredAllowance {
        caller_id,
        view: Allowance { id, agent, tool, granted_by, expires_at },
    };
    Ok(rows.all(db).await?.into_iter().map(stored).collect())
}

/// It replaces any that the agent had for this tool, so that revoking one leaves none.
pub(super) async fn grant(
    change: &mut Change<'_>,
    by: &Actor,
    call: &ApprovalSummary,
    minutes: i64,
) -> Result<(), StoreError> {
    sql("DELETE FROM allowances WHERE tool = $2 AND caller_id = (SELECT caller_id FROM calls WHERE id = $1)")
        .bind_all([&call.id, &call.tool])
        .execute(&mut change.tx)
        .await?;
    sql("INSERT INTO allowances (id, granted_by, expires_at, caller_id, agent, tool)
         SELECT $2, $3, $4, caller_id, agent, tool FROM calls WHERE id = $1")
    .bind_all([&call.id, &new_id(), by.name()])
    .bind(now() + minutes * MINUTE)
    .execute(&mut change.tx)
    .await?;
    change.record("allowance.grant", &call.agent, &format!("{} for {minutes} min", call.tool)).await
}

impl Snapshot {
    /// What the record says in place of an approver's name, if an allowance covers this call.
    pub(crate) fn allowance(&self, caller_id: &str, tool: &str, at: i64) -> Option<String> {
        (self.allowances.iter())
            .find(|stored| {
                stored.caller_id == caller_id && stored.view.tool == tool && stored.view.expires_at > at
            })
            .map(|stored| format!("{} (allowance)", stored.view.granted_by))
    }

    fn allowances_for<'a>(&'a self, by: &'a Actor) -> impl Iterator<Item = &'a Allowance> {
        (self.allowances.iter().map(|stored| &stored.view))
            .filter(|view| view.expires_at > now() && by.may_decide(&view.agent, &view.tool))
    }
}

impl Runtime {
    pub async fn allowances(&self, by: &Actor) -> Result<Vec<Allowance>, AdminError> {
        Ok(self.snapshot().await?.allowances_for(by).cloned().collect())
    }

    pub async fn revoke_allowance(&self, by: &Actor, id: &str) -> Result<(), AdminError> {
        let mut change = self.change(by).await?;
        let allowance = change.before.allowances_for(by).find(|allowance| allowance.id == id).cloned();
        let allowance =
            allowance.ok_or_else(|| AdminError::NotFound("This allowance has already ended.".into()))?;
        sql("DELETE FROM allowances WHERE id = $1").bind(id).execute(&mut change.tx).await?;
        change.apply("allowance.revoke", &allowance.agent, &allowance.tool).await.map(drop)
    }
}
