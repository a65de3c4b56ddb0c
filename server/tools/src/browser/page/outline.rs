//! An accessibility tree as an indented outline. The page's words are always quoted, so they cannot pass
//! for a line or a reference of ours.

use std::{collections::HashMap, fmt::Write, sync::Arc};

use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::{Element, frame::Frame, references::Renewal};
use crate::web;

const MAX_DEPTH: usize = 300;
const MAX_INDENT: usize = 10;
const MAX_URL_BYTES: usize = 300;
/// A short text outside any paragraph is often a button that does not say so, and gets a reference.
const MAX_CAPTION_CHARS: usize = 40;

const CONTROLS: &[&str] = &[
    "button",
    "checkbox",
    "combobox",
    "link",
    "listbox",
    "menuitem",
    "menuitemcheckbox",
    "menuitemradio",
    "option",
    "radio",
    "searchbox",
    "slider",
    "spinbutton",
    "switch",
    "tab",
    "textbox",
    "treeitem",
];
/// Their text runs on with that around them.
const INLINE: &[&str] = &["Abbr", "code", "emphasis", "mark", "strong", "subscript", "superscript", "time"];
/// Unless they have a name or take the focus, only their content is shown.
const WRAPPERS: &[&str] = &[
    "",
    "none",
    "generic",
    "group",
    "image",
    "paragraph",
    "listitem",
    "rowgroup",
    "LabelText",
    "Legend",
    "MenuListPopup",
    "LayoutTable",
    "LayoutTableRow",
    "sectionheader",
    "sectionfooter",
];
const PICKERS: &[&str] = &["Date", "DateTime", "InputTime"];
const STATES: &[&str] = &[
    "checked", "pressed", "selected", "expanded", "disabled", "readonly", "required", "invalid", "focused",
    "modal",
];

pub(super) struct Document {
    pub frame: Arc<Frame>,
    pub tree: Tree,
    /// By the element that holds each.
    pub inner: HashMap<i64, Document>,
}

