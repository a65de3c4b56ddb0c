//! Opening a session with the server that a source names.

use std::{env, ffi::OsString, sync::Arc};

use aihummer_runtime::{Setup, SourceConfig, network::AIRGAPPED};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::{
    NOT_IN_AIR_GAP,
    http::Endpoint,
    keeper::Launch,
    session::{Channel, Session},
    stdio::Process,
    wire::{Fault, Transport},
};
use crate::program::find_program;
use crate::sources::credentials::Authorizer;

/// Every child process of every source.
#[derive(Default)]
pub(super) struct Children(Mutex<CancellationToken>);

impl Children {
    pub fn kill_all(&self) {
        std::mem::take(&mut *self.0.lock()).cancel();
    }
}

pub(super) struct Connector {
    pub config: Arc<SourceConfig>,
    pub authorizer: Arc<Authorizer>,
    /// Cancelled once the air gap has begun, of which a watch's own settings know nothing.
    kill: CancellationToken,
}

impl Connector {
    pub fn new(config: Arc<SourceConfig>, children: &Children) -> Self {
        let kill = children.0.lock().clone();
        Self { authorizer: Arc::new(Authorizer::new(&config.credentials, config.url.as_ref())), config, kill }
    }

    pub fn channel(&self) -> Channel {
        if self.config.url.is_some() { Channel::Http } else { Channel::Stdio }
    }

    pub fn sentence(&self, fault: &Fault) -> String {
        format!("The MCP server of {} {fault}.", self.config.name)
    }

    pub async fn connect(&self, setup: &Setup, tools_changed: Arc<Notify>) -> Result<Session, Fault> {
        let transport: Arc<dyn Transport> = match self.config.url.clone() {
            Some(url) => {
                Arc::new(Endpoint::new(url, self.authorizer.clone(), setup.egress.clone(), tools_changed))
            }
            None if setup.settings.switch(&AIRGAPPED) || self.kill.is_cancelled() => {
                return Err(Fault::Unsent(NOT_IN_AIR_GAP.into()));
            }
            None => {
                let kill = self.kill.child_token();
                let started = Process::start(&self.launch()?, tools_changed, kill).await;
                Arc::new(started.map_err(|error| Fault::Unsent(format!("could not be started: {error}")))?)
            }
        };
        Session::open(transport, self.channel()).await
    }

    /// Who the server is and what it lists, from a session that is over afterwards.
    pub async fn visit(&self, setup: &Setup) -> Result<(String, Vec<Value>), String> {
        let session = self.connect(setup, Arc::default()).await.map_err(|fault| {
            let lacks_path =
                self.channel() == Channel::Stdio && !self.config.credentials.environment.contains_key("PATH");
            let hint = " A program gets only the variables that it is given, and this one has no PATH.";
            self.sentence(&fault) + if lacks_path && matches!(fault, Fault::Lost(_)) { hint } else { "" }
        })?;
        let listed = session.list_tools().await;
        session.transport.close().await;
        Ok((session.describe(), listed.map_err(|fault| self.sentence(&fault))?))
    }

    /// It runs in `/`, so that it finds the same files whether the server or the CLI starts it.
    fn launch(&self) -> Result<Launch, Fault> {
        let environment = self.config.credentials.environment.clone();
        let [name, arguments @ ..] = self.config.command.as_slice() else {
            return Err(Fault::Unsent("has no command".into()));
        };
        let path = environment.get("PATH").map(OsString::from).or_else(|| env::var_os("PATH"));
        let program = find_program(name, path.unwrap_or_default()).ok_or_else(|| {
            Fault::Unsent(format!(
                "cannot start: {name:?} is neither a program in PATH nor the full path of one"
            ))
        })?;
        Ok(Launch { program, arguments: arguments.to_vec(), environment })
    }
}
