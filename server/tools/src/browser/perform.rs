//! Doing a step, and waiting for what it sets off.

use std::time::Duration;

use aihummer_runtime::{CallContext, ToolError};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{
    desk::Desk,
    explain::Scene,
    fault::{Fault, Result},
    holder,
    page::{Button, Element, Tab},
    step::{Aim, Approved, Gesture, Step},
};
use crate::web;

const POLL_PAUSE: Duration = Duration::from_millis(200);
const POP_UP_TIME_LIMIT: Duration = Duration::from_secs(2);
const MOVED: &str =
    "Your earlier tabs and cookies are gone: they were on another replica, or the gateway restarted.";

/// Gives what the model should know besides the page.
pub(super) async fn perform(
    desk: &mut Desk,
    step: &Step,
    approved: &Approved,
    context: &CallContext,
) -> Result<Option<String>> {
    if let Some(target) = approved.target()
        && Scene::of(desk, step).await?.target != target
    {
        let message =
            "The call was approved, but did not run: the page has changed since. Send it again to ask anew.";
        return Err(Fault::refused("changed", message));
    }
    let mut moved = None;
    let tab = match step {
        Step::Navigate { url, in_new_tab } => {
            web::screened_url(url.as_str(), context)?;
            if holder::move_here(context).await.map_err(ToolError::from)? {
                desk.clear();
                moved = Some(MOVED.into());
            }
            match desk.tab() {
                Ok(tab) if !in_new_tab => tab,
                _ => desk.open_tab().await?,
            }
        }
        _ => desk.tab()?,
    };
    let newest = desk.tabs().last().map_or(0, |tab| tab.number);
    let was_blocked = tab.dialog().is_some();
    tab.begin_step();
    match act(desk, &tab, step).await {
        // The page answered the step with a dialog, which the report shows.
        Err(Fault::Dialog) if !was_blocked && !step.writes() => return Ok(moved),
        outcome => outcome?,
    }
    if matches!(
        step,
        Step::Look | Step::Wait { .. } | Step::ListTabs | Step::SwitchTab(_) | Step::CloseTab(_)
    ) {
        return Ok(None);
    }
    tab.settle().await;
    if tab.has_crashed() {
        return if step.writes() {
            sent(Err(Fault::TabGone), &tab).map(|()| None)
        } else {
            Err(Fault::TabGone)
        };
    }
    Ok(follow_pop_up(desk, &tab, newest).await.or(moved))
}

async fn act(desk: &mut Desk, tab: &Tab, step: &Step) -> Result<()> {
    match step {
        Step::Navigate { url, .. } => tab.navigate(url).await,
        Step::Back => tab.go_back().await,
        Step::Look | Step::ListTabs => Ok(()),
        Step::Hover(aim) => tab.move_mouse(Desk::point(aim, &desk.element(aim).await?).await?).await,
        Step::Scroll(aim, by) => tab.scroll(Desk::point(aim, &desk.element(aim).await?).await?, *by).await,
        Step::Wait { text: Some(text), limit } => wait_for(desk, text, *limit).await,
        Step::Wait { text: None, limit } => {
            sleep(*limit).await;
            Ok(())
        }
        Step::SwitchTab(number) => desk.numbered(*number).map(|tab| desk.switch_to(&tab)),
        Step::CloseTab(number) => desk.numbered(number.unwrap_or(tab.number))?.close().await,
        Step::AcceptDialog(_) | Step::DismissDialog if tab.dialog().is_none() => {
            Err(Fault::refused("no_dialog", "No dialog is open."))
        }
        Step::AcceptDialog(answer) => sent(tab.answer_dialog(true, answer.clone()).await, tab),
        Step::DismissDialog => tab.answer_dialog(false, None).await,
        Step::Input(aim, gesture) => input(tab, aim, &desk.element(aim).await?, gesture).await,
    }
}

async fn input(tab: &Tab, aim: &Aim, element: &Element, gesture: &Gesture) -> Result<()> {
    element.admit(gesture).await?;
    if !gesture.uses_mouse() && !matches!(aim, Aim::Focus) {
        element.run::<()>("focus", json!([])).await?;
    }
    let point = || Desk::point(aim, element);
    let outcome = match gesture {
        Gesture::Click => tab.click(point().await?, Button::Left, 1).await,
        Gesture::DoubleClick => tab.click(point().await?, Button::Left, 2).await,
        Gesture::RightClick => tab.click(point().await?, Button::Right, 1).await,
        Gesture::DragTo(end) => tab.drag(point().await?, *end).await,
        Gesture::Fill { text, submit } => fill(tab, element, text, *submit).await,
        Gesture::Type(text) => tab.type_keys(text).await,
        Gesture::Select(options) => element.run("select", json!([options])).await,
        Gesture::Press(chord) => tab.press(chord).await,
    };
    sent(outcome, tab)
}

async fn fill(tab: &Tab, element: &Element, text: &str, submit: bool) -> Result<()> {
    let takes_keys: bool = element.run("beginFill", json!([text])).await?;
    match text {
        _ if !takes_keys => {}
        "" => tab.press(&"Delete".parse()?).await?,
        _ => tab.insert_text(text).await?,
    }
    if submit { tab.press(&"Enter".parse()?).await } else { Ok(()) }
}

/// The outcome of a write that was on its way to the page.
fn sent(outcome: Result<()>, tab: &Tab) -> Result<()> {
    match outcome {
        // A page may answer with a dialog, or by closing itself.
        Ok(()) | Err(Fault::Dialog) => Ok(()),
        Err(Fault::TabGone) if !tab.has_crashed() => Ok(()),
        Err(refusal @ Fault::Tool(_)) => Err(refusal),
        Err(fault) => Err(ToolError::Interrupted(format!(
            "The input was sent and may have taken effect: check before you repeat it. {fault}"
        ))
        .into()),
    }
}

async fn wait_for(desk: &mut Desk, text: &str, limit: Duration) -> Result<()> {
    let deadline = Instant::now() + limit;
    loop {
        match desk.snapshot(false).await {
            Ok(snapshot) if snapshot.shows(text) => return Ok(()),
            // A page that is being replaced cannot be read.
            Ok(_) | Err(Fault::Protocol(_)) if Instant::now() < deadline => sleep(POLL_PAUSE).await,
            Ok(_) => {
                let message = format!("{:?} did not appear within {limit:?}.", web::excerpt(text, 80));
                return Err(ToolError::failed("timeout", message).into());
            }
            Err(fault) => return Err(fault),
        }
    }
}

/// Goes where a person's eyes would, if the step opened a tab.
async fn follow_pop_up(desk: &mut Desk, opener: &Tab, newest_before: u64) -> Option<String> {
    let deadline = Instant::now() + POP_UP_TIME_LIMIT;
    loop {
        if let Some(tab) = desk.tabs().pop().filter(|tab| tab.number > newest_before) {
            desk.switch_to(&tab);
            tab.settle().await;
            return Some(format!("The page opened tab {}, which is now the current one.", tab.number));
        }
        if !opener.asked_for_window() {
            return None;
        }
        if Instant::now() > deadline {
            let limit = super::engine::MAX_TABS;
            return Some(format!(
                "A pop-up was blocked: only a click opens one, and only up to {limit} tabs."
            ));
        }
        sleep(Duration::from_millis(10)).await;
    }
}
