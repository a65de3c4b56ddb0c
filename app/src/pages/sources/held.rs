//! Tools that changed upstream, with how.

use crate::kit::prelude::*;

#[server(prefix = "/admin/api", endpoint = "accept_tools")]
async fn accept_tools(name: String, seen: String) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    let seen: Vec<String> = seen.split(',').map(String::from).collect();
    Ok(Outcome::effects(runtime.accept_tools(&by, &name, &seen).await?, "Accepted.".into()))
}

/// `total` counts those that are not shown too.
pub fn card(source: String, held: Vec<HeldTool>, total: u32) -> AnyView {
    let accept = move |seen: String, about: String, class: &'static str, label: String| {
        let source = source.clone();
        view! {
            <Form action=AcceptTools::PATH about>{hidden("name", source)}{hidden("seen", seen)}{submit(class, label)}</Form>
        }
        .into_any()
    };
    let all = when(held.len() > 1, || {
        let seen: Vec<&str> = held.iter().map(|tool| tool.seen.as_str()).collect();
        let more =
            when(total as usize > held.len(), || span("sub", format!("Of {total}. The next ones follow.")));
        div(
            "actions",
            [accept(seen.join(","), String::new(), "", format!("Accept these {}", held.len())), more],
        )
    });
    let tools = each(held, |tool| {
        let name = div(
            "grow inline",
            [code(&tool.name), span("badge warn", if tool.is_new { "new" } else { "changed" })],
        );
        let head = div("actions", [name, accept(tool.seen.clone(), tool.seen, "primary", "Accept".into())]);
        div("row held", [div("stack tight grow", [head, each(tool.differences, difference)])])
    });
    view! {
        <Card title="Held tools" note="They are off until you accept them. Agents read a description as they read instructions.">
            {div("list plain", [tools])}
            {all}
        </Card>
    }
    .into_any()
}

fn difference(Difference { part, before, after }: Difference) -> AnyView {
    let before = before.map(|text| view! { <del>{span("unseen", "Before: ")}{visible(&text)}</del> });
    let after = after.map(|text| view! { <ins>{span("unseen", "Now: ")}{visible(&text)}</ins> });
    div("difference", [div("sub", [visible(&part)]), before.into_any(), after.into_any()])
}
