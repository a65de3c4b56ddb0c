//! Deleting records that are too old or too many. Open calls are never deleted.

use aihummer_model::AdminError;

use super::{add_size, usage::HOURS};
use crate::{
    Runtime,
    ids::{DAY, HOUR, id_floor},
    now,
    settings::builtin::{AUDIT_MAX_MB, AUDIT_RETENTION_DAYS},
    store::{StoreError, sql},
};

/// How long the full result of a committed call can be collected.
const RESULT_LIFE: i64 = DAY;

/// Each step is short, so that calls get their turns in between.
macro_rules! delete_oldest {
    ($condition:literal) => {
        concat!(
            "DELETE FROM calls WHERE id IN (SELECT id FROM calls WHERE id < $1 AND ",
            $condition,
            " ORDER BY id LIMIT 500) RETURNING size"
        )
    };
}

const READS: &str = delete_oldest!("fingerprint IS NULL");
const ENDED: &str = delete_oldest!("(fingerprint IS NULL OR ended_at IS NOT NULL)");

impl Runtime {
    pub(crate) async fn prune_records(&self) -> Result<(), AdminError> {
        let settings = self.current_settings().await?;
        let too_old = id_floor(now() - settings.number(&AUDIT_RETENTION_DAYS) * DAY);
        while self.delete_calls(ENDED, &too_old).await? {}

        // Reads go first, so that a flood of them cannot push out the record of what was approved.
        // Other calls stay for as long as a repeat may be looking for them.
        for (statement, below) in [(READS, now()), (ENDED, now() - RESULT_LIFE)] {
            while self.calls_size().await? > settings.number(&AUDIT_MAX_MB) * 1_000_000
                && self.delete_calls(statement, &id_floor(below)).await?
            {}
        }

        let mut tx = self.0.store.write().await?;
        sql("DELETE FROM admin_changes WHERE id < $1").bind(&too_old).execute(&mut tx).await?;
        sql("DELETE FROM notices WHERE call_id < $1").bind(&too_old).execute(&mut tx).await?;
        sql("DELETE FROM tool_usage WHERE hour < $1").bind(now() / HOUR - HOURS).execute(&mut tx).await?;
        sql("UPDATE calls SET sealed_result = NULL WHERE sealed_result IS NOT NULL AND ended_at < $1")
            .bind(now() - RESULT_LIFE)
            .execute(&mut tx)
            .await?;
        Ok(tx.commit().await?)
    }

    async fn calls_size(&self) -> Result<i64, StoreError> {
        sql("SELECT bytes FROM calls_size").number(&mut *self.0.store.read().await?).await
    }

    /// Gives whether there was anything to delete.
    async fn delete_calls(&self, statement: &'static str, below_id: &str) -> Result<bool, StoreError> {
        let mut tx = self.0.store.write().await?;
        let sizes: Vec<(i64,)> = sql(statement).bind(below_id).all(&mut tx).await?;
        if sizes.is_empty() {
            return Ok(false);
        }
        add_size(&mut tx, -sizes.iter().map(|(size,)| size).sum::<i64>()).await?;
        tx.commit().await.map(|()| true)
    }
}
