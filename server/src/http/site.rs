//! Refusing requests that were meant for another host, or made by another site's page.

use std::net::{IpAddr, SocketAddr};

use aihummer_runtime::Runtime;
use axum::http::{
    HeaderMap, Method,
    header::{HOST, ORIGIN},
    uri::Authority,
};
use url::Url;

use super::Refusal;

pub struct Site {
    bound: SocketAddr,
    /// Its host, and its origin.
    public: Option<(String, String)>,
}

impl Site {
    pub fn new(bound: SocketAddr, public_url: Option<Url>) -> Self {
        let public = public_url
            .map(|url| (url.host_str().unwrap_or_default().into(), url.origin().ascii_serialization()));
        Self { bound, public }
    }

    /// Where a request came from, for throttling.
    pub fn client_address(runtime: &Runtime, peer: SocketAddr, headers: &HeaderMap) -> String {
        forwarded_for(headers).filter(|_| runtime.behind_proxy()).unwrap_or(peer.ip()).to_string()
    }

    /// Any other name may be one that a hostile page has pointed at this machine.
    fn is_own_host(&self, authority: &Authority) -> bool {
        let host = authority.host();
        match host.trim_matches(['[', ']']).parse::<IpAddr>() {
            _ if self.public.as_ref().is_some_and(|(public, _)| public.eq_ignore_ascii_case(host)) => true,
            Ok(address) => address.is_loopback() || !self.bound.ip().is_loopback(),
            Err(_) => host.eq_ignore_ascii_case("localhost"),
        }
    }

    fn is_own_origin(&self, origin: &str, authority: &Authority) -> bool {
        match &self.public {
            Some((_, public)) => origin == public,
            None => origin
                .strip_prefix("http://")
                .is_some_and(|rest| rest.eq_ignore_ascii_case(authority.as_str())),
        }
    }

    pub(super) fn check(&self, method: &Method, headers: &HeaderMap) -> Result<(), Refusal> {
        const REMEDY: &str = "If this is the gateway's address, set AIHUMMER_PUBLIC_URL to it.";
        let authority = (headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok()))
            .filter(|authority| self.is_own_host(authority))
            .ok_or_else(|| {
                Refusal::new("foreign_host", format!("The Host header names another host. {REMEDY}"))
            })?;
        let foreign_origin = (headers.get(ORIGIN)).is_some_and(|origin| {
            !origin.to_str().is_ok_and(|origin| self.is_own_origin(origin, &authority))
        });
        // Following a link from elsewhere is fine.
        let cross_site = !method.is_safe()
            && headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin" && site != "none");
        if foreign_origin || cross_site {
            return Err(Refusal::new(
                "foreign_origin",
                format!("This request came from another site. {REMEDY}"),
            ));
        }
        Ok(())
    }
}

/// The last entry is the one that our proxy wrote; a client can invent the others.
fn forwarded_for(headers: &HeaderMap) -> Option<IpAddr> {
    let last =
        headers.get_all("x-forwarded-for").iter().next_back()?.to_str().ok()?.rsplit(',').next()?.trim();
    last.parse().or_else(|_| last.parse().map(|with_port: SocketAddr| with_port.ip())).ok()
}
