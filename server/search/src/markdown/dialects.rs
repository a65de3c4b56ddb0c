//! What site generators add to Markdown: MDX, admonitions, includes and HTML.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

/// Overwrites their markup with line ends, so that every byte keeps its place and the words within are
/// parsed as Markdown. Fenced code is left as it is.
pub(super) fn to_common_mark(body: &str) -> String {
    let mut fences = Parser::new_ext(body, super::OPTIONS)
        .into_offset_iter()
        .filter(|(event, _)| matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))))
        .map(|(_, bytes)| bytes)
        .peekable();
    let mut plain = String::with_capacity(body.len());
    let (mut in_module, mut after_blank) = (false, true);
    // A fence right after a component's tag is HTML to the parser.
    let mut in_hidden_fence = false;
    for line in body.split_inclusive('\n') {
        let start = plain.len();
        while fences.next_if(|fence| fence.end <= start).is_some() {}
        let in_fence = fences.peek().is_some_and(|fence| fence.start < start + line.len());
        let content = line.trim();
        in_hidden_fence ^= !in_fence && content.starts_with("```");
        in_hidden_fence &= !in_fence;
        in_module = !content.is_empty() && (in_module || after_blank && opens_module(line));
        after_blank = content.is_empty();
        let kept = match in_fence || in_hidden_fence {
            true => line,
            false if in_module => "",
            false => words_of_markup(content).unwrap_or(line),
        };
        plain.extend(std::iter::repeat_n('\n', usize::from(kept.len() < line.len())));
        plain.push_str(kept);
        plain.extend(std::iter::repeat_n('\n', start + line.len() - plain.len()));
    }
    plain
}

/// MDX's `import` and `export`, which run to the next empty line.
fn opens_module(line: &str) -> bool {
    let imports = |rest: &str| {
        rest.starts_with(['{', '\'', '"']) || rest.contains(" from '") || rest.contains(" from \"")
    };
    let exports =
        |rest: &str| ["const ", "default ", "function ", "{"].iter().any(|word| rest.starts_with(word));
    line.strip_prefix("import ").is_some_and(imports) || line.strip_prefix("export ").is_some_and(exports)
}

/// For a line of markup, the words in it that a reader would see.
fn words_of_markup(line: &str) -> Option<&str> {
    if [":::", "!!!", "???", "///"].iter().any(|marker| line.starts_with(marker)) {
        let kind = line.trim_start_matches([':', '!', '?', '/', '+', ' ']);
        let title = kind.trim_start_matches(|letter: char| letter.is_ascii_alphabetic() || letter == '-');
        return Some(title.trim_matches([' ', '|', '"', '[', ']']));
    }
    let enclosed = |(open, close): &(&str, &str)| line.starts_with(open) && line.ends_with(close);
    if [("{/*", "*/}"), ("{*", "*}"), ("{!", "!}"), ("{%", "%}"), ("{{<", ">}}"), ("{{%", "%}}")]
        .iter()
        .any(enclosed)
    {
        return Some("");
    }
    let tag = line.strip_prefix('<')?.strip_suffix('>')?.trim_start_matches('/');
    let is_component = tag.starts_with(|letter: char| letter.is_ascii_uppercase()) && !tag.contains('<');
    let label =
        || [" title=\"", " label=\""].iter().find_map(|name| tag.split_once(name)?.1.split('"').next());
    is_component.then(|| label().unwrap_or_default())
}

/// The text between the tags, without comments, scripts and styles.
pub(super) fn text_of_html(html: &str) -> String {
    let mut text = String::new();
    let mut rest = html;
    while let Some(at) = rest.find('<') {
        text.extend([&rest[..at], " "]);
        rest = &rest[at..];
        let unseen = [("<!--", "-->"), ("<script", "</script>"), ("<style", "</style>")];
        let end = unseen.iter().find(|(open, _)| rest.starts_with(open)).map_or(">", |(_, close)| close);
        rest = rest.split_once(end).map_or("", |(_, after)| after);
    }
    text + rest
}
