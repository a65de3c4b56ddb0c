//! The image service: its settings, and turning its answer into stored pictures.

use aihummer_egress::{Request, Who};
use aihummer_library::models::{LLM_KEY, LLM_URL, Model, ModelError};
use aihummer_runtime::{Availability, CallContext, Kind, Setting, Setup, ToolError, did_you_mean};
use base64::{Engine, prelude::BASE64_STANDARD};
use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::service::{self, PLAIN, Service};
use crate::web;

const MAX_ANSWER_BYTES: usize = 100 << 20;
const MAX_LIST_BYTES: usize = 10 << 20;

static MODEL: Setting = Setting {
    key: "AIHUMMER_IMAGE_MODEL",
    title: "Image model",
    help: "Naming one turns image_generate and edit_image on. It is sent their prompts and pictures.",
    help_ru: "Если модель указана, включаются image_generate и edit_image. Ей отправляются их запросы и картинки.",
    ..PLAIN
};

static URL: Setting = Setting {
    key: "AIHUMMER_IMAGE_URL",
    title: "Image service",
    help: "The base URL for images, if it is not AIHUMMER_LLM_GATEWAY_URL.",
    help_ru: "Базовый URL для изображений, если он отличается от AIHUMMER_LLM_GATEWAY_URL.",
    kind: Kind::Url(&["http", "https"]),
    ..PLAIN
};

static KEY: Setting = Setting {
    key: "AIHUMMER_IMAGE_API_KEY",
    title: "Key of the image service",
    help: "Sent to AIHUMMER_IMAGE_URL, and nowhere else.",
    help_ru: "Отправляется только на AIHUMMER_IMAGE_URL.",
    secret: true,
    ..PLAIN
};

#[derive(Deserialize)]
struct Answer {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    b64_json: Option<String>,
    url: Option<String>,
    revised_prompt: Option<String>,
}

enum Picture {
    Bytes(Vec<u8>),
    Link(String),
}

pub fn settings() -> Vec<&'static Setting> {
    vec![&MODEL, &URL, &KEY, &LLM_URL, &LLM_KEY, &service::TIMEOUT]
}

pub fn service(setup: &Setup) -> Service<'_> {
    let model = match (setup.settings.text(&URL), setup.settings.text(&LLM_URL)) {
        ("", shared) if !shared.is_empty() => Model::at(setup, &MODEL, &LLM_URL, &LLM_KEY),
        _ => Model::at(setup, &MODEL, &URL, &KEY),
    };
    Service { kind: "image", model, setup }
}

pub fn availability(setup: &Setup) -> Availability {
    match setup.settings.text(&MODEL) {
        "" => Availability::missing(
            "No image model is named.",
            "Name one in AIHUMMER_IMAGE_MODEL.",
            Some(&MODEL),
        ),
        _ => service(setup).availability(),
    }
}

/// It draws nothing, as every picture costs money.
pub async fn check(setup: &Setup) -> Result<String, String> {
    let service = service(setup);
    let listed = service.send(service.model.request(Method::GET, "models"), MAX_LIST_BYTES).await;
    let listed = listed.map_err(|error| format!("Its models could not be listed. {error}"))?;
    let listed: Value = serde_json::from_slice(&listed).unwrap_or_default();
    let models = listed["data"].as_array().ok_or("The image service does not answer in OpenAI's format.")?;
    // Gemini lists `models/NAME` and takes either spelling.
    let names =
        models.iter().filter_map(|model| model["id"].as_str()).map(|id| id.trim_start_matches("models/"));
    match service.model.name().trim_start_matches("models/") {
        name if names.clone().any(|listed| listed == name) => {
            Ok(format!("The image service answers, and lists {name}."))
        }
        name => {
            Err(format!("The image service answers, but does not list {name}.{}", did_you_mean(name, names)))
        }
    }
}

