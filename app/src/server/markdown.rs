//! Markdown to HTML that is safe to put in a page, whoever wrote it.

use aihummer_library::anchor;
use pulldown_cmark::{Alignment, CowStr, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};
use url::Url;

/// Stands for this server while a relative link is resolved.
const HERE: &str = "http://manual.invalid/admin/docs/";

pub enum Place<'a> {
    /// A page of the manual, by its path. Its headings can be linked to, and its relative links lead to others.
    Manual(&'a str),
    /// Part of a page, below a second-level heading.
    Section,
}

/// Raw HTML stays text, pictures become links, and only web and mail links are kept.
pub fn to_html(markdown: &str, place: &Place) -> String {
    let events: Vec<_> =
        Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).collect();
    let top = if matches!(place, Place::Manual(_)) { 1 } else { 2 };
    let mut outline = Vec::new();
    let mut kept_links = Vec::new();
    let safe = events.iter().enumerate().filter_map(|(index, event)| {
        Some(match event.clone() {
            Event::Html(html) | Event::InlineHtml(html) => Event::Text(html),
            Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
            Event::Start(Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. }) => {
                let link = link(link_type, &dest_url, place);
                kept_links.push(link.is_some());
                Event::Start(link?)
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                kept_links.pop()?.then_some(Event::End(TagEnd::Link))?
            }
            // An alignment would be an inline style, which the page's policy forbids.
            Event::Start(Tag::Table(columns)) => {
                Event::Start(Tag::Table(vec![Alignment::None; columns.len()]))
            }
            Event::Start(Tag::Heading { level, .. }) => {
                outline.retain(|outer| *outer < level);
                outline.push(level);
                let id =
                    matches!(place, Place::Manual(_)).then(|| anchor(&heading_text(&events[index..])).into());
                Event::Start(Tag::Heading {
                    level: nested(top + outline.len()),
                    id,
                    classes: vec![],
                    attrs: vec![],
                })
            }
            Event::End(TagEnd::Heading(_)) => Event::End(TagEnd::Heading(nested(top + outline.len()))),
            other => other,
        })
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, safe);
    html
}

fn nested(depth: usize) -> HeadingLevel {
    HeadingLevel::try_from(depth).unwrap_or(HeadingLevel::H6)
}

fn heading_text(events: &[Event]) -> String {
    let inside = events.iter().take_while(|event| !matches!(event, Event::End(TagEnd::Heading(_))));
    inside
        .filter_map(|event| match event {
            Event::Text(text) | Event::Code(text) => Some(&**text),
            _ => None,
        })
        .collect()
}

fn link(kind: LinkType, target: &str, place: &Place) -> Option<Tag<'static>> {
    let url = match (kind, place) {
        (LinkType::Email, _) => Url::parse(&format!("mailto:{target}")),
        (_, Place::Manual(path)) => Url::parse(HERE).and_then(|docs| docs.join(path)?.join(target)),
        (_, Place::Section) => Url::parse(target),
    }
    .ok()
    .filter(|url| matches!(url.scheme(), "http" | "https" | "mailto"))?;
    let target = match url.as_str().strip_prefix(HERE) {
        Some(page) => format!("/admin/docs/{page}"),
        None if url.host_str() == Some("manual.invalid") => return None,
        None => url.into(),
    };
    let empty = || CowStr::Borrowed("");
    Some(Tag::Link { link_type: LinkType::Inline, dest_url: target.into(), title: empty(), id: empty() })
}
