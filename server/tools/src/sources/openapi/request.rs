//! Valid arguments as a request's address and headers. No argument reaches past its own place.

use aihummer_egress::Request;
use aihummer_runtime::ToolError;
use http::{HeaderName, HeaderValue, Method, header};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::{
    document::fields,
    route::{Format, Parameter, Place, Route, template_pieces},
    style::{escaped, scalar, verbatim},
};

const MAX_URL_BYTES: usize = 16 * 1024;

/// Still without its body and credentials.
pub(super) fn build(
    route: &Route,
    method: &Method,
    base: &Url,
    arguments: &Value,
) -> Result<Request, ToolError> {
    let (path, fixed_query) = route.path.split_once('?').unwrap_or((&route.path, ""));
    let mut request = Request::new(method.clone(), base.clone());
    let path =
        path.split('/').map(|segment| fill(segment, route, arguments)).collect::<Result<Vec<_>, _>>()?;
    request.url.set_path(&[base.path().trim_end_matches('/'), &path.join("/")].concat());

    let mut query =
        vec![base.query().unwrap_or_default().to_owned(), fill_query(fixed_query, route, arguments)];
    let fixed = query.join("&");
    let mut cookies = Vec::new();
    for parameter @ Parameter { name, argument, place, format } in &route.parameters {
        let value = &arguments[argument];
        match place {
            _ if value.is_null() => {}
            Place::Path => {}
            Place::Query => query.extend(own(format.assignments(name, value), parameter, route, &fixed)?),
            Place::Querystring => query.extend(own(whole_query(*format, value), parameter, route, &fixed)?),
            Place::Cookie => cookies.extend(own(cookies_of(parameter, value)?, parameter, route, "")?),
            Place::Header => {
                let text = HeaderValue::try_from(format.inline(name, value, verbatim)).ok();
                let header = name.parse::<HeaderName>().ok().zip(text);
                let (name, text) =
                    header.ok_or_else(|| unfit(parameter, "a line break or a control character"))?;
                request.headers.insert(name, text);
            }
        }
    }
    query.retain(|part| !part.is_empty());
    request.url.set_query(Some(query.join("&")).filter(|query| !query.is_empty()).as_deref());
    for (name, text) in
        [(header::COOKIE, &cookies.join("; ")), (header::ACCEPT, &route.accept.clone().unwrap_or_default())]
    {
        request
            .headers
            .extend(HeaderValue::try_from(text).ok().filter(|it| !it.is_empty()).map(|it| (name, it)));
    }

    if request.url.as_str().len() > MAX_URL_BYTES {
        return Err(ToolError::invalid(format!(
            "The arguments make a URL of more than {MAX_URL_BYTES} bytes."
        )));
    }
    // Many frameworks would run the method that it names, which no gate has seen.
    if !request.writes() && request.url.query_pairs().any(|(name, _)| name == "_method") {
        return Err(ToolError::invalid("_method cannot go with a request that only reads."));
    }
    Ok(request)
}

fn unfit(parameter: &Parameter, what: &str) -> ToolError {
    ToolError::invalid(format!("{} cannot hold {what}.", parameter.argument))
}

/// An object's fields go under their own names. Those must not stand in for what the address has `fixed`,
/// which often picks the action or the account, nor for another parameter, whose schema they have not met.
fn own(
    assignments: Vec<String>,
    parameter: &Parameter,
    route: &Route,
    fixed: &str,
) -> Result<Vec<String>, ToolError> {
    for assignment in &assignments {
        let Some((name, _)) = form_urlencoded::parse(assignment.as_bytes()).next() else { continue };
        if name == parameter.name.as_str() {
            continue;
        }
        let is_fixed =
            form_urlencoded::parse(fixed.as_bytes()).any(|(taken, _)| taken.eq_ignore_ascii_case(&name));
        let is_declared =
            route.parameters.iter().any(|it| it.place == parameter.place && name == it.name.as_str());
        if is_fixed || is_declared || name == "_method" {
            return Err(unfit(parameter, &format!("the field {name:?}, which is set in another place")));
        }
    }
    Ok(assignments)
}

fn in_path<'a>(route: &'a Route, name: Option<&str>) -> Option<&'a Parameter> {
    route.parameters.iter().find(|it| it.place == Place::Path && Some(it.name.as_str()) == name)
}

/// One segment of the path.
fn fill(template: &str, route: &Route, arguments: &Value) -> Result<String, ToolError> {
    let (mut segment, mut last) = (String::new(), None);
    for (text, name) in template_pieces(template) {
        segment += text;
        let Some(parameter) = in_path(route, name) else { continue };
        let value = &arguments[&parameter.argument];
        let written = parameter.format.inline(&parameter.name, value, escaped);
        if written.is_empty() || scalar(value).is_empty() {
            return Err(ToolError::invalid(format!(
                "{} is part of the path, and cannot be empty.",
                parameter.argument
            )));
        }
        // Servers such as uvicorn decode %2F before they choose a route, so escaping it is not enough.
        if !parameter.format.allows_reserved && decoded(&written).contains(['/', '\\']) {
            return Err(unfit(parameter, "a slash, as it is one segment of the path"));
        }
        segment += &written;
        last = Some(parameter);
    }
    match last {
        Some(parameter) if leaves_its_place(&segment) => {
            Err(unfit(parameter, "`.`, `..` or an empty segment"))
        }
        _ => Ok(segment),
    }
}

/// As a server behind a proxy may read it: each of them decodes it once.
fn decoded(text: &str) -> String {
    let once: Vec<u8> = percent_decode_str(text).collect();
    percent_encoding::percent_decode(&once).decode_utf8_lossy().into()
}

/// Whether some server would take this segment for a step up, or for no step at all.
pub(super) fn leaves_its_place(segment: &str) -> bool {
    let is_idle =
        |step: &str| step.is_empty() || matches!(step.split(';').next().map(str::trim), Some("." | ".."));
    !segment.is_empty() && decoded(segment).split(['/', '\\']).any(is_idle)
}

/// Some documents write a query into the path, against the rules.
fn fill_query(template: &str, route: &Route, arguments: &Value) -> String {
    let piece = |(text, name): (&str, Option<&str>)| {
        let value = in_path(route, name).map(|parameter| escaped(&scalar(&arguments[&parameter.argument])));
        [text, &value.unwrap_or_default()].concat()
    };
    template_pieces(template).map(piece).collect()
}

fn whole_query(format: Format, value: &Value) -> Vec<String> {
    match value {
        _ if format.is_json => vec![escaped(&value.to_string())],
        Value::Object(_) => {
            fields(value).flat_map(|(name, field)| Format::FORM.assignments(name, field)).collect()
        }
        _ => vec![escaped(&scalar(value))],
    }
}

fn cookies_of(parameter: &Parameter, value: &Value) -> Result<Vec<String>, ToolError> {
    let cookies = parameter.format.assignments(&parameter.name, value);
    // A server trims names, so `key =` would pass for the cookie that holds the credential.
    let is_unfit = |cookie: &String| {
        cookie.contains(|letter: char| letter == ';' || letter.is_control() || !letter.is_ascii())
            || cookie.split('=').next().is_some_and(|name| name.contains(' '))
    };
    match cookies.iter().any(is_unfit) {
        true => Err(unfit(parameter, "a semicolon, a space in a name, or anything but printable ASCII")),
        false => Ok(cookies),
    }
}
