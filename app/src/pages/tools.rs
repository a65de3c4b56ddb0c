//! The dashboard: every tool with its switch and its gate, and the air gap.

use super::usage;
use crate::kit::prelude::*;

#[cfg(feature = "ssr")]
const AIR_GAP: &str = "AIHUMMER_AIRGAPPED";
/// Of each source's tools, until that source is opened.
#[cfg(feature = "ssr")]
const FIRST_ROWS: u32 = 8;
const STATES: [(&str, &str); 3] = [("", "All"), ("on", "On"), ("off", "Off")];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    pub view: ToolView,
    pub hours: Vec<HourUsage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group {
    title: String,
    is_source: bool,
    tools: Slice<Tool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AirGap {
    on: bool,
    locked: bool,
    turned_off: Vec<String>,
    cut_off_sources: Vec<String>,
    narrowed: Vec<String>,
}

/// There may be thousands of tools, so the server filters them and sends only what is shown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dashboard {
    groups: Vec<Group>,
    /// For each of `STATES`.
    counts: [u32; 3],
    air_gap: AirGap,
}

#[cfg(feature = "ssr")]
impl Tool {
    pub fn with_usage(view: ToolView, usage: &[ToolUsage]) -> Self {
        let hours = usage.iter().find(|usage| usage.tool == view.name).map(|usage| usage.hours.clone());
        Self { view, hours: hours.unwrap_or_default() }
    }
}

#[cfg(feature = "ssr")]
impl AirGap {
    fn over(tools: &[ToolView], on: bool, locked: bool) -> Self {
        let cut_off =
            tools.iter().filter(|tool| tool.off.as_ref().is_some_and(|off| off.cause == OffCause::AirGap));
        let built_in = |tool: &ToolView| tool.source.is_none().then(|| tool.name.clone());
        Self {
            on,
            locked,
            turned_off: cut_off.clone().filter_map(built_in).collect(),
            cut_off_sources: distinct(cut_off.filter_map(|tool| tool.source.as_ref())),
            narrowed: tools.iter().filter(|tool| tool.narrowed.is_some()).filter_map(built_in).collect(),
        }
    }
}

#[server(prefix = "/admin/api", endpoint = "tools", input = Json)]
async fn get_dashboard(query: String, state: String, source: String, offset: String) -> Reply<Dashboard> {
    let runtime = admin()?.runtime;
    let (mut tools, usage) = (runtime.tools().await?, runtime.tool_usage().await?);
    let air_gap = AirGap::over(&tools, runtime.air_gapped().await?, runtime.setting(AIR_GAP).await?.locked);
    tools.retain(|tool| source.is_empty() || tool.source.as_ref() == Some(&source));
    let in_state = |tool: &ToolView, state: &str| state.is_empty() || state == on_or_off(tool.off.is_none());
    let counts = STATES.map(|(state, _)| tools.iter().filter(|tool| in_state(tool, state)).count() as u32);
    tools.retain(|tool| in_state(tool, &state) && matches(&query, &[&tool.name, &tool.title, &tool.group]));

    let titles = distinct(tools.iter().map(|tool| &tool.group));
    let group = |title: String| {
        let own: Vec<_> = tools.extract_if(.., |tool| tool.group == title).collect();
        let is_source = own.iter().any(|tool| tool.source.is_some());
        let (offset, rows) = match (is_source, source.is_empty()) {
            (false, _) => ("", u32::MAX),
            (true, true) => ("", FIRST_ROWS),
            (true, false) => (offset.as_str(), PAGE_ROWS),
        };
        let brief = |view| ToolView { description: String::new(), arguments: Vec::new(), ..view };
        let own = own.into_iter().map(|view| Tool::with_usage(brief(view), &usage)).collect();
        Group { title, is_source, tools: Slice::of(own, offset, rows) }
    };
    Ok(Dashboard { groups: titles.into_iter().map(group).collect(), counts, air_gap })
}

#[server(prefix = "/admin/api", endpoint = "switch_tool")]
async fn switch_tool(name: String, on: bool) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    let effects = runtime.set_tool_enabled(&by, &name, on).await?;
    Ok(Outcome::effects(effects, format!("The switch of {name} is {}.", on_or_off(on))))
}

#[server(prefix = "/admin/api", endpoint = "gate_tool")]
async fn gate_tool(name: String, gate: Gate) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    let effects = runtime.set_tool_gate(&by, &name, gate).await?;
    Ok(Outcome::effects(effects, format!("Approval for {name}: {gate}.")))
}

#[server(prefix = "/admin/api", endpoint = "switch_air_gap")]
async fn switch_air_gap(on: bool) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    let effects = runtime.set_setting(&by, AIR_GAP, if on { "1" } else { "0" }).await?;
    Ok(Outcome::said(format!("The air gap is {}.", on_or_off(on))).and(effects))
}

pub fn page() -> AnyView {
    let (cues, address) = (cues(), address());
    let fetch = move || {
        cues.activity.track();
        get_dashboard(address.get("q"), address.get("state"), address.get("source"), address.get("before"))
    };
    view! {
        <Page title="Tools" purpose="What agents can do, and which calls wait for a person.">{live(fetch, body)}</Page>
    }
    .into_any()
}

