use clap::Subcommand;

use super::admin::{Admin, BY};

#[derive(Subcommand)]
pub enum Command {
    /// List every tool, with why it is off
    List,
    /// Switch a tool on
    Enable { name: String },
    /// Switch a tool off
    Disable { name: String },
}

impl Command {
    pub async fn run(self, admin: Admin) -> anyhow::Result<()> {
        let runtime = &admin.runtime;
        match self {
            Self::List => {
                admin.output.table(&runtime.tools().await?, ["NAME", "STATE", "APPROVAL", "NOTE"], |tool| {
                    let (state, note) = match &tool.off {
                        Some(off) => ("off", format!("{} {}", off.reason, off.remedy)),
                        None => ("on", tool.narrowed.clone().unwrap_or_default()),
                    };
                    [tool.name.clone(), state.into(), tool.gate.to_string(), note]
                })
            }
            Self::Enable { name } => admin
                .changed(&format!("Switched {name} on"), &runtime.set_tool_enabled(BY, &name, true).await?),
            Self::Disable { name } => admin
                .changed(&format!("Switched {name} off"), &runtime.set_tool_enabled(BY, &name, false).await?),
        }
    }
}
