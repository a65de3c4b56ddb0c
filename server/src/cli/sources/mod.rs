mod credentials;

use std::{io::Read, path::Path};

use aihummer_model::{HeldTool, SourceDraft, SourceKind, SourcePreview};
use aihummer_runtime::{MAX_DOCUMENT_BYTES, NewSource, not_found};
use anyhow::Context;
use clap::{Args, Subcommand};

use self::credentials::Credentials;
use super::{
    admin::{Admin, BY},
    output::visible,
};

#[derive(Subcommand)]
pub enum Command {
    /// Import the operations of an OpenAPI document
    AddOpenapi {
        name: String,
        /// The document: a file or a URL, JSON or YAML
        spec: String,
        /// Where calls go, in place of the document's servers
        #[arg(long, value_name = "URL")]
        base_url: Option<String>,
        /// A value for a server variable; may be repeated
        #[arg(long = "var", value_name = "NAME=VALUE")]
        variables: Vec<String>,
        #[command(flatten)]
        import: Import,
    },
    /// Import the tools of an MCP server
    AddMcp {
        name: String,
        /// Its Streamable HTTP endpoint
        #[arg(required_unless_present = "command", conflicts_with = "command")]
        url: Option<String>,
        /// Or the command that starts it on stdio
        #[arg(last = true)]
        command: Vec<String>,
        #[command(flatten)]
        import: Import,
    },
    /// List sources, with why one is down
    List,
    /// List a source's operations, and those that were skipped
    Show { name: String },
    /// Try a source's service
    Check { name: String },
    /// Choose anew which operations are tools
    Pick {
        name: String,
        /// Comma-separated, with * as a wildcard, or none
        operations: String,
    },
    /// Change a source's address or credentials
    Update {
        name: String,
        /// The MCP endpoint, or where the document is
        #[arg(long)]
        url: Option<String>,
        /// Where an API's calls go
        #[arg(long, value_name = "URL")]
        base_url: Option<String>,
        /// Forget the stored credentials first
        #[arg(long)]
        no_credentials: bool,
        /// Another command
        #[arg(last = true)]
        command: Vec<String>,
        #[command(flatten)]
        credentials: Credentials,
    },
    /// Read a source again, and hold the tools that have changed
    Refresh {
        name: String,
        /// A newer document, for a source that was added from a file
        file: Option<String>,
    },
    /// Show how the held tools have changed
    Held { name: String },
    /// Show how held tools have changed, and put them back in use
    Accept {
        name: String,
        /// All of them, if none is named. NAME@DIGEST, as `held` prints it, accepts only the change seen there
        tools: Vec<String>,
    },
    /// Remove a source and its tools
    Remove { name: String },
}

#[derive(Args)]
pub struct Import {
    /// The operations to import: comma-separated, with * as a wildcard
    #[arg(long, value_name = "LIST", default_value = "*")]
    only: String,
    /// List what would be imported, and change nothing
    #[arg(long)]
    preview: bool,
    #[command(flatten)]
    credentials: Credentials,
}

impl Command {
    pub async fn run(self, admin: Admin) -> anyhow::Result<()> {
        let runtime = &admin.runtime;
        match self {
            Self::AddOpenapi { name, spec, base_url, variables, import } => {
                let (url, document) = match spec.contains("://") {
                    true => (spec, None),
                    false => (String::new(), Some(read_document(&spec)?)),
                };
                let base_url = base_url.unwrap_or_default();
                let draft = SourceDraft { url, base_url, variables, ..import.credentials.draft()? };
                let new = NewSource { name, kind: SourceKind::Openapi, draft, document, only: import.only };
                add(&admin, new, import.preview).await
            }
            Self::AddMcp { name, url, command, import } => {
                let (url, command) = (url.unwrap_or_default(), anchored(command)?);
                let draft = SourceDraft { url, command, ..import.credentials.draft()? };
                let new = NewSource { name, kind: SourceKind::Mcp, draft, document: None, only: import.only };
                add(&admin, new, import.preview).await
            }
            Self::List => {
                let header = ["NAME", "KIND", "TOOLS", "HELD", "ADDRESS", "PROBLEM"];
                admin.output.table(&runtime.sources().await?, header, |source| {
                    let (tools, held) = (source.tools.to_string(), source.held.to_string());
                    let problem = source.problem.clone().or(source.trouble.clone()).unwrap_or_default();
                    [
                        source.name.clone(),
                        source.kind.to_string(),
                        tools,
                        held,
                        source.address.clone(),
                        problem,
                    ]
                })
            }
            Self::Show { name } => show(&admin, &runtime.source_operations(&name).await?),
            Self::Check { name } => {
                let report =
                    runtime.check_source(&name).await?.map_err(|why| anyhow::anyhow!(visible(&why)))?;
                admin.output.item(&report, &visible(&report))
            }
            Self::Pick { name, operations } => {
                let effects = runtime.pick_operations(BY, &name, &operations).await?;
                admin.changed(&format!("Picked the tools of {name}"), &effects)
            }
            Self::Update { name, url, base_url, no_credentials, command, credentials } => {
                let draft = SourceDraft {
                    url: url.unwrap_or_default(),
                    base_url: base_url.unwrap_or_default(),
                    command: anchored(command)?,
                    clear_credentials: no_credentials,
                    ..credentials.draft()?
                };
                admin.changed(&format!("Updated {name}"), &runtime.update_source(BY, &name, &draft).await?)
            }
            Self::Refresh { name, file } => {
                let document = file.as_deref().map(read_document).transpose()?;
                admin.changed(
                    &format!("Read {name} again"),
                    &runtime.refresh_source(BY, &name, document).await?,
                )
            }
            Self::Held { name } => show_held(&admin, &runtime.held_tools(&name).await?),
            Self::Accept { name, tools } => accept(&admin, &name, tools).await,
            Self::Remove { name } => {
                admin.changed(&format!("Removed {name}"), &runtime.remove_source(BY, &name).await?)
            }
        }
    }
}

