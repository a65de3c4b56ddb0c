//! Where in a passage the query's words come together, and the text around that place.

use std::ops::Range;

use crate::{index::IndexedPassage, vocabulary::StemId};

/// About a sentence.
const WINDOW_WORDS: usize = 20;
const SNIPPET_CHARS: usize = 280;
/// How far back a snippet goes for the start of its sentence.
const LEAD_CHARS: usize = 80;

pub(crate) struct Sought {
    pub stem: StemId,
    pub worth: f32,
}

#[derive(Default)]
pub(crate) struct Window {
    /// The worth of the sought stems in it or in the heading, each counted once.
    pub worth: f32,
    /// The worth of the stems that, anywhere in the passage, follow each other as in the query.
    pub in_order: f32,
    /// From the start of its first sought word to the start of its last.
    pub bytes: Range<usize>,
}

pub(crate) fn best_window(passage: &IndexedPassage, sought: &[Sought]) -> Window {
    let which = |stem: StemId| sought.iter().position(|wanted| wanted.stem == stem);
    let in_heading = passage.heading.iter().enumerate().filter_map(|(at, stem)| Some((at, which(*stem)?)));
    let in_heading: Vec<_> = in_heading.collect();
    let in_text = passage.text.iter().enumerate().filter_map(|(at, token)| Some((at, which(token.stem)?)));
    let in_text: Vec<_> = in_text.collect();

    // A word of the heading counts as near to every word of the text, but one in the text shows more.
    let mut worths: Vec<f32> = sought.iter().map(|wanted| wanted.worth).collect();
    let mut heading_worth = 0.0;
    for &(_, found) in &in_heading {
        if worths[found] == sought[found].worth {
            worths[found] *= 0.01;
            heading_worth += sought[found].worth - worths[found];
        }
    }

    let mut best = Window::default();
    let mut counts = vec![0_u32; sought.len()];
    let (mut first, mut worth) = (0, 0.0);
    for &(at, found) in &in_text {
        counts[found] += 1;
        if counts[found] == 1 {
            worth += worths[found];
        }
        while in_text[first].0 + WINDOW_WORDS <= at || counts[in_text[first].1] > 1 {
            let left = in_text[first].1;
            counts[left] -= 1;
            if counts[left] == 0 {
                worth -= worths[left];
            }
            first += 1;
        }
        if worth > best.worth + 1e-4 {
            best.worth = worth;
            best.bytes = passage.text[in_text[first].0].start as usize..passage.text[at].start as usize;
        }
    }
    best.worth += heading_worth;
    best.in_order = worth_in_order([&in_heading, &in_text], sought);
    best
}

fn worth_in_order(texts: [&[(usize, usize)]; 2], sought: &[Sought]) -> f32 {
    let mut worths = vec![0.0_f32; sought.len()];
    for pair in texts.iter().flat_map(|found| found.windows(2)) {
        let [(at, earlier), (next_at, later)] = [pair[0], pair[1]];
        if next_at - at <= 2 && (earlier + 1..=earlier + 2).contains(&later) {
            worths[later] = worths[later].max(sought[earlier].worth.min(sought[later].worth));
        }
    }
    worths.iter().sum()
}

/// A few lines of `text` that start, if they can, with the sentence in which `window` starts.
pub(crate) fn cut(text: &str, window: Range<usize>) -> String {
    let window_chars = text[window.clone()].chars().count();
    let lead = LEAD_CHARS.min(SNIPPET_CHARS.saturating_sub(window_chars + LEAD_CHARS / 2));
    let earliest = text[..window.start].char_indices().rev().nth(lead).map_or(0, |(at, _)| at);
    let before = &text[earliest..window.start];
    let after_last = |mark: &str| before.rfind(mark).map(|at| at + mark.len());
    let sentence = ["\n", ". ", "! ", "? ", "。"].into_iter().filter_map(after_last).max();
    let sentence = sentence.or((earliest == 0).then_some(0));
    let start = earliest + sentence.or_else(|| before.find(' ')).unwrap_or(0);

    let rest = &text[start..];
    let end = match rest.char_indices().nth(SNIPPET_CHARS) {
        Some((end, _)) => rest[..end].rfind([' ', '\n']).filter(|space| *space > end * 3 / 4).unwrap_or(end),
        None => rest.len(),
    };
    let opening = if sentence.is_some() { "" } else { "…" };
    let closing = if end < rest.len() { "…" } else { "" };
    [opening, &rest[..end].trim().replace('\n', " "), closing].concat()
}
