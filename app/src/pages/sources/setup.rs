//! The forms that set a source up. They can carry a file, so the server reads them without Leptos.

use crate::kit::prelude::*;

const AUTH_KINDS: [(&str, &str); 5] = [
    ("none", "None"),
    ("bearer", "Bearer token"),
    ("api_key", "API key"),
    ("basic", "User and password"),
    ("oauth", "OAuth client credentials"),
];

pub fn new_source(chosen: &str) -> AnyView {
    let kinds = [("openapi", "OpenAPI"), ("mcp", "MCP by URL"), ("command", "MCP by command")];
    let chosen = kinds.iter().map(|(value, _)| *value).find(|value| *value == chosen).unwrap_or("openapi");
    let links = tabs("segments", "Kind of source", move || {
        each(kinds, |(value, label)| tab(format!("/admin/sources?new={value}"), value == chosen, label, None))
    });
    let fields = move || {
        match chosen {
        "openapi" => view! {
            <div class="pair">
                <Field name="document" label="Document" kind=Kind::File(".json,.yaml,.yml") help="OpenAPI 3, as JSON or YAML." />
                <Field name="url" label="Or its URL" kind=Kind::Code placeholder="https://api.example.com/openapi.json" />
            </div>
            <div class="pair">
                <Field name="base_url" label="Base URL" kind=Kind::Code placeholder="The document's own server" help="Where calls and credentials go." />
                <Field name="variables" label="Server variables" kind=Kind::Lines(1) placeholder="region=eu" help="One a line, if the document's server has any." />
            </div>
            {credentials(None)}
        }
        .into_any(),
        "mcp" => view! {
            <Field name="url" label="URL" kind=Kind::Code placeholder="https://mcp.example.com/mcp" required=true help="Its Streamable HTTP endpoint." />
            {credentials(None)}
        }
        .into_any(),
        _ => command(None),
    }
    };
    // A form of its own for each kind: the parts of one must not be rebuilt into another's.
    let form = rows(
        move || vec![chosen.to_owned()],
        String::as_str,
        move |_| {
            view! {
            <Form action=SAVE_SOURCE about=chosen class="stack source-setup" with_file=true>
                {hidden("do", "add")}
                {hidden("kind", if chosen == "openapi" { "openapi" } else { "mcp" })}
                <Field name="name" label="Name" kind=Kind::Code placeholder="shop" required=true first=true help="It starts the names of its tools, as in shop_list_orders." />
                {fields()}
                {div("actions", [submit("primary", "Read its operations"), link("button", "/admin/sources", "Cancel")])}
            </Form>
        }
        .into_any()
        },
    );
    view! {
        <Card title="Add a source" note="You pick its operations next. Until then agents get none of them.">
            {div("actions", [links])}
            {form}
        </Card>
    }
    .into_any()
}

pub fn edit(source: SourceView) -> AnyView {
    let fields = move |source: &SourceView| match (source.kind, source.url.clone()) {
        (SourceKind::Mcp, None) => command(Some(source)),
        (kind, url) => {
            let base_url = when(kind == SourceKind::Openapi, || {
                view! { <Field name="base_url" label="Base URL" kind=Kind::Code placeholder=source.address.clone() /> }.into_any()
            });
            let label = if kind == SourceKind::Mcp { "URL" } else { "The document's URL" };
            view! {
                <Field name="url" label kind=Kind::Code placeholder=url.unwrap_or_default() />
                {base_url}
                {credentials(Some(source))}
            }
            .into_any()
        }
    };
    view! {
        <Form action=SAVE_SOURCE about="update" class="stack source-setup" with_file=true>
            {hidden("do", "update")}
            {hidden("name", source.name.clone())}
            {fields(&source)}
            {div("actions", [submit("primary", "Save")])}
        </Form>
    }
    .into_any()
}

pub fn refresh(source: &SourceView) -> AnyView {
    let (name, is_file) = (source.name.clone(), source.kind == SourceKind::Openapi && source.url.is_none());
    view! {
        <Form action=SAVE_SOURCE about="refresh" class="stack tight" with_file=true>
            {hidden("do", "refresh")}
            {hidden("name", name)}
            {when(is_file, || view! { <Field name="document" label="A newer document" kind=Kind::File(".json,.yaml,.yml") required=true /> }.into_any())}
            {div("actions", [submit("", "Refresh"), span("sub", "Tools that have changed are held for your review.")])}
        </Form>
    }
    .into_any()
}

/// The help of a list of secrets, which tells their names only.
fn stored(rule: &str, names: &[String]) -> String {
    match names {
        [] => rule.into(),
        _ => format!("{rule} Stored: {}. A name with no value removes it.", names.join(", ")),
    }
}

fn command(source: Option<&SourceView>) -> AnyView {
    let example = "npx -y @modelcontextprotocol/server-filesystem /srv/files";
    let help =
        stored("One NAME=value a line. It gets no others.", source.map_or(&[], |source| &source.environment));
    view! {
        <Field
            name="command"
            label="Command"
            kind=Kind::Code
            placeholder={source.map_or(example, |source| &source.address).to_owned()}
            required=source.is_none()
            help="It runs on the gateway's machine, as the gateway's user, with no shell."
        />
        <Field name="environment" label="Environment" kind=Kind::Lines(2) help />
    }
    .into_any()
}

/// The style sheet shows only the fields of the chosen kind.
fn credentials(source: Option<&SourceView>) -> AnyView {
    let now =
        source.and_then(|source| AUTH_KINDS.iter().find(|(value, _)| *value == source.auth.to_string()));
    let keep = now.map(|(_, label)| format!("As it is: {label}"));
    let choices: Vec<_> = keep.iter().map(|keep| ("", keep.as_str())).chain(AUTH_KINDS).collect();
    let kind = Kind::select(&choices);
    let help = stored("One Name: value a line.", source.map_or(&[], |source| &source.headers));
    view! {
        <div class="pair">
            <Field name="auth" label="Credentials" kind />
            <Field name="user" label="User or client id" kind=Kind::Code />
            <Field name="secret" label="Secret" kind=Kind::Password("new-password") help="It is encrypted, and never shown again." />
            <Field name="key_place" label="Where the key goes" kind=Kind::Code placeholder="As the document says" help="header:NAME, query:NAME or cookie:NAME." />
            <Field name="token_url" label="Token URL" kind=Kind::Code placeholder="As the source says" />
            <Field name="scope" label="Scopes" kind=Kind::Code />
        </div>
        <Field name="headers" label="Secret headers" kind=Kind::Lines(1) help />
    }
    .into_any()
}
