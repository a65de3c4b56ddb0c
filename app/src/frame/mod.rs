//! What surrounds every page: the sidebar, the banners, the outcome of the last action.

mod keys;
mod palette;
mod stream;
mod unsaved;

use std::time::Duration;

use crate::kit::prelude::*;
use crate::pages::account::LogOut;

const STATUS_DELAY: Duration = Duration::from_millis(80);

pub struct Section {
    pub name: &'static str,
    pub title: &'static str,
    /// None ends in `a`, so that a slip cannot approve a call.
    shortcut: &'static str,
}

pub const SECTIONS: [Section; 11] = [
    Section { name: "tools", title: "Tools", shortcut: "g t" },
    Section { name: "approvals", title: "Approvals", shortcut: "g i" },
    Section { name: "activity", title: "Activity", shortcut: "g l" },
    Section { name: "agents", title: "Agents", shortcut: "g e" },
    Section { name: "skills", title: "Skills", shortcut: "g k" },
    Section { name: "knowledge", title: "Knowledge", shortcut: "g n" },
    Section { name: "memory", title: "Memory", shortcut: "g m" },
    Section { name: "sources", title: "Sources", shortcut: "g o" },
    Section { name: "people", title: "People", shortcut: "g p" },
    Section { name: "docs", title: "Docs", shortcut: "g d" },
    Section { name: "settings", title: "Settings", shortcut: "g s" },
];

fn sections(role: Role) -> impl Iterator<Item = &'static Section> {
    SECTIONS.iter().filter(move |section| role == Role::Admin || section.name == "approvals")
}

#[server(prefix = "/admin/api", endpoint = "user/status", input = Json)]
async fn get_status() -> Reply<Status> {
    Ok(server::visit()?.status().await?)
}

#[component]
pub fn Frame(opening: Opening, children: Children) -> impl IntoView {
    let address = Address::provide();
    let cues = Cues::default();
    provide_context(cues);
    let forms = Forms::provide(&opening, address, cues);
    Clock::provide(opening.now);
    let viewer = RwSignal::new(opening.status.clone());
    provide_context(Viewer(viewer));

    Effect::new(move |ran: Option<()>| {
        let path = address.path.get();
        if ran.is_some() && opening.forbidden {
            // A refused page has no routes to go on with.
            browser::load(&path);
        } else if ran.is_some() {
            browser::close_popover();
            forms.failed.set(None);
            forms.shown.set(None);
        } else if let Some(body) = document().body() {
            _ = body.set_attribute("data-hydrated", "");
        }
    });

    let Some(status) = opening.status else {
        return view! { <main class="gate">{brand()}{children()}</main> }.into_any();
    };
    follow_status(viewer, cues);
    let offline = stream::listen(cues, forms);
    keys::listen();
    unsaved::guard();

    let content = if opening.forbidden { crate::pages::forbidden() } else { children() };
    view! {
        <a class="skip" href="#content" rel="external">"Skip to the content"</a>
        <div class="frame">
            {sidebar(&status)}
            <main id="content" tabindex="-1">{banners(status.role, offline)}{content}</main>
        </div>
        {toast(forms)}
        {palette::palette(status.role)}
        {keys::help(status.role)}
    }
    .into_any()
}

/// The frame lets the page fetch first, and takes a burst of cues as one.
fn follow_status(viewer: RwSignal<Option<Status>>, cues: Cues) {
    let (due, waiting) = (Trigger::new(), StoredValue::new(false));
    Effect::new(move |ran: Option<()>| {
        cues.config.track();
        cues.approvals.track();
        if ran.is_some() && !std::mem::replace(&mut *waiting.write_value(), true) {
            let notify = move || {
                waiting.set_value(false);
                due.notify();
            };
            set_timeout(notify, STATUS_DELAY);
        }
    });
    let fetch = move || {
        due.track();
        get_status()
    };
    follow(fetch, move |status| _ = status.map(|status| viewer.set(Some(status))));
}

