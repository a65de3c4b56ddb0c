//! What falls due by the clock. Every server does it; doing it twice is harmless.

use std::time::Duration;

use aihummer_model::AdminError;

use crate::{
    Runtime, files,
    ids::{MINUTE, millis},
    now,
    settings::builtin::FILE_TTL,
    store::sql,
};

const CALL_SWEEP: Duration = Duration::from_millis(500);
const PRUNE: Duration = Duration::from_secs(60);
/// A process that has been away for longer reloads everything.
const CHANGE_LOG_LIFE: i64 = 10 * MINUTE;

impl Runtime {
    pub(crate) async fn keep_house(self) {
        let sweep = every(CALL_SWEEP, || async { Ok(self.end_abandoned_calls().await?) });
        let prune = every(PRUNE, || async { self.prune_expired().await.and(self.prune_records().await) });
        tokio::join!(sweep, prune);
    }

    async fn prune_expired(&self) -> Result<(), AdminError> {
        let file_life = millis(self.current_settings().await?.duration(&FILE_TTL));
        let mut tx = self.0.store.write().await?;
        for statement in [
            "DELETE FROM sessions WHERE expires_at < $1",
            "DELETE FROM invitations WHERE expires_at < $1",
            "DELETE FROM allowances WHERE expires_at < $1",
        ] {
            sql(statement).bind(now()).execute(&mut tx).await?;
        }
        sql("DELETE FROM changes WHERE at < $1 AND seq < (SELECT MAX(seq) FROM changes)")
            .bind(now() - CHANGE_LOG_LIFE)
            .execute(&mut tx)
            .await?;
        files::delete_older(&mut tx, now() - file_life).await?;
        Ok(tx.commit().await?)
    }
}

async fn every<F: Future<Output = Result<(), AdminError>>>(period: Duration, job: impl Fn() -> F) {
    loop {
        // The cause of a failure is logged where it arises.
        let pause = if job().await.is_ok() { period } else { period.max(Duration::from_secs(2)) };
        tokio::time::sleep(pause).await;
    }
}
