//! Settings: their declarations, their values and where those came from.

mod admin;
pub(crate) mod builtin;
mod declaration;
mod environment;

use std::{collections::HashMap, sync::Arc, time::Duration};

use aihummer_model::{AdminError, Origin};
use sqlx::AnyConnection;

pub use declaration::{Kind, Setting, spell_duration};
pub(crate) use environment::Environment;

use crate::{Notifier, Tool, network, records::Secrets, runtime::Shared, store::sql};

/// Every setting once, with each group's together.
pub fn declared_settings(tools: &[Arc<dyn Tool>], notifiers: &[Arc<dyn Notifier>]) -> Vec<&'static Setting> {
    let all = (builtin::SETTINGS.iter().chain(network::SETTINGS).copied())
        .chain(notifiers.iter().flat_map(|notifier| notifier.settings()))
        .chain(tools.iter().flat_map(|tool| tool.spec().settings.clone()));
    let mut declared: Vec<&Setting> = Vec::new();
    for setting in all {
        if !declared.iter().any(|known| known.key == setting.key) {
            let group_end = declared.iter().rposition(|known| known.group == setting.group);
            declared.insert(group_end.map_or(declared.len(), |last| last + 1), setting);
        }
    }
    declared
}

/// The values in force. The default one gives every setting its default.
#[derive(Default)]
pub struct Settings {
    values: HashMap<&'static str, (String, Origin)>,
    pub(crate) secrets: Secrets,
}

impl Settings {
    pub(crate) async fn load(
        shared: &Shared,
        other_secrets: &[String],
        db: &mut AnyConnection,
    ) -> Result<Self, AdminError> {
        let stored: Vec<(String, String, i64)> =
            sql("SELECT name, value, sealed FROM settings").all(db).await?;
        let mut values = HashMap::new();
        for setting in &shared.declared {
            let stored = stored.iter().find(|(name, ..)| name == setting.key);
            let value = match (
                stored.filter(|_| !shared.environment.locks(setting)),
                shared.environment.value(setting),
            ) {
                (Some((_, value, 0)), _) => (value.clone(), Origin::Stored),
                (Some((_, sealed, _)), _) => (shared.vault.unseal(setting.key, sealed)?, Origin::Stored),
                (None, Some(value)) => (value.into(), Origin::Environment),
                (None, None) => continue,
            };
            values.insert(setting.key, value);
        }
        let secret_values = shared
            .declared
            .iter()
            .filter(|setting| setting.secret)
            .filter_map(|setting| values.get(setting.key));
        let secrets = Secrets::new(
            secret_values.map(|(value, _)| value).chain(&shared.startup_secrets).chain(other_secrets),
        );
        Ok(Self { values, secrets })
    }

    pub fn text(&self, setting: &Setting) -> &str {
        self.values.get(setting.key).map_or(setting.default, |(value, _)| value)
    }

    /// The text with the gateway's secrets hidden, if it holds any. For what a tool cuts or puts in a file.
    pub fn masked(&self, text: &str) -> Option<String> {
        self.secrets.occur_in(text).then(|| self.secrets.masked(text.into()))
    }

    pub fn switch(&self, setting: &Setting) -> bool {
        self.text(setting) == "1"
    }

    pub fn number(&self, setting: &Setting) -> i64 {
        self.text(setting).parse().unwrap_or_default()
    }

    pub fn duration(&self, setting: &Setting) -> Duration {
        humantime::parse_duration(self.text(setting)).unwrap_or_default()
    }

    fn origin(&self, setting: &Setting) -> Origin {
        self.values.get(setting.key).map_or(Origin::Default, |(_, origin)| *origin)
    }
}
