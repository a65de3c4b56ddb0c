//! A host and a port, in their one spelling.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

use url::Url;

use crate::DialError;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub(crate) host: Host,
    pub(crate) port: u16,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Host {
    /// In lower-case ASCII, with no trailing dot.
    Name(String),
    Address(IpAddr),
}

impl Target {
    /// Reads the host as a browser does, so `0x7f.1` and `2130706433` are addresses.
    pub fn new(host: &str, port: u16) -> Result<Self, DialError> {
        Ok(Self { host: Host::parse(host).ok_or(DialError::BadHost)?, port })
    }

    pub fn of(url: &Url) -> Result<Self, DialError> {
        let (host, port) = url.host_str().zip(url.port_or_known_default()).ok_or(DialError::BadHost)?;
        Self::new(host, port)
    }

    /// Its addresses, if no name server is needed to know them.
    pub(crate) fn known_addresses(&self) -> Option<Vec<IpAddr>> {
        match &self.host {
            Host::Address(address) => Some(vec![*address]),
            Host::Name(_) if self.is_under("localhost") => {
                Some(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()])
            }
            Host::Name(_) => None,
        }
    }

    /// Whether its name is this domain or lies below it.
    pub fn is_under(&self, domain: &str) -> bool {
        let Host::Name(name) = &self.host else { return false };
        name.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    }
}

impl Host {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let address = |address: IpAddr| Some(Self::Address(address.to_canonical()));
        if let Ok(bare) = text.parse() {
            return address(bare);
        }
        match url::Host::parse(text).ok()? {
            url::Host::Ipv4(v4) => address(v4.into()),
            url::Host::Ipv6(v6) => address(v6.into()),
            url::Host::Domain(name) => {
                let name = name.strip_suffix('.').unwrap_or(&name);
                let is_label = |label: &str| {
                    !label.is_empty()
                        && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
                };
                (name.len() <= 253 && name.split('.').all(is_label)).then(|| Self::Name(name.into()))
            }
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Name(name) => formatter.write_str(name),
            Self::Address(IpAddr::V4(address)) => write!(formatter, "{address}"),
            Self::Address(IpAddr::V6(address)) => write!(formatter, "[{address}]"),
        }
    }
}

/// As `AIHUMMER_EGRESS_ALLOW` takes it.
impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}
