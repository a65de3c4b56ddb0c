//! The YAML or TOML block that opens a page.

use serde::Deserialize;

#[derive(Default)]
pub(super) struct FrontMatter {
    pub title: Option<String>,
    pub description: String,
    pub keywords: String,
}

#[derive(Default, Deserialize)]
struct Fields {
    title: Option<String>,
    description: Option<String>,
    keywords: Option<Words>,
    tags: Option<Words>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Words {
    One(String),
    Number(i64),
    Many(Vec<Words>),
    Other(serde::de::IgnoredAny),
}

impl Words {
    fn text(self) -> String {
        match self {
            Self::One(word) => word,
            Self::Number(number) => number.to_string(),
            Self::Many(words) => words.into_iter().map(Self::text).collect::<Vec<_>>().join(" "),
            Self::Other(_) => String::new(),
        }
    }
}

/// Gives the front matter and the rest. A block that does not parse is left in the page, where its
/// words can still be found.
pub(super) fn split(source: &str) -> (FrontMatter, &str) {
    read(source).unwrap_or((FrontMatter::default(), source))
}

fn read(source: &str) -> Option<(FrontMatter, &str)> {
    let (first_line, rest) = source.split_once('\n')?;
    let fence = Some(first_line.trim_end()).filter(|fence| ["---", "+++"].contains(fence))?;
    let lines = rest.split_inclusive('\n').take_while(|line| line.trim_end() != fence);
    let (block, rest) = rest.split_at(lines.map(str::len).sum());
    let body = rest.strip_prefix(fence)?.trim_start_matches(' ').trim_start_matches('\n');
    let yaml = if fence == "+++" { toml_as_yaml(block) } else { block.into() };
    let fields: Fields = serde_saphyr::from_str::<Option<_>>(&yaml).ok()?.unwrap_or_default();
    let front = FrontMatter {
        title: fields.title.map(|title| title.trim().to_owned()).filter(|title| !title.is_empty()),
        description: fields.description.unwrap_or_default(),
        keywords: Words::Many([fields.keywords, fields.tags].into_iter().flatten().collect()).text(),
    };
    Some((front, body))
}

/// TOML's one-line strings and arrays are valid YAML.
fn toml_as_yaml(block: &str) -> String {
    let pairs =
        block.lines().take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
    let one_line = pairs.filter(|(_, value)| !value.trim_end().ends_with('[') && !value.contains("\"\"\""));
    one_line.map(|(key, value)| format!("{}: {value}\n", key.trim())).collect()
}
