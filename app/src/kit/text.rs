//! Text that someone else wrote, and text to copy.

use leptos::html::Code;
use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen_futures::JsFuture;

use super::{browser, forms, icon, span};

/// Characters that draw nothing, pass for a space, or reorder their neighbours.
fn is_invisible(character: char) -> bool {
    match character {
        ' ' | '\n' | '\t' => false,
        // Unicode's Default_Ignorable_Code_Point, the annotation marks and the blank Braille pattern.
        '\u{AD}' | '\u{34F}' | '\u{61C}' | '\u{115F}' | '\u{1160}' | '\u{17B4}' | '\u{17B5}' => true,
        '\u{180B}'..='\u{180F}' | '\u{200B}'..='\u{200F}' | '\u{202A}'..='\u{202E}' => true,
        '\u{2060}'..='\u{206F}' | '\u{2800}' | '\u{3164}' | '\u{FE00}'..='\u{FE0F}' | '\u{FEFF}' => true,
        '\u{FFA0}' | '\u{FFF0}'..='\u{FFFB}' | '\u{1BCA0}'..='\u{1BCA3}' | '\u{1D173}'..='\u{1D17A}' => true,
        '\u{E0000}'..='\u{E0FFF}' => true,
        _ => character.is_control() || character.is_whitespace(),
    }
}

/// The text, with each invisible character replaced by a mark that names it.
pub fn visible(text: &str) -> AnyView {
    let mut pieces = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let unseen = is_invisible(first);
        let (run, after) =
            rest.split_at(rest.find(|next| is_invisible(next) != unseen).unwrap_or(rest.len()));
        pieces.push(if unseen {
            let names: Vec<_> =
                run.chars().map(|character| format!("U+{:04X}", u32::from(character))).collect();
            span("invisible", names.join(" "))
        } else {
            run.to_owned().into_any()
        });
        rest = after;
    }
    view! { <span class="verbatim">{pieces}</span> }.into_any()
}

pub fn code(text: &str) -> AnyView {
    view! { <code>{visible(text)}</code> }.into_any()
}

/// Several lines, whole: they wrap, so that nothing hides past the edge.
pub fn block(text: &str) -> AnyView {
    view! { <pre>{visible(text)}</pre> }.into_any()
}

/// HTML from `server::markdown`, and from nowhere else.
pub fn prose(html: String) -> AnyView {
    view! { <div class="prose" inner_html=html></div> }.into_any()
}

pub fn copyable(what: &'static str, text: String) -> AnyView {
    let forms = forms();
    let element = NodeRef::<Code>::new();
    let copied = text.clone();
    let copy = move |_| {
        let writing = browser::write_to_clipboard(&copied);
        spawn_local(async move {
            if let Ok(writing) = writing
                && JsFuture::from(writing).await.is_ok()
            {
                forms.say(vec![format!("Copied the {what}.")], false);
            } else if let Some(Some(element)) = element.try_get_untracked() {
                browser::selection().select_all_children(&element);
                forms.say(vec![format!("This browser lets only you copy. The {what} is selected.")], true);
            }
        });
    };
    view! {
        <div class="copyable">
            <pre><code node_ref=element data-copy=what>{text}</code></pre>
            <button type="button" class="ghost scripted" aria-label=format!("Copy the {what}") on:click=copy>
                {icon("copy")}
            </button>
        </div>
    }
    .into_any()
}

/// One of the product's own sentences, in which `backticks` mark code.
pub fn marked(sentence: &str) -> AnyView {
    let parts = sentence.split('`').enumerate().filter(|(_, part)| !part.is_empty());
    super::each(parts, |(index, part)| if index % 2 == 1 { code(part) } else { visible(part) })
}
