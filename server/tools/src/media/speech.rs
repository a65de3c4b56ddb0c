//! `tts`: a text as one recording, however long.

use aihummer_library::models::Model;
use aihummer_runtime::{
    Availability, CallContext, Explanation, Kind, Setting, Setup, ToolError, ToolSpec, TypedTool,
};
use async_trait::async_trait;
use futures::StreamExt;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    audio::{self, Format},
    service::{self, PLAIN, Service},
};
use crate::web;

const MAX_CHARS: usize = 100_000;
/// The most that one request may carry.
const PART_CHARS: usize = 4096;
const PARTS_AT_ONCE: usize = 3;
const MAX_CHECK_BYTES: usize = 5 << 20;

static URL: Setting = Setting {
    key: "AIHUMMER_TTS_URL",
    title: "Speech service",
    help: "The base URL of an OpenAI-compatible speech API, with its version, such as http://localhost:8880/v1.",
    help_ru: "Базовый URL OpenAI-совместимого API синтеза речи вместе с версией, например http://localhost:8880/v1.",
    kind: Kind::Url(&["http", "https"]),
    stored_only: true,
    ..PLAIN
};

static MODEL: Setting = Setting {
    key: "AIHUMMER_TTS_MODEL",
    title: "Speech model",
    help: "Its name at that service. Leave it empty only for a service that asks for none.",
    help_ru: "Её имя в этом сервисе. Оставьте пустым, только если сервис его не требует.",
    ..PLAIN
};

static VOICE: Setting = Setting {
    key: "AIHUMMER_TTS_VOICE",
    title: "Default voice",
    help: "For calls that name none. Each service has its own names, and most require one.",
    help_ru: "Для вызовов, где голос не указан. У каждого сервиса свои имена, и большинство требует голос.",
    ..PLAIN
};

static FORMAT: Setting = Setting {
    key: "AIHUMMER_TTS_FORMAT",
    title: "Default audio format",
    help: "Every service gives wav. With mp3, several times more speech fits into one file.",
    help_ru: "Формат wav есть у любого сервиса. В mp3 в один файл помещается в несколько раз больше речи.",
    kind: Kind::Choice(&["wav", "mp3"]),
    default: "wav",
    ..PLAIN
};

static KEY: Setting = Setting {
    key: "AIHUMMER_TTS_API_KEY",
    title: "Key of the speech service",
    help: "Sent to AIHUMMER_TTS_URL, and nowhere else.",
    help_ru: "Отправляется только на AIHUMMER_TTS_URL.",
    secret: true,
    ..PLAIN
};

pub struct Speech;

#[derive(Default, Deserialize, JsonSchema)]
pub struct Arguments {
    /// What to say, as plain text of up to 100,000 characters.
    text: String,
    /// One of the service's voices. Leave it out for the default.
    voice: Option<String>,
    /// A text of over 4,096 characters needs wav or mp3; mp3 is much smaller.
    format: Option<Format>,
    /// From 0.25 to 4. 1 is normal.
    speed: Option<f64>,
    /// How to speak, such as "calmly". Only some models take it.
    instructions: Option<String>,
}

#[async_trait]
impl TypedTool for Speech {
    type Arguments = Arguments;

    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "tts".into(),
            title: "Text to speech".into(),
            group: service::TOOL_GROUP,
            description:
                "Turn a text into speech, and get one audio file. Its link is for a person, and its id \
                          for other tools, such as mail."
                    .into(),
            description_ru: "Озвучивает текст и возвращает один аудиофайл. Длинный текст озвучивается по частям, \
                             которые затем склеиваются.",
            settings: vec![&URL, &MODEL, &VOICE, &FORMAT, &KEY, &service::TIMEOUT],
            can_write: false,
            open_world: false,
            time_limit: service::TOOL_TIME_LIMIT,
        }
    }

    fn availability(&self, setup: &Setup) -> Availability {
        speaker(setup).availability()
    }

    fn validate(&self, arguments: &Arguments) -> Result<(), ToolError> {
        service::require_text("text", &arguments.text, MAX_CHARS)?;
        if arguments.speed.is_some_and(|speed| !(0.25..=4.0).contains(&speed)) {
            return Err(ToolError::invalid("speed must be from 0.25 to 4."));
        }
        if arguments.format.is_some_and(|format| !format.can_be_joined()) && split(&arguments.text).len() > 1
        {
            return Err(ToolError::invalid(format!(
                "A text of over {PART_CHARS} characters needs the format wav or mp3."
            )));
        }
        Ok(())
    }

    async fn explain(&self, arguments: &Arguments, context: &CallContext) -> Result<Explanation, ToolError> {
        speaker(context.setup()).explain(format!("Turn into speech: {}", web::excerpt(&arguments.text, 120)))
    }

    async fn run(&self, arguments: Arguments, context: &CallContext) -> Result<Value, ToolError> {
        let (service, max_bytes) = (speaker(context.setup()), context.max_file_bytes());
        let too_large = || {
            let advice = "Ask for the format mp3, or send the text in several calls.";
            let message = format!(
                "The recording would be over {} MB (AIHUMMER_FILE_MAX_MB). {advice}",
                max_bytes >> 20
            );
            ToolError::failed("too_large", message)
        };
        let requests: Vec<_> =
            split(&arguments.text).into_iter().map(|part| arguments.say(part, &service, max_bytes)).collect();
        let count = requests.len();
        let mut answers = futures::stream::iter(requests).buffered(PARTS_AT_ONCE);
        let mut parts = Vec::new();
        while let Some(answer) = answers.next().await {
            match answer {
                Err(ToolError::Failed { code: "too_large", .. }) => return Err(too_large()),
                answer => parts.push(answer?),
            }
            if parts.iter().map(Vec::len).sum::<usize>() > max_bytes {
                return Err(too_large());
            }
            context.progress(parts.len() as f64, &format!("Spoke part {} of {count}", parts.len()));
        }
        let (format, bytes) = recording(parts, &service)?;
        let file = context.store_file(&format!("speech.{format}"), format.media_type(), bytes).await?;
        let note = arguments
            .format
            .filter(|asked| *asked != format)
            .map(|asked| format!("The service gave {format}, not {asked}."));
        Ok(web::without_nulls(json!({"file": file, "note": note})))
    }

    async fn check(&self, setup: &Setup) -> Result<String, String> {
        let service = speaker(setup);
        let spoken = Arguments::default().say("Test.", &service, MAX_CHECK_BYTES).await;
        match spoken.and_then(|part| recording(vec![part], &service)) {
            Ok((format, bytes)) => {
                Ok(format!("The speech service spoke a word: {} bytes of {format}.", bytes.len()))
            }
            Err(error) => Err(error.to_string()),
        }
    }
}

