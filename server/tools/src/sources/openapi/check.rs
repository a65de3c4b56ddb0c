//! Trying an API. Only an operation can show that the credentials are wrong.

use std::time::Duration;

use aihummer_egress::Request;
use aihummer_runtime::{Definition, Setup};
use http::{Method, StatusCode};
use serde::Deserialize;
use serde_json::json;

use super::{Api, request, route::Route};
use crate::web;

/// More than one, as the simplest operations are often open to all.
const TRIED_READS: usize = 3;
const TIME_LIMIT: Duration = Duration::from_secs(15);
const MAX_BYTES: usize = 64 << 10;
/// Some APIs end a session on a GET.
const ENDS_A_SESSION: [&str; 4] = ["logout", "logoff", "signout", "revoke"];

impl Api {
    pub(super) async fn try_out(&self, setup: &Setup) -> Result<String, String> {
        let reads = self.reads.lock().clone();
        let mut trials: Vec<_> =
            reads.iter().filter_map(|read| self.trial_of(read)).take(TRIED_READS).collect();
        let mut caveat = "";
        if trials.is_empty() {
            trials.push(("HEAD on the base URL", Request::new(Method::HEAD, self.target()?.clone())));
            caveat = " No tool of it reads without arguments, so the credentials may still be wrong.";
        }
        let (mut said, mut are_all_forbidden) = (Vec::new(), caveat.is_empty());
        for (what, request) in trials {
            let status = self.status_of(request, setup).await?;
            let answer = format!("{} gives {status}", web::excerpt(what, 100));
            if let Some(trouble) = trouble_in(status) {
                return Err(format!("{answer}. {trouble}"));
            }
            are_all_forbidden &= status == StatusCode::FORBIDDEN;
            said.push(answer);
        }
        match are_all_forbidden {
            true => Err(format!("{}. Check the credentials.", said.join("; "))),
            false => Ok(format!("The server is there: {}.{caveat}", said.join("; "))),
        }
    }

    fn trial_of<'a>(&self, read: &'a Definition) -> Option<(&'a str, Request)> {
        let route = Route::deserialize(&read.detail).ok()?;
        let letters = route.path.to_lowercase().replace(['-', '_'], "");
        if route.schema["required"].get(0).is_some()
            || ENDS_A_SESSION.iter().any(|word| letters.contains(word))
        {
            return None;
        }
        let request =
            request::build(&route, &route.method.parse().ok()?, &self.base_of(&route).ok()?, &json!({}));
        Some((&read.id, request.ok()?))
    }

    async fn status_of(&self, mut request: Request, setup: &Setup) -> Result<StatusCode, String> {
        (request.max_redirects, request.max_bytes, request.time_limit) = (0, MAX_BYTES, TIME_LIMIT);
        let response = self.send(request, &setup.egress).await;
        response.map(|response| response.status).map_err(|error| error.to_string())
    }
}

/// For a status that speaks of the whole source, and not of one request.
pub(super) fn trouble_in(status: StatusCode) -> Option<&'static str> {
    match status.as_u16() {
        401 => Some("Check the credentials."),
        502..=504 => Some("Its server is out of service."),
        _ => None,
    }
}
