//! The text of a PDF, page by page.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pdf_extract::{Document, PlainTextOutput};

use super::{Extracted, tidy::squeeze};

/// Typesetters use them, and a word that holds one matches no search.
const LIGATURES: [(char, &str); 5] = [('ﬀ', "ff"), ('ﬁ', "fi"), ('ﬂ', "fl"), ('ﬃ', "ffi"), ('ﬄ', "ffl")];

pub(in crate::web_fetch) struct Pdf {
    pub title: String,
    /// Those that have text, with their numbers.
    pub pages: Vec<(u32, String)>,
    pub warning: Option<String>,
}

pub(super) fn extract(bytes: &[u8]) -> Result<Extracted, String> {
    let Pdf { title, pages, warning } = read(bytes)?;
    let pages: Vec<_> = pages.iter().map(|(number, text)| format!("[Page {number}]\n\n{text}")).collect();
    Ok(Extracted { title, text: pages.join("\n\n"), scope: None, warning })
}

pub(in crate::web_fetch) fn read(bytes: &[u8]) -> Result<Pdf, String> {
    // It opens a file that is encrypted with the empty password, as viewers do.
    let document = Document::load_mem(bytes).map_err(|_| "The PDF is damaged.")?;
    if document.trailer.has(b"Encrypt") {
        return Err("The PDF needs a password.".into());
    }
    let numbers = document.get_pages().into_keys();
    let pages: Vec<_> = numbers.map(|number| (number, page_text(&document, number))).collect();
    let unread = pages.iter().filter(|(_, text)| text.is_none()).count();
    if unread == pages.len() {
        return Err("No page of the PDF could be read.".into());
    }

    let total = pages.len();
    let pages: Vec<_> = pages
        .into_iter()
        .filter_map(|(number, text)| Some((number, text.filter(|text| !text.is_empty())?)))
        .collect();
    let warning = match (unread, pages.is_empty()) {
        (1.., _) => Some(format!("{unread} of the PDF's {total} pages could not be read.")),
        (0, true) => Some("The PDF has no text: its pages may be scanned pictures.".into()),
        (0, false) => None,
    };
    Ok(Pdf { title: title(&document).unwrap_or_default(), pages, warning })
}

/// The library panics at a font that it does not know, which should cost only that page.
fn page_text(document: &Document, number: u32) -> Option<String> {
    let mut text = String::new();
    let read = || pdf_extract::output_doc_page(document, &mut PlainTextOutput::new(&mut text), number);
    catch_unwind(AssertUnwindSafe(read)).ok()?.ok()?;
    Some(LIGATURES.iter().fold(squeeze(&text), |text, (ligature, letters)| text.replace(*ligature, letters)))
}

fn title(document: &Document) -> Option<String> {
    let info = document.trailer.get_deref(b"Info", document).ok()?.as_dict().ok()?;
    pdf_extract::decode_text_string(info.get_deref(b"Title", document).ok()?).ok()
}
