//! Getting a vector for each passage of one version of an index: from memory, the database or the model.

use std::{
    collections::HashSet,
    error::Error,
    sync::{Arc, OnceLock},
    time::Duration,
};

use aihummer_model::AdminError;
use aihummer_runtime::{
    Setup, digest,
    store::{Sql, Store, placeholders, sql},
};
use aihummer_search::{Document, Index};
use sqlx::AssertSqlSafe;
use tokio::{sync::watch, task::spawn_blocking, time::Instant};

use super::{REST, Vectors, input};
use crate::models::{Model, ModelError};

const TEXTS_PER_REQUEST: usize = 32;
const DIGESTS_PER_QUERY: usize = 500;
const REQUEST_LIMIT: Duration = Duration::from_secs(120);
/// One passage that the model refuses must not hold up the rest, nor a broken endpoint be asked for them all.
const MAX_FAILURES_IN_A_ROW: usize = 3;

pub(crate) struct Filling {
    version: u64,
    identity: String,
    pub(super) began: Instant,
    /// In the order of the index.
    pub(super) slots: OnceLock<Vec<Slot>>,
    pub(super) ended: watch::Sender<Option<(Instant, Result<(), String>)>>,
}

pub(super) struct Slot {
    pub document: usize,
    pub passage: usize,
    pub digest: String,
}

impl Filling {
    pub(super) fn start(
        vectors: Arc<Vectors>,
        setup: &Setup,
        model: &Model,
        identity: String,
        index: &Index,
    ) -> Arc<Self> {
        let (slots, ended) = Default::default();
        let filling =
            Arc::new(Self { version: index.version(), identity, began: Instant::now(), slots, ended });
        let (store, documents) = (setup.store.clone(), index.documents().into());
        let work = Work { filling: filling.clone(), vectors, store, model: model.clone(), documents };
        tokio::spawn(async move {
            let outcome = work.run().await.map_err(|cause| cause.to_string());
            work.filling.ended.send_replace(Some((Instant::now(), outcome)));
        });
        filling
    }

    pub(super) fn serves(&self, index: &Index, identity: &str) -> bool {
        let is_worth_repeating = matches!(*self.ended.borrow(), Some((at, Err(_))) if at.elapsed() >= REST);
        self.version == index.version() && self.identity == identity && !is_worth_repeating
    }
}

struct Work {
    filling: Arc<Filling>,
    vectors: Arc<Vectors>,
    store: Store,
    model: Model,
    documents: Arc<[Arc<Document>]>,
}

impl Work {
    async fn run(&self) -> Result<(), Box<dyn Error + Send + Sync>> {
        let (documents, identity) = (self.documents.clone(), self.filling.identity.clone());
        let slots = spawn_blocking(move || slots(&documents, &identity)).await?;
        let slots = self.filling.slots.get_or_init(|| slots);
        let mut is_pruned = self.vectors.turn.lock().await;
        if self.is_outdated() {
            return Ok(());
        }
        self.prune(slots, !*is_pruned).await?;
        *is_pruned = true;
        for batch in self.missing(slots).chunks(DIGESTS_PER_QUERY) {
            self.load(batch).await?;
        }

        let (mut outcome, mut failures) = (Ok(()), 0);
        for batch in self.missing(slots).chunks(TEXTS_PER_REQUEST) {
            if self.is_outdated() || failures == MAX_FAILURES_IN_A_ROW {
                break;
            }
            let mut results = vec![self.embed(batch).await?];
            if batch.len() > 1 && results[0].as_ref().is_err_and(ModelError::blames_the_input) {
                results.clear();
                for one in batch.chunks(1) {
                    results.push(self.embed(one).await?);
                }
            }
            failures = if results.iter().any(Result::is_ok) { 0 } else { failures + 1 };
            if let Some(cause) = results.into_iter().find_map(Result::err) {
                outcome = Err(cause.into());
            }
        }
        outcome
    }

    /// The inner error is the model's.
    async fn embed(&self, batch: &[&Slot]) -> Result<Result<(), ModelError>, AdminError> {
        let texts: Vec<_> =
            batch.iter().map(|slot| text(&self.documents[slot.document], slot.passage)).collect();
        match self.model.embed(&texts.iter().map(String::as_str).collect::<Vec<_>>(), REQUEST_LIMIT).await {
            Ok(vectors) => self.save(batch, vectors).await.map(Ok),
            Err(cause) => Ok(Err(cause)),
        }
    }

