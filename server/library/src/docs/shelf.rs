//! Every page of one source, as it was when read.

use std::sync::Arc;

use aihummer_search::Script;
use percent_encoding::percent_decode_str;

use super::{
    DocsError, DocsHit, DocsPage, DocsStatus, DocsText,
    edition::{Edition, Page, normal_code},
    source::{Listed, Skipped, Source, without_extension},
};

/// How much better than the default language another must fit a query, as a log-likelihood. Identifiers
/// read the same in every translation.
const DEFAULT_LANGUAGE_LEAD: f32 = 3.0;
const MAX_SUGGESTIONS: usize = 3;
const MAX_ANCHORS_NAMED: usize = 30;

pub(super) struct Shelf {
    /// Empty for the manual.
    pub folder: String,
    listing: Vec<Listed>,
    /// By path.
    pages: Vec<Arc<Page>>,
    skipped: Vec<Skipped>,
    editions: Vec<Arc<Edition>>,
}

impl Shelf {
    /// Reads only the files that have changed since `last`.
    pub fn load(folder: String, last: Option<Arc<Self>>) -> Result<Arc<Self>, DocsError> {
        let unreadable = |error: std::io::Error| DocsError::Folder(error.to_string());
        let source = Source::open(&folder).map_err(unreadable)?;
        let (listing, mut skipped) = source.list().map_err(unreadable)?;
        if let Some(unchanged) = last.as_ref().filter(|last| last.listing == listing) {
            return Ok(unchanged.clone());
        }
        let mut pages = Vec::new();
        for file in &listing {
            let kept = last.as_ref().filter(|last| last.listing.binary_search(file).is_ok());
            let kept = kept.and_then(|last| last.page_at(&file.path)).cloned();
            match kept
                .map_or_else(|| source.read(file).map(|text| Arc::new(Page::parse(&file.path, &text))), Ok)
            {
                Ok(page) => pages.push(page),
                Err(error) => skipped.push((file.path.clone(), error.to_string())),
            }
        }
        for (path, cause) in &skipped {
            tracing::warn!(?path, "left out of the documentation: {cause}");
        }
        let editions = Edition::all(&pages, last.as_ref().map_or(&[], |last| &last.editions))?;
        Ok(Arc::new(Self { folder, listing, pages, skipped, editions }))
    }

    pub fn largest_index(&self) -> usize {
        self.editions.iter().map(|edition| edition.index.passage_count()).max().unwrap_or(0)
    }

    pub fn status(&self) -> DocsStatus {
        let skipped = self.skipped.iter().map(|(path, cause)| format!("{path} ({cause})")).collect();
        DocsStatus { pages: self.pages.len(), languages: self.languages(), skipped }
    }

    pub fn pages(&self, lang: Option<&str>) -> Result<Vec<DocsPage>, DocsError> {
        let pages = self.edition(lang)?.unwrap_or(&self.editions[0]).pages.iter();
        Ok(pages
            .map(|page| DocsPage { path: page.path.clone(), title: page.document.title.clone() })
            .collect())
    }

    pub fn search(&self, query: &str, lang: Option<&str>, limit: usize) -> Result<Vec<DocsHit>, DocsError> {
        if let Some(edition) = self.edition(lang)? {
            return Ok(edition.search(query, limit)?);
        }
        for edition in self.editions_for(query) {
            let hits = edition.search(query, limit)?;
            if !hits.is_empty() {
                return Ok(hits);
            }
        }
        Ok(Vec::new())
    }

    /// The edition that `lang` names, or else the likeliest for the query.
    pub fn edition_for(&self, query: &str, lang: Option<&str>) -> Result<Arc<Edition>, DocsError> {
        Ok(self.edition(lang)?.unwrap_or_else(|| self.editions_for(query)[0]).clone())
    }

    /// Every edition, the likeliest language of the query first.
    fn editions_for(&self, query: &str) -> Vec<&Arc<Edition>> {
        let script = Script::of_query(query);
        let (mut likely, others): (Vec<_>, Vec<_>) =
            self.editions.iter().partition(|edition| edition.script == script);
        if likely.len() > 1 {
            likely.sort_by_cached_key(|edition| {
                let lead = if edition.lang == self.editions[0].lang { DEFAULT_LANGUAGE_LEAD } else { 0.0 };
                (-100.0 * (edition.index.familiarity(query) + lead)) as i64
            });
        }
        [likely, others].concat()
    }

    fn languages(&self) -> Vec<String> {
        self.editions.iter().map(|edition| edition.lang.clone()).filter(|lang| !lang.is_empty()).collect()
    }

