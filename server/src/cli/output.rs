//! Printing data, for people or as JSON.

use std::io::Write;

use serde::Serialize;

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    pub fn item(self, item: &impl Serialize, plain: &str) -> anyhow::Result<()> {
        print(&if self.json { serde_json::to_string_pretty(item)? } else { plain.into() })
    }

    pub fn table<T: Serialize, const N: usize>(
        self,
        items: &[T],
        header: [&str; N],
        row: impl Fn(&T) -> [String; N],
    ) -> anyhow::Result<()> {
        let rows = items.iter().map(|item| row(item).map(|cell| visible(&cell)));
        let rows: Vec<_> = [header.map(String::from)].into_iter().chain(rows).collect();
        let widths: [usize; N] =
            std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).fold(0, usize::max));
        let line = |row: &[String; N]| {
            let cells =
                row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}", width = width.min(200)));
            cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
        };
        self.item(&items, &rows.iter().map(line).collect::<Vec<_>>().join("\n"))
    }
}

pub fn print(text: &str) -> anyhow::Result<()> {
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

/// A model's words must not steer the terminal, or hide in it.
pub fn visible(text: &str) -> String {
    let show = |c: char| if "\"'\\".contains(c) { c.to_string() } else { c.escape_debug().to_string() };
    text.chars().map(show).collect()
}

pub fn time(millis: i64) -> String {
    jiff::Timestamp::from_millisecond(millis)
        .map(|time| time.strftime("%F %T UTC").to_string())
        .unwrap_or_default()
}
