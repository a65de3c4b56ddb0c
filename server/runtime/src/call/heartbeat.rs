//! Showing other servers that this one still runs its calls.

use std::{collections::HashSet, sync::LazyLock, time::Duration};

use parking_lot::Mutex;

use crate::{
    Runtime,
    ids::SECOND,
    now,
    store::{Bulk, StoreError},
};

const INTERVAL: Duration = Duration::from_secs(2);
/// A running call whose heartbeat is this old has lost its owner.
pub(super) const HEARTBEAT_LAPSE: i64 = 8 * SECOND;

static BEAT: LazyLock<Bulk> = LazyLock::new(|| {
    Bulk::new(2, "UPDATE calls SET heartbeat_at = column2 FROM (VALUES {rows}) AS given WHERE id = column1")
});

/// The ids of the committed calls that this process runs.
#[derive(Default)]
pub(crate) struct Heartbeats(Mutex<HashSet<String>>);

/// The call has a heartbeat until this is dropped.
pub(super) struct Beating<'a>(&'a Heartbeats, &'a str);

impl Heartbeats {
    pub(super) fn begin<'a>(&'a self, id: &'a str) -> Beating<'a> {
        self.0.lock().insert(id.into());
        Beating(self, id)
    }
}

impl Drop for Beating<'_> {
    fn drop(&mut self) {
        self.0.0.lock().remove(self.1);
    }
}

impl Runtime {
    /// A task of its own, so that a tool that hogs its thread neither looks dead nor holds the write lock.
    pub(crate) async fn keep_beating(self) {
        loop {
            tokio::time::sleep(INTERVAL).await;
            if let Err(error) = self.beat().await {
                tracing::error!(%error, "missed a heartbeat");
            }
        }
    }

    async fn beat(&self) -> Result<(), StoreError> {
        let ids: Vec<String> = self.0.heartbeats.0.lock().iter().cloned().collect();
        if ids.is_empty() {
            return Ok(());
        }
        let mut tx = self.0.store.write().await?;
        for update in BEAT.over(&tx, &ids, |update, id| update.bind(id).bind(now())) {
            update.execute(&mut tx).await?;
        }
        tx.commit().await
    }
}
