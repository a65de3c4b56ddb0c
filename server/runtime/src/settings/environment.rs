//! What the server's environment says. `serve` records it, so that the CLI sees what the server obeys.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Setting, builtin::APPROVAL_TOOLS};
use crate::{
    Boot, OpenError, Tool,
    catalog::is_plumbing,
    change::{SERVER, record_change},
    gates::Gates,
    network::AIRGAPPED,
    store::{Store, sql},
    vault::Vault,
};

const PLACE: &str = "environment";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Environment {
    values: BTreeMap<String, String>,
    pub(crate) flags: Vec<String>,
    pub(crate) base_url: String,
}

impl Environment {
    /// A server goes by its own environment. The CLI goes by the last server's, if one has started.
    pub(crate) async fn settle(
        boot: &Boot,
        declared: &[&'static Setting],
        tools: &[Arc<dyn Tool>],
        store: &Store,
        vault: &Vault,
    ) -> Result<Self, OpenError> {
        let mut tx = store.write().await?;
        let sealed: Option<(String,)> =
            sql("SELECT value FROM installation WHERE name = $1").bind(PLACE).optional(&mut tx).await?;
        let recorded: Option<Self> = sealed.map(|(sealed,)| vault.unseal(PLACE, &sealed)).transpose()?;
        if boot.serving.is_none() {
            return recorded.map_or_else(|| Self::read(boot, declared), Ok);
        }
        let may_be_a_replica = recorded.is_some() && store.sqlite_file.is_none();
        let (own, recorded) = (Self::read(boot, declared)?, recorded.unwrap_or_default());
        let imported: Vec<(String,)> = sql("SELECT name FROM source_tools").all(&mut tx).await?;
        let names = tools.iter().map(|tool| &tool.spec().name).chain(imported.iter().map(|(name,)| name));
        let gateable: Vec<&str> = names.map(String::as_str).filter(|name| !is_plumbing(name)).collect();
        (own.gates().require_known(&recorded.gates(), &gateable))
            .map_err(|cause| OpenError::Environment(format!("in {}, {cause}", APPROVAL_TOOLS.key)))?;
        if own != recorded {
            sql("INSERT INTO installation (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2")
                .bind(PLACE)
                .bind(vault.seal(PLACE, &own))
                .execute(&mut tx)
                .await?;
            for setting in declared.iter().filter(|setting| own.value(setting) != recorded.value(setting)) {
                let detail = own.value(setting).map_or("no longer set", |value| setting.shown(value));
                record_change(&mut tx, SERVER, "setting.environment", setting.key, detail).await?;
                if may_be_a_replica {
                    tracing::warn!(
                        "{} differs from the environment of the server that started before. Replicas must agree.",
                        setting.key
                    );
                }
            }
            tx.commit().await?;
        }
        Ok(own)
    }

    fn read(boot: &Boot, declared: &[&'static Setting]) -> Result<Self, OpenError> {
        let mut values = BTreeMap::new();
        for setting in declared {
            let Some(typed) = boot.variables.get(setting.key) else { continue };
            // A value with no effect is only reported, so it stops nothing.
            let value = if setting.stored_only { Ok(typed.clone()) } else { setting.read(typed) };
            values.insert(setting.key.into(), value.map_err(OpenError::Environment)?);
        }
        let flags = boot.serving.as_ref().map(|serving| serving.flags.clone()).unwrap_or_default();
        Ok(Self { values, flags, base_url: boot.base_url.clone() })
    }

    fn gates(&self) -> Gates {
        Gates::new(self.value(&APPROVAL_TOOLS).unwrap_or_default())
    }

    pub(super) fn value(&self, setting: &Setting) -> Option<&str> {
        self.values.get(setting.key).filter(|_| !setting.stored_only).map(String::as_str)
    }

    /// A value that the environment gives for a setting that takes none from there.
    pub(super) fn ignored(&self, setting: &Setting) -> Option<&str> {
        self.values.get(setting.key).filter(|_| setting.stored_only).map(String::as_str)
    }

    pub(super) fn locks(&self, setting: &Setting) -> bool {
        setting.key == AIRGAPPED.key && self.value(setting) == Some("1")
    }
}
