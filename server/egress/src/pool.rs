//! Idle connections, kept for the next request.

use std::{
    collections::HashMap,
    sync::{Arc, Once, Weak},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::{Target, Who, transport::Line};

const MAX_IDLE_PER_WAY: usize = 64;
const SWEEP_PAUSE: Duration = Duration::from_secs(1);

/// Which connection a request may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reuse {
    /// For reads. The server may close a kept connection just as it is used, which leaves the request in doubt.
    KeptConnection,
    /// For writes: only one that has just answered, and so is not about to time out.
    WarmConnection,
    Never,
}

impl Reuse {
    fn longest_idle(self) -> Duration {
        match self {
            Self::KeptConnection => Duration::from_secs(30),
            // No server times a connection out this soon.
            Self::WarmConnection => Duration::from_millis(100),
            Self::Never => Duration::ZERO,
        }
    }
}

/// What requests must have in common to share a connection.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Way {
    pub target: Target,
    pub is_tls: bool,
    /// So that nobody inherits a connection that only another may make.
    pub who: Who,
    pub reuse: Reuse,
}

struct Idle {
    line: Box<Line>,
    until: Instant,
}

pub(crate) struct Pool {
    /// The newest last.
    idle: Mutex<HashMap<Way, Vec<Idle>>>,
    sweeper: Once,
}

impl Pool {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { idle: Mutex::default(), sweeper: Once::new() })
    }

    pub fn take(&self, way: &Way) -> Option<Box<Line>> {
        let Idle { line, until } = self.idle.lock().get_mut(way)?.pop()?;
        (Instant::now() < until).then_some(line)
    }

    pub fn keep(self: &Arc<Self>, way: Way, line: Box<Line>) {
        if way.reuse == Reuse::Never {
            return;
        }
        self.sweeper.call_once(|| drop(tokio::spawn(sweep(Arc::downgrade(self)))));
        let until = Instant::now() + way.reuse.longest_idle();
        let mut idle = self.idle.lock();
        let kept = idle.entry(way).or_default();
        if kept.len() < MAX_IDLE_PER_WAY {
            kept.push(Idle { line, until });
        }
    }
}

/// Closes the connections whose time is up, and our end of those that their servers have closed.
async fn sweep(pool: Weak<Pool>) {
    loop {
        tokio::time::sleep(SWEEP_PAUSE).await;
        let (Some(pool), now) = (pool.upgrade(), Instant::now()) else { return };
        pool.idle.lock().retain(|_, kept| {
            kept.retain_mut(|idle| now < idle.until && idle.line.is_ready());
            !kept.is_empty()
        });
    }
}
