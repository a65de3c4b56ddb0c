//! The sources of a snapshot. What has not changed is taken over from the last one.

use std::sync::Arc;

use aihummer_model::{AdminError, SourceKind, SourceView};
use parking_lot::Mutex;
use sqlx::AnyConnection;

use super::{
    SourceConfig, ToolSource,
    config::{Hints, shown},
    connection::Connection,
    draft::tidy_name,
    imported::Imported,
    rows,
};
use crate::{
    Availability, Setup, Snapshot, Tool, network::AIRGAPPED, runtime::Shared, store::sql, text::not_found,
};

pub(crate) struct Sources {
    kinds: Vec<Arc<dyn ToolSource>>,
    last: Mutex<Vec<Arc<Source>>>,
}

pub(crate) struct StoredSource {
    pub(crate) id: String,
    pub(crate) revision: i64,
    pub(crate) config: Arc<SourceConfig>,
    pub(super) hints: Hints,
    pub(super) takes_all: bool,
    problem: Option<String>,
    read_at: i64,
}

pub(crate) struct Source {
    pub(crate) stored: StoredSource,
    pub(super) connection: Arc<Connection>,
    /// The picked ones, by name.
    tools: Vec<Arc<Imported>>,
}

impl StoredSource {
    pub(crate) async fn load(shared: &Shared, db: &mut AnyConnection) -> Result<Vec<Self>, AdminError> {
        let rows: Vec<(String, String, i64, i64, Option<String>, i64)> =
            sql("SELECT id, sealed_config, revision, takes_all, problem, read_at FROM sources ORDER BY name")
                .all(db)
                .await?;
        (rows.into_iter())
            .map(|(id, sealed, revision, takes_all, problem, read_at)| {
                let (config, hints) = shared.vault.unseal(&id, &sealed)?;
                Ok(Self { id, revision, config, hints, takes_all: takes_all != 0, problem, read_at })
            })
            .collect()
    }
}

impl Sources {
    pub(crate) fn new(kinds: Vec<Arc<dyn ToolSource>>) -> Self {
        Self { kinds, last: Mutex::default() }
    }

    pub(super) fn kind(&self, wanted: SourceKind) -> Result<&dyn ToolSource, AdminError> {
        (self.kinds.iter().find(|kind| kind.kind() == wanted).map(|kind| &**kind)).ok_or_else(|| {
            AdminError::Unavailable(format!("This build has no sources of the kind {wanted}."))
        })
    }

    pub(super) fn current(&self) -> Vec<Arc<Source>> {
        self.last.lock().clone()
    }

    pub(crate) async fn open(
        &self,
        all: Vec<StoredSource>,
        setup: &Setup,
        db: &mut AnyConnection,
    ) -> Result<Vec<Arc<Source>>, AdminError> {
        let (last, air_gapped) = (self.current(), setup.settings.switch(&AIRGAPPED));
        let mut sources = Vec::new();
        for stored in all {
            let same = last.iter().find(|old| {
                old.stored.id == stored.id
                    && old.stored.config == stored.config
                    && old.connection.air_gapped == air_gapped
            });
            let connection = match same {
                Some(old) => old.connection.clone(),
                None => Arc::new(Connection::open(self.kind(stored.config.kind)?, &stored, setup)),
            };
            connection.screen(setup);
            if !setup.serving {
                connection.set_health(stored.problem.clone());
            }
            let tools = match same.filter(|old| old.stored.revision == stored.revision) {
                Some(old) => old.tools.clone(),
                None => {
                    let picked = rows::load(db, &stored.id, "AND picked = 1").await?;
                    connection.live.take_reads(&mut rows::reads(&picked));
                    let tool = |row| Arc::new(Imported::new(row, stored.revision, connection.clone()));
                    picked.into_iter().map(tool).collect()
                }
            };
            connection.set_revision(stored.revision);
            sources.push(Arc::new(Source { stored, connection, tools }));
        }
        self.last.lock().clone_from(&sources);
        Ok(sources)
    }
}

impl Source {
    pub(super) fn name(&self) -> &str {
        &self.stored.config.name
    }

    pub(crate) fn tools(&self) -> impl Iterator<Item = Arc<dyn Tool>> {
        self.tools.iter().map(|tool| tool.clone() as _)
    }

    pub(super) fn is_in_use(&self) -> bool {
        !self.tools.is_empty()
    }

    pub(super) fn view(&self) -> SourceView {
        let config = &self.stored.config;
        SourceView {
            name: config.name.clone(),
            kind: config.kind,
            address: config.address(),
            url: config.url.as_ref().map(shown),
            auth: config.credentials.auth.kind(),
            headers: config.credentials.headers.keys().cloned().collect(),
            environment: config.credentials.environment.keys().cloned().collect(),
            problem: match self.connection.availability() {
                Availability::Off(off) => Some(format!("{} {}", off.reason, off.remedy)),
                Availability::On | Availability::Narrowed(_) => None,
            },
            trouble: self.connection.trouble(),
            tools: self.tools.len() as u32,
            held: self.tools.iter().filter(|tool| tool.row.state.is_held()).count() as u32,
            read_at: self.stored.read_at,
        }
    }
}

impl Snapshot {
    pub(super) fn source(&self, name: &str) -> Result<&Arc<Source>, AdminError> {
        let wanted = tidy_name(name);
        (self.sources.iter().find(|source| source.name() == wanted))
            .ok_or_else(|| not_found("source", name, self.sources.iter().map(|source| source.name())))
    }
}
