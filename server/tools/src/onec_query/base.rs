//! Reading from an infobase's OData interface, and reading its errors. Only GET is ever sent.

use std::{sync::LazyLock, time::Duration};

use aihummer_egress::{Egress, Request, Response, Who};
use aihummer_runtime::{Setup, ToolError, digest};
use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderValue, header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use regex::{Captures, Regex};
use serde_json::Value;
use url::Url;

use super::{PASSWORD, SYSTEM, URL, USER};
use crate::web::{
    self,
    business::{self, Credential},
};

const ROOT: &str = "/odata/standard.odata";
/// The first request after an idle spell can take over 30 seconds.
const TIME_LIMIT: Duration = Duration::from_secs(120);
const MAX_REPLY_BYTES: usize = 64 << 20;
/// OData's own punctuation stays. A space becomes %20: a form's `+` can make 1C ignore the filter.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'_')
    .remove(b'-')
    .remove(b'.')
    .remove(b',')
    .remove(b'(')
    .remove(b')')
    .remove(b'\'')
    .remove(b'=')
    .remove(b':')
    .remove(b'/')
    .remove(b'$')
    .remove(b'*');

/// A JSON string, or a number with more digits than a double holds.
static STRING_OR_LONG_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""(?:[^"\\]|\\.)*"|(-?[0-9][0-9.]{16,}(?:[eE][-+]?[0-9]+)?)"#).expect("the pattern is fixed")
});
static LONG_NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("[0-9][0-9.]{16}").expect("the pattern is fixed"));

pub(super) struct Base {
    /// With no credentials, and a trailing slash.
    root: Url,
    authorization: Option<HeaderValue>,
    credential: Credential,
    egress: Egress,
    /// Changes with the address or the user.
    pub identity: String,
}

impl Base {
    /// The setting may hold the infobase's address, or any address of its OData interface.
    pub fn new(setup: &Setup) -> Result<Self, ToolError> {
        let settings = &setup.settings;
        let url = Url::parse(settings.text(&URL));
        let url = url.map_err(|_| ToolError::failed("not_set_up", format!("{} is not set.", URL.key)))?;
        let field_or = |field: &str, in_url: &str| match field {
            "" => percent_decode_str(in_url).decode_utf8_lossy().into_owned(),
            given => given.into(),
        };
        let user = field_or(settings.text(&USER), url.username());
        let password = field_or(settings.text(&PASSWORD), url.password().unwrap_or_default());
        let basic = BASE64_STANDARD.encode(format!("{user}:{password}"));
        let mut authorization =
            HeaderValue::try_from(format!("Basic {basic}")).ok().filter(|_| !user.is_empty());
        authorization.iter_mut().for_each(|value| value.set_sensitive(true));
        let escaped = utf8_percent_encode(&password, NON_ALPHANUMERIC).to_string();
        let spellings = vec![basic, escaped, url.password().unwrap_or_default().into(), password];

        let infobase = &url.path()[..url.path().to_ascii_lowercase().find(ROOT).unwrap_or(url.path().len())];
        // The web client's address ends in its language.
        let infobase = ["/", "/ru_RU", "/en_US", "/ru"].iter().fold(infobase, |path, end| {
            path.strip_suffix(end).filter(|rest| !rest.is_empty() || *end == "/").unwrap_or(path)
        });
        let mut root = web::without_credentials(url.clone());
        root.set_path(&format!("{infobase}{ROOT}/"));
        root.set_query(None);
        root.set_fragment(None);
        let identity = digest(format!("{root} {user}"));
        Ok(Self {
            root,
            authorization,
            credential: Credential::new(spellings),
            egress: setup.egress.clone(),
            identity,
        })
    }

    pub fn host(&self) -> &str {
        self.root.host_str().unwrap_or_default()
    }

    /// The names of the published sets, which is far cheaper than `$metadata`.
    pub async fn set_names(&self) -> Result<Vec<String>, ToolError> {
        let sets = self.rows("", &[]).await?;
        Ok(sets
            .iter()
            .filter_map(|set| set["name"].as_str().or(set["url"].as_str()))
            .map(Into::into)
            .collect())
    }

    pub async fn rows(&self, path: &str, options: &[(&str, String)]) -> Result<Vec<Value>, ToolError> {
        match self.json(path, options).await?.get_mut("value").map(Value::take) {
            Some(Value::Array(rows)) => Ok(rows),
            _ => Err(not_odata()),
        }
    }

