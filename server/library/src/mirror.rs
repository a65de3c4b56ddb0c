//! An index of some rows of a table. It is caught up before every search, so it obeys each write that has
//! returned, whichever process made it.
//!
//! Every row that is written takes the table's next revision, and writers take turns. So a revision names
//! one state of one row, and all that is new has a higher revision than all that is known.

use std::{
    collections::{BTreeMap, HashSet},
    fmt::Display,
    ops::Range,
    sync::Arc,
};

use aihummer_model::AdminError;
use aihummer_runtime::{
    Setup,
    store::{Row, Store, StoreError, sql},
};
use aihummer_search::{Document, Index};
use sqlx::{AnyConnection, AssertSqlSafe};
use tokio::{sync::RwLock, task::spawn_blocking};

use crate::{
    Found,
    docs::INLINE_PASSAGES,
    meaning::{Meaning, Vectors},
};

pub(crate) trait Mirrored: Row + Send + 'static {
    const TABLE: &str;
    const COLUMNS: &str;
    /// What a hit tells of its row.
    type Label: Clone + Send + Sync;

    fn revision(&self) -> i64;

    /// Each document is one passage, which can be a hit.
    fn open(self) -> Result<(Self::Label, Vec<Document>), AdminError>;
}

/// The revision for a write. `removes` is whether it deletes or rewrites a row.
pub(crate) async fn next_revision<T: Mirrored>(
    tx: &mut AnyConnection,
    removes: bool,
) -> Result<i64, StoreError> {
    sql("UPDATE revisions SET latest = latest + 1, \
         last_removal = CASE WHEN $2 = 1 THEN latest + 1 ELSE last_removal END WHERE name = $1 RETURNING latest")
    .bind(T::TABLE)
    .bind(removes)
    .number(tx)
    .await
}

pub(crate) struct Mirror<T: Mirrored> {
    /// Which rows it holds. `$1` is the subject.
    condition: &'static str,
    subject: String,
    state: Arc<RwLock<State<T::Label>>>,
    vectors: Option<Arc<Vectors>>,
}

struct State<Label> {
    /// Every write up to this revision is obeyed.
    obeys: i64,
    /// Each row's positions in the index, by revision.
    rows: BTreeMap<i64, Range<usize>>,
    /// By position.
    labels: Vec<Option<Arc<Label>>>,
    index: Index,
}

pub(crate) type Hit<T> = (Arc<<T as Mirrored>::Label>, Arc<Document>);

impl<T: Mirrored> Default for Mirror<T> {
    fn default() -> Self {
        Self::new("$1 = ''", "")
    }
}

impl<T: Mirrored> Mirror<T> {
    pub fn new(condition: &'static str, subject: &str) -> Self {
        Self { condition, subject: subject.into(), state: Arc::default(), vectors: None }
    }

    /// It is then searched by meaning too, if a model is set.
    pub fn with_meaning(self) -> Self {
        Self { vectors: Some(Vectors::new(format!("{} {}", T::TABLE, self.subject))), ..self }
    }

    pub async fn search(
        &self,
        setup: &Setup,
        query: &str,
        limit: usize,
    ) -> Result<Found<Hit<T>>, AdminError> {
        let mut meaning = match &self.vectors {
            Some(vectors) => vectors.read_query(setup, query).await,
            None => Meaning::Unused,
        };
        self.catch_up(&setup.store).await?;
        let (state, query) = (self.state.clone().read_owned().await, query.to_owned());
        meaning.prepare(setup, &state.index).await;
        let is_small = state.index.passage_count() <= INLINE_PASSAGES;
        let search = move || {
            let Found { hits, note } = meaning.search(&state.index, &query, limit).map_err(failed)?;
            let hit = |at: usize| Some((state.labels[at].clone()?, state.index.documents()[at].clone()));
            Ok(Found { hits: hits.iter().filter_map(|found| hit(found.document)).collect(), note })
        };
        if is_small { search() } else { spawn_blocking(search).await.map_err(failed)? }
    }

    async fn catch_up(&self, store: &Store) -> Result<(), AdminError> {
        let asked = sql("SELECT latest, last_removal FROM revisions WHERE name = $1").bind(T::TABLE);
        let (latest, last_removal): (i64, i64) =
            asked.optional(&mut *store.read().await?).await?.unwrap_or_default();
        if self.state.read().await.obeys >= latest {
            return Ok(());
        }
        let mut state = self.state.clone().write_owned().await;
        if state.obeys >= latest {
            return Ok(());
        }

        let select = |columns: &str, after: i64| {
            let (table, condition) = (T::TABLE, self.condition);
            let text = format!(
                "SELECT {columns} FROM {table} WHERE ({condition}) AND revision > $2 ORDER BY revision"
            );
            sql(AssertSqlSafe(text)).bind(&self.subject).bind(after)
        };
        let mut db = store.read().await?;
        let mut remaining = None;
        if last_removal > state.obeys {
            let revisions = select("revision", 0).all::<(i64,)>(&mut db).await?;
            remaining = Some(revisions.into_iter().map(|(revision,)| revision).collect());
        }
        let known = state.rows.last_key_value().map_or(0, |(revision, _)| *revision).max(state.obeys);
        let new: Vec<T> = select(T::COLUMNS, known).all(&mut db).await?;
        drop(db);

        // The work is finished and kept even if the caller leaves. If it fails, the next search starts afresh.
        let apply = move || {
            let mut next = std::mem::take(&mut *state);
            remaining.into_iter().try_for_each(|remaining| next.retain(&remaining))?;
            next.add(new.into_iter().map(|row| {
                let revision = row.revision();
                let (label, documents) = row.open()?;
                Ok((revision, Arc::new(label), documents.into_iter().map(Arc::new).collect()))
            }))?;
            *state = State { obeys: latest, ..next };
            Ok(())
        };
        spawn_blocking(apply).await.map_err(failed)?
    }
}

impl<Label> Default for State<Label> {
    fn default() -> Self {
        Self { obeys: 0, rows: BTreeMap::new(), labels: Vec::new(), index: Index::default() }
    }
}

impl<Label> State<Label> {
    fn retain(&mut self, revisions: &HashSet<i64>) -> Result<(), AdminError> {
        let gone = self.rows.extract_if(.., |revision, _| !revisions.contains(revision));
        for position in gone.flat_map(|(_, positions)| positions) {
            self.index.remove(position);
            self.labels[position] = None;
        }
        if !self.index.is_mostly_removed() {
            return Ok(());
        }
        let Self { rows, labels, index, .. } = std::mem::take(self);
        self.add(rows.into_iter().filter_map(|(revision, positions)| {
            let label = labels[positions.clone()].first()?.clone()?;
            Some(Ok((revision, label, index.documents()[positions].to_vec())))
        }))
    }

    fn add(
        &mut self,
        rows: impl Iterator<Item = Result<(i64, Arc<Label>, Vec<Arc<Document>>), AdminError>>,
    ) -> Result<(), AdminError> {
        let mut all = Vec::new();
        for row in rows {
            let (revision, label, documents) = row?;
            let positions = self.labels.len()..self.labels.len() + documents.len();
            self.labels.resize(positions.end, Some(label));
            self.rows.insert(revision, positions);
            all.extend(documents);
        }
        self.index.extend(all).map_err(failed)
    }
}

pub(crate) fn failed(cause: impl Display) -> AdminError {
    tracing::error!(%cause, "a search index failed");
    AdminError::Unavailable("The search index failed. The gateway's log has the cause.".into())
}
