//! The "Test connection" button of each tool's page.

use super::*;
use crate::harness::{Person, assert_contains};

#[tokio::test]
async fn a_self_check_says_what_works_or_what_to_fix() {
    let router = Router::new()
        .route("/on/search", answer(400, &[], r#"{"error": "No query"}"#))
        .route("/off/search", answer(403, &[], "<html>Forbidden"))
        .route("/good/meta", answer(200, &[], "{}"))
        .route("/bad/meta", answer(401, &[], r#"{"message": "Bad credentials"}"#));
    let Web { gateway, site, .. } = Web::start(router).await;
    let admin = Person::admin(&gateway).await;

    for tool in ["web_fetch", "http_request"] {
        assert_contains(
            admin.check(tool).await,
            &format!(r#""Ok":"It may reach public addresses, and {}."#, site.address),
        );
    }
    gateway.set("AIHUMMER_GITHUB_TOKEN", "github_pat_11SECRET").await;
    for (tool, setting, path, expected) in [
        ("web_search", "SEARXNG_URL", "on", r#""Ok":"SearXNG answers"#),
        ("web_search", "SEARXNG_URL", "off", r#""Err":"SearXNG has its JSON format switched off"#),
        ("github_get_file", "AIHUMMER_GITHUB_URL", "good", r#""Ok":"127.0.0.1 accepts the token"#),
        ("github_get_file", "AIHUMMER_GITHUB_URL", "bad", r#""Err":"GitHub rejected the token"#),
    ] {
        gateway.set(setting, &format!("{}/{path}", site.url)).await;
        assert_contains(admin.check(tool).await, expected);
    }
    assert_eq!(site.received()[0].path, "/on/search?format=json", "a check must search for nothing");
}
