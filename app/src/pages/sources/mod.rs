//! The sources that tools are imported from.

pub mod detail;
mod held;
mod operations;
mod setup;

use crate::kit::prelude::*;

#[server(prefix = "/admin/api", endpoint = "sources", input = Json)]
async fn list_sources() -> Reply<Vec<SourceView>> {
    Ok(admin()?.runtime.sources().await?)
}

pub fn page() -> AnyView {
    let address = address();
    let adding = address.watch("new");
    let panel = dynamic(move || {
        let adding = adding.get();
        when(!adding.is_empty(), || setup::new_source(&adding))
    });
    let list = live(list_sources, move |sources| {
        let found = move || {
            let is_found = |source: &SourceView| matches(&address.get("q"), &[&source.name, &source.address]);
            sources.get().into_iter().filter(is_found).collect()
        };
        let nothing = empty_list(
            move || sources.read().is_empty(),
            "sources",
            "No sources yet",
            "Press Add a source to turn an OpenAPI document or an MCP server into tools.",
        );
        div("list", [rows(found, |source: &SourceView| &source.name, row), nothing])
    });
    view! {
        <Page title="Sources" purpose="APIs and MCP servers whose operations agents call as tools." action=create_link("/admin/sources?new=openapi", "Add a source")>
            {panel}
            {div("toolbar", [search_box("Search sources")])}
            {list}
        </Page>
    }
    .into_any()
}

fn kind_name(kind: SourceKind) -> &'static str {
    match kind {
        SourceKind::Openapi => "OpenAPI",
        SourceKind::Mcp => "MCP",
    }
}

fn state(source: &SourceView) -> AnyView {
    let health = match (&source.problem, source.tools) {
        (Some(_), _) => span("badge bad", "off"),
        _ if source.trouble.is_some() => span("badge bad", "down"),
        (None, 0) => span("badge", "nothing imported"),
        (None, _) => span("badge good", "on"),
    };
    div("chips", [when(source.held > 0, || span("badge warn", format!("{} held", source.held))), health])
}

fn row(source: SourceView) -> AnyView {
    let name = link("name mono cover", href("sources", &source.name), source.name.clone());
    let summary = format!("{} · {}", kind_name(source.kind), count(source.tools.into(), "tool"));
    let problem =
        source.problem.as_ref().or(source.trouble.as_ref()).map(|problem| div("why", [marked(problem)]));
    let about = [
        div("inline", [name, span("quiet", summary)]),
        div("sub", [visible(&source.address)]),
        problem.into_any(),
    ];
    div("row source", [div("grow", about), state(&source)])
}
