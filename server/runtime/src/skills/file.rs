//! `SKILL.md`: YAML front matter, then Markdown.

use aihummer_model::SkillDraft;
use serde::Deserialize;

/// Other keys are left out: skills written for other products carry many.
#[derive(Deserialize)]
struct FrontMatter {
    name: Option<String>,
    description: Option<String>,
    metadata: Option<Metadata>,
}

#[derive(Deserialize)]
struct Metadata {
    /// The format has no display name, so ours travels here.
    title: Option<String>,
}

/// Gives the file's `name`, to derive the slug from, and the skill.
pub(super) fn read(bytes: &[u8]) -> Result<(String, SkillDraft), String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        return Err("The file is not UTF-8 text. Save it as UTF-8.".into());
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let is_fence = |line: &&str| line.trim_end() == "---";
    let lines: Vec<&str> = text.trim_start().lines().collect();
    let end = (lines.first().copied().filter(is_fence).and_then(|_| lines.iter().skip(1).position(is_fence)))
        .ok_or("A SKILL.md starts with front matter between two lines of ---, and this file does not.")?;
    let yaml: String = lines[1..=end].iter().map(|line| quote_description(line) + "\n").collect();
    let front: FrontMatter = serde_saphyr::from_str(&yaml)
        .map_err(|error| format!("The front matter is not valid YAML: {error}"))?;

    let name = front.name.filter(|name| !name.trim().is_empty()).ok_or("The front matter has no `name`.")?;
    let title = front.metadata.and_then(|metadata| metadata.title).unwrap_or_else(|| name.clone());
    // An export stands the name in for a missing description.
    let description = front.description.filter(|description| *description != title).unwrap_or_default();
    Ok((name, SkillDraft { name: title, description, text: lines[end + 2..].join("\n") }))
}

/// `description: Use when: …` is invalid YAML, yet common in published skills.
fn quote_description(line: &str) -> String {
    match line.strip_prefix("description:").map(str::trim) {
        Some(value) if value.contains(": ") && !value.starts_with(['"', '\'', '|', '>']) => {
            format!("description: {}", quoted(value))
        }
        _ => line.into(),
    }
}

pub(super) fn write(slug: &str, skill: &SkillDraft) -> String {
    let description = if skill.description.is_empty() { &skill.name } else { &skill.description };
    let [slug, description, title] = [slug, description, &skill.name].map(quoted);
    format!(
        "---\nname: {slug}\ndescription: {description}\nmetadata:\n  title: {title}\n---\n\n{}\n",
        skill.text
    )
}

/// A JSON string is a YAML one. The reference parser ends the front matter at any `---`, even in a value.
fn quoted(value: &str) -> String {
    serde_json::Value::from(value).to_string().replace("---", r"-\u002D-").replace("---", r"-\u002D-")
}
