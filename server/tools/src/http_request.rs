//! `http_request`: one HTTP request, as the model wrote it.

use std::{collections::BTreeMap, time::Duration};

use aihummer_egress::{Request, Response, Who};
use aihummer_runtime::{Availability, CallContext, Explanation, Setup, ToolError, ToolSpec, TypedTool};
use async_trait::async_trait;
use http::{HeaderMap, HeaderName, HeaderValue, Method, header};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::web::{self, body::Body};

const DEFAULT_SECONDS: u64 = 30;
const MAX_SECONDS: u64 = 120;
const MAX_HEADERS: usize = 100;

/// They frame the message, and a wrong one could smuggle a second request past the approver.
pub(crate) const FRAMING_HEADERS: [HeaderName; 4] =
    [header::CONNECTION, header::CONTENT_LENGTH, header::TRANSFER_ENCODING, header::UPGRADE];
/// Many frameworks treat a GET with one of these as the method that it names, which no gate would see.
pub(crate) const METHOD_OVERRIDES: [&str; 3] =
    ["x-http-method-override", "x-http-method", "x-method-override"];

pub struct HttpRequest;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// GET, HEAD, POST, PUT, PATCH, DELETE or any other method.
    method: String,
    /// An http or https URL, with its query.
    url: String,
    /// Header names and their values.
    headers: Option<BTreeMap<String, String>>,
    /// The request's body. Without a Content-Type header, valid JSON goes as application/json and
    /// anything else as text/plain.
    #[schemars(with = "Option<String>")]
    body: Option<Value>,
    /// How long to wait for the whole response: 1 to 120 seconds, 30 by default.
    timeout_seconds: Option<u64>,
    /// For GET: where to continue in a long body, from an earlier result's next_offset.
    offset: Option<u64>,
}

#[async_trait]
impl TypedTool for HttpRequest {
    type Arguments = Arguments;

    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "http_request".into(),
            title: "HTTP request".into(),
            group: web::GROUP,
            description:
                "Send an HTTP request to an API and get its status, headers and body. An error status \
                          such as 404 is an ordinary result. Methods other than GET and HEAD may wait for a \
                          person's approval. To read a web page, use web_fetch."
                    .into(),
            description_ru: "Отправляет HTTP-запрос и возвращает статус, заголовки и тело ответа. Статус ошибки, \
                             например 404, — обычный результат. Все методы, кроме GET и HEAD, считаются записью.",
            settings: web::network_settings(),
            can_write: true,
            open_world: true,
            time_limit: Duration::from_secs(MAX_SECONDS + 10),
        }
    }

    fn availability(&self, setup: &Setup) -> Availability {
        web::open_web(setup)
    }

    fn validate(&self, arguments: &Arguments) -> Result<(), ToolError> {
        arguments.request()?;
        match arguments.offset.is_some_and(|offset| offset > 0) && arguments.writes() {
            true => Err(ToolError::invalid("offset is for GET only: it would send this write again.")),
            false => Ok(()),
        }
    }

    fn writes(&self, arguments: &Arguments) -> bool {
        arguments.writes()
    }

    async fn explain(&self, arguments: &Arguments, context: &CallContext) -> Result<Explanation, ToolError> {
        let url = web::screened_url(&arguments.url, context)?;
        let sentence = format!("Send {} to {url}", arguments.method()?);
        Ok(Explanation { sentence, ..Explanation::default() })
    }

    async fn run(&self, arguments: Arguments, context: &CallContext) -> Result<Value, ToolError> {
        let request = arguments.request()?;
        let host = request.url.host_str().unwrap_or_default().to_owned();
        let response = context.egress().send(request, Who::Model).await;
        let response = response.map_err(|error| web::failure_of(&host, &error, arguments.writes()))?;
        present(&response, &arguments, context).await
    }

    async fn check(&self, setup: &Setup) -> Result<String, String> {
        Ok(web::describe_reach(setup))
    }
}

impl Arguments {
    fn writes(&self) -> bool {
        !matches!(self.method(), Ok(Method::GET | Method::HEAD))
    }

    fn method(&self) -> Result<Method, ToolError> {
        match self.method.trim().to_ascii_uppercase().parse() {
            Ok(Method::CONNECT) => {
                Err(ToolError::invalid("CONNECT opens a tunnel, which http_request cannot use."))
            }
            Ok(method) => Ok(method),
            Err(_) => Err(ToolError::invalid("method must be one word, such as GET or POST.")),
        }
    }

