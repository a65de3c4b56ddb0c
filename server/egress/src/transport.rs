//! HTTP/1 over connections from `dial`, each driven by the task that uses it.
//!
//! hyper-util's client gives each connection a task of its own. The two hand-overs, and its set-up for each
//! request, are much of the time that forwarding a small call adds.

use std::{
    future::poll_fn,
    pin::{Pin, pin},
    sync::{
        Weak,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, Waker},
    time::Duration,
};

use bytes::Bytes;
use futures::FutureExt;
use http_body_util::Full;
use hyper::{
    body::{Body, Frame, Incoming},
    client::conn::http1,
};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    runtime::Handle,
    time::timeout,
};

use crate::{
    DialError, Egress, HttpFailure,
    client::failure_of,
    in_place::InPlace,
    pool::{Pool, Way},
};

/// For the rest of a request that was answered early, and for TLS's farewell.
const WIND_DOWN_LIMIT: Duration = Duration::from_secs(30);

pub(crate) type Message = http::Request<Full<Bytes>>;
type Connection = http1::Connection<TokioIo<Box<dyn Stream>>, Full<Bytes>>;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Once it is dropped, hyper closes the connection.
pub(crate) struct Line {
    sender: http1::SendRequest<Full<Bytes>>,
    /// Nothing is read or written but by polling it. It is dropped once it has ended, which fails what waits.
    connection: Option<Connection>,
    in_place: InPlace,
}

/// A response's body. Dropping it before its end closes the connection.
pub(crate) struct Arriving {
    // Dropped first, which tells the connection that nobody reads on.
    body: Incoming,
    loan: Loan,
}

/// Gives its line back to the pool, if that is ready for another request.
struct Loan {
    lent: Option<(Way, Box<Line>)>,
    pool: Weak<Pool>,
}

/// How to send a request that the policy has admitted.
pub(crate) struct Transport {
    /// Weak, so that a change of policy drops it even while answers are awaited.
    pub pool: Weak<Pool>,
    pub way: Way,
}

impl Egress {
    /// Sends the message at most once. `maybe_sent` is set before any of it leaves.
    pub(crate) async fn transmit(
        &self,
        Transport { pool, way }: &Transport,
        mut message: Message,
        maybe_sent: &AtomicBool,
    ) -> Result<http::Response<Arriving>, HttpFailure> {
        loop {
            let (mut line, was_kept) = match pool.upgrade().and_then(|pool| pool.take(way)) {
                Some(line) => (line, true),
                None => (Box::pin(self.open_line(way)).await?, false),
            };
            maybe_sent.store(true, Ordering::Relaxed);
            let mut answer = pin!(line.sender.try_send_request(message));
            let mut error =
                match poll_fn(|task| line.drive(task, |context| answer.as_mut().poll(context))).await {
                    Ok(response) => {
                        let loan = Loan { lent: Some((way.clone(), line)), pool: pool.clone() };
                        return Ok(response.map(|body| Arriving { body, loan }));
                    }
                    Err(error) => error,
                };
            // hyper gives a message back if the connection had closed before any of it was written.
            message = error.take_message().filter(|_| was_kept).ok_or_else(|| failure_of(error.error()))?;
            maybe_sent.store(false, Ordering::Relaxed);
        }
    }

    async fn open_line(&self, Way { target, is_tls, who, .. }: &Way) -> Result<Box<Line>, DialError> {
        let stream: Box<dyn Stream> = match is_tls {
            true => Box::new(self.dial_tls(target, *who).await?),
            false => Box::new(self.dial(target, *who).await?),
        };
        let opening = http1::Builder::new()
            .title_case_headers(true)
            .allow_obsolete_multiline_headers_in_responses(true)
            .ignore_invalid_headers_in_responses(true)
            .handshake(TokioIo::new(stream));
        let (sender, connection) =
            opening.await.map_err(|error| DialError::Unreachable(error.to_string()))?;
        Ok(Box::new(Line { sender, connection: Some(connection), in_place: InPlace::new() }))
    }
}

impl Line {
    /// Reads and writes what it can, and then looks whether that has brought what is wanted.
    fn drive<T>(&mut self, task: &Context, mut wanted: impl FnMut(&mut Context) -> Poll<T>) -> Poll<T> {
        self.in_place.poll(task, |context| {
            self.connection.take_if(|connection| connection.poll_unpin(context).is_ready());
            wanted(context)
        })
    }

    /// Whether it is open, and done with its last request.
    pub fn is_ready(&mut self) -> bool {
        let _ = self.drive(&Context::from_waker(Waker::noop()), |_| Poll::Ready(()));
        self.connection.is_some() && self.sender.is_ready()
    }
}

impl Body for Arriving {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(self: Pin<&mut Self>, task: &mut Context) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let Self { body, loan } = self.get_mut();
        let mut next = |context: &mut Context| Pin::new(&mut *body).poll_frame(context);
        // A short body has come with its head.
        match (next(&mut Context::from_waker(Waker::noop())), &mut loan.lent) {
            (Poll::Pending, Some((_, line))) => line.drive(task, next),
            (frame, _) => frame,
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let Some((way, mut line)) = self.lent.take()
            && let Some(pool) = self.pool.upgrade().filter(|_| line.is_ready())
        {
            pool.keep(way, line);
        }
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        if let (Some(connection), Ok(tasks)) = (self.connection.take(), Handle::try_current()) {
            tasks.spawn(timeout(WIND_DOWN_LIMIT, connection));
        }
    }
}
