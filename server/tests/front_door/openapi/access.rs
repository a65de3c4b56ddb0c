//! Servers and credentials.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode, Uri},
    response::Redirect,
    routing::post,
};
use serde_json::{Value, json};

use super::{Imported, column, document, names_in, preview, save};
use crate::harness::{Gateway, Stub, assert_contains};

const SECRET: &str = "a-secret-of-the-api";

fn secured(scheme: Value) -> Value {
    let mut document = document(json!({"/me": {"get": {"operationId": "me", "parameters": [
        {"name": "key", "in": scheme.get("in").unwrap_or(&json!("path"))},
        {"name": "Authorization", "in": "header"},
        {"name": "query", "in": "query", "schema": {"type": "object"}},
        {"name": "cookies", "in": "cookie", "schema": {"type": "object"}},
    ]}}}));
    let unused = json!({"type": "apiKey", "in": "header", "name": "unused"});
    document["components"] = json!({"securitySchemes": {"unused": unused, "main": scheme}});
    document["security"] = json!([{"main": []}]);
    document
}

#[tokio::test]
async fn credentials_go_where_the_document_says_and_no_argument_replaces_them() {
    let key = |place| json!({"type": "apiKey", "in": place, "name": "key"});
    let http = |scheme| json!({"type": "http", "scheme": scheme});
    let (none, forged) = (json!({}), json!({"key": "forged"}));
    for (scheme, flags, arguments, header, expected) in [
        (key("header"), ["--api-key", SECRET], none.clone(), "key", format!("/v1/me {SECRET}")),
        (
            key("query"),
            ["--api-key", SECRET],
            json!({"query": forged}),
            "key",
            format!("/v1/me?key={SECRET} "),
        ),
        (
            key("cookie"),
            ["--api-key", SECRET],
            json!({"cookies": forged}),
            "cookie",
            format!("/v1/me key={SECRET}"),
        ),
        (
            http("Bearer"),
            ["--bearer", SECRET],
            none.clone(),
            "authorization",
            format!("/v1/me Bearer {SECRET}"),
        ),
        (
            http("basic"),
            ["--basic", "ann:password"],
            none,
            "authorization",
            "/v1/me Basic YW5uOnBhc3N3b3Jk".into(),
        ),
    ] {
        let echo = async |uri: Uri, headers: HeaderMap| format!("{uri} {headers:?}");
        let api =
            Imported::gated(&secured(scheme), Stub::start(Router::new().fallback(echo)).await, &flags).await;
        assert_eq!(names_in(&api.schema("me").await), ["query", "cookies", "reply_offset"]);
        let (path, value, _) = api.sent("me", arguments, header).await;
        assert_eq!(format!("{path} {value}"), expected);
        let echoed = api.call("me", json!({})).await.result().to_string();
        assert!(!echoed.contains(SECRET) && !echoed.contains("YW5uOnBhc3N3b3Jk"), "{echoed}");
    }
}

#[tokio::test]
async fn a_stale_token_is_replaced_and_only_a_read_is_repeated() {
    let issued = Arc::new(AtomicUsize::new(0));
    let token = move || {
        let token = format!("access-token-{}", issued.fetch_add(1, Ordering::SeqCst));
        async move { Json(json!({"access_token": token, "token_type": "Bearer", "expires_in": 3600})) }
    };
    let me = async |uri: Uri, headers: HeaderMap| match headers["authorization"] == "Bearer access-token-1" {
        true if uri == "/v1/me" => StatusCode::OK,
        _ => StatusCode::UNAUTHORIZED,
    };
    let server = Stub::start(Router::new().route("/token", post(token)).fallback(me)).await;
    let mut document =
        secured(json!({"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/token"}}}));
    document["paths"]["/pay"] = json!({"post": {}});
    let api =
        Imported::gated(&document, server, &["--client-id", "gateway", "--client-secret", SECRET]).await;
    for (arguments, status) in [(json!({}), 200), (json!({}), 200), (json!({"query": {"a": 1}}), 401)] {
        assert_eq!(api.call("me", arguments).await.result()["status"], status);
    }
    let paths: Vec<_> = api.server.received().into_iter().map(|request| request.path).collect();
    assert_eq!(
        paths,
        ["/token", "/v1/me", "/token", "/v1/me", "/v1/me", "/v1/me?a=1", "/token", "/v1/me?a=1"]
    );

    api.gateway.set("AIHUMMER_APPROVAL_TOOLS", "none").await;
    assert_eq!(api.call("post_pay", json!({})).await.result()["status"], 401);
    assert_eq!(api.server.received().iter().filter(|request| request.path == "/v1/pay").count(), 1);
}

#[tokio::test]
async fn credentials_follow_no_redirect_to_another_server() {
    let elsewhere = Stub::agreeable().await;
    let server = Stub::start(Router::new().fallback(Redirect::temporary(&elsewhere.url))).await;
    let document = secured(json!({"type": "apiKey", "in": "header", "name": "key"}));
    let api = Imported::gated(&document, server, &["--api-key", SECRET]).await;
    assert_eq!(api.call("me", json!({})).await.status(), (403, "refused"));
    assert_eq!(elsewhere.connections(), 0);
    api.gateway.set("AIHUMMER_EGRESS_ALLOW", &elsewhere.address).await;
    assert_eq!(api.call("me", json!({})).await.result()["body"], "ok");
    assert!(!format!("{:?}", elsewhere.received()).contains(SECRET));
}

