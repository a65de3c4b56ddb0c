//! Pages and their languages. An edition is what a reader of one language sees: the pages written in
//! it, and those that have no translation into it.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use aihummer_search::{
    Document, Index, IndexError, Match, Script,
    markdown::{self, Section},
};

use super::{DocsHit, source::without_extension};

const DEFAULT_LANGUAGE: &str = "en";

/// With no other language beside it, such a folder is more likely a department's or a country's.
const DOUBTFUL: [&str; 3] = ["id", "it", "uk"];
const LANGUAGES: &str = "ar az be bg bn cs da de el en es fa fi fr he hi hu hy id it ja ka kk ko nb nl no pl pt ro ru sk sr sv th tr uk uz vi zh";

pub(super) struct Page {
    pub path: String,
    pub document: Arc<Document>,
    pub body: String,
    pub sections: Vec<Section>,
    /// Its language folder or, outside any, a guess from its letters.
    lang: String,
    script: Script,
}

impl Page {
    pub fn parse(path: &str, source: &str) -> Self {
        let parsed = markdown::parse(source, name_of(path));
        let script =
            Script::of(parsed.document.passages.iter().flat_map(|passage| passage.text.chars()).take(2000));
        let lang = language_folder(path).map(|(lang, _)| normal_code(lang)).unwrap_or_else(|| match script {
            Script::Cyrillic => "ru".into(),
            Script::Unspaced => "zh".into(),
            Script::Latin | Script::Other => DEFAULT_LANGUAGE.into(),
        });
        let (document, body, sections) = (Arc::new(parsed.document), parsed.body, parsed.sections);
        Self { path: path.into(), document, body, sections, lang, script }
    }

    /// What it shares with its translations.
    pub fn name(&self) -> &str {
        name_of(&self.path)
    }

    pub fn is_in_default_language(&self) -> bool {
        self.lang == DEFAULT_LANGUAGE
    }
}

fn name_of(path: &str) -> &str {
    without_extension(language_folder(path).map_or(path, |(_, rest)| rest))
}

fn language_folder(path: &str) -> Option<(&str, &str)> {
    path.split_once('/').filter(|(folder, _)| {
        let (base, region) = folder.split_once(['-', '_']).unwrap_or((folder, "us"));
        let is_region =
            region.len() == 2 || ["hans", "hant"].iter().any(|script| script.eq_ignore_ascii_case(region));
        is_region && LANGUAGES.split(' ').any(|code| code.eq_ignore_ascii_case(base))
    })
}

pub(super) fn normal_code(lang: &str) -> String {
    lang.trim().to_lowercase().replace('_', "-")
}

pub(super) struct Edition {
    /// Empty when there are no language folders.
    pub lang: String,
    pub script: Script,
    pub pages: Vec<Arc<Page>>,
    pub index: Index,
}

impl Edition {
    /// At least one, with the default first.
    pub fn all(pages: &[Arc<Page>], last: &[Arc<Self>]) -> Result<Vec<Arc<Self>>, IndexError> {
        let folders: HashSet<_> =
            pages.iter().filter_map(|page| Some(language_folder(&page.path)?.0)).collect();
        if folders.iter().all(|folder| DOUBTFUL.contains(&folder.to_lowercase().as_str())) {
            return Ok(vec![Self::index("", pages.to_vec(), last)?]);
        }
        let languages: BTreeSet<_> =
            pages.iter().map(|page| (!page.is_in_default_language(), &page.lang)).collect();
        languages.into_iter().map(|(_, lang)| Self::index(lang, Self::select(lang, pages), last)).collect()
    }

    fn select(lang: &str, pages: &[Arc<Page>]) -> Vec<Arc<Page>> {
        let mut by_preference: Vec<_> = pages.iter().collect();
        by_preference.sort_by_key(|page| (page.lang != lang, !page.is_in_default_language()));
        let mut names = HashSet::new();
        by_preference.retain(|page| names.insert(page.name()) || page.lang == lang);
        by_preference.sort_by_key(|page| &page.path);
        by_preference.into_iter().cloned().collect()
    }

    /// Keeps the last index if none of its pages has changed.
    fn index(lang: &str, pages: Vec<Arc<Page>>, last: &[Arc<Self>]) -> Result<Arc<Self>, IndexError> {
        let same_pages =
            |edition: &Self| edition.pages.iter().map(Arc::as_ptr).eq(pages.iter().map(Arc::as_ptr));
        if let Some(unchanged) = last.iter().find(|edition| edition.lang == lang && same_pages(edition)) {
            return Ok(unchanged.clone());
        }
        let own_pages =
            |script: &Script| pages.iter().filter(|page| page.lang == lang && page.script == *script).count();
        let scripts = [Script::Other, Script::Unspaced, Script::Cyrillic, Script::Latin];
        let script = scripts.into_iter().max_by_key(own_pages).unwrap_or(Script::Latin);
        let index = Index::build(pages.iter().map(|page| page.document.clone()).collect(), lang)?;
        Ok(Arc::new(Self { lang: lang.into(), script, pages, index }))
    }

    pub fn search(&self, query: &str, limit: usize) -> Result<Vec<DocsHit>, IndexError> {
        Ok(self.index.search(query, limit)?.into_iter().map(|found| self.hit(found)).collect())
    }

    pub fn hit(&self, found: Match) -> DocsHit {
        let page = &self.pages[found.document];
        let passage = &page.document.passages[found.passage];
        DocsHit {
            path: page.path.clone(),
            title: page.document.title.clone(),
            heading: passage.heading.clone(),
            anchor: passage.anchor.clone(),
            snippet: found.snippet,
        }
    }
}
