use leptos::task::spawn_local;
use leptos::web_sys::HtmlInputElement;
use wasm_bindgen::JsCast;
use wasm_bindgen_futures::JsFuture;

use super::skill::enabled_switch;
use super::skill_editor::editor;
use crate::kit::prelude::*;

/// Far more than a skill may hold; it only keeps a wrong file from being sent.
const MAX_UPLOAD_BYTES: f64 = 400_000.0;

#[server(prefix = "/admin/api", endpoint = "skills", input = Json)]
async fn list_skills() -> Reply<Vec<SkillView>> {
    Ok(admin()?.runtime.skills().await?)
}

#[server(prefix = "/admin/api", endpoint = "import_skill_file", input = Json)]
async fn import_skill_file(bytes: Vec<u8>) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    let slug = runtime.import_skill(&by, &bytes).await?;
    Ok(Outcome::said(format!("Imported {slug}.")).then_go(href("skills", &slug)))
}

#[server(prefix = "/admin/api", endpoint = "import_skill")]
async fn import_skill(text: String) -> Reply<Outcome> {
    import_skill_file(text.into_bytes()).await
}

pub fn page() -> AnyView {
    let address = address();
    let new = address.watch("new");
    dynamic(move || {
        let parent = ("/admin/skills", "Skills");
        match new.get().as_str() {
            "" => library(address),
            "import" => view! { <Page title="Import a skill" purpose="From a SKILL.md file in the Agent Skills format." parent class="slim">{import()}</Page> }.into_any(),
            _ => view! { <Page title="New skill" purpose="A name and a text are all that it needs." parent>{editor(None)}</Page> }.into_any(),
        }
    })
}

fn library(address: Address) -> AnyView {
    let list = live(list_skills, move |skills| {
        let found = move || {
            let (query, mut skills) = (address.get("q"), skills.get());
            skills.retain(|SkillView { slug, draft, .. }| {
                matches(&query, &[slug, &draft.name, &draft.description, &draft.text])
            });
            skills
        };
        let nothing = empty_list(
            move || skills.read().is_empty(),
            "skills",
            "No skills yet",
            "Press New skill to write one, or import a SKILL.md.",
        );
        div("list", [rows(found, |skill: &SkillView| &skill.slug, row), nothing])
    });
    let action = div(
        "actions",
        [
            link("button", "/admin/skills?new=import", "Import"),
            create_link("/admin/skills?new=1", "New skill"),
        ],
    );
    view! {
        <Page title="Skills" purpose="Instructions that you write once and attach to any agent." action>
            {div("toolbar", [search_box("Search skills")])}
            {list}
        </Page>
    }
    .into_any()
}

pub fn badges(skill: &SkillView) -> AnyView {
    [
        when(skill.shipped, || span("badge accent", "Out of the box")),
        when(!skill.enabled, || span("badge", "disabled")),
    ]
    .into_any()
}

fn row(skill: SkillView) -> AnyView {
    let name = link("name", href("skills", &skill.slug), skill.draft.name.clone());
    let title = div("inline", [name, span("mono quiet", skill.slug.clone()), badges(&skill)]);
    let about = div("grow", [title, span("sub", skill.draft.description.clone())]);
    div("row skill", [enabled_switch(&skill), about, chips("agents", skill.agents, "No agents")])
}

fn import() -> AnyView {
    let forms = forms();
    let upload = move |event| {
        let picker: HtmlInputElement = event_target(&event);
        let Some(file) = picker.unchecked_ref::<browser::FilePicker>().files().item(0) else { return };
        // So that choosing the same file again, once it is mended, is a change too.
        picker.set_value("");
        let reply = async move {
            let refused = |why: &str| Failure(AdminError::invalid("file", why));
            if file.size() > MAX_UPLOAD_BYTES {
                return Err(refused("This file is too large to be a SKILL.md."));
            }
            let buffer = JsFuture::from(file.array_buffer())
                .await
                .map_err(|_| refused("The file could not be read."))?;
            import_skill_file(js_sys::Uint8Array::new(&buffer).to_vec()).await
        };
        spawn_local(async move { _ = forms.settle(format!("{} ", ImportSkill::PATH), reply).await });
    };
    view! {
        <Form action=ImportSkill::PATH class="card stack">
            <label class="field scripted">"Choose a file"<input type="file" accept=".md,text/markdown" on:change=upload /></label>
            <Field name="text" label="Or paste its text" kind=Kind::Lines(12) placeholder="---\nname: my-skill\ndescription: What it is for.\n---" required=true />
            {div("actions", [submit("primary", "Import"), link("button", "/admin/skills", "Cancel")])}
        </Form>
    }
    .into_any()
}
