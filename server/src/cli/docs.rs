//! `aihummer docs`: the embedded manual, with neither server nor database.

use aihummer_library::Docs;
use aihummer_runtime::Settings;
use clap::Subcommand;

use super::Output;

#[derive(Subcommand)]
pub enum Command {
    /// Find the pages that answer a question
    Search {
        #[arg(required = true)]
        query: Vec<String>,
        /// en or ru; by default, the query's
        #[arg(long)]
        lang: Option<String>,
        #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
        limit: u8,
    },
    /// Print a page, or with #anchor a section
    Read { path: String },
}

impl Command {
    pub async fn run(self, output: Output) -> anyhow::Result<()> {
        let (docs, settings) = (Docs::default(), Settings::default());
        match self {
            Self::Search { query, lang, limit } => {
                let hits = docs.search(&settings, &query.join(" "), lang.as_deref(), limit.into()).await?;
                if hits.is_empty() {
                    eprintln!("Nothing in the manual matches. Try other words.");
                }
                let lines = hits
                    .iter()
                    .map(|hit| format!("{}#{}  {}\n  {}", hit.path, hit.anchor, hit.heading, hit.snippet));
                output.item(&hits, &lines.collect::<Vec<_>>().join("\n\n"))
            }
            Self::Read { path } => {
                let page = docs.read(&settings, &path).await?;
                output.item(&page, page.text.trim_end())
            }
        }
    }
}
