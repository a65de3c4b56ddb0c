//! A stand-in for an image service, which refuses whatever the contract does not allow.

use axum::{
    Json,
    body::{Body, Bytes},
    http::{HeaderMap, StatusCode},
    routing::{get, post},
};

use super::*;

pub const KEY: &str = "sk-studio-0123456789";

type Answer = Result<Json<Value>, (StatusCode, Json<Value>)>;

/// Only a PNG's start, which has its size, and then what it "shows".
pub fn png(size: &str, content: &[u8]) -> Vec<u8> {
    let sides = size.split('x').flat_map(|side| side.parse::<u32>().unwrap().to_be_bytes());
    [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", &sides.collect::<Vec<_>>()[..], content].concat()
}

pub async fn start() -> Stub {
    let generate = async |headers: HeaderMap, Json(fields): Json<Value>| draw(&headers, &fields, &[]);
    let models = Json(json!({"data": [{"id": "painter-2"}]}));
    let router = Router::new()
        .route("/v1/models", get(models))
        .route("/v1/images/generations", post(generate))
        .route("/v1/images/edits", post(edit));
    Stub::start(router).await
}

fn require(holds: bool, message: &str) -> Result<(), (StatusCode, Json<Value>)> {
    let error =
        json!({"error": {"message": message, "type": "invalid_request_error", "param": null, "code": null}});
    holds.then_some(()).ok_or((StatusCode::BAD_REQUEST, Json(error)))
}

/// Each picture shows the prompt, its own number and the inputs.
fn draw(headers: &HeaderMap, fields: &Value, inputs: &[u8]) -> Answer {
    require(headers["authorization"] == format!("Bearer {KEY}"), "Not allowed")?;
    for (name, value) in fields.as_object().unwrap() {
        let text = value.as_str().unwrap_or_default();
        let is_valid = match name.as_str() {
            "model" => text == "painter-2",
            "prompt" => (1..=32_000).contains(&text.chars().count()),
            "n" => value.as_u64().is_some_and(|n| (1..=10).contains(&n)),
            "size" => ["1024x1024", "1536x1024", "1024x1536"].contains(&text),
            "quality" => ["low", "medium", "high", "auto"].contains(&text),
            "background" => ["transparent", "opaque", "auto"].contains(&text),
            "output_format" => ["png", "jpeg", "webp"].contains(&text),
            _ => false,
        };
        require(is_valid, &format!("Invalid {name}: {value}"))?;
    }
    require(fields["model"].is_string() && fields["prompt"].is_string(), "model and prompt are required")?;
    let picture = |number: u64| {
        let content = [fields["prompt"].as_str().unwrap().as_bytes(), &[number as u8], inputs].concat();
        let bytes = match fields["output_format"].as_str() {
            Some("jpeg") => [b"\xff\xd8\xff\xe0", &content[..]].concat(),
            _ => png(fields["size"].as_str().unwrap_or("1024x1024"), &content),
        };
        json!({"b64_json": BASE64_STANDARD.encode(bytes)})
    };
    let data: Vec<_> = (0..fields["n"].as_u64().unwrap_or(1)).map(picture).collect();
    Ok(Json(json!({"created": 1, "data": data})))
}

async fn edit(headers: HeaderMap, body: Bytes) -> Answer {
    let boundary = multer::parse_boundary(headers["content-type"].to_str().unwrap()).unwrap();
    let mut form = multer::Multipart::new(Body::from(body).into_data_stream(), boundary);
    let (mut fields, mut inputs, mut files) = (json!({}), Vec::new(), Vec::new());
    while let Some(part) = form.next_field().await.unwrap() {
        let name = part.name().unwrap().to_owned();
        if !["image", "image[]", "mask"].contains(&name.as_str()) {
            let text = part.text().await.unwrap();
            fields[&name] = if name == "n" { text.parse::<u64>().unwrap().into() } else { text.into() };
            continue;
        }
        let media_type = part.content_type().filter(|_| part.file_name().is_some()).map(ToString::to_string);
        let bytes = part.bytes().await.unwrap();
        let truth = if bytes.starts_with(b"\x89PNG") { "image/png" } else { "image/jpeg" };
        require(media_type.as_deref() == Some(truth), "A file needs a name and its true type")?;
        inputs.extend([name.as_bytes(), &bytes].concat());
        files.push(name);
    }
    files.retain(|name| name != "mask");
    require(
        files == ["image"] || !files.is_empty() && files.iter().all(|name| name == "image[]"),
        "Invalid images",
    )?;
    draw(&headers, &fields, &inputs)
}
