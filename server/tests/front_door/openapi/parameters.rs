use serde_json::{Map, Value, json};

use super::{Imported, document, names_in};

/// The table of style examples in OpenAPI 3.2, for a string, an array and an object.
const STYLES: [(&str, &str, bool, [&str; 3]); 16] = [
    ("path", "simple", false, ["blue", "blue,black", "R,100,G,200"]),
    ("path", "simple", true, ["blue", "blue,black", "R=100,G=200"]),
    ("path", "label", false, [".blue", ".blue,black", ".R,100,G,200"]),
    ("path", "label", true, [".blue", ".blue.black", ".R=100.G=200"]),
    ("path", "matrix", false, [";color=blue", ";color=blue,black", ";color=R,100,G,200"]),
    ("path", "matrix", true, [";color=blue", ";color=blue;color=black", ";R=100;G=200"]),
    ("query", "form", false, ["color=blue", "color=blue,black", "color=R,100,G,200"]),
    ("query", "form", true, ["color=blue", "color=blue&color=black", "R=100&G=200"]),
    ("query", "spaceDelimited", false, ["color=blue", "color=blue%20black", "color=R%20100%20G%20200"]),
    ("query", "pipeDelimited", false, ["color=blue", "color=blue%7Cblack", "color=R%7C100%7CG%7C200"]),
    (
        "query",
        "deepObject",
        true,
        ["color=blue", "color%5B0%5D=blue&color%5B1%5D=black", "color%5BR%5D=100&color%5BG%5D=200"],
    ),
    ("header", "simple", false, ["blue", "blue,black", "R,100,G,200"]),
    ("header", "simple", true, ["blue", "blue,black", "R=100,G=200"]),
    ("cookie", "form", false, ["color=blue", "color=blue,black", "color=R,100,G,200"]),
    ("cookie", "form", true, ["color=blue", "color=blue; color=black", "R=100; G=200"]),
    ("cookie", "cookie", true, ["color=blue", "color=blue; color=black", "R=100; G=200"]),
];

fn get(name: &str, parameters: Value) -> Value {
    json!({"get": {"operationId": name, "parameters": parameters}})
}

#[tokio::test]
async fn every_style_is_written_as_the_specification_shows() {
    let paths = STYLES.iter().enumerate().map(|(n, (place, style, explode, _))| {
        let parameter =
            json!([{"name": "color", "in": place, "style": style, "explode": explode, "schema": {}}]);
        (
            format!("/{n}/{}", if *place == "path" { "{color}" } else { "" }),
            get(&format!("case_{n}"), parameter),
        )
    });
    let api = Imported::new(&document(paths.collect::<Map<_, _>>().into())).await;
    for (n, (place, style, _, expected)) in STYLES.into_iter().enumerate() {
        let values = [json!("blue"), json!(["blue", "black"]), json!({"R": 100, "G": 200})];
        for (value, expected) in values.into_iter().zip(expected) {
            let header = if place == "cookie" { "cookie" } else { "color" };
            let (path, header, _) = api.sent(&format!("case_{n}"), json!({"color": value}), header).await;
            let in_url = path.strip_prefix(&format!("/v1/{n}/")).unwrap().trim_start_matches('?');
            assert_eq!([in_url, &header].concat(), expected, "{place} {style}");
        }
    }
}

