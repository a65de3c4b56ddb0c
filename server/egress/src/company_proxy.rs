//! The HTTP proxy through which a company reaches the internet.

use std::io;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use url::Url;

use crate::{DialError, Target, client::take_credentials};

const MAX_HEAD_BYTES: usize = 16 * 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompanyProxy {
    pub(crate) target: Target,
    authorization: Option<http::HeaderValue>,
    /// The proxy is given names, not checked addresses, and is trusted to keep them off the internal network.
    pub(crate) by_name: bool,
}

impl CompanyProxy {
    /// From `http://user:password@host:port`.
    pub fn new(url: &str, by_name: bool) -> Option<Self> {
        let mut url = Url::parse(url).ok().filter(|url| url.scheme() == "http")?;
        Some(Self { authorization: take_credentials(&mut url), target: Target::of(&url).ok()?, by_name })
    }

    pub(crate) async fn open_tunnel(&self, stream: &mut TcpStream, to: &Target) -> Result<(), DialError> {
        let head = self.ask(stream, to).await;
        let head = head.map_err(|error| DialError::Proxy(format!("broke off: {}", error.kind())))?;
        let status = head.strip_prefix(b"HTTP/1.").and_then(|rest| rest.get(2..5));
        match status.and_then(|status| http::StatusCode::from_bytes(status).ok()) {
            Some(status) if status.is_success() => Ok(()),
            Some(http::StatusCode::PROXY_AUTHENTICATION_REQUIRED) => {
                Err(DialError::Proxy("wants a valid user name and password in its URL".into()))
            }
            Some(status) => {
                Err(DialError::Proxy(format!("answered {status} to CONNECT for port {}", to.port)))
            }
            None => Err(DialError::Proxy("does not speak HTTP".into())),
        }
    }

    async fn ask(&self, stream: &mut TcpStream, to: &Target) -> io::Result<Vec<u8>> {
        let mut request = format!("CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n").into_bytes();
        if let Some(authorization) = &self.authorization {
            request.extend([b"Proxy-Authorization: ", authorization.as_bytes(), b"\r\n"].concat());
        }
        request.extend(b"\r\n");
        stream.write_all(&request).await?;

        // A byte at a time: what follows the head is the target's, and a mail server speaks first.
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            if head.len() == MAX_HEAD_BYTES {
                return Err(io::ErrorKind::InvalidData.into());
            }
            head.push(stream.read_u8().await?);
        }
        Ok(head)
    }
}
