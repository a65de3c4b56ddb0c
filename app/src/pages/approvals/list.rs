use super::{Decide, Queue, Selection};
use crate::kit::prelude::*;

const HISTORY_PAGE: usize = 50;

#[derive(Clone, PartialEq)]
struct Row {
    call: ApprovalSummary,
    /// It has left the inbox, and holds its place only while the pointer is over the list.
    gone: bool,
}

/// The rows as they stand, with new calls after them.
fn hold_still(shown: &[Row], mut fresh: Vec<Row>) -> Vec<Row> {
    let kept = shown.iter().map(|old| match fresh.iter().position(|new| new.call.id == old.call.id) {
        Some(index) => fresh.remove(index),
        None => Row { call: old.call.clone(), gone: true },
    });
    [kept.collect(), fresh].concat()
}

pub fn list(queue: Memo<Queue>, selection: Selection) -> AnyView {
    let history = flag(move || queue.read().history);
    dynamic(move || {
        let history = history.get();
        untrack(|| calls(queue, selection, history))
    })
}

fn calls(queue: Memo<Queue>, selection: Selection, history: bool) -> AnyView {
    let hovered = RwSignal::new(false);
    let ticked = RwSignal::new(Vec::<String>::new());
    let fresh = move || {
        let queue = queue.read();
        (
            queue.filter.clone(),
            queue.inbox.calls.iter().map(|call| Row { call: call.clone(), gone: false }).collect(),
        )
    };
    let shown = holdable(fresh, move || hovered.get(), hold_still);
    let listed = move || {
        shown.read().iter().filter(|row| !row.gone).map(|row| row.call.id.clone()).collect::<Vec<_>>()
    };
    let chosen =
        Memo::new(move |_| listed().into_iter().filter(|id| ticked.read().contains(id)).collect::<Vec<_>>());

    let nothing = if history {
        empty(
            "approvals",
            "Nothing decided yet",
            "Calls appear here once they are approved, denied or expired.",
        )
    } else {
        empty("check", "Nothing is waiting", "A call that needs approval appears here the moment it is made.")
    };
    let list =
        rows(move || shown.get(), |row| &row.call.id, move |row| call_row(row, selection, ticked, history));
    let older = dynamic(move || {
        let last =
            queue.read().inbox.calls.get(HISTORY_PAGE - 1).filter(|_| history).map(|call| call.id.clone());
        last.map(|id| {
            link("button more", format!("/admin/approvals?view=history&before={}", escape(&id)), "Older")
        })
        .into_any()
    });
    let select_all =
        move |event| ticked.set(if event_target_checked(&event) { untrack(listed) } else { Vec::new() });
    let bar = move || {
        view! {
            <div class="bulk">
                <label class="tick scripted">
                    <input type="checkbox" aria-label="Select all" on:change=select_all prop:checked=move || !chosen.read().is_empty() />
                </label>
                {dynamic(move || agents(&queue.read().inbox, selection.address))}
                {bulk_decisions(shown, chosen)}
            </div>
        }
        .into_any()
    };
    view! {
        <Form action=Decide::PATH about="selected" class="calls keep">
            // Enter in a checkbox presses a form's first button, which must decide nothing.
            <button hidden formmethod="dialog" on:click=|event| event.prevent_default()></button>
            {when(!history, bar)}
            <div class="list" on:pointerenter=move |_| hovered.set(true) on:pointerleave=move |_| _ = hovered.try_set(false)>
                {list}
                {older}
                {dynamic(move || unlisted(&queue.read().inbox, selection.address))}
                {nothing}
            </div>
        </Form>
        {steps(Signal::derive(listed), selection)}
    }
    .into_any()
}

/// The hidden links that `j` and `k` follow.
fn steps(listed: Signal<Vec<String>>, selection: Selection) -> AnyView {
    // A call that has left the list is remembered by its place, which the next one has taken.
    let place = Memo::new(move |last: Option<&(usize, bool)>| {
        let id = selection.id.get();
        match listed.get().iter().position(|listed| *listed == id) {
            Some(index) => (index, true),
            None => (last.filter(|_| !id.is_empty()).map_or(0, |last| last.0), false),
        }
    });
    let at = move |index: usize| listed.with(|listed| listed.get(index).or(listed.last()).cloned());
    let next = move || at(place.get().0 + usize::from(place.get().1));
    let previous = move || at(place.get().0.saturating_sub(1));
    Effect::new(move || selection.next.set(next().filter(|next| *next != *selection.id.read())));
    Effect::new(move || {
        selection.id.track();
        request_animation_frame(|| browser::reveal(".calls [aria-current]"));
    });
    let href = move |id: Option<String>| selection.href(&id.unwrap_or_default());
    view! {
        <a hidden data-key="j" href=move || href(next())></a>
        <a hidden data-key="k" href=move || href(previous())></a>
    }
    .into_any()
}

