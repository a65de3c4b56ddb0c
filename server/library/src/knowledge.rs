//! The documents that admins add for all agents to search. Only their text is kept.

use aihummer_model::{AdminError, DocumentView, Effects, KnowledgeHit};
use aihummer_runtime::{Actor, Runtime, Setup, not_found, now, store::sql};
use aihummer_search::{Document, Passage};
use serde::{Deserialize, Serialize};

use crate::{
    Found,
    mirror::{Mirror, Mirrored, failed, next_revision},
};

const PREREQUISITE: &str = "documents";
const MAX_NAME_CHARS: usize = 500;

pub struct Knowledge(Mirror<DocumentRow>);

impl Default for Knowledge {
    fn default() -> Self {
        Self(Mirror::default().with_meaning())
    }
}

/// What was read from a file. A passage's anchor is its place in words, such as `page 3`.
#[derive(Default, Serialize, Deserialize)]
pub struct Contents {
    pub title: String,
    pub passages: Vec<Passage>,
    /// What could not be read.
    pub warning: Option<String>,
}

pub struct Added {
    pub sentence: String,
    pub effects: Effects,
}

#[derive(sqlx::FromRow)]
struct DocumentRow {
    name: String,
    revision: i64,
    title: String,
    passages: Vec<u8>,
}

impl Mirrored for DocumentRow {
    const TABLE: &str = "documents";
    const COLUMNS: &str = "name, revision, title, passages";
    type Label = String;

    fn revision(&self) -> i64 {
        self.revision
    }

    fn open(self) -> Result<(String, Vec<Document>), AdminError> {
        let passages: Vec<Passage> = serde_json::from_slice(&self.passages).map_err(failed)?;
        let keywords = self.name.rsplit_once('.').map_or(self.name.as_str(), |(stem, _)| stem);
        let alone = |passage| Document {
            title: self.title.clone(),
            keywords: keywords.into(),
            passages: vec![passage],
        };
        let documents = passages.into_iter().map(alone).collect();
        Ok((self.name, documents))
    }
}

impl Knowledge {
    pub fn has_documents(setup: &Setup) -> bool {
        setup.has(PREREQUISITE)
    }

    /// By name.
    pub async fn list(setup: &Setup) -> Result<Vec<DocumentView>, AdminError> {
        let rows = sql("SELECT name, title, file_bytes, passage_count, added_by, added_at FROM documents");
        let view = |(name, title, file_bytes, passages, added_by, added_at)| DocumentView {
            name,
            title,
            file_bytes,
            passages,
            added_by,
            added_at,
        };
        let mut documents: Vec<_> =
            rows.all(&mut *setup.store.read().await?).await?.into_iter().map(view).collect();
        documents.sort_by_cached_key(|document| document.name.to_lowercase());
        Ok(documents)
    }

    /// It replaces the document of the same name.
    pub async fn add(
        runtime: &Runtime,
        by: &Actor,
        name: &str,
        file_bytes: usize,
        contents: Contents,
    ) -> Result<Added, AdminError> {
        if name.chars().nth(MAX_NAME_CHARS).is_some() || name.contains(char::is_control) {
            let rule = format!("Its name must be one line of at most {MAX_NAME_CHARS} characters.");
            return Err(AdminError::invalid("file", rule));
        }
        let (count, passages) =
            (contents.passages.len(), serde_json::to_vec(&contents.passages).map_err(failed)?);
        let mut change = runtime.change(by).await?;
        let replaces =
            sql("DELETE FROM documents WHERE name = $1").bind(name).execute(&mut change.tx).await? > 0;
        let revision = next_revision::<DocumentRow>(&mut change.tx, replaces).await?;
        sql("INSERT INTO documents (name, title, added_by, revision, file_bytes, passage_count, added_at, passages) \
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)")
        .bind_all([name, &contents.title, by.name()])
        .bind_all([revision, file_bytes as i64, count as i64, now()])
        .bind(passages)
        .execute(&mut change.tx)
        .await?;
        change.provide(PREREQUISITE, true).await?;

        let size = format!("{count} passage{}", if count == 1 { "" } else { "s" });
        let effects = change.save("knowledge.add", name, &size).await?;
        let warning = contents.warning.map(|warning| format!(" {warning}")).unwrap_or_default();
        let verb = if replaces { "Replaced" } else { "Added" };
        Ok(Added { sentence: format!("{verb} {name}: {size}.{warning}"), effects })
    }

    pub async fn remove(runtime: &Runtime, by: &Actor, name: &str) -> Result<Effects, AdminError> {
        let mut change = runtime.change(by).await?;
        if sql("DELETE FROM documents WHERE name = $1").bind(name).execute(&mut change.tx).await? == 0 {
            let names: Vec<(String,)> = sql("SELECT name FROM documents").all(&mut change.tx).await?;
            return Err(not_found("document", name, names.iter().map(|(name,)| name.as_str())));
        }
        next_revision::<DocumentRow>(&mut change.tx, true).await?;
        let remaining = sql("SELECT COUNT(*) FROM documents").number(&mut change.tx).await?;
        if remaining == 0 {
            // The tool goes off, so no search will come to delete them.
            sql("DELETE FROM vectors WHERE collection LIKE 'documents %'").execute(&mut change.tx).await?;
        }
        change.provide(PREREQUISITE, remaining > 0).await?;
        change.save("knowledge.remove", name, "").await
    }

    pub async fn search(
        &self,
        setup: &Setup,
        query: &str,
        limit: usize,
    ) -> Result<Found<KnowledgeHit>, AdminError> {
        Ok(self.0.search(setup, query, limit).await?.map(|(name, document)| {
            let Passage { heading, anchor, text, .. } = &document.passages[0];
            let parts: Vec<&str> = [&*name, heading, anchor]
                .map(String::as_str)
                .into_iter()
                .filter(|part| !part.is_empty())
                .collect();
            KnowledgeHit { text: text.clone(), source: parts.join(", "), document: name.to_string() }
        }))
    }
}
