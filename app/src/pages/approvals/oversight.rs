//! What goes on beside the inbox: timed allowances, and notices that did not arrive.

use super::Queue;
use crate::kit::prelude::*;

#[server(prefix = "/admin/api", endpoint = "user/revoke_allowance")]
async fn revoke_allowance(id: String) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = user()?;
    runtime.revoke_allowance(&by, &id).await?;
    Ok(Outcome::said("The allowance has ended. Such calls wait for approval again."))
}

#[server(prefix = "/admin/api", endpoint = "send_test_notice")]
async fn send_test_notice() -> Reply<Outcome> {
    Ok(Outcome::said(admin()?.runtime.send_test_notice().await?))
}

pub fn allowances(queue: Memo<Queue>) -> AnyView {
    let row = |allowance: Allowance| {
        let what = div(
            "inline",
            [code(&allowance.agent), span("", "may use"), code(&allowance.tool), span("", "without asking")],
        );
        let granted = span("sub", format!("Allowed by {}", allowance.granted_by));
        let id = allowance.id.clone();
        let revoke = view! { <Form action=RevokeAllowance::PATH about=allowance.id>{hidden("id", id)}{submit("danger", "Revoke")}</Form> };
        div("row", [div("grow", [what, granted]), time_left(allowance.expires_at), revoke.into_any()])
    };
    let nothing = empty(
        "clock",
        "No allowances",
        "“Allow for a while” on a call lets its agent use that tool without asking.",
    );
    div("list", [rows(move || queue.read().allowances.clone(), |allowance| &allowance.id, row), nothing])
}

pub fn notices(queue: Memo<Queue>) -> AnyView {
    let failed = dynamic(move || {
        let queue = queue.read();
        let unlisted = queue.failed_total - queue.failed_notices.len() as i64;
        let listed = each(&queue.failed_notices, |notice| {
            div(
                "row",
                [
                    div("grow", [delivery(notice)]),
                    link("", href("approvals", &notice.call_id), "Open the call"),
                ],
            )
        });
        [listed, when(unlisted > 0, || span("row quiet", format!("And {unlisted} more.")))].into_any()
    });
    let nothing = empty(
        "bell",
        "No notice has failed",
        "A webhook can tell approvers of each waiting call. Failures are listed here.",
    );
    let setup = when(viewer().get_untracked().is_some_and(|status| status.role == Role::Admin), || {
        let test =
            view! { <Form action=SendTestNotice::PATH>{submit("", "Send a test notice")}</Form> }.into_any();
        div("toolbar", [link("button", setting_href("AIHUMMER_APPROVAL_WEBHOOK"), "Set up notices"), test])
    });
    div("stack", [setup, div("list", [failed, nothing])])
}

pub fn delivery(notice: &NoticeView) -> AnyView {
    let channel = span("", notice.channel.clone());
    match (notice.sent_at, &notice.error) {
        (Some(at), _) => div("inline", [channel, span("badge good", "sent"), ago(at)]),
        (None, None) => div("inline", [channel, span("badge", "sending")]),
        (None, Some(error)) => {
            let next = if notice.retry_at.is_some() { "will be tried again" } else { "no longer needed" };
            let tries = span("quiet", format!("{}, {next}", count(notice.attempts, "attempt")));
            div("", [div("inline", [channel, span("badge bad", "failed"), tries]), visible(error)])
        }
    }
}
