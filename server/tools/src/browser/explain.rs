//! A step as it is put to an approver, and what the approval is bound to.

use aihummer_model::{Fact, Layout};
use aihummer_runtime::{CallContext, Explanation, ToolError};
use serde_json::json;

use super::{
    desk::Desk,
    engine::Engines,
    fault::Result,
    page::Point,
    report::store_picture,
    step::{Aim, Gesture, Step},
};
use crate::web;

/// What a step would meet right now.
#[derive(Default)]
pub(super) struct Scene {
    /// Ids of tabs and page loads are random, so no other replica or later browser gives the same.
    pub target: String,
    /// Such as `the button "Pay"`.
    subject: String,
    facts: Vec<Fact>,
    mark: Option<Point>,
}

pub(super) async fn explain(engines: &Engines, step: &Step, context: &CallContext) -> Result<Explanation> {
    if let Step::Navigate { url, .. } = step {
        let sentence = format!("Open {} in the browser", web::screened_url(url.as_str(), context)?);
        return Ok(Explanation { sentence, ..Explanation::default() });
    }
    let desk = engines.desk(context, false).await?;
    let (tab, scene) = (desk.tab()?, Scene::of(&desk, step).await?);
    let heading = tab.heading().await?;
    let sentence = format!("{} on {}", describe(step, &scene.subject), heading.site);
    let mut facts =
        vec![Fact::new("Page", heading.title, Layout::Line), Fact::new("Address", heading.url, Layout::Line)];
    facts.extend(scene.facts);
    // A page behind a dialog does not paint.
    if !context.is_recheck() && tab.dialog().is_none() {
        let file = store_picture(tab.marked_screenshot(scene.mark).await?, context).await?;
        facts.push(Fact::new("Screenshot", file.id, Layout::Image));
    }
    Ok(Explanation { sentence, context: facts, target: scene.target })
}

impl Scene {
    pub async fn of(desk: &Desk, step: &Step) -> Result<Self> {
        match step {
            Step::Navigate { .. } | Step::ListTabs | Step::SwitchTab(_) | Step::CloseTab(_) => {
                Ok(Self::default())
            }
            Step::AcceptDialog(_) | Step::DismissDialog => {
                let tab = desk.tab()?;
                let dialog =
                    tab.dialog().ok_or_else(|| ToolError::forbidden("no_dialog", "No dialog is open."))?;
                Ok(Self {
                    target: json!([tab.id, dialog.number]).to_string(),
                    subject: format!("the dialog {:?}", web::excerpt(&dialog.message, 80)),
                    facts: vec![Fact::new("Dialog", dialog.message, Layout::Block)],
                    mark: None,
                })
            }
            Step::Input(aim, gesture) => Self::of_input(desk, aim, gesture).await,
            _ => Ok(Self { target: desk.tab()?.main_frame().await?.load.clone(), ..Self::default() }),
        }
    }

    async fn of_input(desk: &Desk, aim: &Aim, gesture: &Gesture) -> Result<Self> {
        let element = desk.element(aim).await?;
        element.admit(gesture).await?;
        let mark = match gesture.uses_mouse() {
            true => Some(Desk::point(aim, &element).await?),
            false if matches!(aim, Aim::Focus) => None,
            false => element.reach().await.ok(),
        };
        let details = element.details().await?;
        let text = if element.name.is_empty() { &details.text } else { &element.name };
        let subject = match web::excerpt(text, 80) {
            text if text.is_empty() => format!("the {}", element.noun()),
            text => format!("the {} {text:?}", element.noun()),
        };
        let mut facts = vec![Fact::new("Element", subject.trim_start_matches("the "), Layout::Line)];
        facts.extend(
            details.leads_to.as_ref().map(|url| Fact::new("Leads to", web::excerpt(url, 500), Layout::Line)),
        );

        // Several fields may wait to be filled at once, but what can submit a form is bound to its content.
        let only_fills = matches!(gesture, Gesture::Fill { submit: false, .. } | Gesture::Select(_));
        let form = (!only_fills).then_some(&details.form);
        // Scrolling needs no approval, and would bring another part of a canvas under the same point.
        let corner = matches!(aim, Aim::Point(_)).then_some(details.corner);
        let drop_zone = match gesture {
            Gesture::DragTo(end) => Some(desk.element(&Aim::Point(*end)).await?.identity()),
            _ => None,
        };
        let address = desk.tab()?.main_frame().await?.address.clone();
        let target = json!([address, element.identity(), text, details.leads_to, form, corner, drop_zone]);
        Ok(Self { target: target.to_string(), subject, facts, mark })
    }
}

fn describe(step: &Step, subject: &str) -> String {
    let quoted = |text: &str| format!("{:?}", web::excerpt(text, 80));
    match step {
        Step::Input(aim, gesture) => {
            let at = if let Aim::Point(point) = aim { format!(" at {point}") } else { String::new() };
            // Records and notices show the sentence, and what is typed may be a password.
            match gesture {
                Gesture::Click => format!("Click {subject}{at}"),
                Gesture::DoubleClick => format!("Double-click {subject}{at}"),
                Gesture::RightClick => format!("Right-click {subject}{at}"),
                Gesture::DragTo(end) => format!("Drag {subject}{at} to {end}"),
                Gesture::Fill { submit: true, .. } => format!("Type into {subject} and press Enter"),
                Gesture::Type(text) if text.contains(['\n', '\r', '\t']) => {
                    format!("Type, with Enter or Tab among the keys, into {subject}")
                }
                Gesture::Fill { .. } | Gesture::Type(_) => format!("Type into {subject}"),
                Gesture::Select(options) => format!("Choose {} in {subject}", quoted(&options.join(", "))),
                Gesture::Press(chord) => format!("Press {chord} in {subject}"),
            }
        }
        Step::AcceptDialog(_) => format!("Accept {subject}"),
        Step::DismissDialog => format!("Dismiss {subject}"),
        Step::Back => "Go back from the page".into(),
        Step::Hover(_) => "Move the mouse over the page".into(),
        Step::Scroll(..) => "Scroll the page".into(),
        Step::ListTabs => "List the tabs beside the page".into(),
        Step::SwitchTab(number) => format!("Switch to tab {number} from the page"),
        Step::CloseTab(Some(number)) => format!("Close tab {number} beside the page"),
        Step::CloseTab(None) => "Close the page".into(),
        Step::Navigate { .. } | Step::Look | Step::Wait { .. } => "Read the page".into(),
    }
}