fn brand() -> AnyView {
    view! { <span class="brand"><img src="/admin/assets/logo.svg" alt="" width="22" height="22" />"aihummer"</span> }
        .into_any()
}

fn pending_count() -> AnyView {
    let viewer = viewer();
    dynamic(move || {
        let pending = viewer.read().as_ref().map_or(0, |status| status.pending);
        when(pending > 0, || span("count", pending.to_string()))
    })
}

fn sidebar(status: &Status) -> AnyView {
    let path = address().path;
    let entry = |name: &'static str, title: String, shortcut: Option<&'static str>| {
        let href = format!("/admin/{name}");
        let prefix = href.clone();
        view! {
            <a href=href data-key=shortcut aria-current=move || path.read().starts_with(&prefix).then_some("page")>
                {icon(name)}
                {span("label", title)}
                {when(name == "approvals", pending_count)}
            </a>
        }
        .into_any()
    };
    let links = each(sections(status.role), |section| {
        entry(section.name, section.title.into(), Some(section.shortcut))
    });
    let account = entry("account", status.name.clone(), None);
    view! {
        <header class="sidebar">
            <div class="bar">
                {brand()}
                <a class="button ghost narrow" href="/admin/approvals">
                    {icon("approvals")}{span("unseen", "Inbox")}{pending_count()}
                </a>
                <button class="ghost narrow" popovertarget="menu" aria-label="Menu">{icon("menu")}</button>
            </div>
            <nav id="menu" popover="auto" aria-label="Main" on:click=|_| close_menu()>
                <button class="jump scripted" popovertarget="palette">
                    {icon("search")}{span("label", "Go to…")}<kbd>"Ctrl K"</kbd>
                </button>
                {links}
                <div class="foot">
                    {account}
                    <button class="ghost wide scripted" popovertarget="shortcuts" data-key="?" aria-label="Keyboard shortcuts" title="Keyboard shortcuts">
                        {icon("keyboard")}
                    </button>
                    <Form action=LogOut::PATH>
                        <button class="ghost" aria-label="Log out" title="Log out">{icon("leave")}</button>
                    </Form>
                </div>
            </nav>
        </header>
    }
    .into_any()
}

fn close_menu() {
    request_animation_frame(|| {
        if let Some(menu) = browser::find("#menu:popover-open:not(:has(:popover-open))") {
            _ = menu.hide_popover();
        }
    });
}

fn banners(role: Role, offline: RwSignal<bool>) -> AnyView {
    let viewer = viewer();
    let air_gapped = flag(move || viewer.read().as_ref().is_some_and(|status| status.air_gapped));
    let air_gap = dynamic(move || {
        when(air_gapped.get(), || {
            let effects = when(role == Role::Admin, || link("", "/admin/tools", "See what it affects"));
            div(
                "banner",
                [icon("gap"), span("", "Air gap is on: agents cannot reach the internet."), effects],
            )
        })
    });
    let lost = dynamic(move || when(offline.get(), || span("offline", "Connection lost. Reconnecting…")));
    view! { <div role="status">{air_gap}{lost}</div> }.into_any()
}

fn toast(forms: Forms) -> AnyView {
    Effect::new(move |timer: Option<Option<TimeoutHandle>>| {
        if let Some(timer) = timer.flatten() {
            timer.clear();
        }
        let lines = forms.toast.read().as_ref()?.lines.len() as u64;
        set_timeout_with_handle(move || forms.toast.set(None), Duration::from_secs(3 + 2 * lines)).ok()
    });
    let content = dynamic(move || {
        let toast = forms.toast.get().map(|Toast { lines, failed }| {
            let lines = each(lines, |line| span("line", line));
            div("toast", [notice(if failed { "warn" } else { "good" }, lines)])
        });
        toast.into_any()
    });
    view! { <div id="outcome" role="status">{content}</div> }.into_any()
}
