//! A document's operations as the definitions of tools.

use aihummer_model::Skipped;
use aihummer_runtime::{Auth, Definition, Discovery, KeyPlace, MAX_OPERATIONS, SourceConfig};
use http::Method;
use serde_json::{Value, json};
use url::Url;

use super::{
    access::{Security, absolute, server_notes, server_of},
    dialect::{Bundle, strip_annotations},
    document::{Document, fields, text_of, weight},
    parameters::{self, Arguments},
    request::leaves_its_place,
    request_body,
    route::{OFFSET, Route, is_json},
};
use crate::{
    sources::schema::{brief, portable},
    web,
};

const METHODS: [&str; 9] = ["get", "put", "post", "delete", "options", "head", "patch", "trace", "query"];
/// References let a small document describe a huge API.
const MAX_DEFINED_BYTES: usize = 128 << 20;
const MAX_METHOD_BYTES: usize = 100;
const MAX_TITLE_CHARS: usize = 120;
/// Some providers take no more than 1,024.
const MAX_DESCRIPTION_CHARS: usize = 800;
const MAX_PATH_BYTES: usize = 2_000;

/// An operation, where the document has it.
struct Entry<'a> {
    method: String,
    path: &'a str,
    item: &'a Value,
    operation: &'a Value,
}

struct Importer<'a> {
    document: &'a Document,
    config: &'a SourceConfig,
    /// The document's server as it is written, and where calls go.
    server: Option<String>,
    target: Option<Url>,
    keys: &'a [KeyPlace],
}

pub(super) fn import(bytes: &[u8], config: &SourceConfig) -> Result<Discovery, String> {
    let document = Document::read(bytes)?;
    let mut found = Discovery::default();
    let entries = entries(&document, &mut found.skipped)?;

    let server = server_of(&document.root, config)
        .or_else(|cause| config.base_url.as_ref().map(|_| None).ok_or(cause))?;
    let first_own = || entries.first().and_then(|entry| own_server(entry, config).ok()?);
    found.target = absolute(&server.clone().or_else(first_own).unwrap_or("/".into()), config.url.as_ref());
    let target = config.base_url.clone().or(config.target.clone()).or(found.target.clone());
    let security = Security::of(&document, entries.iter().map(|entry| entry.operation), target.as_ref());

    let mut keys = security.keys.clone();
    keys.extend(config.credentials.headers.keys().cloned().map(KeyPlace::Header));
    if let Auth::ApiKey { place: Some(place), .. } = &config.credentials.auth {
        keys.push(place.clone());
    }
    let importer = Importer { document: &document, config, server, target, keys: &keys };
    let mut defined_bytes = 0;
    for entry in &entries {
        match importer.define(entry) {
            Ok(definition) => {
                defined_bytes +=
                    weight(&definition.detail) + definition.input_schema.values().map(weight).sum::<usize>();
                defined_bytes += definition.id.len() + definition.name.len();
                found.operations.push(definition);
            }
            Err(reason) => found.skipped.push(Skipped { operation: web::excerpt(&entry.id(), 200), reason }),
        }
        document.require_time()?;
        if defined_bytes > MAX_DEFINED_BYTES {
            return Err("The document's schemas are too large to import. Split it into several.".into());
        }
    }

    let [title, version] = ["title", "version"].map(|key| text_of(&document.root["info"][key]));
    let notes = [format!("{title} {version}, OpenAPI {}.", document.version)].into_iter();
    let notes = notes.chain(server_notes(&document.root)).chain(security.notes.iter().cloned());
    found.notes = notes.map(|note| web::excerpt(&note, 300)).collect();
    (found.key_place, found.token_url) = (security.keys.first().cloned(), security.token_url);
    Ok(found)
}

fn entries<'a>(document: &'a Document, skipped: &mut Vec<Skipped>) -> Result<Vec<Entry<'a>>, String> {
    let mut entries = Vec::new();
    for (path, item) in fields(&document.root["paths"]).filter(|(path, _)| !path.starts_with("x-")) {
        let item = document.resolve(item).unwrap_or_else(|reason| {
            skipped.push(Skipped { operation: web::excerpt(path, 200), reason });
            &Value::Null
        });
        document.require_time()?;
        let usual = fields(item).filter(|(method, _)| METHODS.contains(&method.as_str()));
        let others =
            fields(&item["additionalOperations"]).filter(|(method, _)| method.len() <= MAX_METHOD_BYTES);
        let others = others.filter(|(method, _)| !METHODS.contains(&method.to_lowercase().as_str()));
        let all = usual
            .map(|(method, it)| (method.to_uppercase(), it))
            .chain(others.map(|(method, it)| (method.clone(), it)));
        entries.extend(all.map(|(method, operation)| Entry { method, path, item, operation }));
        if entries.len() > MAX_OPERATIONS {
            return Err(format!(
                "The document has more than {MAX_OPERATIONS} operations. Split it into several."
            ));
        }
    }
    skipped.extend(fields(&document.root["webhooks"]).map(|(name, _)| Skipped {
        operation: format!("Webhook {}", web::excerpt(name, 200)),
        reason: "The API makes this request; it does not take it.".into(),
    }));
    Ok(entries)
}

