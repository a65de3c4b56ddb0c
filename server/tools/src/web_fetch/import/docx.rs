//! A Word document's text, by heading.

use std::{
    collections::HashMap,
    io::{Cursor, Read},
};

use roxmltree::{Document, Node};
use zip::ZipArchive;

use super::{Collector, PREFACE};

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

fn add_part(xml: &str, heading_styles: &HashMap<String, usize>, out: &mut Collector) -> Result<(), String> {
    let part = Document::parse(xml).map_err(|_| DAMAGED)?;
    let (mut level, mut heading, mut section) = (PREFACE, String::new(), String::new());
    // Footnotes are a part of their own, under none of the body's headings.
    out.trail.clear();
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
            && let Some(new_level) = outline_level(node).or_else(|| heading_styles.get(style?).copied())
        {
            out.add_section(level, &heading, &std::mem::take(&mut section))?;
            (level, heading) = (new_level, text.into());
            if out.contents.title.is_empty() {
                out.contents.title = text.into();
            }
        } else if !text.is_empty() {
            section.extend([text, "\n"]);
        }
    }
    out.add_section(level, &heading, &section)
}

/// The ids of styles are translated, but the names of the built-in ones are not.
fn heading_styles(styles: &Document) -> HashMap<String, usize> {
    let level = |style: Node| {
        let name =
            child(style, "name").and_then(|name| attribute(name, "val")).unwrap_or_default().to_lowercase();
        let numbered = name.strip_prefix("heading ").and_then(|number| number.parse().ok());
        numbered
            .filter(|level| *level <= 9)
            .or((name == "title").then_some(0))
            .or_else(|| outline_level(style))
    };
    let styles = styles.root_element().children();
    styles.filter_map(|style| Some((attribute(style, "styleId")?.into(), level(style)?))).collect()
}

/// Word counts these from 0, and 9 is body text.
fn outline_level(node: Node) -> Option<usize> {
    let level: usize = attribute(child(child(node, "pPr")?, "outlineLvl")?, "val")?.parse().ok()?;
    (level < 9).then(|| level + 1)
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
