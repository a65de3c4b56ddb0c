//! What the admin commands share. They work on the database, so also while the server is down.

use std::sync::Arc;

use aihummer_runtime::{Actor, Runtime};

use super::Output;
use crate::startup::Startup;

pub const BY: &Actor = &Actor::Cli;

pub struct Admin {
    pub runtime: Runtime,
    pub output: Output,
}

impl Admin {
    pub async fn open(output: Output) -> anyhow::Result<Self> {
        Ok(Self { runtime: Runtime::open(Startup::read()?.boot(Arc::default(), None)?).await?, output })
    }

    /// Names the database, so that a change to the wrong one shows.
    pub fn changed(&self, what: &str, effects: &[String]) -> anyhow::Result<()> {
        eprintln!("{what} (in {})", self.runtime.database());
        effects.iter().for_each(|effect| eprintln!("  {effect}"));
        Ok(())
    }
}
