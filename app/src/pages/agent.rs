use super::agents::{TOOLS_HELP, last_used};
use super::connect;
use super::skill::attachment;
use crate::kit::prelude::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentPage {
    detail: AgentDetail,
    /// Without their text.
    skills: Vec<SkillView>,
}

#[server(prefix = "/admin/api", endpoint = "agent", input = Json)]
async fn get_agent(name: String) -> Reply<AgentPage> {
    let runtime = admin()?.runtime;
    let mut skills = runtime.skills().await?;
    skills.iter_mut().for_each(|skill| skill.draft.text.clear());
    Ok(AgentPage { detail: runtime.agent(&name).await?, skills })
}

#[server(prefix = "/admin/api", endpoint = "update_agent")]
async fn update_agent(
    name: String,
    tools: String,
    gates: String,
    instructions: String,
    #[server(default)] listing: Listing,
) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    let profile = AgentProfile { tools, gates, instructions: server::unix_lines(&instructions), listing };
    runtime.update_agent(&by, &name, profile).await?;
    Ok(Outcome::said(format!("Saved {name}. It applies from the next call.")))
}

#[server(prefix = "/admin/api", endpoint = "rotate_agent")]
async fn rotate_agent(name: String) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    Ok(Outcome::shown(Shown::Key(runtime.rotate_agent(&by, &name).await?)))
}

#[server(prefix = "/admin/api", endpoint = "revoke_agent")]
async fn revoke_agent(name: String) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    runtime.revoke_agent(&by, &name).await?;
    Ok(Outcome::said(format!("The key of {name} is revoked.")))
}

pub fn page() -> AnyView {
    let (name, cues) = (param("name"), cues());
    dynamic(move || {
        let name = name.get();
        let activity = link("button", format!("/admin/activity?agent={}", escape(&name)), "See its calls");
        let title = name.clone();
        let fetch = move || {
            cues.activity.track();
            get_agent(name.clone())
        };
        view! {
            <Page title purpose="Its key, what it may call, and what it is told." parent=("/admin/agents", "Agents") action=activity>
                {live(fetch, body)}
            </Page>
        }
        .into_any()
    })
}

fn body(page: Memo<AgentPage>) -> AnyView {
    let name = page.read_untracked().detail.agent.name.clone();
    let issued = connect::issued_key();
    let profile = Memo::new(move |_| page.read().detail.agent.profile.clone());
    let prompt = Memo::new(move |_| page.read().detail.prompt.clone());
    let (edited, owner) = (name.clone(), name);
    let skill = move |skill: SkillView| {
        let off = when(!skill.enabled, || span("badge", "disabled"));
        let toggle = attachment(&skill, &owner, format!("Attach {}", skill.draft.name));
        div("row", [toggle, link("grow", href("skills", &skill.slug), skill.draft.name), off])
    };
    let setup = move || match issued.get().filter(|_| !page.read().detail.agent.revoked) {
        Some(issued) => connect::key_and_clients(&issued),
        None => connect::clients(connect::KEY_PLACEHOLDER),
    };
    let left = view! {
        <Card title="Key and connection">
            {dynamic(move || key(&page.read().detail.agent))}
            {dynamic(setup)}
        </Card>
        <Card title="Permissions and instructions">{dynamic(move || profile_form(edited.clone(), profile.get()))}</Card>
    };
    let right = view! {
        <Card title="Tools it can call now">
            {dynamic(move || callable(&page.read().detail))}
        </Card>
        <Card title="Skills" note="Attached skills become part of its prompt.">
            {div("list plain", [rows(move || page.read().skills.clone(), |skill| &skill.slug, skill)])}
        </Card>
        <Card title="Prompt prefix" note="The exact text of GET /v1/prompt and of the MCP instructions.">
            {dynamic(move || copyable("prompt", prompt.get()))}
        </Card>
    };
    div("columns", [div("stack", [left.into_any()]), div("stack", [right.into_any()])])
}

fn callable(detail: &AgentDetail) -> AnyView {
    let (shown, rest) = detail.callable.split_at(detail.callable.len().min(MAX_LISTED_TOOLS));
    div(
        "stack tight",
        [
            when(detail.searches, || quiet("It is shown no list, and finds these with tool_search.")),
            chips("tools", shown.to_vec(), "None. Allow it some, or switch them on."),
            when(!rest.is_empty(), || quiet(format!("And {} more.", rest.len()))),
        ],
    )
}

fn key(agent: &AgentView) -> AnyView {
    let hint =
        if agent.revoked { span("badge bad", "revoked") } else { code(&format!("{}…", agent.key_hint)) };
    let details = facts([
        fact("Key", hint),
        fact("Last used", last_used(agent)),
        fact("Created", ago(agent.created_at)),
    ]);
    let (rotated, revoked) = (agent.name.clone(), agent.name.clone());
    let label = if agent.revoked { "Issue a new key" } else { "Rotate the key" };
    let rotate = view! {
        <Form action=RotateAgent::PATH>
            <Confirm label question=format!("Give {rotated} a new key?") consequence="Only the new key works from then on." />
            {hidden("name", rotated)}
        </Form>
    };
    let revoke = when(!agent.revoked, || {
        view! {
            <Form action=RevokeAgent::PATH>
                <Confirm
                    label="Revoke the key"
                    class="danger"
                    question=format!("Revoke the key of {revoked}?")
                    consequence="The agent can call nothing until it has a new key, and its waiting calls will not run."
                />
                {hidden("name", revoked)}
            </Form>
        }
        .into_any()
    });
    div("stack", [details, div("actions", [rotate.into_any(), revoke])])
}

fn profile_form(name: String, profile: AgentProfile) -> AnyView {
    let AgentProfile { tools, gates, instructions, listing } = profile;
    let listings = Kind::select(&[
        ("auto", &format!("The list, or search past {MAX_LISTED_TOOLS} tools")),
        ("full", "Always the full list"),
        ("search", "Always search"),
    ]);
    view! {
        <Form action=UpdateAgent::PATH class="stack">
            {hidden("name", name)}
            <Field name="tools" label="Allowed tools" kind=Kind::Code value=tools help=TOOLS_HELP />
            <Field
                name="listing"
                label="How it finds its tools"
                kind=listings
                value=listing.to_string()
                help="With search it sees just tool_search and tool_call, which saves tokens."
            />
            <Field
                name="gates"
                label="Extra approvals"
                kind=Kind::Code
                value=gates
                placeholder="None"
                help="Calls of this agent that wait for a person, on top of the global ones: web_fetch, browser:write."
            />
            <Field name="instructions" label="Instructions" kind=Kind::Lines(6) value=instructions help="They are part of its prompt prefix." />
            {div("actions", [submit("primary", "Save")])}
        </Form>
    }
    .into_any()
}
