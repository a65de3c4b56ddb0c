//! The start-up environment: what must be known before the database is open.

use std::{collections::BTreeMap, net::SocketAddr, path::PathBuf, sync::Arc};

use aihummer_library::Library;
use aihummer_runtime::{Boot, Serving, ShippedSkill};
use anyhow::Context;
use include_dir::{Dir, include_dir};
use url::Url;

use crate::env_file;

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:8765";
const DEFAULT_ENV_FILE: &str = "/etc/aihummer/gateway.env";

/// The variables of ours that are not settings.
pub const VARIABLES: [&str; 10] = [
    "AIHUMMER_DATA_DIR",
    "AIHUMMER_GATEWAY_ADDR",
    "AIHUMMER_DATABASE_URL",
    "AIHUMMER_MASTER_KEY",
    "AIHUMMER_PUBLIC_URL",
    "AIHUMMER_ENV_FILE",
    "AIHUMMER_LOG",
    "AIHUMMER_LOG_FORMAT",
    "AIHUMMER_URL",
    "AIHUMMER_AGENT_KEY",
];

// `build.rs` has cargo watch this folder.
static SKILLS: Dir = include_dir!("$CARGO_MANIFEST_DIR/../share/skills");

pub struct Startup {
    /// The process's environment over the start-up file's. An empty value counts as none.
    pub variables: BTreeMap<String, String>,
    pub public_url: Option<Url>,
    env_file: PathBuf,
}

impl Startup {
    pub fn read() -> anyhow::Result<Self> {
        let named = std::env::var_os("AIHUMMER_ENV_FILE").filter(|path| !path.is_empty());
        let env_file = std::path::absolute(named.as_deref().unwrap_or(DEFAULT_ENV_FILE.as_ref()))?;
        let is_absent = named.is_none() && matches!(env_file.try_exists(), Ok(false));
        let from_file = if is_absent { Vec::new() } else { env_file::read(&env_file)? };
        let own = std::env::vars_os()
            .map(|(key, value)| (key.to_string_lossy().into(), value.to_string_lossy().into()));
        let variables: BTreeMap<String, String> =
            from_file.into_iter().chain(own).filter(|(_, value)| !value.trim().is_empty()).collect();
        let public_url =
            variables.get("AIHUMMER_PUBLIC_URL").map(|typed| read_public_url(typed)).transpose()?;
        Ok(Self { variables, public_url, env_file })
    }

    pub fn get(&self, key: &str) -> Option<String> {
        self.variables.get(key).map(|value| value.trim().into())
    }

    pub fn address(&self) -> String {
        self.get("AIHUMMER_GATEWAY_ADDR").unwrap_or_else(|| DEFAULT_ADDRESS.into())
    }

    /// Where links lead. `bound` is the address that the server listens on, if this is one.
    fn base_url(&self, bound: Option<SocketAddr>) -> String {
        match (&self.public_url, bound) {
            (Some(url), _) => url.origin().ascii_serialization(),
            (None, Some(bound)) if bound.ip().is_unspecified() => {
                format!("http://localhost:{}", bound.port())
            }
            (None, Some(bound)) => format!("http://{bound}"),
            (None, None) => format!("http://{}", self.address()),
        }
    }

    /// `serving` is the address that the server listens on, and its flags.
    pub fn boot(
        &self,
        library: Arc<Library>,
        serving: Option<(SocketAddr, Vec<String>)>,
    ) -> anyhow::Result<Boot> {
        let (named_dir, database_url) = (self.get("AIHUMMER_DATA_DIR"), self.get("AIHUMMER_DATABASE_URL"));
        let may_create = serving.is_some() || named_dir.is_some() || database_url.is_some();
        let data_dir = (named_dir.map(PathBuf::from).or_else(|| Some(dirs::data_dir()?.join("aihummer"))))
            .context("This user has no data folder. Set AIHUMMER_DATA_DIR.")?;
        Ok(Boot {
            data_dir: std::path::absolute(data_dir)?,
            database_url,
            master_key: self.get("AIHUMMER_MASTER_KEY"),
            startup_file: self.env_file.clone(),
            may_create,
            variables: self.variables.clone(),
            base_url: self.base_url(serving.as_ref().map(|(bound, _)| *bound)),
            tools: aihummer_tools::tools(library),
            sources: aihummer_tools::source_kinds(),
            notifiers: aihummer_tools::notifiers(),
            skills: SKILLS.dirs().flat_map(Dir::files).map(|file| ShippedSkill(file.contents())).collect(),
            serving: serving.map(|(bound, flags)| Serving {
                port: bound.port(),
                behind_proxy: self.public_url.is_some(),
                flags,
            }),
        })
    }
}

fn read_public_url(typed: &str) -> anyhow::Result<Url> {
    let is_origin = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.as_str() == format!("{}/", url.origin().ascii_serialization())
    };
    (Url::parse(typed.trim()).ok().filter(is_origin))
        .context("AIHUMMER_PUBLIC_URL expects a URL with no path, such as https://tools.example.com")
}