async fn add(admin: &Admin, new: NewSource, only_preview: bool) -> anyhow::Result<()> {
    if only_preview {
        return show(admin, &admin.runtime.preview_source(new).await?);
    }
    let (name, mut effects) = admin.runtime.add_source(BY, new).await?;
    let SourcePreview { target, skipped, .. } = admin.runtime.source_operations(&name).await?;
    effects.extend(target.map(|target| format!("Its calls go to {target}.")));
    if !skipped.is_empty() {
        effects
            .push(format!("Skipped operations: {}. `aihummer sources show {name}` says why.", skipped.len()));
    }
    admin.changed(&format!("Added the source {name}"), &effects)
}

fn show(admin: &Admin, preview: &SourcePreview) -> anyhow::Result<()> {
    if admin.output.json {
        return admin.output.item(preview, "");
    }
    admin.output.table(
        &preview.operations,
        ["TOOL", "PICKED", "EFFECT", "OPERATION", "TITLE"],
        |operation| {
            let picked = if operation.picked { "yes" } else { "no" };
            let effect = if operation.read_only { "reads" } else { "writes" };
            [&operation.name, picked, effect, &operation.id, &operation.title].map(String::from)
        },
    )?;
    let skipped =
        preview.skipped.iter().map(|skipped| format!("Skipped {}: {}", skipped.operation, skipped.reason));
    let target = preview.target.iter().map(|target| format!("Calls go to {target}."));
    skipped.chain(preview.notes.clone()).chain(target).for_each(|line| eprintln!("{}", visible(&line)));
    Ok(())
}

fn show_held(admin: &Admin, held: &[HeldTool]) -> anyhow::Result<()> {
    let mut lines = Vec::new();
    for tool in held {
        lines.push(format!("{} ({})", tool.seen, if tool.is_new { "new" } else { "changed" }));
        for difference in &tool.differences {
            lines.push(format!("  {}", visible(&difference.part)));
            let sides = [('-', &difference.before), ('+', &difference.after)];
            lines.extend(
                sides
                    .iter()
                    .filter_map(|(sign, text)| Some(format!("    {sign} {}", visible(text.as_ref()?)))),
            );
        }
    }
    admin.output.item(&held, &if held.is_empty() { "No tool is held.".into() } else { lines.join("\n") })
}

async fn accept(admin: &Admin, source: &str, named: Vec<String>) -> anyhow::Result<()> {
    let mut held = admin.runtime.held_tools(source).await?;
    anyhow::ensure!(!held.is_empty(), "No tool of {source} is held.");
    let pinned = |name: &String| match held.iter().find(|tool| tool.name == *name) {
        _ if name.contains('@') => Ok(name.clone()),
        Some(tool) => Ok(tool.seen.clone()),
        None => Err(not_found("held tool", name, held.iter().map(|tool| tool.name.as_str()))),
    };
    let seen: Vec<String> = match named.is_empty() {
        true => held.iter().map(|tool| tool.seen.clone()).collect(),
        false => named.iter().map(pinned).collect::<Result<_, _>>()?,
    };
    let effects = admin.runtime.accept_tools(BY, source, &seen).await?;
    held.retain(|tool| seen.contains(&tool.seen));
    show_held(admin, &held)?;
    admin.changed(&format!("Accepted the changes of {source}"), &effects)
}

/// One byte past the limit at most, which is enough to be refused.
fn read_document(path: &str) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    (std::fs::File::open(path)
        .and_then(|file| file.take(MAX_DOCUMENT_BYTES as u64 + 1).read_to_end(&mut bytes)))
    .with_context(|| format!("Cannot read {path}"))?;
    Ok(bytes)
}

/// The server runs in another folder than this command.
fn anchored(mut command: Vec<String>) -> anyhow::Result<Vec<String>> {
    for word in &mut command {
        if Path::new(word).is_relative() && word.contains(['/', '.']) && Path::new(word).exists() {
            *word = std::path::absolute(&word)?.to_string_lossy().into();
        }
    }
    Ok(command)
}
