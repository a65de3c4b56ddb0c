//! Markdown to passages.

mod dialects;
mod front_matter;

use std::{collections::HashMap, ops::Range};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::{Document, Passage};

/// A longer section is split between blocks, so that a passage stays about one thing.
const PASSAGE_CHARS: usize = 2000;
/// A heading is repeated in each of its passages and in every hit.
const MAX_HEADING_CHARS: usize = 200;
/// A context is repeated in every passage below it.
const MAX_CONTEXT_CHARS: usize = 200;

const OPTIONS: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_FOOTNOTES)
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS)
    .union(Options::ENABLE_GFM);

pub struct Parsed {
    pub document: Document,
    /// The Markdown without its front matter, with `\n` for line ends.
    pub body: String,
    pub sections: Vec<Section>,
}

pub struct Section {
    pub anchor: String,
    /// Its part of the body, subsections included.
    pub bytes: Range<usize>,
    pub level: usize,
    heading: String,
}

/// The anchor of a heading, given its text without markup: the `{#id}` that ends it, or else the slug
/// that GitHub would make. Within a page, repeats get `-1`, `-2` and so on.
pub fn anchor(heading: &str) -> String {
    match split_id(heading) {
        (_, Some(id)) => id.into(),
        (text, None) => (text.to_lowercase().chars())
            .filter(|letter| letter.is_alphanumeric() || matches!(letter, ' ' | '-' | '_'))
            .map(|letter| if letter == ' ' { '-' } else { letter })
            .collect(),
    }
}

/// The parser's own option for this would also take the `{id}` from `GET /items/{id}`.
fn split_id(heading: &str) -> (&str, Option<&str>) {
    let heading = heading.trim();
    let split =
        heading.strip_suffix('}').and_then(|rest| rest.rsplit_once('{')).and_then(|(text, attributes)| {
            let id = attributes.trim_start_matches(':').split_whitespace().next()?.strip_prefix('#')?;
            Some((text.trim_end(), Some(id)))
        });
    split.unwrap_or((heading, None))
}

/// `name` is the file's path without its extension: its words are searched, and it is the title of a
/// page that has none.
pub fn parse(source: &str, name: &str) -> Parsed {
    let source = source.trim_start_matches('\u{FEFF}').replace("\r\n", "\n").replace('\r', "\n");
    let (front, body) = front_matter::split(&source);
    let mut reader = Reader { title: front.title, ..Reader::default() };
    reader.push(&front.description);
    reader.end_block();
    for (event, bytes) in Parser::new_ext(&dialects::to_common_mark(body), OPTIONS).into_offset_iter() {
        reader.read(event, bytes.start, body.len());
    }
    reader.end_passage();

    let file_name = name.rsplit('/').next().unwrap_or(name);
    let title = reader.title.unwrap_or_else(|| file_name.into());
    let title: String = title.chars().take(MAX_HEADING_CHARS).collect();
    let mut passages = reader.passages;
    if passages.is_empty() {
        passages.push(Passage::default());
    }
    for passage in passages.iter_mut().filter(|passage| passage.heading.is_empty()) {
        passage.heading.clone_from(&title);
    }
    let document = Document { title, keywords: format!("{name} {}", front.keywords), passages };
    Parsed { document, body: body.into(), sections: reader.sections }
}

#[derive(Default)]
struct Reader {
    title: Option<String>,
    passages: Vec<Passage>,
    sections: Vec<Section>,
    /// The sections that have not ended yet, outermost first.
    open: Vec<usize>,
    anchor_uses: HashMap<String, usize>,
    passage: Passage,
    passage_chars: usize,
    /// Whether `passage` only carries on a section that was split.
    continues: bool,
    html: String,
}

impl Reader {
    fn read(&mut self, event: Event, start: usize, body_end: usize) {
        match event {
            Event::Start(Tag::Heading { .. }) => self.end_passage(),
            Event::End(TagEnd::Heading(level)) => self.begin_section(level as usize, start..body_end),
            Event::Text(text) | Event::Code(text) => self.push(&text),
            Event::Html(html) => self.html.push_str(&html),
            Event::InlineHtml(html) if html.starts_with("<br") => self.push(" "),
            Event::End(TagEnd::HtmlBlock) => {
                let text = dialects::text_of_html(&std::mem::take(&mut self.html));
                self.push(&text);
                self.end_block();
            }
            Event::SoftBreak | Event::HardBreak | Event::Start(Tag::List(_) | Tag::CodeBlock(_)) => {
                self.push(" ")
            }
            Event::End(TagEnd::TableCell) => self.push(" | "),
            Event::End(
                TagEnd::Paragraph | TagEnd::Item | TagEnd::CodeBlock | TagEnd::TableHead | TagEnd::TableRow,
            ) => {
                self.end_block();
            }
            _ => {}
        }
    }

    /// Runs of white space become one space.
    fn push(&mut self, text: &str) {
        for letter in text.chars() {
            // One endless block must not make every search that meets it slow.
            if self.passage_chars >= PASSAGE_CHARS * if letter.is_alphanumeric() { 3 } else { 2 } {
                self.end_passage();
            }
            let passage = &mut self.passage.text;
            if !letter.is_whitespace() {
                passage.push(letter);
                self.passage_chars += 1;
            } else if !passage.is_empty() && !passage.ends_with([' ', '\n']) {
                passage.push(' ');
            }
        }
    }

    fn end_block(&mut self) {
        let text = &mut self.passage.text;
        text.truncate(text.trim_end_matches([' ', '|', '\n']).len());
        if self.passage_chars >= PASSAGE_CHARS {
            self.end_passage();
        } else if !text.is_empty() {
            text.push('\n');
        }
    }

    fn end_passage(&mut self) {
        let text = std::mem::take(&mut self.passage.text).trim_end().to_owned();
        if !text.is_empty() || !(self.continues || self.passage.heading.is_empty()) {
            self.passages.push(Passage { text, ..self.passage.clone() });
        }
        self.passage_chars = 0;
        self.continues = true;
    }

    fn context_of(&self, heading: &str) -> String {
        let title = self.title.as_deref().unwrap_or_default();
        let open = self.open.iter().map(|open| self.sections[*open].heading.as_str());
        let above = std::iter::once(title).chain(open.filter(|above| *above != title));
        let lines = above.filter(|above| *above != heading).flat_map(|above| above.chars().chain(['\n']));
        lines.take(MAX_CONTEXT_CHARS).collect()
    }

    /// The text read since the last passage is the heading.
    fn begin_section(&mut self, level: usize, bytes: Range<usize>) {
        let written = std::mem::take(&mut self.passage.text);
        let heading: String = split_id(&written).0.chars().take(MAX_HEADING_CHARS).collect();
        let mut anchor: String = anchor(&written).chars().take(MAX_HEADING_CHARS).collect();
        let uses = self.anchor_uses.entry(anchor.clone()).or_default();
        if *uses > 0 {
            anchor = format!("{anchor}-{uses}");
        }
        *uses += 1;
        if level == 1 && self.title.is_none() && !heading.is_empty() {
            self.title = Some(heading.clone());
        }
        while let Some(ended) = self.open.pop_if(|open| self.sections[*open].level >= level) {
            self.sections[ended].bytes.end = bytes.start;
        }
        let context = self.context_of(&heading);
        self.open.push(self.sections.len());
        self.sections.push(Section { anchor: anchor.clone(), bytes, level, heading: heading.clone() });
        self.passage = Passage { heading, anchor, context, text: String::new() };
        self.passage_chars = 0;
        self.continues = false;
    }
}
