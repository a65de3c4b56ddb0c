//! Listing and changing settings.

use std::sync::Arc;

use aihummer_model::{AdminError, Effects, SettingView};

use super::{Setting, Settings, builtin::APPROVAL_TOOLS};
use crate::{Actor, Runtime, change::Change, gates::Gates, network::AIRGAPPED, store::sql, text::not_found};

const MAX_VALUE_BYTES: usize = 64 * 1024;

impl Runtime {
    pub async fn current_settings(&self) -> Result<Arc<Settings>, AdminError> {
        Ok(self.snapshot().await?.setup.settings.clone())
    }

    pub async fn air_gapped(&self) -> Result<bool, AdminError> {
        Ok(self.current_settings().await?.switch(&AIRGAPPED))
    }

    pub async fn settings(&self) -> Result<Vec<SettingView>, AdminError> {
        let settings = self.current_settings().await?;
        Ok(self.0.declared.iter().map(|setting| self.view_setting(setting, &settings)).collect())
    }

    pub async fn setting(&self, key: &str) -> Result<SettingView, AdminError> {
        Ok(self.view_setting(self.declaration(key)?, &*self.current_settings().await?))
    }

    pub async fn set_setting(&self, by: &Actor, key: &str, value: &str) -> Result<Effects, AdminError> {
        self.set_settings(by, &[(key.into(), value.into())]).await
    }

    /// Stores all of them or none.
    pub async fn set_settings(&self, by: &Actor, values: &[(String, String)]) -> Result<Effects, AdminError> {
        let mut change = self.change(by).await?;
        for (key, value) in values {
            self.store_setting(&mut change, key, value).await?;
        }
        change.commit().await
    }

    pub async fn unset_setting(&self, by: &Actor, key: &str) -> Result<Effects, AdminError> {
        let setting = self.declaration(key)?;
        let mut change = self.change(by).await?;
        sql("DELETE FROM settings WHERE name = $1").bind(setting.key).execute(&mut change.tx).await?;
        change.apply("setting.unset", setting.key, "").await
    }

    pub(crate) async fn store_setting(
        &self,
        change: &mut Change<'_>,
        key: &str,
        typed: &str,
    ) -> Result<(), AdminError> {
        let setting = self.declaration(key)?;
        let invalid = |message| AdminError::invalid("value", message);
        if typed.len() > MAX_VALUE_BYTES {
            return Err(invalid(format!("{} expects at most {MAX_VALUE_BYTES} bytes.", setting.key)));
        }
        let value = setting.read(typed).map_err(invalid)?;
        let before = change.before.setup.settings.text(setting);
        if self.0.environment.locks(setting) && value != before {
            return Err(invalid(format!("{}=1 in the server's environment locks this on.", setting.key)));
        }
        if setting.key == APPROVAL_TOOLS.key {
            Gates::new(&value)
                .require_known(&Gates::new(before), &change.before.catalog.gateable())
                .map_err(invalid)?;
        }
        self.write_setting(change, setting, value).await
    }

    /// For a value that is known to be valid.
    pub(crate) async fn write_setting(
        &self,
        change: &mut Change<'_>,
        setting: &Setting,
        value: String,
    ) -> Result<(), AdminError> {
        let before = change.before.setup.settings.text(setting);
        let detail = format!("{:?} → {:?}", setting.shown(before), setting.shown(&value));
        sql("INSERT INTO settings (name, value, sealed) VALUES ($1, $2, $3)
             ON CONFLICT (name) DO UPDATE SET value = $2, sealed = $3")
        .bind(setting.key)
        .bind(if setting.secret { self.0.vault.seal(setting.key, &value) } else { value })
        .bind(setting.secret)
        .execute(&mut change.tx)
        .await?;
        Ok(change.record("setting.set", setting.key, &detail).await?)
    }

    fn declaration(&self, key: &str) -> Result<&'static Setting, AdminError> {
        let declared = &self.0.declared;
        (declared.iter().copied().find(|setting| setting.key.eq_ignore_ascii_case(key.trim())))
            .ok_or_else(|| not_found("setting", key, declared.iter().map(|setting| setting.key)))
    }

    fn view_setting(&self, setting: &Setting, settings: &Settings) -> SettingView {
        let value = settings.text(setting);
        let readers = self.0.tools.iter().map(|tool| tool.spec());
        let in_vain = self.0.environment.ignored(setting).filter(|ignored| *ignored != value);
        SettingView {
            key: setting.key.into(),
            title: setting.title.into(),
            group: setting.group.into(),
            help: setting.help.into(),
            control: setting.kind.control(),
            value: if setting.secret { String::new() } else { value.into() },
            is_set: !value.is_empty(),
            default: setting.default.into(),
            origin: settings.origin(setting),
            secret: setting.secret,
            stored_only: setting.stored_only,
            locked: self.0.environment.locks(setting),
            tools: (readers.filter(|spec| spec.settings.iter().any(|read| read.key == setting.key)))
                .map(|spec| spec.name.clone())
                .collect(),
            store_command: in_vain.map(|ignored| match setting.secret {
                true => format!("aihummer settings set {0} \"${0}\"", setting.key),
                false => {
                    format!("aihummer settings set {} '{}'", setting.key, ignored.replace('\'', r"'\''"))
                }
            }),
        }
    }
}
