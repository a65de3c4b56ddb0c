//! Documents as people save them, and those that cannot be used.

use serde_json::json;

use super::{column, document, preview, save};
use crate::harness::{Gateway, Stub, assert_contains};

const YAML: &str = "\
openapi: 3.0
info: {title: Склад, version: 1.5}
x-shared: &shared
  responses:
    200: {description: OK}
  parameters:
    - {name: code, in: query, schema: {type: string, enum: [NO, on, 01234, 7]}}
paths:
  /stock:
    get:
      <<: *shared
      operationId: stock
";

#[tokio::test]
async fn a_document_reads_the_same_however_it_was_saved() {
    let (gateway, server) = (Gateway::start().await, Stub::agreeable().await);
    let clean = preview(&gateway, &save(&gateway, YAML), &[]).await;
    assert_eq!(
        (column(&clean["operations"], "name"), &clean["notes"][0]),
        (vec!["api_stock"], &json!("Склад 1.5, OpenAPI 3.0."))
    );
    let windows = format!("\u{feff}{}", YAML.replace('\n', "\r\n"));
    let json = "\u{feff}{\"openapi\": \"3.0\", \"info\": {\"title\": \"Склад\", \"version\": \"1.5\"},\r\n\
        \"paths\": {\"/stock\": {\"get\": {\"operationId\": \"stock\"}},}}";
    for bytes in
        [windows.encode_utf16().flat_map(u16::to_le_bytes).collect(), Vec::from(json), windows.into()]
    {
        assert_eq!(preview(&gateway, &save(&gateway, bytes), &[]).await, clean);
    }
    gateway.cli(&["sources", "add-openapi", "api", &save(&gateway, YAML), "--base-url", &server.url]).await;
    let agent = gateway.agent("caller").await;
    for code in ["NO", "on", "01234", "7"] {
        agent.call("api_stock", json!({"code": code})).await.result();
    }
}

#[tokio::test]
async fn a_document_that_cannot_be_read_is_refused_with_the_cause() {
    let gateway = Gateway::start().await;
    let doubling = |seed: &str, times| {
        let levels = (1..times).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
        format!("openapi: 3.0.0\na0: &a0 {seed}\n{}", levels.collect::<String>())
    };
    for (content, cause) in [
        (Vec::from("swagger: '2.0'"), "Swagger 2"),
        ("openapi: 4.0.0".into(), "OpenAPI 4.0.0 cannot be read"),
        ("name: notes".into(), "no `openapi` field"),
        ("<!DOCTYPE html><title>Swagger UI</title>".into(), "a web page"),
        (b"openapi: 3.0.0\ninfo: \xd1\xea".into(), "not UTF-8"),
        ("{\"openapi\": \"3.0.0\"".into(), "not valid JSON"),
        ("openapi: 3.0.0\npaths: {}\npaths: {}".into(), "line 3"),
        (format!("{{\"a\": {}", "[".repeat(100_000)).into(), "recursion limit"),
        (format!("a: {}", "[".repeat(100_000)).into(), "past a limit"),
        (format!("{{\"a\": [{}0]}}", "0,".repeat(3_000_000)).into(), "too large"),
        (doubling("x", 40).into(), "past a limit"),
        (doubling(&"x".repeat(1_000_000), 10).into(), "past a limit"),
    ] {
        let file = save(&gateway, content);
        assert_contains(
            gateway.cli_error(&["sources", "add-openapi", "api", &file, "--preview"]).await,
            cause,
        );
    }
}

