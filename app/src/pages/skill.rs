use super::skill_editor::editor;
use super::skills::badges;
use crate::kit::prelude::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SkillPage {
    pub skill: SkillView,
    pub html: String,
    agents: Vec<String>,
}

#[server(prefix = "/admin/api", endpoint = "skill", input = Json)]
async fn get_skill(slug: String) -> Reply<SkillPage> {
    let runtime = admin()?.runtime;
    let skill = runtime.skill(&slug).await?;
    let html = server::markdown::to_html(&skill.draft.text, &server::markdown::Place::Section);
    Ok(SkillPage {
        skill,
        html,
        agents: runtime.agents().await?.into_iter().map(|agent| agent.name).collect(),
    })
}

#[server(prefix = "/admin/api", endpoint = "switch_skill")]
async fn switch_skill(slug: String, on: bool) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    runtime.set_skill_enabled(&by, &slug, on).await?;
    Ok(Outcome::said(format!("{slug} is {}.", if on { "enabled" } else { "disabled" })))
}

#[server(prefix = "/admin/api", endpoint = "attach_skill")]
async fn attach_skill(slug: String, agent: String, on: bool) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    runtime.attach_skill(&by, &slug, &agent, on).await?;
    Ok(Outcome::said(format!("{slug} is {} {agent}.", if on { "attached to" } else { "detached from" })))
}

#[server(prefix = "/admin/api", endpoint = "copy_skill")]
async fn copy_skill(slug: String) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    let copy = runtime.copy_skill(&by, &slug).await?;
    Ok(Outcome::said(format!("Copied to {copy}.")).then_go(href("skills", &copy) + "?edit=1"))
}

#[server(prefix = "/admin/api", endpoint = "delete_skill")]
async fn delete_skill(slug: String) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    runtime.delete_skill(&by, &slug).await?;
    Ok(Outcome::said(format!("Deleted {slug}.")).then_go("/admin/skills"))
}

/// If someone deletes the skill, an open editor stays, and its text with it.
async fn reload(slug: String, editing: bool) -> Reply<SkillPage> {
    get_skill(slug).await.map_err(|failure| match failure.0 {
        AdminError::NotFound(why) if editing && cfg!(feature = "hydrate") => {
            AdminError::Unavailable(why).into()
        }
        _ => failure,
    })
}

pub fn page() -> AnyView {
    let (slug, edit) = (param("slug"), address().watch("edit"));
    dynamic(move || {
        let (slug, editing) = (slug.get(), !edit.read().is_empty());
        let title = slug.clone();
        let body = live(
            move || reload(slug.clone(), editing),
            move |page| if editing && !page.read().skill.shipped { editor(Some(page)) } else { body(page) },
        );
        let purpose = "Agents get an attached skill in their prompt, and as an MCP prompt.";
        view! { <Page title purpose parent=("/admin/skills", "Skills")>{body}</Page> }.into_any()
    })
}

fn body(page: Memo<SkillPage>) -> AnyView {
    let text = dynamic(move || {
        let SkillPage { skill, html, .. } = page.get();
        let description =
            when(!skill.draft.description.is_empty(), || quiet(skill.draft.description.clone()));
        view! { <Card title=skill.draft.name>{description}{prose(html)}</Card> }.into_any()
    });
    let about = dynamic(move || {
        let skill = &page.read().skill;
        let changed = div(
            "inline",
            [
                ago(skill.updated_at),
                when(!skill.shipped, || span("quiet", format!("by {}", skill.updated_by))),
            ],
        );
        let details = facts([
            fact("Enabled", div("inline", [enabled_switch(skill), badges(skill)])),
            fact("Changed", changed),
        ]);
        div("card", [actions(skill), details])
    });
    let agent = move |agent: String| {
        let toggle = attachment(&page.read().skill, &agent, format!("Attach to {agent}"));
        div("row", [toggle, link("grow mono", href("agents", &agent), agent)])
    };
    let nothing = empty("agents", "No agents yet", "Create one on the Agents page, then attach this skill.");
    let agents =
        div("list plain", [rows(move || page.read().agents.clone(), String::as_str, agent), nothing]);
    div(
        "columns uneven",
        [text, div("stack", [about, view! { <Card title="Agents that use it">{agents}</Card> }.into_any()])],
    )
}

fn actions(skill: &SkillView) -> AnyView {
    let (address, slug) = (href("skills", &skill.slug), StoredValue::new(skill.slug.clone()));
    let edit = when(!skill.shipped, || link("button primary", format!("{address}?edit=1"), "Edit"));
    let (class, label) = if skill.shipped { ("primary", "Copy to edit") } else { ("", "Copy") };
    let copy = view! { <Form action=CopySkill::PATH>{hidden("slug", slug.get_value())}{submit(class, label)}</Form> }.into_any();
    let question = format!("Delete “{}”?", skill.draft.name);
    let delete = when(!skill.shipped, || {
        view! {
            <Form action=DeleteSkill::PATH>
                {hidden("slug", slug.get_value())}
                <Confirm label="Delete" class="danger" question consequence="It leaves the prompt of every agent. This cannot be undone." />
            </Form>
        }
        .into_any()
    });
    div("actions", [edit, copy, download(move || format!("{address}/SKILL.md"), "Export"), delete])
}

pub fn enabled_switch(skill: &SkillView) -> AnyView {
    let fields = [
        hidden("slug", skill.slug.clone()),
        switch(format!("Enable {}", skill.draft.name), skill.enabled, false),
    ];
    view! { <Form action=SwitchSkill::PATH about=skill.slug.clone()>{fields.into_any()}</Form> }.into_any()
}

pub fn attachment(skill: &SkillView, agent: &str, label: String) -> AnyView {
    let attached = skill.agents.iter().any(|name| name == agent);
    let fields = [hidden("slug", skill.slug.clone()), hidden("agent", agent), switch(label, attached, false)];
    view! { <Form action=AttachSkill::PATH about=format!("{} {agent}", skill.slug)>{fields.into_any()}</Form> }.into_any()
}