impl Arguments {
    async fn say(&self, text: &str, service: &Service<'_>, max_bytes: usize) -> Result<Vec<u8>, ToolError> {
        let settings = &service.setup.settings;
        let given = |text: &&str| !text.trim().is_empty();
        let voice = self.voice.as_deref().filter(given).or(Some(settings.text(&VOICE))).filter(given);
        let body = web::without_nulls(json!({
            "model": Some(service.model.name()).filter(given),
            "input": text,
            "voice": voice,
            "response_format": self.format.map_or_else(|| settings.text(&FORMAT).into(), |format| format.to_string()),
            "speed": self.speed,
            "instructions": self.instructions.as_deref().filter(given),
        }));
        service.send(service.model.json_request("audio/speech", &body), max_bytes).await.map_err(|error| {
            match error {
                ToolError::Failed { code: code @ "service_rejected", message } if voice.is_none() => {
                    ToolError::failed(
                        code,
                        format!("{message} No voice was named, and {} is empty.", VOICE.key),
                    )
                }
                error => error,
            }
        })
    }
}

fn speaker(setup: &Setup) -> Service<'_> {
    Service { kind: "speech", model: Model::at(setup, &MODEL, &URL, &KEY), setup }
}

fn recording(parts: Vec<Vec<u8>>, service: &Service) -> Result<(Format, Vec<u8>), ToolError> {
    audio::join(parts).map_err(|what_it_did| service.failed("bad_response", what_it_did))
}

/// Each part ends at the most natural pause in its second half: a paragraph, a sentence, a line, a clause, a word.
fn split(text: &str) -> Vec<&str> {
    const PAUSES: [&[&str]; 5] = [
        &["\n\n", "\n\r\n"],
        &[". ", "! ", "? ", "… ", ".\n", ".\r", "。", "！", "？"],
        &["\n"],
        &["; ", ": ", ", ", "，"],
        &[" ", "\t"],
    ];
    let (mut parts, mut rest) = (Vec::new(), text.trim());
    while let Some((limit, _)) = rest.char_indices().nth(PART_CHARS) {
        let after = |mark: &&str| Some(rest[..limit].rfind(mark)? + mark.len());
        let pause = PAUSES
            .iter()
            .find_map(|marks| marks.iter().filter_map(after).max().filter(|end| *end > limit / 2));
        let (part, later) = rest.split_at(pause.unwrap_or(limit));
        parts.push(part.trim_end());
        rest = later.trim_start();
    }
    parts.push(rest);
    parts
}

#[cfg(test)]
mod tests {
    use proptest::{
        collection::vec,
        prelude::*,
        test_runner::{Config, RngSeed},
    };

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(6), failure_persistence: None, cases: 64, ..Config::default() })]

        #[test]
        fn parts_fit_a_request_and_lose_no_letter(
            runs in vec((prop::sample::select(vec!["a", "я", "語。", " ", "word. ", "\r\n", "😀"]), 1..3000usize), 0..8),
        ) {
            let text = runs.iter().fold("x".to_owned(), |text, (piece, times)| text + &piece.repeat(*times));
            let parts = split(&text);
            prop_assert!(parts.iter().all(|part| (1..=PART_CHARS).contains(&part.chars().count())));
            let letters = |text: &str| text.split_whitespace().collect::<String>();
            prop_assert_eq!(letters(&parts.concat()), letters(&text));
        }
    }
}
