//! Putting a source's credentials on a request.

use std::time::{Duration, Instant};

use aihummer_egress::{Egress, Request, Response, Who};
use aihummer_runtime::{Auth, Credentials, KeyPlace, Secrets, ToolError};
use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, HeaderName, HeaderValue, Method, header};
use parking_lot::Mutex;
use serde_json::Value;
use url::{Url, form_urlencoded};

use crate::web::{excerpt, failure};

const TOKEN_TIME_LIMIT: Duration = Duration::from_secs(15);
const MAX_TOKEN_ANSWER_BYTES: usize = 256 << 10;
/// For a token that does not say how long it lasts.
const DEFAULT_LIFETIME_SECONDS: u64 = 300;
const MAX_LIFETIME_SECONDS: u64 = 24 * 3600;
/// Earlier tokens may still be valid, and may still come back in an answer.
const REMEMBERED_TOKENS: usize = 4;
/// So long, those who waited for a failed request take its answer, and do not queue up to repeat it.
const FAILURE_LIFETIME: Duration = Duration::from_secs(1);

pub(super) struct Authorizer {
    credentials: Credentials,
    resource: Option<Url>,
    tokens: Mutex<Tokens>,
    /// Held while a token is fetched. It keeps the last failure.
    turn: tokio::sync::Mutex<Option<(Instant, ToolError)>>,
}

#[derive(Default)]
struct Tokens {
    /// The newest first.
    issued: Vec<String>,
    fresh_until: Option<Instant>,
}

impl Authorizer {
    /// `resource` is what a token is asked for (RFC 8707).
    pub(super) fn new(credentials: &Credentials, resource: Option<&Url>) -> Self {
        let (tokens, turn) = Default::default();
        Self { credentials: credentials.clone(), resource: resource.cloned(), tokens, turn }
    }

    /// Credentials replace any argument of the same name. After an error, nothing has been sent.
    pub(super) async fn apply(
        &self,
        url: &mut Url,
        headers: &mut HeaderMap,
        egress: &Egress,
    ) -> Result<(), ToolError> {
        for (name, value) in &self.credentials.headers {
            match name.eq_ignore_ascii_case("cookie") {
                // The cookies among the arguments stay.
                true => value.split(';').filter_map(|pair| pair.trim().split_once('=')).try_for_each(
                    |(name, value)| place_key(value, &KeyPlace::Cookie(name.into()), url, headers),
                )?,
                false => set(headers, name, value)?,
            }
        }
        let authorization = match &self.credentials.auth {
            Auth::ApiKey { key, place: Some(place) } => return place_key(key, place, url, headers),
            Auth::Bearer { token } => format!("Bearer {token}"),
            Auth::Basic { user, password } => basic(user, password),
            Auth::OAuth { token_url: Some(token_url), client_id, client_secret, scope } => {
                let client = Client { token_url, id: client_id, secret: client_secret, scope };
                format!("Bearer {}", self.token(client, egress).await?)
            }
            Auth::None | Auth::ApiKey { place: None, .. } | Auth::OAuth { token_url: None, .. } => {
                return Ok(());
            }
        };
        set(headers, "authorization", &authorization)
    }

    /// After a 401: forgets the token that was sent. True if `apply` would now get another.
    pub(super) fn rejected(&self, sent: &HeaderMap) -> bool {
        let mut tokens = self.tokens.lock();
        let Some(newest) = tokens.issued.first() else { return false };
        if sent.get(header::AUTHORIZATION).is_some_and(|sent| *sent == format!("Bearer {newest}")) {
            tokens.fresh_until = None;
        }
        true
    }

    pub(super) fn tokens(&self) -> Vec<String> {
        self.tokens.lock().issued.clone()
    }

    fn fresh_token(&self) -> Option<String> {
        let tokens = self.tokens.lock();
        tokens.issued.first().filter(|_| tokens.fresh_until.is_some_and(|end| Instant::now() < end)).cloned()
    }

    async fn token(&self, client: Client<'_>, egress: &Egress) -> Result<String, ToolError> {
        if let Some(token) = self.fresh_token() {
            return Ok(token);
        }
        let mut last_failure = self.turn.lock().await;
        if let Some(token) = self.fresh_token() {
            return Ok(token);
        }
        if let Some((_, error)) = last_failure.as_ref().filter(|(at, _)| at.elapsed() < FAILURE_LIFETIME) {
            return Err(error.clone());
        }
        let asked = Instant::now();
        let fetched = Box::pin(client.fetch(self.resource.as_ref(), egress)).await;
        let (token, lifetime) =
            fetched.inspect_err(|error| *last_failure = Some((Instant::now(), error.clone())))?;
        let mut tokens = self.tokens.lock();
        tokens.issued.insert(0, token.clone());
        tokens.issued.truncate(REMEMBERED_TOKENS);
        // Renewed early, so that it does not run out on its way.
        tokens.fresh_until = Some(asked + lifetime.mul_f32(0.9));
        Ok(token)
    }
}

