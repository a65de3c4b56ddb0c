//! The browser's own services. Only event handlers and effects may call them.

use js_sys::{Object, Promise, Reflect};
use leptos::prelude::{document, window};
use leptos::web_sys::HtmlElement;
use wasm_bindgen::prelude::*;

// Declared here, since each web-sys feature that Leptos lacks would be built for the server too.
#[wasm_bindgen]
extern "C" {
    pub type EventSource;
    #[wasm_bindgen(constructor)]
    pub fn new(url: &str) -> EventSource;
    #[wasm_bindgen(method, setter)]
    pub fn set_onmessage(this: &EventSource, listener: &JsValue);
    #[wasm_bindgen(method, setter)]
    pub fn set_onerror(this: &EventSource, listener: &JsValue);
    #[wasm_bindgen(method)]
    pub fn close(this: &EventSource);

    pub type FilePicker;
    pub type FileList;
    pub type File;
    #[wasm_bindgen(method, getter)]
    pub fn files(this: &FilePicker) -> FileList;
    #[wasm_bindgen(method)]
    pub fn item(this: &FileList, index: u32) -> Option<File>;
    #[wasm_bindgen(method, getter)]
    pub fn size(this: &File) -> f64;
    #[wasm_bindgen(method, getter)]
    pub fn name(this: &File) -> String;
    #[wasm_bindgen(method, js_name = arrayBuffer)]
    pub fn array_buffer(this: &File) -> Promise;

    /// Fails on a page that came by plain HTTP from another machine.
    #[wasm_bindgen(catch, js_namespace = ["navigator", "clipboard"], js_name = writeText)]
    pub fn write_to_clipboard(text: &str) -> Result<Promise, JsValue>;

    pub type Selection;
    #[wasm_bindgen(js_name = getSelection)]
    pub fn selection() -> Selection;
    #[wasm_bindgen(method, js_name = selectAllChildren)]
    pub fn select_all_children(this: &Selection, node: &JsValue);

    #[wasm_bindgen(js_namespace = document, js_name = querySelectorAll)]
    fn find_all(selector: &str) -> JsValue;

    type Scrollable;
    #[wasm_bindgen(method, js_name = scrollIntoView)]
    fn scroll_into_view(this: &Scrollable, options: &Object);
}

pub fn find(selector: &str) -> Option<HtmlElement> {
    document().query_selector(selector).ok().flatten().map(JsCast::unchecked_into)
}

/// Scrolls no further than it takes to show the element.
pub fn reveal(selector: &str) {
    if let Some(element) = find(selector) {
        let options = Object::new();
        _ = Reflect::set(&options, &"block".into(), &"nearest".into());
        element.unchecked_ref::<Scrollable>().scroll_into_view(&options);
    }
}

pub fn focus(selector: &str) {
    if let Some(element) = find(selector) {
        _ = element.focus();
    }
}

/// Moves the focus forth or back among the elements, or to the first of them.
pub fn step_focus(selector: &str, step: i32) {
    let elements = js_sys::Array::from(&find_all(selector));
    let focused = document().active_element().map_or(-1, |focused| elements.index_of(&focused, 0));
    if let Ok(element) = elements.get((focused + step).max(0).unsigned_abs()).dyn_into::<HtmlElement>() {
        _ = element.focus();
    }
}

pub fn close_popover() {
    if let Some(popover) = find(":popover-open") {
        _ = popover.hide_popover();
    }
}

pub fn load(url: &str) {
    _ = window().location().assign(url);
}

/// Goes to the login page, which leads back here.
pub fn leave() {
    let location = window().location();
    let here = location.pathname().unwrap_or_default() + &location.search().unwrap_or_default();
    _ = location.replace(&format!("/admin/login?next={}", super::escape(&here)));
}
