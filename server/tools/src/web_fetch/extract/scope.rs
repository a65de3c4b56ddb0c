//! Which part of a page to keep. Readability finds an article well, but from an index, a reference or a
//! thread it keeps one piece and drops the rest. Losing content is worse than keeping a menu, so its answer
//! is taken only for a page that says it is an article and gives no sign of being anything else.

use std::sync::LazyLock;

use dom_query::{Document, Matcher, NodeId, NodeRef};
use dom_smoothie::{Config, Readability};
use serde::{Deserialize, Serialize};

use super::{losses, tidy::matcher};

const ARTICLE_TYPES: [&str; 2] = ["Article", "BlogPosting"];
const OTHER_TYPES: [&str; 5] =
    ["DiscussionForumPosting", "QAPage", "CollectionPage", "SearchResultsPage", "APIReference"];

/// If less is left without the menus, and less than they hold, the menus were the content.
const MIN_MAIN_CHARS: usize = 100;

static INVISIBLE: LazyLock<Matcher> = LazyLock::new(|| {
    matcher(
        "script, style, template, svg, iframe, object, audio, video, canvas, select, datalist, dialog:not([open]), \
         [hidden]:not([hidden=until-found], [role=tabpanel], body, main)",
    )
});
static MAIN: LazyLock<Matcher> = LazyLock::new(|| matcher("main, [role=main]"));
static CHROME: LazyLock<Matcher> = LazyLock::new(|| {
    matcher(
        "nav, header, footer, aside, [role=navigation], [role=banner], [role=contentinfo], [role=complementary], \
         #header, #footer, .footer, #nav, .nav, .navbar, #sidebar, .sidebar, .breadcrumbs, .cookie-banner, .advertisement",
    )
});
static PICTURES: LazyLock<Matcher> = LazyLock::new(|| {
    matcher("img:not(td img), figure:has(img) figcaption, [class*=caption i]:not(caption, table, td, th)")
});
static NOT_A_CAPTION: LazyLock<Matcher> = LazyLock::new(|| matcher("table, pre, p + p"));
static SECTION: LazyLock<Matcher> = LazyLock::new(|| matcher("article, section, li, td"));
static DECLARATIONS: LazyLock<Matcher> = LazyLock::new(|| {
    matcher(
        r#"meta[property="og:type"], meta[name="og:type"], script[type="application/ld+json"], [itemtype]"#,
    )
});

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::web_fetch) enum Scope {
    Article,
    /// The page without its menus and footers.
    Main,
    Page,
}

pub(super) struct Content {
    pub title: String,
    pub scope: Scope,
    pub document: Document,
    pub root: NodeId,
}

pub(super) fn choose(page: Document, is_whole_wanted: bool) -> Content {
    if !is_whole_wanted
        && says_it_is_an_article(&page)
        && let Some(article) = article(&page)
    {
        return article;
    }
    let title = page.select_single("title:not(svg *)").text();
    let title = if title.trim().is_empty() { page.select_single("h1").text() } else { title };
    page.select_matcher(&INVISIBLE).remove();
    let body = page.body().unwrap_or(page.root());
    let main = if is_whole_wanted { None } else { main_part(&body) };
    let (scope, root) = main.map_or((Scope::Page, body.id), |main| (Scope::Main, main));
    Content { title: title.into(), scope, root, document: page }
}

/// By Open Graph, JSON-LD or microdata.
fn says_it_is_an_article(page: &Document) -> bool {
    let mut is_article = false;
    for node in page.select_matcher(&DECLARATIONS).nodes() {
        let said = node.attr("itemtype").or(node.attr("content")).unwrap_or_else(|| node.text());
        let names = |kind: &&str| said.ends_with(kind) || said.contains(&format!("{kind}\""));
        if OTHER_TYPES.iter().any(names) {
            return false;
        }
        is_article |= said.trim().eq_ignore_ascii_case("article") || ARTICLE_TYPES.iter().any(names);
    }
    is_article
}

fn article(page: &Document) -> Option<Content> {
    // Classes tell a code block's language.
    let config = Config { keep_classes: true, ..Config::default() };
    let mut reader = Readability::with_document(page.clone(), None, Some(config)).ok()?;
    let title = reader.parse().ok()?.title;
    let document = reader.doc;
    document.select_matcher(&INVISIBLE).remove();
    let root = *document.select_single("#readability-page-1").nodes().first()?;
    let root = losses::are_small(&page.body()?, &root).then_some(root.id)?;
    document.select("nav").remove();
    drop_pictures(&document);
    Some(Content { title, scope: Scope::Article, document, root })
}

/// An article's pictures are not passed on, and their captions would only break into its text.
fn drop_pictures(article: &Document) {
    let holds_only_words = |node: &&NodeRef| !node.descendants_it().any(|part| part.is_match(&NOT_A_CAPTION));
    for node in article.select_matcher(&PICTURES).nodes().iter().filter(holds_only_words) {
        node.remove_from_parent();
    }
}

/// The page's `main`, or else its body with the menus and footers taken out.
fn main_part(body: &NodeRef) -> Option<NodeId> {
    let mains: Vec<NodeRef> = outermost(body, &MAIN, None);
    if let [main] = mains[..]
        && main.normalized_char_count() >= MIN_MAIN_CHARS
    {
        return Some(main.id);
    }
    let chrome = outermost(body, &CHROME, Some(&SECTION));
    let chrome_chars: usize = chrome.iter().map(NodeRef::normalized_char_count).sum();
    if body.normalized_char_count().saturating_sub(chrome_chars) < MIN_MAIN_CHARS.min(chrome_chars) {
        return None;
    }
    // A header that holds the page's heading, or a never-closed one that holds the page, stays.
    for part in chrome.iter().filter(|part| !part.descendants_it().any(|node| node.has_name("h1"))) {
        part.remove_from_parent();
    }
    Some(body.id)
}

fn outermost<'a>(root: &NodeRef<'a>, wanted: &Matcher, not_within: Option<&Matcher>) -> Vec<NodeRef<'a>> {
    let (mut found, mut pending) = (Vec::new(), root.element_children());
    while let Some(element) = pending.pop() {
        if element.is_match(wanted) {
            found.push(element);
        } else if !not_within.is_some_and(|fence| element.is_match(fence)) {
            pending.extend(element.element_children());
        }
    }
    found
}
