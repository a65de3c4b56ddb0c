//! The connection of `call` and `mcp` to a running server.

use anyhow::{Context, anyhow};
use reqwest::{Method, RequestBuilder, Response, Url};

use crate::startup::DEFAULT_ADDRESS;

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: Url,
    key: String,
}

pub fn http(uses_tls: bool) -> reqwest::Result<reqwest::Client> {
    aihummer_egress::install_tls_provider();
    #[expect(clippy::disallowed_methods, reason = "this is the gateway's client, not the gateway")]
    let http = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    // Reading the system's certificates would take longer than the call.
    if uses_tls { http } else { http.tls_certs_only([]) }.build()
}

impl Client {
    pub fn from_environment() -> anyhow::Result<Self> {
        let variable = |name| {
            std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
        };
        let key =
            variable("AIHUMMER_AGENT_KEY").context("Set AIHUMMER_AGENT_KEY to an agent's key (ah-…).")?;
        let url = variable("AIHUMMER_URL").unwrap_or_else(|| format!("http://{DEFAULT_ADDRESS}"));
        let url = (Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https")))
            .with_context(|| format!("AIHUMMER_URL expects a URL such as http://{DEFAULT_ADDRESS}"))?;

        Ok(Self { http: http(url.scheme() == "https")?, url, key })
    }

    /// To `/v1/…`, whatever path AIHUMMER_URL has.
    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.clear().push("v1").extend(path);
        }
        self.http.request(method, url).bearer_auth(&self.key)
    }

    pub async fn send(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let server = self.url.origin().ascii_serialization();
        request.send().await.map_err(|error| {
            let advice = match error.is_connect() {
                true => format!("Cannot reach aihummer at {server}. Is it running? Check AIHUMMER_URL"),
                false => {
                    format!("The connection to {server} broke. Send the same call again to learn its outcome")
                }
            };
            anyhow!(error.without_url()).context(advice)
        })
    }
}
