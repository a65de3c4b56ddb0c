//! The waiting calls, the decided ones, and each in full. An approver sees only those in their scope.

use std::collections::BTreeMap;

use aihummer_model::{AdminError, AgentQueue, ApprovalDetail, ApprovalSummary, Fact, Inbox, Layout};
use serde_json::Value;
use sqlx::{AnyConnection, AssertSqlSafe};

use crate::{
    Actor, FileAccess, Runtime, StoredFile,
    call::Request,
    ids::id_floor,
    now,
    records::{mask_credential_headers, read_status},
    store::{StoreError, placeholders, sql},
    text::shorten,
};

const LISTED: usize = 100;
/// When the list is not narrowed to one agent.
const LISTED_PER_AGENT: usize = 10;
const HISTORY_PAGE: usize = 50;
const LONGEST_LINE: usize = 120;

#[derive(sqlx::FromRow)]
struct SummaryRow {
    id: String,
    agent: String,
    tool: String,
    sentence: String,
    status: String,
    at: i64,
    expires_at: i64,
    repeat_of: Option<String>,
    decided_by: Option<String>,
    decided_at: Option<i64>,
    error: Option<String>,
}

impl Runtime {
    pub async fn pending_count(&self, by: &Actor) -> Result<i64, AdminError> {
        let counts: Vec<(String, String, i64)> =
            sql("SELECT agent, tool, COUNT(*) FROM calls WHERE status = 'pending' GROUP BY agent, tool")
                .all(&mut *self.0.store.read().await?)
                .await?;
        Ok(counts.iter().filter(|(agent, tool, _)| by.may_decide(agent, tool)).map(|(.., count)| count).sum())
    }

    pub async fn inbox(&self, by: &Actor, only_agent: Option<&str>) -> Result<Inbox, AdminError> {
        let mut db = self.0.store.read().await?;
        let mut queues = BTreeMap::<String, Vec<String>>::new();
        for (id, agent) in pending(&mut db, by).await? {
            queues.entry(agent).or_default().push(id);
        }
        // Every agent's oldest call comes before any agent's second, so that a flood buries nobody.
        let share =
            |agent: &str| only_agent.map_or(LISTED_PER_AGENT, |only| if only == agent { LISTED } else { 0 });
        let mut ranked: Vec<_> = queues.iter().flat_map(|(agent, ids)| (0..share(agent)).zip(ids)).collect();
        ranked.sort_unstable();
        let ids: Vec<String> = ranked.into_iter().take(LISTED).map(|(_, id)| id.clone()).collect();
        let calls = summaries(&mut db, &ids).await?;

        let queues: Vec<_> = (queues.into_iter())
            .map(|(agent, ids)| {
                let listed = calls.iter().filter(|call| call.agent == agent).count() as i64;
                AgentQueue { agent, waiting: ids.len() as i64, listed }
            })
            .collect();
        Ok(Inbox { total: queues.iter().map(|queue| queue.waiting).sum(), calls, queues })
    }

    /// Every pending call, oldest first.
    pub async fn all_pending(&self, by: &Actor) -> Result<Vec<ApprovalSummary>, AdminError> {
        let mut db = self.0.store.read().await?;
        let ids: Vec<String> = pending(&mut db, by).await?.into_iter().map(|(id, _)| id).collect();
        let mut calls = Vec::new();
        for ids in ids.chunks(LISTED) {
            calls.extend(summaries(&mut db, ids).await?);
        }
        // With no server up, nothing has marked them.
        calls.retain(|call| call.expires_at > now());
        Ok(calls)
    }

    /// Gated calls that no longer wait, newest first.
    pub async fn approval_history(
        &self,
        by: &Actor,
        before: Option<&str>,
    ) -> Result<Vec<ApprovalSummary>, AdminError> {
        let mut db = self.0.store.read().await?;
        let (mut before, mut ids) = (before.map_or_else(|| id_floor(i64::MAX), String::from), Vec::new());
        while ids.len() < HISTORY_PAGE {
            let page: Vec<(String, String, String)> = sql(
                "SELECT id, agent, tool FROM calls
                 WHERE expires_at IS NOT NULL AND id < $1 AND status <> 'pending' ORDER BY id DESC LIMIT 200",
            )
            .bind(&before)
            .all(&mut db)
            .await?;
            let Some((last, ..)) = page.last() else { break };
            before = last.clone();
            ids.extend(
                page.into_iter().filter(|(_, agent, tool)| by.may_decide(agent, tool)).map(|(id, ..)| id),
            );
        }
        ids.truncate(HISTORY_PAGE);
        Ok(summaries(&mut db, &ids).await?.into_iter().rev().collect())
    }