fn body(dashboard: Memo<Dashboard>) -> AnyView {
    let address = address();
    let (state, source) = (address.watch("state"), address.watch("source"));
    let states = tabs("segments", "Filter by state", move || {
        each(STATES.into_iter().zip(dashboard.read().counts), |((value, label), number)| {
            tab(
                address.with("state", value),
                *state.read() == value,
                label,
                Some(span("quiet", number.to_string())),
            )
        })
    });
    let every_source = dynamic(move || {
        when(!source.read().is_empty(), || link("button", address.with("source", ""), "Show every tool"))
    });
    let group = move |title: String| {
        let own = title.clone();
        let group =
            Memo::new(move |_| dashboard.read().groups.iter().find(|group| group.title == own).cloned());
        let heading = match group.get_untracked().is_some_and(|group| group.is_source) {
            true => link("mono", href("sources", &title), title),
            false => title.into_any(),
        };
        let tools = move || group.get().map(|group| group.tools.items).unwrap_or_default();
        let rest = dynamic(move || match group.get().filter(|group| !group.tools.is_whole()) {
            Some(Group { title, tools, .. }) if source.read().is_empty() => div(
                "actions",
                [link(
                    "button",
                    address.with("source", &title),
                    format!("Show all {} of {title}", tools.total),
                )],
            ),
            group => group.map(|group| group.tools.pager()).into_any(),
        });
        let columns = div("heads", [span("", "Last 24 hours"), span("", "Ask for approval")]);
        view! {
            <section class="group">
                <div class="title"><h2>{heading}</h2>{columns}</div>
                {div("list", [rows(tools, |tool: &Tool| &tool.view.name, row)])}
                {rest}
            </section>
        }
        .into_any()
    };
    let groups = move || dashboard.read().groups.iter().map(|group| group.title.clone()).collect();
    let gap = Memo::new(move |_| dashboard.read().air_gap.clone());
    div(
        "stack",
        [
            dynamic(move || air_gap(gap.get())),
            div("toolbar", [search_box("Search tools"), states, every_source]),
            rows(groups, String::as_str, group),
            dynamic(move || when(dashboard.read().groups.is_empty(), no_match)),
        ],
    )
}

fn air_gap(AirGap { on, locked, turned_off, cut_off_sources, narrowed }: AirGap) -> AnyView {
    let effects = when(on, || {
        facts([
            fact("Turned off", chips("tools", turned_off, "None")),
            when(!cut_off_sources.is_empty(), || {
                fact("Sources cut off", chips("sources", cut_off_sources, ""))
            }),
            fact("Narrowed", chips("tools", narrowed, "None")),
            fact(
                "Still in reach",
                link("", setting_href("AIHUMMER_EGRESS_ALLOW"), "The internal hosts that you allow"),
            ),
        ])
    });
    let about = if locked {
        "The server's environment holds this switch on, so it cannot be changed here."
    } else {
        "Keeps everything that a model steers away from the internet, from the next call on."
    };
    let toggle =
        view! { <Form action=SwitchAirGap::PATH>{switch("Air gap".into(), on, locked)}</Form> }.into_any();
    div(
        "card air-gap",
        [
            div("row", [icon("gap"), div("grow", [span("name", "Air gap"), span("sub", about)]), toggle]),
            effects,
        ],
    )
}

fn row(tool: Tool) -> AnyView {
    let Tool { view, hours } = tool;
    let name = div(
        "inline",
        [
            link("name mono", href("tools", &view.name), view.name.clone()),
            div("quiet", [visible(&view.title)]),
        ],
    );
    let class = if view.off.is_some() { "row tool off" } else { "row tool" };
    div(class, [tool_switch(&view), div("grow", [name, why(&view)]), usage::chart(&hours), gate(&view)])
}

/// Why the tool is off or narrowed, with a link to the very setting.
pub fn why(tool: &ToolView) -> AnyView {
    match (&tool.off, &tool.narrowed) {
        (Some(off), _) => {
            let fix = off.setting.as_ref().map(|key| link("", setting_href(key), "Open the setting"));
            let source = tool.source.as_ref().filter(|_| off.cause == OffCause::Prerequisite);
            let fix = fix.or_else(|| source.map(|name| link("", href("sources", name), "Open the source")));
            div(
                "why",
                [span("badge", "off"), marked(&format!("{} {} ", off.reason, off.remedy)), fix.into_any()],
            )
        }
        (None, Some(narrowed)) => div("why", [span("badge warn", "narrowed"), marked(narrowed)]),
        (None, None) => ().into_any(),
    }
}

pub fn tool_switch(tool: &ToolView) -> AnyView {
    let (name, enabled, locked) = (tool.name.clone(), tool.enabled, tool.always_on);
    view! {
        <Form action=SwitchTool::PATH about=tool.name.clone()>
            {switch(format!("Enable {name}"), enabled, locked)}
            {hidden("name", name)}
        </Form>
    }
    .into_any()
}

pub fn gate(tool: &ToolView) -> AnyView {
    if tool.always_on {
        return span("gate-choice sub", "Always on, never asks");
    }
    // A gate on writes stops nothing of a tool that only reads.
    let current = if tool.gate == Gate::Writes && !tool.can_write { Gate::Never } else { tool.gate };
    let buttons = each(
        [(Gate::Never, "Never"), (Gate::Writes, "Writes"), (Gate::Always, "Always")],
        |(gate, label)| {
            let moot = gate == Gate::Writes && !tool.can_write;
            view! {
            <button name="gate" value=gate.to_string() aria-pressed={(gate == current).to_string()} disabled=moot title=moot.then_some("This tool only reads")>
                {label}
            </button>
        }
        .into_any()
        },
    );
    let name = tool.name.clone();
    view! {
        <Form action=GateTool::PATH about=tool.name.clone() class="gate-choice">
            <div class="segments" role="group" aria-label=format!("Approval for {name}")>{buttons}</div>
            {hidden("name", name)}
        </Form>
    }
    .into_any()
}
