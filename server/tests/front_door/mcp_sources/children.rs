//! Servers that are child processes.

use std::path::Path;

use serde_json::{Value, json};

use super::{Bench, Upstream};
use crate::harness::{assert_contains, eventually};

/// Has the server start descendants, some of which leave its process group, and gives every process's id.
async fn family(bench: &Bench, upstream: &Upstream) -> Value {
    bench.until_it_works(upstream).await;
    let reply = bench.call(upstream, "look", json!({"then": "inspect"})).await;
    let family = reply.result()["structuredContent"]["processes"].clone();
    assert_eq!(living(&family, true), 5);
    family
}

fn living(family: &Value, with_keeper: bool) -> usize {
    let members = family.as_array().unwrap().iter().skip(usize::from(!with_keeper));
    members.filter(|id| Path::new(&format!("/proc/{id}")).exists()).count()
}

async fn until_reaped(family: &Value, with_keeper: bool) {
    eventually("its processes are gone", async || (living(family, with_keeper) == 0).then_some(())).await;
}

#[tokio::test]
async fn a_child_gets_only_the_given_environment_and_a_memory_limit() {
    let (bench, upstream) = (Bench::new().await, Upstream::start("stdio_legacy").await);
    bench.add(&upstream, &["--env", "MODE=a b=c"]).await;
    let reply = bench.call(&upstream, "look", json!({"then": "inspect"})).await;
    let seen = &reply.result()["structuredContent"];
    assert_eq!(seen["environment"], json!(["MODE=a b=c"]));
    assert_eq!(seen["streams"], 3, "asyncio closes an output that is also its input");
    assert_contains(&seen["limits"], "Max data size 4294967296 4294967296");
}

#[tokio::test]
async fn a_child_is_reaped_with_its_descendants_however_it_ends() {
    let mut bench = Bench::new().await;
    let upstream = bench.serve("stdio_modern").await;
    upstream.steer("stubborn", "");

    let crashed = family(&bench, &upstream).await;
    bench.call(&upstream, "look", json!({"then": "hang up"})).await.assert_error(
        502,
        "failed",
        "exit code 3",
    );
    assert_eq!(living(&crashed, true), 0);

    // With the gateway gone, it is for the system's init to reap the keeper.
    let orphaned = family(&bench, &upstream).await;
    bench.gateway.kill().await;
    until_reaped(&orphaned, false).await;
    bench.gateway.restart().await;

    let stopped = family(&bench, &upstream).await;
    bench.gateway.stop().await;
    until_reaped(&stopped, false).await;
    bench.gateway.restart().await;

    let removed = family(&bench, &upstream).await;
    bench.gateway.cli(&["sources", "remove", upstream.name]).await;
    until_reaped(&removed, true).await;
}

#[tokio::test]
async fn the_air_gap_ends_a_child_in_mid_call_and_starts_none() {
    let bench = Bench::new().await;
    let upstream = bench.serve("stdio_modern").await;
    upstream.steer("stubborn", "");
    let running = family(&bench, &upstream).await;
    let switch = async {
        eventually("the write has arrived", async || upstream.calls_of("pay").pop()).await;
        bench.gateway.set("AIHUMMER_AIRGAPPED", "1").await;
    };
    let (write, ()) = tokio::join!(bench.call(&upstream, "pay", json!({"then": "wait"})), switch);
    write.assert_error(502, "interrupted", "was stopped");
    until_reaped(&running, true).await;

    let starts = upstream.got("started").len();
    bench.until_off(&upstream, "does not run in the air gap").await;
    let mut add = vec!["sources", "add-mcp", "second"];
    let address = upstream.address();
    add.extend(address.iter().map(String::as_str));
    for command in [&add[..], &["sources", "check", upstream.name], &["sources", "refresh", upstream.name]] {
        assert_contains(format!("{:?}", bench.gateway.try_cli(command).await), "air gap");
    }
    assert_eq!(upstream.got("started").len(), starts);

    bench.gateway.set("AIHUMMER_AIRGAPPED", "0").await;
    bench.until_it_works(&upstream).await;
    assert_eq!(upstream.calls_of("pay").len(), 1);
}

#[tokio::test]
async fn a_child_that_does_not_start_is_quoted_without_its_secrets_and_tried_again() {
    let (bench, upstream) = (Bench::new().await, Upstream::start("stdio_legacy").await);
    let missing = bench.gateway.cli_error(&["sources", "add-mcp", "x", "--", "no-such-program"]).await;
    assert_contains(missing, "\"no-such-program\" is neither a program in PATH");
    let lost = ["sources", "add-mcp", "x", "--", "sh", "-c", "exit 127"];
    assert_contains(bench.gateway.cli_error(&lost).await, "exit code 127. A program gets only the variables");

    bench.add(&upstream, &["--env", "API_KEY=licence-key-0001"]).await;
    upstream.steer("broken", "");
    bench.call(&upstream, "look", json!({"then": "hang up"})).await;
    let reason = bench.until_off(&upstream, "exit code 1, saying: No licence for").await;
    assert!(!format!("{reason}{}", bench.gateway.log()).contains("licence-key-0001"), "{reason}");
    upstream.unsteer("broken");
    bench.until_it_works(&upstream).await;
}