    pub async fn approval(&self, by: &Actor, id: &str) -> Result<ApprovalDetail, AdminError> {
        let snapshot = self.snapshot().await?;
        let mut db = self.0.store.read().await?;
        let summary = visible_summary(&mut db, by, id).await?;
        let stored = sql("SELECT sealed_request, result_preview FROM calls WHERE id = $1").bind(id);
        let (sealed, result): (String, _) =
            stored.optional(&mut db).await?.ok_or_else(|| no_such_call(id))?;
        let mut request: Request = self.0.vault.unseal(id, &sealed)?;
        let blocked =
            summary.status.is_open().then(|| self.obstacle(&snapshot, &summary.tool, &request)).flatten();

        mask_credential_headers(&mut request.arguments);
        snapshot.setup.settings.secrets.mask_all(&mut request.arguments);
        let arguments =
            request.arguments.as_object().into_iter().flatten().map(|(name, value)| fact(name, value));
        Ok(ApprovalDetail {
            summary,
            arguments: arguments.collect(),
            context: request.context,
            blocked,
            result,
            notices: Self::notices_of(&mut db, id).await?,
        })
    }

    /// A file that this call's context shows.
    pub async fn approval_file(
        &self,
        by: &Actor,
        call_id: &str,
        file_id: &str,
    ) -> Result<StoredFile, AdminError> {
        let context = self.approval(by, call_id).await?.context;
        if !context.iter().any(|fact| fact.file() == Some(file_id)) {
            return Err(AdminError::NotFound("This call has no such file.".into()));
        }
        self.file(file_id, FileAccess::Granted).await
    }
}

/// Ids and agents, oldest first.
async fn pending(db: &mut AnyConnection, by: &Actor) -> Result<Vec<(String, String)>, StoreError> {
    let calls: Vec<(String, String, String)> =
        sql("SELECT id, agent, tool FROM calls WHERE status = 'pending' ORDER BY id").all(db).await?;
    Ok(calls
        .into_iter()
        .filter(|(_, agent, tool)| by.may_decide(agent, tool))
        .map(|(id, agent, _)| (id, agent))
        .collect())
}

/// One outside the scope reads like one that does not exist.
pub(super) async fn visible_summary(
    db: &mut AnyConnection,
    by: &Actor,
    id: &str,
) -> Result<ApprovalSummary, AdminError> {
    let summary = summaries(db, &[id.into()]).await?.pop();
    summary.filter(|call| by.may_decide(&call.agent, &call.tool)).ok_or_else(|| no_such_call(id))
}

/// Oldest first.
async fn summaries(db: &mut AnyConnection, ids: &[String]) -> Result<Vec<ApprovalSummary>, StoreError> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let rows = sql(AssertSqlSafe(format!(
        "SELECT id, agent, tool, sentence, status, at, expires_at, repeat_of, decided_by, decided_at, error
         FROM calls WHERE id IN ({}) AND sentence IS NOT NULL ORDER BY id",
        placeholders(1, ids.len())
    )));
    let summary = |row: SummaryRow| ApprovalSummary {
        id: row.id,
        agent: row.agent,
        tool: row.tool,
        sentence: row.sentence,
        status: read_status(&row.status),
        asked_at: row.at,
        expires_at: row.expires_at,
        repeat_of: row.repeat_of,
        decided_by: row.decided_by,
        decided_at: row.decided_at,
        error: row.error,
    };
    Ok(rows.bind_all(ids).all(db).await?.into_iter().map(summary).collect())
}

fn no_such_call(id: &str) -> AdminError {
    AdminError::NotFound(format!("There is no call {:?} for you to decide.", shorten(id, 64)))
}

fn fact(name: &str, value: &Value) -> Fact {
    let text = value.as_str().map_or_else(|| format!("{value:#}"), String::from);
    let layout = if text.contains('\n') || text.len() > LONGEST_LINE { Layout::Block } else { Layout::Line };
    Fact::new(name, text, layout)
}