    /// `ru-RU` finds `ru`, and `zh` finds `zh-cn`.
    fn edition(&self, lang: Option<&str>) -> Result<Option<&Arc<Edition>>, DocsError> {
        let Some(lang) = lang.map(normal_code).filter(|lang| !lang.is_empty()) else { return Ok(None) };
        let exact = self.editions.iter().find(|edition| edition.lang == lang || edition.lang.is_empty());
        let related =
            || self.editions.iter().find(|edition| edition.lang.split('-').next() == lang.split('-').next());
        exact.or_else(related).map(Some).ok_or_else(|| {
            let (asked, known) = (lang.chars().take(20).collect::<String>(), self.languages().join(", "));
            DocsError::Invalid(format!("The documentation has no language {asked:?}. It has: {known}."))
        })
    }

    pub fn read(&self, address: &str) -> Result<DocsText, DocsError> {
        let address = address.trim();
        // A file's name may itself have a `#`, as `c#.md` does.
        let (path, anchor) = match self.find(address) {
            Some(_) => (address, ""),
            None => address.rsplit_once('#').unwrap_or((address, "")),
        };
        let page = self.find(path).ok_or_else(|| self.explain_missing(path))?;
        let text = if anchor.is_empty() { &page.body } else { section(page, anchor)? };
        Ok(DocsText { path: page.path.clone(), title: page.document.title.clone(), text: text.into() })
    }

    fn page_at(&self, path: &str) -> Option<&Arc<Page>> {
        self.pages.binary_search_by(|page| page.path.as_str().cmp(path)).ok().map(|at| &self.pages[at])
    }

    /// Takes a path as links write it, too: with no extension or language, in any letter case.
    fn find(&self, path: &str) -> Option<&Arc<Page>> {
        self.page_at(path).or_else(|| {
            let wanted = loose(path);
            let by_name = || self.editions[0].pages.iter().find(|page| page.name().to_lowercase() == wanted);
            self.pages
                .iter()
                .find(|page| without_extension(&page.path).to_lowercase() == wanted)
                .or_else(by_name)
        })
    }

    fn explain_missing(&self, path: &str) -> DocsError {
        if let Some((_, cause)) = self.skipped.iter().find(|(skipped, _)| skipped == path) {
            return DocsError::Unreadable(format!("{path:?} is left out of the documentation: {cause}."));
        }
        let wanted = loose(path);
        let file_name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
        let mut near: Vec<(f64, &str)> = (self.pages.iter())
            .map(|page| {
                let known = without_extension(&page.path).to_lowercase();
                let by_name = likeness(&file_name(&wanted), &file_name(&known));
                (by_name + likeness(&wanted, &known) / 2.0, page.path.as_str())
            })
            .filter(|(likeness, _)| *likeness >= 0.75)
            .collect();
        near.sort_by(|a, b| b.0.total_cmp(&a.0));
        let near: Vec<_> = near.iter().take(MAX_SUGGESTIONS).map(|(_, path)| *path).collect();
        DocsError::NotFound(match near.is_empty() {
            true => format!("There is no page {path:?}. Search to find a page's path."),
            false => format!("There is no page {path:?}. Did you mean {}?", near.join(" or ")),
        })
    }
}

fn loose(path: &str) -> String {
    let path = percent_decode_str(path).decode_utf8_lossy().replace('\\', "/");
    without_extension(path.trim_start_matches("./").trim_matches('/')).to_lowercase()
}

/// From 0 to 1. Shared letter pairs see a moved word, and edit distance sees a slip in a short one.
fn likeness(a: &str, b: &str) -> f64 {
    if a.len() > 4 * b.len() {
        return 0.0;
    }
    strsim::sorensen_dice(a, b).max(strsim::normalized_damerau_levenshtein(a, b))
}

fn section<'a>(page: &'a Page, anchor: &str) -> Result<&'a str, DocsError> {
    let slug = crate::anchor(&percent_decode_str(anchor).decode_utf8_lossy());
    let with = |wanted: &str| page.sections.iter().find(|section| section.anchor == wanted);
    let found = with(anchor).or_else(|| with(&slug)).ok_or_else(|| {
        let known: Vec<_> =
            page.sections.iter().take(MAX_ANCHORS_NAMED).map(|known| known.anchor.as_str()).collect();
        let choice =
            if known.is_empty() { String::new() } else { format!(", or use one of: {}", known.join(", ")) };
        DocsError::NotFound(format!("{} has no section {anchor:?}. Leave the anchor out{choice}.", page.path))
    })?;
    Ok(page.body[found.bytes.clone()].trim_end())
}
