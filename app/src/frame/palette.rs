//! Ctrl+K: go to any page, tool, agent, skill or setting by typing a part of its name.

use leptos::ev::KeyboardEvent;
use leptos::task::spawn_local;

use crate::kit::prelude::*;

const SHOWN: usize = 9;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    section: String,
    title: String,
    detail: String,
    href: String,
}

fn place(section: &str, title: String, detail: String, href: String) -> Place {
    Place { section: section.into(), title, detail, href }
}

#[server(prefix = "/admin/api", endpoint = "places", input = Json)]
async fn list_places() -> Reply<Vec<Place>> {
    let runtime = admin()?.runtime;
    let tool = |ToolView { name, title, .. }| place("tools", name.clone(), title, href("tools", &name));
    let (built_in, imported): (Vec<_>, _) =
        runtime.tools().await?.into_iter().partition(|tool| tool.source.is_none());
    let mut places: Vec<_> = built_in.into_iter().map(tool).collect();
    for AgentView { name, .. } in runtime.agents().await? {
        places.push(place("agents", name.clone(), "Agent".into(), href("agents", &name)));
    }
    for SourceView { name, .. } in runtime.sources().await? {
        places.push(place("sources", name.clone(), "Source".into(), href("sources", &name)));
    }
    for SkillView { slug, draft, .. } in runtime.skills().await? {
        places.push(place("skills", draft.name, "Skill".into(), href("skills", &slug)));
    }
    for SettingView { key, title, .. } in runtime.settings().await? {
        places.push(place("settings", title, key.clone(), setting_href(&key)));
    }
    // Last, as a source may have thousands.
    places.extend(imported.into_iter().map(tool));
    Ok(places)
}

pub fn palette(role: Role) -> AnyView {
    let things = RwSignal::new(Vec::new());
    let query = RwSignal::new(String::new());
    let cursor = RwSignal::new(0_usize);
    let found = Signal::derive(move || {
        let pages = super::sections(role)
            .map(|page| place(page.name, page.title.into(), String::new(), format!("/admin/{}", page.name)));
        let all = pages.chain(things.get());
        all.filter(|place| matches(&query.read(), &[&place.title, &place.detail]))
            .take(SHOWN)
            .collect::<Vec<_>>()
    });
    let search = move |text: String| {
        query.set(text);
        cursor.set(0);
    };
    let opened = move |_| {
        search(String::new());
        if role == Role::Admin {
            spawn_local(async move { things.set(list_places().await.unwrap_or_default()) });
        }
    };
    let steer = move |event: KeyboardEvent| {
        let (count, at) = (found.get_untracked().len().max(1), cursor.get_untracked());
        match event.key().as_str() {
            "ArrowDown" => cursor.set((at + 1) % count),
            "ArrowUp" => cursor.set((at + count - 1) % count),
            "Enter" => {
                browser::find("#palette [aria-selected=true]").iter().for_each(|chosen| chosen.click())
            }
            _ => return,
        }
        event.prevent_default();
    };
    let options = dynamic(move || {
        each(found.get().into_iter().enumerate(), |(index, place)| {
            view! {
                <a role="option" tabindex="-1" id=format!("place-{index}") href=place.href aria-selected={(index == cursor.get()).to_string()}>
                    {icon(&place.section)}{span("label", place.title)}{span("quiet", place.detail)}
                </a>
            }
            .into_any()
        })
    });
    view! {
        <div id="palette" class="dialog" popover="auto" role="dialog" aria-label="Go to">
            <input
                role="combobox"
                aria-label="Go to"
                aria-expanded="true"
                aria-controls="places"
                aria-activedescendant=move || (!found.get().is_empty()).then(|| format!("place-{}", cursor.get()))
                placeholder="Go to a page, tool, agent, skill or setting…"
                autocomplete="off"
                autofocus
                prop:value=move || query.get()
                on:focus=opened
                on:input=move |event| search(event_target_value(&event))
                on:keydown=steer
            />
            <div id="places" role="listbox" aria-label="Places" on:click=|_| browser::close_popover()>{options}</div>
            {dynamic(move || when(found.get().is_empty(), || quiet("Nothing has that name. Try fewer letters.")))}
        </div>
    }
    .into_any()
}
