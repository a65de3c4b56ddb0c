//! A connection that a change of policy can cut.

use std::{
    io::{self, IoSlice},
    net::{IpAddr, Shutdown, SocketAddr},
    pin::Pin,
    sync::{Arc, OnceLock, Weak},
    task::{Context, Poll},
};

use parking_lot::Mutex;
use socket2::SockRef;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
};

use crate::{Egress, Refusal, Target, Who, guard::Shared};

/// Once the policy forbids it, it is closed, and its I/O errors hold the [`Refusal`].
pub struct Connection {
    link: Arc<Link>,
    id: u64,
    guard: Weak<Shared>,
}

/// What a connection shares with the guard.
pub(crate) struct Link {
    pub target: Target,
    /// The address that was judged; the stream may lead there through the company's proxy.
    pub address: Option<IpAddr>,
    pub who: Who,
    stream: Mutex<TcpStream>,
    refusal: OnceLock<Refusal>,
}

impl Link {
    /// Shutting the socket down also wakes whoever waits on it.
    pub fn cut(&self, refusal: Refusal) {
        if self.refusal.set(refusal).is_ok() {
            // It fails only if the peer has closed it first.
            let _ = SockRef::from(&*self.stream.lock()).shutdown(Shutdown::Both);
        }
    }
}

impl Connection {
    /// Judges it once more, since the policy may have changed while it was being made.
    pub(crate) fn register(
        egress: &Egress,
        stream: TcpStream,
        target: &Target,
        address: Option<IpAddr>,
        who: Who,
    ) -> Result<Self, Refusal> {
        let mut state = egress.0.state.lock();
        state.judge(target, address, who)?;
        let stream = Mutex::new(stream);
        let link = Arc::new(Link { target: target.clone(), address, who, stream, refusal: OnceLock::new() });
        let id = state.next_id();
        state.links.insert(id, link.clone());
        Ok(Self { link, id, guard: Arc::downgrade(&egress.0) })
    }

    /// This machine's end, which tells by what address the peer can reach it.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.link.stream.lock().local_addr()
    }

    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        self.link.stream.lock().peer_addr()
    }

    /// Looks for a cut afterwards, so that it never reads as the peer's own end of the data.
    fn poll<T>(
        &self,
        operation: impl FnOnce(Pin<&mut TcpStream>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        let outcome = operation(Pin::new(&mut *self.link.stream.lock()));
        match self.link.refusal.get() {
            Some(refusal) => {
                Poll::Ready(Err(io::Error::new(io::ErrorKind::PermissionDenied, refusal.clone())))
            }
            None => outcome,
        }
    }
}

impl AsyncRead for Connection {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let filled = buffer.filled().len();
        let outcome = self.poll(|stream| stream.poll_read(context, buffer));
        outcome.map_err(|error| {
            buffer.set_filled(filled);
            error
        })
    }
}

impl AsyncWrite for Connection {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll(|stream| stream.poll_write(context, bytes))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        self.poll(|stream| stream.poll_write_vectored(context, parts))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.poll(|stream| stream.poll_flush(context))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.poll(|stream| stream.poll_shutdown(context))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if let Some(guard) = self.guard.upgrade() {
            guard.state.lock().links.remove(&self.id);
        }
    }
}
