use leptos::form::form_data_from_event;
use leptos::web_sys::{HtmlFormElement, UrlSearchParams};
use strum::VariantArray;

use crate::kit::prelude::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Log {
    query: String,
    page: ActivityPage,
    agents: Vec<String>,
    tools: Vec<String>,
}

#[server(prefix = "/admin/api", endpoint = "activity", input = Json)]
async fn get_log(query: String) -> Reply<Log> {
    let runtime = admin()?.runtime;
    let mut page = runtime.activity(&server::activity_filter(&query)?, 50).await?;
    for entry in &mut page.entries {
        let ActivityEntry::Call(call) = entry else { continue };
        // A preview that was cut short is no longer JSON, and stays as it is.
        for preview in call.result.iter_mut().chain([&mut call.arguments]) {
            if let Ok(json) = serde_json::from_str::<serde_json::Value>(preview) {
                *preview = format!("{json:#}");
            }
        }
    }
    // Of thousands of imported tools, the filter offers those that were called lately.
    let used = runtime.tool_usage().await?;
    let mut tools = runtime.tools().await?;
    tools.retain(|tool| tool.source.is_none() || used.iter().any(|usage| usage.tool == tool.name));
    Ok(Log {
        query,
        page,
        agents: runtime.agents().await?.into_iter().map(|agent| agent.name).collect(),
        tools: tools.into_iter().map(|tool| tool.name).collect(),
    })
}

pub fn page() -> AnyView {
    let (address, cues) = (address(), cues());
    let fetch = move || {
        cues.activity.track();
        get_log(address.search.get())
    };
    let action = download(move || format!("/admin/activity.csv?{}", address.search.get()), "Export CSV");
    view! {
        <Page title="Activity" purpose="Every call and every change, as it happens." action>{live(fetch, body)}</Page>
    }
    .into_any()
}

fn body(log: Memo<Log>) -> AnyView {
    let address = address();
    let (hovered, paused) = (RwSignal::new(false), RwSignal::new(false));
    // While someone reads, rows change in place but none is added.
    let shown = holdable(
        move || (log.read().query.clone(), log.read().page.entries.clone()),
        move || hovered.get() || paused.get(),
        |shown, fresh| {
            shown
                .iter()
                .map(|old| fresh.iter().find(|new| new.id() == old.id()).unwrap_or(old).clone())
                .collect()
        },
    );
    Effect::new(move || {
        address.search.track();
        paused.set(false);
    });
    let names = Memo::new(move |_| (log.read().agents.clone(), log.read().tools.clone()));
    let pause = view! {
        <button class="scripted" on:click=move |_| paused.update(|paused| *paused = !*paused)>
            {dynamic(move || if paused.get() { span("", "Resume") } else { span("listening", "Pause") })}
        </button>
    };
    let nothing = empty_list(
        move || address.search.read().is_empty(),
        "activity",
        "Nothing has happened yet",
        "Connect an agent, and its calls appear here.",
    );
    let pages = dynamic(move || {
        let newest =
            when(!address.get("before").is_empty(), || link("button", address.with("before", ""), "Newest"));
        let older =
            log.read().page.next.as_ref().map(|next| link("button", address.with("before", next), "Older"));
        div("actions", [newest, older.into_any()])
    });
    view! {
        {div("toolbar", [dynamic(move || filters(address, names.get())), pause.into_any()])}
        <div class="list log" on:pointerenter=move |_| hovered.set(true) on:pointerleave=move |_| _ = hovered.try_set(false)>
            {rows(move || shown.get(), ActivityEntry::id, entry)}
            {nothing}
        </div>
        {pages}
    }
    .into_any()
}

