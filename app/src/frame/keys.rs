//! Keyboard shortcuts. A key works the element whose `data-key` names it, so it can do only what is on the page.

use leptos::ev::{KeyboardEvent, keydown};
use leptos::web_sys::HtmlElement;

use crate::kit::prelude::*;

const TYPING: &str = "input:not([type=checkbox], [type=radio]), textarea, select";

const ROWS: &str = "main .list :is(a.name, a.button, summary)";

pub fn listen() {
    let after_g = StoredValue::new(false);
    Effect::new(move || {
        window_event_listener(keydown, move |event| press(&event, after_g));
    });
}

fn press(event: &KeyboardEvent, after_g: StoredValue<bool>) {
    // Autofill sends key events that have no key.
    if !wasm_bindgen::JsCast::has_type::<KeyboardEvent>(event.as_ref() as &wasm_bindgen::JsValue) {
        return;
    }
    let key = latin(event);
    let target: HtmlElement = event_target(event);
    let typing = target.matches(TYPING).unwrap_or_default();
    if event.ctrl_key() || event.meta_key() {
        match key.as_str() {
            "k" => work(event, "[popovertarget=palette]"),
            "Enter" if typing => work(event, "form:focus-within button.primary"),
            _ => {}
        }
    } else if typing {
        if key == "Escape" {
            _ = target.blur();
        }
    } else if !event.alt_key() && key.len() == 1 && browser::find(":popover-open").is_none() {
        let chord = std::mem::replace(&mut *after_g.write_value(), key == "g");
        let selector = format!("[data-key={:?}]", if chord { format!("g {key}") } else { key.clone() });
        // A key that is held down may move through a list, but decides nothing.
        if event.repeat() && !matches!(key.as_str(), "j" | "k") {
            return;
        }
        match (browser::find(&selector), key.as_str()) {
            (None, "/") => work(event, "[popovertarget=palette]"),
            (None, "j") if !chord => browser::step_focus(ROWS, 1),
            (None, "k") if !chord => browser::step_focus(ROWS, -1),
            // Approve works only while its call is on the screen.
            (Some(button), "a") if button.offset_width() == 0 => {}
            _ => work(event, &selector),
        }
    }
}

/// On a layout such as the Russian one, the letter that the same key has on a Latin one.
fn latin(event: &KeyboardEvent) -> String {
    let key = event.key();
    match event.code().strip_prefix("Key") {
        Some(letter) if !key.is_ascii() => letter.to_ascii_lowercase(),
        _ => key,
    }
}

fn work(event: &KeyboardEvent, selector: &str) {
    let Some(element) = browser::find(selector) else { return };
    event.prevent_default();
    if element.matches(TYPING).unwrap_or_default() {
        _ = element.focus();
    } else {
        element.click();
    }
}

pub fn help(role: Role) -> AnyView {
    let line = |keys: &str, action: String| {
        fact(action, each(keys.split(' '), |key| view! { <kbd>{key.to_owned()}</kbd> }.into_any()))
    };
    let common = [
        ("Ctrl K", "Go to anything"),
        ("/", "Search"),
        ("c", "Create"),
        ("Ctrl Enter", "Send the form"),
        ("j", "Next call or row"),
        ("k", "Previous call or row"),
        ("a", "Approve the open call"),
        ("d", "Deny it: type a reason, then Enter"),
        ("x", "Select it"),
    ];
    let common = common.into_iter().map(|(keys, action)| line(keys, action.into()));
    let jumps =
        super::sections(role).map(|section| line(section.shortcut, format!("Go to {}", section.title)));
    let list = facts(common.chain(jumps));
    view! {
        <div id="shortcuts" class="dialog" popover="auto" role="dialog" aria-label="Keyboard shortcuts">
            <strong>"Keyboard shortcuts"</strong>
            {list}
        </div>
    }
    .into_any()
}
