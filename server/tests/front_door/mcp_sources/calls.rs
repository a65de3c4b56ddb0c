//! What passes through a call, on each transport and in each era.

use futures::future::join_all;
use serde_json::{Value, json};

use super::{Bench, EVERY_KIND, Upstream};
use crate::harness::{assert_contains, eventually};

fn request(id: &str, tool: String, arguments: Value, meta: Value) -> Value {
    let params = json!({"name": tool, "arguments": arguments, "_meta": meta});
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
}

#[tokio::test]
async fn lists_results_and_progress_pass_through_intact() {
    let bench = Bench::new().await;
    let rich = json!({
        "content": [
            {"type": "text", "text": "Привет\n\"you\"", "annotations": {"audience": ["user"], "priority": 0.5}},
            {"type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png"},
            {"type": "audio", "data": "UklGRg==", "mimeType": "audio/wav"},
            {"type": "resource", "resource": {"uri": "test://a", "mimeType": "application/zip", "blob": "UEsDBA=="}},
            {"type": "resource_link", "uri": "test://b", "name": "b"},
        ],
        "structuredContent": {"big": 9007199254740993_u64, "tenth": 0.1, "none": null},
    });
    for name in EVERY_KIND {
        let upstream = bench.serve(name).await;
        let listed = bench.agent.mcp("tools/list", json!({})).await;
        let listed = listed["result"]["tools"].as_array().unwrap().iter();
        let own = listed.filter(|tool| tool["name"].as_str().unwrap().starts_with(name));
        let hints: Vec<_> =
            own.map(|tool| json!([tool["name"], tool["annotations"]["readOnlyHint"]])).collect();
        let expected = [("look", true), ("pay", false), ("peek", true)];
        assert_eq!(hints, expected.map(|(tool, reads)| json!([upstream.tool(tool), reads])), "every page");

        for tool in ["look", "pay"] {
            let result = bench.agent.mcp_call(&upstream.tool(tool), json!({"result": rich})).await;
            assert_eq!(
                [&result["content"], &result["structuredContent"]],
                [&rich["content"], &rich["structuredContent"]]
            );

            let counting =
                request("r", upstream.tool(tool), json!({"then": "count"}), json!({"progressToken": "p"}));
            let stream = bench.agent.mcp_post().json(&counting).send().await.unwrap().text().await.unwrap();
            let events =
                stream.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data:")?).ok());
            let mut events: Vec<Value> = events.collect();
            assert_eq!(events.pop().unwrap()["result"]["content"][0]["text"], "ok", "{stream}");
            let steps = [1.0, 2.0, 3.0]
                .map(|step| json!({"progressToken": "p", "progress": step, "total": 3.0, "message": format!("step {step}")}));
            assert_eq!(
                events.iter().map(|event| event["params"].clone()).collect::<Vec<_>>(),
                steps,
                "{name}"
            );
        }

        let crowd = (1..=40).map(|count| bench.call(&upstream, "look", json!({"count": count})));
        for (reply, count) in join_all(crowd).await.iter().zip(1..) {
            assert_eq!(reply.result()["structuredContent"], json!({"count": count}));
        }
    }
}

#[tokio::test]
async fn failures_are_told_apart_and_no_call_is_sent_twice() {
    let bench = Bench::new().await;
    let refusal = json!({"content": [{"type": "text", "text": "No such invoice."}], "isError": true});
    for name in EVERY_KIND {
        let upstream = bench.serve(name).await;
        bench.call(&upstream, "pay", json!({"count": 0})).await.assert_error(422, "refused", "count");
        let cut_off = if name.starts_with("http") {
            "gave no whole answer"
        } else {
            "exit code 3, saying: Error: the disk"
        };
        let cases = [
            (json!({"then": "error"}), "failed", "-32603: The ledger is locked."),
            (json!({"result": {"text": "hi"}}), "interrupted", "no list of content"),
            (json!({"result": {"resultType": "input_required"}}), "interrupted", "asked for more input"),
            (json!({"then": "hang up"}), "interrupted", cut_off),
            (json!({"then": "flood"}), "interrupted", "over 32 MiB"),
        ];
        for (tool, is_write) in [("look", false), ("pay", true)] {
            for (arguments, status, words) in &cases {
                bench.until_it_works(&upstream).await;
                let reply = bench.call(&upstream, tool, arguments.clone()).await;
                reply.assert_error(502, if is_write { status } else { "failed" }, words);
                // Restarts come ever later, so one crash of each kind is enough.
                if name.starts_with("stdio") && !is_write && arguments["then"] == "hang up" {
                    break;
                }
            }
        }
        bench.until_it_works(&upstream).await;
        let sent = |tool| upstream.calls_of(tool).len();
        assert_eq!((sent("look"), sent("pay")), (if name.starts_with("http") { 5 } else { 4 }, 5), "{name}");
        let failed = bench.agent.mcp_call(&upstream.tool("look"), json!({"result": refusal})).await;
        assert_eq!([&failed["content"], &failed["isError"]], [&refusal["content"], &json!(true)]);
    }
}

