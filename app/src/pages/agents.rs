mod devices;

use super::connect;
use crate::kit::prelude::*;

pub const TOOLS_HELP: &str = "Names with commas between them. * stands for any text: docs_*, web_fetch.";

#[server(prefix = "/admin/api", endpoint = "agents", input = Json)]
async fn list_agents() -> Reply<Vec<AgentView>> {
    Ok(admin()?.runtime.agents().await?)
}

#[server(prefix = "/admin/api", endpoint = "create_agent")]
async fn create_agent(name: String, tools: String) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    Ok(Outcome::shown(Shown::Key(runtime.create_agent(&by, name.trim(), &tools).await?)))
}

pub fn page() -> AnyView {
    let (address, cues, shown) = (address(), cues(), forms().shown);
    let (creating, issued) = (address.watch("new"), connect::issued_key());
    let panel = dynamic(move || match issued.get() {
        Some(issued) => {
            let open = link("button primary", href("agents", &issued.agent), "Open the agent");
            view! {
                <Card title="Connect the agent">
                    {connect::key_and_clients(&issued)}
                    <div class="actions">
                        {open}
                        <a class="button" href="/admin/agents" on:click=move |_| shown.set(None)>"Done"</a>
                    </div>
                </Card>
            }
            .into_any()
        }
        None => when(!creating.read().is_empty(), || {
            view! { <Card title="New agent">{create_form(true)}</Card> }.into_any()
        }),
    });
    let list = live(
        move || {
            cues.activity.track();
            list_agents()
        },
        move |agents| {
            let found = move || {
                agents.get().into_iter().filter(|agent| matches(&address.get("q"), &[&agent.name])).collect()
            };
            let nothing = empty_list(
                move || agents.read().is_empty(),
                "agents",
                "No agents yet",
                "Press New agent to get a key and ready-made configuration.",
            );
            div("list", [rows(found, |agent: &AgentView| &agent.name, row), nothing])
        },
    );
    view! {
        <Page title="Agents" purpose="The programs that call tools, each with a key of its own." action=create_link("/admin/agents?new=1", "New agent")>
            {panel}
            {div("toolbar", [search_box("Search agents and devices")])}
            {list}
            {devices::section()}
        </Page>
    }
    .into_any()
}

pub fn create_form(cancellable: bool) -> AnyView {
    view! {
        <Form action=CreateAgent::PATH class="stack">
            <div class="pair">
                <Field name="name" label="Name" kind=Kind::Code placeholder="support-bot" required=true first=true />
                <Field name="tools" label="Allowed tools" kind=Kind::Code value="*" help=TOOLS_HELP required=true />
            </div>
            {div("actions", [submit("primary", "Create the agent"), when(cancellable, || link("button", "/admin/agents", "Cancel"))])}
        </Form>
    }
    .into_any()
}

pub fn last_used(agent: &AgentView) -> AnyView {
    agent.last_used_at.map_or_else(|| span("time", "never used"), ago)
}

fn row(agent: AgentView) -> AnyView {
    let key = if agent.revoked {
        span("badge bad", "revoked")
    } else {
        span("mono quiet", format!("{}…", agent.key_hint))
    };
    let about = format!("Tools: {} · {}", agent.profile.tools, count(agent.skills.len() as i64, "skill"));
    let name = link("name mono cover", href("agents", &agent.name), agent.name.clone());
    div("row", [div("grow", [name, span("sub", about)]), key, div("when", [last_used(&agent)])])
}
