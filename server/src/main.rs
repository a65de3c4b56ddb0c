//! The `aihummer` binary: the server, and the command line that administers and calls it.

mod admin;
mod cli;
mod env_file;
mod http;
mod mcp;
mod serve;
mod startup;

use std::{io::IsTerminal, process::ExitCode};

use clap::Parser;
use tracing_subscriber::EnvFilter;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const DEFAULT_LOG: &str = "error,aihummer=info,rmcp=off,chromiumoxide=off,html5ever=off";

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|first| first == aihummer_tools::WORKER_COMMAND) {
        return aihummer_tools::run_worker().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    let command = cli::Cli::parse();
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_from_env("AIHUMMER_LOG").unwrap_or_else(|_| DEFAULT_LOG.into()))
        .with_ansi(std::io::stderr().is_terminal())
        .with_writer(std::io::stderr)
        .init();

    let outcome = tokio::runtime::Runtime::new().map_err(anyhow::Error::from).and_then(|tasks| {
        let outcome = tasks.block_on(command.run());
        // A blocked read of stdin or of a slow disk must not keep the process alive.
        tasks.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| {
        // Whoever read our output, such as `head`, has seen enough.
        if error
            .downcast_ref::<std::io::Error>()
            .is_none_or(|error| error.kind() != std::io::ErrorKind::BrokenPipe)
        {
            eprintln!("error: {error:#}");
        }
        ExitCode::FAILURE
    })
}
