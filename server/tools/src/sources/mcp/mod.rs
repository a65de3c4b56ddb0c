//! MCP servers as sources of tools: Streamable HTTP and stdio, in both eras of the protocol.

mod connect;
mod http;
mod keeper;
mod listing;
mod metadata;
mod mirror;
mod server;
mod session;
mod stdio;
mod tool;
mod wire;

use std::{ffi::OsStr, process::ExitCode, sync::Arc};

use aihummer_model::SourceKind;
use aihummer_runtime::{Auth, Discovery, LiveSource, Setup, SourceConfig, ToolSource, network::AIRGAPPED};
use async_trait::async_trait;

use self::connect::{Children, Connector};

/// Taking its network away would not do: a program can go through Docker's socket, or the resolver's.
const NOT_IN_AIR_GAP: &str =
    "is a program, which could reach any address, and so does not run in the air gap";

#[derive(Default)]
pub(super) struct Mcp(Children);

#[async_trait]
impl ToolSource for Mcp {
    fn kind(&self) -> SourceKind {
        SourceKind::Mcp
    }

    async fn discover(
        &self,
        config: &SourceConfig,
        _: Option<Vec<u8>>,
        setup: &Setup,
    ) -> Result<Discovery, String> {
        let mut config = config.clone();
        let mut found_url = None;
        if let (Auth::OAuth { token_url: token_url @ None, .. }, Some(url)) =
            (&mut config.credentials.auth, &config.url)
        {
            found_url = Some(metadata::token_url(url, &setup.egress).await?);
            token_url.clone_from(&found_url);
        }
        let (server, listed) = Connector::new(config.into(), &self.0).visit(setup).await?;
        let found =
            tokio::task::spawn_blocking(|| listing::read(listed)).await.map_err(|error| error.to_string())?;
        let notes =
            [server].into_iter().chain(found_url.iter().map(|url| format!("Its tokens come from {url}")));
        Ok(Discovery { notes: notes.collect(), token_url: found_url, ..found })
    }

    fn open(&self, config: Arc<SourceConfig>, setup: &Setup) -> Arc<dyn LiveSource> {
        // Sources are opened anew when the air gap begins. No program gets time to finish.
        if setup.settings.switch(&AIRGAPPED) {
            self.0.kill_all();
        }
        Arc::new(server::Server::new(Connector::new(config, &self.0)))
    }

    fn run_helper(&self, first_argument: &OsStr) -> Option<ExitCode> {
        (first_argument == keeper::KEEPER_COMMAND).then(keeper::run_keeper)
    }
}
