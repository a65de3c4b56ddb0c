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

impl Runtime {
    pub(crate) async fn prune_records(&self) -> Result<(), AdminError> {
        let settings = self.current_settings().await?;
        let too_old = id_floor(now() - settings.number(&AUDIT_RETENTION_DAYS) * DAY);
        // However long a call has waited, its agent gets the time to collect it.
        let collected = now() - RESULT_LIFE;
        while self.delete_calls(&too_old, collected).await? {}

        // Reads go first, so that a flood of them cannot push out the record of what was approved.
        for ended_before in [0, collected] {
            while self.calls_size().await? > settings.number(&AUDIT_MAX_MB) * 1_000_000
                && self.delete_calls(&id_floor(now()), ended_before).await?
            {}
        }

        let mut tx = self.0.store.write().await?;
        sql("DELETE FROM admin_changes WHERE id < $1").bind(&too_old).execute(&mut tx).await?;
        sql("DELETE FROM notices WHERE call_id < $1").bind(&too_old).execute(&mut tx).await?;
        sql("DELETE FROM tool_usage WHERE hour < $1").bind(now() / HOUR - HOURS).execute(&mut tx).await?;
        sql("UPDATE calls SET sealed_result = NULL WHERE sealed_result IS NOT NULL AND ended_at < $1")
            .bind(now() - RESULT_LIFE)
            .lengthy()
            .execute(&mut tx)
            .await?;
        Ok(tx.commit().await?)
    }

    async fn calls_size(&self) -> Result<i64, StoreError> {
        sql("SELECT bytes FROM calls_size").number(&mut *self.0.store.read().await?).await
    }

    /// Deletes some ungated reads, and other calls that have ended in time: few, so that calls get their turns
    /// in between. Gives whether there were any.
    async fn delete_calls(&self, below_id: &str, ended_before: i64) -> Result<bool, StoreError> {
        let mut tx = self.0.store.write().await?;
        let oldest = sql("DELETE FROM calls WHERE id IN (
                              SELECT id FROM calls WHERE id < $1 AND (fingerprint IS NULL OR ended_at < $2)
                              ORDER BY id LIMIT 500)
                          RETURNING size");
        let sizes: Vec<(i64,)> = oldest.bind(below_id).bind(ended_before).all(&mut tx).await?;
        if sizes.is_empty() {
            return Ok(false);
        }
        add_size(&mut tx, -sizes.iter().map(|(size,)| size).sum::<i64>()).await?;
        tx.commit().await.map(|()| true)
    }
}
