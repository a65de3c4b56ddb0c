use std::process::Stdio;

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    process::Command,
};

use super::*;
use crate::harness::Install;

/// Stands in for CloakBrowser's front end, and holds to Chrome's rule about `Host`.
async fn front_end(ip: &str, chromium_port: u16, socket_path: &str) -> u16 {
    let listener = TcpListener::bind((ip, 0)).await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let version =
        json!({"webSocketDebuggerUrl": format!("ws://localhost/fingerprint/7{socket_path}")}).to_string();
    let serve = async move |client: TcpStream| {
        let (mut client, mut head) = (BufReader::new(client), String::new());
        while client.read_line(&mut head).await? > 2 {}
        let is_host_fine =
            ["host: localhost", "host: 127."].iter().any(|host| head.to_lowercase().contains(host));
        if is_host_fine && head.starts_with("GET /json/version?fingerprint=7 ") {
            client.write_all(format!("HTTP/1.0 200 OK\r\n\r\n{version}").as_bytes()).await
        } else if let Some(rest) = head.strip_prefix("GET /fingerprint/7").filter(|_| is_host_fine) {
            let mut chromium = TcpStream::connect(("127.0.0.1", chromium_port)).await?;
            chromium.write_all(format!("GET {rest}").as_bytes()).await?;
            tokio::io::copy_bidirectional(&mut client, &mut chromium).await.map(drop)
        } else {
            client.write_all(b"HTTP/1.0 500 No\r\n\r\n").await
        }
    };
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let serve = serve.clone();
            tokio::spawn(async move { serve(client).await });
        }
    });
    port
}

#[tokio::test]
async fn an_attached_browser_is_off_until_its_traffic_arrives_at_the_guard() {
    let install = Install::new().await;
    let profile = install.scratch().join("profile");
    let mut chromium = Command::new("chromium")
        .args(["--headless", "--no-sandbox", "--remote-debugging-port=0", "about:blank"])
        .arg("--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1")
        .arg(format!("--user-data-dir={}", profile.display()))
        .env_clear()
        .envs([("PATH", std::env::var_os("PATH").unwrap()), ("TMPDIR", install.scratch().into())])
        .env("HOME", install.scratch())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .expect("these tests need chromium on PATH");
    let (port, path) = eventually("Chromium listens", async || {
        let announced = std::fs::read_to_string(profile.join("DevToolsActivePort")).ok()?;
        announced.split_once('\n').map(|(port, path)| (port.parse::<u16>().unwrap(), path.to_owned()))
    })
    .await;

    // As with a forwarded port, the browser's connections come from another address than the one dialled.
    let forwarded = format!("http://127.0.0.2:{}/?fingerprint=7", front_end("127.0.0.2", port, &path).await);
    let gateway = install.serve(&[("CLOAKBROWSER_CDP_URL", &forwarded)], &["--no-browser"]).await;
    let session = Session::around(gateway, Router::new()).await;
    let wait_for_refusal = async |reason: &str| {
        let is_refused = async || session.open("/form").await.body["error"].to_string().contains(reason);
        eventually(reason, async || is_refused().await.then_some(())).await;
        assert!(!has_browser(&session.agent).await);
    };
    wait_for_refusal("does not arrive at the guard").await;
    assert_eq!(session.site.connections(), 0);

    let front_port = front_end("127.0.0.1", port, &path).await;
    session
        .gateway
        .set("CLOAKBROWSER_CDP_URL", &format!("http://cloak.localhost:{front_port}/?fingerprint=7"))
        .await;
    eventually("the tool is on", async || has_browser(&session.agent).await.then_some(())).await;
    assert_eq!(session.open("/form").await.result()["title"], "Order");
    assert_contains(session.gateway.cli(&["tools", "list"]).await, "Only the running server can see");

    session.gateway.set("AIHUMMER_AIRGAPPED", "1").await;
    wait_for_refusal("can reach the internet by itself").await;
    session.gateway.set("AIHUMMER_EGRESS_ALLOW", "127.0.0.0/8").await;
    session.gateway.set("CLOAKBROWSER_CDP_URL", &format!("http://127.0.0.1:{port}")).await;
    eventually("the tool is on again", async || has_browser(&session.agent).await.then_some(())).await;
    session.open("/form").await.result();
    let debugging = json!({"action": "navigate", "url": format!("http://127.0.0.1:{port}/json/version")});
    session.browser(debugging).await.assert_error(403, "refused", "belongs to the gateway or its browser");

    chromium.kill().await.unwrap();
    wait_for_refusal("cannot be reached").await;
}