fn call_row(row: Row, selection: Selection, ticked: RwSignal<Vec<String>>, history: bool) -> AnyView {
    let Row { call, gone } = row;
    let id = StoredValue::new(call.id.clone());
    let open = flag(move || *selection.id.read() == *id.read_value());
    let toggle = move |event| {
        ticked.update(|ticked| {
            ticked.retain(|other| *other != *id.read_value());
            ticked.extend(event_target_checked(&event).then(|| id.get_value()));
        });
    };
    let tick = when(!history, || {
        view! {
            <label class="tick">
                <input
                    type="checkbox"
                    name="ids[]"
                    value=call.id.clone()
                    aria-label=format!("Select: {}", call.sentence)
                    disabled=gone
                    data-key=move || open.get().then_some("x")
                    prop:checked=move || !gone && ticked.read().contains(&id.read_value())
                    on:change=toggle
                />
            </label>
        }
        .into_any()
    });
    let state = match (gone, history) {
        (true, _) => span("badge", "no longer waiting"),
        (false, true) => status_badge(call.status),
        (false, false) => when(call.repeat_of.is_some(), || span("badge warn", "repeat")),
    };
    let decider = call.decided_by.map(|name| span("", format!("by {name}"))).into_any();
    let asker = span("mono", format!("{} · {}", call.agent, call.tool));
    let about = div("about", [asker, decider, ago(call.decided_at.unwrap_or(call.asked_at))]);
    view! {
        <div class={if gone { "row call gone" } else { "row call" }} data-call=call.id>
            {tick}
            <a href=move || selection.href(&id.read_value()) aria-current=move || open.get().then_some("true")>
                {div("gist", [visible(&call.sentence), state])}
                {about}
            </a>
        </div>
    }
    .into_any()
}

fn agents(inbox: &Inbox, address: Address) -> AnyView {
    let chosen = address.get("agent");
    let mut choices = vec![(String::new(), "All agents".to_owned())];
    choices.extend(
        inbox
            .queues
            .iter()
            .map(|queue| (queue.agent.clone(), format!("{} ({})", queue.agent, queue.waiting))),
    );
    if choices.iter().all(|(agent, _)| *agent != chosen) {
        choices.push((chosen.clone(), format!("{chosen} (0)")));
    }
    let shown = chosen.clone();
    view! {
        <select class="scripted" aria-label="Agent" on:change=move |event| address.set("agent", &event_target_value(&event))>
            {options(choices, &shown)}
        </select>
    }
    .into_any()
}

/// A flood from one agent is cut short, so that it does not bury the others.
fn unlisted(inbox: &Inbox, address: Address) -> AnyView {
    let chosen = address.get("agent");
    let cut = inbox
        .queues
        .iter()
        .filter(|queue| queue.waiting > queue.listed && (chosen.is_empty() || queue.agent == chosen));
    each(cut, |queue| {
        let label = format!("{} more from {}", queue.waiting - queue.listed, queue.agent);
        link("more", format!("/admin/approvals?agent={}", escape(&queue.agent)), label)
    })
}

fn bulk_decisions(shown: Memo<Vec<Row>>, chosen: Memo<Vec<String>>) -> AnyView {
    let recap = move || {
        dynamic(move || {
            let shown = shown.read();
            let calls = shown.iter().filter(|row| chosen.read().contains(&row.call.id));
            let lines = each(calls, |row| {
                div("", [span("mono quiet", format!("{}: ", row.call.agent)), visible(&row.call.sentence)])
            });
            when(!chosen.read().is_empty(), || {
                view! { <div class="recap" tabindex="0">{lines}</div> }.into_any()
            })
        })
    };
    let number = dynamic(move || {
        when(!chosen.read().is_empty(), || span("quiet", format!("{} selected", chosen.read().len())))
    });
    view! {
        <div class="actions">
            {number}
            <Confirm label="Deny…" question="Deny the selected calls?" consequence="They never run, and their agents read your reason.">
                {recap()}
                <Field name="reason" label="Reason for all (optional)" kind=Kind::Lines(2) />
                {choice("danger solid", "Deny them", "verdict", "deny")}
            </Confirm>
            <Confirm label="Approve…" question="Approve the selected calls?" consequence="Each runs at once, with the arguments that it was sent with.">
                {recap()}
                {choice("primary", "Approve them", "verdict", "approve")}
            </Confirm>
        </div>
    }
    .into_any()
}