#[tokio::test]
async fn parameters_come_from_paths_references_and_templates() {
    let mut document = document(json!({
        "/shops/{id}/files/{name}.json": {
            "parameters": [{"$ref": "#/components/parameters/id"}, {"name": "limit", "in": "query", "required": true}],
            "get": {"operationId": "read", "parameters": [
                {"name": "limit", "in": "query", "schema": {"type": "integer", "maximum": 50}},
                {"name": "id", "in": "query"},
                {"name": "page[size]", "in": "query", "allowReserved": true},
                {"name": "where", "in": "query", "content": {"application/json": {"schema": {"type": "object"}}}},
                {"name": "X-Trace", "in": "header"},
                {"name": "Host", "in": "header"},
                {"name": "X-HTTP-Method-Override", "in": "header"},
            ]},
        },
        "/modern": {
            "query": {"operationId": "ask", "parameters": [{"name": "q", "in": "querystring",
                "content": {"application/x-www-form-urlencoded": {"schema": {"type": "object"}}}}]},
            "additionalOperations": {"COPY": {}},
        },
    }));
    document["openapi"] = "3.2.0".into();
    document["components"] =
        json!({"parameters": {"id": {"name": "id", "in": "path", "schema": {"type": "integer"}}}});
    let api = Imported::new(&document).await;
    let schema = api.schema("read").await;
    assert_eq!(
        names_in(&schema),
        ["id", "name", "limit", "query_id", "page_size", "where", "X_Trace", "reply_offset"]
    );
    assert_eq!(schema["required"], json!(["id", "name"]));

    let arguments = json!({"id": 7.0, "name": "ё ?#", "limit": null, "query_id": "a&b=c", "page_size": "a/b&c",
        "where": {"a": 1}, "X_Trace": "t"});
    let (path, trace, _) = api.sent("read", arguments, "x-trace").await;
    let query = "id=a%26b%3Dc&page%5Bsize%5D=a/b%26c&where=%7B%22a%22%3A1%7D";
    assert_eq!((path, trace), (format!("/v1/shops/7/files/%D1%91%20%3F%23.json?{query}"), "t".into()));
    api.assert_refused(
        "read",
        json!({"id": 1, "name": "a", "limit": 51}),
        "limit is greater than the maximum of 50",
    )
    .await;
    api.assert_refused("read", json!({"id": 1, "name": "a", "limt": 5}), "Did you mean limit?").await;

    assert_eq!(
        api.sent("ask", json!({"q": {"a": [1, 2], "b": "c d"}}), "x").await.0,
        "/v1/modern?a=1&a=2&b=c%20d"
    );
    api.sent("copy_modern", json!({}), "x").await;
    let methods: Vec<_> = api.server.received().iter().map(|request| request.method.to_string()).collect();
    assert_eq!(methods, ["GET", "QUERY", "COPY"]);
}

#[tokio::test]
async fn no_argument_leaves_its_place() {
    let api = Imported::new(&document(json!({
        "/users/{id}/card": get("card", json!([])),
        "/labelled/{id}": get("label", json!([{"name": "id", "in": "path", "style": "label"}])),
        "/pair/{a}{b}": get("pair", json!([])),
        "/files/{id}": get("file", json!([{"name": "id", "in": "path", "x-multi-segment": true}])),
        "/rest": get("rest", json!([
            {"name": "note", "in": "header"},
            {"name": "raw", "in": "cookie", "style": "cookie"},
            {"name": "plain", "in": "cookie"},
            {"name": "filter", "in": "query", "schema": {"type": "object"}},
        ])),
    })))
    .await;
    for id in ["..", ".", "", "../admin", "a/b", "a\\b", "%2e%2e", "a%2Fb", "..;x", ".. "] {
        api.assert_refused("card", json!({"id": id}), "id ").await;
    }
    for id in ["../admin", "a/../../admin", "/admin", "a//b", "a/.", "a\\..\\b", "a/%2e%2e/b"] {
        api.assert_refused("file", json!({"id": id}), "id cannot hold").await;
    }
    api.assert_refused("label", json!({"id": "."}), "id cannot hold").await;
    api.assert_refused("pair", json!({"a": ".", "b": "."}), "cannot hold").await;
    api.assert_refused("card", json!({"id": "a".repeat(20_000)}), "a URL of more than").await;
    api.assert_refused("rest", json!({"note": "a\r\nX-Admin: 1"}), "line break").await;
    api.assert_refused("rest", json!({"raw": "a; admin=1"}), "semicolon").await;
    api.assert_refused("rest", json!({"filter": {"_method": "DELETE"}}), "_method").await;

    assert_eq!(api.sent("file", json!({"id": "src/..a/b.rs"}), "x").await.0, "/v1/files/src%2F..a%2Fb.rs");
    assert_eq!(api.sent("rest", json!({"plain": "a; admin=1"}), "cookie").await.1, "plain=a%3B%20admin%3D1");
}

#[tokio::test]
async fn a_field_stands_in_for_no_other_part_of_the_request() {
    let parameters = json!([
        {"name": "limit", "in": "query", "schema": {"type": "integer", "maximum": 50}},
        {"name": "filter", "in": "query", "schema": {"type": "object"}},
        {"name": "jar", "in": "cookie", "style": "cookie", "schema": {"type": "object"}},
    ]);
    let api = Imported::new(&document(json!({"/api?action=list": get("list", parameters)}))).await;
    for name in ["action", "ACTION", "limit"] {
        api.assert_refused("list", json!({"filter": {name: "delete"}}), "set in another place").await;
    }
    for jar in [json!({"key ": "forged"}), json!({"a": "ё"})] {
        api.assert_refused("list", json!({"jar": jar}), "jar cannot hold").await;
    }
    let arguments = json!({"limit": 5, "filter": {"filter": 1}, "jar": {"a": "b c"}});
    let (path, cookie, _) = api.sent("list", arguments, "cookie").await;
    assert_eq!([path, cookie], ["/v1/api?action=list&limit=5&filter=1", "a=b c"]);
}
