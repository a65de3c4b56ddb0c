//! A mail server as the settings describe it, and how its connection is secured.

use std::net::IpAddr;

use aihummer_egress::{Target, Who};
use aihummer_runtime::{Setting, Settings, Setup, ToolError};
use percent_encoding::percent_decode_str;
use url::Url;

use super::{settings, wire::Wire};
use crate::web;

pub struct Protocol {
    pub name: &'static str,
    scheme: &'static str,
    starttls_port: u16,
    tls_port: u16,
    default_port: u16,
    pub host: &'static Setting,
    pub user: &'static Setting,
    password: &'static Setting,
    url: &'static Setting,
}

pub static SMTP: Protocol = Protocol {
    name: "SMTP",
    scheme: "smtp",
    starttls_port: 587,
    tls_port: 465,
    default_port: 587,
    host: &settings::SMTP_HOST,
    user: &settings::SMTP_USER,
    password: &settings::SMTP_PASSWORD,
    url: &settings::SMTP_URL,
};

pub static IMAP: Protocol = Protocol {
    name: "IMAP",
    scheme: "imap",
    starttls_port: 143,
    tls_port: 993,
    default_port: 993,
    host: &settings::IMAP_HOST,
    user: &settings::IMAP_USER,
    password: &settings::IMAP_PASSWORD,
    url: &settings::IMAP_URL,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tls {
    FromTheStart,
    Required,
    /// On loopback only.
    IfOffered,
    /// On loopback only.
    Off,
}

pub struct Server {
    protocol: &'static Protocol,
    pub target: Target,
    pub tls: Tls,
    pub user: String,
    pub password: String,
}

impl Protocol {
    pub fn is_set(&self, settings: &Settings) -> bool {
        [self.host, self.url].iter().any(|setting| !settings.text(setting).is_empty())
    }

    /// The error is a sentence that names the setting to fix.
    pub fn server(&'static self, settings: &Settings) -> Result<Server, String> {
        let (host, url) = (self.host.key, self.url.key);
        let mut server = match (settings.text(self.host), settings.text(self.url)) {
            ("", "") => return Err(format!("No {} server is set in {host} or {url}.", self.name)),
            (typed, "") => self.at_host(typed).map_err(|expected| format!("{host} expects {expected}."))?,
            ("", typed) => self.at_url(typed).map_err(|expected| format!("{url} expects {expected}."))?,
            _ => return Err(format!("Both {host} and {url} are set, and only one can be.")),
        };
        for (value, field) in [(&mut server.user, self.user), (&mut server.password, self.password)] {
            if !settings.text(field).is_empty() {
                *value = settings.text(field).into();
            }
        }
        match (server.user.is_empty(), server.password.is_empty()) {
            (true, false) => Err(format!("There is a password, but no user in {}.", self.user.key)),
            (false, true) => Err(format!("There is a user, but no password in {}.", self.password.key)),
            _ => Ok(server),
        }
    }

    pub fn read_host(&'static self, typed: &str) -> Result<String, String> {
        self.at_host(typed).map(|_| typed.into())
    }

    pub fn read_url(&'static self, typed: &str) -> Result<String, String> {
        self.at_url(typed).map(|_| typed.into())
    }

    fn at_host(&'static self, typed: &str) -> Result<Server, String> {
        let (name, scheme) = (self.name, self.scheme);
        if typed.contains('@') {
            return Err(format!("only the {name} server's host and port, with no user or password"));
        }
        if typed.contains("://") {
            return self.at_url(typed);
        }
        let url = Url::parse(&format!("{scheme}://{typed}")).map_err(|_| "a host, or host:port")?;
        self.at(&url, url.port().unwrap_or(self.default_port), false)
    }

    fn at_url(&'static self, typed: &str) -> Result<Server, String> {
        let scheme = self.scheme;
        let expected = || {
            format!("a URL that starts with {scheme}:// or {scheme}s://, with its password percent-encoded")
        };
        let url = Url::parse(typed).map_err(|_| expected())?;
        match url.scheme().strip_prefix(scheme) {
            Some("") => self.at(&url, url.port().unwrap_or(self.starttls_port), false),
            Some("s") => self.at(&url, url.port().unwrap_or(self.tls_port), true),
            _ => Err(expected()),
        }
    }

    fn at(&'static self, url: &Url, port: u16, is_tls: bool) -> Result<Server, String> {
        // An unescaped `/` or `#` in a password makes the user the host, and the rest a path or a fragment.
        if url.path().len() > 1 || url.fragment().is_some() {
            return Err("nothing after the host and port, and any password percent-encoded".into());
        }
        let decoded = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let host = decoded(url.host_str().unwrap_or_default());
        let target = Target::new(&host, port).map_err(|_| "a host's name or address")?;
        // By its spelling: what another name resolves to can change between two connections.
        let is_loopback = target.is_under("localhost")
            || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback());
        let tls = match url.query() {
            None | Some("tls=required") if is_tls || port == self.tls_port => Tls::FromTheStart,
            None if is_loopback => Tls::IfOffered,
            None | Some("tls=required") => Tls::Required,
            Some("tls=off") if is_loopback && !is_tls => Tls::Off,
            Some(_) => return Err("no option but ?tls=required or, on loopback only, ?tls=off".into()),
        };
        let (user, password) = (decoded(url.username()), decoded(url.password().unwrap_or_default()));
        Ok(Server { protocol: self, target, tls, user, password })
    }
}

