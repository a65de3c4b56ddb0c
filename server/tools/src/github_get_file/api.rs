//! GitHub's REST API: where it is, what its errors mean, and when to leave it alone.

use std::time::{Duration, Instant};

use aihummer_egress::{Request, Response, Who};
use aihummer_runtime::{Setup, ToolError};
use http::{HeaderName, HeaderValue, header};
use parking_lot::Mutex;
use serde_json::Value;
use url::Url;

use super::{GITHUB_TOKEN, GITHUB_URL};
use crate::web;

pub(super) const OBJECT: &str = "application/vnd.github.object+json";
pub(super) const RAW: &str = "application/vnd.github.raw+json";
pub(super) const JSON: &str = "application/vnd.github+json";
pub(super) const BAD_REF: &str = "github_bad_ref";
pub(super) const MAX_FILE_BYTES: usize = 20 << 20;

/// The version that every Enterprise Server knows.
const VERSION: &str = "2022-11-28";
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

/// GitHub may ban a client that keeps calling while it is limited.
#[derive(Default)]
pub(super) struct RateLimit(Mutex<Option<Pause>>);

struct Pause {
    /// Another server or token has another quota.
    account: (Url, String),
    until: Instant,
    strikes: u32,
}

pub(super) struct Api<'a> {
    pub base: Url,
    token: &'a str,
    setup: &'a Setup,
    limit: &'a RateLimit,
}

impl<'a> Api<'a> {
    /// The setting may hold the address of the site or of its API.
    pub fn new(setup: &'a Setup, limit: &'a RateLimit) -> Result<Self, ToolError> {
        let unusable =
            |_| ToolError::failed("github_not_set_up", format!("{} is not a URL.", GITHUB_URL.key));
        let mut base = Url::parse(setup.settings.text(&GITHUB_URL)).map_err(unusable)?;
        let site = site_of(&base).to_owned();
        if is_hosted(&site) {
            base = Url::parse(&format!("https://api.{site}")).map_err(unusable)?;
        } else if base.path() == "/" && base.host_str() == Some(&site) {
            base.set_path("/api/v3");
        }
        Ok(Self { base, token: setup.settings.text(&GITHUB_TOKEN), setup, limit })
    }

    /// The host that links name.
    pub fn site(&self) -> &str {
        site_of(&self.base)
    }

    pub fn is_hosted(&self) -> bool {
        is_hosted(self.site())
    }

    pub fn has_token(&self) -> bool {
        !self.token.is_empty()
    }

