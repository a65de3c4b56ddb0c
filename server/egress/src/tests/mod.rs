//! Addresses are tested with no socket, on a fake resolver. Connections go only to the tests' own servers.

mod addresses;
mod connections;
mod pool;
mod proxies;
mod rules;

use std::{
    collections::VecDeque,
    io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use async_trait::async_trait;
use http::Method;
use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    net::TcpListener,
};

use crate::{DialError, Egress, Policy, Reason, Request, Target, Who, resolver::Resolver};

const PUBLIC: &str = "93.184.216.34";

/// Gives its answers in turn, repeating the last, and remembers every question.
#[derive(Default)]
struct FakeResolver {
    answers: Mutex<VecDeque<Vec<IpAddr>>>,
    asked: Mutex<Vec<String>>,
}

#[async_trait]
impl Resolver for FakeResolver {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        self.asked.lock().push(name.into());
        let mut answers = self.answers.lock();
        let answer = if answers.len() > 1 { answers.pop_front() } else { answers.front().cloned() };
        answer.ok_or(io::ErrorKind::NotFound.into())
    }
}

/// Each answer is a list of addresses, separated by spaces.
fn egress(policy: Policy, answers: &[&str]) -> (Egress, Arc<FakeResolver>) {
    let answers =
        answers.iter().map(|answer| answer.split(' ').map(|address| address.parse().unwrap()).collect());
    let resolver =
        Arc::new(FakeResolver { answers: Mutex::new(answers.collect()), ..FakeResolver::default() });
    let egress = Egress::with_resolver(resolver.clone());
    egress.set_policy(policy);
    (egress, resolver)
}

fn allowing(list: &str) -> Policy {
    Policy { allow: list.parse().unwrap(), ..Policy::default() }
}

fn air_gapped(list: &str) -> Policy {
    Policy { air_gapped: true, ..allowing(list) }
}

fn target(host: &str, port: u16) -> Target {
    Target::new(host, port).unwrap()
}

/// Why the target is refused, if it is. Nothing is dialled.
async fn verdict(egress: &Egress, host: &str, port: u16, who: Who) -> Option<Reason> {
    match egress.route(&target(host, port), who).await {
        Ok(_) => None,
        Err(DialError::Refused(refusal)) => Some(refusal.reason),
        Err(other) => panic!("{host}: {other}"),
    }
}

const OK: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

fn request(method: Method, address: SocketAddr) -> Request {
    Request::new(method, format!("http://{address}/").parse().unwrap())
}

async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

async fn read_head(stream: &mut (impl AsyncRead + Unpin)) -> String {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(stream.read_u8().await.unwrap());
    }
    String::from_utf8(head).unwrap()
}

fn has_no_visitor(listener: TcpListener) -> bool {
    listener.into_std().unwrap().accept().is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
}
