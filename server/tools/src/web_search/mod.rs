//! `web_search`: a search through the admin's SearXNG.

mod reply;

use std::time::Duration;

use aihummer_egress::{Request, Response, Who};
use aihummer_runtime::{
    Availability, CallContext, Explanation, Kind, Setting, Setup, ToolError, ToolSpec, TypedTool,
    network::{AIRGAPPED, EGRESS_ALLOW},
};
use async_trait::async_trait;
use http::{StatusCode, header};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use strum::IntoStaticStr;
use url::Url;

use self::reply::Reply;
use crate::web;

const MAX_QUERY_CHARS: usize = 1000;
const DEFAULT_LIMIT: u64 = 10;
const MAX_LIMIT: u64 = 30;
const MAX_REPLY_BYTES: usize = 4 << 20;

static SEARXNG_URL: Setting = Setting {
    key: "SEARXNG_URL",
    title: "SearXNG address",
    group: web::GROUP,
    help: "A SearXNG instance with json among its search.formats, such as http://localhost:8888.",
    help_ru: "Экземпляр SearXNG, у которого в search.formats есть json, например http://localhost:8888.",
    kind: Kind::Url(&["http", "https"]),
    default: "",
    stored_only: false,
    secret: false,
};

pub struct WebSearch;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// What to search for.
    query: String,
    /// How many results to return at most: 1 to 30, 10 by default.
    limit: Option<u64>,
    /// The page of results, from 1.
    page: Option<u64>,
    /// A language code such as en, ru or en-US.
    language: Option<String>,
    /// Only results from the last day, week, month or year.
    time_range: Option<TimeRange>,
    /// The kind of results; general by default.
    category: Option<Category>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum TimeRange {
    Day,
    Week,
    Month,
    Year,
}

// A closed list, because SearXNG drops an unknown category in silence.
#[derive(Clone, Copy, Deserialize, JsonSchema, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Category {
    General,
    News,
    Science,
    It,
    Images,
    Videos,
}

#[async_trait]
impl TypedTool for WebSearch {
    type Arguments = Arguments;

    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "web_search".into(),
            title: "Web search".into(),
            group: web::GROUP,
            description: "Search the web. Returns titles, URLs and snippets; read a result with web_fetch."
                .into(),
            description_ru: "Ищет в интернете через SearXNG и возвращает заголовки, адреса и фрагменты страниц.",
            settings: vec![&SEARXNG_URL, &AIRGAPPED, &EGRESS_ALLOW],
            can_write: false,
            open_world: true,
            time_limit: Duration::from_secs(40),
        }
    }

    fn availability(&self, setup: &Setup) -> Availability {
        if setup.has_flag("--no-search") {
            return Availability::missing(
                "The server was started with --no-search.",
                "Start it without that flag.",
                None,
            );
        }
        let Ok(endpoint) = endpoint(setup) else {
            return Availability::missing(
                "No search service is set.",
                "Set SEARXNG_URL to a SearXNG instance.",
                Some(&SEARXNG_URL),
            );
        };
        match web::screen(&endpoint, Who::Relay, setup) {
            Ok(()) => Availability::On,
            Err(refusal) => Availability::air_gapped(
                "SearXNG can pass a query on to the internet.",
                format!(
                    "If it is internal and searches only internal sources, add {} to AIHUMMER_EGRESS_ALLOW.",
                    refusal.target
                ),
                &EGRESS_ALLOW,
            ),
        }
    }

    fn validate(&self, arguments: &Arguments) -> Result<(), ToolError> {
        let is_code = |code: &str| {
            code.len() <= 12 && code.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        let problem = if arguments.query.chars().count() > MAX_QUERY_CHARS {
            format!("query can have at most {MAX_QUERY_CHARS} characters.")
        } else if as_plain_words(&arguments.query).is_empty() {
            "query is empty.".into()
        } else if arguments.limit.is_some_and(|limit| !(1..=MAX_LIMIT).contains(&limit)) {
            format!("limit must be from 1 to {MAX_LIMIT}.")
        } else if arguments.page == Some(0) {
            "page counts from 1.".into()
        } else if !arguments.language.as_deref().is_none_or(is_code) {
            "language must be a code such as en, ru or en-US.".into()
        } else {
            return Ok(());
        };
        Err(ToolError::invalid(problem))
    }

    async fn explain(&self, arguments: &Arguments, context: &CallContext) -> Result<Explanation, ToolError> {
        Ok(Explanation {
            sentence: format!("Search the web for {:?}", arguments.query),
            context: Vec::new(),
            target: endpoint(context.setup())?.origin().ascii_serialization(),
        })
    }

    async fn run(&self, arguments: Arguments, context: &CallContext) -> Result<Value, ToolError> {
        let mut url = endpoint(context.setup())?;
        let parameters: [(&str, Option<&str>); 5] = [
            ("q", Some(&as_plain_words(&arguments.query))),
            ("pageno", Some(&arguments.page.unwrap_or(1).to_string())),
            ("language", arguments.language.as_deref().filter(|code| !code.is_empty())),
            ("time_range", arguments.time_range.map(Into::into)),
            ("categories", arguments.category.map(Into::into)),
        ];
        url.query_pairs_mut()
            .extend_pairs(parameters.into_iter().filter_map(|(name, value)| Some((name, value?))));

        let response = ask(url, context.setup()).await?;
        let reply =
            Some(&response).filter(|response| response.status == StatusCode::OK).and_then(Reply::read);
        reply.ok_or_else(|| explain_failure(&response))?.into_result(&arguments, context.max_chars())
    }

    /// With no query, an instance tells whether it serves JSON and searches for nothing.
    async fn check(&self, setup: &Setup) -> Result<String, String> {
        let response =
            async { ask(endpoint(setup)?, setup).await }.await.map_err(|error| error.to_string())?;
        match (response.status, stated_error(&response)) {
            (StatusCode::BAD_REQUEST, Some(_)) => Ok("SearXNG answers, and its JSON format is on.".into()),
            _ => Err(explain_failure(&response).to_string()),
        }
    }
}

