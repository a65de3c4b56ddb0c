//! Whether this server can take calls: its configuration is current, and its database takes a write.

use std::time::{Duration, Instant};

use aihummer_model::AdminError;
use tokio::sync::Mutex;

use super::sql;
use crate::{Runtime, ids::random_bytes};

/// Anyone may ask, so an answer is given again for this long.
const ANSWER_LIFE: Duration = Duration::from_secs(1);
const WRITE_LIMIT: Duration = Duration::from_secs(5);
/// More pages than a call takes, so that the last few free bytes of a disk do not pass for room.
const PROBE_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Readiness(Mutex<Option<(Instant, Result<(), AdminError>)>>);

impl Readiness {
    pub async fn check(&self, runtime: &Runtime) -> Result<(), AdminError> {
        runtime.snapshot().await?;
        let mut latest = self.0.lock().await;
        if let Some((_, answer)) = latest.as_ref().filter(|(at, _)| at.elapsed() < ANSWER_LIFE) {
            return answer.clone();
        }
        let answer = match tokio::time::timeout(WRITE_LIMIT, runtime.probe()).await {
            Ok(Ok(())) => Ok(()),
            _ => Err(AdminError::Unavailable(
                "The gateway's database takes no writes: its disk may be full. Its log has the cause.".into(),
            )),
        };
        *latest = Some((Instant::now(), answer.clone()));
        answer
    }
}

impl Runtime {
    async fn probe(&self) -> Result<(), AdminError> {
        // Random, or PostgreSQL would compress it and SQLite would skip the pages that are unchanged.
        let bytes = random_bytes::<PROBE_BYTES>().to_vec();
        let mut tx = self.0.store.write().await?;
        sql("UPDATE write_probe SET bytes = $1").bind(bytes).execute(&mut tx).await?;
        Ok(tx.commit().await?)
    }
}
