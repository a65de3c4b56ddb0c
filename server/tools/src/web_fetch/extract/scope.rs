//! Which part of a page to keep. Readability finds an article well, but from an index, a reference or a
//! thread it keeps one piece and drops the rest. Losing content is worse than keeping a menu, so its answer
//! is taken only for a page that says it is an article and gives no sign of being anything else.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use dom_query::{Document, Matcher, NodeId, NodeRef};
use dom_smoothie::{Config, Readability};
use html5ever::tendril::StrTendril;
use serde::{Deserialize, Serialize};

use super::tidy::matcher;

const ARTICLE_TYPES: [&str; 2] = ["Article", "BlogPosting"];
const OTHER_TYPES: [&str; 5] =
    ["DiscussionForumPosting", "QAPage", "CollectionPage", "SearchResultsPage", "APIReference"];

/// Less prose than a short paragraph is a teaser or a caption.
const MIN_ARTICLE_BYTES: usize = 200;
/// A shorter run of text is a label, not prose.
const MIN_PROSE_BYTES: usize = 40;
/// If less is left without the menus, the menus were the content.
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
        "nav, header, footer, aside, [role=navigation], [role=banner], [role=contentinfo], [role=complementary]",
    )
});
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
    let root = keeps_the_content(&page.body()?, &root).then_some(root.id)?;
    Some(Content { title, scope: Scope::Article, document, root })
}

/// Whether the article has enough prose, all the page's code, and most of the prose that looks like its own.
/// In a thread or a list, the other posts sit in elements of the same class as the one that was kept.
fn keeps_the_content(body: &NodeRef, article: &NodeRef) -> bool {
    let kept: HashSet<String> =
        article.descendants_it().filter(NodeRef::is_text).map(|node| node.text().into()).collect();
    let mut by_class: HashMap<String, (usize, usize)> = HashMap::new();
    let mut pending = vec![(*body, StrTendril::new())];
    while let Some((node, class)) = pending.pop() {
        match node.node_name().as_deref() {
            Some("a" | "script" | "style" | "noscript" | "nav" | "aside" | "footer") => {}
            Some("pre")
                if node
                    .descendants_it()
                    .any(|part| part.is_nonempty_text() && !kept.contains(&*part.text())) =>
            {
                return false;
            }
            Some(_) => {
                let class = node.class().filter(|own| !own.is_empty()).unwrap_or(class);
                pending.extend(node.children_it(false).map(|child| (child, class.clone())));
            }
            None if node.is_text() => {
                let text = node.text();
                let length = Some(text.trim().len()).filter(|length| *length >= MIN_PROSE_BYTES).unwrap_or(0);
                let (inside, outside) = by_class.entry(class.into()).or_default();
                *if kept.contains(&*text) { inside } else { outside } += length;
            }
            None => {}
        }
    }
    let prose: usize = by_class.values().map(|(inside, _)| inside).sum();
    let (inside, outside) = by_class.into_values().max().unwrap_or_default();
    prose >= MIN_ARTICLE_BYTES && outside * 4 <= inside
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
    if body.normalized_char_count() < chrome_chars + MIN_MAIN_CHARS {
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
