//! Files of `KEY=value` lines.
//!
//! Not dotenvy: it expands a `$` in a password, refuses `a, b` without quotes, and quotes the line, secret
//! and all, in its errors.

use std::path::Path;

use anyhow::{Context, bail, ensure};

/// In the file's order. Values are taken literally.
pub fn read(path: &Path) -> anyhow::Result<Vec<(String, String)>> {
    let bytes = std::fs::read(path).with_context(|| format!("Cannot read {}", path.display()))?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed, "{} is not UTF-8 text. Save it as UTF-8.", path.display());

    let text = text.replace("\r\n", "\n");
    let lines = (1..).zip(text.split(['\n', '\r']).map(str::trim));
    (lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')))
        .map(|(number, line)| read_line(line).with_context(|| format!("{}, line {number}", path.display())))
        .collect()
}

fn read_line(line: &str) -> anyhow::Result<(String, String)> {
    let (key, rest) =
        line.strip_prefix("export ").unwrap_or(line).split_once('=').context("expected KEY=value")?;
    let key = key.trim();
    ensure!(
        !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'),
        "expected KEY=value"
    );
    let value = match rest.trim_start().split_at_checked(1) {
        Some((quote @ ("\"" | "'"), quoted)) => match quoted.split_once(quote) {
            Some((value, after)) if after.is_empty() || after.trim_start().starts_with('#') => value,
            _ => bail!("the value of {key} must end with its closing quote"),
        },
        _ => rest.split(" #").next().unwrap_or_default().trim(),
    };
    Ok((key.to_uppercase(), value.into()))
}
