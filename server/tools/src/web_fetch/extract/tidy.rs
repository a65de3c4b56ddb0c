//! Brings a page's elements down to those that Markdown can express.

use dom_query::{Matcher, NodeRef};
use url::Url;

use super::tables;

/// What documentation tools put beside a heading as its link.
const PERMALINK_SIGNS: [&str; 6] = ["", "#", "¶", "§", "🔗", "\u{200b}"];

pub(super) fn matcher(selector: &str) -> Matcher {
    Matcher::new(selector).expect("the selectors are constants")
}

pub(super) fn tidy(root: &NodeRef, base: &Url) {
    // Inner elements first, so that a link knows whether it has any text.
    for element in root.descendants().iter().rev() {
        let Some(name) = element.node_name() else { continue };
        match &*name {
            "img" => tidy_picture(element),
            "a" => tidy_link(element, base),
            "pre" => tidy_code(element),
            "table" => tables::tidy(element),
            "button" | "label" => set_apart(element),
            // The writers know few blocks, and would run the text of these together.
            "address" | "aside" | "caption" | "center" | "dd" | "details" | "dt" | "fieldset"
            | "figcaption" | "figure" | "footer" | "form" | "header" | "hgroup" | "legend" | "main"
            | "menu" | "nav" | "summary" => {
                element.rename("div");
            }
            _ => {}
        }
    }
}

/// A picture's description is kept where it stands for words: in a link with no text, and in a table.
fn tidy_picture(picture: &NodeRef) {
    let is_wordless = |holder: &NodeRef| {
        (holder.has_name("a") || holder.has_name("td")) && holder.normalized_char_count() == 0
    };
    match picture.attr("alt").filter(|_| picture.ancestors_it(Some(2)).any(|holder| is_wordless(&holder))) {
        Some(description) => picture.replace_with(&picture.tree.new_text(description)),
        None => picture.remove_from_parent(),
    }
}

fn tidy_link(link: &NodeRef, base: &Url) {
    let Some(href) = link.attr("href") else { return };
    let is_jump = href.starts_with('#');
    if is_jump && PERMALINK_SIGNS.contains(&link.text().trim()) {
        return link.remove_from_parent();
    }
    link.remove_all_attrs();
    match base
        .join(&href)
        .ok()
        .filter(|url| !is_jump && matches!(url.scheme(), "http" | "https" | "mailto" | "tel" | "ftp"))
    {
        Some(url) => link.set_attr("href", url.as_str()),
        None => return link.rename("span"),
    }
    // A link is written on one line, and may be a whole card.
    let is_block =
        |name: &str| matches!(name, "br" | "div" | "p" | "li" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6");
    let blocks =
        link.descendants().into_iter().filter(|part| part.node_name().is_some_and(|name| is_block(&name)));
    let mut is_card = false;
    for block in blocks {
        set_apart(&block);
        is_card = true;
    }
    if is_card {
        link.set_text(link.text().trim());
        link.wrap_node(&link.tree.new_element("div"));
    }
}

fn tidy_code(code: &NodeRef) {
    for part in code.descendants().iter().filter(|part| part.has_name("br") || part.has_name("div")) {
        if !part.text().ends_with('\n') {
            part.insert_after(&code.tree.new_text("\n"));
        }
    }
}

fn set_apart(element: &NodeRef) {
    element.insert_before(&element.tree.new_text(" "));
    element.insert_after(&element.tree.new_text(" "));
}

/// Without spaces at the ends of lines, and with no two blank lines in a row outside a code block.
pub(super) fn squeeze(text: &str) -> String {
    let mut squeezed = String::with_capacity(text.len());
    let mut is_code = false;
    for line in text.trim().lines().map(str::trim_end) {
        is_code ^= line.trim_start().starts_with("```");
        if is_code || !line.is_empty() || !squeezed.ends_with("\n\n") {
            squeezed.extend([line, "\n"]);
        }
    }
    squeezed.pop();
    squeezed
}
