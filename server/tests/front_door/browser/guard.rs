use axum::{extract::RawQuery, response::Redirect};

use super::*;

#[tokio::test]
async fn no_page_reaches_a_server_that_is_not_listed() {
    let forbidden = Stub::agreeable().await;
    let datagrams = tokio::net::UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let (there, udp) = (&forbidden.address, datagrams.local_addr().unwrap());
    let html = format!(
        r#"<link rel=preconnect href=//{there}><link rel=prefetch href=//{there}/next>
        <link rel=stylesheet href=//{there}/css><img src=//{there}/img><script src=//{there}/js></script>
        <iframe src=//{there}/frame></iframe><button onclick="window.open('//{there}/pop')">Pop</button>
        <p id=out></p><script>
        const ended = (thing, event) => new Promise(resume => thing.addEventListener(event, resume));
        const peer = new RTCPeerConnection({{iceServers: [
            {{urls: ["stun:{udp}", "turn:{udp}", "turn:{there}?transport=tcp"], username: "a", credential: "b"}}]}});
        peer.createDataChannel("data");
        const gathered = new Promise(resume => peer.onicecandidate = event => event.candidate || resume());
        peer.setLocalDescription();
        navigator.sendBeacon("//{there}/beacon");
        const inWorker = "fetch('http://{there}/worker').finally(() => postMessage(1))";
        Promise.allSettled([
            fetch("//{there}/fetch"), fetch("https://{there}/"), fetch("/go?http://{there}/"), gathered,
            ended(new WebSocket("ws://{there}/"), "close"), new WebTransport("https://{udp}/").ready,
            ended(new Worker(URL.createObjectURL(new Blob([inWorker]))), "message"),
        ]).then(() => out.textContent = "All tried");
        </script>"#
    );
    let redirect = get(async |RawQuery(to): RawQuery| Redirect::to(&to.unwrap()));
    let session = Session::ungated(page("/", html).route("/go", redirect)).await;
    session.open("/").await.result();
    let popped = session.click(&session.wait_for("All tried").await, "Pop").await;
    assert_contains(&popped.result()["note"], &format!("{there} is refused"));

    for scheme in ["http", "https"] {
        let url = format!("{scheme}://{there}/");
        for navigation in
            [json!({"action": "navigate", "url": url}), session.navigation(&format!("/go?{url}"))]
        {
            session.browser(navigation).await.assert_error(403, "refused", "AIHUMMER_EGRESS_ALLOW");
        }
    }

    let secret = session.gateway.scratch().join("secret.txt");
    std::fs::write(&secret, "hunter2").unwrap();
    let file = format!("file://{}", secret.display());
    for url in [&file, &format!("view-source:{file}"), "chrome://version", "data:text/html,a", "javascript:1"]
    {
        let refusal = session.browser(json!({"action": "navigate", "url": url})).await;
        refusal.assert_error(422, "refused", "http:// or https://");
    }
    session.open(&format!("/go?{file}")).await.assert_error(502, "failed", "ERR_UNSAFE_REDIRECT");

    assert_eq!(forbidden.connections(), 0);
    assert!(datagrams.try_recv(&mut [0; 2048]).is_err(), "a UDP packet arrived");

    session.gateway.set("AIHUMMER_EGRESS_ALLOW", "127.0.0.0/8").await;
    let own_port = session.open(&format!("/go?{}/healthz", session.gateway.url)).await;
    own_port.assert_error(403, "refused", "belongs to the gateway");
}

/// No test may reach a public address, so a server that leaves the allow-list stands in for one.
#[tokio::test]
async fn the_air_gap_holds_in_a_page_that_is_already_open() {
    let endless = get(async || {
        let events = futures::stream::pending::<std::io::Result<String>>();
        let headers = [("content-type", "text/event-stream"), ("access-control-allow-origin", "*")];
        (headers, axum::body::Body::from_stream(events))
    });
    let outside = Stub::start(Router::new().route("/stream", endless).fallback("ok")).await;
    let html = format!(
        r#"<button onclick="fetch('{0}/ping', {{mode: 'no-cors'}}).finally(() => out.append('Tried '))">Ping</button>
        <a href=http://outside.invalid/>Leave</a><p id=out></p>
        <script>new EventSource("{0}/stream").onerror = event => (event.target.close(), out.append("Cut "))</script>"#,
        outside.url
    );
    let session = Session::ungated(page("/", html)).await;
    session
        .gateway
        .set("AIHUMMER_EGRESS_ALLOW", &format!("{},{}", session.site.address, outside.address))
        .await;
    let open = session.open("/").await;
    session.click(&open, "Ping").await.result();
    assert!(!text(&session.wait_for("Tried").await).contains("Cut"));
    let connections = outside.connections();
    assert_eq!(outside.received().len(), 2);

    session.gateway.set("AIHUMMER_AIRGAPPED", "1").await;
    session.gateway.set("AIHUMMER_EGRESS_ALLOW", &session.site.address).await;
    session.wait_for("Cut").await;
    session.click(&open, "Ping").await.result();
    session.wait_for("Tried Cut Tried").await;
    assert_eq!((outside.connections(), outside.received().len()), (connections, 2));
    assert_contains(&session.click(&open, "Leave").await.result()["note"], "air-gapped");
    assert_eq!(session.open("/form").await.result()["title"], "Order");

    assert_contains(session.gateway.cli(&["tools", "list"]).await, "reaches only the internal hosts");
    session.gateway.cli(&["settings", "unset", "AIHUMMER_EGRESS_ALLOW"]).await;
    assert!(!has_browser(&session.agent).await);
}

#[tokio::test]
async fn a_certificate_warning_cannot_be_passed_until_the_admin_trusts_the_issuer() {
    let session = Session::ungated(Router::new()).await;
    let (port, authority) = crate::web::tls::terminate_tls(session.site.address.clone()).await;
    session.gateway.set("AIHUMMER_EGRESS_ALLOW", &format!("127.0.0.1:{port}")).await;
    let open = async |host| {
        session.browser(json!({"action": "navigate", "url": format!("https://{host}:{port}/form")})).await
    };
    open("localhost").await.assert_error(502, "failed", "AIHUMMER_CA_FILE");
    let clicked = session.computer(json!({"action": "click", "x": 400, "y": 400})).await;
    clicked.assert_error(403, "refused", "The page did not load");

    let file = session.gateway.scratch().join("ca.pem");
    std::fs::write(&file, authority).unwrap();
    session.gateway.set("AIHUMMER_CA_FILE", file.to_str().unwrap()).await;
    open("127.0.0.1").await.assert_error(502, "failed", "ERR_CERT_COMMON_NAME_INVALID");
    assert!(session.site.received().is_empty());
    assert_eq!(open("localhost").await.result()["title"], "Order");
}