    fn is_outdated(&self) -> bool {
        self.vectors.latest.lock().as_ref().is_none_or(|latest| !Arc::ptr_eq(latest, &self.filling))
    }

    /// One slot for each text that has no vector in memory.
    fn missing<'a>(&self, slots: &'a [Slot]) -> Vec<&'a Slot> {
        let (by_digest, mut seen) = (self.vectors.by_digest.read(), HashSet::new());
        slots
            .iter()
            .filter(|slot| !by_digest.contains_key(&slot.digest) && seen.insert(&slot.digest))
            .collect()
    }

    /// Deletes the vectors of texts that are gone, and those of other models.
    async fn prune(&self, slots: &[Slot], is_first: bool) -> Result<(), AdminError> {
        let wanted: HashSet<_> = slots.iter().map(|slot| &slot.digest).collect();
        let mut gone: Vec<_> = self
            .vectors
            .by_digest
            .write()
            .extract_if(|digest, _| !wanted.contains(digest))
            .map(|(digest, _)| digest)
            .collect();
        if is_first {
            let stored =
                sql("SELECT digest FROM vectors WHERE collection = $1").bind(&self.vectors.collection);
            let stored: Vec<(String,)> = stored.all(&mut *self.store.read().await?).await?;
            gone.extend(stored.into_iter().map(|(digest,)| digest).filter(|digest| !wanted.contains(digest)));
        }
        for batch in gone.chunks(DIGESTS_PER_QUERY) {
            let mut tx = self.store.write().await?;
            self.among("DELETE", batch.iter()).execute(&mut tx).await?;
            tx.commit().await?;
        }
        Ok(())
    }

    async fn load(&self, batch: &[&Slot]) -> Result<(), AdminError> {
        let stored = self.among("SELECT digest, vector", batch.iter().map(|slot| &slot.digest));
        let stored: Vec<(String, Vec<u8>)> = stored.all(&mut *self.store.read().await?).await?;
        let floats = |bytes: &[u8]| bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
        // One that is not of length 1 is damaged, and so is asked for again.
        let is_whole =
            |vector: &Vec<f32>| (vector.iter().map(|value| value * value).sum::<f32>() - 1.0).abs() < 1e-3;
        let stored = stored.into_iter().map(|(digest, bytes)| (digest, floats(&bytes)));
        self.vectors.by_digest.write().extend(stored.filter(|(_, vector)| is_whole(vector)));
        Ok(())
    }

    async fn save(&self, batch: &[&Slot], vectors: Vec<Vec<f32>>) -> Result<(), AdminError> {
        let mut tx = self.store.write().await?;
        for (slot, vector) in batch.iter().zip(&vectors) {
            sql("INSERT INTO vectors (collection, digest, vector) VALUES ($1, $2, $3)
                 ON CONFLICT (collection, digest) DO UPDATE SET vector = $3")
            .bind_all([&self.vectors.collection, &slot.digest])
            .bind(vector.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>())
            .execute(&mut tx)
            .await?;
        }
        tx.commit().await?;
        self.vectors.by_digest.write().extend(batch.iter().map(|slot| slot.digest.clone()).zip(vectors));
        Ok(())
    }

    fn among<'a>(&self, verb: &str, digests: impl ExactSizeIterator<Item = &'a String>) -> Sql {
        let text = format!(
            "{verb} FROM vectors WHERE collection = $1 AND digest IN ({})",
            placeholders(2, digests.len())
        );
        sql(AssertSqlSafe(text)).bind(&self.vectors.collection).bind_all(digests)
    }
}

fn slots(documents: &[Arc<Document>], identity: &str) -> Vec<Slot> {
    let mut slots = Vec::new();
    for (document, content) in documents.iter().enumerate() {
        for passage in 0..content.passages.len() {
            let text = text(content, passage);
            if !text.is_empty() {
                slots.push(Slot { document, passage, digest: digest(format!("{identity}\n{text}")) });
            }
        }
    }
    slots
}

/// What the model reads of a passage.
fn text(document: &Document, passage: usize) -> String {
    let passage = &document.passages[passage];
    let title = if document.title == passage.heading { "" } else { &document.title };
    input([title, &passage.heading, &passage.text].join("\n").trim()).into()
}
