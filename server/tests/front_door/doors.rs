//! What every door must do alike, and what stays outside all of them.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Agent, Gateway, Reply, Scene, assert_contains, binary, eventually, http, run};

/// The answers of REST, MCP, `aihummer call` and `aihummer mcp`, as outcomes without their ids.
async fn through_every_door(agent: &Agent, tool: &str, arguments: Value) -> Value {
    let client = |command: &[&str]| {
        let mut client = binary();
        client.args(command).env("AIHUMMER_URL", &agent.url).env("AIHUMMER_AGENT_KEY", &agent.key);
        client
    };
    let from_mcp = |result: &Value| {
        let text: Value = serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap();
        if result["isError"] == true {
            assert_eq!(result.get("structuredContent"), None);
            return text;
        }
        assert_eq!(result["structuredContent"], text);
        json!({"status": "done", "result": text, "error": null})
    };
    let request = json!({"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": tool, "arguments": arguments}});
    let relayed: Value =
        serde_json::from_str(&run(&mut client(&["mcp"]), &format!("{request}\n")).await.stdout).unwrap();
    let called = run(&mut client(&["call", tool, &arguments.to_string()]), "").await;
    let mut answers = [
        agent.call(tool, arguments.clone()).await.body,
        from_mcp(&agent.mcp_call(tool, arguments).await),
        serde_json::from_str(&called.stdout).unwrap(),
        from_mcp(&relayed["result"]),
    ];
    answers.iter_mut().for_each(|answer| drop(answer.as_object_mut().unwrap().remove("id")));
    assert!(answers.iter().all(|answer| *answer == answers[0]), "{answers:#?}");
    let exit = [("done", 0), ("pending", 3)]
        .iter()
        .find(|(status, _)| answers[0]["status"] == *status)
        .map_or(1, |e| e.1);
    assert_eq!(called.code, Some(exit));
    answers[0].take()
}

#[tokio::test]
async fn every_door_gives_the_same_answer() {
    let gateway = Gateway::start_with(&[("AIHUMMER_APPROVAL_WAIT", "0")]).await;
    let agent = Agent::new(
        &gateway.url,
        &gateway.cli(&["agents", "create", "a", "--tools", "filesystem_read"]).await,
    );
    gateway.write_file("a.txt", "hello");
    let read = || through_every_door(&agent, "filesystem_read", json!({"path": "a.txt", "offset": null}));
    assert_eq!(read().await["result"]["text"], "hello");

    gateway.set("AIHUMMER_APPROVAL_TOOLS", "filesystem_read").await;
    let pending = read().await;
    assert_eq!((&pending["status"], gateway.pending().await.len()), (&json!("pending"), 1));
    assert_contains(&pending["note"], "call_result");

    gateway.cli(&["tools", "disable", "filesystem_read"]).await;
    assert_eq!(read().await["error"]["code"], "tool_off");
    assert_eq!(agent.tool_names().await, ["call_result"]);
    assert_eq!(agent.mcp("tools/list", json!({})).await["result"]["tools"].as_array().unwrap().len(), 1);

    for (tool, arguments, code, http) in [
        ("docs_search", json!({"query": "x"}), "not_allowed", 403),
        ("no_such_tool", json!({}), "unknown_tool", 404),
        ("call_result", json!({"id": 5}), "invalid_arguments", 422),
    ] {
        assert_eq!(through_every_door(&agent, tool, arguments.clone()).await["error"]["code"], code);
        assert_eq!(agent.call(tool, arguments).await.status(), (http, "refused"));
    }
}

