//! Adding, changing and removing sources.

use std::{collections::HashSet, time::Duration};

use aihummer_model::{
    AdminError, Effects, OperationView, SourceDraft, SourceKind, SourcePreview, SourceView,
};
use sqlx::AnyConnection;

use super::{
    Auth, Discovery, MAX_DOCUMENT_BYTES, SourceConfig,
    config::{Hints, shown},
    review::pick,
    rows::{self, Offer, Row, parsed},
};
use crate::{
    Actor, Runtime, new_id, now,
    store::{StoreError, sql},
};

const DISCOVERY_LIMIT: Duration = Duration::from_secs(60);

pub struct NewSource {
    pub name: String,
    pub kind: SourceKind,
    pub draft: SourceDraft,
    pub document: Option<Vec<u8>>,
    /// The operations to import: names with `*` as a wildcard, or `none`.
    pub only: String,
}

/// What a source offers now.
pub(super) struct Found {
    pub(super) offers: Vec<Offer>,
    /// With no operations.
    pub(super) remarks: SourcePreview,
    hints: Hints,
    target: Option<url::Url>,
}

impl Runtime {
    pub async fn sources(&self) -> Result<Vec<SourceView>, AdminError> {
        Ok(self.snapshot().await?.sources.iter().map(|source| source.view()).collect())
    }

    pub async fn source(&self, name: &str) -> Result<SourceView, AdminError> {
        Ok(self.snapshot().await?.source(name)?.view())
    }

    /// What the source offered when it was last read.
    pub async fn source_operations(&self, name: &str) -> Result<SourcePreview, AdminError> {
        let source = self.snapshot().await?.source(name)?.clone();
        let (id, mut db) = (&source.stored.id, self.0.store.read().await?);
        let remarks: Option<(String,)> =
            sql("SELECT remarks FROM sources WHERE id = $1").bind(id).optional(&mut db).await?;
        let rows: Vec<(String, String, String, i64, i64)> =
            sql("SELECT name, operation, title, read_only, picked FROM source_tools WHERE source_id = $1")
                .bind(id)
                .all(&mut db)
                .await?;
        let mut operations: Vec<_> = rows.into_iter().map(operation_view).collect();
        operations.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let target = source.stored.config.target.as_ref().map(shown);
        Ok(SourcePreview { target, operations, ..remarks.map(|(json,)| parsed(&json)).unwrap_or_default() })
    }

    /// What adding this source would import. It changes nothing.
    pub async fn preview_source(&self, new: NewSource) -> Result<SourcePreview, AdminError> {
        let config = SourceConfig::new(&new.name, new.kind, &new.draft)?;
        let found = self.discover(&config, new.document).await?;
        let rows = self.first_rows(&mut *self.0.store.read().await?, &config, &found, &new.only).await?;
        let view = |Row { name, operation, shape, picked, .. }| {
            operation_view((name, operation, shape.title, shape.read_only, picked))
        };
        let (target, operations) = (found.target.as_ref().map(shown), rows.into_iter().map(view));
        Ok(SourcePreview { target, operations: operations.collect(), ..found.remarks })
    }

