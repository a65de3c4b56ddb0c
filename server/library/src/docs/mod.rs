//! The documentation that agents search: the embedded manual, or the admin's folder of Markdown.

mod edition;
mod shelf;
mod source;

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use aihummer_runtime::{Kind, Setting, Settings, Setup};
use aihummer_search::IndexError;
use serde::Serialize;
use shelf::Shelf;
use tokio::task::{JoinError, JoinHandle, spawn_blocking};

use crate::{
    Found,
    meaning::{Meaning, Vectors},
    models::Model,
};

pub static DOCS_DIR: Setting = Setting {
    key: "AIHUMMER_DOCS_DIR",
    title: "Documentation folder",
    group: "Documentation",
    help: "A folder of Markdown for docs_search and docs_read, with or without language subfolders such as en \
           and ru. Empty means the built-in manual.",
    help_ru: "Папка с файлами Markdown для docs_search и docs_read, с языковыми подпапками (en, ru) или без них. \
              Пустое значение означает встроенное руководство.",
    kind: Kind::Path,
    default: "",
    stored_only: true,
    secret: false,
};

/// How long a folder is taken to be unchanged.
const FRESH_FOR: Duration = Duration::from_secs(1);
/// From this age on it is looked at in the background, so that under steady use no call waits for that.
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(750);
/// How long a call waits for a changed folder to be indexed before it answers from the last index.
const PATIENCE: Duration = Duration::from_secs(5);
/// Up to this many passages, a search is over too soon to be worth another thread.
pub(crate) const INLINE_PASSAGES: usize = 10_000;
const MAX_QUERY_CHARS: usize = 2000;
const MAX_PATH_CHARS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct DocsPage {
    /// Relative to the docs folder, such as `en/filesystem.md`.
    pub path: String,
    pub title: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct DocsHit {
    pub path: String,
    pub title: String,
    pub heading: String,
    /// Empty for the text above a page's first heading.
    pub anchor: String,
    /// Plain text.
    pub snippet: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct DocsText {
    pub path: String,
    pub title: String,
    /// Markdown without front matter: the page, or the section that the anchor named.
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DocsStatus {
    pub pages: usize,
    /// Empty for a folder without language subfolders.
    pub languages: Vec<String>,
    /// Each file that was left out, and why.
    pub skipped: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum DocsError {
    /// The query, language or path has to change.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Unreadable(String),
    #[error("The documentation folder cannot be read: {0}. An admin can correct AIHUMMER_DOCS_DIR.")]
    Folder(String),
    #[error(transparent)]
    Index(#[from] IndexError),
    #[error("The documentation could not be searched: {0}.")]
    Task(#[from] JoinError),
}

/// Cheap to create: pages are read and indexed on first use.
#[derive(Default)]
pub struct Docs {
    loaded: Arc<parking_lot::RwLock<Option<Loaded>>>,
    /// Held while a folder is read, so that it is read once however many calls wait.
    loading: Arc<tokio::sync::Mutex<()>>,
    /// By language.
    vectors: parking_lot::Mutex<HashMap<String, Arc<Vectors>>>,
}

#[derive(Clone)]
struct Loaded {
    shelf: Arc<Shelf>,
    checked: Instant,
}

impl Docs {
    /// The pages in `lang`, or in the default language, by path. An untranslated page is in every list.
    pub async fn pages(&self, settings: &Settings, lang: Option<&str>) -> Result<Vec<DocsPage>, DocsError> {
        self.shelf(settings).await?.pages(lang)
    }

    /// The best section of each of the best `limit` pages, in `lang` or else in the query's language.
    pub async fn search(
        &self,
        settings: &Settings,
        query: &str,
        lang: Option<&str>,
        limit: usize,
    ) -> Result<Vec<DocsHit>, DocsError> {
        Self::validate_query(query)?;
        let shelf = self.shelf(settings).await?;
        if shelf.largest_index() <= INLINE_PASSAGES {
            return shelf.search(query, lang, limit);
        }
        let (query, lang) = (query.to_owned(), lang.map(str::to_owned));
        spawn_blocking(move || shelf.search(&query, lang.as_deref(), limit)).await?
    }

    /// As [`Self::search`], and by meaning too if a model is set.
    pub async fn find(
        &self,
        setup: &Setup,
        query: &str,
        lang: Option<&str>,
        limit: usize,
    ) -> Result<Found<DocsHit>, DocsError> {
        Self::validate_query(query)?;
        let mut meaning = Meaning::Unused;
        if Model::embedder(setup).is_some() {
            let edition = self.shelf(&setup.settings).await?.edition_for(query, lang)?;
            let new = || Vectors::new(format!("docs {}", edition.lang));
            let vectors = self.vectors.lock().entry(edition.lang.clone()).or_insert_with(new).clone();
            meaning = vectors.read_query(setup, query).await;
            if meaning.failure().is_none() {
                meaning.prepare(setup, &edition.index).await;
                let query = query.to_owned();
                let search = move || {
                    Ok(meaning.search(&edition.index, &query, limit)?.map(|found| edition.hit(found)))
                };
                return spawn_blocking(search).await?;
            }
        }
        Ok(Found { hits: self.search(&setup.settings, query, lang, limit).await?, note: meaning.failure() })
    }

    /// A page, or with `#anchor` one section of it.
    pub async fn read(&self, settings: &Settings, path: &str) -> Result<DocsText, DocsError> {
        Self::validate_path(path)?;
        let (shelf, path) = (self.shelf(settings).await?, path.to_owned());
        spawn_blocking(move || shelf.read(&path)).await?
    }

    pub async fn status(&self, settings: &Settings) -> Result<DocsStatus, DocsError> {
        Ok(self.shelf(settings).await?.status())
    }

    pub fn validate_query(query: &str) -> Result<(), DocsError> {
        validate("query", query, MAX_QUERY_CHARS)
    }

    pub fn validate_path(path: &str) -> Result<(), DocsError> {
        validate("path", path, MAX_PATH_CHARS)
    }

    async fn shelf(&self, settings: &Settings) -> Result<Arc<Shelf>, DocsError> {
        let folder = settings.text(&DOCS_DIR);
        let Some(last) = self.loaded_from(folder) else {
            let turn = self.loading.clone().lock_owned().await;
            return match self.loaded_from(folder) {
                Some(loaded) => Ok(loaded.shelf),
                None => self.load(folder, None, turn).await?,
            };
        };
        let age = last.checked.elapsed();
        if folder.is_empty() || age < LOOK_AGAIN_AFTER {
            return Ok(last.shelf);
        }
        let Ok(turn) = self.loading.clone().try_lock_owned() else { return Ok(last.shelf) };
        let reloading = self.load(folder, Some(last.shelf.clone()), turn);
        if age < FRESH_FOR {
            return Ok(last.shelf);
        }
        tokio::time::timeout(PATIENCE, reloading).await.map_or(Ok(last.shelf), |loaded| loaded?)
    }

    fn loaded_from(&self, folder: &str) -> Option<Loaded> {
        self.loaded.read().clone().filter(|loaded| loaded.shelf.folder == folder)
    }

    /// The work is finished and kept even if the caller leaves.
    fn load(
        &self,
        folder: &str,
        last: Option<Arc<Shelf>>,
        turn: tokio::sync::OwnedMutexGuard<()>,
    ) -> JoinHandle<Result<Arc<Shelf>, DocsError>> {
        let (folder, loaded) = (folder.to_owned(), self.loaded.clone());
        let work = move || {
            let _turn = turn;
            let shelf = Shelf::load(folder, last);
            let fresh =
                shelf.as_ref().ok().map(|shelf| Loaded { shelf: shelf.clone(), checked: Instant::now() });
            // Freeing a large index takes a while, so it happens after the lock is released.
            let _old = std::mem::replace(&mut *loaded.write(), fresh);
            shelf
        };
        spawn_blocking(work)
    }
}

fn validate(name: &str, text: &str, max_chars: usize) -> Result<(), DocsError> {
    if text.trim().is_empty() {
        Err(DocsError::Invalid(format!("The {name} is empty.")))
    } else if text.chars().nth(max_chars).is_some() {
        Err(DocsError::Invalid(format!("The {name} is longer than {max_chars} characters.")))
    } else {
        Ok(())
    }
}
