//! Resolve, judge, and connect to the very address that was judged.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::{net::TcpStream, time::timeout};

use crate::{CompanyProxy, Connection, Egress, Range, Refusal, Target, Who, classify, target::Host};

const DIAL_TIME_LIMIT: Duration = Duration::from_secs(15);
/// How long an address has to itself before the next is tried beside it (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);
const MAX_ADDRESSES: usize = 16;

/// Only a refusal names the host, so the others suit an address that is a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DialError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("the host is neither a name nor an address")]
    BadHost,
    #[error("the host's name could not be resolved")]
    Unresolved,
    #[error("the connection failed: {0}")]
    Unreachable(String),
    #[error("the proxy in AIHUMMER_EGRESS_PROXY {0}")]
    Proxy(String),
    #[error("TLS failed: {0}")]
    Tls(String),
}

#[derive(Debug, PartialEq)]
pub(crate) enum Route {
    Direct(Vec<SocketAddr>),
    /// With no address, only the proxy can resolve the name.
    Proxied(CompanyProxy, Option<IpAddr>),
}

impl Egress {
    pub async fn dial(&self, target: &Target, who: Who) -> Result<Connection, DialError> {
        let late = || DialError::Unreachable(format!("no answer in {} s", DIAL_TIME_LIMIT.as_secs()));
        timeout(DIAL_TIME_LIMIT, self.dial_patiently(target, who)).await.map_err(|_| late())?
    }

    /// The target's permitted addresses, at least one, for a library that dials by itself.
    pub async fn resolve(&self, target: &Target, who: Who) -> Result<Vec<SocketAddr>, DialError> {
        self.screen(target, who)?;
        let permitted = self.permitted(target, self.look_up(target).await?, who)?;
        Ok(permitted.into_iter().take(MAX_ADDRESSES).map(|address| (address, target.port).into()).collect())
    }

    async fn dial_patiently(&self, target: &Target, who: Who) -> Result<Connection, DialError> {
        let (stream, address) = match self.route(target, who).await? {
            Route::Direct(addresses) => {
                connect(addresses).await.map(|(stream, address)| (stream, Some(address)))?
            }
            Route::Proxied(proxy, address) => (self.tunnel(&proxy, target, address, who).await?, address),
        };
        Ok(Connection::register(self, stream, target, address, who)?)
    }

    pub(crate) async fn route(&self, target: &Target, who: Who) -> Result<Route, DialError> {
        let is_public = |address: &IpAddr| classify(*address) == Range::Public;
        let resolved = self.resolve(target, who).await;
        match (resolved, self.era(target)?.policy.proxy.clone()) {
            (Ok(addresses), Some(proxy)) if addresses.iter().any(|address| is_public(&address.ip())) => {
                // Most proxies have IPv4, whatever this machine prefers.
                let address =
                    addresses.iter().map(SocketAddr::ip).filter(is_public).min_by_key(IpAddr::is_ipv6);
                Ok(Route::Proxied(proxy, address))
            }
            (Err(DialError::Unresolved), Some(proxy)) if proxy.by_name && !target.is_under("invalid") => {
                self.0.state.lock().judge(target, None, who)?;
                Ok(Route::Proxied(proxy, None))
            }
            (resolved, _) => resolved.map(Route::Direct),
        }
    }

    pub(crate) async fn tunnel(
        &self,
        proxy: &CompanyProxy,
        target: &Target,
        address: Option<IpAddr>,
        who: Who,
    ) -> Result<TcpStream, DialError> {
        let reach = async {
            let addresses = self.look_up(&proxy.target).await?;
            connect(addresses.into_iter().map(|address| (address, proxy.target.port).into()).collect()).await
        };
        let (mut stream, _) =
            reach.await.map_err(|error| DialError::Proxy(format!("is out of reach: {error}")))?;
        // The policy may have changed meanwhile, and the request itself carries the name out.
        self.0.state.lock().judge(target, address, who)?;
        let host = address.filter(|_| !proxy.by_name).map_or_else(|| target.host.clone(), Host::Address);
        proxy.open_tunnel(&mut stream, &Target { host, port: target.port }).await?;
        Ok(stream)
    }

    /// Never empty.
    async fn look_up(&self, target: &Target) -> Result<Vec<IpAddr>, DialError> {
        let found = match target.known_addresses() {
            Some(addresses) => addresses,
            // RFC 6761: no such name exists, and no server need be asked.
            None if target.is_under("invalid") => Vec::new(),
            None => self.0.resolver.resolve(&target.host.to_string()).await.unwrap_or_default(),
        };
        match found.is_empty() {
            true => Err(DialError::Unresolved),
            false => Ok(found.iter().map(IpAddr::to_canonical).collect()),
        }
    }
}

async fn connect(addresses: Vec<SocketAddr>) -> Result<(TcpStream, IpAddr), DialError> {
    let mut untried = addresses.into_iter();
    let mut attempts = FuturesUnordered::new();
    let mut failure = DialError::Unresolved;
    loop {
        attempts.extend(untried.next().map(attempt));
        match timeout(HEAD_START, attempts.next()).await {
            Ok(Some(Ok(connected))) => return Ok(connected),
            Ok(Some(Err(error))) => failure = DialError::Unreachable(error.kind().to_string()),
            Ok(None) => return Err(failure),
            Err(_still_trying) => {}
        }
    }
}

async fn attempt(address: SocketAddr) -> std::io::Result<(TcpStream, IpAddr)> {
    #[expect(clippy::disallowed_methods, reason = "the one place that connects")]
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    Ok((stream, address.ip()))
}
