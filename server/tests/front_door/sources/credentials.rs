use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use axum::{Json, Router, http::StatusCode};
use serde_json::json;

use super::{Shop, orders};
use crate::harness::{Stub, assert_contains, run};

/// It has characters that a URL and JSON each write otherwise.
const SECRET: &str = r#"s3cr3t/+"quiet""#;

#[tokio::test]
async fn credentials_reach_their_service_and_nothing_else() {
    let shop = Shop::unconnected().await;
    let (basic, header) = (format!("ann:{SECRET}"), format!("X-Sign: Hmac {SECRET}"));
    let cases: [(&[&str], &str); 5] = [
        (&["--bearer", SECRET], "Bearer s3cr3t"),
        (&["--basic", &basic], "Basic YW5uOnMzY3IzdC8rInF1aWV0Ig=="),
        (&["--api-key", SECRET, "--api-key-in", "query:key"], "/orders?key=s3cr3t%2F%2B%22quiet%22"),
        (&["--api-key", SECRET, "--api-key-in", "cookie:session"], "session=s3cr3t"),
        (&["--header", &header], "Hmac s3cr3t"),
    ];
    let mut seen = String::new();
    for (at, (options, sent)) in cases.into_iter().enumerate() {
        seen += &shop.add(&format!("s{at}"), &orders(), options).await;
        let reply = shop.agent.call(&format!("s{at}_list_orders"), json!({})).await;
        assert_contains(format!("{:?}", shop.api.received().pop().unwrap()), sent);
        assert_contains(reply.result(), "[hidden]");
        seen += &format!("{reply:?}{:?}", shop.agent.outcome(reply.id()).await);
    }
    seen += &shop.sources(&["list", "--json"]).await;
    for stored in ["sealed_config FROM sources", "detail FROM admin_changes", "result_preview FROM calls"] {
        seen += &shop.gateway.sql(&format!("SELECT {stored}")).await.concat();
    }
    seen += &shop.gateway.log();
    assert!(!seen.contains("s3cr3t") && !seen.contains("YW5uOnMz"), "{seen}");
}

#[tokio::test]
async fn a_secret_need_not_stand_on_the_command_line() {
    let shop = Shop::open(&[]).await;
    let file = shop.gateway.scratch().join("token");
    std::fs::write(&file, "\u{feff}from-a-file\r\n").unwrap();
    let in_file = format!("file:{}", file.display());
    for (given, token) in [("env:TOKEN", "from-a-variable"), (&in_file, "from-a-file"), ("-", "from-stdin")] {
        let mut update = shop.gateway.command(&["sources", "update", "shop", "--bearer", given]);
        assert_eq!(run(update.env("TOKEN", "from-a-variable"), "from-stdin\n").await.code, Some(0));
        shop.agent.call("shop_list_orders", json!({})).await.result();
        assert_eq!(shop.api.received().pop().unwrap().headers["authorization"], format!("Bearer {token}"));
    }
    shop.sources(&["update", "shop", "--no-credentials"]).await;
    shop.agent.call("shop_list_orders", json!({})).await.result();
    assert!(!shop.api.received().pop().unwrap().headers.contains_key("authorization"));
}

#[tokio::test]
async fn calls_share_one_oauth_token_which_no_agent_sees() {
    let issued = Arc::new(AtomicUsize::new(0));
    let count = issued.clone();
    // Like many, it reads the client's secret from the body only.
    let issuer = Stub::start(Router::new().fallback(async move |body: String| {
        if !body.contains("client_secret=the-right-secret") {
            return (StatusCode::UNAUTHORIZED, Json(json!({"error": "invalid_client"})));
        }
        let token = format!("access-token-{}", count.fetch_add(1, Ordering::SeqCst));
        (StatusCode::OK, Json(json!({"access_token": token, "expires_in": 3600})))
    }))
    .await;
    let options = ["--client-id", "me", "--client-secret", "the-wrong-secret", "--token-url", &issuer.url];
    let shop = Shop::open(&options).await;
    shop.agent.call("shop_list_orders", json!({})).await.assert_error(502, "failed", "invalid_client");
    assert!(shop.api.received().is_empty());

    shop.sources(&["update", "shop", "--client-secret", "the-right-secret"]).await;
    for reply in
        futures::future::join_all((0..8).map(|_| shop.agent.call("shop_list_orders", json!({})))).await
    {
        assert_contains(reply.result(), "Bearer [hidden]");
    }
    assert_eq!(issued.load(Ordering::SeqCst), 1);
    assert_eq!(shop.api.received()[7].headers["authorization"], "Bearer access-token-0");
}