    pub fn url<'s>(&self, segments: impl IntoIterator<Item = &'s str>) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }

    pub async fn get_json(&self, url: Url, media_type: &'static str) -> Result<Value, ToolError> {
        serde_json::from_slice(&self.get(url, media_type).await?.body).map_err(|_| unexpected())
    }

    pub async fn get(&self, url: Url, media_type: &'static str) -> Result<Response, ToolError> {
        let account = (self.base.clone(), self.token.to_owned());
        if let Some(left) = self.limit.time_left(&account) {
            return Err(self.limited(left));
        }
        let version = HeaderName::from_static("x-github-api-version");
        let mut request = Request::get(url).header(header::ACCEPT, media_type).header(version, VERSION);
        request.max_bytes = MAX_FILE_BYTES;
        if self.has_token() {
            let bearer = HeaderValue::try_from(format!("Bearer {}", self.token)).map_err(|_| bad_token())?;
            request.headers.insert(header::AUTHORIZATION, bearer);
        }
        let response = self
            .setup
            .egress
            .send(request, Who::Tool)
            .await
            .map_err(|error| web::failure("GitHub", &error))?;
        if response.status.is_success() {
            self.limit.forgive();
            return Ok(response);
        }
        let body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        let message = web::excerpt(body["message"].as_str().unwrap_or_default(), 300);
        Err(match self.limit.note(account, &response, &message) {
            Some(wait) => self.limited(wait),
            None => self.explain(&response, &message),
        })
    }

    fn limited(&self, wait: Duration) -> ToolError {
        let hint = if self.has_token() {
            ""
        } else {
            " An admin can raise the limit by setting AIHUMMER_GITHUB_TOKEN."
        };
        let seconds = wait.as_secs_f64().ceil();
        ToolError::failed(
            "github_rate_limited",
            format!("GitHub's rate limit is reached. Try again in {seconds} s.{hint}"),
        )
    }

    fn explain(&self, response: &Response, message: &str) -> ToolError {
        let (code, text) = match response.status.as_u16() {
            401 if self.has_token() => return bad_token(),
            401 => (
                "github_bad_token",
                "This GitHub wants a token. An admin can set AIHUMMER_GITHUB_TOKEN.".into(),
            ),
            403 => {
                let needed = response.header("x-accepted-github-permissions");
                let needed = needed
                    .map(|rights| format!(" AIHUMMER_GITHUB_TOKEN needs: {}.", web::excerpt(rights, 200)));
                (
                    "github_forbidden",
                    format!("GitHub refused access: {message}.{}", needed.unwrap_or_default()),
                )
            }
            404 if message.starts_with("No commit found") => (
                BAD_REF,
                "The repository has no such branch, tag or commit. Check the ref, or leave it out.".into(),
            ),
            404 if message.contains("is empty") => {
                ("github_empty", "The repository is empty: it has no commits.".into())
            }
            404 => {
                let reader = if self.has_token() {
                    "the token may not read it"
                } else {
                    "AIHUMMER_GITHUB_TOKEN is not set"
                };
                let text = format!(
                    "GitHub found no such repository or path, or the repository is private and {reader}. Paths are \
                     case-sensitive: list the parent folder to see the names."
                );
                ("github_not_found", text)
            }
            500.. => {
                ("github_unavailable", format!("GitHub failed with {}. Try again later.", response.status))
            }
            _ => ("github_failed", format!("GitHub answered {}: {message}", response.status)),
        };
        ToolError::failed(code, text)
    }
}

impl RateLimit {
    fn time_left(&self, account: &(Url, String)) -> Option<Duration> {
        self.0
            .lock()
            .as_ref()
            .filter(|pause| pause.account == *account)?
            .until
            .checked_duration_since(Instant::now())
    }

    /// A success that was under way when the limit struck does not end the pause.
    fn forgive(&self) {
        self.0.lock().take_if(|pause| pause.until <= Instant::now());
    }

    /// How long to wait, if the response tells of a limit. A 403 may as well be about permissions.
    fn note(&self, account: (Url, String), response: &Response, message: &str) -> Option<Duration> {
        let number = |name| response.header(name)?.parse::<u64>().ok();
        let mut pause = self.0.lock();
        let strikes =
            pause.as_ref().filter(|pause| pause.account == account).map_or(0, |pause| pause.strikes);
        let seconds = match (response.status.as_u16(), number("retry-after"), number("x-ratelimit-remaining"))
        {
            (403 | 429, Some(seconds), _) => seconds,
            (403 | 429, None, Some(0)) => {
                let now = jiff::Timestamp::now().as_second().unsigned_abs();
                number("x-ratelimit-reset").map_or(60, |reset| reset.saturating_sub(now))
            }
            (status @ (403 | 429), ..) if status == 429 || message.contains("rate limit") => {
                60 << strikes.min(6)
            }
            _ => return None,
        };
        let wait = Duration::from_secs(seconds.max(1)).min(LONGEST_PAUSE);
        *pause = Some(Pause { account, until: Instant::now() + wait, strikes: strikes + 1 });
        Some(wait)
    }
}

pub(super) fn unexpected() -> ToolError {
    ToolError::failed(
        "github_failed",
        "The answer is not that of GitHub's API. An admin should check AIHUMMER_GITHUB_URL.",
    )
}

fn bad_token() -> ToolError {
    let message = "GitHub rejected the token. An admin must renew or unset AIHUMMER_GITHUB_TOKEN.";
    ToolError::failed("github_bad_token", message)
}

fn site_of(url: &Url) -> &str {
    let host = url.host_str().unwrap_or_default();
    host.strip_prefix("api.").or(host.strip_prefix("www.")).unwrap_or(host)
}

/// Whether GitHub itself runs it, on the internet.
fn is_hosted(site: &str) -> bool {
    site == "github.com" || site.ends_with(".ghe.com")
}
