use axum::{Router, routing::get};
use serde_json::{Value, json};

use super::{Imported, document, names_in};
use crate::harness::{Stub, assert_contains};

fn post(name: &str, media_type: &str, media: Value) -> Value {
    json!({"post": {"operationId": name, "requestBody": {"required": true, "content": {media_type: media}}}})
}

#[tokio::test]
async fn json_is_checked_against_the_original_schema() {
    let reference = |name: &str| json!({"$ref": format!("#/components/schemas/{name}")});
    let mut document = document(
        json!({"/pets": post("add", "application/merge-patch+json", json!({"schema": reference("Pet")}))}),
    );
    document["openapi"] = "3.0.3".into();
    document["components"] = json!({"schemas": {
        "Pet": {"allOf": [reference("Base"), {"required": ["name"], "properties": {
            "name": {"type": "string", "required": true},
            "owner": {"type": "string", "enum": ["Ann"], "nullable": true},
            "kilos": {"type": "number", "minimum": 0, "exclusiveMinimum": true},
            "children": {"type": "array", "items": reference("Pet")},
            "food": {"oneOf": [{"required": ["fish"]}, {"required": ["meat"]}]},
        }}]},
        "Base": {"required": ["id"], "properties": {"id": {"type": "integer", "readOnly": true}}},
    }});
    let api = Imported::new(&document).await;
    assert_eq!(
        names_in(&api.schema("add").await["properties"]["body"]),
        ["name", "owner", "kilos", "children", "food"]
    );

    let pet =
        json!({"name": "Tom", "owner": null, "children": [{"name": "Kit", "children": [{"name": "Wee"}]}]});
    let (_, media_type, body) = api.sent("add", json!({"body": pet}), "content-type").await;
    assert_eq!((media_type.as_str(), body), ("application/merge-patch+json", pet.to_string()));
    for (body, reason) in [
        (Value::Null, "body is missing"),
        (json!({"name": "Tom", "kilos": 0}), "body.kilos is less than or equal to the minimum of 0"),
        (
            json!({"name": "Tom", "children": [{"name": "Kit", "children": [{}]}]}),
            "body.children[0].children[0].name is missing",
        ),
        (json!({"name": "Tom", "food": {}}), "body.food.fish is missing, or body.food.meat is missing"),
        (json!({"name": "Tom", "food": {"fish": 1, "meat": 1}}), "fits several of its forms"),
    ] {
        api.assert_refused("add", json!({"body": body}), reason).await;
    }
}

#[tokio::test]
async fn forms_and_text_are_encoded() {
    let encoding = json!({"ids": {"style": "form", "explode": false}, "meta": {"style": "deepObject"}});
    let api = Imported::new(&document(json!({
        "/form": post("form", "application/x-www-form-urlencoded", json!({"schema": {}, "encoding": encoding})),
        "/xml": post("xml", "application/xml", json!({"schema": {"type": "object"}})),
    })))
    .await;
    let fields = json!({"a": "1+1&b", "tags": ["x", "y"], "ids": [1, 2], "meta": {"k": {"l": true}}, "at": {"x": 1}, "no": null});
    let (_, media_type, body) = api.sent("form", json!({"body": fields}), "content-type").await;
    assert_eq!(media_type, "application/x-www-form-urlencoded");
    assert_eq!(body, "a=1%2B1%26b&tags=x&tags=y&ids=1,2&meta%5Bk%5D%5Bl%5D=true&at=%7B%22x%22%3A1%7D");
    let (_, media_type, body) = api.sent("xml", json!({"body": "<a>ё</a>"}), "content-type").await;
    assert_eq!([media_type, body], ["application/xml", "<a>ё</a>"]);
}

#[tokio::test]
async fn files_travel_by_id_and_the_approver_sees_them() {
    let scan = json!({"schema": {"properties": {"scan": {"type": "string", "format": "binary"}, "about": {"type": "object"}}}});
    let document = document(json!({
        "/scan.png": {"get": {"operationId": "scan"}},
        "/raw": post("raw", "image/*", json!({})),
        "/parts": post("parts", "multipart/form-data", scan),
    }));
    let picture = get(async || ([("content-type", "image/png")], b"PNG\0".as_slice()));
    let server = Stub::start(Router::new().route("/v1/scan.png", picture).fallback("ok")).await;
    let api = Imported::gated(&document, server, &[]).await;
    let file = api.call("scan", json!({})).await.result()["file"].clone();
    assert_eq!([&file["name"], &file["media_type"]], ["scan.png", "image/png"]);

    let id = api.agent.ask("api_raw", json!({"body": file["id"]})).await;
    let shown = api.gateway.cli(&["approvals", "show", &id]).await;
    assert_contains(&shown, &format!("Send POST to {}/v1/raw", api.server.url));
    assert_contains(&shown, "body: scan.png (4 bytes)");
    assert_eq!(api.server.received().len(), 1);
    api.gateway.cli(&["approvals", "approve", &id]).await;
    api.agent.outcome(&id).await.result();
    let raw = api.server.received().pop().unwrap();
    assert_eq!((raw.headers["content-type"].to_str().unwrap(), raw.body.as_str()), ("image/png", "PNG\0"));

    let stranger = api.gateway.agent("stranger").await;
    stranger.call("api_raw", json!({"body": file["id"]})).await.assert_error(
        422,
        "refused",
        "You have no file",
    );

    api.gateway.set("AIHUMMER_APPROVAL_TOOLS", "none").await;
    let fields = json!({"scan": file["id"], "about": {"a": 1}, "x\"\r\ny": ["1", 2]});
    let (_, media_type, body) = api.sent("parts", json!({"body": fields}), "content-type").await;
    let expected = "--B\nContent-Disposition: form-data; name=\"scan\"; filename=\"scan.png\"\nContent-Type: image/png\n\nPNG\0\n\
        --B\nContent-Disposition: form-data; name=\"about\"\nContent-Type: application/json\n\n{\"a\":1}\n\
        --B\nContent-Disposition: form-data; name=\"x%22%0D%0Ay\"\n\n1\n\
        --B\nContent-Disposition: form-data; name=\"x%22%0D%0Ay\"\n\n2\n--B--\n";
    let boundary = media_type.strip_prefix("multipart/form-data; boundary=").unwrap();
    assert_eq!(body.replace(boundary, "B"), expected.replace('\n', "\r\n"));
}

#[tokio::test]
async fn a_required_value_that_may_be_null_is_not_cleared_by_leaving_it_out() {
    let content = json!({"application/json": {"schema": {"type": ["string", "null"]}}});
    let put = json!({"operationId": "assign", "requestBody": {"required": true, "content": content}});
    let api = Imported::new(&document(json!({"/assignee": {"put": put}}))).await;
    api.assert_refused("assign", json!({}), "body is missing").await;
    assert_eq!(api.sent("assign", json!({"body": null}), "content-type").await.2, "null");
}
