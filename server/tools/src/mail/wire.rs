//! A stream that a protocol's library can own while we keep a handle on it, to start TLS over it later.

use std::{
    fmt, io,
    net::SocketAddr,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
};

use lettre::transport::smtp::client::AsyncTokioStream;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

pub trait Stream: AsyncRead + AsyncWrite + Send {}

impl<S: AsyncRead + AsyncWrite + Send> Stream for S {}

#[derive(Clone)]
pub struct Wire {
    stream: Arc<Mutex<Pin<Box<dyn Stream>>>>,
    /// Read before anything that the stream gives.
    prelude: &'static [u8],
}

impl Wire {
    pub fn new(stream: impl Stream + 'static) -> Self {
        Self { stream: Arc::new(Mutex::new(Box::pin(stream))), prelude: b"" }
    }

    pub fn starting_with(self, prelude: &'static [u8]) -> Self {
        Self { prelude, ..self }
    }

    /// Whether the peer has neither spoken nor hung up. If it has spoken, a byte of that is lost.
    pub fn is_quiet(&self) -> bool {
        let (mut context, mut byte) = (Context::from_waker(Waker::noop()), [0]);
        self.stream.lock().as_mut().poll_read(&mut context, &mut ReadBuf::new(&mut byte)).is_pending()
    }
}

impl AsyncRead for Wire {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        if self.prelude.is_empty() {
            return self.stream.lock().as_mut().poll_read(context, buffer);
        }
        Pin::new(&mut self.prelude).poll_read(context, buffer)
    }
}

impl AsyncWrite for Wire {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.stream.lock().as_mut().poll_write(context, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.stream.lock().as_mut().poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.stream.lock().as_mut().poll_shutdown(context)
    }
}

impl AsyncTokioStream for Wire {
    /// lettre asks for it only in order to start TLS itself.
    fn peer_addr(&self) -> io::Result<SocketAddr> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

impl fmt::Debug for Wire {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Wire")
    }
}
