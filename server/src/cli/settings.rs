use std::path::{Path, PathBuf};

use aihummer_model::SettingView;
use clap::Subcommand;

use super::admin::{Admin, BY};
use crate::{env_file, startup};

#[derive(Subcommand)]
pub enum Command {
    /// List settings, with where each value came from
    List { query: Vec<String> },
    /// Print a setting's value
    Get { key: String },
    /// Store a value; it applies at once
    Set {
        key: String,
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Remove the stored value
    Unset { key: String },
    /// Store the settings in a file of KEY=value lines: all of them, or none
    Import { file: PathBuf },
}

impl Command {
    pub async fn run(self, admin: Admin) -> anyhow::Result<()> {
        let runtime = &admin.runtime;
        if let Self::Get { key } | Self::Set { key, .. } | Self::Unset { key } = &self {
            let advice = "is read at start. Put it in the environment, or in /etc/aihummer/gateway.env.";
            anyhow::ensure!(
                !startup::VARIABLES.contains(&key.as_str()),
                "{key} is not a setting: it {advice}"
            );
        }
        match self {
            Self::List { query } => {
                let mut settings = runtime.settings().await?;
                settings.retain(|setting| setting.matches(&query.join(" ")));
                admin.output.table(&settings, ["KEY", "FROM", "VALUE"], |setting| {
                    [setting.key.clone(), setting.origin.to_string(), shown(setting)]
                })
            }
            Self::Get { key } => {
                let setting = runtime.setting(&key).await?;
                eprintln!("{} ({})", setting.key, origin(&setting));
                admin.output.item(&setting, &shown(&setting))
            }
            Self::Set { key, value } => {
                report(&admin, &key, &runtime.set_setting(BY, &key, &value).await?).await
            }
            Self::Unset { key } => report(&admin, &key, &runtime.unset_setting(BY, &key).await?).await,
            Self::Import { file } => import(&admin, &file).await,
        }
    }
}

async fn report(admin: &Admin, key: &str, effects: &[String]) -> anyhow::Result<()> {
    let setting = admin.runtime.setting(key).await?;
    admin.changed(&format!("{} is now {:?}, {}", setting.key, shown(&setting), origin(&setting)), effects)
}

async fn import(admin: &Admin, file: &Path) -> anyhow::Result<()> {
    let settings = admin.runtime.settings().await?;
    let (mut values, mut skipped) = (Vec::new(), Vec::new());
    for (key, value) in env_file::read(file)? {
        // An unknown key of ours is likely misspelt, so it goes on to be refused.
        let is_ours = key.starts_with("AIHUMMER_") || settings.iter().any(|setting| setting.key == key);
        match () {
            () if !is_ours || startup::VARIABLES.contains(&key.as_str()) => {
                skipped.push(format!("Skipped {key}: not a setting."))
            }
            () if value.is_empty() => skipped.push(format!("Skipped {key}: no value.")),
            () => values.push((key, value)),
        }
    }
    anyhow::ensure!(!values.is_empty(), "{} holds no setting. {}", file.display(), skipped.join(" "));
    let effects = admin.runtime.set_settings(BY, &values).await?;
    let keys: Vec<_> = values.iter().map(|(key, _)| key.as_str()).collect();
    admin.changed(&format!("Stored {}", keys.join(", ")), &[effects, skipped].concat())
}

fn shown(setting: &SettingView) -> String {
    if setting.secret && setting.is_set { "[hidden]".into() } else { setting.value.clone() }
}

fn origin(setting: &SettingView) -> String {
    match &setting.store_command {
        Some(command) => format!(
            "source: {}; the environment's value has no effect until you run: {command}",
            setting.origin
        ),
        None => format!("source: {}", setting.origin),
    }
}
