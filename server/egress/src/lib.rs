//! The address classifier and the only way out to the network.
//!
//! Everything leaves through [`Egress::dial`], which resolves a name, judges each address and connects to
//! one that it judged. [`Egress::send`], [`Egress::open`] and [`GuardProxy`] speak HTTP on top of it.

mod allow;
mod client;
mod company_proxy;
mod connection;
mod dial;
mod guard;
mod guard_proxy;
mod in_place;
mod policy;
mod pool;
mod ranges;
mod resolver;
mod stream;
mod target;
#[cfg(test)]
mod tests;
mod tls;
mod transport;

pub use allow::AllowList;
pub use client::{HttpError, HttpFailure, Request, Response};
pub use company_proxy::CompanyProxy;
pub use connection::Connection;
pub use dial::DialError;
pub use guard::{Egress, Protection};
pub use guard_proxy::GuardProxy;
pub use in_place::in_place;
pub use policy::{Policy, Reason, Refusal, Who};
pub use pool::Reuse;
pub use ranges::{Range, classify};
pub use stream::Chunks;
pub use target::Target;
pub use tls::{install_tls_provider, read_ca_file};
