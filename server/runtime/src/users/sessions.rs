//! The rows behind browser sessions. Ids are kept hashed, so a copy of the database logs nobody in.

use aihummer_model::AdminError;

use crate::{Runtime, ids::digest, now, store::sql};

impl Runtime {
    pub async fn save_session(
        &self,
        id: &str,
        user_id: Option<&str>,
        data: &str,
        expires_at: i64,
    ) -> Result<(), AdminError> {
        let mut tx = self.0.store.write().await?;
        sql("INSERT INTO sessions (id_hash, user_id, data, expires_at) VALUES ($1, $2, $3, $4)
             ON CONFLICT (id_hash) DO UPDATE SET user_id = $2, data = $3, expires_at = $4")
        .bind(digest(id))
        .bind(user_id)
        .bind(data)
        .bind(expires_at)
        .execute(&mut tx)
        .await?;
        Ok(tx.commit().await?)
    }

    pub async fn load_session(&self, id: &str) -> Result<Option<String>, AdminError> {
        let session = sql("SELECT data FROM sessions WHERE id_hash = $1 AND expires_at > $2")
            .bind(digest(id))
            .bind(now());
        Ok(session.optional(&mut *self.0.store.read().await?).await?.map(|(data,)| data))
    }

    pub async fn delete_session(&self, id: &str) -> Result<(), AdminError> {
        let mut tx = self.0.store.write().await?;
        sql("DELETE FROM sessions WHERE id_hash = $1").bind(digest(id)).execute(&mut tx).await?;
        Ok(tx.commit().await?)
    }
}
