//! Calling a method of the portal, and reading its errors.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use aihummer_egress::{Egress, Request, Response, Who};
use aihummer_runtime::{Setup, ToolError, now};
use http::{Method, header};
use parking_lot::Mutex;
use serde_json::Value;
use url::{Host, Url};

use super::{SYSTEM, WEBHOOK_URL, fields::Fields};
use crate::web::{
    self,
    business::{self, Credential},
};

/// The portal itself cuts a request off at 60 seconds.
const TIME_LIMIT: Duration = Duration::from_secs(65);
const MAX_REPLY_BYTES: usize = 16 << 20;
/// The portal admits two requests a second once a burst is spent.
const RATE_PAUSES_MS: [u64; 4] = [500, 1000, 2000, 4000];
const MIN_CODE_CHARS: usize = 8;

/// With the webhook that they came from, and when.
type KeptFields = (Url, Instant, Arc<Fields>);

/// What the three tools keep between calls.
#[derive(Default)]
pub(super) struct Memory {
    /// By kind of record.
    pub fields: Mutex<HashMap<&'static str, KeptFields>>,
    /// When each method's time budget is renewed. Only a successful reply says so.
    budget_resets: Mutex<HashMap<&'static str, i64>>,
}

pub(super) struct Portal<'a> {
    /// With the secret, and a trailing slash.
    pub webhook: Url,
    /// Who made the webhook.
    pub user_id: u64,
    pub memory: &'a Memory,
    egress: &'a Egress,
    credential: Credential,
}

/// Takes the webhook also as the portal shows it, with an example method at its end.
pub(super) fn read_webhook(typed: &str) -> Result<String, String> {
    let (url, ..) =
        split_webhook(typed).ok_or("an incoming webhook, as in https://PORTAL/rest/USER/CODE/")?;
    let is_local = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    match url.scheme() {
        "https" => Ok(url.into()),
        "http" if is_local => Ok(url.into()),
        _ => Err("an address that starts with https://, as the secret is part of it".into()),
    }
}

fn split_webhook(typed: &str) -> Option<(Url, u64, String)> {
    let url = Url::parse(typed).ok()?;
    let (prefix, rest) = url.path().split_once("/rest/")?;
    let mut parts = rest.strip_prefix("api/").unwrap_or(rest).split('/');
    let (user_id, code) = (parts.next()?.parse().ok()?, parts.next()?);
    let is_code = code.len() >= MIN_CODE_CHARS && code.bytes().all(|byte| byte.is_ascii_alphanumeric());
    // A path that began with two slashes would name another host.
    let path = format!("{prefix}/rest/{user_id}/{code}/");
    let webhook = url.join(&format!("/{}", path.trim_start_matches('/'))).ok()?;
    is_code.then(|| (webhook, user_id, code.into()))
}

impl<'a> Portal<'a> {
    pub fn new(setup: &'a Setup, memory: &'a Memory) -> Result<Self, ToolError> {
        let (webhook, user_id, code) = split_webhook(setup.settings.text(&WEBHOOK_URL))
            .ok_or_else(|| ToolError::failed("not_set_up", format!("{} is not set.", WEBHOOK_URL.key)))?;
        Ok(Self { webhook, user_id, memory, egress: &setup.egress, credential: Credential::new(vec![code]) })
    }

    pub fn host(&self) -> &str {
        self.webhook.host_str().unwrap_or_default()
    }

    /// Gives the whole envelope, as `total` and `next` lie beside `result`.
    pub async fn read(&self, method: &'static str, parameters: &Value) -> Result<Value, ToolError> {
        self.call(method, parameters, false).await
    }

    pub async fn write(&self, method: &'static str, parameters: &Value) -> Result<Value, ToolError> {
        self.call(method, parameters, true).await
    }