    /// Gives the source's name as it is kept.
    pub async fn add_source(&self, by: &Actor, new: NewSource) -> Result<(String, Effects), AdminError> {
        let mut config = SourceConfig::new(&new.name, new.kind, &new.draft)?;
        let name = config.name.clone();
        let is_taken = || AdminError::invalid("name", format!("There is already a source named {name}."));
        if self.snapshot().await?.source(&name).is_ok() {
            return Err(is_taken());
        }
        let found = self.discover(&config, new.document).await?;
        config.complete(&found.hints)?;
        config.target.clone_from(&found.target);
        if config.target.is_none() && config.command.is_empty() {
            return Err(AdminError::invalid("base_url", "The document names no server. Give a base URL."));
        }

        let mut change = self.change(by).await?;
        if change.before.source(&name).is_ok() {
            return Err(is_taken());
        }
        let (id, rows) = (new_id(), self.first_rows(&mut change.tx, &config, &found, &new.only).await?);
        let picked: Vec<&Row> = rows.iter().filter(|row| row.picked != 0).collect();
        sql("INSERT INTO sources (id, name, sealed_config, remarks, takes_all, read_at, revision)
             VALUES ($1, $2, $3, $4, $5, $6, 0)")
        .bind_all([&id, &name, &self.0.vault.seal(&id, &(&config, &found.hints))])
        .bind(serde_json::json!(found.remarks).to_string())
        .bind(picked.len() == rows.len())
        .bind(now())
        .execute(&mut change.tx)
        .await?;
        rows::save(&mut change.tx, &id, &rows).await?;
        // A call that outlived an earlier source of this name may have been allowed since.
        end_allowances(&mut change.tx, &id).await?;
        let mut effects = self.gate_writes(&mut change, &name, &picked).await?;
        let detail = format!("{} at {}; tools: {}", config.kind, config.address(), picked.len());
        effects.extend(change.apply("source.add", &name, &detail).await?);
        Ok((name, effects))
    }

    /// It contacts nobody, so credentials can be mended while the source is down.
    pub async fn update_source(
        &self,
        by: &Actor,
        name: &str,
        draft: &SourceDraft,
    ) -> Result<Effects, AdminError> {
        let mut change = self.change(by).await?;
        let source = change.before.source(name)?.clone();
        let stored = &source.stored;
        let mut config = SourceConfig::clone(&stored.config).with(draft)?;
        let mut hints = stored.hints.clone();
        let origin = |config: &SourceConfig| config.url.as_ref().map(url::Url::origin);
        if config.kind == SourceKind::Mcp && origin(&config) != origin(&stored.config) {
            // The new server's secret must not go to the old server's token endpoint.
            hints = Hints::default();
            let has_bare_secret = draft.auth.is_some() && draft.token_url.trim().is_empty();
            match &mut config.credentials.auth {
                Auth::OAuth { token_url, .. } if has_bare_secret => *token_url = None,
                _ => {}
            }
        }
        config.complete(&hints)?;
        if config == *stored.config {
            return Err(AdminError::invalid("", "That changes nothing."));
        }
        sql("UPDATE sources SET sealed_config = $2, problem = NULL WHERE id = $1")
            .bind_all([&stored.id, &self.0.vault.seal(&stored.id, &(&config, &hints))])
            .execute(&mut change.tx)
            .await?;
        end_allowances(&mut change.tx, &stored.id).await?;
        let edited =
            if config.credentials == stored.config.credentials { "" } else { "; credentials edited" };
        change.apply("source.update", source.name(), &format!("at {}{edited}", config.address())).await
    }

    pub async fn remove_source(&self, by: &Actor, name: &str) -> Result<Effects, AdminError> {
        let mut change = self.change(by).await?;
        let source = change.before.source(name)?.clone();
        end_allowances(&mut change.tx, &source.stored.id).await?;
        for statement in [
            "DELETE FROM switched_off_tools WHERE name IN (SELECT name FROM source_tools WHERE source_id = $1)",
            "DELETE FROM source_tools WHERE source_id = $1",
            "DELETE FROM sources WHERE id = $1",
        ] {
            sql(statement).bind(&source.stored.id).execute(&mut change.tx).await?;
        }
        change.apply("source.remove", source.name(), "").await
    }

    /// Tries the source's service: what works, or what to fix.
    pub async fn check_source(&self, name: &str) -> Result<Result<String, String>, AdminError> {
        let snapshot = self.snapshot().await?;
        let check = snapshot.source(name)?.connection.check(&snapshot.setup);
        let verdict = tokio::time::timeout(DISCOVERY_LIMIT, check).await;
        Ok(verdict.unwrap_or_else(|_| Err("The check ran out of time.".into())))
    }

    pub(super) async fn discover(
        &self,
        config: &SourceConfig,
        document: Option<Vec<u8>>,
    ) -> Result<Found, AdminError> {
        let field = match (&document, config.command.is_empty()) {
            (Some(_), _) => "document",
            (None, true) => "url",
            (None, false) => "command",
        };
        let secrets = config.secrets_in_messages();
        let refuse = |why: &str| AdminError::invalid(field, secrets.masked(why.into()));
        match &document {
            Some(_) if config.kind == SourceKind::Mcp => {
                return Err(refuse("An MCP server takes no document."));
            }
            Some(bytes) if bytes.len() > MAX_DOCUMENT_BYTES => {
                return Err(refuse(&format!("A document can have at most {} MB.", MAX_DOCUMENT_BYTES >> 20)));
            }
            None if config.url.is_none() && config.command.is_empty() => {
                return Err(refuse("Give the OpenAPI document, as a file or by its URL."));
            }
            _ => {}
        }
        let snapshot = self.snapshot().await?;
        let discovery = self.0.sources.kind(config.kind)?.discover(config, document, &snapshot.setup);
        let late = |_| refuse(&format!("The source was not read within {} s.", DISCOVERY_LIMIT.as_secs()));
        let Discovery { operations, skipped, target, key_place, token_url, notes } =
            tokio::time::timeout(DISCOVERY_LIMIT, discovery)
                .await
                .map_err(late)?
                .map_err(|why| refuse(&why))?;
        let own = config.secrets();
        let offers = tokio::task::spawn_blocking(move || rows::offers(operations, &own)).await;
        Ok(Found {
            offers: offers.map_err(|error| refuse(&error.to_string()))?.map_err(|why| refuse(&why))?,
            remarks: SourcePreview {
                notes: notes.into_iter().map(|note| secrets.masked(note)).collect(),
                skipped,
                ..SourcePreview::default()
            },
            hints: Hints { key_place, token_url },
            // A document with no `servers` is served by its own API.
            target: config.target.clone().or(target).or_else(|| config.url.as_ref()?.join("/").ok()),
        })
    }

    async fn first_rows(
        &self,
        db: &mut AnyConnection,
        config: &SourceConfig,
        found: &Found,
        only: &str,
    ) -> Result<Vec<Row>, AdminError> {
        let offers: Vec<&Offer> = found.offers.iter().collect();
        let mut rows = rows::named(&config.name, &offers, self.taken_names(db).await?);
        let picks = pick(&config.name, &rows, only)?;
        rows.iter_mut().zip(picks).for_each(|(row, picked)| row.picked = picked.into());
        Ok(rows)
    }

    pub(super) async fn taken_names(&self, db: &mut AnyConnection) -> Result<HashSet<String>, StoreError> {
        let imported: Vec<(String,)> = sql("SELECT name FROM source_tools").all(db).await?;
        let built_in = self.0.tools.iter().map(|tool| tool.spec().name.clone());
        Ok(imported.into_iter().map(|(name,)| name).chain(built_in).collect())
    }
}

fn operation_view((name, id, title, read_only, picked): (String, String, String, i64, i64)) -> OperationView {
    OperationView { id, name, title, read_only: read_only != 0, picked: picked != 0 }
}

/// They were granted for the source as it was.
async fn end_allowances(db: &mut AnyConnection, source_id: &str) -> Result<(), StoreError> {
    let delete =
        sql("DELETE FROM allowances WHERE tool IN (SELECT name FROM source_tools WHERE source_id = $1)");
    delete.bind(source_id).execute(db).await.map(drop)
}
