//! Binary results. They live in the database, so that any replica can serve them, and never change.

use aihummer_model::AdminError;
use serde::{Deserialize, Serialize};

use crate::{
    Runtime,
    ids::{DAY, new_id},
    now,
    settings::builtin::FILES_MAX_MB,
    store::sql,
};

const MAX_FILE_BYTES: usize = 25 << 20;
/// It bounds how many files one caller has.
const SMALLEST_COUNTED_BYTES: u64 = 50_000;
const LINK_LIFE: i64 = DAY;
pub(crate) const FILE_LIFE: i64 = 7 * DAY;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileRef {
    pub id: String,
    /// Works without a key, for a day.
    pub url: String,
    pub name: String,
    pub media_type: String,
    pub size: u64,
}

#[derive(sqlx::FromRow)]
pub struct StoredFile {
    pub name: String,
    pub media_type: String,
    pub bytes: Vec<u8>,
    caller_id: String,
}

pub enum FileAccess<'a> {
    /// The id of a caller, who reaches only its own files.
    Owner(&'a str),
    Link {
        expires: i64,
        signature: &'a str,
    },
    /// Whoever asks has been checked in another way.
    Granted,
}

impl Runtime {
    pub(crate) async fn store_file(
        &self,
        caller_id: &str,
        name: &str,
        media_type: &str,
        bytes: Vec<u8>,
    ) -> Result<FileRef, AdminError> {
        if bytes.len() > MAX_FILE_BYTES {
            return Err(AdminError::invalid(
                "file",
                format!("A file can have at most {} MB.", MAX_FILE_BYTES >> 20),
            ));
        }
        let (id, size, expires) = (new_id(), bytes.len() as u64, now() + LINK_LIFE);
        let cap = self.current_settings().await?.number(&FILES_MAX_MB) * 1_000_000;
        let mut tx = self.0.store.write().await?;
        sql("INSERT INTO files (id, caller_id, name, media_type, size, bytes) VALUES ($1, $2, $3, $4, $5, $6)")
            .bind_all([&id, caller_id, name, media_type])
            .bind(size.max(SMALLEST_COUNTED_BYTES) as i64)
            .bind(bytes)
            .execute(&mut tx)
            .await?;
        // An agent in a loop pushes out its own oldest files, and fills no disk.
        sql("DELETE FROM files WHERE id <> $3 AND id IN (SELECT id FROM (
                 SELECT id, SUM(size) OVER (ORDER BY id DESC) AS total FROM files WHERE caller_id = $1) AS newest
             WHERE total > $2)")
        .bind(caller_id)
        .bind(cap)
        .bind(&id)
        .execute(&mut tx)
        .await?;
        tx.commit().await?;
        let signature = self.0.vault.sign(&link_claim(&id, expires));
        let url = format!("{}/v1/files/{id}?expires={expires}&signature={signature}", self.base_url());
        Ok(FileRef { id, url, name: name.into(), media_type: media_type.into(), size })
    }

    pub async fn file(&self, id: &str, access: FileAccess<'_>) -> Result<StoredFile, AdminError> {
        if let FileAccess::Link { expires, signature } = access
            && (expires < now() || !self.0.vault.verifies(&link_claim(id, expires), signature))
        {
            return Err(AdminError::Forbidden("This link is wrong or has expired.".into()));
        }
        let mut db = self.0.store.read().await?;
        let file: Option<StoredFile> =
            sql("SELECT name, media_type, bytes, caller_id FROM files WHERE id = $1")
                .bind(id)
                .optional(&mut db)
                .await?;
        file.filter(|file| !matches!(access, FileAccess::Owner(caller_id) if caller_id != file.caller_id))
            .ok_or_else(|| {
                AdminError::NotFound("There is no such file. Files are kept for a week at most.".into())
            })
    }
}

fn link_claim(id: &str, expires: i64) -> String {
    format!("file {expires} {id}")
}