    pub async fn json(&self, path: &str, options: &[(&str, String)]) -> Result<Value, ToolError> {
        // `Accept` alone is not always obeyed.
        let mut text = self.text(path, &[&[("$format", "json".into())], options].concat()).await?;
        if LONG_NUMBER.is_match(&text) {
            let quoted = |found: &Captures| {
                found.get(1).map_or(found[0].to_owned(), |number| format!("\"{}\"", number.as_str()))
            };
            text = STRING_OR_LONG_NUMBER.replace_all(&text, quoted).into_owned();
        }
        let mut reply: Value =
            serde_json::from_str(&text).ok().filter(Value::is_object).ok_or_else(not_odata)?;
        self.credential.mask_in(&mut reply);
        Ok(reply)
    }

    /// An option with no value is left out.
    pub async fn text(&self, path: &str, options: &[(&str, String)]) -> Result<String, ToolError> {
        let options = options.iter().filter(|(_, value)| !value.is_empty());
        let query: Vec<_> =
            options.map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, ESCAPED))).collect();
        let mut url = self.root.clone();
        url.set_path(&format!("{}{}", self.root.path(), utf8_percent_encode(path, ESCAPED)));
        url.set_query(Some(query.join("&").as_str()).filter(|query| !query.is_empty()));
        let mut request = Request {
            max_redirects: 0,
            max_bytes: MAX_REPLY_BYTES,
            time_limit: TIME_LIMIT,
            ..Request::get(url)
        };
        request.headers.extend(self.authorization.clone().map(|value| (header::AUTHORIZATION, value)));

        let response = self.egress.send(request, Who::Tool).await;
        let response = response.map_err(|error| web::failure(&format!("{SYSTEM} ({})", URL.key), &error))?;
        if !response.status.is_success() || response.is_cut {
            return Err(self.failure(&response));
        }
        // It also drops a byte order mark.
        Ok(encoding_rs::UTF_8.decode(&response.body).0.into_owned())
    }

    fn failure(&self, response: &Response) -> ToolError {
        let (status, setting) = (response.status, URL.key);
        if status.is_redirection() {
            return business::redirected(SYSTEM, &URL, response, &self.credential);
        }
        let (code, words) = stated_error(&encoding_rs::UTF_8.decode(&response.body).0).unzip();
        let words = self.credential.quote(&words.unwrap_or_default());
        let (kind, message) = match (status.as_u16(), code.as_deref()) {
            _ if response.is_cut => (
                "bad_response",
                format!(
                    "answered with more than {} MiB. Ask for fewer rows or fields.",
                    MAX_REPLY_BYTES >> 20
                ),
            ),
            // It comes as a 401, though the password is right.
            (_, Some("20")) => (
                "no_access",
                format!(
                    "denies its user access to this data: {words:?}. An admin of {SYSTEM} can grant the right."
                ),
            ),
            (401, _) => (
                "bad_credentials",
                format!("rejects the login. An admin should check {} and {}.", USER.key, PASSWORD.key),
            ),
            (_, Some("8")) | (403, Some(_)) => {
                ("not_found", format!("does not publish this set, or has none of this name: {words:?}."))
            }
            (_, Some("9")) => ("not_found", format!("has no object with this key: {words:?}.")),
            (_, Some(_)) if words.contains("\"ГДЕ\"") => {
                return ToolError::invalid(format!(
                    "{SYSTEM} cannot apply this filter: {words:?}. Some bases cannot filter on a table part's Ref_Key or a \
                     register's Recorder: read the document by its key, or filter by Period."
                ));
            }
            (..500 | 501, Some(_)) => {
                return ToolError::invalid(format!("{SYSTEM} rejected the query: {words:?}."));
            }
            (_, Some(_)) => ("service_failed", format!("failed: {words:?}. The same query will fail again.")),
            (500.., None) => {
                ("service_failed", format!("or its web server failed with {status}. Try again later."))
            }
            (414, None) => {
                return ToolError::invalid("The query is too long for 1C's web server. Shorten the filter.");
            }
            _ => (
                "bad_response",
                format!(
                    "answered {status}, but not as OData. An admin should check {setting}, and that OData is published."
                ),
            ),
        };
        ToolError::failed(kind, format!("{SYSTEM} {message}"))
    }
}

/// As a login page does, with status 200.
pub(super) fn not_odata() -> ToolError {
    let message = format!(
        "The server answered, but not as {SYSTEM}'s OData interface does. An admin should check {}.",
        URL.key
    );
    ToolError::failed("bad_response", message)
}

/// Its code and words, which come as JSON or as XML.
fn stated_error(body: &str) -> Option<(String, String)> {
    if let Ok(json) = serde_json::from_str::<Value>(body) {
        let error = &json["odata.error"];
        return Some((error["code"].as_str()?.into(), error["message"]["value"].as_str()?.into()));
    }
    let xml = roxmltree::Document::parse(body).ok()?;
    let text_of = |name: &str| {
        Some(xml.root_element().children().find(|node| node.has_tag_name(name))?.text()?.to_owned())
    };
    text_of("code").zip(text_of("message"))
}