/// The client of OAuth's client-credentials grant.
struct Client<'a> {
    token_url: &'a Url,
    id: &'a str,
    secret: &'a str,
    scope: &'a str,
}

impl Client<'_> {
    async fn fetch(&self, resource: Option<&Url>, egress: &Egress) -> Result<(String, Duration), ToolError> {
        let mut response = self.ask(resource, true, egress).await?;
        // The standard has every server take Basic credentials, and yet many read only the body.
        if matches!(response.status.as_u16(), 400 | 401 | 403 | 422) {
            response = self.ask(resource, false, egress).await?;
        }
        let answer: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        let Some(token) = answer["access_token"].as_str().filter(|_| response.status.is_success()) else {
            let said = ["error", "error_description"].map(|key| answer[key].as_str().unwrap_or_default());
            let message = format!(
                "The source's token endpoint answered {} and gave no token. An admin must check the source's \
                 credentials. {}",
                response.status,
                excerpt(&Secrets::of([self.secret.into()], 1).masked(said.join(" ")), 200)
            );
            return Err(ToolError::failed("no_token", message.trim_end()));
        };
        let seconds = answer["expires_in"].as_u64().or_else(|| answer["expires_in"].as_str()?.parse().ok());
        Ok((
            token.into(),
            Duration::from_secs(seconds.unwrap_or(DEFAULT_LIFETIME_SECONDS).min(MAX_LIFETIME_SECONDS)),
        ))
    }

    async fn ask(
        &self,
        resource: Option<&Url>,
        as_basic: bool,
        egress: &Egress,
    ) -> Result<Response, ToolError> {
        let fields = [
            ("grant_type", Some("client_credentials")),
            ("scope", Some(self.scope).filter(|scope| !scope.is_empty())),
            ("resource", resource.map(Url::as_str)),
            ("client_id", (!as_basic).then_some(self.id)),
            ("client_secret", (!as_basic).then_some(self.secret)),
        ];
        let fields = fields.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let mut request = Request {
            body: form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish().into(),
            max_redirects: 0,
            max_bytes: MAX_TOKEN_ANSWER_BYTES,
            time_limit: TOKEN_TIME_LIMIT,
            ..Request::new(Method::POST, self.token_url.clone())
                .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
                .header(header::ACCEPT, "application/json")
        };
        if as_basic {
            set(&mut request.headers, "authorization", &basic(&encoded(self.id), &encoded(self.secret)))?;
        }
        egress.send(request, Who::Relay).await.map_err(|error| failure("the source's token endpoint", &error))
    }
}

fn place_key(key: &str, place: &KeyPlace, url: &mut Url, headers: &mut HeaderMap) -> Result<(), ToolError> {
    // The others stay byte for byte, as their style has encoded them.
    let with_key = |pairs: &str, separator: &str, name: &str, key: &str| {
        let others = pairs.split(separator.trim()).map(str::trim);
        let others = others.filter(|pair| {
            !pair.is_empty() && !pair.split('=').next().is_some_and(|own| own.eq_ignore_ascii_case(name))
        });
        others.chain([format!("{name}={key}").as_str()]).collect::<Vec<_>>().join(separator)
    };
    match place {
        KeyPlace::Header(name) => set(headers, name, key),
        KeyPlace::Query(name) => {
            let query = with_key(url.query().unwrap_or_default(), "&", &encoded(name), &encoded(key));
            url.set_query(Some(&query));
            Ok(())
        }
        KeyPlace::Cookie(name) => {
            let sent = headers.get(header::COOKIE).and_then(|cookies| cookies.to_str().ok());
            let cookies = with_key(sent.unwrap_or_default(), "; ", name, key);
            set(headers, "cookie", &cookies)
        }
    }
}

fn encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

fn set(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), ToolError> {
    let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::from_bytes(value.as_bytes()))
    else {
        let message =
            format!("The source's credential for the header {name} cannot be sent. An admin must mend it.");
        return Err(ToolError::failed("bad_credentials", message));
    };
    value.set_sensitive(true);
    headers.insert(name, value);
    Ok(())
}