#[tokio::test]
async fn each_skipped_operation_has_its_reason_and_no_reference_is_fetched() {
    let (gateway, server) = (Gateway::start().await, Stub::agreeable().await);
    let local = gateway.scratch().join("pet.json");
    std::fs::write(&local, "{}").unwrap();
    let body = |media_type: &str, schema| json!({"post": {"requestBody": {"content": {media_type: {"schema": schema}}}}});
    let referring = |target: String| body("application/json", json!({"properties": {"a": {"$ref": target}}}));
    let parameter = |parameter| json!({"get": {"parameters": [parameter]}});
    let cases = [
        ("/url", referring(format!("{}/pet.json", server.url)), "outside the document"),
        ("/file", referring(format!("file://{}", local.display())), "outside the document"),
        ("/beside", referring("pet.json".into()), "outside the document"),
        ("/missing", referring("#/components/schemas/Pet".into()), "does not have"),
        ("/circle", parameter(json!({"$ref": "#/paths/~1circle/get/parameters/0"})), "in a circle"),
        ("/old", parameter(json!({"name": "a", "in": "formData"})), "OpenAPI 3 does not have"),
        (
            "/style",
            parameter(json!({"name": "a", "in": "query", "style": "matrix"})),
            "not defined for its place",
        ),
        ("/header", parameter(json!({"name": "a\r\nb", "in": "header"})), "name of a header"),
        ("/mixed", body("multipart/mixed", json!({})), "cannot be sent"),
        ("/trace", json!({"trace": {}}), "credentials"),
        ("/../admin", json!({"get": {}}), "stay below the base URL"),
        ("/%2E%2e/admin", json!({"get": {}}), "stay below the base URL"),
        ("@host/a", json!({"get": {}}), "must start with /"),
        ("/item", json!({"$ref": format!("{}/item.json", server.url)}), "outside the document"),
    ];
    let mut document = document(cases.iter().map(|(path, item, _)| (*path, item.clone())).collect());
    document["paths"]["/fine"] =
        json!({"get": {"responses": {"200": {"$ref": format!("{}/reply.json", server.url)}}}});
    let shown = preview(&gateway, &save(&gateway, document.to_string()), &[]).await;
    assert_eq!(column(&shown["operations"], "id"), ["GET /fine"]);
    for (path, _, reason) in cases {
        let mut skipped = shown["skipped"].as_array().unwrap().iter();
        let found =
            skipped.find(|row| row["operation"].as_str().unwrap().split(' ').next_back() == Some(path));
        assert_contains(&found.expect(path)["reason"], reason);
    }
    assert_eq!(server.connections(), 0);
}

#[tokio::test]
async fn missing_and_clashing_ids_give_names_that_do_not_depend_on_order() {
    let gateway = Gateway::start().await;
    let ids = [
        json!(null),
        json!("listPets"),
        json!("list-pets"),
        json!("listPets"),
        json!("Список"),
        json!("a".repeat(200)),
    ];
    let mut paths: Vec<_> = ids
        .iter()
        .enumerate()
        .map(|(n, id)| (format!("/pets/{n}"), json!({"get": {"operationId": id}})))
        .collect();
    let mut orders = Vec::new();
    for _ in 0..2 {
        let file = save(&gateway, document(paths.iter().cloned().collect()).to_string());
        let rows = preview(&gateway, &file, &[]).await["operations"].take();
        let names = column(&rows, "name")
            .into_iter()
            .map(String::from)
            .zip(column(&rows, "id").into_iter().map(String::from));
        orders.push(names.collect::<std::collections::BTreeMap<_, _>>());
        paths.reverse();
    }
    assert_eq!((orders[0].len(), &orders[0]), (ids.len(), &orders[1]));
    assert_eq!([&orders[0]["api_get_pets_0"], &orders[0]["api_spisok"]], ["GET /pets/0", "GET /pets/4"]);
}

#[tokio::test]
async fn a_small_document_cannot_unfold_into_a_huge_operation() {
    let gateway = Gateway::start().await;
    // 32 spellings of one pointer.
    let spelt = |n: u32| -> String {
        let each = |(at, letter): (usize, u8)| match (n >> at) & 1 {
            0 => char::from(letter).to_string(),
            _ => format!("%{letter:x}"),
        };
        "x-big".bytes().enumerate().map(each).collect()
    };
    let parts: Vec<_> = (0..32).map(|n| json!({"$ref": format!("#/{}", spelt(n))})).collect();
    let large = "x".repeat(1 << 20);
    let mut document = document(json!({
        "/a": {"post": {"requestBody": {"content": {"application/json": {"schema": {"allOf": parts}}}}}},
        "/fine": {"get": {}},
    }));
    document["x-big"] = json!({"const": large});
    let shown = preview(&gateway, &save(&gateway, document.to_string()), &[]).await;
    assert_eq!(column(&shown["operations"], "id"), ["GET /fine"]);
    assert_contains(&shown["skipped"][0]["reason"], "larger than 16 MB");

    document["servers"] = json!([{"url": "/{a}".repeat(100), "variables": {"a": {"default": large}}}]);
    let file = save(&gateway, document.to_string());
    let refusal = gateway.cli_error(&["sources", "add-openapi", "api", &file, "--preview"]).await;
    assert_contains(refusal, "address is longer than");
}
