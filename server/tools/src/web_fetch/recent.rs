//! Documents that are being read in parts, so that the parts fit together and the site is asked once.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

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
    /// The air gap and the allow-list: under others, the guard may refuse its address.
    pub rules: (bool, String),
}

/// Newest first.
#[derive(Default)]
pub(super) struct Recent(Mutex<VecDeque<Entry>>);

struct Entry {
    key: Key,
    last_read: Instant,
    fetched: Arc<Fetched>,
}

impl Recent {
    pub fn find(&self, key: &Key) -> Option<Arc<Fetched>> {
        let entries = self.0.lock();
        let entry = entries.iter().find(|entry| entry.key == *key && entry.is_fresh())?;
        Some(entry.fetched.clone())
    }

    /// With nothing to keep, it forgets the document.
    pub fn keep(&self, key: Key, fetched: Option<Arc<Fetched>>) {
        let mut entries = self.0.lock();
        entries.retain(|entry| entry.key != key && entry.is_fresh());
        if let Some(fetched) = fetched {
            entries.push_front(Entry { key, last_read: Instant::now(), fetched });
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
    fn is_fresh(&self) -> bool {
        self.last_read.elapsed() < LIFETIME
    }
}
