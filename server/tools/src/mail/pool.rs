//! Logged-in connections that are kept between calls, since a login costs more than most commands.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use aihummer_egress::Who;
use aihummer_runtime::{Settings, Setup, ToolError};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{server::Server, wire::Wire};

/// Servers allow one user about ten connections, which replicas and people share.
const MAX_CONNECTIONS: usize = 4;
const MAX_IDLE: Duration = Duration::from_secs(60);
/// A close shows on the wire. Only a long pause is worth a round trip, as a firewall may drop it in silence.
const PROBE_AFTER: Duration = Duration::from_secs(20);
const PROBE_TIME_LIMIT: Duration = Duration::from_secs(2);

pub trait Session: Sized + Send {
    fn open(server: &Server, setup: &Setup, who: Who)
    -> impl Future<Output = Result<Self, ToolError>> + Send;

    fn wire(&self) -> &Wire;

    fn is_alive(&mut self) -> impl Future<Output = bool> + Send;
}

pub struct Pool<S> {
    /// Each with the settings that it was opened under: it outlives no change of them.
    idle: Mutex<Vec<(S, Arc<Settings>, Instant)>>,
    places: Semaphore,
}

/// Dropping it closes the session, which may be in the middle of a command.
pub struct Lease<'a, S> {
    pub session: S,
    pool: &'a Pool<S>,
    settings: Arc<Settings>,
    _place: Option<SemaphorePermit<'a>>,
}

impl<S> Default for Pool<S> {
    fn default() -> Self {
        Self { idle: Mutex::default(), places: Semaphore::new(MAX_CONNECTIONS) }
    }
}

impl<S: Session> Pool<S> {
    pub async fn lease(&self, server: &Server, setup: &Setup) -> Result<Lease<'_, S>, ToolError> {
        let lease = async {
            let _place = self.places.acquire().await.ok();
            let session = match self.kept(&setup.settings).await {
                Some(session) => session,
                None => S::open(server, setup, Who::Tool).await?,
            };
            Ok(Lease { session, pool: self, settings: setup.settings.clone(), _place })
        };
        server.in_time(&setup.settings, lease).await
    }

    async fn kept(&self, current: &Arc<Settings>) -> Option<S> {
        let (mut session, _, since) = {
            let mut idle = self.idle.lock();
            idle.retain(|(_, settings, since)| Arc::ptr_eq(settings, current) && since.elapsed() < MAX_IDLE);
            idle.pop()?
        };
        if !session.wire().is_quiet() {
            return None;
        }
        if since.elapsed() < PROBE_AFTER {
            return Some(session);
        }
        let is_alive = tokio::time::timeout(PROBE_TIME_LIMIT, session.is_alive()).await;
        is_alive.unwrap_or_default().then_some(session)
    }
}

impl<S> Lease<'_, S> {
    pub fn give_back(self) {
        self.pool.idle.lock().push((self.session, self.settings, Instant::now()));
    }
}
