//! Binary results. They live in the database, so that any replica can serve them, and never change.

use aihummer_model::{AdminError, Fact, Layout};
use serde::{Deserialize, Serialize};

use crate::{
    Runtime, Settings,
    ids::{id_floor, millis, new_id},
    now,
    settings::builtin::{FILE_LINK_TTL, FILE_MAX_MB, FILES_MAX_MB},
    store::{StoreError, Tx, sql},
};

/// It bounds how many files one caller has.
const SMALLEST_COUNTED_BYTES: u64 = 50_000;
/// File systems take 255, and a tool may put something in front.
const MAX_NAME_BYTES: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileRef {
    pub id: String,
    /// Works without a key, until it expires.
    pub url: String,
    pub name: String,
    pub media_type: String,
    pub size: u64,
}

#[derive(sqlx::FromRow)]
pub struct StoredFile {
    pub id: String,
    /// Safe as one part of a path.
    pub name: String,
    pub media_type: String,
    pub bytes: Vec<u8>,
    caller_id: String,
}

impl StoredFile {
    /// For an [`Explanation`](crate::Explanation): the approver can open the file, and it is kept while the call is open.
    pub fn fact(&self, role: &str) -> Fact {
        Fact::new(&format!("{role}: {} ({} bytes)", self.name, self.bytes.len()), &self.id, Layout::File)
    }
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
        let settings = self.current_settings().await?;
        if bytes.len() > max_file_bytes(&settings) {
            let most = settings.number(&FILE_MAX_MB);
            return Err(AdminError::invalid("file", format!("A file can have at most {most} MB.")));
        }
        let bytes = settings.secrets.masked_if_text(bytes);
        let (id, size, name) = (new_id(), bytes.len() as u64, plain_name(name));
        // It becomes a header, and may have come from a mail or a page.
        let is_type =
            media_type.contains('/') && media_type.bytes().all(|byte| (b' '..=b'~').contains(&byte));
        let media_type = if is_type { media_type } else { "application/octet-stream" };
        let expires = now() + millis(settings.duration(&FILE_LINK_TTL));
        let mut tx = self.0.store.write().await?;
        sql("INSERT INTO files (id, caller_id, name, media_type, size, bytes) VALUES ($1, $2, $3, $4, $5, $6)")
            .bind_all([&id, caller_id, &name, media_type])
            .bind(size.max(SMALLEST_COUNTED_BYTES) as i64)
            .bind(bytes)
            .lengthy()
            .execute(&mut tx)
            .await?;
        make_room(&mut tx, caller_id, &id, settings.number(&FILES_MAX_MB) << 20).await?;
        tx.commit().await?;
        let signature = self.0.vault.sign(&link_claim(&id, expires));
        let url = format!("{}/v1/files/{id}?expires={expires}&signature={signature}", self.base_url());
        Ok(FileRef { id, url, name, media_type: media_type.into(), size })
    }

    pub async fn file(&self, id: &str, access: FileAccess<'_>) -> Result<StoredFile, AdminError> {
        if let FileAccess::Link { expires, signature } = access
            && (expires < now() || !self.0.vault.verifies(&link_claim(id, expires), signature))
        {
            return Err(AdminError::Forbidden("This link is wrong or has expired.".into()));
        }
        let mut db = self.0.store.read().await?;
        let file: Option<StoredFile> =
            sql("SELECT id, name, media_type, bytes, caller_id FROM files WHERE id = $1")
                // PostgreSQL would refuse a NUL, where the answer is only that there is no such file.
                .bind(id.replace('\0', " "))
                .lengthy()
                .optional(&mut db)
                .await?;
        file.filter(|file| !matches!(access, FileAccess::Owner(caller_id) if caller_id != file.caller_id))
            .ok_or_else(|| AdminError::NotFound("There is no such file. It may have expired.".into()))
    }
}

pub(crate) fn max_file_bytes(settings: &Settings) -> usize {
    (settings.number(&FILE_MAX_MB) as usize) << 20
}

/// Keeps the files that a gated call shows to its approver for as long as the call is open.
pub(crate) async fn keep_for_call(tx: &mut Tx, call_id: &str, facts: &[Fact]) -> Result<(), StoreError> {
    for file_id in facts.iter().filter_map(Fact::file) {
        sql("INSERT INTO call_files (file_id, call_id) VALUES ($1, $2) ON CONFLICT DO NOTHING")
            .bind_all([file_id, call_id])
            .execute(tx)
            .await?;
    }
    Ok(())
}

/// Spares those that an open call shows to its approver.
pub(crate) async fn delete_older(tx: &mut Tx, than: i64) -> Result<(), StoreError> {
    sql("DELETE FROM files WHERE id < $1
         AND id NOT IN (SELECT file_id FROM call_files JOIN calls ON calls.id = call_id
                        WHERE status IN ('pending', 'approved', 'running'))")
    .bind(id_floor(than))
    .lengthy()
    .execute(tx)
    .await?;
    sql("DELETE FROM call_files WHERE file_id NOT IN (SELECT id FROM files)").execute(tx).await?;
    Ok(())
}

/// An agent in a loop pushes out its own oldest files, and fills no disk.
async fn make_room(tx: &mut Tx, caller_id: &str, newest: &str, cap: i64) -> Result<(), AdminError> {
    let total = || sql("SELECT CAST(SUM(size) AS BIGINT) FROM files WHERE caller_id = $1").bind(caller_id);
    if total().number(tx).await? <= cap {
        return Ok(());
    }
    let files: Vec<(String, i64, i64)> =
        sql("SELECT id, size, (SELECT COUNT(*) FROM call_files JOIN calls ON calls.id = call_id
                           WHERE file_id = files.id AND status IN ('pending', 'approved', 'running'))
         FROM files WHERE caller_id = $1 ORDER BY id")
        .bind(caller_id)
        .all(tx)
        .await?;
    let mut excess = files.iter().map(|(_, size, _)| size).sum::<i64>() - cap;
    for (id, size, open_calls) in &files {
        if excess > 0 && *open_calls == 0 && id != newest {
            sql("DELETE FROM files WHERE id = $1").bind(id).execute(tx).await?;
            excess -= size;
        }
    }
    if excess > 0 && files.iter().any(|(.., open_calls)| *open_calls > 0) {
        let why = "Your file space is taken by the files of calls that wait for approval. Wait for a decision, \
                   or withdraw one with call_result.";
        return Err(AdminError::Conflict(why.into()));
    }
    Ok(())
}

/// Names come from models, mails and code, and go into folders, headers and an approver's page.
fn plain_name(given: &str) -> String {
    let turns_text = |letter| matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let name = given
        .replace(|letter: char| letter.is_control() || turns_text(letter) || "/\\".contains(letter), "_");
    match name.trim() {
        "" | "." | ".." => "file".into(),
        // The end is kept, as it has the extension.
        name => name[name.ceil_char_boundary(name.len().saturating_sub(MAX_NAME_BYTES))..].into(),
    }
}

fn link_claim(id: &str, expires: i64) -> String {
    format!("file {expires} {id}")
}
