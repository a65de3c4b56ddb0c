//! HTTP requests with capped time, redirects and size.

use std::{
    error::Error,
    io,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header, uri::PathAndQuery};
use http_body_util::{BodyExt, Full};
use percent_encoding::percent_decode_str;
use tokio::time::{Instant, timeout_at};
use tower::{ServiceExt, service_fn};
use tower_http::decompression::Decompression;
use url::{Position, Url};

use crate::{
    DialError, Egress, Refusal, Reuse, Target, Who,
    pool::Way,
    transport::{Message, Transport},
};

const USER_AGENT: &str = concat!("Mozilla/5.0 (compatible; aihummer/", env!("CARGO_PKG_VERSION"), ")");

const USUAL_HEADERS: usize = 12;

/// Any header can hold a credential, so only these follow a redirect to another origin.
const HARMLESS_HEADERS: [HeaderName; 4] =
    [header::ACCEPT, header::ACCEPT_LANGUAGE, header::RANGE, header::USER_AGENT];

/// Any method but GET and HEAD is a write, which is sent at most once unless it `is_repeatable`.
#[derive(Clone)]
pub struct Request {
    pub method: Method,
    /// A user name and password in it are sent as Basic credentials.
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// With 0, a redirect is the response.
    pub max_redirects: u8,
    /// Counted after decompression.
    pub max_bytes: usize,
    /// For everything: connecting, redirects and the body.
    pub time_limit: Duration,
    /// For an API that reads by POST: like a GET, it takes a kept connection and may be sent twice.
    pub is_repeatable: bool,
}

#[derive(Debug)]
pub struct Response {
    /// Where the redirects ended.
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// The body went on past `max_bytes`.
    pub is_cut: bool,
    /// Why the redirect that answered a write was not followed to its end.
    pub unfollowed: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{failure}")]
pub struct HttpError {
    pub failure: HttpFailure,
    /// A connection was made, so the server may have acted on the request.
    pub maybe_sent: bool,
}

/// None quotes the URL.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HttpFailure {
    #[error(transparent)]
    Dial(#[from] DialError),
    #[error("the address is not a valid http or https URL")]
    BadUrl,
    #[error("no complete answer came in {} s", .0.as_secs_f32())]
    TimedOut(Duration),
    #[error("the answer broke off or is malformed: {0}")]
    Broken(String),
    #[error("it redirects more than {0} times")]
    TooManyRedirects(u8),
    #[error("it redirects to something other than an http or https URL")]
    BadRedirect,
}

impl Egress {
    /// Whoever chose the first address, one on another origin is judged as the model's.
    pub async fn send(&self, mut request: Request, who: Who) -> Result<Response, HttpError> {
        let deadline = Instant::now() + request.time_limit;
        let response = self.exchange(&mut request, who, deadline).await?;
        if !request.follows(&response) {
            return Ok(response);
        }
        if !request.writes() {
            return self.follow(request, &response, who, deadline).await;
        }
        // The write has been answered, and no later failure may hide that.
        let is_done = response.status == StatusCode::SEE_OTHER
            || request.method == Method::POST && matches!(response.status.as_u16(), 301 | 302);
        if !is_done {
            let unfollowed = Some("a write is not sent again to another address".into());
            return Ok(Response { unfollowed, ..response });
        }
        request.turn_into_get();
        let followed = self.follow(request, &response, who, deadline).await;
        Ok(followed.unwrap_or_else(|error| Response { unfollowed: Some(error.to_string()), ..response }))
    }