/// The setting may hold a path prefix, or the search page as it was copied from a browser.
fn endpoint(setup: &Setup) -> Result<Url, ToolError> {
    let url = Url::parse(setup.settings.text(&SEARXNG_URL));
    let mut url = url.map_err(|_| ToolError::failed("search_not_set_up", "SEARXNG_URL is not set."))?;
    let path = url.path().trim_end_matches('/');
    let path = format!("{}/search", path.strip_suffix("/search").unwrap_or(path));
    url.set_path(&path);
    url.set_query(Some("format=json"));
    Ok(url)
}

/// SearXNG obeys words such as `!!g`, `:de` and `<3`, unless they are quoted.
fn as_plain_words(query: &str) -> String {
    let words = query.split(|letter: char| letter.is_whitespace() || letter.is_control());
    let words =
        words.filter(|word| !word.is_empty()).map(|word| match word.starts_with(['!', '?', ':', '<']) {
            true => format!("\"{word}\""),
            false => word.into(),
        });
    words.collect::<Vec<_>>().join(" ")
}

async fn ask(url: Url, setup: &Setup) -> Result<Response, ToolError> {
    // The limiter takes a request without these for a bot's. A redirect would leave the instance.
    let request = Request::get(url)
        .header(header::ACCEPT, "application/json, text/html;q=0.1")
        .header(header::ACCEPT_LANGUAGE, "*");
    let request = Request { max_redirects: 0, max_bytes: MAX_REPLY_BYTES, ..request };
    setup
        .egress
        .send(request, Who::Relay)
        .await
        .map_err(|error| web::failure("SearXNG (SEARXNG_URL)", &error))
}

fn stated_error(response: &Response) -> Option<String> {
    let body: Value = serde_json::from_slice(&response.body).ok()?;
    body["error"].as_str().map(|error| web::excerpt(error, 200))
}

fn explain_failure(response: &Response) -> ToolError {
    const LIMITER: &str = "turn SearXNG's limiter off, or list the gateway under pass_ip in limiter.toml";
    let (code, message) = match (response.status.as_u16(), stated_error(response)) {
        (403, _) => (
            "search_json_off",
            "SearXNG has its JSON format switched off. An admin must add json to search.formats in its \
             settings.yml and restart it."
                .into(),
        ),
        (429, _) => {
            ("search_rate_limited", format!("SearXNG's limiter refused the request. An admin can {LIMITER}."))
        }
        (300..400, _) => (
            "search_redirected",
            format!(
                "SearXNG answered with a redirect, which is not followed. An admin should check SEARXNG_URL, or {LIMITER}."
            ),
        ),
        (400, Some(error)) => return ToolError::invalid(format!("SearXNG rejected the search: {error}.")),
        (401, _) => ("search_failed", "SearXNG wants a login. An admin should check SEARXNG_URL.".into()),
        (200, _) if response.is_cut => {
            ("search_failed", format!("SearXNG's answer is over {} MiB.", MAX_REPLY_BYTES >> 20))
        }
        (500.., _) => ("search_failed", format!("SearXNG failed with {}. Try again later.", response.status)),
        _ => (
            "search_not_searxng",
            format!(
                "The server answered {}, but not with SearXNG's JSON. An admin should check SEARXNG_URL.",
                response.status
            ),
        ),
    };
    ToolError::failed(code, message)
}
