use super::tools::{Tool, gate, tool_switch, why};
use super::{console, docs, usage};
use crate::kit::prelude::*;

#[server(prefix = "/admin/api", endpoint = "tool", input = Json)]
async fn get_tool(name: String) -> Reply<Tool> {
    let runtime = admin()?.runtime;
    Ok(Tool::with_usage(runtime.tool(&name).await?, &runtime.tool_usage().await?))
}

#[server(prefix = "/admin/api", endpoint = "check_tool")]
async fn check_tool(name: String) -> Reply<Outcome> {
    Ok(Outcome::shown(Shown::Check(admin()?.runtime.check_tool(&name).await?)))
}

pub fn page() -> AnyView {
    let (name, cues) = (param("name"), cues());
    dynamic(move || {
        let name = name.get();
        let (title, checked) = (name.clone(), name.clone());
        let action = view! { <Form action=CheckTool::PATH>{hidden("name", checked)}{submit("", "Test connection")}</Form> }.into_any();
        let fetch = move || {
            cues.activity.track();
            get_tool(name.clone())
        };
        view! {
            <Page title purpose="What it does, how it is set up, and a console to try it." parent=("/admin/tools", "Tools") action>
                {check_result()}
                {live(fetch, body)}
            </Page>
        }
        .into_any()
    })
}

pub fn check_result() -> AnyView {
    let shown = forms().shown;
    let result = dynamic(move || match shown.get() {
        Some(Shown::Check(Ok(report))) => notice("good", visible(&report)),
        Some(Shown::Check(Err(report))) => notice("bad", visible(&report)),
        _ => ().into_any(),
    });
    view! { <div role="status">{result}</div> }.into_any()
}

fn body(tool: Memo<Tool>) -> AnyView {
    let definition = Memo::new(move |_| tool.read().view.clone());
    let about = move || {
        let Tool { view, hours } = tool.get();
        let settings = each(&view.settings, |key| link("chip", setting_href(key), key.clone()));
        let calls = link("", format!("/admin/activity?tool={}", escape(&view.name)), "See its calls");
        let origin = match &view.source {
            Some(source) => link("", href("sources", source), "Open its source"),
            None => link("", docs::reference("tools.md", &view.name), "Read the manual"),
        };
        let mut details = vec![
            fact("Enabled", div("stack tight", [tool_switch(&view), why(&view)])),
            fact("Ask for approval", gate(&view)),
            fact("Last 24 hours", usage::chart(&hours)),
            fact("More", div("inline", [calls, origin])),
        ];
        if !view.settings.is_empty() {
            details.insert(3, fact("Settings", div("chips", [settings])));
        }
        view! { <Card title=view.title><p>{marked(&view.description)}</p>{facts(details)}</Card> }.into_any()
    };
    let arguments = move || match definition.get().arguments {
        arguments if arguments.is_empty() => quiet("It takes none."),
        arguments => div("list plain", [each(arguments, argument)]),
    };
    let left = view! { {dynamic(about)}<Card title="Arguments">{dynamic(arguments)}</Card> }.into_any();
    div("columns", [div("stack", [left]), console::console(definition)])
}

fn argument(argument: ArgumentView) -> AnyView {
    let kind = if argument.choices.is_empty() { argument.kind } else { argument.choices.join(" | ") };
    let name = div(
        "inline",
        [code(&argument.name), span("quiet", kind), when(argument.required, || span("badge", "required"))],
    );
    div("row", [div("grow", [name, div("sub", [marked(&argument.description)])])])
}
