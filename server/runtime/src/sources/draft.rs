//! Reading what an admin typed into a source's set-up. No error quotes a value, as any may be a secret.

use std::collections::BTreeMap;

use aihummer_egress::Target;
use aihummer_model::{AdminError, AuthKind, SourceDraft, SourceKind};
use url::Url;

use super::{Auth, Credentials, KeyPlace, SourceConfig, address::Address, config::Hints};

const MAX_NAME_CHARS: usize = 24;
const MAX_DRAFT_BYTES: usize = 64 * 1024;
/// The connection's own.
const RESERVED_HEADERS: [&str; 4] = ["host", "content-length", "transfer-encoding", "connection"];

/// As it starts the names of its tools.
pub(super) fn tidy_name(typed: &str) -> String {
    typed.trim().to_lowercase().replace('-', "_")
}

/// A command on one line, quoted as for a shell.
pub fn read_command(typed: &str) -> Result<Vec<String>, AdminError> {
    shlex::split(typed).ok_or_else(|| invalid("command", "A quote in the command is not closed."))
}

/// Of a URL, a command or variables, as they were typed.
pub fn may_hold_a_secret(typed: &str) -> bool {
    shlex::split(typed).is_none_or(|words| Address::of_command(&words).hides_something())
}

impl SourceConfig {
    pub(super) fn new(name: &str, kind: SourceKind, draft: &SourceDraft) -> Result<Self, AdminError> {
        let name = tidy_name(name);
        if !name.starts_with(|c: char| c.is_ascii_lowercase())
            // A hashed name would lose it, and so escape the gate on `<source>_*`.
            || name.ends_with('_')
            || name.len() > MAX_NAME_CHARS
            || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        {
            let rule = format!(
                "A source's name starts those of its tools, so it has 1 to {MAX_NAME_CHARS} Latin letters, \
                 digits and _, starts with a letter, and does not end in _."
            );
            return Err(AdminError::invalid("name", rule));
        }
        let blank = Self {
            name,
            kind,
            url: None,
            command: Vec::new(),
            base_url: None,
            variables: BTreeMap::new(),
            target: None,
            credentials: Credentials::default(),
        };
        blank.with(draft)
    }

    pub(super) fn with(mut self, draft: &SourceDraft) -> Result<Self, AdminError> {
        let edited = |field, typed: &String, stored: &Option<Url>| {
            let stored = stored.as_ref().map(Address::of_url).unwrap_or_default();
            read_url(field, &restored(field, std::slice::from_ref(typed), &stored)?.concat())
        };
        let url = edited("url", &draft.url, &self.url)?;
        let base_url = edited("base_url", &draft.base_url, &self.target)?;
        let command = restored("command", &draft.command, &Address::of_command(&self.command))?;
        match (self.kind, &url, draft.command.is_empty()) {
            (SourceKind::Openapi, _, false) => return Err(invalid("command", "An API has no command.")),
            (SourceKind::Mcp, Some(_), false) => {
                return Err(invalid("command", "Give a URL or a command, not both."));
            }
            (SourceKind::Mcp, ..) if base_url.is_some() => {
                return Err(invalid("base_url", "An MCP server has no base URL."));
            }
            (_, _, false) => (self.url, self.command) = (None, command),
            (_, Some(_), true) => (self.url, self.command) = (url, Vec::new()),
            (_, None, true) => {}
        }
        self.base_url = base_url.or(self.base_url);
        self.target = match self.kind {
            SourceKind::Mcp => self.url.clone(),
            SourceKind::Openapi => self.base_url.clone().or(self.target),
        };
        merge(&mut self.variables, "variables", &draft.variables, '=')?;

        if draft.clear_credentials {
            self.credentials = Credentials::default();
        }
        let Credentials { auth, headers, environment } = &mut self.credentials;
        match draft.auth {
            Some(kind) => *auth = read_auth(kind, draft, auth)?,
            None if draft.secret.is_empty() => {}
            None => return Err(invalid("auth", "Choose what kind of credential the secret is.")),
        }
        merge(headers, "headers", &draft.headers, ':')?;
        merge(environment, "environment", &draft.environment, '=')?;
        self.require_coherent()?;
        Ok(self)
    }

    fn require_coherent(&self) -> Result<(), AdminError> {
        let Credentials { auth, headers, environment } = &self.credentials;
        if let Some(name) = headers.keys().find(|name| RESERVED_HEADERS.contains(&name.as_str())) {
            return Err(invalid("headers", &format!("The gateway sets {name} itself.")));
        }
        if self.command.iter().any(|word| word.contains('\0')) {
            return Err(invalid("command", "The command holds a NUL character."));
        }
        if serde_json::json!(self).to_string().len() > MAX_DRAFT_BYTES {
            return Err(invalid("", &format!("A source's set-up can have at most {MAX_DRAFT_BYTES} bytes.")));
        }
        match self.command.is_empty() {
            true if self.kind == SourceKind::Mcp && self.url.is_none() => {
                Err(invalid("url", "Give the server's URL, or the command that starts it."))
            }
            true if !environment.is_empty() => {
                Err(invalid("environment", "Only a command gets environment variables. Use a header."))
            }
            false if *auth != Auth::None || !headers.is_empty() => {
                Err(invalid("command", "A command gets its credentials as environment variables only."))
            }
            _ => Ok(()),
        }
    }

