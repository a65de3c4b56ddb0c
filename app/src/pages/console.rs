//! Runs a tool from a form, by the same road as an agent's call.

use std::collections::BTreeMap;

use crate::kit::prelude::*;

#[server(prefix = "/admin/api", endpoint = "run_tool")]
async fn run_tool(tool: String, #[server(default)] arguments: BTreeMap<String, String>) -> Reply<Outcome> {
    let Caller { runtime, user, .. } = admin()?;
    let declared = runtime.tool(&tool).await.map(|view| view.arguments);
    let mut json = serde_json::Map::new();
    for ArgumentView { name, kind, .. } in declared.unwrap_or_default() {
        let Some(typed) = arguments.get(&name).filter(|typed| !typed.is_empty()) else { continue };
        let value = match kind.as_str() {
            "string" => server::unix_lines(typed).into(),
            _ => serde_json::from_str(typed).map_err(|cause| {
                AdminError::invalid(&field_name(&name), format!("Expected a JSON {kind}: {cause}."))
            })?,
        };
        json.insert(name, value);
    }
    let outcome = runtime.console_call(&user, &tool, &serde_json::Value::from(json).to_string()).await?;
    Ok(Outcome::shown(Shown::Call(outcome)))
}

#[server(prefix = "/admin/api", endpoint = "console_result", input = Json)]
async fn console_result(id: String) -> Reply<ConsoleOutcome> {
    let Caller { runtime, user, .. } = admin()?;
    Ok(runtime.console_result(&user, &id).await?)
}

fn field_name(argument: &str) -> String {
    format!("arguments[{argument}]")
}

pub fn console(tool: Memo<ToolView>) -> AnyView {
    let (shown, cues) = (forms().shown, cues());
    let call = Memo::new(move |last: Option<&Option<ConsoleOutcome>>| match shown.get() {
        Some(Shown::Call(call)) => Some(call),
        _ => last.cloned().flatten(),
    });
    let open_id = Memo::new(move |_| call.get().filter(|call| call.status.is_open()).map(|call| call.id));
    follow(
        move || {
            cues.approvals.track();
            cues.activity.track();
            let id = open_id.get();
            async move { Ok(if let Some(id) = id { Some(console_result(id).await?) } else { None }) }
        },
        move |reply| {
            if let Ok(Some(call)) = reply
                && open_id.try_get_untracked().flatten().as_ref() == Some(&call.id)
            {
                shown.set(Some(Shown::Call(call)));
            }
        },
    );
    let form = move || {
        let ToolView { name, arguments, .. } = tool.get();
        view! {
            <Form action=RunTool::PATH class="stack keep">
                {hidden("tool", name)}
                {each(arguments, field)}
                {div("actions", [submit("primary", "Run")])}
            </Form>
        }
        .into_any()
    };
    view! {
        <Card title="Console" note="A real call: it is recorded, and waits for approval as an agent's would.">
            {dynamic(form)}
            <div role="status">{dynamic(move || call.get().map(outcome).into_any())}</div>
        </Card>
    }
    .into_any()
}

fn field(argument: ArgumentView) -> AnyView {
    let select = |choices: Vec<String>| {
        Kind::Select(
            [String::new()].into_iter().chain(choices).map(|choice| (choice.clone(), choice)).collect(),
        )
    };
    let (kind, placeholder) = match argument.kind.as_str() {
        _ if !argument.choices.is_empty() => (select(argument.choices), ""),
        "boolean" => (select(vec!["true".into(), "false".into()]), ""),
        "string" => (Kind::Lines(1), ""),
        "integer" | "number" => (Kind::Code, "A number"),
        _ => (Kind::Lines(2), "JSON"),
    };
    let label =
        if argument.required { argument.name.clone() } else { format!("{} (optional)", argument.name) };
    view! { <Field name=field_name(&argument.name) label kind placeholder required=argument.required /> }
        .into_any()
}

fn outcome(call: ConsoleOutcome) -> AnyView {
    let waiting = when(call.status == CallStatus::Pending, || {
        view! { <a href=href("approvals", &call.id) target="_blank">"Decide it in a new tab; the result will appear here"</a> }.into_any()
    });
    let error = call.error.map(|error| visible(&error)).into_any();
    div(
        "stack tight",
        [
            div("inline", [status_badge(call.status), waiting]),
            error,
            call.result.map(|json| block(&json)).into_any(),
        ],
    )
}
