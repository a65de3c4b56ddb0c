//! The rules in force, and the open connections that they govern.

use std::{
    collections::HashMap,
    net::{IpAddr, SocketAddr, UdpSocket},
    sync::Arc,
};

use parking_lot::Mutex;

use crate::{
    Policy, Reason, Refusal, Target, Who,
    connection::Link,
    pool::Pool,
    ranges::destination,
    resolver::{Resolver, SystemResolver},
    tls::{self, Trust},
};

/// A cheap handle: clones share their rules and connections.
#[derive(Clone)]
pub struct Egress(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub resolver: Arc<dyn Resolver>,
    pub state: Mutex<State>,
}

/// Under one lock, so that no connection slips in between a change of the rules and its sweep.
#[derive(Default)]
pub(crate) struct State {
    era: Option<Arc<Era>>,
    protected: HashMap<u64, Protected>,
    pub links: HashMap<u64, Arc<Link>>,
    last_id: u64,
}

/// A policy, and what lives no longer than it does.
pub(crate) struct Era {
    pub policy: Policy,
    pub trust: Trust,
    pub pool: Arc<Pool>,
}

enum Protected {
    LocalPort(u16),
    Address(SocketAddr),
}

/// Keeps a port out of the model's reach until it is dropped.
#[must_use = "the protection ends when this is dropped"]
pub struct Protection {
    egress: Egress,
    id: u64,
}

impl Egress {
    /// Opens no socket, and refuses everything until a policy is set.
    pub fn new() -> Self {
        tls::install_tls_provider();
        Self::with_resolver(Arc::new(SystemResolver))
    }

    pub(crate) fn with_resolver(resolver: Arc<dyn Resolver>) -> Self {
        Self(Arc::new(Shared { resolver, state: Mutex::default() }))
    }

    /// By the time it returns, the connections that the new policy forbids are closed.
    pub fn set_policy(&self, policy: Policy) {
        let mut state = self.0.state.lock();
        if state.era.as_ref().is_some_and(|era| era.policy == policy) {
            return;
        }
        let era = Era { trust: Trust::new(policy.ca_file.clone()), pool: Pool::new(), policy };
        let previous = state.era.replace(Arc::new(era));
        state.sweep();
        // Its pooled connections take the lock as they go.
        drop(state);
        drop(previous);
    }

    /// Refuses this port to the model on every address of this machine, whatever the allow-list says.
    pub fn protect_port(&self, port: u16) -> Protection {
        self.protect(Protected::LocalPort(port))
    }

    /// The same for a port that may be on another machine, such as an attached browser's.
    pub fn protect_address(&self, address: SocketAddr) -> Protection {
        self.protect(match is_local(address.ip()) {
            true => Protected::LocalPort(address.port()),
            false => Protected::Address(address),
        })
    }

    fn protect(&self, protected: Protected) -> Protection {
        let mut state = self.0.state.lock();
        let id = state.next_id();
        state.protected.insert(id, protected);
        state.sweep();
        Protection { egress: self.clone(), id }
    }

    /// What can be refused without asking a name server. A name that passes may still be refused when dialled.
    pub fn screen(&self, target: &Target, who: Who) -> Result<(), Refusal> {
        match target.known_addresses() {
            Some(addresses) => self.permitted(target, addresses, who).map(drop),
            None => {
                self.era(target)?.policy.judge_name(target, who).map_err(|reason| refusal(target, reason))
            }
        }
    }

    /// Those of the addresses that may be dialled, unless all are refused.
    pub(crate) fn permitted(
        &self,
        target: &Target,
        mut found: Vec<IpAddr>,
        who: Who,
    ) -> Result<Vec<IpAddr>, Refusal> {
        let state = self.0.state.lock();
        let mut first_refusal = None;
        found.retain(|address| {
            let Err(refusal) = state.judge(target, Some(*address), who) else { return true };
            first_refusal.get_or_insert(refusal);
            false
        });
        first_refusal.filter(|_| found.is_empty()).map_or(Ok(found), Err)
    }

    pub(crate) fn era(&self, target: &Target) -> Result<Arc<Era>, Refusal> {
        self.0.state.lock().era.clone().ok_or_else(|| refusal(target, Reason::NoPolicy))
    }
}

impl Default for Egress {
    fn default() -> Self {
        Self::new()
    }
}

impl State {
    pub fn judge(&self, target: &Target, address: Option<IpAddr>, who: Who) -> Result<(), Refusal> {
        let is_protected =
            |address| self.protected.values().any(|protected| protected.is(address, target.port));
        let verdict = match &self.era {
            None => Err(Reason::NoPolicy),
            Some(_) if who == Who::Model && address.is_some_and(is_protected) => Err(Reason::Protected),
            Some(era) => era.policy.judge_address(target, address, who).and_then(|()| {
                // The air gap may have begun since the name was resolved.
                target.known_addresses().map_or_else(|| era.policy.judge_name(target, who), |_| Ok(()))
            }),
        };
        verdict.map_err(|reason| refusal(target, reason))
    }

    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn sweep(&self) {
        for link in self.links.values() {
            if let Err(refusal) = self.judge(&link.target, link.address, link.who) {
                link.cut(refusal);
            }
        }
    }
}

impl Protected {
    fn is(&self, address: IpAddr, port: u16) -> bool {
        match *self {
            Self::LocalPort(protected) => port == protected && is_local(address),
            Self::Address(protected) => {
                port == protected.port() && destination(address) == destination(protected.ip())
            }
        }
    }
}

impl Drop for Protection {
    fn drop(&mut self) {
        self.egress.0.state.lock().protected.remove(&self.id);
    }
}

/// Only this machine's addresses can be bound, and asking each time follows interfaces as they change.
/// Any other failure, such as having no file descriptor left, counts as local.
#[expect(clippy::disallowed_methods, reason = "the socket sends nothing")]
fn is_local(address: IpAddr) -> bool {
    let address = destination(address);
    address.is_loopback()
        || !UdpSocket::bind((address, 0))
            .is_err_and(|error| error.kind() == std::io::ErrorKind::AddrNotAvailable)
}

fn refusal(target: &Target, reason: Reason) -> Refusal {
    Refusal { target: target.clone(), reason }
}