    /// Fills in what the admin left to the source.
    pub(super) fn complete(&mut self, hints: &Hints) -> Result<(), AdminError> {
        let unsaid = |field, what| invalid(field, &format!("The source does not say {what}."));
        match &mut self.credentials.auth {
            Auth::ApiKey { place: place @ None, .. } => {
                let what = "where its API key goes. Name the place, as in header:X-Api-Key";
                *place = Some(hints.key_place.clone().ok_or_else(|| unsaid("key_place", what))?);
            }
            Auth::OAuth { token_url: url @ None, .. } => {
                let what = "where tokens are issued. Give the token URL";
                *url = Some(hints.token_url.clone().ok_or_else(|| unsaid("token_url", what))?);
            }
            _ => {}
        }
        Ok(())
    }
}

fn invalid(field: &str, message: &str) -> AdminError {
    AdminError::invalid(field, message)
}

/// An admin may edit a copy of the address that was shown.
fn restored(field: &str, typed: &[String], stored: &Address) -> Result<Vec<String>, AdminError> {
    let rule = "Each [hidden] stands for a part of the stored address. Keep them all, or write them all out.";
    stored.restore(typed).ok_or_else(|| invalid(field, rule))
}

fn read_url(field: &str, typed: &str) -> Result<Option<Url>, AdminError> {
    match Url::parse(typed.trim()) {
        _ if typed.trim().is_empty() => Ok(None),
        Ok(url) if !url.username().is_empty() || url.password().is_some() => {
            Err(invalid(field, "Give the user and password as basic credentials, not in the URL."))
        }
        Ok(url) if matches!(url.scheme(), "http" | "https") && Target::of(&url).is_ok() => Ok(Some(url)),
        _ => Err(invalid(field, "Expected a URL that starts with http:// or https://.")),
    }
}

/// A new secret of the same kind keeps the rest of what was there.
fn read_auth(kind: AuthKind, draft: &SourceDraft, before: &Auth) -> Result<Auth, AdminError> {
    let (user, secret) = (draft.user.trim().to_owned(), draft.secret.trim().to_owned());
    if secret.contains(char::is_control) || user.contains(char::is_control) {
        return Err(invalid("secret", "A credential is one line, with no control character."));
    }
    let kept = |typed: String, old: &String| if typed.is_empty() { old.clone() } else { typed };
    let (place, token_url) = (read_place(&draft.key_place)?, read_url("token_url", &draft.token_url)?);
    let scope = draft.scope.trim().to_owned();
    let auth = match (kind, before) {
        (AuthKind::None, _) => return Ok(Auth::None),
        (AuthKind::Basic, _) if user.is_empty() || user.contains(':') => {
            return Err(invalid("user", "Give the user's name, which holds no colon."));
        }
        (AuthKind::Basic, _) => return Ok(Auth::Basic { user, password: secret }),
        _ if secret.is_empty() => return Err(invalid("secret", "The secret is empty.")),
        (AuthKind::Bearer, _) => {
            Auth::Bearer { token: secret.strip_prefix("Bearer ").unwrap_or(&secret).into() }
        }
        (AuthKind::ApiKey, Auth::ApiKey { place: old, .. }) => {
            Auth::ApiKey { key: secret, place: place.or(old.clone()) }
        }
        (AuthKind::ApiKey, _) => Auth::ApiKey { key: secret, place },
        (AuthKind::Oauth, Auth::OAuth { token_url: old_url, client_id, scope: old_scope, .. }) => {
            Auth::OAuth {
                token_url: token_url.or(old_url.clone()),
                client_id: kept(user, client_id),
                client_secret: secret,
                scope: kept(scope, old_scope),
            }
        }
        (AuthKind::Oauth, _) if user.is_empty() => return Err(invalid("user", "Give the client's id.")),
        (AuthKind::Oauth, _) => Auth::OAuth { token_url, client_id: user, client_secret: secret, scope },
    };
    Ok(auth)
}

fn read_place(typed: &str) -> Result<Option<KeyPlace>, AdminError> {
    let (place, name) = typed.split_once(':').unwrap_or(("header", typed));
    let name = name.trim().to_owned();
    match place.trim().to_lowercase().as_str() {
        _ if typed.trim().is_empty() => Ok(None),
        "header" if is_name(&name) => Ok(Some(KeyPlace::Header(name))),
        "cookie" if is_name(&name) => Ok(Some(KeyPlace::Cookie(name))),
        "query" if !name.is_empty() => Ok(Some(KeyPlace::Query(name))),
        _ => Err(invalid("key_place", "Expected header:NAME, query:NAME or cookie:NAME.")),
    }
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn merge(
    into: &mut BTreeMap<String, String>,
    field: &str,
    typed: &[String],
    separator: char,
) -> Result<(), AdminError> {
    let is_header = separator == ':';
    // A variable may hold a key of several lines.
    let is_forbidden = |c: char| if is_header { c.is_control() } else { c == '\0' };
    for entry in typed.iter().filter(|entry| !entry.trim().is_empty()) {
        let (name, value) = (entry.split_once(separator).map(|(name, value)| (name.trim(), value.trim())))
            .filter(|(name, value)| is_name(name) && !value.contains(is_forbidden))
            .ok_or_else(|| {
                invalid(field, &format!("Each of the {field} is written NAME{separator}VALUE."))
            })?;
        let name = if is_header { name.to_lowercase() } else { name.into() };
        match value {
            "" => into.remove(&name),
            _ => into.insert(name, value.into()),
        };
    }
    Ok(())
}
