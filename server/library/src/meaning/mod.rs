//! Search by meaning. A search embeds its query, starts the embedding of whatever passages have no vector
//! yet, and ranks with the vectors that there are. It never fails for the model's sake.

mod filling;

use std::{collections::HashMap, sync::Arc, time::Duration};

use aihummer_egress::HttpFailure;
use aihummer_runtime::Setup;
use aihummer_search::{Index, IndexError, Match, Nearness};
use parking_lot::{Mutex, RwLock};
use tokio::time::{Instant, timeout_at};

use self::filling::Filling;
use crate::models::{Model, ModelError};

const QUERY_LIMIT: Duration = Duration::from_secs(5);
/// For how long after a change searches wait for its vectors.
const PATIENCE: Duration = Duration::from_secs(3);
/// For how long an endpoint that hangs, or refuses passages, is left alone.
const REST: Duration = Duration::from_secs(15);
/// Small models read no further.
const MAX_INPUT_CHARS: usize = 1500;

pub struct Found<Hit> {
    pub hits: Vec<Hit>,
    /// Why meaning played no part, or only some.
    pub note: Option<String>,
}

impl<Hit> Found<Hit> {
    pub fn map<Other>(self, convert: impl FnMut(Hit) -> Other) -> Found<Other> {
        Found { hits: self.hits.into_iter().map(convert).collect(), note: self.note }
    }
}

/// The vectors of one index, through its changes.
pub(crate) struct Vectors {
    collection: String,
    by_digest: RwLock<HashMap<String, Vec<f32>>>,
    latest: Mutex<Option<Arc<Filling>>>,
    /// Held by the filling that is at work. True once the table has been rid of unwanted vectors.
    turn: tokio::sync::Mutex<bool>,
    hung: Mutex<Option<(Instant, ModelError)>>,
}

/// What a model made of a query.
#[derive(Default)]
pub(crate) enum Meaning {
    #[default]
    Unused,
    Failed(ModelError),
    Known {
        vectors: Arc<Vectors>,
        model: Box<Model>,
        query: Vec<f32>,
        filling: Option<Arc<Filling>>,
    },
}

impl Vectors {
    pub fn new(collection: String) -> Arc<Self> {
        let (by_digest, latest, turn, hung) = Default::default();
        Arc::new(Self { collection, by_digest, latest, turn, hung })
    }

    pub async fn read_query(self: &Arc<Self>, setup: &Setup, query: &str) -> Meaning {
        let Some(model) = Model::embedder(setup) else { return Meaning::Unused };
        if let Some((_, error)) = self.hung.lock().clone().filter(|(since, _)| since.elapsed() < REST) {
            return Meaning::Failed(error);
        }
        match model.embed(&[input(query)], QUERY_LIMIT).await {
            Ok(one) => Meaning::Known {
                vectors: self.clone(),
                model: model.into(),
                query: one.concat(),
                filling: None,
            },
            Err(error) => {
                if matches!(error, ModelError::Request(HttpFailure::TimedOut(_))) {
                    *self.hung.lock() = Some((Instant::now(), error.clone()));
                }
                Meaning::Failed(error)
            }
        }
    }
}

impl Meaning {
    /// Has the index's passages embedded, and waits a little for that.
    pub async fn prepare(&mut self, setup: &Setup, index: &Index) {
        let Self::Known { vectors, model, query, filling } = self else { return };
        // The length tells of another model under the same name.
        let identity = format!("{} {}", model.name(), query.len());
        let current = {
            let mut latest = vectors.latest.lock();
            latest.take_if(|latest| !latest.serves(index, &identity));
            latest
                .get_or_insert_with(|| Filling::start(vectors.clone(), setup, model, identity, index))
                .clone()
        };
        drop(timeout_at(current.began + PATIENCE, current.ended.subscribe().wait_for(Option::is_some)).await);
        *filling = Some(current);
    }

    /// `index` is the one that was prepared.
    pub fn search(&self, index: &Index, words: &str, limit: usize) -> Result<Found<Match>, IndexError> {
        let Self::Known { vectors, query, filling: Some(filling), .. } = self else {
            return Ok(Found { hits: index.search(words, limit)?, note: self.failure() });
        };
        let (slots, by_digest) = (filling.slots.get(), vectors.by_digest.read());
        let near = slots.into_iter().flatten().filter_map(|slot| {
            let cosine = dot(by_digest.get(&slot.digest)?, query);
            Some(Nearness { document: slot.document, passage: slot.passage, cosine })
        });
        let near: Vec<_> = near.collect();
        drop(by_digest);
        let note =
            slots.is_none_or(|slots| near.len() < slots.len()).then(|| match &*filling.ended.borrow() {
                Some((_, Err(cause))) => {
                    format!("Some passages were searched by keyword only, as embedding them failed: {cause}.")
                }
                _ => "Some passages were searched by keyword only, as they are still being embedded.".into(),
            });
        Ok(Found { hits: index.search_with(words, limit, &near)?, note })
    }

    pub fn failure(&self) -> Option<String> {
        let Self::Failed(cause) = self else { return None };
        Some(format!("Searched by keyword only, as the embeddings endpoint failed: {cause}."))
    }
}

fn input(text: &str) -> &str {
    text.char_indices().nth(MAX_INPUT_CHARS).map_or(text, |(end, _)| &text[..end])
}

/// With several sums at once, which the compiler can keep in one register.
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let sums =
        a.iter().zip(b).fold([0.0; 8], |sums, (a, b)| std::array::from_fn(|at| sums[at] + a[at] * b[at]));
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}
