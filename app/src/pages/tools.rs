//! The dashboard: every tool with its switch and its gate, and the air gap.

use super::usage;
use crate::kit::prelude::*;

#[cfg(feature = "ssr")]
const AIR_GAP: &str = "AIHUMMER_AIRGAPPED";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    pub view: ToolView,
    pub hours: Vec<HourUsage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dashboard {
    tools: Vec<Tool>,
    air_gapped: bool,
    air_gap_locked: bool,
}

#[cfg(feature = "ssr")]
impl Tool {
    pub fn with_usage(view: ToolView, usage: &[ToolUsage]) -> Self {
        let hours = usage.iter().find(|usage| usage.tool == view.name).map(|usage| usage.hours.clone());
        Self { view, hours: hours.unwrap_or_default() }
    }
}

#[server(prefix = "/admin/api", endpoint = "tools", input = Json)]
async fn get_dashboard() -> Reply<Dashboard> {
    let runtime = admin()?.runtime;
    let usage = runtime.tool_usage().await?;
    Ok(Dashboard {
        tools: runtime.tools().await?.into_iter().map(|view| Tool::with_usage(view, &usage)).collect(),
        air_gapped: runtime.air_gapped().await?,
        air_gap_locked: runtime
            .settings()
            .await?
            .iter()
            .any(|setting| setting.key == AIR_GAP && setting.locked),
    })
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
    let cues = cues();
    let fetch = move || {
        cues.activity.track();
        get_dashboard()
    };
    view! {
        <Page title="Tools" purpose="What agents can do, and which calls wait for a person.">{live(fetch, body)}</Page>
    }
    .into_any()
}

fn body(dashboard: Memo<Dashboard>) -> AnyView {
    let address = address();
    let state = address.watch("state");
    let in_state = |tool: &Tool, state: &str| state.is_empty() || state == on_or_off(tool.view.off.is_none());
    let found = Memo::new(move |_| {
        let (query, mut tools) = (address.get("q"), dashboard.read().tools.clone());
        tools.retain(|tool| {
            let ToolView { name, title, group, .. } = &tool.view;
            in_state(tool, &state.read()) && matches(&query, &[name, title, group])
        });
        tools
    });
    let states = tabs("segments", "Filter by state", move || {
        each([("", "All"), ("on", "On"), ("off", "Off")], |(value, label)| {
            let number = dashboard.read().tools.iter().filter(|tool| in_state(tool, value)).count();
            tab(
                address.with("state", value),
                *state.read() == value,
                label,
                Some(span("quiet", number.to_string())),
            )
        })
    });
    let group = move |title: String| {
        let own = title.clone();
        let tools = move || found.read().iter().filter(|tool| tool.view.group == own).cloned().collect();
        let columns = div("heads", [span("", "Last 24 hours"), span("", "Ask for approval")]);
        view! {
            <section class="group">
                <div class="title"><h2>{title}</h2>{columns}</div>
                {div("list", [rows(tools, |tool: &Tool| &tool.view.name, row)])}
            </section>
        }
        .into_any()
    };
    let groups = move || distinct(found.read().iter().map(|tool| &tool.view.group));
    div(
        "stack",
        [
            dynamic(move || air_gap(&dashboard.read())),
            div("toolbar", [search_box("Search tools"), states]),
            rows(groups, String::as_str, group),
            dynamic(move || when(found.read().is_empty(), no_match)),
        ],
    )
}

fn air_gap(dashboard: &Dashboard) -> AnyView {
    let (on, locked) = (dashboard.air_gapped, dashboard.air_gap_locked);
    let names = |affected: fn(&ToolView) -> bool| {
        let tools = dashboard.tools.iter().map(|tool| &tool.view).filter(|tool| affected(tool));
        chips("tools", tools.map(|tool| tool.name.clone()).collect(), "None")
    };
    let effects = when(on, || {
        facts([
            fact(
                "Turned off",
                names(|tool| tool.off.as_ref().is_some_and(|off| off.cause == OffCause::AirGap)),
            ),
            fact("Narrowed", names(|tool| tool.narrowed.is_some())),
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
        [link("name mono", href("tools", &view.name), view.name.clone()), span("quiet", view.title.clone())],
    );
    let class = if view.off.is_some() { "row tool off" } else { "row tool" };
    div(class, [tool_switch(&view), div("grow", [name, why(&view)]), usage::chart(&hours), gate(&view)])
}

/// Why the tool is off or narrowed, with a link to the very setting.
pub fn why(tool: &ToolView) -> AnyView {
    match (&tool.off, &tool.narrowed) {
        (Some(off), _) => {
            let setting = off.setting.as_ref().map(|key| link("", setting_href(key), "Open the setting"));
            div(
                "why",
                [
                    span("badge", "off"),
                    marked(&format!("{} {} ", off.reason, off.remedy)),
                    setting.into_any(),
                ],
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
