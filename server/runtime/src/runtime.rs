//! Opening, starting and stopping.

use std::{
    any::Any,
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use aihummer_egress::Egress;
use aihummer_model::AdminError;
use tokio::sync::{Notify, Semaphore};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Notifier, Setting, ShippedSkill, Tool, ToolSource,
    call::{Cancels, Heartbeats, Shares, Waiters, with_call_result},
    follower::Follower,
    ids::new_id,
    records::Recorder,
    settings::{Environment, declared_settings},
    sources::Sources,
    store::{Store, StoreError},
    vault::Vault,
};

/// How long running calls get to end once the server is told to stop.
const DRAIN_LIMIT: Duration = Duration::from_secs(10);
/// Each hash takes a core and 19 MB.
const PARALLEL_PASSWORD_HASHES: usize = 2;

pub struct Boot {
    pub data_dir: PathBuf,
    pub database_url: Option<String>,
    pub master_key: Option<String>,
    pub startup_file: PathBuf,
    /// Whether a missing SQLite database is made.
    pub may_create: bool,
    pub variables: BTreeMap<String, String>,
    /// Where links lead.
    pub base_url: String,
    pub tools: Vec<Arc<dyn Tool>>,
    pub sources: Vec<Arc<dyn ToolSource>>,
    pub notifiers: Vec<Arc<dyn Notifier>>,
    pub skills: Vec<ShippedSkill>,
    /// Empty in the CLI, which changes the database and runs no call.
    pub serving: Option<Serving>,
}

pub struct Serving {
    pub port: u16,
    pub behind_proxy: bool,
    pub flags: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("There is no database in {}. Run `aihummer serve` first, or set AIHUMMER_DATA_DIR or AIHUMMER_DATABASE_URL.", .0.display())]
    NoDatabase(PathBuf),
    #[error(
        "AIHUMMER_DATABASE_URL expects postgres://user:password@host/database or sqlite:///path/to/file."
    )]
    BadUrl,
    #[error("Cannot open the database {label}: {error}")]
    Unreachable { label: String, error: sqlx::Error },
    #[error(
        "A newer aihummer has migrated this database. Upgrade this binary, or restore a copy from before."
    )]
    NewerDatabase,
    #[error("Cannot migrate the database: {0}")]
    Migration(#[from] sqlx::migrate::MigrateError),
    #[error("The master key must be 32 bytes in base64, as `openssl rand -base64 32` prints.")]
    MalformedKey,
    #[error("This database has a master key, and it is not here. Set AIHUMMER_MASTER_KEY, or restore {}.", .0.display())]
    MissingKey(PathBuf),
    #[error(
        "This is not the master key that the database was made with. Check AIHUMMER_MASTER_KEY and master.key."
    )]
    WrongKey,
    #[error("The environment is invalid: {0}")]
    Environment(String),
    #[error("Cannot use {}: {error}", path.display())]
    Io { path: PathBuf, error: io::Error },
    #[error("The database failed: {0}")]
    Store(#[from] StoreError),
    #[error(transparent)]
    Admin(#[from] AdminError),
}

impl OpenError {
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Io { path: path.into(), error }
    }
}

/// A handle on the one runtime of this process.
#[derive(Clone)]
pub struct Runtime(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    /// Names this process as the owner of the calls that it runs.
    pub(crate) id: String,
    pub(crate) store: Store,
    pub(crate) vault: Vault,
    pub(crate) egress: Egress,
    pub(crate) data_dir: PathBuf,
    pub(crate) private_files: Vec<PathBuf>,
    /// The master key and the database's password, if the environment gave them.
    pub(crate) startup_secrets: Vec<String>,
    pub(crate) environment: Environment,
    pub(crate) serving: Option<Serving>,
    /// The built-in ones.
    pub(crate) tools: Vec<Arc<dyn Tool>>,
    pub(crate) sources: Sources,
    pub(crate) notifiers: Vec<Arc<dyn Notifier>>,
    pub(crate) declared: Vec<&'static Setting>,
    pub(crate) follower: Follower,
    pub(crate) rebuild: Arc<Notify>,
    pub(crate) recorder: Recorder,
    pub(crate) waiters: Waiters,
    pub(crate) cancels: Cancels,
    pub(crate) shares: Shares,
    pub(crate) heartbeats: Heartbeats,
    pub(crate) password_turns: Arc<Semaphore>,
    /// The calls that outlive their requests.
    pub(crate) running: TaskTracker,
    pub(crate) stopping: CancellationToken,
    _protected_port: Option<Box<dyn Any + Send + Sync>>,
}

