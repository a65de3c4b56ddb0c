use aihummer_model::CallStatus;
use leptos::prelude::*;

use super::{dynamic, when};
use crate::Status;

/// Who is looking, and what the frame shows them. None for a visitor.
#[derive(Clone, Copy)]
pub struct Viewer(pub RwSignal<Option<Status>>);

pub fn viewer() -> RwSignal<Option<Status>> {
    expect_context::<Viewer>().0
}

pub fn tab_title(page: &str, viewer: Option<&Status>) -> String {
    match viewer.map_or(0, |status| status.pending) {
        0 => format!("{page} · aihummer"),
        pending => format!("({pending}) {page} · aihummer"),
    }
}

/// A title, one line on what the page is for, and its primary action.
#[component]
pub fn Page(
    #[prop(into)] title: String,
    #[prop(into)] purpose: String,
    /// The address and title of the list that this page belongs to.
    #[prop(optional)]
    parent: Option<(&'static str, &'static str)>,
    #[prop(optional)] action: Option<AnyView>,
    #[prop(optional)] class: &'static str,
    children: Children,
) -> impl IntoView {
    let viewer = viewer();
    let name = title.clone();
    Effect::new(move || document().set_title(&tab_title(&name, viewer.read().as_ref())));
    view! {
        <div class=format!("page {class}")>
            <header>
                <div>
                    {parent.map(|(href, label)| back(href.into(), label)).into_any()}
                    <h1>{title}</h1>
                    <p>{purpose}</p>
                </div>
                {action.into_any()}
            </header>
            {children()}
        </div>
    }
    .into_any()
}

#[component]
pub fn Card(
    #[prop(into)] title: String,
    #[prop(optional)] note: &'static str,
    #[prop(optional)] class: &'static str,
    children: Children,
) -> impl IntoView {
    view! {
        <section class=format!("card {class}")>
            <h2>{title}</h2>
            {when(!note.is_empty(), || quiet(note))}
            {children()}
        </section>
    }
    .into_any()
}

/// A `div` of a class. Most of a page is these, and one type for all keeps the wasm small.
pub fn div<const N: usize>(class: &'static str, children: [AnyView; N]) -> AnyView {
    fn erased(class: &'static str, children: Vec<AnyView>) -> AnyView {
        view! { <div class=class>{children}</div> }.into_any()
    }
    erased(class, children.into())
}

pub fn span(class: &'static str, text: impl Into<String>) -> AnyView {
    view! { <span class=class>{text.into()}</span> }.into_any()
}

pub fn quiet(text: impl Into<String>) -> AnyView {
    view! { <p class="quiet">{text.into()}</p> }.into_any()
}

pub fn link(class: &'static str, href: impl Into<String>, text: impl Into<String>) -> AnyView {
    view! { <a class=class href={href.into()}>{text.into()}</a> }.into_any()
}

pub fn back(href: String, label: &'static str) -> AnyView {
    view! { <a class="back" href=href>{icon("back")}{label}</a> }.into_any()
}

/// The primary action of a list: it opens the form for a new item.
pub fn create_link(href: &'static str, label: &'static str) -> AnyView {
    view! { <a class="button primary" href=href data-key="c">{icon("plus")}{label}</a> }.into_any()
}

pub fn download(href: impl Fn() -> String + Send + 'static, label: &'static str) -> AnyView {
    view! { <a class="button" href=href download="">{icon("download")}{label}</a> }.into_any()
}

/// A symbol of `public/icons.svg`.
pub fn icon(name: &str) -> AnyView {
    view! { <svg class="icon" aria-hidden="true"><use href=format!("#i-{name}") /></svg> }.into_any()
}

pub fn empty(symbol: &str, title: &'static str, next_step: impl Into<String>) -> AnyView {
    div("empty", [icon(symbol), span("strong", title), quiet(next_step)])
}

/// A remark in a tone: `good`, `warn`, `bad` or none.
pub fn notice(tone: &'static str, content: AnyView) -> AnyView {
    let symbol = if tone == "good" { "check" } else { "alert" };
    view! { <div class=format!("notice {tone}")>{icon(symbol)}<div>{content}</div></div> }.into_any()
}

pub fn status_badge(status: CallStatus) -> AnyView {
    let class = match status {
        CallStatus::Done => "badge good",
        CallStatus::Pending | CallStatus::Approved | CallStatus::Running => "badge warn",
        CallStatus::Expired | CallStatus::Withdrawn => "badge",
        CallStatus::Refused | CallStatus::Denied | CallStatus::Failed | CallStatus::Interrupted => {
            "badge bad"
        }
    };
    span(class, <&str>::from(status))
}

/// One entry of a `facts` list.
pub fn fact(label: impl Into<String>, value: AnyView) -> AnyView {
    fact_named(label.into().into_any(), value)
}

pub fn fact_named(label: AnyView, value: AnyView) -> AnyView {
    view! { <div><dt>{label}</dt><dd>{value}</dd></div> }.into_any()
}

pub fn facts(entries: impl IntoIterator<Item = AnyView>) -> AnyView {
    let entries: Vec<_> = entries.into_iter().collect();
    view! { <dl class="facts">{entries}</dl> }.into_any()
}

/// A link among others of which one is the current choice.
pub fn tab(href: String, current: bool, label: impl Into<String>, count: Option<AnyView>) -> AnyView {
    view! { <a href=href aria-current=current.then_some("true")>{label.into()}{count.into_any()}</a> }
        .into_any()
}

pub fn tabs(
    class: &'static str,
    label: &'static str,
    links: impl Fn() -> AnyView + Send + Sync + 'static,
) -> AnyView {
    view! { <nav class=class aria-label=label>{dynamic(links)}</nav> }.into_any()
}

/// Links to the things of a section, or `none` if there are none.
pub fn chips(section: &str, names: Vec<String>, none: &'static str) -> AnyView {
    if names.is_empty() {
        return span("quiet", none);
    }
    div("chips", [super::each(names, |name| link("chip", super::href(section, &name), name))])
}

pub fn count(number: i64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The last child of a `list`, which the style sheet shows only if no row precedes it.
pub fn empty_list(
    has_no_items: impl Fn() -> bool + Send + Sync + 'static,
    symbol: &'static str,
    title: &'static str,
    next_step: &'static str,
) -> AnyView {
    dynamic(move || if has_no_items() { empty(symbol, title, next_step) } else { no_match() })
}

pub fn no_match() -> AnyView {
    empty("search", "Nothing matches", "Try fewer words, or clear the search and the filters.")
}

pub fn on_or_off(on: bool) -> &'static str {
    if on { "on" } else { "off" }
}

/// Each name once, in the order of its first appearance.
pub fn distinct<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut seen = Vec::new();
    for name in names {
        if !seen.contains(name) {
            seen.push(name.clone());
        }
    }
    seen
}