impl Entry<'_> {
    fn id(&self) -> String {
        format!("{} {}", self.method, self.path)
    }

    fn text(&self, key: &str) -> String {
        text_of(self.operation.get(key).unwrap_or(&self.item[key]))
    }

    fn method(&self) -> Result<Method, String> {
        match self.method.parse() {
            Ok(Method::TRACE) => Err("TRACE would show the credentials to the model.".into()),
            Ok(method) if !self.method.eq_ignore_ascii_case("connect") => Ok(method),
            _ => Err("Its method cannot be used.".into()),
        }
    }

    /// Some documents tell the operations of one path apart by a fragment.
    fn path(&self) -> Result<&str, String> {
        let path = self.path.split('#').next().unwrap_or_default();
        let before_query = path.split('?').next().unwrap_or_default();
        let is_plain =
            path.len() <= MAX_PATH_BYTES && !path.contains(|it: char| it.is_control() || it == '\\');
        match is_plain && path.starts_with('/') && !before_query.split('/').any(leaves_its_place) {
            true => Ok(path),
            false => Err("Its path must start with / and stay below the base URL.".into()),
        }
    }
}

fn own_server(entry: &Entry, config: &SourceConfig) -> Result<Option<String>, String> {
    server_of(entry.operation, config)?.map_or_else(|| server_of(entry.item, config), |own| Ok(Some(own)))
}

impl Importer<'_> {
    fn define(&self, entry: &Entry) -> Result<Definition, String> {
        let Self { document, keys, .. } = *self;
        let (method, path) = (entry.method()?, entry.path()?);
        let read_only = matches!(method, Method::GET | Method::HEAD);
        let (mut bundle, mut arguments) = (Bundle::new(document), Arguments::default());
        let owners = [entry.operation, entry.item];
        let parameters = parameters::read(document, path, owners, keys, &mut bundle, &mut arguments)?;
        let body =
            request_body::read(document, &entry.operation["requestBody"], &mut bundle, &mut arguments)?;
        if method == Method::GET {
            arguments.add(
                OFFSET,
                json!({"type": "integer", "minimum": 0}),
                "Only to go on with a cut reply.",
                false,
            );
        }
        let mut schema =
            json!({"type": "object", "required": arguments.required, "additionalProperties": false});
        schema["properties"] = arguments.properties.into();
        schema["$defs"] = bundle.definitions()?.into();
        let input_schema = portable(&schema);
        strip_annotations(&mut schema);

        let (accept, reply_headers) = self.replies(&entry.operation["responses"]);
        let (method, server) = (entry.method.clone(), self.server(entry)?);
        let route =
            Route { method, server, path: path.into(), parameters, body, accept, reply_headers, schema };
        let (id, summary) = (entry.id(), entry.text("summary"));
        let or_id = |text: String| if text.is_empty() { id.clone() } else { text };
        Ok(Definition {
            name: or_id(text_of(&entry.operation["operationId"])),
            description: describe(entry, &summary),
            title: web::excerpt(&or_id(summary), MAX_TITLE_CHARS),
            id,
            read_only,
            input_schema,
            detail: json!(route),
            ..Definition::default()
        })
    }

    /// Credentials go to one host, which the admin has seen.
    fn server(&self, entry: &Entry) -> Result<Option<String>, String> {
        let own =
            own_server(entry, self.config).map(|own| own.filter(|own| Some(own) != self.server.as_ref()));
        let (Some(target), None) = (&self.target, &self.config.base_url) else {
            return Ok(own.unwrap_or_default());
        };
        match own? {
            Some(own) if absolute(&own, Some(target)).is_none_or(|url| url.origin() != target.origin()) => {
                Err(format!(
                    "It is on another server, {}. Add the document again with that as its base URL.",
                    web::excerpt(&own, 200)
                ))
            }
            own => Ok(own),
        }
    }

    /// The kind of JSON to ask for, if it has one, and the headers that its replies are said to have.
    fn replies(&self, responses: &Value) -> (Option<String>, Vec<String>) {
        let successes =
            fields(responses).filter(|(status, _)| status.starts_with('2') || *status == "default");
        let replies: Vec<&Value> =
            successes.filter_map(|(_, it)| self.document.resolve(it).ok()).take(20).collect();
        let names = |key| replies.iter().flat_map(move |reply| fields(&reply[key])).map(|(name, _)| name);
        let kinds = replies.iter().take(1).flat_map(|reply| fields(&reply["content"])).map(|(name, _)| name);
        let accept = kinds.filter(|name| is_json(name) && !name.contains('*')).min_by_key(|name| name.len());
        (accept.cloned(), names("headers").take(50).map(|name| name.to_ascii_lowercase()).collect())
    }
}

fn describe(entry: &Entry, summary: &str) -> String {
    let parts = [
        (entry.operation["deprecated"] == true).then(|| "Deprecated.".to_owned()),
        (!summary.is_empty()).then(|| format!("{}.", summary.trim_end_matches('.'))),
        Some(entry.text("description")).filter(|text| !text.is_empty() && text != summary),
    ];
    let words = brief(&web::join_notes(parts).unwrap_or_default(), MAX_DESCRIPTION_CHARS);
    format!("{words}\n{}", web::excerpt(&entry.id(), 200)).trim_start().into()
}
