use super::{Decide, Selection, oversight};
use crate::kit::prelude::*;

#[server(prefix = "/admin/api", endpoint = "user/approval", input = Json)]
async fn get_approval(id: String) -> Reply<ApprovalDetail> {
    let Caller { runtime, by, .. } = user()?;
    Ok(runtime.approval(&by, &id).await?)
}

pub fn pane(selection: Selection) -> AnyView {
    let cues = cues();
    let content = dynamic(move || {
        let id = selection.id.get();
        if id.is_empty() {
            return empty("approvals", "No call is open", "Choose one from the list, or press J.");
        }
        let ended = StoredValue::new(false);
        let fetch = move || {
            if !ended.get_value() {
                cues.approvals.track();
            }
            get_approval(id.clone())
        };
        // Each call gets elements of its own: no typed reason or open question passes to the next.
        live(fetch, move |call: Memo<ApprovalDetail>| {
            Effect::new(move || ended.set_value(!call.read().summary.status.is_open()));
            body(call, selection)
        })
    });
    let list = dynamic(move || back(selection.href(""), "All calls"));
    view! { <section class="detail" aria-label="The open call">{list}{content}</section> }.into_any()
}

fn body(call: Memo<ApprovalDetail>, selection: Selection) -> AnyView {
    let first = call.get_untracked();
    let id = first.summary.id.clone();
    let sentence = view! { <h2>{visible(&first.summary.sentence)}</h2> }.into_any();
    let arguments = facts(first.arguments.iter().chain(&first.context).map(|fact| shown_fact(&id, fact)));
    let stage = Memo::new(move |_| {
        (call.read().summary.status == CallStatus::Pending, call.read().blocked.is_some())
    });
    let summary = first.summary;
    let footer = dynamic(move || match stage.get() {
        (true, blocked) => decisions(&summary, blocked),
        (false, _) => dynamic(move || {
            let next = selection.next.get();
            let label = if next.is_some() { "Next call" } else { "Back to the list" };
            div("decisions", [link("button", selection.href(&next.unwrap_or_default()), label)])
        }),
    });
    let state = view! { <div role="status" class="stack tight">{dynamic(move || state(&call.read()))}</div> }
        .into_any();
    let result =
        dynamic(move || call.get().result.map(|result| facts([fact("Result", block(&result))])).into_any());
    let content = view! {
        <div class="content" tabindex="0">{sentence}{state}{arguments}{dynamic(move || origin(&call.read()))}{result}</div>
    };
    div("opened", [content.into_any(), footer])
}

fn shown_fact(call: &str, fact: &Fact) -> AnyView {
    let file = || format!("{}/files/{}", href("approvals", call), escape(&fact.value));
    let value = match fact.layout {
        _ if fact.value.is_empty() => span("quiet", "(empty)"),
        Layout::Line => code(&fact.value),
        Layout::Block => block(&fact.value),
        Layout::Image => {
            view! { <a href=file() target="_blank"><img src=file() alt=fact.label.clone() /></a> }.into_any()
        }
        Layout::File => view! { <a href=file() target="_blank">"Open the file"</a> }.into_any(),
    };
    fact_named(visible(&fact.label), value)
}

fn state(call: &ApprovalDetail) -> AnyView {
    let summary = &call.summary;
    if summary.status == CallStatus::Pending {
        let blocked =
            call.blocked.as_ref().map(|why| notice("bad", visible(&format!("It can no longer run. {why}"))));
        let repeat = summary.repeat_of.as_ref().map(|earlier| {
            let words = span("", "The agent has made this very call before. ");
            notice("warn", div("", [words, link("", href("approvals", earlier), "See the earlier one")]))
        });
        return (blocked, repeat).into_any();
    }
    let verb = if summary.status == CallStatus::Denied { "Denied" } else { "Approved" };
    let who = summary.decided_by.as_ref().map(|name| span("", format!("{verb} by {name}"))).into_any();
    let verdict = div("inline", [status_badge(summary.status), who, summary.decided_at.map(ago).into_any()]);
    (verdict, summary.error.as_deref().map(visible)).into_any()
}

fn origin(call: &ApprovalDetail) -> AnyView {
    let summary = &call.summary;
    let mut entries = vec![
        fact("Agent", code(&summary.agent)),
        fact("Tool", code(&summary.tool)),
        fact("Asked", ago(summary.asked_at)),
    ];
    if summary.status == CallStatus::Pending {
        entries.push(fact("Expires", time_left(summary.expires_at)));
    }
    entries.extend(call.notices.iter().map(|notice| fact("Notice", oversight::delivery(notice))));
    entries.push(fact("Call", span("mono quiet", summary.id.clone())));
    div("origin", [facts(entries)])
}

fn decisions(call: &ApprovalSummary, blocked: bool) -> AnyView {
    let decision =
        |verdict: &'static str| [hidden("ids[]", call.id.clone()), hidden("verdict", verdict)].into_any();
    let (denial, approval, allowance) = (decision("deny"), decision("approve"), decision("approve"));
    let question = format!("Approve, and let {} use {} without asking?", call.agent, call.tool);
    let about = |form: &str| format!("{form} {}", call.id);
    let (allow_about, approve_about) = (about("allow"), about("approve"));
    let deny = view! {
        <Form action=Decide::PATH about=about("deny") class="deny">
            {denial}
            <Field name="reason" label="Reason for denying" bare=true placeholder="Reason (optional)" shortcut="d" />
            <button class="danger" aria-keyshortcuts="d">"Deny"<kbd aria-hidden="true">"D"</kbd></button>
        </Form>
    };
    let approve = when(!blocked, || {
        view! {
            <Form action=Decide::PATH about=allow_about>
                {allowance}
                <Confirm label="Allow for a while…" question consequence="Nobody will see those calls before they run. You can end it at any time under Allowances.">
                    {choice("", "5 minutes", "minutes", "5")}
                    {choice("", "15 minutes", "minutes", "15")}
                    {choice("", "1 hour", "minutes", MAX_ALLOWANCE_MINUTES.to_string())}
                </Confirm>
            </Form>
            <Form action=Decide::PATH about=approve_about>
                {approval}
                <button class="primary" data-key="a" aria-keyshortcuts="a">"Approve"<kbd aria-hidden="true">"A"</kbd></button>
            </Form>
        }
        .into_any()
    });
    div("decisions", [deny.into_any(), approve])
}
