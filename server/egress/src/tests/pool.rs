use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use tokio::{io::AsyncWriteExt, net::TcpStream};

use super::*;
use crate::{Chunks, Reuse};

const STREAM: &[u8] = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n";

struct Site {
    listener: TcpListener,
    address: SocketAddr,
    egress: Egress,
}

impl Site {
    async fn new() -> Self {
        let (listener, address) = listen().await;
        Self { listener, address, egress: egress(allowing("127.0.0.1"), &[]).0 }
    }

    async fn ask(&self, request: Request, who: Who, reuse: Reuse) -> Chunks {
        self.egress.open(request, who, reuse).await.unwrap().into_body()
    }

    /// A request that must come on a new connection. Gives the server's end, and the answer's body.
    async fn anew(&self, request: Request, who: Who, reuse: Reuse, answer: &[u8]) -> (TcpStream, Chunks) {
        let serve = async {
            let (mut stream, _) = self.listener.accept().await.unwrap();
            assert!(read_head(&mut stream).await.contains(&format!("\r\nHost: {}\r\n", self.address)));
            stream.write_all(answer).await.unwrap();
            stream
        };
        tokio::join!(serve, self.ask(request, who, reuse))
    }

    /// Leaves a connection in the pool.
    async fn visit(&self, who: Who, reuse: Reuse) -> TcpStream {
        let (stream, body) = self.anew(request(Method::POST, self.address), who, reuse, OK).await;
        assert_eq!(whole(body).await, b"ok");
        stream
    }
}

async fn whole(body: Chunks) -> Vec<u8> {
    body.map_ok(Vec::from).try_concat().await.unwrap()
}

async fn is_closed_unused(mut stream: TcpStream) -> bool {
    stream.read(&mut [0]).await.unwrap() == 0
}

#[tokio::test]
async fn a_connection_that_its_server_closed_meanwhile_gets_no_request() {
    let site = Site::new().await;
    let mut first = site.visit(Who::Tool, Reuse::KeptConnection).await;
    first.shutdown().await.unwrap();
    // The runtime notices sockets while it sleeps.
    tokio::time::sleep(Duration::from_millis(20)).await;
    site.visit(Who::Tool, Reuse::KeptConnection).await;
    assert!(is_closed_unused(first).await);
}

#[tokio::test]
async fn a_write_takes_no_connection_that_has_cooled_and_those_are_closed() {
    let site = Site::new().await;
    let first = site.visit(Who::Tool, Reuse::WarmConnection).await;
    tokio::time::sleep(Duration::from_millis(110)).await;
    let second = site.visit(Who::Tool, Reuse::WarmConnection).await;
    assert!(is_closed_unused(first).await && is_closed_unused(second).await);
}

#[tokio::test]
async fn nobody_inherits_anothers_connection() {
    let site = Site::new().await;
    let tools = site.visit(Who::Tool, Reuse::KeptConnection).await;
    site.visit(Who::Model, Reuse::KeptConnection).await;
    drop(site);
    assert!(is_closed_unused(tools).await);
}

#[tokio::test]
async fn a_long_answer_in_chunks_leaves_its_connection_and_an_abandoned_one_does_not() {
    let site = Site::new().await;
    let get = || request(Method::GET, site.address);
    let (mut stream, body) = site.anew(get(), Who::Tool, Reuse::KeptConnection, STREAM).await;
    let rest = "3\r\nabc\r\n".repeat(100_000) + "0\r\n\r\n";
    let (body, sent) = tokio::join!(whole(body), stream.write_all(rest.as_bytes()));
    assert!(sent.is_ok() && body == ["ok", &"abc".repeat(100_000)].concat().as_bytes());

    let serve = async {
        read_head(&mut stream).await;
        stream.write_all(STREAM).await.unwrap();
    };
    let (mut body, ()) = tokio::join!(site.ask(get(), Who::Tool, Reuse::KeptConnection), serve);
    assert_eq!(body.next().await.unwrap().unwrap(), "ok");
    drop(body);
    assert!(is_closed_unused(stream).await && has_no_visitor(site.listener));
}

#[tokio::test]
async fn a_request_that_is_answered_early_still_arrives_whole() {
    const BYTES: usize = 32 << 20;
    let site = Site::new().await;
    let upload = Request { body: vec![7; BYTES].into(), ..request(Method::PUT, site.address) };
    let (mut stream, body) = site.anew(upload, Who::Tool, Reuse::WarmConnection, OK).await;
    assert_eq!(whole(body).await, b"ok");
    assert_eq!(stream.read_exact(&mut vec![0; BYTES]).await.unwrap(), BYTES);
}
