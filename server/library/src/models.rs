//! OpenAI-compatible endpoints: models that write, embed, speak and draw.

use std::time::Duration;

use aihummer_egress::{HttpFailure, Request, Response, Who};
use aihummer_runtime::{Kind, Setting, Setup};
use http::{HeaderValue, Method, header};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

const GROUP: &str = "Models";
const MAX_JSON_BYTES: usize = 10 << 20;

pub static LLM_URL: Setting = Setting {
    key: "AIHUMMER_LLM_GATEWAY_URL",
    title: "Model endpoint",
    group: GROUP,
    help: "The base URL of an OpenAI-compatible API, with its version, such as http://localhost:11434/v1.",
    help_ru: "Базовый URL OpenAI-совместимого API вместе с версией, например http://localhost:11434/v1.",
    kind: Kind::Url(&["http", "https"]),
    default: "",
    stored_only: false,
    secret: false,
};

pub static LLM_MODEL: Setting = Setting {
    key: "AIHUMMER_LLM_MODEL",
    title: "Model that writes",
    group: GROUP,
    help: "The chat model that plans and writes for deep_research. It is sent the question and the passages found.",
    help_ru: "Модель, которая планирует и пишет для deep_research. Ей отправляются вопрос и найденные фрагменты.",
    kind: Kind::Text,
    default: "",
    stored_only: false,
    secret: false,
};

pub static LLM_KEY: Setting = Setting {
    key: "AIHUMMER_OPENAI_API_KEY",
    title: "Key of the model endpoint",
    group: GROUP,
    help: "Sent to AIHUMMER_LLM_GATEWAY_URL, and nowhere else.",
    help_ru: "Отправляется только на AIHUMMER_LLM_GATEWAY_URL.",
    kind: Kind::Text,
    default: "",
    stored_only: false,
    secret: true,
};

pub static EMBEDDINGS_MODEL: Setting = Setting {
    key: "AIHUMMER_EMBEDDINGS_MODEL",
    title: "Model for search by meaning",
    group: GROUP,
    help: "With an embedding model, docs, knowledge and memory are also searched by meaning. It is sent their \
           text and every query.",
    help_ru: "С моделью эмбеддингов поиск по документации, базе знаний и памяти учитывает и смысл. Ей \
           отправляются их тексты и все запросы.",
    kind: Kind::Text,
    default: "",
    stored_only: false,
    secret: false,
};

pub static EMBEDDINGS_URL: Setting = Setting {
    key: "AIHUMMER_EMBEDDINGS_URL",
    title: "Embeddings endpoint",
    group: GROUP,
    help: "The base URL for embeddings, if it is not AIHUMMER_LLM_GATEWAY_URL.",
    help_ru: "Базовый URL для эмбеддингов, если он отличается от AIHUMMER_LLM_GATEWAY_URL.",
    kind: Kind::Url(&["http", "https"]),
    default: "",
    stored_only: false,
    secret: false,
};

pub static EMBEDDINGS_KEY: Setting = Setting {
    key: "AIHUMMER_EMBEDDINGS_API_KEY",
    title: "Key of the embeddings endpoint",
    group: GROUP,
    help: "Sent to AIHUMMER_EMBEDDINGS_URL, and nowhere else.",
    help_ru: "Отправляется только на AIHUMMER_EMBEDDINGS_URL.",
    kind: Kind::Text,
    default: "",
    stored_only: false,
    secret: true,
};

