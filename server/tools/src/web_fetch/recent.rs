//! Documents that are being read in parts, so that the parts fit together and the site is asked once.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use aihummer_runtime::Settings;
use parking_lot::Mutex;
use url::Url;

use super::{Fetched, extract::Format};

const LIFETIME: Duration = Duration::from_secs(600);
const MAX_DOCUMENTS: usize = 64;
const MAX_BYTES: usize = 64 << 20;

#[derive(PartialEq)]
pub(super) struct Key {
    pub caller: String,
    pub url: Url,
    pub format: Format,
    pub whole_page: bool,
}

/// Newest first.
#[derive(Default)]
pub(super) struct Recent(Mutex<VecDeque<Entry>>);

struct Entry {
    key: Key,
    /// Under other settings the guard may judge its address otherwise.
    settings: Arc<Settings>,
    last_read: Instant,
    fetched: Arc<Fetched>,
}

impl Recent {
    pub fn find(&self, key: &Key, settings: &Arc<Settings>) -> Option<Arc<Fetched>> {
        let entries = self.0.lock();
        let entry = entries.iter().find(|entry| entry.key == *key && entry.is_valid(settings))?;
        Some(entry.fetched.clone())
    }

    /// With nothing to keep, it forgets the document.
    pub fn keep(&self, key: Key, settings: &Arc<Settings>, fetched: Option<Arc<Fetched>>) {
        let mut entries = self.0.lock();
        entries.retain(|entry| entry.key != key && entry.is_valid(settings));
        if let Some(fetched) = fetched {
            entries.push_front(Entry { key, settings: settings.clone(), last_read: Instant::now(), fetched });
        }
        entries.truncate(MAX_DOCUMENTS);
        let mut bytes = 0;
        entries.retain(|entry| {
            bytes += entry.fetched.extracted.text.len();
            bytes <= MAX_BYTES
        });
    }
}

impl Entry {
    fn is_valid(&self, settings: &Arc<Settings>) -> bool {
        Arc::ptr_eq(&self.settings, settings) && self.last_read.elapsed() < LIFETIME
    }
}
