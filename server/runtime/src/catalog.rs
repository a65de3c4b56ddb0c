//! Every tool, whether it is on, and its gate. One rule governs listing and calling.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use aihummer_model::{AdminError, Effects, Gate, Listing, MAX_LISTED_TOOLS, Off, OffCause, ToolView};
use sqlx::AnyConnection;

use crate::{
    Actor, Availability, CALL_RESULT, CallError, Caller, Runtime, Setup, Snapshot, TOOL_CALL, TOOL_SEARCH,
    Tool, arguments_of, codes,
    gates::Gates,
    settings::builtin::APPROVAL_TOOLS,
    store::{StoreError, sql},
    text::{did_you_mean, not_found, shorten},
};

/// More tools of one source than this are told of together when the same happens to them.
const MAX_NAMED_IN_EFFECTS: usize = 3;

/// Whether this tool only leads to others. Such a tool is always on, never gated, and open to every caller.
pub(crate) fn is_plumbing(name: &str) -> bool {
    matches!(name, CALL_RESULT | TOOL_SEARCH | TOOL_CALL)
}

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

    pub(crate) fn build(
        tools: impl Iterator<Item = Arc<dyn Tool>>,
        switched_off: &[(String,)],
        setup: &Setup,
    ) -> Self {
        let gates = Gates::new(setup.settings.text(&APPROVAL_TOOLS));
        let switched_off: HashSet<&String> = switched_off.iter().map(|(name,)| name).collect();
        let entry = |tool: Arc<dyn Tool>| {
            let name = &tool.spec().name;
            let entry = Entry {
                tool: tool.clone(),
                enabled: !switched_off.contains(name),
                availability: tool.availability(setup),
                gate: if is_plumbing(name) { Gate::Never } else { gates.of(name) },
            };
            (name.clone(), entry)
        };
        Self(tools.map(entry).collect())
    }

    pub(crate) fn is_outdated(&self, setup: &Setup) -> bool {
        self.0.values().any(|entry| entry.tool.availability(setup) != entry.availability)
    }

    pub(crate) fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub(crate) fn requires(&self, tool: &str, argument: &str) -> bool {
        self.0.get(tool).is_some_and(|entry| {
            let schema = entry.tool.input_schema();
            let required = schema.get("required").and_then(|names| names.as_array());
            required.is_some_and(|names| names.iter().any(|name| name == argument))
        })
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        self.0.keys().map(String::as_str).collect()
    }

    /// The names that a gate may name.
    pub(crate) fn gateable(&self) -> Vec<&str> {
        self.working_tools().map(|tool| tool.spec().name.as_str()).collect()
    }

    pub(crate) fn working_tools(&self) -> impl Iterator<Item = &Arc<dyn Tool>> {
        self.0.iter().filter(|(name, _)| !is_plumbing(name)).map(|(_, entry)| &entry.tool)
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
            TOOL_SEARCH | TOOL_CALL => Err(AdminError::Conflict(format!(
                "{name} is always on and never gated: the tools that it leads to have their own switches and gates."
            ))),
            _ => Ok(()),
        }
    }

    pub(crate) fn effects_since(&self, before: &Self) -> Effects {
        let stayed = (self.0.iter()).flat_map(|(name, now)| {
            now.news_since(before.0.get(name)).into_iter().map(move |news| (&now.tool, news))
        });
        let left = before.0.iter().filter(|(name, _)| !self.contains(name));
        let all: Vec<_> = stayed.chain(left.map(|(_, was)| (&was.tool, "is gone.".into()))).collect();

        let mut alike: BTreeMap<(&str, &str), usize> = BTreeMap::new();
        for (tool, news) in &all {
            tool.source().into_iter().for_each(|source| *alike.entry((source, news)).or_default() += 1);
        }
        alike.retain(|_, count| *count > MAX_NAMED_IN_EFFECTS);
        let named = (all.iter())
            .filter(|(tool, news)| tool.source().is_none_or(|source| !alike.contains_key(&(source, news))))
            .map(|(tool, news)| format!("{} {news}", tool.spec().name));
        let counted =
            alike.iter().map(|((source, news), count)| format!("Each of {count} tools of {source} {news}"));
        named.chain(counted).collect()
    }
}