/// A tool's own settings, and those of search by meaning.
pub fn with_meaning(own: &[&'static Setting]) -> Vec<&'static Setting> {
    [own, &[&EMBEDDINGS_MODEL, &EMBEDDINGS_URL, &EMBEDDINGS_KEY, &LLM_URL, &LLM_KEY]].concat()
}

/// It quotes nothing that the endpoint said, which may repeat a part of the key.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ModelError {
    #[error("{} is not set to a value that can be used", .0.key)]
    Unset(&'static Setting),
    #[error(transparent)]
    Request(HttpFailure),
    #[error("it answered {0}")]
    Status(http::StatusCode, Complaint),
    #[error("its answer is larger than {} MB", .0 >> 20)]
    TooLarge(usize),
    #[error("its answer is empty, or not in OpenAI's format")]
    Malformed,
}

/// What came with an error status.
#[derive(Clone, Debug)]
pub struct Complaint {
    /// The endpoint's own words, kept only if they are about the request and not about the key.
    pub message: Option<String>,
    /// A 429 that no waiting cures.
    pub is_out_of_quota: bool,
    pub retry_after_seconds: Option<u64>,
}

impl Complaint {
    fn of(response: &Response, key: &str) -> Self {
        let body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        // Gemini wraps its error in an array.
        let body = body.get(0).unwrap_or(&body);
        let error = &body["error"];
        let message = [&error["message"], error, &body["detail"]].into_iter().find_map(Value::as_str);
        let message = message.filter(|message| {
            matches!(response.status.as_u16(), 400 | 404 | 413 | 415 | 422)
                && !message.to_lowercase().contains("key")
                && (key.is_empty() || !message.contains(key))
        });
        Self {
            message: message.map(String::from),
            is_out_of_quota: error["type"] == "insufficient_quota",
            retry_after_seconds: response.header("retry-after").and_then(|seconds| seconds.parse().ok()),
        }
    }
}

impl ModelError {
    /// Servers differ in the status that they give a text that is too long.
    pub(crate) fn blames_the_input(&self) -> bool {
        matches!(self, Self::Status(status, _) if matches!(status.as_u16(), 400 | 413 | 422 | 500))
    }
}

#[derive(Clone)]
pub struct Model {
    setup: Setup,
    pub name: &'static Setting,
    pub url: &'static Setting,
    pub key: &'static Setting,
}

impl Model {
    pub fn writer(setup: &Setup) -> Option<Self> {
        Self::new(setup, &LLM_MODEL, &LLM_URL, &LLM_KEY)
    }

    pub fn embedder(setup: &Setup) -> Option<Self> {
        match setup.settings.text(&EMBEDDINGS_URL) {
            "" => Self::new(setup, &EMBEDDINGS_MODEL, &LLM_URL, &LLM_KEY),
            _ => Self::new(setup, &EMBEDDINGS_MODEL, &EMBEDDINGS_URL, &EMBEDDINGS_KEY),
        }
    }

    fn new(
        setup: &Setup,
        name: &'static Setting,
        url: &'static Setting,
        key: &'static Setting,
    ) -> Option<Self> {
        (!setup.settings.text(name).is_empty()).then(|| Self::at(setup, name, url, key))
    }

    /// The one that these settings describe, even if it has no name.
    pub fn at(setup: &Setup, name: &'static Setting, url: &'static Setting, key: &'static Setting) -> Self {
        Self { setup: setup.clone(), name, url, key }
    }

    pub fn name(&self) -> &str {
        self.setup.settings.text(self.name)
    }

    pub async fn write(
        &self,
        instructions: &str,
        text: &str,
        time_limit: Duration,
    ) -> Result<String, ModelError> {
        let messages =
            json!([{"role": "system", "content": instructions}, {"role": "user", "content": text}]);
        let answer: Value = self
            .post("chat/completions", json!({"model": self.name(), "messages": messages}), time_limit)
            .await?;
        let content = answer["choices"][0]["message"]["content"].as_str().unwrap_or_default();
        // Some servers leave a reasoning model's thoughts in.
        let content = content.rsplit("</think>").next().unwrap_or_default().trim();
        Some(content.to_owned()).filter(|content| !content.is_empty()).ok_or(ModelError::Malformed)
    }

    /// A vector of length 1 for each text.
    pub async fn embed(&self, texts: &[&str], time_limit: Duration) -> Result<Vec<Vec<f32>>, ModelError> {
        #[derive(Deserialize)]
        struct Answer {
            data: Vec<Entry>,
        }
        #[derive(Deserialize)]
        struct Entry {
            #[serde(default)]
            index: usize,
            embedding: Vec<f32>,
        }
        let body = json!({"model": self.name(), "input": texts, "encoding_format": "float"});
        let Answer { mut data } = self.post("embeddings", body, time_limit).await?;
        data.sort_by_key(|entry| entry.index);
        let unit = |Entry { embedding, .. }| {
            let length = embedding.iter().map(|value| value * value).sum::<f32>().sqrt();
            length.is_normal().then(|| embedding.iter().map(|value| value / length).collect())
        };
        let vectors: Option<Vec<_>> = data.into_iter().map(unit).collect();
        vectors.filter(|vectors| vectors.len() == texts.len()).ok_or(ModelError::Malformed)
    }

    async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: Value,
        time_limit: Duration,
    ) -> Result<T, ModelError> {
        let request = Request { max_bytes: MAX_JSON_BYTES, time_limit, ..self.json_request(path, &body)? };
        serde_json::from_slice(&self.send(request).await?).map_err(|_| ModelError::Malformed)
    }

    /// The base URL may already end in `path`, as people paste a service's whole address.
    pub fn request(&self, method: Method, path: &str) -> Result<Request, ModelError> {
        let url = self.setup.settings.text(self.url).parse().map_err(|_| ModelError::Unset(self.url))?;
        let mut request = Request::new(method, url);
        let (base, path) = (request.url.path().trim_end_matches('/'), format!("/{path}"));
        request.url.set_path(&format!("{}{path}", base.strip_suffix(&path).unwrap_or(base)));
        Ok(request)
    }

    pub fn json_request(&self, path: &str, body: &Value) -> Result<Request, ModelError> {
        let request = Request { body: body.to_string().into(), ..self.request(Method::POST, path)? };
        Ok(request.header(header::CONTENT_TYPE, "application/json"))
    }

    /// Sends one of its [requests](Self::request) with its key, and gives a success's whole body.
    pub async fn send(&self, mut request: Request) -> Result<Vec<u8>, ModelError> {
        let (key, max_bytes) = (self.setup.settings.text(self.key), request.max_bytes);
        request.max_redirects = 0;
        if !key.is_empty() {
            let credentials = HeaderValue::try_from(format!("Bearer {key}"));
            request
                .headers
                .insert(header::AUTHORIZATION, credentials.map_err(|_| ModelError::Unset(self.key))?);
        }
        match self.setup.egress.send(request, Who::Tool).await {
            Err(error) => Err(ModelError::Request(error.failure)),
            Ok(response) if !response.status.is_success() => {
                Err(ModelError::Status(response.status, Complaint::of(&response, key)))
            }
            Ok(response) if response.is_cut => Err(ModelError::TooLarge(max_bytes)),
            Ok(response) => Ok(response.body),
        }
    }
}
