//! From a document's bytes to its text. All of this runs in a worker process.

mod losses;
mod parse;
pub(super) mod pdf;
mod scope;
mod tables;
mod tidy;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use self::scope::Scope;
use crate::web::body::Body;

/// How far into a page's head a meta tag can still name its encoding.
const META_REACH: usize = 512 << 10;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Format {
    #[default]
    Markdown,
    Text,
    Raw,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Job {
    pub content_type: Option<String>,
    pub url: String,
    pub format: Format,
    pub whole_page: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Extracted {
    pub title: String,
    pub text: String,
    pub scope: Option<Scope>,
    pub warning: Option<String>,
}

pub(super) fn extract(job: &Job, bytes: &[u8]) -> Result<Extracted, String> {
    let body = Body::new(bytes, job.content_type.as_deref());
    if body.is_pdf() {
        return pdf::extract(bytes);
    }
    let source = body.decode(META_REACH);
    if job.format == Format::Raw {
        return Ok(Extracted { text: source.content, warning: source.warning, ..Extracted::default() });
    }

    let page = parse::parse(&source.content)?;
    let url = Url::parse(&job.url).map_err(|error| error.to_string())?;
    let base = page.base_uri().and_then(|base| url.join(&base).ok()).unwrap_or(url);
    let content = scope::choose(page, job.whole_page);
    let root = content.document.tree.get(&content.root);
    let text = root.map(|root| tidy::write(&root, &base, job.format)).unwrap_or_default();
    let warning = match text.is_empty() {
        true => Some("The page has no text. If scripts build it, only a browser can read it.".into()),
        false => source.warning,
    };
    Ok(Extracted { title: content.title, text, scope: Some(content.scope), warning })
}
