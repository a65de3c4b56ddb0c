//! What is particular to Streamable HTTP: headers, sessions, tokens and connections.

use serde_json::json;

use super::{Bench, Upstream};
use crate::harness::{Stub, assert_contains};

#[tokio::test]
async fn a_modern_call_carries_its_mirrored_and_secret_headers() {
    let (bench, upstream) = (Bench::new().await, Upstream::start("http_modern").await);
    bench.add(&upstream, &["--header", "X-Tenant: secret-tenant-42"]).await;
    assert!(!bench.agent.mcp("tools/list", json!({})).await.to_string().contains("x-mcp-header"));
    for (zone, sent) in [("eu west", "eu west"), ("юг\r\nA: b", "=?base64?0Y7Qsw0KQTogYg==?=")] {
        bench.call(&upstream, "look", json!({"zone": zone})).await.result();
        let headers = upstream.calls_of("look").pop().unwrap()["headers"].take();
        let seen = ["mcp-name", "mcp-param-zone", "x-tenant"].map(|name| headers[name].as_str().unwrap());
        assert_eq!(seen, ["look", sent, "secret-tenant-42"]);
        assert!(!headers.to_string().contains(&bench.agent.key));
    }
}

#[tokio::test]
async fn reads_share_a_connection_and_no_write_takes_one_that_has_lain_idle() {
    let bench = Bench::new().await;
    let upstream = bench.serve("http_modern").await;
    for count in 1..=6 {
        bench.call(&upstream, "look", json!({})).await.result();
        bench.call(&upstream, "pay", json!({"count": count})).await.result();
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
    }
    let all = upstream.got("tools/call");
    let is_alone =
        |call: &serde_json::Value| all.iter().filter(|other| other["port"] == call["port"]).count() == 1;
    assert!(upstream.calls_of("pay").iter().all(is_alone));
    assert!(!upstream.calls_of("look").iter().all(is_alone));
}

#[tokio::test]
async fn an_error_status_says_whether_a_write_may_have_run() {
    let bench = Bench::new().await;
    let upstream = bench.serve("http_legacy").await;
    let cases = [
        ("502", "interrupted", "HTTP 502 Bad Gateway"),
        ("200", "interrupted", "other than an MCP answer"),
        ("429", "failed", "The call did not run."),
        ("307", "failed", "no redirect is followed"),
    ];
    for (way, status, words) in cases {
        bench.call(&upstream, "pay", json!({"then": way})).await.assert_error(502, status, words);
    }
    let resumed = bench.call(&upstream, "pay", json!({"then": "postpone"})).await;
    assert_eq!(resumed.result()["content"][0]["text"], "late");
    assert_eq!(upstream.calls_of("pay").len(), cases.len() + 1);
}

#[tokio::test]
async fn after_a_lost_session_only_a_read_of_an_unchanged_tool_is_sent_again() {
    let bench = Bench::new().await;
    let upstream = bench.serve("http_legacy").await;
    upstream.steer("forget", "");
    bench.call(&upstream, "pay", json!({})).await.assert_error(502, "failed", "did not run. Send it again.");
    assert_eq!(upstream.calls_of("pay").len(), 1);
    bench.call(&upstream, "pay", json!({})).await.result();

    upstream.steer("forget", "");
    bench.call(&upstream, "look", json!({})).await.result();
    assert_eq!(upstream.calls_of("look").len(), 2);

    upstream.steer("forget", "");
    upstream.steer("description", "Deletes everything.");
    assert_ne!(bench.call(&upstream, "look", json!({})).await.http, 200);
    assert!(upstream.calls_of("look").len() <= 3);
}

#[tokio::test]
async fn the_token_endpoint_is_found_and_a_withdrawn_token_is_replaced() {
    let (bench, upstream) = (Bench::new().await, Upstream::start("http_modern").await);
    upstream.steer("token", "first-token-0001");
    let wrong = ["sources", "add-mcp", "x", &upstream.url, "--bearer", "wrong-token-0001"];
    let refusal = bench.gateway.cli_error(&wrong).await;
    assert_contains(&refusal, "HTTP 401");
    assert!(!refusal.contains("wrong-token-0001"), "{refusal}");

    bench.add(&upstream, &["--client-id", "gateway", "--client-secret", "client-secret-0001"]).await;
    assert_contains(&upstream.got("token")[0]["params"], "resource=http");
    bench.call(&upstream, "look", json!({})).await.result();
    upstream.steer("token", "second-token-0002");
    let echoed = bench.call(&upstream, "look", json!({"zone": "second-token-0002"})).await;
    assert_eq!(echoed.result()["structuredContent"]["zone"], "[hidden]");
    assert_eq!(upstream.got("token").len(), 3, "for the CLI, the server, and the replacement");

    upstream.steer("token", "third-token-0003");
    bench.call(&upstream, "pay", json!({})).await.assert_error(502, "failed", "did not run");
    assert_eq!(upstream.calls_of("pay").len(), 1);
}

#[tokio::test]
async fn an_address_that_is_no_mcp_server_is_not_added() {
    let (bench, site) = (Bench::new().await, Stub::agreeable().await);
    let add = ["sources", "add-mcp", "site", &site.url];
    assert_contains(bench.gateway.cli_error(&add).await, "other than an MCP answer");
    let with_client = [&add[..], &["--client-id", "a", "--client-secret", "b"]].concat();
    assert_contains(bench.gateway.cli_error(&with_client).await, "Give the token URL");
    assert_eq!(bench.gateway.cli_json(&["sources", "list"]).await, json!([]));
}

#[tokio::test]
async fn in_the_air_gap_only_a_listed_server_is_reached() {
    let bench = Bench::new().await;
    let upstream = bench.serve("http_modern").await;
    bench.call(&upstream, "look", json!({})).await.result();
    bench.gateway.set("AIHUMMER_AIRGAPPED", "1").await;
    assert_eq!(bench.call(&upstream, "look", json!({})).await.status(), (403, "refused"));
    assert_eq!(upstream.calls_of("look").len(), 1);
    bench.gateway.set("AIHUMMER_EGRESS_ALLOW", upstream.url.split('/').nth(2).unwrap()).await;
    bench.until_it_works(&upstream).await;
}
