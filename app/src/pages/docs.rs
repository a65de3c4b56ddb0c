//! The manual, with the search that agents get.

use crate::kit::prelude::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manual {
    languages: Vec<String>,
    /// Paths and titles.
    pages: Vec<(String, String)>,
    path: String,
    content: Content,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Content {
    Html(String),
    Hits(Vec<Hit>),
    Trouble(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Hit {
    href: String,
    title: String,
    snippet: String,
}

#[server(prefix = "/admin/api", endpoint = "manual", input = Json)]
async fn get_manual(path: String, lang: String, query: String) -> Reply<Manual> {
    use server::markdown::{Place, to_html};

    let (runtime, docs) = (admin()?.runtime, server::visit()?.library.docs.clone());
    let settings = runtime.current_settings().await?;
    let unreadable = |error: aihummer_library::DocsError| AdminError::NotFound(error.to_string());
    let languages = docs.status(&settings).await.map_err(unreadable)?.languages;
    let known = |lang: &&str| languages.iter().any(|known| known == lang);
    let lang = Some(lang.as_str()).filter(known).or(path.split('/').next().filter(known));
    let pages = docs.pages(&settings, lang).await.map_err(unreadable)?;
    let mut pages: Vec<_> = pages.into_iter().map(|page| (page.path, page.title)).collect();

    let file = |path: &str| {
        path.split_once('/').filter(|(lang, _)| known(lang)).map_or(path, |(_, file)| file).to_owned()
    };
    let leading = ["index.md", "README.md", "getting-started.md"];
    pages.sort_by_key(|(path, _)| {
        leading.iter().position(|name| *name == file(path)).unwrap_or(leading.len())
    });
    // The same page in the chosen language, or with no path the first one.
    let found = pages.iter().find(|(listed, _)| path.is_empty() || file(listed) == file(&path));
    let path = found.map_or(path, |(listed, _)| listed.clone());

    let content = if query.trim().is_empty() {
        docs.read(&settings, &path)
            .await
            .map(|page| Content::Html(to_html(&page.text, &Place::Manual(&page.path))))
    } else {
        let hit = |hit: aihummer_library::DocsHit| Hit {
            href: format!("{}#{}", page_href(&hit.path), hit.anchor),
            title: if hit.anchor.is_empty() {
                hit.title
            } else {
                format!("{} › {}", hit.title, hit.heading)
            },
            snippet: hit.snippet,
        };
        docs.find(runtime.snapshot().await?.setup(), &query, None, 10)
            .await
            .map(|found| found.hits)
            .map(|hits| Content::Hits(hits.into_iter().map(hit).collect()))
    };
    let content = content.unwrap_or_else(|error| Content::Trouble(error.to_string()));
    Ok(Manual { languages, pages, path, content })
}

fn page_href(path: &str) -> String {
    path.split('/').fold("/admin/docs".into(), |href, part| format!("{href}/{}", escape(part)))
}

/// The heading of a setting or a tool on its reference page.
pub fn reference(page: &str, name: &str) -> String {
    format!("/admin/docs/en/{page}#{}", name.to_lowercase())
}

pub fn page() -> AnyView {
    let (address, path) = (address(), param("path"));
    let (lang, query) = (address.watch("lang"), address.watch("q"));
    view! {
        <Page title="Docs" purpose="The manual, with the same search that agents get.">
            {live(move || get_manual(path.get(), lang.get(), query.get()), body)}
        </Page>
    }
    .into_any()
}

fn body(manual: Memo<Manual>) -> AnyView {
    let address = address();
    let content = Memo::new(move |_| manual.read().content.clone());
    Effect::new(move || {
        content.track();
        let anchor = leptos_router::location::Url::unescape(address.hash.read().trim_start_matches('#'));
        request_animation_frame(move || {
            if let Some(heading) = document().get_element_by_id(&anchor) {
                heading.scroll_into_view();
            }
        });
    });
    let side = tabs("side", "Pages", move || {
        let manual = manual.read();
        each(&manual.pages, |(path, title)| tab(page_href(path), *path == manual.path, title.clone(), None))
    });
    let languages = tabs("segments", "Language", move || {
        let manual = manual.read();
        each(&manual.languages, |lang| {
            let current = manual.path.split('/').next() == Some(lang);
            tab(
                format!("{}?lang={}", page_href(&manual.path), escape(lang)),
                current,
                lang.to_uppercase(),
                None,
            )
        })
    });
    let text = dynamic(move || match content.get() {
        Content::Html(html) => div("card", [prose(html)]),
        Content::Trouble(why) => empty("alert", "This cannot be shown", why),
        Content::Hits(hits) => {
            let hit = |hit: Hit| {
                div("row", [div("grow", [link("name cover", hit.href, hit.title), quiet(hit.snippet)])])
            };
            div("list", [each(hits, hit), no_match()])
        }
    });
    div(
        "with-side",
        [side, div("stack", [div("toolbar", [search_box("Search the manual"), languages]), text])],
    )
}
