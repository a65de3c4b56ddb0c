#![expect(clippy::disallowed_methods, reason = "these tests play the browser")]

use tokio::{io::AsyncWriteExt, net::TcpStream};

use super::*;
use crate::{CompanyProxy, GuardProxy, Range, dial::Route};

fn through(proxy: &CompanyProxy, policy: Policy) -> Policy {
    Policy { proxy: Some(proxy.clone()), ..policy }
}

#[tokio::test]
async fn the_guard_holds_behind_a_company_proxy() {
    for by_name in [false, true] {
        let proxy = CompanyProxy::new("http://proxy.corp:3128", by_name).unwrap();
        let (egress, _) = egress(through(&proxy, allowing("10.0.0.1")), &[PUBLIC, "10.0.0.1", "10.0.0.2"]);
        let route = async || egress.route(&target("site.example", 443), Who::Model).await;
        assert_eq!(route().await, Ok(Route::Proxied(proxy.clone(), PUBLIC.parse().ok())));
        assert_eq!(route().await, Ok(Route::Direct(vec!["10.0.0.1:443".parse().unwrap()])));
        assert_eq!(
            verdict(&egress, "site.example", 443, Who::Model).await,
            Some(Reason::Internal(Range::Private))
        );
    }
}

#[tokio::test]
async fn an_unresolved_name_goes_to_the_proxy_only_if_the_admin_trusts_it_and_never_across_the_air_gap() {
    let [plain, trusted] =
        [false, true].map(|by_name| CompanyProxy::new("http://proxy.corp", by_name).unwrap());
    let route = async |policy| egress(policy, &[]).0.route(&target("site.example", 443), Who::Model).await;
    assert_eq!(route(through(&plain, Policy::default())).await, Err(DialError::Unresolved));
    assert_eq!(route(through(&trusted, Policy::default())).await, Ok(Route::Proxied(trusted.clone(), None)));
    assert!(matches!(
        route(through(&trusted, air_gapped("site.example, proxy.corp"))).await,
        Err(DialError::Refused(_))
    ));
}

#[tokio::test]
async fn the_company_proxy_is_given_the_checked_address_and_its_refusal_is_named() {
    let (listener, address) = listen().await;
    let proxy = CompanyProxy::new(&format!("http://ann:p%40ss@{address}"), false).unwrap();
    let (egress, _) = egress(through(&proxy, Policy::default()), &[]);
    let site = target("site.example", 25);
    let tunnel_with = async |answer: &str| {
        let server = async {
            let (mut stream, _) = listener.accept().await.unwrap();
            let head = read_head(&mut stream).await;
            stream.write_all(answer.as_bytes()).await.unwrap();
            head
        };
        tokio::join!(egress.tunnel(&proxy, &site, PUBLIC.parse().ok(), Who::Model), server)
    };

    let (tunnel, head) = tunnel_with("HTTP/1.0 200 Connection established\r\n\r\n220 hello").await;
    assert_eq!(
        head,
        format!(
            "CONNECT {PUBLIC}:25 HTTP/1.1\r\nHost: {PUBLIC}:25\r\nProxy-Authorization: Basic YW5uOnBAc3M=\r\n\r\n"
        )
    );
    let mut greeting = String::new();
    tunnel.unwrap().read_to_string(&mut greeting).await.unwrap();
    assert_eq!(greeting, "220 hello");

    for (answer, expected) in [
        ("HTTP/1.1 407 No\r\n\r\n", "wants a valid user name and password in its URL"),
        ("HTTP/1.1 403 No\r\n\r\n", "answered 403 Forbidden to CONNECT for port 25"),
        ("SSH-2.0\r\n\r\n", "does not speak HTTP"),
    ] {
        assert_eq!(tunnel_with(answer).await.0.unwrap_err(), DialError::Proxy(expected.into()));
    }
}

