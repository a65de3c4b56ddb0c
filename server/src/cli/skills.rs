use std::path::PathBuf;

use aihummer_model::SkillDraft;
use anyhow::Context;
use clap::Subcommand;

use super::{
    admin::{Admin, BY},
    output::print,
};

const FILE_NAME: &str = "SKILL.md";

#[derive(Subcommand)]
pub enum Command {
    /// Add a skill and print its slug
    Add {
        name: String,
        #[arg(long, allow_hyphen_values = true)]
        text: String,
        /// What it does and when to use it
        #[arg(long, default_value = "")]
        description: String,
    },
    /// List skills
    List,
    /// Put a skill into an agent's prompt prefix
    Attach { slug: String, agent: String },
    /// Take it out again
    Detach { slug: String, agent: String },
    /// Let a skill into prompts
    Enable { slug: String },
    /// Keep a skill out of every prompt
    Disable { slug: String },
    /// Add the skill in a SKILL.md, or in a folder that holds one, and print its slug
    Import { path: PathBuf },
    /// Print a skill as SKILL.md, or write it to DIR/SLUG/SKILL.md
    Export { slug: String, dir: Option<PathBuf> },
}

impl Command {
    pub async fn run(self, admin: Admin) -> anyhow::Result<()> {
        let runtime = &admin.runtime;
        let done = match self {
            Self::List => {
                return admin.output.table(
                    &runtime.skills().await?,
                    ["SLUG", "NAME", "STATE", "AGENTS"],
                    |skill| {
                        let state = if skill.enabled { "enabled" } else { "disabled" };
                        let badge = if skill.shipped { ", out of the box" } else { "" };
                        [
                            skill.slug.clone(),
                            skill.draft.name.clone(),
                            format!("{state}{badge}"),
                            skill.agents.join(", "),
                        ]
                    },
                );
            }
            Self::Export { slug, dir } => return export(&runtime.export_skill(&slug).await?, &slug, dir),
            Self::Add { name, text, description } => {
                added(&admin, runtime.create_skill(BY, SkillDraft { name, description, text }).await?).await?
            }
            Self::Import { path } => {
                let file = if path.is_dir() { path.join(FILE_NAME) } else { path };
                let bytes =
                    std::fs::read(&file).with_context(|| format!("Cannot read {}", file.display()))?;
                added(&admin, runtime.import_skill(BY, &bytes).await?).await?
            }
            Self::Attach { slug, agent } => runtime
                .attach_skill(BY, &slug, &agent, true)
                .await
                .map(|()| format!("Attached {slug} to {agent}"))?,
            Self::Detach { slug, agent } => runtime
                .attach_skill(BY, &slug, &agent, false)
                .await
                .map(|()| format!("Detached {slug} from {agent}"))?,
            Self::Enable { slug } => {
                runtime.set_skill_enabled(BY, &slug, true).await.map(|()| format!("Enabled {slug}"))?
            }
            Self::Disable { slug } => {
                runtime.set_skill_enabled(BY, &slug, false).await.map(|()| format!("Disabled {slug}"))?
            }
        };
        admin.changed(&done, &[])
    }
}

async fn added(admin: &Admin, slug: String) -> anyhow::Result<String> {
    admin.output.item(&admin.runtime.skill(&slug).await?, &slug)?;
    Ok(format!("Added the skill {slug}"))
}

fn export(text: &str, slug: &str, dir: Option<PathBuf>) -> anyhow::Result<()> {
    let Some(folder) = dir.map(|dir| dir.join(slug)) else { return print(text.trim_end()) };
    let file = folder.join(FILE_NAME);
    // One that is there may have been edited since.
    let write = || {
        std::fs::create_dir_all(&folder)?;
        std::io::Write::write_all(&mut std::fs::File::create_new(&file)?, text.as_bytes())
    };
    write().with_context(|| format!("Cannot write {}", file.display()))?;
    print(&file.display().to_string())
}