#[tokio::test]
async fn an_answer_that_cannot_be_read_ends_its_call() {
    let bench = Bench::new().await;
    for name in ["http_modern", "stdio_legacy"] {
        let upstream = bench.serve(name).await;
        let cases = [json!({"then": "NaN"}), json!({"then": "half an emoji"})];
        for arguments in cases {
            let reply = bench.call(&upstream, "pay", arguments).await;
            reply.assert_error(502, "interrupted", "an answer that cannot be read");
        }
        assert_eq!(upstream.calls_of("pay").len(), 2);
    }
}

#[tokio::test]
async fn a_read_that_its_caller_gives_up_is_cancelled_at_the_server() {
    let bench = Bench::new().await;
    for name in EVERY_KIND {
        let upstream = bench.serve(name).await;
        for (count, by_notice) in [(1, false), (2, true)] {
            let waiting = request("w", upstream.tool("look"), json!({"then": "wait"}), json!({}));
            let post = bench.agent.mcp_post().header("mcp-protocol-version", "2025-11-25");
            let caller = tokio::spawn(post.json(&waiting).send());
            let call = upstream.wait_for("tools/call", count).await;
            if by_notice {
                let notice = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "w"}});
                bench.agent.mcp_post().json(&notice).send().await.unwrap();
            } else {
                caller.abort();
            }
            match name {
                "http_modern" => drop(upstream.wait_for("hung up", count).await),
                _ => assert_eq!(
                    upstream.wait_for("notifications/cancelled", count).await["params"]["requestId"],
                    call["id"]
                ),
            }
        }
        bench.call(&upstream, "look", json!({})).await.result();
        assert_eq!(upstream.got("notifications/cancelled").len(), if name == "http_modern" { 0 } else { 2 });
    }
}

#[tokio::test]
async fn a_request_of_the_servers_own_is_declined() {
    let bench = Bench::new().await;
    for name in ["http_legacy", "stdio_legacy"] {
        let upstream = bench.serve(name).await;
        bench.call(&upstream, "look", json!({"then": "ask"})).await.result();
        let reply =
            eventually("it has a reply", async || upstream.log().find(|entry| entry["id"] == "q")).await;
        assert_eq!(reply["error"]["code"], -32601);
    }
}

#[tokio::test]
async fn a_tool_that_is_not_known_to_read_waits_for_approval() {
    let (bench, upstream) = (Bench::new().await, Upstream::start("http_modern").await);
    bench.gateway.cli(&["sources", "add-mcp", upstream.name, &upstream.url]).await;
    bench.call(&upstream, "look", json!({})).await.result();
    let id = bench.agent.ask(&upstream.tool("pay"), json!({"count": 5})).await;
    assert_contains(
        bench.gateway.cli(&["approvals", "show", &id]).await,
        "Call pay on the MCP server http_modern",
    );
    assert_eq!(upstream.calls_of("pay").len(), 0);
    bench.gateway.cli(&["approvals", "approve", &id]).await;
    assert_eq!(bench.agent.outcome(&id).await.result()["structuredContent"], json!({"count": 5}));
    assert_eq!(upstream.calls_of("pay").len(), 1);
}

#[tokio::test]
async fn entries_that_cannot_be_tools_are_skipped_with_a_reason() {
    let (bench, upstream) = (Bench::new().await, Upstream::start("http_legacy").await);
    let object = json!({"type": "object"});
    let extra = json!([
        {"name": "look", "inputSchema": object},
        {"name": "bare"},
        {"name": "list", "inputSchema": {"type": "array"}},
        {"name": "slow", "inputSchema": object, "execution": {"taskSupport": "required"}},
        7,
        ["row", null, null, {}, null, null, null, null],
        {"name": "untyped", "inputSchema": {}},
    ]);
    upstream.steer("extra", &extra.to_string());
    let add = ["sources", "add-mcp", "odd", &upstream.url, "--preview"];
    let preview = bench.gateway.cli_json(&add).await;
    let column = |list: &str, key: &str| -> Value {
        preview[list].as_array().unwrap().iter().map(|row| row[key].clone()).collect()
    };
    assert_eq!(column("operations", "id"), json!(["look", "pay", "peek", "untyped"]));
    assert_eq!(
        column("skipped", "operation"),
        json!(["look", "bare", "list", "slow", "(no name)", "(no name)"])
    );
    assert_contains(column("skipped", "reason"), "only as an MCP task");
    assert_contains(&preview["notes"], "scripted 1, MCP 2025-06-18");
    assert_eq!(upstream.got("farewell").len(), 1);

    upstream.steer("loop", "");
    assert_contains(bench.gateway.cli_error(&add).await, "the same page of tools again");
}
