//! Files for the knowledge base. They are parsed in the same worker processes as fetched documents.

mod docx;
mod tables;

use std::collections::HashMap;

use aihummer_library::{Added, Contents, Knowledge};
use aihummer_model::{AdminError, MAX_DOCUMENT_MB, document_too_large};
use aihummer_runtime::{Actor, Runtime};
use aihummer_search::{Passage, markdown, split};
use serde::{Deserialize, Serialize};

use super::{
    MAX_TITLE_CHARS,
    extract::{Job, extract, pdf},
    worker::{Task, Workers},
};
use crate::web::excerpt;

const MAX_TEXT_MB: usize = 32;
const MAX_PASSAGES: usize = 200_000;
/// How a Word or Excel file starts if it is encrypted, or of the formats before 2007.
const COMPOUND_FILE: [u8; 4] = [0xD0, 0xCF, 0x11, 0xE0];

#[derive(Default)]
pub struct Importer(Workers);

impl Importer {
    pub const MAX_BYTES: usize = (MAX_DOCUMENT_MB as usize) << 20;

    /// Whether a file of this name can be added, or why not.
    pub fn accepts(name: &str) -> Result<(), AdminError> {
        FileKind::of(name).map(drop)
    }

    /// A file that cannot be read gives `Invalid`, with the cause, and changes nothing.
    pub async fn add(
        &self,
        runtime: &Runtime,
        by: &Actor,
        name: &str,
        file: &[u8],
    ) -> Result<Added, AdminError> {
        let task = Task::File(FileKind::of(name)?);
        if file.len() > Self::MAX_BYTES {
            return Err(unreadable(document_too_large()));
        }
        let answer =
            self.0.perform(&task, file).await.map_err(|error| AdminError::Unavailable(error.to_string()))?;
        Knowledge::add(runtime, by, name, file.len(), answer.map_err(unreadable)?).await
    }
}

fn unreadable(cause: impl Into<String>) -> AdminError {
    AdminError::invalid("file", cause)
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum FileKind {
    Markdown,
    Text,
    Html,
    Pdf,
    Docx,
    Csv,
    Xlsx,
}

impl FileKind {
    fn of(name: &str) -> Result<Self, AdminError> {
        Ok(match name.rsplit_once('.').unwrap_or_default().1.to_ascii_lowercase().as_str() {
            "md" | "markdown" | "mdx" => Self::Markdown,
            "txt" => Self::Text,
            "html" | "htm" => Self::Html,
            "pdf" => Self::Pdf,
            "docx" => Self::Docx,
            "csv" | "tsv" => Self::Csv,
            "xlsx" => Self::Xlsx,
            _ => {
                return Err(unreadable(
                    "Only .md, .txt, .html, .pdf, .docx, .csv and .xlsx files can be read.",
                ));
            }
        })
    }

    pub(super) fn read(self, file: &[u8]) -> Result<Contents, String> {
        let mut out = Collector::default();
        match self {
            Self::Docx | Self::Xlsx if file.starts_with(&COMPOUND_FILE) => {
                return Err("It needs a password, or has an old format. Save it again without one.".into());
            }
            Self::Markdown => out.add_markdown(&decode(file)?)?,
            Self::Text => out.add("", "", &decode(file)?)?,
            Self::Html => {
                let content_type = Some("text/html".into());
                let page =
                    extract(&Job { content_type, url: "http://localhost/".into(), ..Job::default() }, file)?;
                out.add_markdown(&page.text)?;
                out.contents = Contents { title: page.title, warning: page.warning, ..out.contents };
            }
            Self::Pdf => {
                let pdf::Pdf { title, pages, warning } = pdf::read(file)?;
                pages.iter().try_for_each(|(number, text)| out.add("", &format!("page {number}"), text))?;
                out.contents = Contents { title, warning, ..out.contents };
            }
            Self::Docx => docx::read(file, &mut out)?,
            Self::Csv => tables::read_csv(&decode(file)?, &mut out)?,
            Self::Xlsx => tables::read_xlsx(file, &mut out)?,
        }
        let contents = out.contents;
        match contents.passages.is_empty() {
            true => Err(contents.warning.unwrap_or_else(|| "It has no text.".into())),
            false => Ok(Contents { title: excerpt(&contents.title, MAX_TITLE_CHARS), ..contents }),
        }
    }
}

fn decode(file: &[u8]) -> Result<String, String> {
    match encoding_rs::UTF_8.decode(file) {
        (text, _, false) if !text.contains('\0') => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
        _ => Err("It is not UTF-8 text. Save it again with the encoding UTF-8.".into()),
    }
}

/// Gathers passages, up to the limits.
#[derive(Default)]
struct Collector {
    contents: Contents,
    bytes: usize,
    /// The levels and headings of the open sections, outermost first.
    trail: Vec<(usize, String)>,
}

/// The level of text that comes before any heading: every heading ends it.
const PREFACE: usize = usize::MAX;

impl Collector {
    fn add(&mut self, heading: &str, place: &str, text: &str) -> Result<(), String> {
        for text in split(text) {
            let heading = excerpt(heading, MAX_TITLE_CHARS);
            self.bytes += heading.len() + text.len();
            if self.bytes > MAX_TEXT_MB << 20 || self.contents.passages.len() == MAX_PASSAGES {
                return Err(format!(
                    "It has over {MAX_TEXT_MB} MB of text or {MAX_PASSAGES} passages. Split it."
                ));
            }
            self.contents.passages.push(Passage {
                heading,
                anchor: place.into(),
                text: text.into(),
                ..Passage::default()
            });
        }
        Ok(())
    }

    /// Under all its headings, as "Install" alone does not tell one system's section from another's.
    /// A heading with nothing under it is text itself, unless it is the title, which every passage has.
    fn add_section(&mut self, level: usize, heading: &str, text: &str) -> Result<(), String> {
        self.trail.retain(|(open, _)| *open < level);
        self.trail.push((level, excerpt(heading, MAX_TITLE_CHARS)));
        let is_bare = text.is_empty() && heading != self.contents.title;
        let mut headings: Vec<_> = self.trail.iter().map(|(_, heading)| heading.as_str()).collect();
        headings.truncate(headings.len() - usize::from(is_bare));
        let has_title_to_spare = headings.len() > 1 && headings[0] == self.contents.title;
        let trail = headings[usize::from(has_title_to_spare)..].join(" > ");
        self.add(&trail, "", if is_bare { heading } else { text })
    }

    fn add_markdown(&mut self, source: &str) -> Result<(), String> {
        let markdown::Parsed { document, sections, .. } = markdown::parse(source, "");
        let levels: HashMap<_, _> = sections.iter().map(|section| (&section.anchor, section.level)).collect();
        self.contents.title = document.title;
        document.passages.iter().try_for_each(|passage| {
            let level = levels.get(&passage.anchor).copied().unwrap_or(PREFACE);
            self.add_section(level, &passage.heading, &passage.text)
        })
    }
}
