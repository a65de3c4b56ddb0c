//! The page after a step, as the model gets it.

use aihummer_runtime::{CallContext, FileRef, ToolError};
use serde_json::{Value, json};

use super::{
    desk::Desk,
    fault::{Fault, Result},
    page::VIEWPORT,
    step::Step,
};
use crate::web;

#[derive(Clone, Copy)]
pub(super) enum View {
    Title,
    Snapshot { offset: Option<u64>, max_chars: Option<u64> },
    Picture,
}

pub(super) async fn report(
    desk: &mut Desk,
    step: &Step,
    note: Option<String>,
    view: View,
    context: &CallContext,
) -> Result<Value, ToolError> {
    let mut result = json!({});
    let last_note = match show(desk, step, view, context, &mut result).await {
        Ok(note) => note,
        // The step has happened, and a page that cannot be shown must not hide that.
        Err(fault) if step.writes() || matches!(step, Step::CloseTab(_)) => Some(format!("Done. {fault}")),
        Err(fault) => return Err(fault.into()),
    };
    let events = desk.tab().map(|tab| tab.take_notes()).unwrap_or_default();
    let notes =
        [note].into_iter().chain(events.into_iter().map(|event| Some(event.into()))).chain([last_note]);
    result["note"] = json!(web::join_notes(notes));
    Ok(web::without_nulls(result))
}

async fn show(
    desk: &mut Desk,
    step: &Step,
    view: View,
    context: &CallContext,
    result: &mut Value,
) -> Result<Option<String>> {
    let (tab, tabs) = (desk.tab()?, desk.tabs());
    let heading = tab.heading().await?;
    *result = json!({ "url": heading.url, "title": heading.title, "status": tab.status() });
    if tabs.len() > 1 || matches!(step, Step::ListTabs) {
        let mut listed = Vec::new();
        for other in tabs {
            let Ok(heading) = other.heading().await else { continue };
            let (url, current) = (web::excerpt(&heading.url, 200), other.id == tab.id);
            listed
                .push(json!({ "tab": other.number, "title": heading.title, "url": url, "current": current }));
        }
        result["tabs"] = listed.into();
    }
    if let Some(failure) = desk.load_failure(&tab) {
        return match step {
            Step::ListTabs | Step::SwitchTab(_) | Step::CloseTab(_) => Ok(Some(failure.to_string())),
            _ if tab.dialog().is_some() => Err(Fault::Dialog),
            _ => Err(failure.into()),
        };
    }
    let shown = match tab.is_awaiting_server() {
        true => Ok(Some("The next page has not arrived yet. Use wait.".into())),
        false => show_content(desk, view, context, result).await,
    };
    match tab.dialog() {
        Some(dialog) => {
            result["dialog"] = json!({ "type": dialog.kind, "message": dialog.message });
            Ok(Some(Fault::Dialog.to_string()))
        }
        None => shown,
    }
}

async fn show_content(
    desk: &mut Desk,
    view: View,
    context: &CallContext,
    result: &mut Value,
) -> Result<Option<String>> {
    match view {
        View::Title => Ok(None),
        View::Picture => {
            result["file"] = json!(store_picture(desk.tab()?.screenshot().await?, context).await?);
            (result["width"], result["height"]) = (json!(VIEWPORT.x as u32), json!(VIEWPORT.y as u32));
            Ok(None)
        }
        View::Snapshot { offset, max_chars } => {
            let snapshot = desk.snapshot(offset.is_some_and(|offset| offset > 0)).await?;
            let part = context.page(&snapshot.text, offset, max_chars)?;
            (result["text"], result["next_offset"]) = (part.text.into(), part.next_offset.into());
            Ok(part
                .next_offset
                .map(|next| format!("Cut short. For the rest, use snapshot with offset {next}.")))
        }
    }
}

pub(super) async fn store_picture(jpeg: Vec<u8>, context: &CallContext) -> Result<FileRef, ToolError> {
    context.store_file("screenshot.jpg", "image/jpeg", jpeg).await
}