    fn request(&self) -> Result<Request, ToolError> {
        let seconds = self.timeout_seconds.unwrap_or(DEFAULT_SECONDS);
        if !(1..=MAX_SECONDS).contains(&seconds) {
            return Err(ToolError::invalid(format!("timeout_seconds must be from 1 to {MAX_SECONDS}.")));
        }
        let mut request = Request::new(self.method()?, web::read_url(&self.url)?);
        request.time_limit = Duration::from_secs(seconds);
        request.headers = self.header_map()?;
        if !request.writes() && METHOD_OVERRIDES.iter().any(|name| request.headers.contains_key(*name)) {
            return Err(ToolError::invalid(
                "A method override cannot go with GET or HEAD. Use POST, or the method itself.",
            ));
        }
        // Models often pass JSON as it is, not as a string.
        let body =
            self.body.as_ref().map(|body| body.as_str().map_or_else(|| body.to_string(), String::from));
        if let Some(body) = body.filter(|body| !body.is_empty()) {
            let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&body).is_ok();
            let media_type = if is_json { "application/json" } else { "text/plain; charset=utf-8" };
            request.headers.entry(header::CONTENT_TYPE).or_insert(HeaderValue::from_static(media_type));
            request.body = body.into();
        }
        Ok(request)
    }

    fn header_map(&self) -> Result<HeaderMap, ToolError> {
        let mut headers = HeaderMap::new();
        for (typed, value) in self.headers.iter().flatten() {
            let invalid =
                |problem| ToolError::invalid(format!("The header {:?} {problem}.", web::excerpt(typed, 60)));
            let name: HeaderName = typed.trim().parse().map_err(|_| invalid("has an invalid name"))?;
            let value =
                value.trim().parse().map_err(|_| invalid("holds a line break or a control character"))?;
            if FRAMING_HEADERS.contains(&name) {
                return Err(invalid("is set by the gateway: leave it out"));
            }
            if headers.len() == MAX_HEADERS {
                return Err(ToolError::invalid(format!("A request can have at most {MAX_HEADERS} headers.")));
            }
            headers.append(name, value);
        }
        Ok(headers)
    }
}

/// A write has happened by now, so for one this never fails.
async fn present(
    response: &Response,
    arguments: &Arguments,
    context: &CallContext,
) -> Result<Value, ToolError> {
    let body = Body::of(response);
    let text = body.text();
    let page = context.page(text.as_ref().map_or("", |text| &text.content), arguments.offset, None)?;
    let is_cut_write = page.next_offset.is_some() && arguments.writes();

    let (file, body_note) = if text.is_none() || is_cut_write {
        let lead = if is_cut_write { "The body is cut short" } else { "The body is not text" };
        match body.store(response.url.path(), context).await {
            Ok(file) => (Some(file), Some(format!("{lead}; all of it is in the file."))),
            Err(error) => (None, Some(format!("{lead}, and could not be kept as a file: {error}"))),
        }
    } else {
        (None, page.note)
    };
    let (headers, are_headers_cut) = shown_headers(&response.headers, context.max_chars() / 2);
    let note = web::join_notes([
        body_note,
        text.and_then(|text| text.warning),
        response
            .is_cut
            .then(|| format!("Only the first {} MiB of the body were read.", response.body.len() >> 20)),
        are_headers_cut.then(|| "Some very long headers are left out.".into()),
        response
            .unfollowed
            .as_ref()
            .map(|why| format!("The redirect was not followed: {}.", why.trim_end_matches('.'))),
    ]);
    Ok(web::without_nulls(json!({
        "status": response.status.as_u16(),
        "url": response.url.as_str(),
        "headers": headers,
        "body": page.text,
        "next_offset": page.next_offset.filter(|_| !is_cut_write),
        "file": file,
        "note": note,
    })))
}

/// Those that fit, and whether any did not. Cookies hold commas, so several are joined by line breaks.
fn shown_headers(headers: &HeaderMap, mut room: usize) -> (Map<String, Value>, bool) {
    let mut shown = Map::new();
    for name in headers.keys() {
        let values = headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        let value = values.collect::<Vec<_>>().join(if name == header::SET_COOKIE { "\n" } else { ", " });
        if let Some(left) = room.checked_sub(name.as_str().len() + value.len()) {
            room = left;
            shown.insert(name.to_string(), value.into());
        }
    }
    let is_cut = shown.len() < headers.keys_len();
    (shown, is_cut)
}