fn filters(address: Address, (agents, tools): (Vec<String>, Vec<String>)) -> AnyView {
    let select = |name: &'static str, label: &'static str, mut choices: Vec<(String, String)>| {
        let chosen = address.get(name);
        if !chosen.is_empty() && choices.iter().all(|(value, _)| *value != chosen) {
            choices.push((chosen.clone(), chosen.clone()));
        }
        choices.insert(0, (String::new(), format!("Any {}", label.to_lowercase())));
        let list = options(choices, &chosen);
        view! { <select name=name aria-label=label prop:value=chosen>{list}</select> }.into_any()
    };
    let day = |name: &'static str, label: &'static str| {
        view! { <label class="day" title="Days are counted in UTC">{label}<input type="date" max="9998-12-31" name=name value=address.get(name) /></label> }.into_any()
    };
    let same = |names: Vec<String>| names.into_iter().map(|name| (name.clone(), name)).collect();
    let pairs =
        |pairs: &[(&str, &str)]| pairs.iter().map(|&(value, label)| (value.into(), label.into())).collect();
    let controls = [
        select("kind", "Kind", pairs(&[("calls", "Calls"), ("changes", "Admin changes")])),
        select("agent", "Agent", same(agents)),
        select("tool", "Tool", same(tools)),
        select("status", "Status", same(CallStatus::VARIANTS.iter().map(ToString::to_string).collect())),
        select(
            "hours",
            "Time",
            pairs(&[("1", "Last hour"), ("24", "Last 24 hours"), ("168", "Last 7 days")]),
        ),
        day("from", "From"),
        day("to", "To"),
    ];
    let apply = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        if let Ok(Ok(fields)) = form_data_from_event(&event)
            .map(|fields| UrlSearchParams::new_with_str_sequence_sequence(&fields))
        {
            let query = String::from(fields.to_string());
            let given: Vec<_> = query.split('&').filter(|pair| !pair.ends_with('=')).collect();
            address.go(format!("/admin/activity?{}", given.join("&")));
        }
    };
    let changed = |_| {
        if let Some(form) = browser::find("form.filters") {
            _ = wasm_bindgen::JsCast::unchecked_into::<HtmlFormElement>(form).request_submit();
        }
    };
    view! {
        <form class="filters" aria-label="Filters" on:submit=apply on:change=changed>
            {controls.into_any()}
            {submit("unscripted", "Apply")}
            <a href="/admin/activity" hidden=address.search.read().is_empty() on:click=|_| clear_days()>"Clear"</a>
        </form>
    }
    .into_any()
}

fn clear_days() {
    if let Some(form) = browser::find("form.filters") {
        wasm_bindgen::JsCast::unchecked_into::<HtmlFormElement>(form).reset();
    }
}

fn cell(class: &'static str, text: &str) -> AnyView {
    view! { <span class=class>{visible(text)}</span> }.into_any()
}

fn entry(entry: ActivityEntry) -> AnyView {
    let (cells, details) = match entry {
        ActivityEntry::Call(call) => {
            let took = span("took", call.duration_micros.map(duration).unwrap_or_default());
            let gist = cell("gist mono", &call.arguments.chars().take(160).collect::<String>());
            let cells = [
                timestamp(call.at),
                span("who", call.agent),
                cell("what mono", &call.tool),
                gist,
                status_badge(call.status),
                took,
            ];
            let gated = call.decided_by.is_some() || call.status == CallStatus::Pending;
            let details = [
                Some(fact("Tool", code(&call.tool))),
                Some(fact("Arguments", block(&call.arguments))),
                call.result.map(|result| fact("Result", block(&result))),
                call.error.map(|error| fact("Error", visible(&error))),
                call.duration_micros.map(|micros| fact("Duration", span("", duration(micros)))),
                call.decided_by.map(|name| fact("Decided by", span("", name))),
                Some(fact(
                    "Call",
                    if gated {
                        link("mono", href("approvals", &call.id), call.id)
                    } else {
                        span("mono", call.id)
                    },
                )),
            ];
            (cells, facts(details.into_iter().flatten()))
        }
        ActivityEntry::Change(change) => {
            let details = [("Subject", &change.subject), ("Detail", &change.detail)];
            let details = facts(
                details
                    .into_iter()
                    .filter(|(_, text)| !text.is_empty())
                    .map(|(label, text)| fact(label, visible(text))),
            );
            let (who, what) = (span("who", change.actor), span("what mono", change.action));
            (
                [
                    timestamp(change.at),
                    who,
                    what,
                    cell("gist", &change.subject),
                    span("badge accent", "change"),
                    span("took", ""),
                ],
                details,
            )
        }
    };
    view! { <details class="entry"><summary>{cells.into_any()}</summary>{details}</details> }.into_any()
}
