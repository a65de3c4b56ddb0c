//! The `aihummer` binary: the server, and the command line that administers and calls it.

mod admin;
mod cli;
mod env_file;
mod http;
mod logging;
mod mcp;
mod serve;
mod startup;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let is_command = |name: &str| std::env::args_os().nth(1).is_some_and(|first| first == name);
    if is_command(aihummer_tools::WORKER_COMMAND) {
        return aihummer_tools::run_worker().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    let first = std::env::args_os().nth(1).unwrap_or_default();
    if let Some(code) = aihummer_tools::source_kinds().iter().find_map(|kind| kind.run_helper(&first)) {
        return code;
    }
    let command = cli::Cli::parse();
    let outcome = logging::start(is_command("serve")).and_then(|()| {
        // SQLite's answers arrive on the global queue, and every write waits for them.
        let tasks =
            tokio::runtime::Builder::new_multi_thread().enable_all().global_queue_interval(2).build()?;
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
            logging::error(&with_causes(&error));
        }
        ExitCode::FAILURE
    })
}

/// Many errors quote their cause, which is then not said again.
fn with_causes(error: &anyhow::Error) -> String {
    let causes = error.chain().map(ToString::to_string);
    causes
        .reduce(|said, cause| if said.contains(&cause) { said } else { format!("{said}: {cause}") })
        .unwrap_or_default()
}