#[derive(Deserialize)]
pub(super) struct Tree {
    pub nodes: Vec<Node>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Node {
    node_id: String,
    ignored: bool,
    role: Wrapped,
    name: Wrapped,
    value: Wrapped,
    properties: Vec<Property>,
    child_ids: Vec<String>,
    #[serde(rename = "backendDOMNodeId")]
    dom_node: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wrapped {
    value: Value,
}

#[derive(Deserialize)]
struct Property {
    name: String,
    value: Wrapped,
}

impl Tree {
    pub fn frame_holders(&self) -> Vec<i64> {
        self.nodes.iter().filter(|node| node.holds_frame()).filter_map(|node| node.dom_node).collect()
    }
}

impl Node {
    pub fn role(&self) -> &str {
        match self.role.value.as_str().filter(|_| !self.ignored).unwrap_or_default() {
            "generic" if *self.property("editable") == "richtext" && *self.property("focusable") == true => {
                "textbox"
            }
            role => role,
        }
    }

    pub fn name(&self) -> String {
        one_line(self.raw_name())
    }

    fn raw_name(&self) -> &str {
        self.name.value.as_str().filter(|_| !self.ignored).unwrap_or_default()
    }

    fn property(&self, name: &str) -> &Value {
        self.properties
            .iter()
            .find(|property| property.name == name)
            .map_or(&Value::Null, |found| &found.value.value)
    }

    fn holds_frame(&self) -> bool {
        self.role().starts_with("Iframe")
    }

    fn is_control(&self) -> bool {
        CONTROLS.contains(&self.role()) || *self.property("focusable") == true
    }
}

enum Item<'a> {
    Text {
        words: String,
        first: &'a Node,
        is_prose: bool,
    },
    /// Keeps the texts on either side apart.
    Break,
    Node(&'a Node, Vec<Item<'a>>),
}

/// Gives the outline, and the page's words alone.
pub(super) fn write(document: &Document, references: &mut Renewal) -> (String, String) {
    let mut writer = Writer { references, text: String::new(), words: String::new() };
    writer.document(document, 0);
    (writer.text, writer.words)
}

/// Reduces the children of a node to what is worth showing.
fn condense<'a>(
    parent: &'a Node,
    nodes: &HashMap<&str, &'a Node>,
    depth: usize,
    is_prose: bool,
    items: &mut Vec<Item<'a>>,
) {
    if depth > MAX_DEPTH {
        return items.push(Item::Text {
            words: "(nested too deeply to show)".into(),
            first: parent,
            is_prose: true,
        });
    }
    for node in parent.child_ids.iter().filter_map(|id| nodes.get(id.as_str()).copied()) {
        let role = node.role();
        let is_bare = node.raw_name().is_empty() && !node.is_control();
        let is_prose = is_prose
            || matches!(role, "paragraph" | "heading" | "LabelText" | "Legend")
            || CONTROLS.contains(&role)
            || !node.property("editable").is_null();
        match (role, items.last_mut()) {
            ("InlineTextBox" | "ListMarker", _) => {}
            ("LineBreak", _) => items.push(Item::Break),
            ("StaticText", Some(Item::Text { words, .. })) => words.push_str(node.raw_name()),
            ("StaticText", _) => {
                items.push(Item::Text { words: node.raw_name().into(), first: node, is_prose })
            }
            _ if is_bare && (INLINE.contains(&role) || role == "generic" && parent.role() == "paragraph") => {
                condense(node, nodes, depth + 1, is_prose, items)
            }
            _ if is_bare && WRAPPERS.contains(&role) || role == "LayoutTableCell" => {
                items.push(Item::Break);
                condense(node, nodes, depth + 1, is_prose, items);
                items.push(Item::Break);
            }
            _ => {
                let mut children = Vec::new();
                // Below these is only their value again.
                if *node.property("editable") != "plaintext" && !PICKERS.contains(&role) {
                    condense(node, nodes, depth + 1, is_prose, &mut children);
                }
                items.push(Item::Node(node, children));
            }
        }
    }
}

/// What the items say, if they are nothing but text.
fn only_text(items: &[Item]) -> Option<String> {
    let parts = items.iter().map(|item| match item {
        Item::Text { words, .. } => Some(words.as_str()),
        Item::Break => Some(" "),
        Item::Node(node, children) if node.role() == "image" && children.is_empty() => Some(node.raw_name()),
        Item::Node(..) => None,
    });
    parts.collect::<Option<Vec<_>>>().map(|parts| one_line(&parts.join(" ")))
}

fn one_line(text: &str) -> String {
    web::excerpt(text, usize::MAX)
}

struct Writer<'a> {
    references: &'a mut Renewal,
    text: String,
    words: String,
}

