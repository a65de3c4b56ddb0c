//! Picking a source's operations. There may be thousands, so the server searches them and sends a page.

use std::collections::BTreeMap;

use crate::kit::prelude::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Operations {
    source: String,
    query: String,
    page: Slice<OperationView>,
    /// Of those that the query finds.
    reading: u32,
    picked: u32,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pick {
    Ticked,
    All,
    Reading,
    Nothing,
}

#[cfg(feature = "ssr")]
fn is_found(operation: &OperationView, query: &str) -> bool {
    matches(query, &[&operation.name, &operation.id, &operation.title])
}

#[cfg(feature = "ssr")]
impl Operations {
    pub fn find(source: &str, mut all: Vec<OperationView>, query: String, offset: &str) -> Self {
        all.retain(|operation| is_found(operation, &query));
        let count =
            |test: fn(&OperationView) -> bool| all.iter().filter(|operation| test(operation)).count() as u32;
        let (reading, picked) = (count(|operation| operation.read_only), count(|operation| operation.picked));
        Self { source: source.into(), query, reading, picked, page: Slice::of(all, offset, PAGE_ROWS) }
    }
}

/// It changes only the operations that were on the page, or that the query finds.
#[server(prefix = "/admin/api", endpoint = "pick_operations")]
async fn pick_operations(
    name: String,
    query: String,
    shown: String,
    pick: Pick,
    #[server(default)] ticked: BTreeMap<String, String>,
) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    let is_wanted = |operation: &OperationView| match pick {
        Pick::Ticked if shown.split(',').any(|name| name == operation.name) => {
            ticked.contains_key(&operation.name)
        }
        Pick::All | Pick::Reading | Pick::Nothing if is_found(operation, &query) => {
            matches!((pick, operation.read_only), (Pick::All, _) | (Pick::Reading, true))
        }
        _ => operation.picked,
    };
    let operations = runtime.source_operations(&name).await?.operations;
    let wanted: Vec<String> =
        operations.into_iter().filter(is_wanted).map(|operation| operation.name).collect();
    let list = if wanted.is_empty() { "none".into() } else { wanted.join(",") };
    let effects = runtime.pick_operations(&by, &name, &list).await?;
    Ok(Outcome::said(format!("{name} has {}.", count(wanted.len() as i64, "tool"))).and(effects))
}

pub fn form(Operations { source, query, page, reading, picked }: Operations) -> AnyView {
    if page.total == 0 {
        return if query.is_empty() { quiet("It offers none that can be imported.") } else { no_match() };
    }
    let (total, pager) = (page.total, page.pager());
    let shown: Vec<&str> = page.items.iter().map(|operation| operation.name.as_str()).collect();
    let (shown, found) = (shown.join(","), if query.is_empty() { "" } else { " found" });
    let button = |class: &'static str, value: &'static str, label: String| {
        view! { <button class=class name="pick" value=value>{label}</button> }.into_any()
    };
    let buttons = [
        button("primary", "ticked", "Save the selection".into()),
        when(picked < total, || button("", "all", format!("Import all {total}{found}"))),
        when(0 < reading && reading < total, || {
            button("", "reading", format!("Import only reads ({reading})"))
        }),
        when(picked > 0, || button("", "nothing", format!("Remove all{found}"))),
    ];
    view! {
        <Form action=PickOperations::PATH class="stack">
            {hidden("name", source)}
            {hidden("query", query)}
            {hidden("shown", shown)}
            {div("actions", buttons)}
            {div("list", [each(page.items, row)])}
            {pager}
        </Form>
    }
    .into_any()
}

fn row(OperationView { id, name, title, read_only, picked }: OperationView) -> AnyView {
    let about = if title.is_empty() || title == id { id } else { format!("{id} · {title}") };
    let effect = if read_only { span("badge", "reads") } else { span("badge warn", "writes") };
    let field = format!("ticked[{name}]");
    view! {
        <label class="row operation">
            <input type="checkbox" name=field checked=picked prop:checked=picked />
            <span class="grow">{span("mono", name)}<span class="sub">{visible(&about)}</span></span>
            {effect}
        </label>
    }
    .into_any()
}
