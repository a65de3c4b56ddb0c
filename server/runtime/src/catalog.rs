//! Every tool, whether it is on, and its gate. One rule governs listing and calling.

use std::{collections::BTreeMap, sync::Arc};

use aihummer_model::{AdminError, Effects, Gate, Off, OffCause, ToolView};
use sqlx::AnyConnection;

use crate::{
    Actor, Availability, CALL_RESULT, CallError, Caller, Runtime, Setup, Snapshot, Tool, arguments_of, codes,
    gates::Gates,
    settings::builtin::APPROVAL_TOOLS,
    store::{StoreError, sql},
    text::{did_you_mean, not_found, shorten},
};

pub(crate) struct Catalog(BTreeMap<String, Entry>);

pub(crate) struct Entry {
    pub(crate) tool: Arc<dyn Tool>,
    enabled: bool,
    availability: Availability,
    gate: Gate,
}

impl Catalog {
    pub(crate) async fn load_switches(db: &mut AnyConnection) -> Result<Vec<(String,)>, StoreError> {
        sql("SELECT name FROM switched_off_tools").all(db).await
    }

    pub(crate) fn build(tools: &[Arc<dyn Tool>], switched_off: &[(String,)], setup: &Setup) -> Self {
        let gates = Gates::new(setup.settings.text(&APPROVAL_TOOLS));
        let entry = |tool: &Arc<dyn Tool>| {
            let name = &tool.spec().name;
            let entry = Entry {
                tool: tool.clone(),
                enabled: !switched_off.iter().any(|(off,)| off == name),
                availability: tool.availability(setup),
                gate: if name == CALL_RESULT { Gate::Never } else { gates.of(name) },
            };
            (name.clone(), entry)
        };
        Self(tools.iter().map(entry).collect())
    }

    pub(crate) fn is_outdated(&self, setup: &Setup) -> bool {
        self.0.values().any(|entry| entry.tool.availability(setup) != entry.availability)
    }

    pub(crate) fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        self.0.keys().map(String::as_str).collect()
    }

    fn entry(&self, name: &str) -> Result<&Entry, AdminError> {
        self.0.get(name).ok_or_else(|| not_found("tool", name, self.names()))
    }

    /// A tool that an admin may switch or gate.
    fn require_governable(&self, name: &str) -> Result<(), AdminError> {
        self.entry(name)?;
        match name {
            CALL_RESULT => Err(AdminError::Conflict(format!(
                "{CALL_RESULT} is always on and never gated: agents need it to learn what was decided."
            ))),
            _ => Ok(()),
        }
    }

    pub(crate) fn effects_since(&self, before: &Self) -> Effects {
        let mut effects = Vec::new();
        for ((name, now), was) in self.0.iter().zip(before.0.values()) {
            match (was.off(), now.off()) {
                (Some(_), None) => effects.push(format!("{name} is now on.")),
                (None, Some(off)) => effects.push(format!("{name} is now off. {}", off.reason)),
                (Some(_), Some(off)) if now.enabled && !was.enabled => {
                    effects.push(format!("{name} stays off. {} {}", off.reason, off.remedy));
                }
                _ => {}
            }
            if let Some(narrowed) = now.narrowed().filter(|_| now.narrowed() != was.narrowed()) {
                effects.push(format!("{name} is narrowed. {narrowed}"));
            }
            if now.gate_in_effect() != was.gate_in_effect() {
                effects.push(match now.gate_in_effect() {
                    Gate::Never => format!("{name} no longer waits for approval."),
                    Gate::Writes => format!("{name} now waits for approval when it writes."),
                    Gate::Always => format!("{name} now waits for approval on every call."),
                });
            }
        }
        effects
    }
}

impl Entry {
    fn is_on(&self) -> bool {
        self.enabled && !matches!(self.availability, Availability::Off(_))
    }

    fn off(&self) -> Option<Off> {
        match &self.availability {
            _ if !self.enabled => Some(Off {
                cause: OffCause::Switch,
                reason: "An admin switched it off.".into(),
                remedy: format!("Switch it on, or run `aihummer tools enable {}`.", self.tool.spec().name),
                setting: None,
            }),
            Availability::Off(off) => Some(off.clone()),
            Availability::On | Availability::Narrowed(_) => None,
        }
    }

    fn narrowed(&self) -> Option<&String> {
        match &self.availability {
            Availability::Narrowed(what) if self.enabled => Some(what),
            _ => None,
        }
    }

    fn gate_in_effect(&self) -> Gate {
        if self.gate == Gate::Writes && !self.tool.spec().can_write { Gate::Never } else { self.gate }
    }

