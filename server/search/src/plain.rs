//! Plain text to passages.

/// Enough to answer from, and little enough to quote.
const MAX_CHARS: usize = 1200;

/// Cuts between paragraphs if it can, else between sentences, lines or words.
pub fn split(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text.trim();
    std::iter::from_fn(move || {
        let end = rest.char_indices().nth(MAX_CHARS).map_or(rest.len(), |(limit, _)| {
            let after =
                |mark: &&str| Some(rest[..limit].rfind(mark)? + mark.len()).filter(|end| *end > limit / 3);
            let marks: [&[&str]; 4] = [&["\n\n"], &[". ", ".\n", "? ", "! ", "。"], &["\n"], &[" "]];
            marks.iter().find_map(|alike| alike.iter().filter_map(after).max()).unwrap_or(limit)
        });
        let (passage, after) = rest.split_at(end);
        rest = after.trim_start();
        Some(passage.trim_end()).filter(|passage| !passage.is_empty())
    })
}
