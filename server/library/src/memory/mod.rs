//! Facts that agents store and find again.

mod admin;

use std::{collections::HashMap, sync::Arc};

use aihummer_model::{AdminError, MemoryView};
use aihummer_runtime::{Kind, Setting, Setup, digest, new_id, now, read_prose, store::sql};
use aihummer_search::{Document, Passage};
use parking_lot::Mutex;

use crate::{
    Found,
    mirror::{Mirror, Mirrored, next_revision},
};

pub static MEMORY_CAPTURE: Setting = Setting {
    key: "AIHUMMER_MEMORY_CAPTURE",
    title: "Keeping new facts",
    group: "Memory",
    help: "With `auto`, a fact that an agent stores is searchable at once. With `review` or `off`, it waits on \
           the Memory page until an admin keeps it.",
    help_ru: "При `auto` факт, сохранённый агентом, сразу доступен для поиска. При `review` или `off` он ждёт на \
              странице Memory, пока его не примет администратор.",
    kind: Kind::Choice(&["auto", "review", "off"]),
    default: "auto",
    stored_only: false,
    secret: false,
};

const MAX_FACT_CHARS: usize = 4000;
const MAX_FACTS_PER_AGENT: i64 = 20_000;
const FOUND_BY_CALLER: &str = "waiting = 0 AND (caller_id = $1 OR shared = 1)";

#[derive(Default)]
pub struct Memory {
    /// An index for each caller, so that not even a ranking or a guessed spelling tells of another's facts.
    by_caller: Mutex<HashMap<String, Arc<Mirror<FactRow>>>>,
    for_admins: Mirror<FactRow>,
}

pub struct Stored {
    pub searchable_now: bool,
    pub already_known: bool,
}

#[derive(sqlx::FromRow)]
struct FactRow {
    id: String,
    revision: i64,
    agent: String,
    waiting: i64,
    shared: i64,
    stored_at: i64,
    text: String,
}

impl From<FactRow> for MemoryView {
    fn from(FactRow { id, agent, waiting, shared, stored_at, text, .. }: FactRow) -> Self {
        Self { id, agent, text, waiting: waiting != 0, shared: shared != 0, stored_at }
    }
}

impl Mirrored for FactRow {
    const TABLE: &str = "memories";
    const COLUMNS: &str = "id, revision, agent, waiting, shared, stored_at, text";
    type Label = MemoryView;

    fn revision(&self) -> i64 {
        self.revision
    }

    fn open(self) -> Result<(MemoryView, Vec<Document>), AdminError> {
        let passages = vec![Passage { text: self.text.clone(), ..Passage::default() }];
        Ok((self.into(), vec![Document { passages, ..Document::default() }]))
    }
}

impl Memory {
    /// The text as it is kept.
    pub fn read_fact(typed: &str) -> Result<String, AdminError> {
        let text = read_prose("text", typed, MAX_FACT_CHARS)?;
        Some(text)
            .filter(|text| !text.is_empty())
            .ok_or_else(|| AdminError::invalid("text", "The text is empty."))
    }

    /// The fact is on disk when this returns.
    pub async fn store(
        &self,
        setup: &Setup,
        caller_id: &str,
        agent: &str,
        typed: &str,
    ) -> Result<Stored, AdminError> {
        let text = Self::read_fact(typed)?;
        let (digest, waits) = (fact_digest(&text), setup.settings.text(&MEMORY_CAPTURE) != "auto");
        let mut tx = setup.store.write().await?;
        let known: Option<(String, i64)> =
            sql("SELECT id, waiting FROM memories WHERE caller_id = $1 AND digest = $2")
                .bind_all([caller_id, &digest])
                .optional(&mut tx)
                .await?;
        let is_kept = matches!(known, Some((_, 0)));
        match &known {
            Some(_) if waits => {}
            // It is true as of now, whatever was stored in between.
            Some((id, _)) => {
                let revision = next_revision::<FactRow>(&mut tx, true).await?;
                let keep =
                    sql("UPDATE memories SET waiting = 0, revision = $1, stored_at = $2 WHERE id = $3");
                keep.bind_all([revision, now()]).bind(id).execute(&mut tx).await?;
            }
            None => {
                let count = sql("SELECT COUNT(*) FROM memories WHERE caller_id = $1").bind(caller_id);
                if count.number(&mut tx).await? >= MAX_FACTS_PER_AGENT {
                    return Err(AdminError::Conflict(format!(
                        "This agent's memory is full: it has {MAX_FACTS_PER_AGENT} facts. An admin can delete some."
                    )));
                }
                let revision = next_revision::<FactRow>(&mut tx, false).await?;
                sql("INSERT INTO memories (id, caller_id, agent, digest, text, revision, stored_at, waiting, shared) \
                     VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 0)")
                .bind_all([&new_id(), caller_id, agent, &digest, &text])
                .bind_all([revision, now(), waits.into()])
                .execute(&mut tx)
                .await?;
            }
        }
        // Also for a known fact: its first copy may be waiting for this very commit.
        tx.commit().await?;
        Ok(Stored { searchable_now: is_kept || !waits, already_known: known.is_some() })
    }

    /// Among the caller's own facts and the shared ones.
    pub async fn search(
        &self,
        setup: &Setup,
        caller_id: &str,
        query: &str,
        limit: usize,
    ) -> Result<Found<Arc<MemoryView>>, AdminError> {
        let new = || Arc::new(Mirror::new(FOUND_BY_CALLER, caller_id).with_meaning());
        let mirror = self.by_caller.lock().entry(caller_id.into()).or_insert_with(new).clone();
        Ok(mirror.search(setup, query, limit).await?.map(|(fact, _)| fact))
    }
}

/// The same for texts that differ only in letter case, spacing or a last full stop.
fn fact_digest(text: &str) -> String {
    digest(text.trim_end_matches('.').to_lowercase().split_whitespace().collect::<Vec<_>>().join(" "))
}
