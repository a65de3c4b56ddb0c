//! The inbox. Every decision is a form that carries the ids of the calls shown with it, and only the viewer
//! changes which call is open: so nobody decides a call other than the one they are looking at.

mod detail;
mod list;
mod oversight;

use crate::kit::prelude::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queue {
    /// In the history, `calls` are the decided ones.
    inbox: Inbox,
    history: bool,
    /// The agent or the page of history that was asked for.
    filter: Option<String>,
    allowances: Vec<Allowance>,
    /// The first few: a dead webhook fails for every call.
    failed_notices: Vec<NoticeView>,
    failed_total: i64,
}

#[server(prefix = "/admin/api", endpoint = "user/queue", input = Json)]
async fn get_queue(history: bool, agent: Option<String>, before: Option<String>) -> Reply<Queue> {
    let Caller { runtime, by, .. } = user()?;
    let inbox = if history {
        let calls = runtime.approval_history(&by, before.as_deref()).await?;
        Inbox { total: runtime.pending_count(&by).await?, calls, queues: Vec::new() }
    } else {
        runtime.inbox(&by, agent.as_deref()).await?
    };
    let mut failed_notices = runtime.failed_notices(&by).await?;
    let failed_total = failed_notices.len() as i64;
    failed_notices.truncate(20);
    let allowances = runtime.allowances(&by).await?;
    Ok(Queue {
        inbox,
        history,
        filter: if history { before } else { agent },
        allowances,
        failed_notices,
        failed_total,
    })
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Approve,
    Deny,
}

#[server(prefix = "/admin/api", endpoint = "user/decide")]
async fn decide(
    #[server(default)] ids: Vec<String>,
    verdict: Verdict,
    minutes: Option<i64>,
    reason: Option<String>,
) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = user()?;
    if ids.is_empty() {
        return Err(AdminError::invalid("ids", "Select at least one call.").into());
    }
    let (decision, done) = match (verdict, minutes) {
        (Verdict::Approve, None) => (Decision::Approve, "Approved"),
        (Verdict::Approve, Some(minutes)) => (Decision::Allow { minutes }, "Approved"),
        (Verdict::Deny, _) => {
            (Decision::Deny { reason: server::unix_lines(&reason.unwrap_or_default()) }, "Denied")
        }
    };
    let Decided { ids, skipped } = runtime.decide(&by, &ids, decision).await?;
    if ids.is_empty() {
        return Err(AdminError::Conflict(skipped.join(" ")).into());
    }
    let allowed = minutes.map(|minutes| format!(" More like it need no approval for {minutes} minutes."));
    Ok(Outcome::said(format!("{done} {}.{}", count(ids.len() as i64, "call"), allowed.unwrap_or_default()))
        .and(skipped))
}

/// Which call is open, and where to go from it.
#[derive(Clone, Copy)]
struct Selection {
    id: Memo<String>,
    /// The next call that waits.
    next: RwSignal<Option<String>>,
    address: Address,
}

impl Selection {
    /// The address of a call, or with no id of the list, under the present filters.
    fn href(self, id: &str) -> String {
        let path = if id.is_empty() { "/admin/approvals".into() } else { href("approvals", id) };
        match self.address.search.get().as_str() {
            "" => path,
            search => format!("{path}?{search}"),
        }
    }
}

pub fn page() -> AnyView {
    let (address, cues) = (address(), cues());
    let selection = Selection { id: param("id"), next: RwSignal::new(None), address };
    let (view, agent, before) = (address.watch("view"), address.watch("agent"), address.watch("before"));
    let given = |value: Memo<String>| Some(value.get()).filter(|value| !value.is_empty());
    let queue = live(
        move || {
            cues.approvals.track();
            get_queue(*view.read() == "history", given(agent), given(before))
        },
        move |queue| {
            let content = dynamic(move || match view.get().as_str() {
                "allowances" => oversight::allowances(queue),
                "notices" => oversight::notices(queue),
                _ => untrack(|| list::list(queue, selection)),
            });
            div("queue", [views(queue, view), content])
        },
    );
    let class = move || match (view.read().as_str(), selection.id.read().is_empty()) {
        ("allowances" | "notices", _) => "inbox single",
        (_, true) => "inbox",
        (_, false) => "inbox open",
    };
    view! {
        <Page title="Approvals" purpose="Calls that wait for a person to let them run." class="full">
            <div class=class>{queue}{detail::pane(selection)}</div>
        </Page>
    }
    .into_any()
}

fn views(queue: Memo<Queue>, view: Memo<String>) -> AnyView {
    tabs("tabs", "Views", move || {
        let queue = queue.read();
        let entries = [
            ("", "Waiting", "count", queue.inbox.total),
            ("history", "History", "", 0),
            ("allowances", "Allowances", "badge warn", queue.allowances.len() as i64),
            ("notices", "Notices", "badge bad", queue.failed_total),
        ];
        each(entries, |(value, label, class, number)| {
            let href = if value.is_empty() {
                "/admin/approvals".into()
            } else {
                format!("/admin/approvals?view={value}")
            };
            tab(href, *view.read() == value, label, (number > 0).then(|| span(class, number.to_string())))
        })
    })
}
