//! The internal targets that the admin has opened to the model.

use std::{fmt, net::IpAddr, str::FromStr};

use ipnet::IpNet;

use crate::{Target, target::Host};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AllowList(Vec<Entry>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Entry {
    Host(Host, Option<u16>),
    Network(IpNet),
}

impl AllowList {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether this very host is listed, as opposed to a network around it.
    pub(crate) fn names(&self, host: &Host, port: u16) -> bool {
        let names = |entry: &Entry| match entry {
            Entry::Host(listed, only) => listed == host && only.is_none_or(|only| only == port),
            Entry::Network(_) => false,
        };
        self.0.iter().any(names)
    }

    pub(crate) fn covers(&self, target: &Target, address: IpAddr) -> bool {
        self.names(&target.host, target.port)
            || self.names(&Host::Address(address), target.port)
            || self
                .0
                .iter()
                .any(|entry| matches!(entry, Entry::Network(network) if network.contains(&address)))
    }
}

impl Entry {
    fn parse(text: &str) -> Option<Self> {
        if text.contains('/') {
            return text.parse().ok().map(|network: IpNet| Self::Network(network.trunc()));
        }
        let (host, port) = match Host::parse(text) {
            Some(_) => (text, None),
            None => text.rsplit_once(':').map(|(host, port)| (host, Some(port)))?,
        };
        let parsed = Host::parse(host)?;
        // A browser reads `8080` or `10.1` as an address; here it is a slip of the hand.
        if matches!(parsed, Host::Address(_)) && host.trim_matches(['[', ']']).parse::<IpAddr>().is_err() {
            return None;
        }
        let port = port.map(str::parse).transpose().ok()?;
        (port != Some(0)).then_some(Self::Host(parsed, port))
    }
}

impl FromStr for AllowList {
    /// The entry that could not be read.
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let entries = text.split(|letter: char| letter == ',' || letter.is_whitespace());
        let entries = entries.filter(|entry| !entry.is_empty());
        entries
            .map(|entry| Entry::parse(entry).ok_or_else(|| entry.into()))
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

impl fmt::Display for AllowList {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let entries = self.0.iter().map(|entry| match entry {
            Entry::Host(host, None) => host.to_string(),
            Entry::Host(host, Some(port)) => format!("{host}:{port}"),
            Entry::Network(network) => network.to_string(),
        });
        formatter.write_str(&entries.collect::<Vec<_>>().join(", "))
    }
}