#[tokio::test]
async fn bad_input_gets_a_clear_error_and_nothing_runs() {
    let scene = Scene::new().await;
    let (agent, url) = (&scene.agent, &scene.bank.url);
    scene.gateway.set("AIHUMMER_APPROVAL_TOOLS", "none").await;
    let oversized = scene.payment(&"x".repeat(5 << 20));
    for (body, http, why) in [
        (r#"{"method": "POST","#.into(), 422, "not valid JSON"),
        ("[".repeat(100_000), 422, "recursion limit"),
        (format!(r#"{{"body": {}{}}}"#, "[".repeat(126), "]".repeat(126)), 422, "at most 64 deep"),
        ("[1]".into(), 422, "must be a JSON object"),
        (json!({"method": "POST"}).to_string(), 422, "missing field `url`"),
        (json!({"method": 5, "url": url}).to_string(), 422, "method: invalid type"),
        (json!({"method": "POST", "url": url, "bdy": "1"}).to_string(), 422, "Did you mean body?"),
        (oversized.to_string(), 413, "at most 4 MB"),
    ] {
        Reply::of(agent.request(Method::POST, "/v1/tools/http_request").body(body))
            .await
            .assert_error(http, "refused", why);
    }
    agent.call("http_request?wait=soon", scene.payment("1")).await.assert_error(422, "refused", "wait");
    agent.call("http_request?wait=-1", scene.payment("1")).await.assert_error(422, "refused", "wait");
    agent.call("http_reqest%00", json!({})).await.assert_error(404, "refused", "Did you mean http_request?");

    assert_eq!(Reply::of(agent.mcp_post().body("{")).await.body["error"]["code"], -32700);
    assert_eq!(
        agent.mcp("tools/call", json!({"name": "http_request", "arguments": "x"})).await["error"]["code"],
        -32602
    );
    assert_contains(
        agent.mcp("tools/call", json!({"name": "http_request", "arguments": oversized})).await,
        "at most 4 MB",
    );

    scene.gateway.cli(&["agents", "revoke", "payer"]).await;
    agent.call("http_request", scene.payment("1")).await.assert_error(401, "refused", "revoked");
    assert_contains(
        agent.mcp("tools/call", json!({"name": "http_request", "arguments": scene.payment("1")})).await,
        "revoked",
    );
    assert_eq!(scene.bank.connections(), 0);
}

#[tokio::test]
async fn only_health_and_static_files_answer_without_credentials() {
    let gateway = Gateway::start().await;
    let key = gateway.agent("a").await.key;
    let visit = |method, path: &str| http().request(method, format!("{}{path}", gateway.url));
    for path in ["/healthz", "/readyz", "/openapi.json"] {
        let reply = Reply::of(visit(Method::GET, path)).await;
        assert!(reply.http == 200 && !reply.body.to_string().contains("filesystem_read"), "{path}");
    }
    let gets =
        ["/v1/tools", "/v1/prompt", "/v1/mcp", "/v1/calls/1", "/v1/files/1", &format!("/v1/tools?key={key}")];
    let posts = ["/v1/tools/docs_search", "/v1/mcp"];
    for (method, path) in
        gets.map(|path| (Method::GET, path)).into_iter().chain(posts.map(|path| (Method::POST, path)))
    {
        let response = visit(method.clone(), path).send().await.unwrap();
        assert_eq!(
            (response.status().as_u16(), response.headers()["www-authenticate"].as_bytes()),
            (401, &b"Bearer"[..])
        );
        Reply::of(visit(method, path).bearer_auth(format!("{key}0")))
            .await
            .assert_error(401, "refused", "unknown");
    }
    Reply::of(visit(Method::POST, "/mcp")).await.assert_error(404, "refused", "/v1/mcp");
    let forged = Reply::of(visit(Method::GET, "/v1/files/1?expires=9999999999999&signature=00")).await;
    forged.assert_error(403, "refused", "wrong or has expired");
    assert!(
        gateway.sql("SELECT key_hash FROM agents").await.iter().all(|stored| !stored.contains(&key[7..]))
    );
}

#[tokio::test]
async fn foreign_hosts_and_origins_are_refused_with_and_without_a_proxy() {
    let plain = Gateway::start().await;
    let proxied = plain.install.serve(&[("AIHUMMER_PUBLIC_URL", "https://tools.example.com/")], &[]).await;
    let link = "https://tools.example.com/admin/join?token=";
    eventually("the link is printed", async || proxied.log().contains(link).then_some(())).await;
    let key = plain.agent("a").await.key;
    let public = ("host", "tools.example.com");
    let cases: [(_, &[(&str, &str)], _); _] = [
        (&plain, &[("origin", &plain.url)], 200),
        (&plain, &[("host", "localhost:9"), ("origin", "http://localhost:9")], 200),
        (&plain, &[public], 403),
        (&plain, &[("host", "localhost.evil.example")], 403),
        (&plain, &[("origin", "http://evil.example")], 403),
        (&plain, &[("origin", &proxied.url)], 403),
        (&plain, &[("origin", "null")], 403),
        (&plain, &[("sec-fetch-site", "cross-site")], 403),
        (&proxied, &[public, ("origin", "https://tools.example.com")], 200),
        (&proxied, &[], 200),
        (&proxied, &[public, ("origin", "http://tools.example.com")], 403),
        (&proxied, &[("host", "evil.example"), ("x-forwarded-host", "tools.example.com")], 403),
    ];
    for (gateway, headers, expected) in cases {
        let agent = Agent::new(&gateway.url, &key);
        let ping = agent.mcp_post().json(&json!({"jsonrpc": "2.0", "id": 1, "method": "ping"}));
        let search = agent.request(Method::POST, "/v1/tools/docs_search").json(&json!({"query": "key"}));
        let login = agent.request(Method::POST, "/admin/login");
        for request in [ping, search].into_iter().chain((expected == 403).then_some(login)) {
            let reply = Reply::of(
                headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)),
            )
            .await;
            assert_eq!(reply.http, expected, "{headers:?}: {}", reply.body);
            assert_eq!(
                reply.body["error"]["code"].as_str().is_some_and(|code| code.starts_with("foreign_")),
                expected == 403
            );
        }
    }
}

#[tokio::test]
async fn every_tools_schema_keeps_to_what_all_providers_accept() {
    fn check(schema: &Value, at: &str) {
        let is_name = |name: &str| {
            name.len() < 64 && name.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        };
        assert!(is_name(at.rsplit('.').next().unwrap()) && schema["type"].is_string(), "{at}: {schema}");
        assert!(schema["type"] != "array" || schema["items"].is_object(), "{at} has no items");
        for (keyword, value) in schema.as_object().unwrap() {
            match keyword.as_str() {
                "type" | "description" | "required" => {}
                "enum" => assert!(value.as_array().unwrap().iter().all(Value::is_string), "{at}"),
                "items" => check(value, at),
                "properties" => {
                    value.as_object().unwrap().iter().for_each(|(name, s)| check(s, &format!("{at}.{name}")))
                }
                other => panic!("{at} uses {other}"),
            }
        }
    }
    for tool in crate::reference::all_tools() {
        let schema = json!(tool.input_schema());
        assert_eq!(schema["type"], "object");
        check(&schema, &tool.spec().name);
    }

    let gateway = Gateway::start().await;
    let agent = gateway.agent("a").await;
    let ours = agent.get("/v1/tools").await.body["tools"][0].take();
    let function =
        json!({"name": ours["name"], "description": ours["description"], "parameters": ours["input_schema"]});
    assert_eq!(
        agent.get("/v1/tools?format=openai").await.body["tools"][0],
        json!({"type": "function", "function": function})
    );
    assert_eq!(agent.get("/v1/tools?format=anthropic").await.body["tools"][0], ours);
    agent.get("/v1/tools?format=gemini").await.assert_error(422, "refused", "openai");
}
