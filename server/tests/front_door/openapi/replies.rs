use axum::{
    Json, Router,
    body::Body,
    http::StatusCode,
    routing::{any, get},
};
use serde_json::{Value, json};

use super::{Imported, document};
use crate::harness::{Stub, assert_contains};

#[tokio::test]
async fn replies_keep_their_meaning_and_fit() {
    const JSON: (&str, &str) = ("content-type", "application/json");
    const EXACT: &str = r#"{"id": "12345678901234567890123", "sum": 1234567890123456.789012}"#;
    let rows: Value = (0..9000).collect();
    let long = Json(rows.clone());
    let headers = [JSON, ("set-cookie", "session=1"), ("x-quota", "9"), ("x-noise", "1")];
    let broken =
        async || Body::from_stream(futures::stream::iter([Err::<String, _>(std::io::Error::other("lost"))]));
    let router = Router::new()
        .route(
            "/v1/gone",
            get((
                StatusCode::NOT_FOUND,
                headers,
                r#"{"id": "12345678901234567890123", "n": 9007199254740993}"#,
            )),
        )
        .route("/v1/exact", get(([JSON], EXACT)))
        .route("/v1/long", any(long))
        .route("/v1/broken", any(broken));
    let both = json!({"get": {}, "post": {}});
    let described = json!({"200": {"headers": {"X-Quota": {}, "Set-Cookie": {}}, "content": {"text/csv": {}, "application/json": {}}}});
    let paths = json!({"/gone": {"get": {"responses": described}}, "/exact": {"get": {}}, "/long": both, "/broken": both});
    let api = Imported::gated(&document(paths), Stub::start(router).await, &[]).await;
    api.gateway.set("AIHUMMER_APPROVAL_TOOLS", "none").await;

    let expected = json!({"status": 404, "headers": {"content-type": "application/json", "x-quota": "9"},
        "body": {"id": "12345678901234567890123", "n": 9007199254740993_u64}});
    assert_eq!(api.call("get_gone", json!({})).await.result(), &expected);
    assert_eq!(api.server.received()[0].headers["accept"], "application/json");
    assert_eq!(api.call("get_exact", json!({})).await.result()["body"], EXACT);

    let (mut text, mut offset) = (String::new(), json!(0));
    while !offset.is_null() {
        let part = api.call("get_long", json!({"reply_offset": offset})).await.result().clone();
        text += part["body"].as_str().unwrap();
        offset = part["next_offset"].clone();
    }
    assert_eq!(text, rows.to_string());
    let written = api.call("post_long", json!({})).await.result().clone();
    assert_eq!((&written["next_offset"], &written["file"]["size"]), (&Value::Null, &json!(text.len())));
    assert_contains(&written["note"], "cut short");

    api.call("get_broken", json!({})).await.assert_error(502, "failed", "The request to api failed");
    api.call("post_broken", json!({})).await.assert_error(502, "interrupted", "may have taken effect");
    let posts = api.server.received().into_iter().filter(|it| it.method == "POST" && it.path == "/v1/broken");
    assert_eq!(posts.count(), 1);
}
