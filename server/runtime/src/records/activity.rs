//! Reading the record, newest first.

use aihummer_model::{
    ActivityEntry, ActivityFilter, ActivityKind, ActivityPage, AdminError, CallRecord, ChangeRecord,
};
use sqlx::AssertSqlSafe;

use super::read_status;
use crate::{Runtime, ids::id_floor, store::sql};

const MAX_PAGE: i64 = 5000;

#[derive(sqlx::FromRow)]
struct CallRow {
    id: String,
    at: i64,
    agent: String,
    tool: String,
    status: String,
    duration_micros: Option<i64>,
    arguments_preview: String,
    result_preview: Option<String>,
    error: Option<String>,
    decided_by: Option<String>,
}

impl Runtime {
    pub async fn activity(&self, filter: &ActivityFilter, limit: i64) -> Result<ActivityPage, AdminError> {
        let limit = limit.clamp(1, MAX_PAGE);
        let from = id_floor(filter.since.unwrap_or(0));
        let until = id_floor(filter.until.unwrap_or(i64::MAX));
        let until = filter.before.clone().filter(|before| *before < until).unwrap_or(until);
        let columns = [
            ("agent", filter.agent.clone()),
            ("tool", filter.tool.clone()),
            ("status", filter.status.map(|s| s.to_string())),
        ];
        let (columns, values): (Vec<_>, Vec<_>) = columns
            .into_iter()
            .filter_map(|(column, value)| Some((column, value.filter(|v| !v.is_empty())?)))
            .unzip();

        let mut db = self.0.store.read().await?;
        let mut entries = Vec::new();
        if filter.kind != Some(ActivityKind::Changes) {
            let conditions: String =
                columns.iter().zip(4..).map(|(column, n)| format!(" AND {column} = ${n}")).collect();
            let calls = sql(AssertSqlSafe(format!(
                "SELECT id, at, agent, tool, status, duration_micros, arguments_preview, result_preview, error, decided_by
                 FROM calls WHERE id >= $1 AND id < $2{conditions} ORDER BY id DESC LIMIT $3"
            )));
            let calls: Vec<CallRow> =
                calls.bind_all([&from, &until]).bind(limit + 1).bind_all(values).all(&mut db).await?;
            entries.extend(calls.into_iter().map(ActivityEntry::from));
        }
        if filter.kind != Some(ActivityKind::Calls) && columns.is_empty() {
            let changes = sql("SELECT id, at, actor, action, subject, detail FROM admin_changes
                               WHERE id >= $1 AND id < $2 ORDER BY id DESC LIMIT $3");
            let changes = changes.bind_all([&from, &until]).bind(limit + 1).all(&mut db).await?;
            entries.extend(changes.into_iter().map(|(id, at, actor, action, subject, detail)| {
                ActivityEntry::Change(ChangeRecord { id, at, actor, action, subject, detail })
            }));
        }
        entries.sort_by(|a, b| b.id().cmp(a.id()));
        let has_more = entries.len() > limit as usize;
        entries.truncate(limit as usize);
        Ok(ActivityPage { next: entries.last().filter(|_| has_more).map(|last| last.id().into()), entries })
    }
}

impl From<CallRow> for ActivityEntry {
    fn from(row: CallRow) -> Self {
        Self::Call(CallRecord {
            id: row.id,
            at: row.at,
            agent: row.agent,
            tool: row.tool,
            status: read_status(&row.status),
            duration_micros: row.duration_micros,
            arguments: row.arguments_preview,
            result: row.result_preview,
            error: row.error,
            decided_by: row.decided_by,
        })
    }
}