    pub(crate) fn gates(&self, caller: &Caller, writes: bool) -> bool {
        let name = &self.tool.spec().name;
        let lowest = if writes { Gate::Writes } else { Gate::Always };
        name != CALL_RESULT && self.gate.max(caller.gates.of(name)) >= lowest
    }

    fn view(&self) -> ToolView {
        let spec = self.tool.spec();
        ToolView {
            name: spec.name.clone(),
            title: spec.title.clone(),
            group: spec.group.into(),
            description: spec.description.clone(),
            arguments: arguments_of(&self.tool.input_schema()),
            settings: spec.settings.iter().map(|setting| setting.key.into()).collect(),
            enabled: self.enabled,
            off: self.off(),
            narrowed: self.narrowed().cloned(),
            gate: self.gate,
            can_write: spec.can_write,
            always_on: spec.name == CALL_RESULT,
        }
    }
}

impl Snapshot {
    /// What this caller can call now, by name.
    pub fn tools_of<'a>(&'a self, caller: &'a Caller) -> impl Iterator<Item = &'a Arc<dyn Tool>> {
        self.catalog.0.keys().filter_map(|name| Some(&self.callable(caller, name)?.tool))
    }

    fn callable(&self, caller: &Caller, name: &str) -> Option<&Entry> {
        self.catalog.0.get(name).filter(|entry| entry.is_on() && caller.may_call(name))
    }

    pub(crate) fn find_tool(&self, caller: &Caller, name: &str) -> Result<&Entry, CallError> {
        self.callable(caller, name).ok_or_else(|| match self.catalog.0.get(name).map(Entry::off) {
            None => {
                let hint = did_you_mean(name, self.tools_of(caller).map(|tool| tool.spec().name.as_str()));
                CallError::new(
                    codes::UNKNOWN_TOOL,
                    format!("There is no tool {:?}.{hint}", shorten(name, 64)),
                )
            }
            Some(Some(off)) if caller.may_call(name) => CallError::new(
                "tool_off",
                format!("{name} is off. {} Only an admin can change that.", off.reason),
            ),
            Some(_) => {
                CallError::new("not_allowed", format!("{} is not allowed to use {name}.", caller.name))
            }
        })
    }
}

/// The names that a gate may name.
pub(crate) fn gateable(tools: &[Arc<dyn Tool>]) -> Vec<&str> {
    tools.iter().map(|tool| tool.spec().name.as_str()).filter(|name| *name != CALL_RESULT).collect()
}

impl Runtime {
    pub async fn tools(&self) -> Result<Vec<ToolView>, AdminError> {
        let snapshot = self.snapshot().await?;
        self.0.tools.iter().map(|tool| snapshot.catalog.entry(&tool.spec().name).map(Entry::view)).collect()
    }

    pub async fn set_tool_enabled(
        &self,
        by: &Actor,
        name: &str,
        enabled: bool,
    ) -> Result<Effects, AdminError> {
        let mut change = self.change(by).await?;
        change.before.catalog.require_governable(name)?;
        let (action, statement) = match enabled {
            true => ("tool.enable", "DELETE FROM switched_off_tools WHERE name = $1"),
            false => {
                ("tool.disable", "INSERT INTO switched_off_tools (name) VALUES ($1) ON CONFLICT DO NOTHING")
            }
        };
        sql(statement).bind(name).execute(&mut change.tx).await?;
        change.apply(action, name, "").await
    }

    pub async fn set_tool_gate(&self, by: &Actor, name: &str, gate: Gate) -> Result<Effects, AdminError> {
        let mut change = self.change(by).await?;
        change.before.catalog.require_governable(name)?;
        let list = Gates::new(change.before.setup.settings.text(&APPROVAL_TOOLS)).with(name, gate);
        self.store_setting(&mut change, APPROVAL_TOOLS.key, &list).await?;
        change.commit().await
    }

    /// Runs the tool's self-check: what works, or what to fix.
    pub async fn check_tool(&self, name: &str) -> Result<Result<String, String>, AdminError> {
        let snapshot = self.snapshot().await?;
        let entry = snapshot.catalog.entry(name)?;
        if let Availability::Off(off) = &entry.availability {
            return Ok(Err(format!("{} {}", off.reason, off.remedy)));
        }
        let verdict =
            tokio::time::timeout(entry.tool.spec().time_limit, entry.tool.check(&snapshot.setup)).await;
        let mask = |text: String| snapshot.setup.settings.secrets.masked(text);
        Ok(verdict.unwrap_or_else(|_| Err("The check ran out of time.".into())).map(mask).map_err(mask))
    }
}
