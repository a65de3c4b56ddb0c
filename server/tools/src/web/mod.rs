//! What the tools that speak HTTP share.

pub(crate) mod body;
pub(crate) mod business;

use aihummer_egress::{DialError, HttpError, HttpFailure, Refusal, Target, Who};
use aihummer_runtime::{
    Availability, CallContext, Setting, Setup, ToolError,
    network::{AIRGAPPED, CA_FILE, EGRESS_ALLOW, PROXY},
};
use serde_json::Value;
use url::Url;

pub(crate) const GROUP: &str = "Web";
const MAX_URL_BYTES: usize = 16 * 1024;

/// The settings of a tool that goes wherever the model says.
pub(crate) fn network_settings() -> Vec<&'static Setting> {
    vec![&AIRGAPPED, &EGRESS_ALLOW, &PROXY, &CA_FILE]
}

/// The availability of such a tool.
pub(crate) fn open_web(setup: &Setup) -> Availability {
    match (setup.settings.switch(&AIRGAPPED), setup.settings.text(&EGRESS_ALLOW)) {
        (false, _) => Availability::On,
        (true, "") => Availability::air_gapped(
            "The air gap leaves it nothing to reach.",
            "List internal hosts in AIHUMMER_EGRESS_ALLOW.",
            &EGRESS_ALLOW,
        ),
        (true, _) => {
            Availability::Narrowed("It reaches only the internal hosts in AIHUMMER_EGRESS_ALLOW.".into())
        }
    }
}

/// Its self-check, which contacts nobody.
pub(crate) fn describe_reach(setup: &Setup) -> String {
    let settings = &setup.settings;
    let route = if settings.text(&PROXY).is_empty() { "" } else { " through the company proxy" };
    match (settings.switch(&AIRGAPPED), settings.text(&EGRESS_ALLOW)) {
        (true, listed) => format!("Air-gapped: it may reach only {listed}."),
        (false, "") => format!("It may reach public addresses{route}, and no internal host."),
        (false, listed) => format!("It may reach public addresses{route}, and {listed}."),
    }
}

/// A URL that the model gave.
pub(crate) fn read_url(typed: &str) -> Result<Url, ToolError> {
    if typed.len() > MAX_URL_BYTES {
        return Err(ToolError::invalid(format!("url can have at most {MAX_URL_BYTES} bytes.")));
    }
    let problem = match Url::parse(typed.trim()) {
        Ok(url) if !matches!(url.scheme(), "http" | "https") => {
            "it does not start with http:// or https://".into()
        }
        Ok(url) => match Target::of(&url) {
            Ok(_) => return Ok(url),
            Err(error) => error.to_string(),
        },
        Err(url::ParseError::RelativeUrlWithoutBase) => "it does not start with http:// or https://".into(),
        Err(error) => error.to_string(),
    };
    Err(ToolError::invalid(format!("url cannot be used: {problem}.")))
}

/// The URL as an approver should read it, or the guard's refusal, so that nobody is asked in vain.
/// No name is resolved here: a query would tell its server of a call that may yet be denied.
pub(crate) fn screened_url(typed: &str, context: &CallContext) -> Result<Url, ToolError> {
    let url = read_url(typed)?;
    screen(&url, Who::Model, context.setup()).map_err(|refusal| refused(&refusal))?;
    Ok(without_credentials(url))
}

/// They are secrets, and `https://bank.example@evil.example` misleads.
pub(crate) fn without_credentials(mut url: Url) -> Url {
    // These fail only on a URL that can hold none.
    let _ = (url.set_username(""), url.set_password(None));
    url
}

/// What the guard can say of a URL without asking a name server.
pub(crate) fn screen(url: &Url, who: Who, setup: &Setup) -> Result<(), Refusal> {
    Target::of(url).map_or(Ok(()), |target| setup.egress.screen(&target, who))
}

/// For a request that changed nothing. `subject` names the server, as in "GitHub".
pub(crate) fn failure(subject: &str, error: &HttpError) -> ToolError {
    let code = match &error.failure {
        HttpFailure::Dial(DialError::Refused(refusal)) => return refused(refusal),
        HttpFailure::Dial(_) | HttpFailure::BadUrl => "unreachable",
        HttpFailure::TimedOut(_) => "timeout",
        HttpFailure::Broken(_) => "bad_response",
        HttpFailure::TooManyRedirects(_) | HttpFailure::BadRedirect => "bad_redirect",
    };
    ToolError::failed(code, format!("The request to {subject} failed: {error}."))
}

/// For a request that may write: once it is on its way, its outcome is unknown.
pub(crate) fn failure_of(subject: &str, error: &HttpError, writes: bool) -> ToolError {
    match error.maybe_sent && writes {
        true => ToolError::Interrupted(format!(
            "The request was sent to {subject}, but {}. It may have taken effect: check before you repeat it.",
            error.to_string().trim_end_matches('.')
        )),
        false => failure(subject, error),
    }
}

pub(crate) fn refused(refusal: &Refusal) -> ToolError {
    ToolError::forbidden("egress_refused", refusal.to_string())
}

/// Another party's words, on one line and of a length that suits a message or a snippet.
pub(crate) fn excerpt(text: &str, max_chars: usize) -> String {
    let mut letters = text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    let start: String = letters.by_ref().take(max_chars).collect();
    if letters.next().is_some() { start + "…" } else { start }
}

/// A result's `note`: the sentences that apply.
pub(crate) fn join_notes(notes: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    notes.into_iter().flatten().reduce(|all, next| format!("{all} {next}"))
}

/// A result without the fields that have no value.
pub(crate) fn without_nulls(mut result: Value) -> Value {
    if let Some(fields) = result.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    result
}

/// As many of the items as fit a result, and always the first.
pub(crate) fn fitting(items: impl Iterator<Item = Value>, max_chars: usize) -> Vec<Value> {
    let mut used = 0;
    let fits = |item: &Value| {
        let is_first = used == 0;
        used += item.to_string().chars().count();
        is_first || used <= max_chars
    };
    items.take_while(fits).collect()
}
