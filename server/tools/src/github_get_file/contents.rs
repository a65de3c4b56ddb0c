//! What lies at a path. No URL of GitHub's reply is passed on: a download link can hold a token.

use aihummer_runtime::{CallContext, ToolError};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use url::Url;

use super::{
    api::{self, Api},
    location::Location,
};
use crate::web::{self, body::Body};

/// GitHub ends a listing here, and does not say so.
const LISTING_LIMIT: usize = 1000;
const LFS_POINTER: &str = "version https://git-lfs.github.com/spec/";

pub(super) struct Contents<'a> {
    api: Api<'a>,
    location: Location,
    object: Value,
}

impl<'a> Contents<'a> {
    pub async fn fetch(api: Api<'a>, mut location: Location) -> Result<Self, ToolError> {
        loop {
            match (api.get_json(url_of(&api, &location), api::OBJECT).await, location.with_longer_ref()) {
                (Err(ToolError::Failed { code: api::BAD_REF, .. }), Some(next)) => location = next,
                (object, _) => return Ok(Self { api, location, object: object? }),
            }
        }
    }

    pub async fn into_result(self, offset: Option<u64>, context: &CallContext) -> Result<Value, ToolError> {
        let Self { object, location, .. } = &self;
        let mut result = match (object.as_array().or(object["entries"].as_array()), object["type"].as_str()) {
            (Some(entries), _) => self.folder(entries, offset.unwrap_or(0) as usize, context).await?,
            (_, Some("file")) => self.file(offset, context).await?,
            (_, Some("symlink")) => json!({
                "type": "symlink",
                "target": object["target"],
                "note": "This is a symbolic link to something other than a file in this repository.",
            }),
            (_, Some("submodule")) => json!({
                "type": "submodule",
                "git_url": object["submodule_git_url"],
                "commit": object["sha"],
                "note": "This is a submodule: read that repository at that commit.",
            }),
            _ => return Err(api::unexpected()),
        };
        result["repo"] = location.full_name().into();
        result["path"] = location.path.join("/").into();
        result["ref"] = location.git_ref.clone().into();
        Ok(web::without_nulls(result))
    }

    async fn file(&self, offset: Option<u64>, context: &CallContext) -> Result<Value, ToolError> {
        let bytes = self.bytes().await?;
        let body = Body::new(&bytes, None);
        let Some(text) = body.text() else {
            let file = body.store(&self.location.path.join("/"), context).await?;
            return Ok(
                json!({"type": "file", "size": bytes.len(), "file": file, "note": "It is not UTF-8 text, so it comes as a file."}),
            );
        };
        let page = context.page(&text.content, offset, None)?;
        let is_pointer = text.content.starts_with(LFS_POINTER);
        let note = web::join_notes([
            page.note,
            is_pointer.then(|| "This is a Git LFS pointer, not the file's content.".into()),
            bytes.is_empty().then(|| "The file is empty.".into()),
        ]);
        Ok(
            json!({"type": "file", "size": bytes.len(), "text": page.text, "next_offset": page.next_offset, "note": note}),
        )
    }

    async fn bytes(&self) -> Result<Vec<u8>, ToolError> {
        let too_large = || {
            let message = format!(
                "The file is over {} MiB, which is the most that is read.",
                api::MAX_FILE_BYTES >> 20
            );
            ToolError::failed("too_large", message)
        };
        if self.object["size"].as_u64().is_some_and(|size| size > api::MAX_FILE_BYTES as u64) {
            return Err(too_large());
        }
        // Over 1 MB the object comes with empty content, as if the file were empty.
        if self.object["encoding"] != "base64" {
            let raw = self.api.get(url_of(&self.api, &self.location), api::RAW).await?;
            return if raw.is_cut { Err(too_large()) } else { Ok(raw.body) };
        }
        let encoded = self.object["content"].as_str().ok_or_else(api::unexpected)?;
        BASE64_STANDARD.decode(encoded.replace('\n', "")).map_err(|_| api::unexpected())
    }

    async fn folder(
        &self,
        listed: &[Value],
        offset: usize,
        context: &CallContext,
    ) -> Result<Value, ToolError> {
        let is_full = listed.len() >= LISTING_LIMIT;
        let whole = if is_full { self.entries_from_tree().await } else { None };
        let is_incomplete = is_full && whole.is_none();
        let all = whole.unwrap_or_else(|| listed.iter().map(listed_entry).collect());
        let total = all.len();
        if offset > 0 && offset >= total {
            return Err(ToolError::invalid(format!(
                "offset {offset} is past the end: the folder has {total} entries."
            )));
        }
        let entries = web::fitting(all.into_iter().skip(offset), context.max_chars());
        let next_offset = Some(offset + entries.len()).filter(|next| *next < total);
        let note = web::join_notes([
            next_offset.map(|next| {
                format!("Cut short. Call again with offset {next} for more of the {total} entries.")
            }),
            is_incomplete.then(|| {
                format!("GitHub lists only {LISTING_LIMIT} entries of this folder; it may have more.")
            }),
        ]);
        Ok(json!({"type": "dir", "entries": entries, "next_offset": next_offset, "note": note}))
    }

    /// The folder's entries from the listing of the whole repository, if GitHub gives all of that.
    async fn entries_from_tree(&self) -> Option<Vec<Value>> {
        let Location { owner, repo, git_ref, path, .. } = &self.location;
        let mut url =
            self.api.url(["repos", owner, repo, "git", "trees", git_ref.as_deref().unwrap_or("HEAD")]);
        url.set_query(Some("recursive=1"));
        let tree = self.api.get_json(url, api::JSON).await.ok().filter(|tree| tree["truncated"] == false)?;
        let prefix: String = path.iter().map(|part| format!("{part}/")).collect();
        let entries = tree["tree"].as_array()?.iter().filter_map(|item| {
            let name = item["path"].as_str()?.strip_prefix(&prefix).filter(|name| !name.contains('/'))?;
            let kind = match item["mode"].as_str()? {
                "040000" => "dir",
                "120000" => "symlink",
                "160000" => "submodule",
                _ => "file",
            };
            Some(entry(name, kind, item))
        });
        Some(entries.collect())
    }
}

fn listed_entry(item: &Value) -> Value {
    // This version of the API calls a submodule a file, but has no download for it.
    let is_submodule = item["type"] == "file" && item["size"] == 0 && item["download_url"].is_null();
    let kind = if is_submodule { "submodule" } else { item["type"].as_str().unwrap_or("file") };
    entry(item["name"].as_str().unwrap_or_default(), kind, item)
}

fn entry(name: &str, kind: &str, item: &Value) -> Value {
    web::without_nulls(
        json!({"name": name, "type": kind, "size": item["size"].as_u64().filter(|_| kind == "file")}),
    )
}

fn url_of(api: &Api, location: &Location) -> Url {
    let route = ["repos", &location.owner, &location.repo, "contents"];
    let mut url = api.url(route.into_iter().chain(location.path.iter().map(String::as_str)));
    if let Some(git_ref) = &location.git_ref {
        url.query_pairs_mut().append_pair("ref", git_ref);
    }
    url
}
