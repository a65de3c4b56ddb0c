//! What the speech and picture tools share: their service's availability, time limit and failures.

use std::time::Duration;

use aihummer_egress::{HttpError, Request, Who};
use aihummer_library::models::{Model, ModelError};
use aihummer_model::{Fact, Layout};
use aihummer_runtime::{Availability, Explanation, Kind, Setting, Setup, ToolError};
use http::Method;

use crate::web;

pub const TOOL_GROUP: &str = "Work";
/// A long speech takes many requests, each within [`TIMEOUT`].
pub const TOOL_TIME_LIMIT: Duration = Duration::from_secs(30 * 60);
const MAX_COMPLAINT_CHARS: usize = 400;

/// What most of the settings have in common.
pub const PLAIN: Setting = Setting {
    key: "",
    title: "",
    group: "Speech and images",
    help: "",
    help_ru: "",
    kind: Kind::Text,
    default: "",
    stored_only: false,
    secret: false,
};

pub static TIMEOUT: Setting = Setting {
    key: "AIHUMMER_MEDIA_TIMEOUT",
    title: "Wait for speech or a picture",
    help: "For one request to the speech or image service.",
    help_ru: "На один запрос к сервису речи или изображений.",
    kind: Kind::Duration { min: Duration::from_secs(1), max: Duration::from_secs(600) },
    default: "3m",
    ..PLAIN
};

pub struct Service<'a> {
    /// As in "the speech service".
    pub kind: &'static str,
    pub model: Model,
    pub setup: &'a Setup,
}

impl Service<'_> {
    pub fn availability(&self) -> Availability {
        let (kind, url) = (self.kind, self.model.url);
        let Ok(request) = self.model.request(Method::GET, "") else {
            let remedy = format!("Set {} to an OpenAI-compatible API.", url.key);
            return Availability::missing(format!("No {kind} service is set."), remedy, Some(url));
        };
        match web::screen(&request.url, Who::Tool, self.setup) {
            Ok(()) => Availability::On,
            Err(refusal) => {
                Availability::air_gapped(refusal.to_string(), format!("Use an internal {kind} service."), url)
            }
        }
    }

    /// Bound to the service and the model, as they are who gets the text.
    pub fn explain(&self, sentence: String) -> Result<Explanation, ToolError> {
        let request = self.model.request(Method::GET, "").map_err(|error| self.failure(error))?;
        let target = format!("{} {}", request.url.origin().ascii_serialization(), self.model.name());
        Ok(Explanation { sentence, context: vec![Fact::new("Sent to", target.trim(), Layout::Line)], target })
    }

    /// Once: a repeat would be paid for again.
    pub async fn send(
        &self,
        request: Result<Request, ModelError>,
        max_bytes: usize,
    ) -> Result<Vec<u8>, ToolError> {
        let time_limit = self.setup.settings.duration(&TIMEOUT);
        let sent = async { self.model.send(Request { max_bytes, time_limit, ..request? }).await };
        sent.await.map_err(|error| self.failure(error))
    }

    pub fn failed(&self, code: &'static str, what_it_did: &str) -> ToolError {
        ToolError::failed(code, format!("The {} service {what_it_did}.", self.kind))
    }

    fn failure(&self, error: ModelError) -> ToolError {
        let Model { name, url, key, .. } = &self.model;
        let (status, complaint) = match error {
            ModelError::Status(status, complaint) => (status, complaint),
            ModelError::Request(failure) => {
                return web::failure(
                    &format!("the {} service", self.kind),
                    &HttpError { failure, maybe_sent: false },
                );
            }
            ModelError::TooLarge(_) => {
                return self.failed("too_large", &format!("was not heard out: {error}"));
            }
            _ => return self.failed("unreachable", &format!("cannot be used: {error}")),
        };
        let words =
            complaint.message.map(|words| format!(" ({})", web::excerpt(&words, MAX_COMPLAINT_CHARS)));
        let (code, advice) = match status.as_u16() {
            401 | 403 => ("service_key_refused", format!("An admin should check {}", key.key)),
            429 if complaint.is_out_of_quota => (
                "service_out_of_quota",
                "The account's quota is used up, so trying again will not help".into(),
            ),
            429 => match complaint.retry_after_seconds {
                Some(seconds) => ("service_rate_limited", format!("Try again in {seconds} s")),
                None => ("service_rate_limited", "Try again later".into()),
            },
            300..=399 | 404 | 405 => {
                ("service_error", format!("An admin should check {} and {}", url.key, name.key))
            }
            400..=499 if self.model.name().is_empty() => (
                "service_rejected",
                format!("Change the arguments; if it wants a model, an admin sets {}", name.key),
            ),
            400..=499 => ("service_rejected", "Change the arguments".into()),
            _ => ("service_error", "Try again later".into()),
        };
        self.failed(code, &format!("answered {status}{}. {advice}", words.unwrap_or_default()))
    }
}

/// A required text of at most `max_chars`.
pub fn require_text(argument: &str, text: &str, max_chars: usize) -> Result<(), ToolError> {
    match text.trim().is_empty() || text.chars().nth(max_chars).is_some() {
        true => Err(ToolError::invalid(format!("{argument} must have 1 to {max_chars} characters."))),
        false => Ok(()),
    }
}
