//! The options that give a source its credentials.

use aihummer_model::{AuthKind, SourceDraft};
use anyhow::Context;
use clap::{ArgGroup, Args};

#[derive(Args)]
#[command(
    group(ArgGroup::new("auth").args(["bearer", "basic", "api_key", "client_secret"])),
    next_help_heading = "Credentials (each SECRET is a value, env:VARIABLE, file:PATH, or - for stdin)"
)]
pub struct Credentials {
    /// A bearer token
    #[arg(long, value_name = "SECRET")]
    bearer: Option<String>,
    /// Basic credentials
    #[arg(long, value_name = "USER:SECRET")]
    basic: Option<String>,
    /// An API key
    #[arg(long, value_name = "SECRET")]
    api_key: Option<String>,
    /// Where the key goes, if the document does not say: header:NAME, query:NAME or cookie:NAME
    #[arg(long, value_name = "PLACE", requires = "api_key")]
    api_key_in: Option<String>,
    /// The client's id, for OAuth client credentials
    #[arg(long, value_name = "ID", requires = "client_secret")]
    client_id: Option<String>,
    /// The client's secret
    #[arg(long, value_name = "SECRET")]
    client_secret: Option<String>,
    /// Where tokens are issued, if the source does not say
    #[arg(long, value_name = "URL", requires = "client_secret")]
    token_url: Option<String>,
    /// The scopes to ask for, separated by spaces
    #[arg(long, requires = "client_secret")]
    scope: Option<String>,
    /// A header for every request; may be repeated
    #[arg(long, value_name = "NAME: SECRET")]
    header: Vec<String>,
    /// A variable for the command, which gets no others; may be repeated
    #[arg(long, value_name = "NAME=SECRET")]
    env: Vec<String>,
}

impl Credentials {
    pub fn draft(self) -> anyhow::Result<SourceDraft> {
        let basic = self.basic.as_deref().map(|pair| pair.split_once(':').unwrap_or((pair, "")));
        let given = [
            (AuthKind::Bearer, self.bearer.as_deref()),
            (AuthKind::ApiKey, self.api_key.as_deref()),
            (AuthKind::Basic, basic.map(|(_, password)| password)),
            (AuthKind::Oauth, self.client_secret.as_deref()),
        ];
        let (auth, secret) = given.into_iter().find_map(|(kind, secret)| Some((kind, secret?))).unzip();
        Ok(SourceDraft {
            auth,
            secret: reveal(secret.unwrap_or_default())?,
            user: basic.map(|(user, _)| user.into()).or(self.client_id).unwrap_or_default(),
            key_place: self.api_key_in.unwrap_or_default(),
            token_url: self.token_url.unwrap_or_default(),
            scope: self.scope.unwrap_or_default(),
            headers: reveal_values(self.header, ':')?,
            environment: reveal_values(self.env, '=')?,
            ..SourceDraft::default()
        })
    }
}

/// A command line is seen by every user of the machine, and kept in the shell's history.
fn reveal(given: &str) -> anyhow::Result<String> {
    let read = match given.split_once(':') {
        Some(("env", name)) => {
            std::env::var(name).with_context(|| format!("Cannot read the variable {name}"))?
        }
        Some(("file", path)) if !path.starts_with("//") => {
            std::fs::read_to_string(path).with_context(|| format!("Cannot read {path}"))?
        }
        _ if given == "-" => {
            let mut line = String::new();
            std::io::stdin().read_line(&mut line)?;
            line
        }
        _ => return Ok(given.into()),
    };
    let secret = read.trim_start_matches('\u{feff}').trim();
    anyhow::ensure!(!secret.is_empty(), "The secret in {given} is empty.");
    Ok(secret.into())
}

fn reveal_values(pairs: Vec<String>, separator: char) -> anyhow::Result<Vec<String>> {
    let revealed = |pair: String| match pair.split_once(separator) {
        Some((name, value)) => Ok(format!("{name}{separator}{}", reveal(value.trim())?)),
        None => Ok(pair),
    };
    pairs.into_iter().map(revealed).collect()
}