#[tokio::test]
async fn the_documents_server_is_used_and_no_other() {
    let (server, elsewhere, gateway) =
        (Stub::agreeable().await, Stub::agreeable().await, Gateway::start().await);
    let mut document = document(json!({
        "/plain": {"get": {}},
        "/old": {"servers": [{"url": "/legacy"}], "get": {}},
        "/away": {"get": {"servers": [{"url": elsewhere.url}]}},
    }));
    document["servers"] = json!([{"url": "http://{host}/{stage}", "variables": {
        "host": {"default": server.address}, "stage": {"default": "live", "enum": ["live", "test"]},
    }}]);
    let file = save(&gateway, document.to_string());
    let shown = preview(&gateway, &file, &[]).await;
    assert_eq!(shown["target"], format!("{}/live", server.url));
    assert_eq!(column(&shown["skipped"], "operation"), ["GET /away"]);
    assert_contains(&shown["notes"], "stage: live or test");
    let add = |stage| ["sources", "add-openapi", "api", &file, "--bearer", SECRET, "--var", stage];
    assert_contains(gateway.cli_error(&add("stage=dev")).await, "must be live or test");
    gateway.cli(&add("stage=test")).await;

    let agent = gateway.agent("caller").await;
    for tool in ["api_get_plain", "api_get_old"] {
        agent.call(tool, json!({})).await.result();
    }
    assert_contains(gateway.cli(&["sources", "check", "api"]).await, "200 OK");
    let paths: Vec<_> = server.received().into_iter().map(|request| request.path).collect();
    assert_eq!(
        (paths, elsewhere.connections()),
        (["/test/plain", "/legacy/old", "/legacy/old", "/test/plain"].map(String::from).into(), 0)
    );
}

#[tokio::test]
async fn a_document_is_fetched_with_credentials_only_from_the_base_url() {
    let spec = async |headers: HeaderMap| match headers.contains_key("authorization") {
        true => Ok(Json(document(json!({"/a": {"get": {}}})))),
        false => Err(StatusCode::UNAUTHORIZED),
    };
    let (server, gateway) = (Stub::start(Router::new().fallback(spec)).await, Gateway::start().await);
    let url = format!("{}/openapi.json", server.url);
    let refusal = gateway.cli_error(&["sources", "add-openapi", "api", &url, "--bearer", SECRET]).await;
    assert_contains(refusal, "Credentials go only to the base URL");
    let shown = preview(&gateway, &url, &["--bearer", SECRET, "--base-url", &server.url]).await;
    assert_eq!(column(&shown["operations"], "id"), ["GET /a"]);
}

#[tokio::test]
async fn a_parameter_that_the_admins_credentials_fill_is_not_asked_of_the_model() {
    let document = document(json!({"/me": {"get": {"operationId": "me", "parameters": [
        {"name": "key", "in": "query", "required": true},
        {"name": "X-Tenant", "in": "header", "required": true},
    ]}}}));
    let flags = ["--api-key", SECRET, "--api-key-in", "query:key", "--header", "x-tenant: acme"];
    let api = Imported::gated(&document, Stub::agreeable().await, &flags).await;
    assert_eq!(names_in(&api.schema("me").await), ["reply_offset"]);
    let (path, tenant, _) = api.sent("me", json!({}), "x-tenant").await;
    assert_eq!((path, tenant.as_str()), (format!("/v1/me?key={SECRET}"), "acme"));
}

#[tokio::test]
async fn an_offset_shows_no_part_of_an_echoed_token() {
    let token = Json(json!({"access_token": "access-token-1"}));
    let router = Router::new().route("/token", post(token)).fallback("access-token-1 is yours");
    let document = secured(json!({"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/token"}}}));
    let flags = ["--client-id", "gateway", "--client-secret", SECRET];
    let api = Imported::gated(&document, Stub::start(router).await, &flags).await;
    assert_eq!(api.call("me", json!({"reply_offset": 1})).await.result()["body"], "hidden] is yours");
}

#[tokio::test]
async fn the_file_of_a_long_reply_holds_no_echoed_secret_or_token() {
    let long = |echo: &str| format!("{}{echo}", "word ".repeat(5000));
    let router = Router::new()
        .route("/token", post(Json(json!({"access_token": "access-token-1"}))))
        .route("/v1/secret", post(long(SECRET)))
        .fallback(long("access-token-1"));
    let mut document =
        secured(json!({"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/token"}}}));
    for name in ["secret", "bearer"] {
        document["paths"][format!("/{name}")] = json!({"post": {"operationId": name, "responses": {}}});
    }
    let flags = ["--client-id", "gateway", "--client-secret", SECRET];
    let api = Imported::gated(&document, Stub::start(router).await, &flags).await;
    api.gateway.set("AIHUMMER_APPROVAL_TOOLS", "none").await;
    for name in ["secret", "bearer"] {
        let reply = api.call(name, json!({})).await;
        let link = crate::harness::http().get(reply.result()["file"]["url"].as_str().unwrap());
        assert_eq!(crate::harness::Reply::of(link).await.body, long("[hidden]"));
    }
}

#[tokio::test]
async fn the_admins_cookies_join_those_of_the_arguments() {
    let mut document = secured(json!({"type": "http", "scheme": "bearer"}));
    document["paths"]["/me"]["get"]["parameters"] =
        json!([{"name": "theme", "in": "cookie", "schema": {"type": "string"}}]);
    let api = Imported::gated(&document, Stub::agreeable().await, &["--header", "Cookie: a=1; b=2"]).await;
    assert_eq!(api.sent("me", json!({"theme": "dark"}), "cookie").await.1, "theme=dark; a=1; b=2");
}