    async fn call(&self, method: &'static str, parameters: &Value, writes: bool) -> Result<Value, ToolError> {
        let mut pauses = RATE_PAUSES_MS.into_iter();
        loop {
            let response = self.send(method, parameters, writes).await?;
            let body = response.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&response.body);
            let mut envelope: Value = serde_json::from_slice(body).unwrap_or_default();
            // An error's code can be empty, "0" or a number: only its presence tells.
            if response.status.is_success()
                && envelope.get("error").is_none()
                && envelope.get("result").is_some()
            {
                if let Some(reset) = envelope["time"]["operating_reset_at"].as_i64() {
                    self.memory.budget_resets.lock().insert(method, reset);
                }
                self.credential.mask_in(&mut envelope);
                return Ok(envelope);
            }
            // The limiter turns a request away before it runs, so even a write can be sent again.
            match pauses.next().filter(|_| envelope["error"] == "QUERY_LIMIT_EXCEEDED") {
                Some(pause) => tokio::time::sleep(Duration::from_millis(pause)).await,
                None => return Err(self.failure(method, &response, &envelope, writes)),
            }
        }
    }

    async fn send(&self, method: &str, parameters: &Value, writes: bool) -> Result<Response, ToolError> {
        let mut url = self.webhook.clone();
        url.set_path(&format!("{}{method}", self.webhook.path()));
        let request = Request::new(Method::POST, url)
            .header(header::CONTENT_TYPE, "application/json")
            .header(header::ACCEPT, "application/json");
        let request = Request {
            body: parameters.to_string().into(),
            max_redirects: 0,
            max_bytes: MAX_REPLY_BYTES,
            time_limit: TIME_LIMIT,
            is_repeatable: !writes,
            ..request
        };
        self.egress
            .send(request, Who::Tool)
            .await
            .map_err(|error| web::failure_of(&format!("{SYSTEM} ({})", WEBHOOK_URL.key), &error, writes))
    }

    fn failure(&self, method: &str, response: &Response, envelope: &Value, writes: bool) -> ToolError {
        let (status, setting) = (response.status, WEBHOOK_URL.key);
        if status.is_redirection() {
            return business::redirected(SYSTEM, &WEBHOOK_URL, response, &self.credential);
        }
        let code = envelope.get("error").map(plain);
        let words = self.credential.quote(&plain(&envelope["error_description"]).replace("<br>", " "));
        let said = match self.credential.quote(code.as_deref().unwrap_or_default()).as_str() {
            "" | "0" => format!("{words:?}"),
            code => format!("{words:?} ({code})"),
        };
        let (kind, message) = match (status.as_u16(), code.as_deref()) {
            (_, Some("QUERY_LIMIT_EXCEEDED")) => {
                ("rate_limited", "gets too many requests, and did nothing. Try again in a minute.".into())
            }
            (_, Some("OPERATION_TIME_LIMIT")) => {
                let reset = self.memory.budget_resets.lock().get(method).map(|reset| reset - now() / 1000);
                let wait = reset
                    .filter(|wait| *wait > 0)
                    .map_or("up to ten minutes".into(), |wait| format!("{wait} seconds"));
                (
                    "rate_limited",
                    format!(
                        "has blocked {method}, which has used up its time. Wait {wait}; other actions still work."
                    ),
                )
            }
            (_, Some("OVERLOAD_LIMIT")) => (
                "blocked",
                "has blocked this portal's API. Only its support can lift that, so do not retry.".into(),
            ),
            (_, Some("PORTAL_DELETED")) => (
                "bad_credentials",
                format!("says that the portal is deleted. An admin should check {setting}."),
            ),
            (401, _) => (
                "bad_credentials",
                format!("rejects the webhook, which may have expired. An admin should check {setting}."),
            ),
            (_, Some("insufficient_scope")) => {
                let scope = method.split('.').next().unwrap_or_default().trim_end_matches('s');
                ("no_access", format!("wants the scope {scope}, which an admin must add to the webhook."))
            }
            (403, Some(_)) | (_, Some("ACCESS_DENIED")) => (
                "no_access",
                format!(
                    "denies access: {said}. The webhook's employee lacks the right, or the plan has no REST API."
                ),
            ),
            (404, Some(_)) => ("unsupported", format!("does not have the method {method}: {said}.")),
            (400, Some("NOT_FOUND")) => {
                ("not_found", "has no such record, or the webhook's employee may not read it.".into())
            }
            (..500, Some(_)) => return ToolError::invalid(format!("{SYSTEM} rejected it: {said}.")),
            (_, Some(_)) => ("service_failed", format!("failed with {status}: {said}.")),
            _ if response.is_cut => (
                "bad_response",
                format!("answered with more than {} MiB. Select fewer fields.", MAX_REPLY_BYTES >> 20),
            ),
            _ => (
                "bad_response",
                format!(
                    "answered {status}, but not as its REST API does. If this lasts, an admin should check {setting}."
                ),
            ),
        };
        let message = format!("{SYSTEM} {message}");
        let may_have_run = matches!(kind, "service_failed" | "bad_response") && !status.is_client_error();
        if writes && may_have_run {
            ToolError::Interrupted(message)
        } else {
            ToolError::failed(kind, message)
        }
    }
}

/// The portal gives the same id as a number in one place and as text in another.
pub(super) fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// For an answer that is JSON, but lacks what the method always gives.
pub(super) fn malformed(method: &str, writes: bool) -> ToolError {
    let message = format!("{SYSTEM} answered {method} in a form that this tool does not know.");
    if writes { ToolError::Interrupted(message) } else { ToolError::failed("bad_response", message) }
}