/// One picture is the result's `file`; several are its `files`.
pub async fn draw(
    service: &Service<'_>,
    request: Result<Request, ModelError>,
    wanted: usize,
    context: &CallContext,
) -> Result<Value, ToolError> {
    let answer = service.send(request, MAX_ANSWER_BYTES).await?;
    let read = tokio::task::spawn_blocking(move || read_answer(&answer, wanted)).await.ok().flatten();
    let (pictures, revised_prompt) =
        read.ok_or_else(|| service.failed("bad_response", "answered with no picture"))?;
    let mut files = Vec::new();
    let mut failure = None;
    for (index, picture) in pictures.into_iter().enumerate() {
        let name = if wanted == 1 { "image".into() } else { format!("image-{}", index + 1) };
        match keep(picture, &name, service, context).await {
            Ok(file) => files.push(file),
            Err(error) => failure = Some(error),
        }
    }
    // Those that came are paid for, so one that did not takes no other with it.
    let why = match failure {
        Some(error) if files.is_empty() => return Err(error),
        failure => failure.map(|error| error.to_string()),
    };
    let shortfall =
        (files.len() < wanted).then(|| format!("Only {} of the {wanted} pictures came.", files.len()));
    Ok(web::without_nulls(json!({
        "file": files.first().filter(|_| wanted == 1),
        "files": (wanted > 1).then_some(&files),
        "revised_prompt": revised_prompt.map(|prompt| web::excerpt(&prompt, context.max_chars() / 2)),
        "note": web::join_notes([shortfall, why]),
    })))
}

fn read_answer(answer: &[u8], wanted: usize) -> Option<(Vec<Picture>, Option<String>)> {
    let Answer { mut data } = serde_json::from_slice(answer).ok()?;
    let revised_prompt = data.first_mut()?.revised_prompt.take();
    let picture = |item: Item| {
        let source = item.b64_json.filter(|encoded| !encoded.is_empty()).or(item.url)?;
        if source.starts_with("http://") || source.starts_with("https://") {
            return Some(Picture::Link(source));
        }
        // Some services give a data: URL, in either field.
        let encoded = source.split_once(',').map_or(source.as_str(), |(_, encoded)| encoded);
        BASE64_STANDARD.decode(encoded.trim()).ok().map(Picture::Bytes)
    };
    let pictures: Vec<_> = data.into_iter().filter_map(picture).take(wanted).collect();
    (!pictures.is_empty()).then_some((pictures, revised_prompt))
}

async fn keep(
    picture: Picture,
    name: &str,
    service: &Service<'_>,
    context: &CallContext,
) -> Result<Value, ToolError> {
    let bytes = match picture {
        Picture::Bytes(bytes) => bytes,
        Picture::Link(link) => download(&link, service, context).await?,
    };
    let kind = kind_of(&bytes).ok_or_else(|| {
        service.failed("bad_response", "gave something other than a PNG, JPEG or WebP picture")
    })?;
    Ok(json!(context.store_file(&format!("{name}.{kind}"), &format!("image/{kind}"), bytes).await?))
}

/// The admin did not choose this address, so it is judged as the model's and gets no key.
async fn download(link: &str, service: &Service<'_>, context: &CallContext) -> Result<Vec<u8>, ToolError> {
    let url = link.parse().map_err(|_| service.failed("bad_response", "gave a link that is not a URL"))?;
    // With one byte more than a file may have, a cut picture is refused by the store.
    let request = Request { max_bytes: context.max_file_bytes() + 1, ..Request::get(url) };
    match context.egress().send(request, Who::Model).await {
        Ok(response) if response.status.is_success() => Ok(response.body),
        Ok(response) => {
            Err(service.failed("bad_response", &format!("gave a link that answers {}", response.status)))
        }
        Err(error) => {
            let why =
                format!("gave a link that was not followed: {}", error.to_string().trim_end_matches('.'));
            Err(service
                .failed(if error.refusal().is_some() { "egress_refused" } else { "unreachable" }, &why))
        }
    }
}

/// The subtype of `image/`, by the bytes: answers carry no media type, and a stored one may be wrong.
pub fn kind_of(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("png"),
        [0xff, 0xd8, 0xff, ..] => Some("jpeg"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("webp"),
        _ => None,
    }
}
