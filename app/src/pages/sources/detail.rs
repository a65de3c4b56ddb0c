//! One source: its health, its held tools, its operations and its set-up.

use super::operations::{self, Operations};
use super::{held, kind_name, setup, state};
use crate::kit::prelude::*;
use crate::pages::tool::check_result;

#[cfg(feature = "ssr")]
const MAX_HELD_SHOWN: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourcePage {
    source: SourceView,
    held: Vec<HeldTool>,
    operations: Operations,
    notes: Vec<String>,
    skipped: Vec<Skipped>,
}

#[server(prefix = "/admin/api", endpoint = "source", input = Json)]
async fn get_source(name: String, query: String, offset: String) -> Reply<SourcePage> {
    let runtime = admin()?.runtime;
    let source = runtime.source(&name).await?;
    let SourcePreview { operations, notes, skipped, .. } = runtime.source_operations(&name).await?;
    let mut held = runtime.held_tools(&name).await?;
    held.truncate(MAX_HELD_SHOWN);
    let operations = Operations::find(&source.name, operations, query, &offset);
    Ok(SourcePage { source, held, operations, notes, skipped })
}

#[server(prefix = "/admin/api", endpoint = "check_source")]
async fn check_source(name: String) -> Reply<Outcome> {
    Ok(Outcome::shown(Shown::Check(admin()?.runtime.check_source(&name).await?)))
}

#[server(prefix = "/admin/api", endpoint = "remove_source")]
async fn remove_source(name: String) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    let effects = runtime.remove_source(&by, &name).await?;
    Ok(Outcome::said(format!("Removed {name}.")).and(effects).then_go("/admin/sources"))
}

pub fn page() -> AnyView {
    let (name, address) = (param("name"), address());
    dynamic(move || {
        let (name, query, offset) = (name.get(), address.watch("q"), address.watch("before"));
        let (title, checked) = (name.clone(), name.clone());
        let action = view! { <Form action=CheckSource::PATH>{hidden("name", checked)}{submit("", "Test connection")}</Form> }.into_any();
        view! {
            <Page title purpose="Which of its operations are tools, and how it is reached." parent=("/admin/sources", "Sources") action>
                {check_result()}
                {live(move || get_source(name.clone(), query.get(), offset.get()), body)}
            </Page>
        }
        .into_any()
    })
}

fn body(page: Memo<SourcePage>) -> AnyView {
    let source = Memo::new(move |_| page.read().source.clone());
    let operations = Memo::new(move |_| page.read().operations.clone());
    // Without what changes by itself, so that a change of health does not take typed text away.
    let set_up = Memo::new(move |_| SourceView {
        problem: None,
        trouble: None,
        tools: 0,
        held: 0,
        read_at: 0,
        ..source.get()
    });
    let problem = dynamic(move || {
        let SourceView { problem, trouble, .. } = source.get();
        let trouble = trouble.map(|why| format!("The source is down, though its tools stay on. {why}"));
        problem.or(trouble).map(|problem| notice("bad", marked(&problem))).into_any()
    });
    let held = dynamic(move || {
        let SourcePage { source, held, .. } = &*page.read();
        when(!held.is_empty(), || held::card(source.name.clone(), held.clone(), source.held))
    });
    let left = view! {
        <Card title="Operations" note="The ticked ones are tools. Those that write wait for approval, until you say otherwise.">
            {div("toolbar", [search_box("Search operations")])}
            {dynamic(move || operations::form(operations.get()))}
        </Card>
        {dynamic(move || skipped(page.read().skipped.clone()))}
    };
    let right = view! {
        <Card title="State">
            {dynamic(move || summary(&source.read(), &page.read().notes))}
            {dynamic(move || setup::refresh(&set_up.read()))}
        </Card>
        <Card title="Address and credentials" note="What you leave empty stays as it is.">
            {dynamic(move || setup::edit(set_up.get()))}
        </Card>
        {removal(source.read_untracked().name.clone())}
    };
    let columns = div("columns uneven", [div("stack", [left.into_any()]), div("stack", [right.into_any()])]);
    div("stack", [problem, held, columns])
}

fn summary(source: &SourceView, notes: &[String]) -> AnyView {
    let tools = link("", format!("/admin/tools?source={}", source.name), count(source.tools.into(), "tool"));
    let details = facts([
        fact(kind_name(source.kind), state(source)),
        fact("Address", code(&source.address)),
        fact("Imported", tools),
        fact("Last refreshed", ago(source.read_at)),
    ]);
    div("stack tight", [details, each(notes, |note| div("sub", [visible(note)]))])
}

fn skipped(skipped: Vec<Skipped>) -> AnyView {
    let row = |Skipped { operation, reason }| {
        div("row", [div("grow", [code(&operation), div("sub", [visible(&reason)])])])
    };
    when(!skipped.is_empty(), || {
        view! { <Card title="Skipped" note="These operations cannot be imported.">{div("list plain", [each(skipped, row)])}</Card> }.into_any()
    })
}

fn removal(name: String) -> AnyView {
    view! {
        <Form action=RemoveSource::PATH class="actions">
            <Confirm
                label="Remove the source"
                class="danger"
                question=format!("Remove {name}?")
                consequence="Its tools and credentials are deleted, and its waiting calls will not run."
            />
            {hidden("name", name)}
        </Form>
    }
    .into_any()
}
