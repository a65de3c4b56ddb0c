#[cfg(feature = "ssr")]
use aihummer_library::Memory;

use crate::kit::prelude::*;

#[server(prefix = "/admin/api", endpoint = "memory", input = Json)]
async fn list_facts(filter: MemoryFilter) -> Reply<MemoryPage> {
    let (runtime, library) = (admin()?.runtime, server::visit()?.library);
    Ok(library.memory.list(runtime.snapshot().await?.setup(), &filter).await?)
}

#[server(prefix = "/admin/api", endpoint = "keep_fact")]
async fn keep_fact(id: String) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    Memory::keep(&runtime, &by, &id).await?;
    Ok(Outcome::said("Kept. Its agent finds it now."))
}

#[server(prefix = "/admin/api", endpoint = "share_fact")]
async fn share_fact(id: String, shared: bool) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    Memory::share(&runtime, &by, &id, shared).await?;
    Ok(Outcome::said(if shared { "Every agent finds it now." } else { "Only its own agent finds it now." }))
}

#[server(prefix = "/admin/api", endpoint = "edit_fact")]
async fn edit_fact(id: String, text: String, back: String) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    Memory::edit(&runtime, &by, &id, &text).await?;
    Ok(Outcome::said("Saved the fact.").then_go(server::after_login(&back)))
}

#[server(prefix = "/admin/api", endpoint = "delete_fact")]
async fn delete_fact(id: String) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    Memory::delete(&runtime, &by, &id).await?;
    Ok(Outcome::said("Deleted the fact."))
}

pub fn page() -> AnyView {
    let (address, activity) = (address(), cues().activity);
    let (waiting, editing) = (flag(move || address.get("view") == "waiting"), address.watch("edit"));
    let fetch = move || {
        activity.track();
        let [agent, query, before] = ["agent", "q", "before"].map(|name| address.get(name));
        list_facts(MemoryFilter { waiting: waiting.get(), agent, query, before })
    };
    let list = live(fetch, move |page| {
        let views = tabs("tabs", "Facts", move || {
            let counts = page
                .with(|page| [page.kept, page.waiting].map(|count| Some(span("badge", count.to_string()))));
            let [kept, candidates] = counts;
            [
                tab(address.with("view", ""), !waiting.get(), "Kept", kept),
                tab(address.with("view", "waiting"), waiting.get(), "Waiting for review", candidates),
            ]
            .into_any()
        });
        let nothing = dynamic(move || match (waiting.get(), page.with(|page| (page.kept, page.waiting))) {
            (false, (0, _)) => {
                empty("memory", "No facts yet", "They appear here when an agent calls memory_store.")
            }
            (true, (_, 0)) => empty(
                "check",
                "Nothing to review",
                "To review new facts, set AIHUMMER_MEMORY_CAPTURE to review.",
            ),
            _ => no_match(),
        });
        let facts = rows(
            move || page.get().facts,
            |fact: &MemoryView| &fact.id,
            move |fact| row(fact, address, editing),
        );
        let paging = dynamic(move || {
            let newest = when(!address.get("before").is_empty(), || {
                link("button", address.with("before", ""), "Newest")
            });
            let older =
                page.read().next.as_ref().map(|next| link("button", address.with("before", next), "Older"));
            div("actions", [newest, older.into_any()])
        });
        div("stack", [views, div("list", [facts, nothing]), paging])
    });
    let agent = dynamic(move || {
        let agent = address.get("agent");
        when(!agent.is_empty(), || {
            link("button", address.with("agent", ""), format!("Only {agent}: show all"))
        })
    });
    let action = link("button", setting_href("AIHUMMER_MEMORY_CAPTURE"), "Review setting");
    view! {
        <Page title="Memory" purpose="Facts that agents have stored. Each is private to its agent until you share it." action class="memory">
            {div("toolbar", [search_box("Search facts"), agent])}
            {list}
        </Page>
    }
    .into_any()
}

fn row(fact: MemoryView, address: Address, editing: Memo<String>) -> AnyView {
    let MemoryView { id, agent, text, waiting, shared, stored_at } = fact;
    let id = StoredValue::new(id);
    let which = move || hidden("id", id.get_value());
    if *editing.read() == id.get_value() {
        let back = untrack(|| address.with("edit", ""));
        return view! {
            <div class="row fact">
                <Form action=EditFact::PATH about=id.get_value() class="stack keep">
                    {which()}
                    {hidden("back", back.clone())}
                    <Field name="text" label="Fact" kind=Kind::Lines(4) value=text required=true first=true />
                    {div("actions", [submit("primary", "Save"), link("button", back, "Cancel")])}
                </Form>
            </div>
        }
        .into_any();
    }

    let decision = match waiting {
        true => view! { <Form action=KeepFact::PATH about=id.get_value()>{which()}{submit("primary", "Keep")}</Form> }.into_any(),
        false => view! {
            <Form action=ShareFact::PATH about=id.get_value()>
                {which()}
                {hidden("shared", (!shared).to_string())}
                {submit("", if shared { "Make private" } else { "Share" })}
            </Form>
        }
        .into_any(),
    };
    // On a later page, the fact is still on that page when its editor opens.
    let edit_href = move || match address.get("before").as_str() {
        "" => address.with("edit", &id.get_value()),
        before => format!("{}&before={}", address.with("edit", &id.get_value()), escape(before)),
    };
    let others = view! {
        <a class="button" href=edit_href data-noscroll="">"Edit"</a>
        <Form action=DeleteFact::PATH about=id.get_value()>
            {which()}
            <Confirm label="Delete" class="danger" question="Delete this fact?" consequence="No agent finds it again." />
        </Form>
    };
    let owner = dynamic(move || link("chip", address.with("agent", &agent), agent.clone()));
    let about = div("inline sub", [owner, when(shared, || span("badge accent", "shared")), ago(stored_at)]);
    let words = div("grow", [div("verbatim", [visible(&text)]), about]);
    div("row fact", [words, div("actions", [decision, others.into_any()])])
}
