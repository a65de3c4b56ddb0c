//! Labelled controls. Each shows its own error, and keeps what was typed.

use aihummer_model::AdminError;
use leptos::prelude::*;

use super::form::ThisForm;
use super::{address, browser, dynamic, each, icon, problem, when};

#[derive(Clone, Default)]
pub enum Kind {
    #[default]
    Text,
    /// A name, a key or a list of them: monospace, and never corrected.
    Code,
    /// A secret, with its `autocomplete` hint. It is never sent back.
    Password(&'static str),
    Username,
    Number(i64, i64),
    /// A text area of this many rows.
    Lines(u32),
    /// With the endings that it offers.
    File(&'static str),
    /// Values and their labels.
    Select(Vec<(String, String)>),
}

impl Kind {
    pub fn select(options: &[(&str, &str)]) -> Self {
        Self::Select(options.iter().map(|&(value, label)| (value.into(), label.into())).collect())
    }
}

#[component]
pub fn Field(
    #[prop(into)] name: String,
    #[prop(into)] label: String,
    #[prop(optional)] kind: Kind,
    #[prop(optional, into)] value: String,
    #[prop(optional, into)] help: String,
    #[prop(optional, into)] placeholder: String,
    #[prop(optional)] required: bool,
    #[prop(optional)] disabled: bool,
    /// The label is for screen readers only.
    #[prop(optional)]
    bare: bool,
    /// It takes the focus when its page opens.
    #[prop(optional)]
    first: bool,
    /// The key that focuses it.
    #[prop(optional)]
    shortcut: Option<&'static str>,
) -> impl IntoView {
    let form = expect_context::<ThisForm>();
    form.fields.write_value().push(name.clone());
    let id = form.element_id(&name);
    let (help_id, error_id) = (format!("{id}-help"), format!("{id}-error"));
    let value =
        if matches!(kind, Kind::Password(_)) { String::new() } else { form.typed(&name).unwrap_or(value) };
    let own = name.clone();
    let error = Signal::derive(move || match form.error()? {
        AdminError::Invalid { field, message } if field == own => Some(message),
        _ => None,
    });
    let invalid = move || error.try_get().flatten().map(|_| "true");
    let descriptions = (error_id.clone(), (!help.is_empty()).then(|| help_id.clone()));
    let described = move || invalid().map(|_| descriptions.0.clone()).or(descriptions.1.clone());
    if first {
        let selector = format!("body:not(:has(input:focus, textarea:focus)) [id='{id}']");
        Effect::new(move || browser::focus(&selector));
    }

    let label =
        view! { <label for=id.clone() class={if bare { "unseen" } else { "" }}>{label}</label> }.into_any();
    let control = match kind {
        Kind::Select(choices) => view! {
            <select id=id name=name disabled=disabled aria-describedby=described aria-invalid=invalid>
                {options(choices, &value)}
            </select>
        }
        .into_any(),
        Kind::Lines(rows) => view! {
            <textarea
                id=id
                name=name
                rows=rows
                placeholder=placeholder
                required=required
                aria-describedby=described
                aria-invalid=invalid
                inner_html=area_html(&value)
            ></textarea>
        }
        .into_any(),
        Kind::File(endings) => view! {
            <input id=id name=name type="file" accept=endings required=required aria-describedby=described aria-invalid=invalid />
        }
        .into_any(),
        line => {
            let (input_type, autocomplete, range) = match line {
                Kind::Password(hint) => ("password", hint, None),
                Kind::Username => ("text", "username", None),
                Kind::Number(min, max) => ("number", "off", Some((min.to_string(), max.to_string()))),
                _ => ("text", "off", None),
            };
            let (min, max) = range.unzip();
            let prose = matches!(line, Kind::Text);
            view! {
                <input
                    id=id
                    name=name
                    type=input_type
                    class={if matches!(line, Kind::Code) { "mono" } else { "" }}
                    value=value
                    min=min
                    max=max
                    placeholder=placeholder
                    required=required
                    disabled=disabled
                    autocomplete=autocomplete
                    autocapitalize={if prose { "sentences" } else { "none" }}
                    spellcheck=prose.to_string()
                    autofocus=first
                    data-key=shortcut
                    aria-describedby=described
                    aria-invalid=invalid
                />
            }
            .into_any()
        }
    };
    view! {
        <div class="field">
            {label}
            {control}
            {dynamic(move || error.try_get().flatten().map(|error| problem(Some(error_id.clone()), error)).into_any())}
            {when(!help.is_empty(), || view! { <p class="help" id=help_id>{help}</p> }.into_any())}
        </div>
    }
    .into_any()
}

/// Leptos does not escape the children of a text area.
fn area_html(text: &str) -> String {
    // The parser of a whole page drops a first line break.
    let dropped = if cfg!(feature = "ssr") { "\n" } else { "" };
    format!("{dropped}{}", text.replace('&', "&amp;").replace('<', "&lt;"))
}

pub fn options(choices: Vec<(String, String)>, chosen: &str) -> AnyView {
    each(choices, |(value, label)| {
        let selected = value == chosen;
        view! { <option value=value selected=selected>{label}</option> }.into_any()
    })
}

/// Puts `q` in the URL as it is typed.
pub fn search_box(label: &'static str) -> AnyView {
    let address = address();
    let typed = address.watch("q");
    view! {
        <form class="search" role="search" on:submit=|event| event.prevent_default()>
            {icon("search")}
            <input
                type="search"
                name="q"
                aria-label=label
                placeholder=label
                autocomplete="off"
                data-key="/"
                value=typed.get_untracked()
                node_ref=mirror(typed)
                on:input=move |event| address.set("q", &event_target_value(&event))
            />
            <kbd aria-hidden="true">"/"</kbd>
        </form>
    }
    .into_any()
}

/// Makes an input follow the URL when a link or the Back button changes it.
fn mirror(value: Memo<String>) -> NodeRef<leptos::html::Input> {
    let input = NodeRef::<leptos::html::Input>::new();
    Effect::new(move |ran: Option<()>| {
        let value = value.get();
        let Some(input) = input.get_untracked().filter(|input| input.value() != value) else { return };
        if ran.is_none() {
            // Typed before the wasm arrived.
            address().set("q", &input.value());
        } else {
            input.set_value(&value);
        }
    });
    input
}

/// Whether every word of the query occurs in one of the texts.
pub fn matches(query: &str, texts: &[&str]) -> bool {
    let text = texts.join(" ").to_lowercase();
    query.to_lowercase().split_whitespace().all(|word| text.contains(word))
}
