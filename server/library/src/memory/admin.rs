//! What admins do with agents' facts.

use aihummer_model::{AdminError, MemoryFilter, MemoryPage, MemoryView};
use aihummer_runtime::{
    Actor, Change, Runtime, Setup,
    store::{Sql, sql},
};
use sqlx::AssertSqlSafe;

use super::{FactRow, Memory, fact_digest};
use crate::mirror::{Mirrored, next_revision};

const PAGE_FACTS: usize = 50;
/// How many of a query's best matches the other filters choose from.
const MATCHES: usize = 2000;

impl Memory {
    /// The newest first or, with a query, the best.
    pub async fn list(&self, setup: &Setup, filter: &MemoryFilter) -> Result<MemoryPage, AdminError> {
        let MemoryFilter { waiting, agent, query, before } = filter;
        let is_search = !query.trim().is_empty();
        let mut facts: Vec<MemoryView> = if is_search {
            let found =
                self.for_admins.search(setup, query, MATCHES).await?.hits.into_iter().map(|(fact, _)| fact);
            let wanted =
                found.filter(|fact| fact.waiting == *waiting && (agent.is_empty() || fact.agent == *agent));
            wanted.take(PAGE_FACTS).map(|fact| MemoryView::clone(&fact)).collect()
        } else {
            let text = format!(
                "SELECT {} FROM memories WHERE waiting = $1 AND ($2 = '' OR agent = $2) AND ($3 = '' OR id < $3) \
                 ORDER BY id DESC LIMIT {PAGE_FACTS} + 1",
                FactRow::COLUMNS
            );
            let newest = sql(AssertSqlSafe(text)).bind(*waiting).bind_all([agent, before]);
            newest
                .all::<FactRow>(&mut *setup.store.read().await?)
                .await?
                .into_iter()
                .map(Into::into)
                .collect()
        };
        let next = (facts.len() > PAGE_FACTS).then(|| facts[PAGE_FACTS - 1].id.clone());
        facts.truncate(PAGE_FACTS);
        let (kept, waiting) = Self::count(setup).await?;
        Ok(MemoryPage { facts, next, kept, waiting })
    }

    /// How many facts are kept, and how many wait.
    pub async fn count(setup: &Setup) -> Result<(i64, i64), AdminError> {
        let counts = sql(
            "SELECT COUNT(*) FILTER (WHERE waiting = 0), COUNT(*) FILTER (WHERE waiting = 1) FROM memories",
        );
        Ok(counts.optional(&mut *setup.store.read().await?).await?.unwrap_or_default())
    }

    pub async fn keep(runtime: &Runtime, by: &Actor, id: &str) -> Result<(), AdminError> {
        let statement = sql("UPDATE memories SET waiting = 0 WHERE id = $1 RETURNING agent").bind(id);
        alter(runtime.change(by).await?, "memory.keep", id, statement).await
    }

    pub async fn share(runtime: &Runtime, by: &Actor, id: &str, shared: bool) -> Result<(), AdminError> {
        let statement =
            sql("UPDATE memories SET shared = $2 WHERE id = $1 RETURNING agent").bind(id).bind(shared);
        alter(
            runtime.change(by).await?,
            if shared { "memory.share" } else { "memory.unshare" },
            id,
            statement,
        )
        .await
    }

    pub async fn edit(runtime: &Runtime, by: &Actor, id: &str, typed: &str) -> Result<(), AdminError> {
        let text = Self::read_fact(typed)?;
        let (digest, mut change) = (fact_digest(&text), runtime.change(by).await?);
        let twins = sql("SELECT COUNT(*) FROM memories WHERE id <> $1 AND digest = $2 \
                         AND caller_id = (SELECT caller_id FROM memories WHERE id = $1)");
        if twins.bind_all([id, &digest]).number(&mut change.tx).await? > 0 {
            return Err(AdminError::invalid("text", "This agent already has that fact."));
        }
        let statement =
            sql("UPDATE memories SET text = $2, digest = $3, stored_at = $4 WHERE id = $1 RETURNING agent");
        alter(
            change,
            "memory.edit",
            id,
            statement.bind_all([id, &text, &digest]).bind(aihummer_runtime::now()),
        )
        .await
    }

    pub async fn delete(runtime: &Runtime, by: &Actor, id: &str) -> Result<(), AdminError> {
        let statement = sql("DELETE FROM memories WHERE id = $1 RETURNING agent").bind(id);
        alter(runtime.change(by).await?, "memory.delete", id, statement).await
    }
}

/// The statement returns the fact's agent. The record holds no text, so that it outlives no deleted fact.
async fn alter(mut change: Change<'_>, action: &str, id: &str, statement: Sql) -> Result<(), AdminError> {
    let altered: Option<(String,)> = statement.optional(&mut change.tx).await?;
    let (agent,) = altered.ok_or_else(|| AdminError::NotFound("This fact has been deleted.".into()))?;
    let revision = next_revision::<FactRow>(&mut change.tx, true).await?;
    sql("UPDATE memories SET revision = $1 WHERE id = $2")
        .bind(revision)
        .bind(id)
        .execute(&mut change.tx)
        .await?;
    change.save(action, &agent, id).await.map(drop)
}