impl Server {
    pub async fn dial(&self, setup: &Setup, who: Who) -> Result<Wire, ToolError> {
        let connection = setup.egress.dial(&self.target, who).await;
        let wire = Wire::new(connection.map_err(|error| self.not_reached(error))?);
        if self.tls == Tls::FromTheStart { self.secure(wire, setup).await } else { Ok(wire) }
    }

    pub async fn secure(&self, wire: Wire, setup: &Setup) -> Result<Wire, ToolError> {
        let secured = setup.egress.start_tls(&self.target, wire).await;
        secured.map(Wire::new).map_err(|error| self.not_reached(error))
    }

    pub fn may_start_tls(&self) -> bool {
        matches!(self.tls, Tls::Required | Tls::IfOffered)
    }

    /// Whether to go on with a server that has no STARTTLS.
    pub fn do_without_tls(&self) -> Result<(), ToolError> {
        match self.tls {
            Tls::Required => Err(self.failed("mail_tls_required", "offers no STARTTLS, and TLS is required")),
            _ => Ok(()),
        }
    }

    pub fn failed(&self, code: &'static str, what_it_did: &str) -> ToolError {
        ToolError::failed(code, format!("{}.", self.said(what_it_did)))
    }

    pub fn said(&self, what_it_did: &str) -> String {
        format!("The {} server {} {}", self.protocol.name, self.target, what_it_did.trim_end_matches('.'))
    }

    /// The server's reply is left out, as it may repeat the password.
    pub fn login_refused(&self) -> ToolError {
        let Protocol { user, password, url, .. } = self.protocol;
        let remedy = format!("An admin should check {} and {}, or {}", user.key, password.key, url.key);
        self.failed("mail_login_refused", &format!("refused the login. {remedy}"))
    }

    /// One step that changes nothing, within the time that the admin allows.
    pub async fn in_time<T>(
        &self,
        settings: &Settings,
        step: impl Future<Output = Result<T, ToolError>>,
    ) -> Result<T, ToolError> {
        let late = |_| {
            let (limit, key) = (settings.text(&settings::TIMEOUT), settings::TIMEOUT.key);
            self.failed("timeout", &format!("did not answer in {limit} ({key})"))
        };
        tokio::time::timeout(settings.duration(&settings::TIMEOUT), step).await.map_err(late)?
    }

    fn not_reached(&self, error: aihummer_egress::DialError) -> ToolError {
        match error {
            aihummer_egress::DialError::Refused(refusal) => web::refused(&refusal),
            error => self.failed("unreachable", &format!("was not reached: {error}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_required_except_on_loopback() {
        for (typed, target, tls) in [
            ("mail.test", "mail.test:587", Tls::Required),
            ("mail.test:25", "mail.test:25", Tls::Required),
            ("mail.test:465", "mail.test:465", Tls::FromTheStart),
            ("smtps://mail.test:2465", "mail.test:2465", Tls::FromTheStart),
            ("почта.test", "xn--80a1acny.test:587", Tls::Required),
            ("10.0.0.1:25", "10.0.0.1:25", Tls::Required),
            ("localhost.test", "localhost.test:587", Tls::Required),
            ("127.0.0.1.test", "127.0.0.1.test:587", Tls::Required),
            ("LocalHost:25", "localhost:25", Tls::IfOffered),
            ("[::1]:25", "[::1]:25", Tls::IfOffered),
            ("127.0.0.1:25?tls=off", "127.0.0.1:25", Tls::Off),
            ("127.0.0.1:25?tls=required", "127.0.0.1:25", Tls::Required),
        ] {
            let server = SMTP.at_host(typed).unwrap();
            assert_eq!((server.target.to_string().as_str(), server.tls), (target, tls), "{typed}");
        }
        assert_eq!(IMAP.at_host("mail.test").unwrap().tls, Tls::FromTheStart);
        assert_eq!(IMAP.at_url("imap://mail.test").unwrap().tls, Tls::Required);
        for typed in ["mail.test?tls=off", "10.0.0.1?tls=off", "imap://mail.test", "a:b@mail.test", "a b"] {
            assert!(SMTP.at_host(typed).is_err(), "{typed}");
        }
        assert!(SMTP.at_url("smtp://ann:12/34@mail.test").is_err());
    }
}