impl Entry {
    /// Sentences that lack only the tool's name.
    fn news_since(&self, was: Option<&Self>) -> Vec<String> {
        let state = match (was.map(Self::is_on), self.off()) {
            (None | Some(false), None) => Some("is now on.".into()),
            (None | Some(true), Some(off)) => Some(format!("is now off. {}", off.reason)),
            (Some(false), Some(off)) if self.enabled && was.is_some_and(|was| !was.enabled) => {
                Some(format!("stays off. {} {}", off.reason, off.remedy))
            }
            _ => None,
        };
        let narrowed = self.narrowed().filter(|now| Some(*now) != was.and_then(Self::narrowed));
        let gate = match self.gate_in_effect() {
            now if now == was.map_or(Gate::Never, Self::gate_in_effect) => None,
            Gate::Never => Some("no longer waits for approval."),
            Gate::Writes => Some("now waits for approval when it writes."),
            Gate::Always => Some("now waits for approval on every call."),
        };
        let all = [state, narrowed.map(|what| format!("is narrowed. {what}")), gate.map(String::from)];
        all.into_iter().flatten().collect()
    }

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
        !is_plumbing(name) && self.gate.max(caller.gates.of(name)) >= lowest
    }

    fn view(&self, with_arguments: bool) -> ToolView {
        let spec = self.tool.spec();
        ToolView {
            name: spec.name.clone(),
            title: spec.title.clone(),
            group: self.tool.source().unwrap_or(spec.group).into(),
            source: self.tool.source().map(String::from),
            description: spec.description.clone(),
            arguments: if with_arguments { arguments_of(&self.tool.input_schema()) } else { Vec::new() },
            settings: spec.settings.iter().map(|setting| setting.key.into()).collect(),
            enabled: self.enabled,
            off: self.off(),
            narrowed: self.narrowed().cloned(),
            gate: self.gate,
            can_write: spec.can_write,
            always_on: is_plumbing(&spec.name),
        }
    }
}

impl Snapshot {
    /// What this caller is shown, by name: its tools, or those that lead to them.
    pub fn tools_of<'a>(&'a self, caller: &'a Caller) -> impl Iterator<Item = &'a Arc<dyn Tool>> {
        self.listed(caller, self.searches(caller))
    }

    pub(crate) fn listed<'a>(
        &'a self,
        caller: &'a Caller,
        searches: bool,
    ) -> impl Iterator<Item = &'a Arc<dyn Tool>> {
        let is_listed = move |name: &str| match name {
            CALL_RESULT => true,
            TOOL_SEARCH | TOOL_CALL => searches,
            _ => !searches && caller.may_call(name),
        };
        self.catalog
            .0
            .iter()
            .filter(move |(name, entry)| entry.is_on() && is_listed(name))
            .map(|(_, entry)| &entry.tool)
    }

    pub(crate) fn working_tools<'a>(&'a self, caller: &'a Caller) -> impl Iterator<Item = &'a Arc<dyn Tool>> {
        self.listed(caller, false).filter(|tool| !is_plumbing(&tool.spec().name))
    }

    pub(crate) fn searches(&self, caller: &Caller) -> bool {
        self.catalog.contains(TOOL_SEARCH)
            && match caller.listing {
                Listing::Auto => self.working_tools(caller).nth(MAX_LISTED_TOOLS).is_some(),
                Listing::Full => false,
                Listing::Search => true,
            }
    }

    pub(crate) fn callable(&self, caller: &Caller, name: &str) -> Option<&Entry> {
        self.catalog.0.get(name).filter(|entry| entry.is_on() && caller.may_call(name))
    }

    pub(crate) fn find_tool(&self, caller: &Caller, name: &str) -> Result<&Entry, CallError> {
        self.callable(caller, name).ok_or_else(|| match self.catalog.0.get(name).map(Entry::off) {
            None => {
                let hint =
                    did_you_mean(name, self.listed(caller, false).map(|tool| tool.spec().name.as_str()));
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

impl Runtime {
    /// The built-in tools in the order of their groups, then each source's.
    pub async fn tools(&self) -> Result<Vec<ToolView>, AdminError> {
        let snapshot = self.snapshot().await?;
        let built_in = self.0.tools.iter().filter_map(|tool| snapshot.catalog.0.get(&tool.spec().name));
        let mut imported: Vec<_> =
            snapshot.catalog.0.values().filter(|entry| entry.tool.source().is_some()).collect();
        imported.sort_by_key(|entry| entry.tool.source());
        Ok(built_in.chain(imported).map(|entry| entry.view(entry.tool.source().is_none())).collect())
    }

    pub async fn tool(&self, name: &str) -> Result<ToolView, AdminError> {
        Ok(self.snapshot().await?.catalog.entry(name)?.view(true))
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
