use aihummer_model::{AgentProfile, IssuedKey, Listing, MAX_LISTED_TOOLS};
use clap::{
    Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
};

use super::{
    admin::{Admin, BY},
    output::time,
};

#[derive(Subcommand)]
pub enum Command {
    /// Create an agent and print its key, once
    Create {
        name: String,
        /// The tools that it may call: comma-separated, with * as a wildcard
        #[arg(long, default_value = "*")]
        tools: String,
    },
    /// List agents
    List,
    /// Change what an agent may do
    Update {
        name: String,
        /// The tools that it may call
        #[arg(long)]
        tools: Option<String>,
        /// Gates on top of AIHUMMER_APPROVAL_TOOLS, written the same way
        #[arg(long)]
        gates: Option<String>,
        /// Text for its prompt prefix
        #[arg(long)]
        instructions: Option<String>,
        /// What it is shown: its tools (full), tool_search and tool_call (search), or whichever suits their number (auto)
        #[arg(long, value_parser = PossibleValuesParser::new(["auto", "full", "search"]).try_map(|typed| typed.parse::<Listing>()))]
        listing: Option<Listing>,
    },
    /// Replace an agent's key and print the new one
    Rotate { name: String },
    /// End an agent's key
    Revoke { name: String },
}

impl Command {
    pub async fn run(self, admin: Admin) -> anyhow::Result<()> {
        let runtime = &admin.runtime;
        match self {
            Self::Create { name, tools } => {
                show_key(&admin, "Created", runtime.create_agent(BY, &name, &tools).await?)
            }
            Self::Rotate { name } => {
                show_key(&admin, "Replaced the key of", runtime.rotate_agent(BY, &name).await?)
            }
            Self::List => {
                admin.output.table(&runtime.agents().await?, ["NAME", "KEY", "LAST USED", "TOOLS"], |agent| {
                    let key = if agent.revoked { "revoked".into() } else { format!("{}…", agent.key_hint) };
                    [
                        agent.name.clone(),
                        key,
                        agent.last_used_at.map_or("never".into(), time),
                        agent.profile.tools.clone(),
                    ]
                })
            }
            Self::Update { name, tools, gates, instructions, listing } => {
                let before = runtime.agent(&name).await?.agent.profile;
                let profile = AgentProfile {
                    tools: tools.unwrap_or(before.tools),
                    gates: gates.unwrap_or(before.gates),
                    instructions: instructions.unwrap_or(before.instructions),
                    listing: listing.unwrap_or(before.listing),
                };
                runtime.update_agent(BY, &name, profile).await?;
                let detail = runtime.agent(&name).await?;
                let mut effects = vec![match detail.callable.len() {
                    ..=MAX_LISTED_TOOLS => format!("It can call: {}.", detail.callable.join(", ")),
                    count => format!("It can call {count} tools."),
                }];
                effects.extend(detail.searches.then(|| "It finds them with tool_search.".into()));
                admin.changed(&format!("Updated {name}"), &effects)
            }
            Self::Revoke { name } => {
                runtime.revoke_agent(BY, &name).await?;
                admin.changed(&format!("Revoked the key of {name}"), &[])
            }
        }
    }
}

fn show_key(admin: &Admin, action: &str, issued: IssuedKey) -> anyhow::Result<()> {
    admin.changed(&format!("{action} {}", issued.agent), &["Its key is shown only this once.".into()])?;
    admin.output.item(&issued, &issued.key)
}
