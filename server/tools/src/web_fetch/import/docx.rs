//! A Word document's text, by heading.

use std::{
    collections::HashSet,
    io::{Cursor, Read},
};

use roxmltree::{Document, Node};
use zip::ZipArchive;

use super::Collector;

const MAX_PART_MB: u64 = 100;
const DAMAGED: &str = "It is damaged, or is not a Word document.";

pub(super) fn read(file: &[u8], out: &mut Collector) -> Result<(), String> {
    let mut archive = ZipArchive::new(Cursor::new(file)).map_err(|_| DAMAGED)?;
    let mut part = |name: &str| -> Result<String, String> {
        let (mut xml, Ok(entry)) = (String::new(), archive.by_name(name)) else { return Ok(String::new()) };
        match entry.take(MAX_PART_MB << 20).read_to_string(&mut xml).map_err(|_| DAMAGED)? as u64 >> 20 {
            MAX_PART_MB => Err(format!("It unpacks to over {MAX_PART_MB} MB.")),
            _ => Ok(xml),
        }
    };
    let (body, styles, notes) =
        (part("word/document.xml")?, part("word/styles.xml")?, part("word/footnotes.xml")?);
    let heading_styles = Document::parse(&styles).map(|styles| heading_styles(&styles)).unwrap_or_default();
    add_part(&body, &heading_styles, out)?;
    if notes.is_empty() { Ok(()) } else { add_part(&notes, &heading_styles, out) }
}

fn add_part(xml: &str, heading_styles: &HashSet<String>, out: &mut Collector) -> Result<(), String> {
    let part = Document::parse(xml).map_err(|_| DAMAGED)?;
    let (mut heading, mut section) = (String::new(), String::new());
    let mut waiting = vec![part.root()];
    while let Some(node) = waiting.pop() {
        if !matches!(name(node), "p" | "tr") {
            waiting.extend(node.children().rev());
            continue;
        }
        let mut text = String::new();
        write_text(node, &mut text);
        let text = text.trim().trim_end_matches([' ', '|']);
        let style = child(node, "pPr").and_then(|format| attribute(child(format, "pStyle")?, "val"));
        if !text.is_empty()
            && (has_outline_level(node) || style.is_some_and(|style| heading_styles.contains(style)))
        {
            out.add_section(&heading, &std::mem::take(&mut section))?;
            heading = text.into();
            if out.contents.title.is_empty() {
                out.contents.title = text.into();
            }
        } else if !text.is_empty() {
            section.extend([text, "\n"]);
        }
    }
    out.add_section(&heading, &section)
}

/// The ids of styles are translated, but the names of the built-in ones are not.
fn heading_styles(styles: &Document) -> HashSet<String> {
    let is_heading = |style: &Node| {
        let name =
            child(*style, "name").and_then(|name| attribute(name, "val")).unwrap_or_default().to_lowercase();
        name == "title" || name.starts_with("heading ") || has_outline_level(*style)
    };
    let styles = styles.root_element().children().filter(is_heading);
    styles.filter_map(|style| attribute(style, "styleId")).map(String::from).collect()
}

/// Level 9 is body text.
fn has_outline_level(node: Node) -> bool {
    child(node, "pPr")
        .and_then(|format| attribute(child(format, "outlineLvl")?, "val"))
        .is_some_and(|level| level != "9")
}

fn write_text(node: Node, text: &mut String) {
    match name(node) {
        "t" => text.push_str(node.text().unwrap_or_default()),
        "tab" | "br" | "cr" => text.push(' '),
        "noBreakHyphen" => text.push('-'),
        // Formatting, text that tracked changes took out, and the second copy of a text box.
        "pPr" | "del" | "moveFrom" | "Fallback" => {}
        kind => {
            node.children().for_each(|child| write_text(child, text));
            text.push_str(match kind {
                "p" => " ",
                "tc" => "| ",
                _ => "",
            });
        }
    }
}

fn name<'a>(node: Node<'a, '_>) -> &'a str {
    node.tag_name().name()
}

fn child<'a, 'x>(node: Node<'a, 'x>, wanted: &str) -> Option<Node<'a, 'x>> {
    node.children().find(|child| name(*child) == wanted)
}

/// In whichever namespace: Word has two.
fn attribute<'a>(node: Node<'a, '_>, wanted: &str) -> Option<&'a str> {
    node.attributes().find(|attribute| attribute.name() == wanted).map(|attribute| attribute.value())
}
