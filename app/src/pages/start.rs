//! The first run: three steps on one screen.

use super::{agents, connect};
use crate::kit::prelude::*;

/// The newest call of the agent, or of any agent.
#[server(prefix = "/admin/api", endpoint = "latest_call", input = Json)]
async fn latest_call(agent: Option<String>) -> Reply<Option<CallRecord>> {
    let filter = ActivityFilter { kind: Some(ActivityKind::Calls), agent, ..ActivityFilter::default() };
    Ok(match admin()?.runtime.activity(&filter, 1).await?.entries.pop() {
        Some(ActivityEntry::Call(call)) => Some(call),
        _ => None,
    })
}

pub fn page() -> AnyView {
    let issued = connect::issued_key();
    let cues = cues();
    let create = dynamic(move || match issued.get() {
        None => agents::create_form(false),
        Some(issued) => notice(
            "good",
            div("", [link("", href("agents", &issued.agent), issued.agent), span("", " is ready.")]),
        ),
    });
    let configure = dynamic(move || match issued.get() {
        None => quiet("Its key and ready-made configuration appear here."),
        Some(issued) => connect::key_and_clients(&issued),
    });
    let arrival = live(
        move || {
            cues.activity.track();
            latest_call(issued.get().map(|issued| issued.agent))
        },
        |call| dynamic(move || call.get().map_or_else(|| span("listening", "Waiting for a call…"), arrived)),
    );
    view! {
        <Page title="Get started" purpose="Connect your first agent. It takes about a minute." class="slim steps">
            <Card title="Create an agent">{create}</Card>
            <Card title="Copy its configuration">{configure}</Card>
            <Card title="See its first call arrive"><div role="status">{arrival}</div></Card>
        </Page>
    }
    .into_any()
}

fn arrived(call: CallRecord) -> AnyView {
    let what = div(
        "inline",
        [code(&call.agent), span("", "called"), code(&call.tool), status_badge(call.status), ago(call.at)],
    );
    let next = [
        link("button primary", "/admin/tools", "Choose its tools"),
        link("button", "/admin/activity", "See the activity"),
    ];
    div("stack", [notice("good", what), div("actions", next)])
}
