//! hyper's client, with `dial` as its only way to a connection.

use std::{
    sync::{Arc, OnceLock, Weak},
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use futures::future::BoxFuture;
use http::{Uri, uri::Scheme};
use http_body_util::Full;
use hyper_util::{
    client::legacy::{
        Client,
        connect::{Connected, Connection},
    },
    rt::{TokioIo, TokioTimer},
};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{DialError, Egress, Target, Who, guard::Shared, in_place};

const IDLE_TIME_LIMIT: Duration = Duration::from_secs(30);
/// No server times a connection out this soon.
const WARM_TIME_LIMIT: Duration = Duration::from_millis(100);
const MAX_IDLE_PER_HOST: usize = 64;

pub(crate) type Transport = Client<Dialer, Full<Bytes>>;

/// Which connection a request may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reuse {
    /// For reads. The server may close a kept connection just as it is used, which leaves the request in doubt.
    KeptConnection,
    /// For writes: only one that has just answered, and so is not about to time out.
    WarmConnection,
    Never,
}

/// One for each [`Who`], so that nobody inherits a connection that only another may make.
pub(crate) struct Pools {
    /// Weak, as the guard owns the pools.
    guard: Weak<Shared>,
    kept: [OnceLock<Transport>; 4],
    warm: [OnceLock<Transport>; 4],
}

impl Pools {
    pub fn new(egress: &Egress) -> Self {
        Self { guard: Arc::downgrade(&egress.0), kept: Default::default(), warm: Default::default() }
    }

    pub fn transport(&self, who: Who, reuse: Reuse) -> Transport {
        let (pools, idle_time) = match reuse {
            Reuse::KeptConnection => (&self.kept, IDLE_TIME_LIMIT),
            Reuse::WarmConnection => (&self.warm, WARM_TIME_LIMIT),
            Reuse::Never => return self.build(who, Duration::ZERO, 0),
        };
        pools[who as usize].get_or_init(|| self.build(who, idle_time, MAX_IDLE_PER_HOST)).clone()
    }

    #[expect(clippy::disallowed_methods, reason = "its connector is `dial`")]
    fn build(&self, who: Who, idle_time: Duration, max_idle: usize) -> Transport {
        Client::builder(Spawner)
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(idle_time)
            .pool_max_idle_per_host(max_idle)
            .http1_title_case_headers(true)
            .http1_allow_obsolete_multiline_headers_in_responses(true)
            .http1_ignore_invalid_headers_in_responses(true)
            .build(Dialer { guard: self.guard.clone(), who })
    }
}

#[derive(Clone)]
struct Spawner;

impl<Work: Future<Output = ()> + Send + 'static> hyper::rt::Executor<Work> for Spawner {
    fn execute(&self, work: Work) {
        tokio::spawn(in_place(work));
    }
}

#[derive(Clone)]
pub(crate) struct Dialer {
    guard: Weak<Shared>,
    who: Who,
}

pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

impl Connection for Box<dyn Stream> {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

impl tower::Service<Uri> for Dialer {
    type Response = TokioIo<Box<dyn Stream>>;
    type Error = DialError;
    type Future = BoxFuture<'static, Result<Self::Response, DialError>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), DialError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let (egress, who) = (self.guard.upgrade().map(Egress), self.who);
        Box::pin(async move {
            let egress = egress.ok_or_else(|| DialError::Unreachable("the gateway is stopping".into()))?;
            let target = target_of(&uri)?;
            let stream: Box<dyn Stream> = match uri.scheme() == Some(&Scheme::HTTPS) {
                true => Box::new(egress.dial_tls(&target, who).await?),
                false => Box::new(egress.dial(&target, who).await?),
            };
            Ok(TokioIo::new(stream))
        })
    }
}

pub(crate) fn target_of(uri: &Uri) -> Result<Target, DialError> {
    let usual_port = if uri.scheme() == Some(&Scheme::HTTPS) { 443 } else { 80 };
    Target::new(uri.host().ok_or(DialError::BadHost)?, uri.port_u16().unwrap_or(usual_port))
}
