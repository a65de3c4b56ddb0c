//! `image_generate` and `edit_image`.

use aihummer_egress::Request;
use aihummer_model::{Fact, Layout};
use aihummer_runtime::{
    Availability, CallContext, Explanation, Setup, StoredFile, ToolError, ToolSpec, TypedTool, new_id,
};
use async_trait::async_trait;
use http::{HeaderValue, Method, header};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{painter, service};
use crate::web;

const MAX_PROMPT_CHARS: usize = 32_000;
const MAX_PICTURES: u64 = 10;
const MAX_INPUTS: usize = 16;
const MAX_INPUT_BYTES: usize = 50_000_000;
const MAX_MASK_BYTES: usize = 4_000_000;

pub struct Generate;
pub struct Edit;

#[derive(Deserialize, JsonSchema)]
pub struct Wish {
    /// What the picture should show.
    prompt: String,
    /// How many pictures, 1 to 10. 1 by default.
    n: Option<u64>,
    /// WIDTHxHEIGHT, such as 1024x1024, 1536x1024 or 1024x1536, or auto. Which ones work depends on the model.
    size: Option<String>,
    /// low, medium, high or auto for most models.
    quality: Option<String>,
    /// transparent needs the format png or webp.
    background: Option<Background>,
    /// The file format. Only some models take it.
    format: Option<Format>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Change {
    /// The id of a PNG, JPEG or WebP file that a tool returned to you.
    image: String,
    /// The ids of up to 15 further pictures to draw from.
    more_images: Option<Vec<String>>,
    /// The id of a PNG of the image's size, whose fully transparent pixels mark the area to change.
    mask: Option<String>,
    #[serde(flatten)]
    wish: Wish,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Background {
    Transparent,
    Opaque,
    Auto,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    Png,
    #[serde(alias = "jpg")]
    Jpeg,
    Webp,
}

/// A picture to send, with the name of its form field.
struct Input {
    field: &'static str,
    kind: &'static str,
    file: StoredFile,
}

fn spec(name: &str, title: &str, description: &str, description_ru: &'static str) -> ToolSpec {
    ToolSpec {
        name: name.into(),
        title: title.into(),
        group: service::TOOL_GROUP,
        description: description.into(),
        description_ru,
        settings: painter::settings(),
        can_write: false,
        open_world: false,
        time_limit: service::TOOL_TIME_LIMIT,
    }
}

#[async_trait]
impl TypedTool for Generate {
    type Arguments = Wish;

    fn spec(&self) -> ToolSpec {
        spec(
            "image_generate",
            "Draw a picture",
            "Draw a picture from a description. You get a file (files, if n is over 1): its link is for a person, \
             and its id for other tools, such as edit_image or mail.",
            "Рисует картинку по описанию и возвращает её как файл.",
        )
    }

    fn availability(&self, setup: &Setup) -> Availability {
        painter::availability(setup)
    }

    fn validate(&self, wish: &Wish) -> Result<(), ToolError> {
        wish.validate()
    }

    async fn explain(&self, wish: &Wish, context: &CallContext) -> Result<Explanation, ToolError> {
        painter::service(context.setup()).explain(format!("Draw: {}", web::excerpt(&wish.prompt, 120)))
    }

    async fn run(&self, wish: Wish, context: &CallContext) -> Result<Value, ToolError> {
        let service = painter::service(context.setup());
        let request = service.model.json_request("images/generations", &wish.fields(service.model.name()));
        painter::draw(&service, request, wish.count(), context).await
    }

    async fn check(&self, setup: &Setup) -> Result<String, String> {
        painter::check(setup).await
    }
}

#[async_trait]
impl TypedTool for Edit {
    type Arguments = Change;

    fn spec(&self) -> ToolSpec {
        spec(
            "edit_image",
            "Edit a picture",
            "Change a picture as the prompt describes, or combine several. The original stays, and you get a new \
             file (files, if n is over 1).",
            "Изменяет картинку по описанию или объединяет несколько. Исходный файл остаётся, результат — новый файл.",
        )
    }

    fn availability(&self, setup: &Setup) -> Availability {
        painter::availability(setup)
    }

    fn validate(&self, change: &Change) -> Result<(), ToolError> {
        if change.more_images.as_ref().is_some_and(|ids| ids.len() >= MAX_INPUTS) {
            return Err(ToolError::invalid(format!("more_images can have at most {} ids.", MAX_INPUTS - 1)));
        }
        change.wish.validate()
    }

    async fn explain(&self, change: &Change, context: &CallContext) -> Result<Explanation, ToolError> {
        let sentence = format!("Edit a picture: {}", web::excerpt(&change.wish.prompt, 120));
        let mut explanation = painter::service(context.setup()).explain(sentence)?;
        for Input { field, file, .. } in change.inputs(context).await? {
            let role = if field == "mask" { "Mask" } else { "Picture" };
            explanation.context.push(Fact { layout: Layout::Image, ..file.fact(role) });
        }
        Ok(explanation)
    }

    async fn run(&self, change: Change, context: &CallContext) -> Result<Value, ToolError> {
        let service = painter::service(context.setup());
        let (fields, inputs) = (change.wish.fields(service.model.name()), change.inputs(context).await?);
        let request = service.model.request(Method::POST, "images/edits");
        let request = request.map(|request| with_form(request, &fields, inputs));
        painter::draw(&service, request, change.wish.count(), context).await
    }

    async fn check(&self, setup: &Setup) -> Result<String, String> {
        painter::check(setup).await
    }
}

impl Wish {
    fn validate(&self) -> Result<(), ToolError> {
        service::require_text("prompt", &self.prompt, MAX_PROMPT_CHARS)?;
        if self.n.is_some_and(|n| !(1..=MAX_PICTURES).contains(&n)) {
            return Err(ToolError::invalid(format!("n must be from 1 to {MAX_PICTURES}.")));
        }
        let is_side = |side: &str| side.parse::<u16>().is_ok_and(|side| side > 0);
        let is_size = |size: &str| {
            size == "auto" || size.split_once('x').is_some_and(|(a, b)| is_side(a) && is_side(b))
        };
        if self.size().is_some_and(|size| !is_size(&size)) {
            return Err(ToolError::invalid("size must be WIDTHxHEIGHT, such as 1024x1024, or auto."));
        }
        if self.background == Some(Background::Transparent) && self.format == Some(Format::Jpeg) {
            return Err(ToolError::invalid("A transparent background needs the format png or webp."));
        }
        Ok(())
    }

    fn count(&self) -> usize {
        self.n.unwrap_or(1) as usize
    }

    fn size(&self) -> Option<String> {
        let size = self.size.as_ref()?.to_lowercase().replace('×', "x").replace(' ', "");
        Some(size).filter(|size| !size.is_empty())
    }

    /// Only what was asked for, and never `response_format`: services refuse the fields that they do not know.
    fn fields(&self, model: &str) -> Value {
        web::without_nulls(json!({
            "model": model,
            "prompt": self.prompt,
            "n": self.n,
            "size": self.size(),
            "quality": self.quality.as_deref().map(str::trim).filter(|quality| !quality.is_empty()),
            "background": self.background,
            "output_format": self.format,
        }))
    }
}

impl Change {
    async fn inputs(&self, context: &CallContext) -> Result<Vec<Input>, ToolError> {
        let more = self.more_images.as_deref().unwrap_or_default();
        let field = if more.is_empty() { "image" } else { "image[]" };
        let mut inputs = Vec::new();
        for id in std::iter::once(&self.image).chain(more) {
            inputs.push(Input::load(field, id, context).await?);
            if inputs.iter().map(|input| input.file.bytes.len()).sum::<usize>() >= MAX_INPUT_BYTES {
                return Err(ToolError::invalid("The pictures must have less than 50 MB in all."));
            }
        }
        if let Some(id) = self.mask.as_deref().filter(|id| !id.trim().is_empty()) {
            let mask = Input::load("mask", id, context).await?;
            let size = mask.png_size().filter(|_| mask.file.bytes.len() < MAX_MASK_BYTES);
            let (width, height) =
                size.ok_or_else(|| ToolError::invalid("mask must be a PNG of less than 4 MB."))?;
            if let Some((across, down)) = inputs[0].png_size().filter(|size| *size != (width, height)) {
                let message =
                    format!("mask is {width}x{height}, and must have the image's size, {across}x{down}.");
                return Err(ToolError::invalid(message));
            }
            inputs.push(mask);
        }
        Ok(inputs)
    }
}

impl Input {
    async fn load(field: &'static str, id: &str, context: &CallContext) -> Result<Self, ToolError> {
        let file = context.file(id.trim()).await?;
        let kind = painter::kind_of(&file.bytes).ok_or_else(|| {
            ToolError::invalid(format!("The file {:?} is not a PNG, JPEG or WebP picture.", file.name))
        })?;
        Ok(Self { field, kind, file })
    }

    fn png_size(&self) -> Option<(u32, u32)> {
        let side = |at: usize| Some(u32::from_be_bytes(*self.file.bytes.get(at..)?.first_chunk()?));
        side(16).zip(side(20)).filter(|_| self.kind == "png")
    }
}

/// As multipart/form-data. The boundary is random and the file names are ours, so no text can end its part.
fn with_form(mut request: Request, fields: &Value, inputs: Vec<Input>) -> Request {
    let boundary = new_id();
    let start = |name: &str| format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"");
    let mut body = Vec::new();
    for (name, value) in fields.as_object().into_iter().flatten() {
        let value = value.as_str().map_or_else(|| value.to_string(), String::from);
        body.extend(format!("{}\r\n\r\n{value}\r\n", start(name)).into_bytes());
    }
    for (number, Input { field, kind, file }) in inputs.into_iter().enumerate() {
        let head =
            format!("{}; filename=\"{number}.{kind}\"\r\nContent-Type: image/{kind}\r\n\r\n", start(field));
        for piece in [head.as_bytes(), &file.bytes, b"\r\n"] {
            body.extend_from_slice(piece);
        }
    }
    body.extend(format!("--{boundary}--\r\n").into_bytes());
    let media_type = HeaderValue::try_from(format!("multipart/form-data; boundary={boundary}"));
    request.headers.extend(media_type.ok().map(|value| (header::CONTENT_TYPE, value)));
    Request { body: body.into(), ..request }
}
