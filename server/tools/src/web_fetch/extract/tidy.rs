//! Writes a part of a page as Markdown or text, after bringing its elements down to those that they can express.

use dom_query::{Matcher, NodeRef};
use url::Url;

use super::{Format, tables};

/// What documentation tools put beside a heading as its link.
const PERMALINK_SIGNS: [&str; 5] = ["#", "¶", "§", "🔗", "\u{200b}"];
const HEADINGS: [&str; 6] = ["h1", "h2", "h3", "h4", "h5", "h6"];

// The writer would escape these, and a model would copy `&amp;` or `snake\_case` as it stands. So they
// pass through it as noncharacters.
const AMPERSAND: &str = "\u{fdd0}";
const UNDERSCORE: &str = "\u{fdd1}";

pub(super) fn matcher(selector: &str) -> Matcher {
    Matcher::new(selector).expect("the selectors are constants")
}

pub(super) fn write(root: &NodeRef, base: &Url, format: Format) -> String {
    // Inner nodes first, so that a link knows whether it has any text.
    for node in root.descendants().iter().rev() {
        tidy(node, base);
    }
    root.strip_elements(&["img"]);
    let written = if format == Format::Text { root.formatted_text() } else { root.md(None) };
    squeeze(&written).replace(AMPERSAND, "&").replace(UNDERSCORE, "_")
}

fn tidy(node: &NodeRef, base: &Url) {
    match node.node_name().as_deref() {
        None if node.is_text() => shield_underscores(node),
        Some("td" | "th") => describe_picture(node),
        Some("a") => tidy_link(node, base),
        Some("pre") => tidy_code(node),
        Some("table") => tables::tidy(node),
        Some("button") => tidy_button(node),
        Some(name) if HEADINGS.contains(&name) => drop(put_on_one_line(node)),
        // The writers know few blocks, and would run the text of these together.
        Some(
            "address" | "aside" | "caption" | "center" | "dd" | "details" | "dt" | "fieldset" | "figcaption"
            | "figure" | "footer" | "form" | "header" | "hgroup" | "legend" | "main" | "menu" | "nav"
            | "summary",
        ) => node.rename("div"),
        _ => {}
    }
}

/// Inside a word, an underscore means nothing to Markdown.
fn shield_underscores(node: &NodeRef) {
    let text = node.text();
    let Some((first, rest)) = text.split_once('_') else { return };
    let mut shielded = first.to_owned();
    for part in rest.split('_') {
        let is_in_word = shielded.ends_with(char::is_alphanumeric) && part.starts_with(char::is_alphanumeric);
        shielded.extend([if is_in_word { UNDERSCORE } else { "_" }, part]);
    }
    node.set_text(shielded);
}

/// In a link or a cell with no text, a picture stands for words, such as "yes" in a table of features.
fn describe_picture(holder: &NodeRef) {
    if is_blank(holder) {
        let described = holder.descendants().into_iter().find(|part| part.has_name("img"));
        if let Some(description) = described.and_then(|picture| picture.attr("alt")) {
            holder.set_text(description);
        }
    }
}

fn tidy_link(link: &NodeRef, base: &Url) {
    describe_picture(link);
    let href = link.attr("href").filter(|_| !is_blank(link));
    let is_jump = href.as_ref().is_some_and(|href| href.starts_with('#'));
    if is_jump && PERMALINK_SIGNS.contains(&link.text().trim()) {
        return link.remove_from_parent();
    }
    let url = href.filter(|_| !is_jump).and_then(|href| base.join(&href).ok());
    let Some(url) = url.filter(|url| matches!(url.scheme(), "http" | "https" | "mailto" | "tel" | "ftp"))
    else {
        return link.rename("span");
    };
    link.remove_all_attrs();
    link.set_attr("href", &url.as_str().replace('&', AMPERSAND));
    let is_card = put_on_one_line(link);
    if is_card {
        link.set_text(link.text().trim());
        link.wrap_node(&link.tree.new_element("div"));
    }
}

/// Tells whether it had several.
fn put_on_one_line(element: &NodeRef) -> bool {
    let is_block = |name: &str| matches!(name, "br" | "div" | "p" | "li") || HEADINGS.contains(&name);
    let mut blocks = element.descendants();
    blocks.retain(|part| part.node_name().is_some_and(|name| is_block(&name)));
    for block in &blocks {
        block.rename("span");
        set_apart(block);
    }
    !blocks.is_empty()
}

fn tidy_code(code: &NodeRef) {
    let is_line = |part: &&NodeRef| {
        part.has_name("br")
            || part.has_name("div")
            || part.has_name("code") && part.next_sibling().is_some_and(|next| next.has_name("code"))
    };
    for line in code.descendants().iter().rev().filter(is_line) {
        if !line.text().ends_with('\n') {
            line.append_child(&code.tree.new_text("\n"));
        }
    }
}

/// "Copy" and "Share" go. A button that unfolds something, or stands alone, may be a question or a heading.
fn tidy_button(button: &NodeRef) {
    let is_filled = |sibling: Option<NodeRef>| sibling.is_some_and(|sibling| !is_blank(&sibling));
    let is_beside_text = is_filled(button.prev_sibling()) || is_filled(button.next_sibling());
    match is_beside_text && !button.has_attr("aria-expanded") {
        true => button.remove_from_parent(),
        false => set_apart(button),
    }
}

fn set_apart(element: &NodeRef) {
    element.insert_before(&element.tree.new_text(" "));
    element.insert_after(&element.tree.new_text(" "));
}

pub(super) fn is_blank(node: &NodeRef) -> bool {
    !node.is_nonempty_text() && !node.descendants_it().any(|part| part.is_nonempty_text())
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
