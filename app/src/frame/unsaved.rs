//! Asks before a link, a reload or closing the tab throws away a text that a page has marked `data-unsaved`.

use leptos::ev::{MouseEvent, beforeunload};
use leptos::web_sys::Element;
use wasm_bindgen::prelude::*;

use crate::kit::prelude::*;

fn is_unsaved() -> bool {
    browser::find("[data-unsaved]").is_some()
}

fn on_click(event: MouseEvent) {
    let is_link = matches!(event_target::<Element>(&event).closest("a[href]"), Ok(Some(_)));
    let leaves = is_link && !event.ctrl_key() && !event.meta_key();
    if leaves && is_unsaved() && window().confirm_with_message("Leave without saving your text?") == Ok(false)
    {
        event.prevent_default();
    }
}

pub fn guard() {
    Effect::new(|| {
        // On the document, to come before the router, which listens on the window.
        let listener = Closure::<dyn Fn(MouseEvent)>::new(on_click).into_js_value();
        _ = document().add_event_listener_with_callback("click", listener.unchecked_ref());
        window_event_listener(beforeunload, |event| {
            if is_unsaved() {
                event.prevent_default();
            }
        });
    });
}
