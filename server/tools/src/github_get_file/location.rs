//! Which file the model means.

use aihummer_runtime::ToolError;
use percent_encoding::percent_decode_str;
use url::Url;

use super::Arguments;
use crate::web;

/// A link does not say where a ref such as `release/2.0` ends. Each guess costs a request.
const MAX_REF_SEGMENTS: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Location {
    /// The host that a link named.
    pub host: Option<String>,
    pub owner: String,
    pub repo: String,
    pub git_ref: Option<String>,
    pub path: Vec<String>,
    /// The ref came from a link, so it may go on into the path.
    is_ref_guessed: bool,
}

impl Location {
    pub fn read(arguments: &Arguments) -> Result<Self, ToolError> {
        let given = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
        let mut location = match (given(&arguments.url), given(&arguments.repo)) {
            (Some(link), None) => Self::from_link(link.trim())?,
            (None, Some(repo)) => match segments(repo.trim()).as_slice() {
                [owner, name] if !owner.contains('.') => Self::root(None, owner, name),
                [_] => return Err(ToolError::invalid("repo must be owner/name, such as rust-lang/cargo.")),
                _ => Self::from_link(repo.trim())?,
            },
            _ => {
                return Err(ToolError::invalid(
                    "Give either url (a link), or repo with an optional path and ref.",
                ));
            }
        };
        let (path, git_ref) = (given(&arguments.path), given(&arguments.git_ref));
        if location.is_ref_guessed && (path.is_some() || git_ref.is_some()) {
            return Err(ToolError::invalid(
                "That link already names a ref and a path. Leave out path and ref, or use repo.",
            ));
        }
        location.path.extend(segments(&path.unwrap_or_default()));
        location.git_ref = location.git_ref.or(git_ref.map(|name| name.trim().into()));
        location.checked()
    }

    fn root(host: Option<&str>, owner: &str, repo: &str) -> Self {
        Self {
            host: host.map(String::from),
            owner: owner.into(),
            repo: repo.strip_suffix(".git").unwrap_or(repo).into(),
            git_ref: None,
            path: Vec::new(),
            is_ref_guessed: false,
        }
    }

    fn from_link(link: &str) -> Result<Self, ToolError> {
        let url: Url =
            web::read_url(&if link.contains("://") { link.into() } else { format!("https://{link}") })?;
        let parts = segments(&percent_decode_str(url.path()).decode_utf8_lossy());
        let parts: Vec<&str> = parts.iter().map(String::as_str).collect();
        let host = url.host_str().unwrap_or_default();
        let (host, owner, repo, rest) = match (host.strip_prefix("www.").unwrap_or(host), parts.as_slice()) {
            ("raw.githubusercontent.com", [owner, repo, rest @ ..]) => ("github.com", owner, repo, rest),
            (
                host,
                [owner, repo, "blob" | "tree" | "raw" | "blame", rest @ ..] | [owner, repo, rest @ ..],
            ) if rest.len() + 2 < parts.len() || rest.is_empty() => (host, owner, repo, rest),
            _ => {
                let message =
                    "That link is not to a repository, a file or a folder. For other pages use web_fetch.";
                return Err(ToolError::invalid(message));
            }
        };
        let root = Self::root(Some(host), owner, repo);
        Ok(match rest {
            ["refs", "heads" | "tags", git_ref, path @ ..] | [git_ref, path @ ..] => Self {
                git_ref: Some(git_ref.to_string()),
                path: path.iter().map(ToString::to_string).collect(),
                is_ref_guessed: true,
                ..root
            },
            [] => root,
        })
    }

    /// A URL library folds `..` away, which would address another route of the API with the admin's token.
    fn checked(self) -> Result<Self, ToolError> {
        let is_name = |name: &&String| {
            !matches!(name.as_str(), "" | "." | "..")
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        };
        if ![&self.owner, &self.repo].iter().all(is_name) {
            return Err(ToolError::invalid(
                "An owner and a repository are named with letters, digits and - _ . only.",
            ));
        }
        let mut parts = self.path.iter().chain(&self.git_ref);
        if parts.any(|part| matches!(part.as_str(), "." | "..") || part.contains(char::is_control)) {
            return Err(ToolError::invalid("path and ref cannot hold .. or control characters."));
        }
        Ok(self)
    }

    /// The same link, read with one more segment in its ref.
    pub fn with_longer_ref(&self) -> Option<Self> {
        let git_ref = self
            .git_ref
            .as_ref()
            .filter(|name| self.is_ref_guessed && name.split('/').count() < MAX_REF_SEGMENTS)?;
        let (next, path) = self.path.split_first()?;
        Some(Self { git_ref: Some(format!("{git_ref}/{next}")), path: path.to_vec(), ..self.clone() })
    }

    pub fn full_name(&self) -> String {
        format!("{}/{}", self.owner, self.repo)
    }
}

fn segments(path: &str) -> Vec<String> {
    path.split('/').filter(|part| !matches!(*part, "" | ".")).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    // The front-door tests cannot name github.com: a slip would send them there.
    #[test]
    fn every_form_of_a_github_com_link_names_the_same_file() {
        for link in [
            "https://github.com/acme/site/blob/main/docs/a.md#L3-L9",
            " github.com/acme/site/blame/main/docs/a.md ",
            "http://WWW.GitHub.com/acme/site/raw/main/docs/a.md",
            "https://raw.githubusercontent.com/acme/site/main/docs/a.md",
            "https://raw.githubusercontent.com/acme/site/refs/heads/main/docs/a.md?token=x",
        ] {
            let expected = Location {
                git_ref: Some("main".into()),
                path: vec!["docs".into(), "a.md".into()],
                is_ref_guessed: true,
                ..Location::root(Some("github.com"), "acme", "site")
            };
            for argument in ["url", "repo"] {
                let arguments = serde_json::from_value(json!({argument: link})).unwrap();
                assert_eq!(Location::read(&arguments), Ok(expected.clone()), "{link}");
            }
        }
    }
}
