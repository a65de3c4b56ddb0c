//! The command line. Data goes to stdout, and words to stderr.

mod admin;
mod agents;
mod approvals;
mod backup;
mod call;
mod client;
mod docs;
mod doctor;
mod knowledge;
mod output;
mod settings;
mod skills;
mod sources;
mod stdio;
mod tools;
mod users;

use std::{path::PathBuf, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};

use self::{admin::Admin, output::Output};

#[derive(Parser)]
#[command(version, about)]
pub struct Cli {
    /// Print data as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the gateway and its admin pages
    Serve {
        /// Never start Chromium
        #[arg(long)]
        no_browser: bool,
        /// Turn web_search off
        #[arg(long)]
        no_search: bool,
    },
    /// List and change settings
    #[command(subcommand)]
    Settings(settings::Command),
    /// List tools and switch them
    #[command(subcommand)]
    Tools(tools::Command),
    /// Manage agents and their keys
    #[command(subcommand)]
    Agents(agents::Command),
    /// Manage admins and approvers
    #[command(subcommand)]
    Users(users::Command),
    /// Decide waiting calls
    #[command(subcommand)]
    Approvals(approvals::Command),
    /// Manage skills
    #[command(subcommand)]
    Skills(skills::Command),
    /// Manage the documents of search_knowledge
    #[command(subcommand)]
    Knowledge(knowledge::Command),
    /// Import tools from OpenAPI documents and MCP servers
    #[command(subcommand)]
    Sources(Box<sources::Command>),
    /// Call a tool on a running server, by AIHUMMER_URL and AIHUMMER_AGENT_KEY
    Call(call::Arguments),
    /// Search and read the manual
    #[command(subcommand)]
    Docs(docs::Command),
    /// Speak MCP on stdin and stdout for a running server, by AIHUMMER_URL and AIHUMMER_AGENT_KEY
    Mcp,
    /// Run every self-check, and name the fixes
    Doctor,
    /// Copy the database to a new file, also while servers run. The master key is left out
    Backup { file: PathBuf },
    /// Put a backup into the database, of either kind. Stop every server first
    Restore {
        file: PathBuf,
        /// Delete the installation that the database holds
        #[arg(long)]
        replace: bool,
    },
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

impl Cli {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let output = Output { json: self.json };
        match self.command {
            Command::Serve { no_browser, no_search } => {
                let flags = [(no_browser, "--no-browser"), (no_search, "--no-search")];
                crate::serve::run(
                    flags.iter().filter(|(given, _)| *given).map(|(_, flag)| flag.to_string()).collect(),
                )
                .await
            }
            Command::Settings(command) => command.run(Admin::open(output).await?).await,
            Command::Tools(command) => command.run(Admin::open(output).await?).await,
            Command::Agents(command) => command.run(Admin::open(output).await?).await,
            Command::Users(command) => command.run(Admin::open(output).await?).await,
            Command::Approvals(command) => command.run(Admin::open(output).await?).await,
            Command::Skills(command) => command.run(Admin::open(output).await?).await,
            Command::Knowledge(command) => command.run(Admin::open(output).await?).await,
            Command::Sources(command) => command.run(Admin::open(output).await?).await,
            Command::Call(arguments) => return arguments.run().await,
            Command::Docs(command) => command.run(output).await,
            Command::Mcp => stdio::run().await,
            Command::Doctor => return doctor::run(output).await,
            Command::Backup { file } => backup::back_up(&file, output).await,
            Command::Restore { file, replace } => backup::restore(&file, replace, output).await,
            Command::Completions { shell } => {
                // Not straight to stdout, where it would panic at a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "aihummer", &mut script);
                output::print(&String::from_utf8(script)?)
            }
        }
        .map(|()| ExitCode::SUCCESS)
    }
}