    async fn follow(
        &self,
        mut request: Request,
        first: &Response,
        mut who: Who,
        deadline: Instant,
    ) -> Result<Response, HttpError> {
        let failed = |failure| HttpError { failure, maybe_sent: true };
        let mut location = first.location();
        for _ in 0..request.max_redirects {
            let next = location.ok_or_else(|| failed(HttpFailure::BadRedirect))?;
            if next.origin() != request.url.origin() {
                who = Who::Model;
                request.keep_headers(|name| HARMLESS_HEADERS.contains(name));
                request.body.clear();
            }
            request.url = next;
            let response = self.exchange(&mut request, who, deadline).await?;
            if !request.follows(&response) {
                return Ok(response);
            }
            location = response.location();
        }
        Err(failed(HttpFailure::TooManyRedirects(request.max_redirects)))
    }

    /// What comes before any sending.
    pub(crate) fn admit(
        &self,
        request: &mut Request,
        who: Who,
        reuse: Reuse,
    ) -> Result<Transport, HttpError> {
        let unsent = |failure| HttpError { failure, maybe_sent: false };
        if let Some(credentials) = take_credentials(&mut request.url) {
            request.headers.entry(header::AUTHORIZATION).or_insert(credentials);
        }
        let target = Target::of(&request.url).map_err(|_| unsent(HttpFailure::BadUrl))?;
        let era = self.screen(&target, who).and_then(|()| self.era(&target));
        let era = era.map_err(|refusal| unsent(DialError::from(refusal).into()))?;
        Ok(Transport {
            pool: Arc::downgrade(&era.pool),
            way: Way { target, is_tls: request.url.scheme() == "https", who, reuse },
        })
    }

    /// One request and its response.
    async fn exchange(
        &self,
        request: &mut Request,
        who: Who,
        deadline: Instant,
    ) -> Result<Response, HttpError> {
        let is_sent_once = request.writes() && !request.is_repeatable;
        let reuse = if is_sent_once { Reuse::WarmConnection } else { Reuse::KeptConnection };
        let transport = self.admit(request, who, reuse)?;
        match request.carry(self, transport, deadline).await {
            Err((_, Stage::Unanswered)) if !is_sent_once => {
                let transport = self.admit(request, who, Reuse::Never)?;
                Box::pin(request.carry(self, transport, deadline)).await
            }
            outcome => outcome,
        }
        .map_err(|(error, _)| error)
    }
}

/// Whether a failure is that of a connection that closed before it answered.
enum Stage {
    Unanswered,
    Other,
}

impl Request {
    pub fn new(method: Method, url: Url) -> Self {
        Self {
            method,
            url,
            headers: HeaderMap::with_capacity(USUAL_HEADERS),
            body: Bytes::new(),
            max_redirects: 10,
            max_bytes: 10 << 20,
            time_limit: Duration::from_secs(30),
            is_repeatable: false,
        }
    }

    pub fn get(url: Url) -> Self {
        Self::new(Method::GET, url)
    }

    pub fn header(mut self, name: HeaderName, value: &'static str) -> Self {
        self.headers.insert(name, HeaderValue::from_static(value));
        self
    }

    pub fn writes(&self) -> bool {
        !matches!(self.method, Method::GET | Method::HEAD)
    }

    fn follows(&self, response: &Response) -> bool {
        self.max_redirects > 0
            && matches!(response.status.as_u16(), 301..=303 | 307 | 308)
            && response.headers.contains_key(header::LOCATION)
    }

    fn turn_into_get(&mut self) {
        self.method = Method::GET;
        self.body.clear();
        self.keep_headers(|name| !name.as_str().starts_with("content-"));
    }

    fn keep_headers(&mut self, keep: impl Fn(&HeaderName) -> bool) {
        let kept = self.headers.iter().filter(|(name, _)| keep(name));
        self.headers = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
    }