impl Writer<'_> {
    fn document(&mut self, document: &Document, indent: usize) {
        let nodes = document.tree.nodes.iter().map(|node| (node.node_id.as_str(), node)).collect();
        let mut items = Vec::new();
        if let Some(root) = document.tree.nodes.first() {
            condense(root, &nodes, 0, false, &mut items);
        }
        self.items(document, &items, indent);
    }

    fn items(&mut self, document: &Document, items: &[Item], indent: usize) {
        for (index, item) in items.iter().enumerate() {
            match item {
                Item::Break => {}
                Item::Node(node, children) => self.node(document, node, children, indent),
                Item::Text { words, first, is_prose } => {
                    let words = one_line(words);
                    // A label says what its field's line says too.
                    let mut later = items[index + 1..].iter().filter(|item| !matches!(item, Item::Break));
                    let labels = |item: Option<&Item>| matches!(item, Some(Item::Node(node, _)) if node.name() == words);
                    if words.is_empty()
                        || labels(later.next())
                        || labels(index.checked_sub(1).map(|index| &items[index]))
                    {
                        continue;
                    }
                    self.begin(indent, "");
                    self.quote(&words);
                    if !is_prose && words.chars().count() <= MAX_CAPTION_CHARS {
                        self.refer(document, first);
                    }
                    self.text.push('\n');
                }
            }
        }
    }

    fn node(&mut self, document: &Document, node: &Node, children: &[Item], indent: usize) {
        let (role, name, content) = (node.role(), node.name(), only_text(children));
        self.begin(indent, &role.to_lowercase());
        if let Some(cells) = plain_cells(node, children) {
            cells.iter().for_each(|cell| self.quote(cell));
            self.refer(document, node);
            return self.text.push('\n');
        }
        // The name of a cell or a heading repeats all that is in it.
        let is_named_by_content =
            matches!(role, "cell" | "gridcell" | "row" | "heading") && content.is_none();
        let label = content.clone().filter(|_| name.is_empty() && CONTROLS.contains(&role)).unwrap_or(name);
        if !label.is_empty() && !is_named_by_content {
            self.quote(&label);
        }
        if node.is_control() || role == "image" {
            self.refer(document, node);
        }
        self.attributes(document, node);
        let held = node.dom_node.and_then(|holder| document.inner.get(&holder));
        self.text.push_str(if node.holds_frame() && held.is_none() { " (not read)\n" } else { "\n" });
        let without_spaces = |text: &str| text.replace(' ', "");
        match held {
            Some(inner) => self.document(inner, indent + 1),
            None if content.is_some_and(|content| without_spaces(&content) == without_spaces(&label)) => {}
            None => self.items(document, children, indent + 1),
        }
    }

    fn attributes(&mut self, document: &Document, node: &Node) {
        if node.role() == "heading" {
            self.add(format_args!("level={}", node.property("level")));
        }
        if node.value.value != "" && !node.value.value.is_null() && *node.property("editable") != "richtext" {
            self.add(format_args!("value={}", node.value.value));
        }
        for state in STATES {
            match node.property(state) {
                value if *value == true || *value == "true" => self.add(state),
                value if *value == "mixed" => self.add(format_args!("{state}=mixed")),
                _ => {}
            }
        }
        let link =
            node.property("url").as_str().filter(|url| node.role() == "link" && url.len() <= MAX_URL_BYTES);
        if let Some(url) =
            link.and_then(|url| Url::parse(url).ok()).filter(|url| url.scheme().starts_with("http"))
        {
            let site = &url[..url::Position::BeforePath];
            let is_same_site = document.frame.owner.is_none()
                && document.frame.address.strip_prefix(site).is_some_and(|rest| rest.starts_with('/'));
            self.add(&url.as_str()[if is_same_site { site.len() } else { 0 }..]);
        }
    }

    fn begin(&mut self, indent: usize, role: &str) {
        self.text.extend(std::iter::repeat_n("  ", indent.min(MAX_INDENT)));
        self.text.push_str(role);
    }

    fn add(&mut self, part: impl std::fmt::Display) {
        let gap = if self.text.is_empty() || self.text.ends_with([' ', '\n']) { "" } else { " " };
        // Writing to a string cannot fail.
        let _ = write!(self.text, "{gap}{part}");
    }

    fn quote(&mut self, words: &str) {
        self.add(json!(words));
        self.words.extend([words, " "]);
    }

    fn refer(&mut self, document: &Document, node: &Node) {
        let Some(dom_node) = node.dom_node else { return };
        let element = Element {
            frame: document.frame.clone(),
            node: dom_node,
            role: node.role().into(),
            name: node.name(),
        };
        let reference = self.references.refer_to(element);
        self.add(format_args!("[{reference}]"));
    }
}

/// A table's row fits one line if its cells hold only text.
fn plain_cells(node: &Node, children: &[Item]) -> Option<Vec<String>> {
    let cells = children.iter().filter(|item| !matches!(item, Item::Break)).map(|item| match item {
        Item::Node(cell, content) if !cell.is_control() => only_text(content),
        _ => None,
    });
    (node.role() == "row").then(|| cells.collect())?
}