impl Runtime {
    pub async fn open(boot: Boot) -> Result<Self, OpenError> {
        let tools = with_call_result(boot.tools.clone());
        let declared = declared_settings(&tools, &boot.notifiers);
        let store = Store::open(&boot).await?;
        let vault = Vault::open(boot.master_key.as_deref(), &boot.data_dir, &store).await?;
        let environment = Environment::settle(&boot, &declared, &tools, &store, &vault).await?;
        let egress = Egress::new();
        let (recorder, records) = Recorder::new();
        let runtime = Self(Arc::new(Shared {
            id: new_id(),
            _protected_port: boot
                .serving
                .as_ref()
                .map(|serving| Box::new(egress.protect_port(serving.port)) as _),
            private_files: [Some(boot.startup_file), store.sqlite_file.clone()]
                .into_iter()
                .flatten()
                .collect(),
            startup_secrets: [boot.master_key, boot.database_url].into_iter().flatten().collect(),
            data_dir: boot.data_dir,
            serving: boot.serving,
            notifiers: boot.notifiers,
            sources: Sources::new(boot.sources),
            store,
            vault,
            egress,
            environment,
            tools,
            declared,
            recorder,
            follower: Follower::new(),
            rebuild: Arc::default(),
            waiters: Waiters::default(),
            cancels: Cancels::default(),
            shares: Shares::default(),
            heartbeats: Heartbeats::default(),
            password_turns: Arc::new(Semaphore::new(PARALLEL_PASSWORD_HASHES)),
            running: TaskTracker::new(),
            stopping: CancellationToken::new(),
        }));
        runtime.refresh_shipped_skills(&boot.skills).await?;
        runtime.catch_up().await?;
        if runtime.0.serving.is_some() {
            tokio::spawn(runtime.clone().follow());
            tokio::spawn(runtime.clone().write_records(records));
            tokio::spawn(runtime.clone().keep_beating());
            tokio::spawn(runtime.clone().run_approved_calls());
            tokio::spawn(runtime.clone().send_notices());
            tokio::spawn(runtime.clone().keep_house());
            tokio::spawn(runtime.clone().supervise_sources());
        }
        Ok(runtime)
    }

    /// Cancel it to begin stopping: waits and streams end, and no approved call is claimed.
    pub fn stopping(&self) -> CancellationToken {
        self.0.stopping.clone()
    }

    /// Lets running calls end, and writes the last records.
    pub async fn shut_down(&self) {
        self.0.stopping.cancel();
        self.0.running.close();
        if tokio::time::timeout(DRAIN_LIMIT, self.0.running.wait()).await.is_err() {
            tracing::warn!("calls are still running; they will be marked interrupted");
        }
        futures::future::join_all(self.0.tools.iter().map(|tool| tool.shut_down())).await;
        self.close_sources().await;
        self.0.recorder.flush().await;
    }

    pub fn store(&self) -> &Store {
        &self.0.store
    }

    /// Which database this is, with no password.
    pub fn database(&self) -> &str {
        &self.0.store.label
    }

    /// With no trailing slash.
    pub fn base_url(&self) -> String {
        self.0.environment.base_url.clone()
    }

    pub fn behind_proxy(&self) -> bool {
        self.0.serving.as_ref().is_some_and(|serving| serving.behind_proxy)
    }
}
