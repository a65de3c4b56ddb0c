//! Where a document says that its API is, and what it asks of a caller.

use aihummer_runtime::{KeyPlace, SourceConfig};
use serde_json::Value;
use url::Url;

use super::{
    document::{Document, fields, text_of},
    route::template_pieces,
};
use crate::{sources::schema::one_or_many, web};

const MAX_NOTES: usize = 10;
const MAX_ADDRESS_BYTES: usize = 2_000;

/// The first of an object's `servers`, with its variables filled in. It may be relative.
pub(super) fn server_of(owner: &Value, config: &SourceConfig) -> Result<Option<String>, String> {
    let Some(server) = one_or_many(&owner["servers"]).first() else { return Ok(None) };
    let (template, mut address) = (text_of(&server["url"]), String::new());
    for (text, name) in template_pieces(&template) {
        if template.len().max(address.len()) > MAX_ADDRESS_BYTES {
            return Err(format!("The server's address is longer than {MAX_ADDRESS_BYTES} bytes."));
        }
        address += text;
        let Some(name) = name else { continue };
        let (variable, given) = (&server["variables"][name], config.variables.get(name));
        let choices = given.map(|_| choices_of(variable)).unwrap_or_default();
        let name = web::excerpt(name, 60);
        if given.is_some_and(|given| !choices.is_empty() && !choices.contains(given)) {
            return Err(format!(
                "The server variable {name} must be {}.",
                web::excerpt(&choices.join(" or "), 200)
            ));
        }
        let value = given.cloned().or(variable.get("default").map(text_of));
        address +=
            &value.ok_or_else(|| format!("The server variable {name} has no default: give it a value."))?;
    }
    Ok(Some(address))
}

fn choices_of(variable: &Value) -> Vec<String> {
    one_or_many(&variable["enum"]).iter().map(text_of).collect()
}

/// A user name or password in a document's address would only mislead.
pub(super) fn absolute(address: &str, base: Option<&Url>) -> Option<Url> {
    let url = Url::options().base_url(base).parse(address).ok()?;
    matches!(url.scheme(), "http" | "https").then(|| web::without_credentials(url))
}

/// For the admin who has yet to choose a server and its variables.
pub(super) fn server_notes(root: &Value) -> Vec<String> {
    let servers = one_or_many(&root["servers"]);
    let variables = servers.iter().take(1).flat_map(|server| fields(&server["variables"]));
    let variables = variables.map(|(name, variable)| {
        let choices = Some(choices_of(variable).join(" or ")).filter(|listed| !listed.is_empty());
        let choices = choices.map(|listed| format!("{listed}; ")).unwrap_or_default();
        format!("Server variable {name}: {choices}{} by default.", text_of(&variable["default"]))
    });
    let others =
        servers.iter().skip(1).map(|server| format!("It also names the server {}.", text_of(&server["url"])));
    variables.chain(others).take(MAX_NOTES).collect()
}

#[derive(Default)]
pub(super) struct Security {
    /// That of the scheme which the operations ask for comes first.
    pub keys: Vec<KeyPlace>,
    pub token_url: Option<Url>,
    pub notes: Vec<String>,
}

impl Security {
    pub fn of<'a>(
        document: &'a Document,
        operations: impl Iterator<Item = &'a Value>,
        base: Option<&Url>,
    ) -> Self {
        let declared = &document.root["components"]["securitySchemes"];
        let demands =
            std::iter::once(&document.root).chain(operations).flat_map(|it| one_or_many(&it["security"]));
        let demands = demands.take_while(|_| document.require_time().is_ok());
        let names = demands.flat_map(fields).chain(fields(declared)).map(|(name, _)| name);
        let (mut security, mut seen) = (Self::default(), std::collections::HashSet::new());
        for name in names.filter(|name| seen.insert(*name)).take(100) {
            if let Ok(scheme) = document.resolve(&declared[name]) {
                let note = security.add(scheme, base);
                security.notes.extend(note.filter(|note| !security.notes.contains(note)));
            }
        }
        security.notes.truncate(MAX_NOTES);
        security
    }

    fn add(&mut self, scheme: &Value, base: Option<&Url>) -> Option<String> {
        let [kind, method, place] = ["type", "scheme", "in"].map(|key| text_of(&scheme[key]).to_lowercase());
        let token_address = scheme["flows"]["clientCredentials"]["tokenUrl"].as_str();
        Some(match (kind.as_str(), method.as_str(), token_address) {
            ("apikey", ..) => {
                let name = text_of(&scheme["name"]);
                self.keys.push(match place.as_str() {
                    "header" => KeyPlace::Header(name.clone()),
                    "query" => KeyPlace::Query(name.clone()),
                    "cookie" => KeyPlace::Cookie(name.clone()),
                    _ => return None,
                });
                format!("It takes an API key, as {name} in the {place}.")
            }
            ("http", "bearer", _) => "It takes a bearer token.".into(),
            ("http", "basic", _) => "It takes a user name and password.".into(),
            ("oauth2", _, Some(address)) => {
                self.token_url = self.token_url.take().or_else(|| absolute(address, base));
                format!("It takes OAuth client credentials, with tokens from {address}.")
            }
            ("oauth2" | "openidconnect", ..) => "It takes a person's OAuth token, as a bearer token.".into(),
            ("", ..) => return None,
            _ => format!(
                "It names a kind of login that cannot be used here: {}.",
                [kind, method].join(" ").trim()
            ),
        })
    }
}