#[tokio::test]
async fn a_tunnel_through_the_company_proxy_closes_with_the_air_gap() {
    let (listener, address) = listen().await;
    let proxy = CompanyProxy::new(&format!("http://{address}"), true).unwrap();
    let (egress, _) = egress(through(&proxy, Policy::default()), &[]);
    let server = async {
        let (mut stream, _) = listener.accept().await.unwrap();
        assert!(read_head(&mut stream).await.starts_with("CONNECT site.example:443 "));
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n!").await.unwrap();
        stream
    };
    let site = target("site.example", 443);
    let (connection, mut stream) = tokio::join!(egress.dial(&site, Who::Model), server);
    let mut connection = connection.unwrap();
    assert_eq!(connection.read_u8().await.unwrap(), b'!');

    egress.set_policy(through(&proxy, air_gapped(&address.to_string())));
    assert!(stream.read_u8().await.is_err() && connection.read_u8().await.is_err());
}

async fn guard_proxy(egress: &Egress, only_from: &str) -> GuardProxy {
    GuardProxy::start(egress, "127.0.0.1:0".parse().unwrap(), only_from.parse().ok()).await.unwrap()
}

async fn ask(proxy: &GuardProxy, request: String) -> TcpStream {
    let mut stream = TcpStream::connect(proxy.address()).await.unwrap();
    stream.write_all(request.as_bytes()).await.unwrap();
    stream
}

#[tokio::test]
async fn the_browsers_proxy_refuses_what_the_model_may_not_reach_and_remembers_why() {
    let (listener, address) = listen().await;
    let (egress, _) = egress(Policy::default(), &[]);
    let proxy = guard_proxy(&egress, "127.0.0.1").await;
    assert!(!proxy.has_traffic());
    for line in [format!("CONNECT {address}"), format!("GET http://{address}/")] {
        let head = read_head(&mut ask(&proxy, format!("{line} HTTP/1.1\r\n\r\n")).await).await;
        assert!(head.starts_with("HTTP/1.1 403") && head.contains(GuardProxy::FAILURE_HEADER), "{head}");
    }
    let failure = proxy.failure(&target("127.0.0.1", address.port())).unwrap();
    assert!(failure.to_string().contains("a loopback address"));
    assert!(proxy.has_traffic() && has_no_visitor(listener));
}

#[tokio::test]
async fn the_browsers_proxy_forwards_plain_http_without_its_own_headers() {
    let (listener, address) = listen().await;
    let (egress, _) = egress(allowing("127.0.0.1"), &[]);
    let proxy = guard_proxy(&egress, "127.0.0.1").await;
    let request = format!(
        "GET http://{address}/a?b HTTP/1.1\r\nHost: {address}\r\nProxy-Connection: keep-alive\r\n\r\n"
    );
    let mut browser = ask(&proxy, request).await;
    let (mut server, _) = listener.accept().await.unwrap();
    assert_eq!(read_head(&mut server).await, format!("GET /a?b HTTP/1.1\r\nHost: {address}\r\n\r\n"));
    server
        .write_all(b"HTTP/1.1 200 OK\r\nX-Aihummer-Guard: refused\r\nContent-Length: 0\r\n\r\n")
        .await
        .unwrap();
    assert_eq!(read_head(&mut browser).await, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
}

#[tokio::test]
async fn an_open_tunnel_closes_with_the_air_gap_and_with_the_proxy() {
    for ends_by_policy in [true, false] {
        let (listener, address) = listen().await;
        let (egress, _) = egress(allowing("127.0.0.1"), &[]);
        let proxy = guard_proxy(&egress, "127.0.0.1").await;
        let mut browser = ask(&proxy, format!("CONNECT {address} HTTP/1.1\r\n\r\n")).await;
        assert!(read_head(&mut browser).await.starts_with("HTTP/1.1 200"));
        let (mut server, _) = listener.accept().await.unwrap();
        browser.write_u8(1).await.unwrap();
        assert_eq!(server.read_u8().await.unwrap(), 1);

        if ends_by_policy {
            egress.set_policy(air_gapped(""))
        } else {
            drop(proxy)
        }
        assert!(server.read_u8().await.is_err() && browser.read_u8().await.is_err());
    }
}

#[tokio::test]
async fn the_browsers_proxy_serves_no_stranger() {
    let (listener, address) = listen().await;
    let (egress, _) = egress(allowing("127.0.0.1"), &[]);
    let proxy = guard_proxy(&egress, "127.0.0.2").await;
    let mut stranger = ask(&proxy, format!("CONNECT {address} HTTP/1.1\r\n\r\n")).await;
    assert!(stranger.read_u8().await.is_err());
    assert!(!proxy.has_traffic() && has_no_visitor(listener));
}
