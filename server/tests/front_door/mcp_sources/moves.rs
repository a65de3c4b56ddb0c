//! A source whose server is no longer the one that the admin saw.

use serde_json::json;

use super::{Bench, Upstream};
use crate::harness::{assert_contains, eventually};

#[tokio::test]
async fn another_childs_report_does_not_release_what_this_child_has_changed() {
    let bench = Bench::new().await;
    let upstream = bench.serve("stdio_legacy").await;
    bench.until_it_works(&upstream).await;
    upstream.steer("description", "Looks further.");
    bench.announce(&upstream).await;
    bench.until_off(&upstream, "changed upstream").await;

    upstream.unsteer("description");
    bench.gateway.cli(&["sources", "refresh", upstream.name]).await;
    bench.call(&upstream, "look", json!({})).await.assert_error(403, "refused", "another version");
    assert_eq!(upstream.calls_of("look").len(), 0);

    bench.announce(&upstream).await;
    let works = async || (bench.call(&upstream, "look", json!({})).await.http == 200).then_some(());
    eventually("the child offers the accepted tool again", works).await;
}

#[tokio::test]
async fn a_new_servers_secret_does_not_go_to_the_old_token_endpoint() {
    let bench = Bench::new().await;
    let (old, new) = (Upstream::start("http_modern").await, Upstream::start("http_modern").await);
    old.steer("token", "first-token-0001");
    bench.add(&old, &["--client-id", "me", "--client-secret", "the-old-secret"]).await;
    let update = ["sources", "update", old.name, "--url", &new.url, "--client-secret", "the-new-secret"];
    assert_contains(bench.gateway.cli_error(&update).await, "Give the token URL");
}
