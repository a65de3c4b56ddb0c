use tokio::{io::AsyncReadExt, net::TcpListener};

use super::*;
use crate::harness::assert_contains;

#[tokio::test]
async fn sends_any_method_headers_and_body_and_takes_an_error_status_as_a_result() {
    let headers = [("x-why", "teapot"), ("set-cookie", "a=1"), ("set-cookie", "b=2")];
    let web = Web::start(Router::new().route("/pot", answer(418, &headers, "короткий"))).await;
    let arguments = json!({"method": "propfind", "headers": {"X-Depth": "1"}, "body": "<чай/>"});
    let reply = web.call("http_request", "/pot?q=1#part", arguments).await;
    let result = reply.result();
    assert_eq!((&result["status"], &result["body"]), (&json!(418), &json!("короткий")));
    assert_eq!(
        (&result["headers"]["x-why"], &result["headers"]["set-cookie"]),
        (&json!("teapot"), &json!("a=1\nb=2"))
    );
    let sent = web.site.received().remove(0);
    assert_eq!((sent.method.as_str(), &*sent.path, &*sent.body), ("PROPFIND", "/pot?q=1", "<чай/>"));
    assert_eq!(
        (&sent.headers["x-depth"], &sent.headers["content-type"]),
        (&"1".parse().unwrap(), &"text/plain; charset=utf-8".parse().unwrap())
    );

    for body in [json!({"a": 1}), json!(r#"{"a":1}"#)] {
        web.call("http_request", "/pot", json!({"method": "PUT", "body": body})).await.result();
        let sent = web.site.received().pop().unwrap();
        assert_eq!(
            (&*sent.body, sent.headers["content-type"].to_str().unwrap()),
            (r#"{"a":1}"#, "application/json")
        );
    }
}

#[tokio::test]
async fn only_get_and_head_pass_the_default_gate() {
    let web = Web::start(Router::new().fallback("ok")).await;
    web.gateway.set("AIHUMMER_APPROVAL_TOOLS", "*:write").await;
    for method in ["GET", "head"] {
        web.request(method, "/").await.result();
    }
    let url = web.site.url.replace("://", "://ann:hunter2@");
    for method in ["POST", "delete", "OPTIONS", "PURGE"] {
        web.agent.ask("http_request", json!({"method": method, "url": url})).await;
    }
    assert_eq!(web.site.received().len(), 2);
    let inbox = web.gateway.cli_json(&["approvals", "list"]).await.to_string();
    assert_contains(&inbox, &format!("Send DELETE to {}/", web.site.url));
    assert!(!inbox.contains("hunter2"), "{inbox}");
}

#[tokio::test]
async fn a_request_that_could_carry_a_second_one_is_refused() {
    let web = Web::start(Router::new()).await;
    let table = [
        (json!({"method": "GET / HTTP/1.1\r\n"}), "one word"),
        (json!({"method": "CONNECT"}), "tunnel"),
        (json!({"method": "GET", "headers": {"X-A": "1\r\nX-B: 2"}}), "line break"),
        (json!({"method": "GET", "headers": {"X A": "1"}}), "invalid name"),
        (
            json!({"method": "GET", "headers": {"Content-Length": "0"}, "body": "DELETE / HTTP/1.1"}),
            "leave it out",
        ),
        (json!({"method": "GET", "headers": {"transfer-encoding": "chunked"}}), "leave it out"),
        (json!({"method": "GET", "headers": {"X-HTTP-Method-Override": "DELETE"}}), "method override"),
        (json!({"method": "POST", "offset": 10}), "send this write again"),
        (json!({"method": "GET", "timeout_seconds": 0}), "from 1 to 120"),
    ];
    for (arguments, expected) in table {
        web.call("http_request", "/", arguments).await.assert_error(422, "refused", expected);
    }
    assert_eq!(web.site.connections(), 0);
}

#[tokio::test]
async fn credentials_follow_a_redirect_only_within_their_origin() {
    let web = Web::start(Router::new().route("/to", redirector(307)).fallback("ok")).await;
    let other = Stub::start(Router::new().route("/to", redirector(302))).await;
    web.gateway.set("AIHUMMER_EGRESS_ALLOW", &format!("{}, {}", web.site.address, other.address)).await;
    let url = format!("http://ann:pw@{}/to?/to?{}/to?{}/end", web.site.address, other.url, web.site.url);
    let headers = json!({"Cookie": "s=1", "X-Api-Key": "k", "Accept": "text/x"});
    let reply =
        web.agent.call("http_request", json!({"method": "GET", "url": url, "headers": headers})).await;
    assert_eq!(reply.result()["url"], format!("{}/end", web.site.url));

    let seen = |stub: &Stub| {
        let counts = stub.received().into_iter().map(|sent| {
            assert_eq!(sent.headers["accept"], "text/x");
            let credentials = ["authorization", "cookie", "x-api-key", "referer"];
            credentials.into_iter().filter(|name| sent.headers.contains_key(*name)).count()
        });
        counts.collect::<Vec<_>>()
    };
    assert_eq!((seen(&web.site), seen(&other)), (vec![3, 3, 0], vec![0]));
    assert_eq!(web.site.received()[0].headers["authorization"], "Basic YW5uOnB3");
}

#[tokio::test]
async fn a_redirect_never_repeats_a_write_nor_hides_that_it_happened() {
    let router = Router::new().route("/see", redirector(303)).route("/again", redirector(307)).fallback("ok");
    let (web, other) = (Web::start(router).await, Stub::agreeable().await);
    let post =
        async |path: &str| web.call("http_request", path, json!({"method": "POST", "body": "x"})).await;

    assert_eq!(post("/see?/receipt").await.result()["body"], "ok");
    let repeated = post("/again?/elsewhere").await;
    assert_eq!(repeated.result()["status"], 307);
    assert_contains(&repeated.result()["note"], "a write is not sent again");
    let refused = post(&format!("/see?{}", other.url)).await;
    assert_eq!(refused.result()["status"], 303);
    assert_contains(&refused.result()["note"], "AIHUMMER_EGRESS_ALLOW");

    let sent: Vec<_> =
        web.site.received().iter().map(|sent| format!("{} {}", sent.method, sent.body)).collect();
    assert_eq!(sent, ["POST x", "GET ", "POST x", "POST x"]);
    assert_eq!(other.connections(), 0);
}

#[tokio::test]
async fn a_write_is_interrupted_if_it_was_sent_and_failed_if_it_was_not() {
    let web = Web::start(Router::new().fallback(std::future::pending::<()>)).await;
    let wait =
        async |method| web.call("http_request", "/", json!({"method": method, "timeout_seconds": 5})).await;
    let (read, write) = tokio::join!(wait("GET"), wait("POST"));
    assert_failure(&read, "timeout", "no complete answer came in 5 s");
    write.assert_error(502, "interrupted", "It may have taken effect");
    assert_eq!(web.site.received().len(), 2);

    // Bound but not yet listening, so that the port is ours and refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    web.gateway.set("AIHUMMER_EGRESS_ALLOW", &address.to_string()).await;
    let post = async || {
        web.agent.call("http_request", json!({"method": "POST", "url": format!("http://{address}")})).await
    };
    assert_failure(&post().await, "unreachable", "connection refused");

    let listener: TcpListener = socket.listen(8).unwrap();
    let hang_up = async { listener.accept().await.unwrap().0.read_u8().await.unwrap() };
    tokio::join!(post(), hang_up).0.assert_error(502, "interrupted", "broke off");
    assert!(listener.into_std().unwrap().accept().is_err(), "the write was sent again");
}

#[tokio::test]
async fn a_long_or_binary_body_can_be_had_whole_without_repeating_a_write() {
    let long = "я".repeat(20_000) + "end";
    let web = Web::serving([("text/plain", long.clone().into()), ("image/png", vec![0x89, 0, 0xff])]).await;

    assert_eq!(web.request("GET", "/0").await.result()["next_offset"], 20_000);
    let rest = web.call("http_request", "/0", json!({"method": "GET", "offset": 20_000})).await;
    assert_eq!(rest.result()["body"], "end");

    let written = web.request("POST", "/0").await;
    assert_eq!((download(&written).await, &written.result()["next_offset"]), (long.into(), &Value::Null));
    assert_eq!(download(&web.request("GET", "/1").await).await, [0x89, 0, 0xff]);
}
