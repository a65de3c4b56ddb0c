//! What Readability left out of a page tells whether the page was an article after all.

use std::collections::{HashMap, HashSet};

use dom_query::NodeRef;

/// Less prose than a short paragraph is a teaser.
const MIN_ARTICLE_BYTES: usize = 200;
/// A shorter run of text is a label, not prose.
const MIN_PROSE_BYTES: usize = 40;

/// A text node of the page.
struct Run<'a> {
    node: NodeRef<'a>,
    bytes: usize,
    is_kept: bool,
    place: Place<'a>,
}

#[derive(Clone, Copy, Default)]
struct Place<'a> {
    /// The two nearest elements around it that have a class.
    classed: [Option<NodeRef<'a>>; 2],
    in_link: bool,
    in_code: bool,
    in_table_head: bool,
    in_main: bool,
}

pub(super) fn are_small(body: &NodeRef, article: &NodeRef) -> bool {
    let runs = runs(body, article);
    let prose: Vec<&Run> =
        runs.iter().filter(|run| run.bytes >= MIN_PROSE_BYTES && !run.place.in_link).collect();
    let kept: Vec<&Run> = prose.iter().copied().filter(|run| run.is_kept).collect();
    let kept_bytes = kept.iter().map(|run| run.bytes).sum();

    let is_reference = |run: &Run| run.place.in_code || run.place.in_table_head && run.place.in_main;
    kept_bytes >= MIN_ARTICLE_BYTES
        && !runs.iter().any(|run| !run.is_kept && is_reference(run))
        && !is_one_of_many(&prose)
        && lost_link_bytes(&runs, &kept) < kept_bytes
}

/// In a thread or a list, the other posts sit in elements of the same classes as the one that was kept.
fn is_one_of_many(prose: &[&Run]) -> bool {
    let first_class =
        |element: Option<NodeRef>| element?.class()?.split_whitespace().next().map(String::from);
    let mut by_classes: HashMap<_, (usize, usize)> = HashMap::new();
    for run in prose {
        let (kept, lost) = by_classes.entry(run.place.classed.map(first_class)).or_default();
        *if run.is_kept { kept } else { lost } += run.bytes;
    }
    by_classes.into_values().max().is_some_and(|(kept, lost)| lost * 4 > kept)
}

/// In an index, the prose only introduces the links, which share an element with it.
fn lost_link_bytes(runs: &[Run], kept: &[&Run]) -> usize {
    let (Some(first), Some(last)) = (kept.first(), kept.last()) else { return 0 };
    let around_last: HashSet<_> = last.node.ancestors_it(None).map(|element| element.id).collect();
    let holder = first
        .node
        .ancestors_it(None)
        .find(|element| around_last.contains(&element.id) && !element.has_name("p"));
    let held: HashSet<_> = holder.iter().flat_map(NodeRef::descendants_it).map(|node| node.id).collect();
    runs.iter()
        .filter(|run| run.place.in_link && !run.is_kept && held.contains(&run.node.id))
        .map(|run| run.bytes)
        .sum()
}

/// In the page's order, without those in its menus.
fn runs<'a>(body: &NodeRef<'a>, article: &NodeRef) -> Vec<Run<'a>> {
    let kept: HashSet<String> =
        article.descendants_it().filter(NodeRef::is_text).map(|node| node.text().trim().into()).collect();
    let (mut runs, mut pending) = (Vec::new(), vec![(*body, Place::default())]);
    while let Some((node, mut place)) = pending.pop() {
        match node.node_name().as_deref() {
            None if node.is_nonempty_text() => {
                let text = node.text();
                runs.push(Run { node, bytes: text.trim().len(), is_kept: kept.contains(text.trim()), place });
            }
            Some("script" | "style" | "noscript" | "nav" | "aside" | "footer") => continue,
            Some("a") => place.in_link = true,
            Some("pre") => place.in_code = true,
            Some("th") => place.in_table_head = true,
            Some("main" | "article") => place.in_main = true,
            _ => {}
        }
        if node.has_attr("class") {
            place.classed = [Some(node), place.classed[0]];
        }
        pending.extend(node.children_it(true).map(|child| (child, place)));
    }
    runs
}
