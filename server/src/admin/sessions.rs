//! tower-sessions over the runtime's session rows.

use std::fmt;

use aihummer_app::server::LOGIN;
use aihummer_runtime::Runtime;
use async_trait::async_trait;
use tokio::sync::broadcast;
use tower_sessions::cookie::SameSite;
use tower_sessions::session::{Id, Record};
use tower_sessions::session_store::{Error, Result};
use tower_sessions::{Expiry, SessionManagerLayer, SessionStore};

const LIFETIME: time::Duration = time::Duration::days(14);

#[derive(Clone)]
pub struct Sessions {
    runtime: Runtime,
    deletions: broadcast::Sender<Id>,
}

impl Sessions {
    pub fn new(runtime: Runtime) -> Self {
        Self { runtime, deletions: broadcast::Sender::new(64) }
    }

    pub fn layer(self) -> SessionManagerLayer<Self> {
        let secure = self.runtime.base_url().starts_with("https:");
        SessionManagerLayer::new(self)
            .with_name("aihummer_session")
            .with_path("/admin")
            .with_http_only(true)
            // Lax, as the link in a notice comes from another site.
            .with_same_site(SameSite::Lax)
            .with_secure(secure)
            .with_expiry(Expiry::OnInactivity(LIFETIME))
    }

    /// The sessions that this process deletes.
    pub fn deletions(&self) -> broadcast::Receiver<Id> {
        self.deletions.subscribe()
    }
}

impl fmt::Debug for Sessions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Sessions")
    }
}

fn backend(error: impl ToString) -> Error {
    Error::Backend(error.to_string())
}

#[async_trait]
impl SessionStore for Sessions {
    // Ids have 128 random bits, so none is taken.
    async fn create(&self, record: &mut Record) -> Result<()> {
        self.save(record).await
    }

    // The row leaves out the id, which is the cookie's value.
    async fn save(&self, record: &Record) -> Result<()> {
        let user_id = record.data.get(LOGIN).and_then(|login| login["user_id"].as_str());
        let expiry = record.expiry_date.unix_timestamp();
        let data = serde_json::to_string(&(&record.data, expiry)).map_err(backend)?;
        self.runtime
            .save_session(&record.id.to_string(), user_id, &data, expiry * 1000)
            .await
            .map_err(backend)
    }

    async fn load(&self, id: &Id) -> Result<Option<Record>> {
        let Some(row) = self.runtime.load_session(&id.to_string()).await.map_err(backend)? else {
            return Ok(None);
        };
        let (data, expiry) = serde_json::from_str(&row).map_err(backend)?;
        let expiry_date = time::OffsetDateTime::from_unix_timestamp(expiry).map_err(backend)?;
        Ok(Some(Record { id: *id, data, expiry_date }))
    }

    async fn delete(&self, id: &Id) -> Result<()> {
        self.runtime.delete_session(&id.to_string()).await.map_err(backend)?;
        _ = self.deletions.send(*id);
        Ok(())
    }
}
