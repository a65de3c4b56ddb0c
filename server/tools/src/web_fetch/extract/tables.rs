//! A Markdown table is a plain grid. One that holds data is made so; one that lays out a page is taken apart.

use std::sync::LazyLock;

use dom_query::{Matcher, NodeRef};

use super::tidy::{is_blank, matcher};

const MAX_COLUMNS: usize = 64;

static NOT_FOR_A_CELL: LazyLock<Matcher> =
    LazyLock::new(|| matcher("table, [data-layout], pre, blockquote, h1, h2, h3"));

pub(super) fn tidy(table: &NodeRef) {
    let (groups, captions): (Vec<_>, Vec<_>) =
        table.element_children().into_iter().partition(|part| !part.has_name("div"));
    for caption in &captions {
        table.insert_before(caption);
    }
    let rows = groups.iter().flat_map(NodeRef::element_children).filter(|row| row.has_name("tr"));
    let rows: Vec<NodeRef> = rows.collect();

    let is_layout = table.attr("role").is_some_and(|role| &*role == "presentation")
        || table.descendants_it().any(|part| part.is_match(&NOT_FOR_A_CELL));
    match if is_layout { None } else { fill_spans(&rows) } {
        Some(width @ 2..) => square(&rows, width),
        _ => {
            let cells = rows.iter().flat_map(NodeRef::element_children);
            for part in cells.chain(rows.iter().copied()).chain([*table]) {
                part.rename("div");
            }
            // The table around this one is tidied later, and must know.
            table.set_attr("data-layout", "");
        }
    }
}

/// Puts an empty cell wherever a spanning one reaches, and gives the table's width unless it is too wide.
fn fill_spans(rows: &[NodeRef]) -> Option<usize> {
    let span = |cell: &NodeRef, name| {
        cell.attr(name).and_then(|span| span.trim().parse().ok()).unwrap_or(1usize).max(1)
    };
    // For each column, the first row that no cell from above reaches.
    let mut free_from = [0; MAX_COLUMNS];
    let mut width = 0;
    for (number, row) in rows.iter().enumerate() {
        let mut column = 0;
        let mut owed = 0;
        for cell in row.element_children() {
            while *free_from.get(column)? > number {
                (column, owed) = (column + 1, owed + 1);
            }
            for _ in 0..owed {
                cell.insert_before(&row.tree.new_element(if cell.has_name("th") { "th" } else { "td" }));
            }
            width = width.max(column + 1);
            // `colspan=100` only means "to the end".
            let columns = span(&cell, "colspan").min(MAX_COLUMNS - column);
            free_from[column..column + columns].fill(number.saturating_add(span(&cell, "rowspan")));
            (column, owed) = (column + columns, columns - 1);
        }
    }
    Some(width)
}

fn square(rows: &[NodeRef], width: usize) {
    for (number, row) in rows.iter().enumerate() {
        let cells = row.element_children();
        if is_blank(row) {
            row.remove_from_parent();
            continue;
        }
        for _ in cells.len()..width {
            row.append_child(&row.tree.new_element("td"));
        }
        let is_in_head = row.parent().is_some_and(|group| group.has_name("thead"));
        if number == 0 && (is_in_head || cells.last().is_some_and(|cell| cell.has_name("th"))) {
            row.element_children().iter().for_each(|cell| cell.rename("th"));
        }
    }
}
