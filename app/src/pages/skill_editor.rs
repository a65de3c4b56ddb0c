//! The form for a new or a changed skill. The server derives the slug and renders the preview, as the tables
//! and the parser for those would double the wasm.

use leptos::web_sys::HtmlInputElement;

use super::skill::SkillPage;
use crate::kit::prelude::*;

#[server(prefix = "/admin/api", endpoint = "preview_slug", input = Json)]
async fn preview_slug(name: String) -> Reply<String> {
    let runtime = admin()?.runtime;
    Ok(if name.trim().is_empty() { String::new() } else { runtime.slug_for(&name).await? })
}

#[server(prefix = "/admin/api", endpoint = "preview_text", input = Json)]
async fn preview_text(text: String) -> Reply<String> {
    admin()?;
    Ok(server::markdown::to_html(&text, &server::markdown::Place::Section))
}

#[server(prefix = "/admin/api", endpoint = "save_skill")]
async fn save_skill(
    slug: Option<String>,
    version: Option<i64>,
    overwrite: Option<i64>,
    name: String,
    description: String,
    text: String,
) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    let draft = SkillDraft { name, description, text: server::unix_lines(&text) };
    let slug = match slug.zip(overwrite.or(version)) {
        Some((slug, version)) => runtime.update_skill(&by, &slug, version, draft).await.map(|_| slug)?,
        None => runtime.create_skill(&by, draft).await?,
    };
    Ok(Outcome::said(format!("Saved {slug}.")).then_go(href("skills", &slug)))
}

/// It is built once, from the version that the edit starts with, whatever changes later.
pub fn editor(page: Option<Memo<SkillPage>>) -> AnyView {
    let start = page.map(|page| page.get_untracked());
    let html = RwSignal::new(start.as_ref().map(|start| start.html.clone()).unwrap_or_default());
    let start = start.map(|start| start.skill);
    let slug = RwSignal::new(start.as_ref().map(|skill| skill.slug.clone()).unwrap_or_default());
    let (name, text) = (RwSignal::new(String::new()), RwSignal::new(String::new()));
    follow(move || preview_text(text.get()), move |reply| _ = reply.map(|preview| html.try_set(preview)));
    if start.is_none() {
        follow(move || preview_slug(name.get()), move |reply| _ = reply.map(|preview| slug.try_set(preview)));
    }
    let unsaved = move || (!text.read().is_empty()).then_some("");
    let typed = move |event| match event_target::<HtmlInputElement>(&event).name().as_str() {
        "name" => name.set(event_target_value(&event)),
        "text" => text.set(event_target_value(&event)),
        _ => {}
    };

    let cancel = start.as_ref().map_or("/admin/skills".into(), |skill| href("skills", &skill.slug));
    let version = start.as_ref().map(|skill| skill.version);
    let conflict = page.zip(version).map(|(page, version)| conflict(page, version)).into_any();
    let draft = start.map(|skill| skill.draft).unwrap_or_default();
    let form = view! {
        <Form action=SaveSkill::PATH class="card stack keep">
            {version.map(|version| [hidden("slug", slug.get_untracked()), carried("version", version.to_string())]).into_any()}
            <div class="stack" on:input=typed data-unsaved=unsaved>
                <Field name="name" label="Name" value=draft.name required=true first=true />
                <p class="slug">"Slug: "<output class="mono">{move || slug.get()}</output></p>
                <Field name="text" label="Text" kind=Kind::Lines(16) value=draft.text help="Markdown." required=true />
                <Field name="description" label="Description (optional)" value=draft.description help="One line on when to use it." />
            </div>
            {div("actions", [submit("primary", "Save"), link("button", cancel, "Cancel")])}
            {conflict}
        </Form>
    };
    let preview = dynamic(move || match html.get() {
        html if html.is_empty() => quiet("The text appears here as you type."),
        html => prose(html),
    });
    div("columns", [form.into_any(), view! { <Card title="Preview">{preview}</Card> }.into_any()])
}

/// Shows what someone else has saved meanwhile, and offers to replace that very version.
fn conflict(page: Memo<SkillPage>, started_with: i64) -> AnyView {
    let failed = forms().failed;
    dynamic(move || {
        let theirs = page.get().skill;
        let refused = matches!(*failed.read(), Some((_, AdminError::Conflict(_))));
        when(refused || theirs.version != started_with, || {
            let who = span(
                "",
                format!(
                    "{} saved this skill while you were editing. Your text is still above. This is theirs:",
                    theirs.updated_by
                ),
            );
            let overwrite = choice("danger", "Replace it with mine", "overwrite", theirs.version.to_string());
            let text = block(&format!("{}\n\n{}", theirs.draft.name, theirs.draft.text));
            notice("warn", div("stack tight", [who, text, div("actions", [overwrite])]))
        })
    })
}