    pub(crate) fn into_message(self) -> Result<Message, HttpError> {
        let Self { method, url, mut headers, body, .. } = self;
        let path = PathAndQuery::try_from(&url[Position::BeforePath..Position::AfterQuery]);
        let host = HeaderValue::from_str(&url[Position::BeforeHost..Position::AfterPort]);
        let (true, Ok(path), Ok(host)) = (is_web(&url), path, host) else {
            return Err(HttpError { failure: HttpFailure::BadUrl, maybe_sent: false });
        };
        headers.entry(header::HOST).or_insert(host);
        headers.entry(header::USER_AGENT).or_insert(HeaderValue::from_static(USER_AGENT));
        headers.entry(header::ACCEPT).or_insert(HeaderValue::from_static("*/*"));
        if matches!(method, Method::POST | Method::PUT | Method::PATCH) {
            // hyper leaves it out for an empty body, and many servers then answer 411.
            headers.insert(header::CONTENT_LENGTH, body.len().into());
        }
        let mut message = Message::new(Full::new(body));
        (*message.method_mut(), *message.uri_mut(), *message.headers_mut()) = (method, path.into(), headers);
        Ok(message)
    }

    async fn carry(
        &self,
        egress: &Egress,
        transport: Transport,
        deadline: Instant,
    ) -> Result<Response, (HttpError, Stage)> {
        let message = self.clone().into_message().map_err(|error| (error, Stage::Other))?;
        let (mut stage, maybe_sent) = (Stage::Other, AtomicBool::new(false));
        let exchange = async {
            let send = service_fn(|message| egress.transmit(&transport, message, &maybe_sent));
            let answer = Decompression::new(send).oneshot(message).await.inspect_err(|failure| {
                if matches!(failure, HttpFailure::Broken(_)) {
                    stage = Stage::Unanswered;
                }
            })?;
            let (http::response::Parts { status, headers, .. }, body) = answer.into_parts();
            let url = self.url.clone();
            let mut response =
                Response { url, status, headers, body: Vec::new(), is_cut: false, unfollowed: None };
            let mut body = std::pin::pin!(body);
            let is_wanted = self.writes() || !self.follows(&response);
            while is_wanted
                && !response.is_cut
                && let Some(frame) = body.frame().await
            {
                let data = frame.map_err(|error| failure_of(&*error))?.into_data().unwrap_or_default();
                let room = self.max_bytes - response.body.len();
                response.body.extend_from_slice(&data[..data.len().min(room)]);
                response.is_cut = data.len() > room;
            }
            Ok(response)
        };
        let outcome =
            timeout_at(deadline, exchange).await.unwrap_or(Err(HttpFailure::TimedOut(self.time_limit)));
        outcome.map_err(|failure| (HttpError { failure, maybe_sent: maybe_sent.into_inner() }, stage))
    }
}

impl Response {
    /// A header's value, if it is there and is ASCII.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn location(&self) -> Option<Url> {
        let location = String::from_utf8_lossy(self.headers.get(header::LOCATION)?.as_bytes());
        self.url.join(&location).ok().filter(is_web)
    }
}

impl HttpError {
    pub fn refusal(&self) -> Option<&Refusal> {
        match &self.failure {
            HttpFailure::Dial(DialError::Refused(refusal)) => Some(refusal),
            _ => None,
        }
    }
}

fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

/// Finds our own error among the causes, or else the deepest one.
pub(crate) fn failure_of(error: &(dyn Error + 'static)) -> HttpFailure {
    if let Some(error) = error.downcast_ref::<DialError>() {
        return error.clone().into();
    }
    if let Some(refusal) = error.downcast_ref::<Refusal>() {
        return DialError::from(refusal.clone()).into();
    }
    // An I/O error's `source` skips the error that it holds.
    let held = error.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
    held.map(|held| held as &dyn Error)
        .or(error.source())
        .map_or_else(|| HttpFailure::Broken(error.to_string()), failure_of)
}

/// Moves a URL's user name and password into a Basic credential.
pub(crate) fn take_credentials(url: &mut Url) -> Option<HeaderValue> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    url.set_username("").and(url.set_password(None)).ok()?;
    let encoded = BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<u8>>());
    let mut value = HeaderValue::try_from(format!("Basic {encoded}")).ok()?;
    value.set_sensitive(true);
    Some(value)
}
