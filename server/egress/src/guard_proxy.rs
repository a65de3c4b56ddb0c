//! An HTTP proxy that lets a browser reach exactly what the model may.

use std::{
    collections::VecDeque,
    convert::Infallible,
    io,
    net::{IpAddr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, Uri, header, uri::Scheme};
use http_body_util::{Either, Full};
use hyper::{body::Incoming, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{Connection, DialError, Egress, Protection, Target, Who};

const REMEMBERED_FAILURES: usize = 256;
const HOP_BY_HOP: [&str; 6] =
    ["connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "upgrade"];

type Reply = Response<Either<Incoming, Full<Bytes>>>;

/// Dropping it closes the listener and every connection through it.
pub struct GuardProxy {
    address: SocketAddr,
    relay: Arc<Relay>,
    _stop: DropGuard,
    _own_port: Protection,
}

struct Relay {
    egress: Egress,
    has_traffic: AtomicBool,
    failures: Mutex<VecDeque<(Target, DialError)>>,
    stop: CancellationToken,
}

impl GuardProxy {
    /// Marks a page that the proxy wrote itself, in place of a plain-http one that it did not get.
    pub const FAILURE_HEADER: &str = "x-aihummer-guard";

    /// With `only_from`, connections from any other address are dropped unread.
    pub async fn start(egress: &Egress, listen: SocketAddr, only_from: Option<IpAddr>) -> io::Result<Self> {
        let listener = TcpListener::bind(listen).await?;
        let address = listener.local_addr()?;
        let stop = CancellationToken::new();
        let relay = Arc::new(Relay {
            egress: egress.clone(),
            has_traffic: AtomicBool::new(false),
            failures: Mutex::default(),
            stop: stop.clone(),
        });
        relay.spawn(relay.clone().accept(listener, only_from));
        Ok(Self { address, relay, _stop: stop.drop_guard(), _own_port: egress.protect_port(address.port()) })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Whether any request has arrived. To prove that a given browser uses the proxy, send it to a random
    /// name under `.invalid`, which no name server is asked about, and look for that in [`Self::failure`].
    pub fn has_traffic(&self) -> bool {
        self.relay.has_traffic.load(Ordering::Relaxed)
    }

    /// Why the latest attempt to reach this target failed, if it did.
    pub fn failure(&self, target: &Target) -> Option<DialError> {
        self.relay.failures.lock().iter().find(|(failed, _)| failed == target).map(|(_, error)| error.clone())
    }
}

impl Relay {
    fn spawn(&self, work: impl Future<Output: Send> + Send + 'static) {
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(work));
    }

    async fn accept(self: Arc<Self>, listener: TcpListener, only_from: Option<IpAddr>) {
        loop {
            match listener.accept().await {
                Ok((stream, peer))
                    if only_from.is_none_or(|only| only.to_canonical() == peer.ip().to_canonical()) =>
                {
                    self.spawn(self.clone().serve(stream));
                }
                Ok((_, peer)) => tracing::warn!(%peer, "the browser's proxy turned away a stranger"),
                Err(error) => {
                    tracing::warn!(%error, "the browser's proxy cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }

    async fn serve(self: Arc<Self>, stream: TcpStream) -> hyper::Result<()> {
        // Only speed depends on it.
        let _ = stream.set_nodelay(true);
        let service = service_fn(|request| {
            let relay = self.clone();
            async move { Ok::<_, Infallible>(relay.answer(request).await.unwrap_or_else(failure_page)) }
        });
        let mut server = hyper::server::conn::http1::Builder::new();
        server.timer(TokioTimer::new()).preserve_header_case(true).auto_date_header(false);
        server.serve_connection(TokioIo::new(stream), service).with_upgrades().await
    }

    async fn answer(&self, request: Request<Incoming>) -> Result<Reply, DialError> {
        self.has_traffic.store(true, Ordering::Relaxed);
        let is_tunnel = request.method() == Method::CONNECT;
        if !is_tunnel && request.uri().scheme() != Some(&Scheme::HTTP) {
            return Err(DialError::BadHost);
        }
        let uri = request.uri();
        let target = Target::new(uri.host().ok_or(DialError::BadHost)?, uri.port_u16().unwrap_or(80))?;
        let reply = match self.egress.dial(&target, Who::Model).await {
            Ok(upstream) if is_tunnel => Ok(self.tunnel(request, upstream)),
            Ok(upstream) => self
                .forward(request, upstream)
                .await
                .map_err(|error| DialError::Unreachable(error.to_string())),
            Err(error) => Err(error),
        };
        self.remember(target, reply.as_ref().err());
        reply
    }

    fn tunnel(&self, request: Request<Incoming>, mut upstream: Connection) -> Reply {
        self.spawn(async move {
            let browser = hyper::upgrade::on(request).await.map_err(io::Error::other)?;
            tokio::io::copy_bidirectional(&mut TokioIo::new(browser), &mut upstream).await
        });
        Response::new(Either::Right(Full::default()))
    }

    async fn forward(&self, mut request: Request<Incoming>, upstream: Connection) -> hyper::Result<Reply> {
        *request.uri_mut() = request.uri().path_and_query().cloned().map(Uri::from).unwrap_or_default();
        strip_hop_by_hop(request.headers_mut());
        let mut client = hyper::client::conn::http1::Builder::new();
        client.preserve_header_case(true).ignore_invalid_headers_in_responses(true);
        let (mut sender, connection) = client.handshake(TokioIo::new(upstream)).await?;
        self.spawn(connection);
        let mut response = sender.send_request(request).await?;
        strip_hop_by_hop(response.headers_mut());
        response.headers_mut().remove(GuardProxy::FAILURE_HEADER);
        Ok(response.map(Either::Left))
    }

    fn remember(&self, target: Target, failure: Option<&DialError>) {
        let mut failures = self.failures.lock();
        failures.retain(|(failed, _)| *failed != target);
        if let Some(failure) = failure {
            failures.push_front((target, failure.clone()));
            failures.truncate(REMEMBERED_FAILURES);
        }
    }
}

fn strip_hop_by_hop(headers: &mut HeaderMap) {
    for name in HOP_BY_HOP {
        headers.remove(name);
    }
}

fn failure_page(error: DialError) -> Reply {
    let (status, kind) = match error {
        DialError::Refused(_) => (StatusCode::FORBIDDEN, "refused"),
        _ => (StatusCode::BAD_GATEWAY, "failed"),
    };
    let mut page = Response::new(Either::Right(Full::from(error.to_string())));
    *page.status_mut() = status;
    let headers = page.headers_mut();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(GuardProxy::FAILURE_HEADER, HeaderValue::from_static(kind));
    page
}
