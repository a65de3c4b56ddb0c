//! All the configuration that a call needs, read at once and swapped in whole.

use std::{collections::HashMap, sync::Arc};

use aihummer_model::AdminError;
use sqlx::AnyConnection;

use crate::{
    Caller, Settings, Setup, User,
    agents::{self, Agent},
    approvals::{self, StoredAllowance},
    catalog::Catalog,
    network,
    runtime::Shared,
    skills::{self, Skill},
    sources::{Source, StoredSource},
    store::sql,
    users,
};

pub struct Snapshot {
    pub(crate) setup: Setup,
    pub(crate) catalog: Catalog,
    /// By name.
    pub(crate) sources: Vec<Arc<Source>>,
    /// By name.
    pub(crate) agents: Vec<Agent>,
    /// By name.
    pub(crate) users: Vec<Arc<User>>,
    /// By slug.
    pub(crate) skills: Vec<Skill>,
    pub(crate) allowances: Vec<StoredAllowance>,
    /// Everyone who may call now, by credential: agents with a key, and admins at the console.
    pub(crate) callers: HashMap<String, Arc<Caller>>,
}

impl Snapshot {
    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    pub(crate) async fn load(shared: &Shared, db: &mut AnyConnection) -> Result<Self, AdminError> {
        let sources = StoredSource::load(shared, db).await?;
        let source_secrets: Vec<_> =
            sources.iter().flat_map(|source| source.config.secret_values()).collect();
        let settings = Settings::load(shared, &source_secrets, db).await?;
        let agents = agents::load(db).await?;
        let users = users::load(db).await?;
        let skills = skills::load(db).await?;
        let allowances = approvals::load_allowances(db).await?;
        let switched_off = Catalog::load_switches(db).await?;
        let prerequisites = sql("SELECT name FROM prerequisites").all(db).await?;

        shared.egress.set_policy(network::policy(&settings));
        let setup = Setup {
            settings: Arc::new(settings),
            egress: shared.egress.clone(),
            data_dir: shared.data_dir.clone(),
            private_files: shared.private_files.clone(),
            serving: shared.serving.is_some(),
            store: shared.store.clone(),
            prerequisites,
            flags: shared.environment.flags.clone(),
            rebuild: shared.rebuild.clone(),
        };
        let callers = (agents.iter().filter_map(Agent::caller))
            .chain(users.iter().filter_map(|user| user.console_caller()))
            .map(|caller| (caller.credential.clone(), Arc::new(caller)))
            .collect();
        let sources = shared.sources.open(sources, &setup, db).await?;
        // Built-in tools come last, so that a new one is not shadowed by a name imported before it existed.
        let tools = sources.iter().flat_map(|source| source.tools()).chain(shared.tools.iter().cloned());
        let catalog = Catalog::build(tools, &switched_off, &setup);
        Ok(Self { setup, catalog, sources, agents, users, skills, allowances, callers })
    }

    /// The caller as it is now, unless its credential has ended since it was identified.
    pub fn renew(&self, caller: &Caller) -> Option<&Arc<Caller>> {
        self.callers.get(&caller.credential)
    }
}
