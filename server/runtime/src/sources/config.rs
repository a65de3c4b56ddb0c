//! A source's set-up, which is sealed as a whole.

use std::collections::BTreeMap;

use aihummer_model::{AuthKind, SourceKind};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use url::{Url, form_urlencoded};

use super::address::Address;
use crate::records::Secrets;

/// A header or variable whose name ends in one of these words holds no secret. Masking its value, such as
/// a folder, would corrupt results.
const PLAIN_WORDS: [&str; 19] = [
    "accept", "agent", "all", "dir", "env", "file", "folder", "home", "host", "lang", "language", "level",
    "name", "path", "region", "root", "type", "tz", "version",
];

/// A shorter part of an address would be found all over a message.
const LEAST_HIDDEN_CHARS: usize = 4;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SourceConfig {
    pub name: String,
    pub kind: SourceKind,
    /// The MCP endpoint, or where the OpenAPI document is.
    #[serde(with = "url_text")]
    pub url: Option<Url>,
    /// The program of a stdio server, and its arguments.
    pub command: Vec<String>,
    /// The admin's own, which overrides every server that the document names.
    #[serde(with = "url_text")]
    pub base_url: Option<Url>,
    pub variables: BTreeMap<String, String>,
    /// Where calls go. Only an admin moves it, so that a changed document cannot redirect the credentials.
    #[serde(with = "url_text")]
    pub target: Option<Url>,
    pub credentials: Credentials,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Credentials {
    pub auth: Auth,
    pub headers: BTreeMap<String, String>,
    /// All that a child process gets.
    pub environment: BTreeMap<String, String>,
}

/// Its `Option`s are empty only while the source is being discovered.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Auth {
    #[default]
    None,
    ApiKey {
        key: String,
        place: Option<KeyPlace>,
    },
    Bearer {
        token: String,
    },
    Basic {
        user: String,
        password: String,
    },
    OAuth {
        #[serde(with = "url_text")]
        token_url: Option<Url>,
        client_id: String,
        client_secret: String,
        scope: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum KeyPlace {
    Header(String),
    Query(String),
    Cookie(String),
}

/// What the source itself said of its credentials when it was added.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Hints {
    pub(super) key_place: Option<KeyPlace>,
    #[serde(with = "url_text")]
    pub(super) token_url: Option<Url>,
}

impl Auth {
    pub(super) fn kind(&self) -> AuthKind {
        match self {
            Self::None => AuthKind::None,
            Self::ApiKey { .. } => AuthKind::ApiKey,
            Self::Bearer { .. } => AuthKind::Bearer,
            Self::Basic { .. } => AuthKind::Basic,
            Self::OAuth { .. } => AuthKind::Oauth,
        }
    }
}

impl SourceConfig {
    /// Every secret, in each form in which a service might send it back.
    pub(crate) fn secret_values(&self) -> Vec<String> {
        let Credentials { auth, headers, environment } = &self.credentials;
        let mut values = match auth {
            Auth::None => Vec::new(),
            Auth::ApiKey { key: secret, .. } | Auth::Bearer { token: secret } => vec![secret.clone()],
            Auth::Basic { user, password: secret }
            | Auth::OAuth { client_id: user, client_secret: secret, .. } => {
                // Some services take a key as the user's name, with no password.
                let plain = if secret.is_empty() { user } else { secret };
                vec![BASE64_STANDARD.encode(format!("{user}:{secret}")), plain.clone()]
            }
        };
        values.extend(self.addresses().flat_map(|address| address.secrets));
        let named = headers.clone().into_iter().chain(environment.clone());
        for (_, value) in named.filter(|(name, value)| !is_plain_name(name) || has_password(value)) {
            // What follows a scheme such as `Bearer`.
            let token = value.split_once(' ').map(|(_, token)| token.to_owned());
            values.extend([value].into_iter().chain(token));
        }
        let forms = |value: String| {
            let in_url: String = form_urlencoded::byte_serialize(value.as_bytes()).collect();
            let in_json = value.replace('\\', r"\\").replace('"', r#"\""#);
            [in_url.replace('+', "%20"), in_url, in_json, value]
        };
        let mut values: Vec<String> = values.into_iter().flat_map(forms).collect();
        values.dedup();
        values
    }

    pub(super) fn secrets(&self) -> Secrets {
        Secrets::new(self.secret_values().iter())
    }

    /// For messages and for people: it also masks all that the shown address hides.
    pub fn secrets_in_messages(&self) -> Secrets {
        self.secrets().and(self.addresses().flat_map(|address| address.hidden), LEAST_HIDDEN_CHARS)
    }

    fn addresses(&self) -> impl Iterator<Item = Address> {
        // A server variable ends up in the target.
        let variables = self.variables.iter().map(|(name, value)| format!("{name}={value}"));
        let urls = [&self.url, &self.target].into_iter().flatten().map(Address::of_url);
        urls.chain([Address::of_command(&self.command), Address::of_command(&Vec::from_iter(variables))])
    }

    /// For an admin to read.
    pub(super) fn address(&self) -> String {
        let command = || {
            let words = Address::of_command(&self.command).shown;
            self.secrets().masked(shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default())
        };
        self.target.as_ref().map_or_else(command, shown)
    }
}

pub(super) fn shown(url: &Url) -> String {
    Address::of_url(url).shown.concat()
}

fn has_password(value: &str) -> bool {
    Url::parse(value).is_ok_and(|url| url.password().is_some())
}

pub(super) fn is_plain_name(name: &str) -> bool {
    name.rsplit(['_', '-']).next().is_some_and(|word| PLAIN_WORDS.contains(&word.to_lowercase().as_str()))
}

mod url_text {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
    use url::Url;

    pub(super) fn serialize<S: Serializer>(url: &Option<Url>, to: S) -> Result<S::Ok, S::Error> {
        url.as_ref().map(Url::as_str).serialize(to)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Url>, D::Error> {
        Option::<String>::deserialize(from)?.map(|text| text.parse().map_err(Error::custom)).transpose()
    }
}
