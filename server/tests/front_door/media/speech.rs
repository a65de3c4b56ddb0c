use std::process::Stdio;

use axum::{Json, routing::post};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use super::*;
use crate::harness::{http, run};

async fn sidecar() -> (Child, String) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../end2end/support/speech_sidecar.py");
    let mut process =
        Command::new("python3").arg(script).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let url = BufReader::new(process.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    (process, url)
}

/// The number of frames that the header states, as Python's own reader sees it.
async fn frames_of(gateway: &Gateway, wav: &[u8]) -> usize {
    let path = gateway.scratch().join("speech.wav");
    std::fs::write(&path, wav).unwrap();
    let mut python = Command::new("python3");
    python.args(["-c", "import sys, wave; print(wave.open(sys.argv[1]).getnframes())"]).arg(path);
    run(python.stdin(Stdio::piped()).stdout(Stdio::piped()), "").await.stdout.trim().parse().unwrap()
}

#[tokio::test]
async fn espeak_speaks_a_short_text_and_a_long_one_as_a_single_recording() {
    let ((_process, url), gateway) = tokio::join!(sidecar(), Gateway::start());
    let (agent, admin) = (gateway.agent("speaker").await, Person::admin(&gateway).await);
    assert!(!agent.tool_names().await.contains(&"tts".into()));
    gateway.set("AIHUMMER_TTS_URL", &url).await;
    let report = admin.check("tts").await;
    for part in ["model is required", "AIHUMMER_TTS_MODEL", "AIHUMMER_TTS_VOICE is empty"] {
        assert_contains(&report["Err"], part);
    }
    configure(
        &gateway,
        &[("AIHUMMER_TTS_MODEL", "espeak"), ("AIHUMMER_TTS_VOICE", "en"), ("AIHUMMER_AIRGAPPED", "on")],
    )
    .await;
    assert_contains(&admin.check("tts").await["Ok"], "bytes of wav");

    let result = agent.mcp_call("tts", json!({"text": "Ваш заказ отправлен.", "voice": "ru"})).await;
    let wav = download(&result["structuredContent"]["file"]).await;
    assert_eq!(media_of(&result), [("audio", "audio/wav", wav.clone())]);
    assert!(wav.len() > 20_000);
    assert_eq!(frames_of(&gateway, &wav).await, (wav.len() - 44) / 2);

    let paragraphs = ["Your order has shipped. ".repeat(100), "It will come on Monday. ".repeat(100)];
    let mut expected = Vec::new();
    for paragraph in &paragraphs {
        let request = json!({"model": "m", "voice": "en", "response_format": "wav", "speed": 2.5, "input": paragraph.trim()});
        let direct = http().post(format!("{url}/audio/speech")).json(&request).send().await.unwrap();
        expected.extend_from_slice(&direct.bytes().await.unwrap()[44..]);
    }
    let long = json!({"text": paragraphs.join("\n\n"), "speed": 2.5});
    let wav = download(&agent.call("tts", long.clone()).await.result()["file"]).await;
    assert!(wav[44..] == expected, "the samples are those of the two paragraphs, in order");
    assert_eq!(frames_of(&gateway, &wav).await, expected.len() / 2);

    for (arguments, expected) in [
        (json!({"text": " "}), "1 to 100000 characters"),
        (json!({"text": "a".repeat(100_001)}), "1 to 100000 characters"),
        (json!({"text": "Hi", "speed": 5}), "from 0.25 to 4"),
        (json!({"text": "Hi", "format": "midi"}), "expected one of `wav`"),
        (json!({"text": long["text"], "format": "opus"}), "needs the format wav or mp3"),
    ] {
        agent.call("tts", arguments).await.assert_error(422, "refused", expected);
    }
    agent.call("tts", json!({"text": "Hi", "voice": "zz9"})).await.assert_error(
        502,
        "failed",
        "Unknown voice zz9",
    );
    gateway.set("AIHUMMER_FILE_MAX_MB", "1").await;
    agent.call("tts", long).await.assert_error(
        502,
        "failed",
        "over 1 MB (AIHUMMER_FILE_MAX_MB). Ask for the format mp3",
    );
}

/// MPEG-2 layer III at 24 kHz and 32 kbit/s, in mono.
fn mp3_frame(content: &[u8]) -> Vec<u8> {
    let mut frame = [b"\xff\xf3\x44\xc0", &[0; 9][..], content].concat();
    frame.resize(96, 0);
    frame
}

#[tokio::test]
async fn mp3_parts_are_joined_without_the_tags_and_lengths_of_each() {
    let speak = async |Json(request): Json<Value>| {
        let start = &request["input"].as_str().unwrap().as_bytes()[..3];
        [&b"ID3\x04\0\0\0\0\0\x02ab"[..], &mp3_frame(b"Xing"), &mp3_frame(start), b"TAG", &[b' '; 125]]
            .concat()
    };
    let service = Stub::start(Router::new().route("/v1/audio/speech", post(speak))).await;
    let gateway = Gateway::start_with(&[
        ("AIHUMMER_TTS_FORMAT", "mp3"),
        ("AIHUMMER_OPENAI_API_KEY", "of-another-service"),
    ])
    .await;
    gateway.set("AIHUMMER_TTS_URL", &format!("{}/v1/audio/speech", service.url)).await;
    let agent = gateway.agent("speaker").await;

    let text = ["one ", "two ", "six ", "ten "].map(|word| word.repeat(900) + "end. ").concat();
    let reply = agent.call("tts", json!({"text": text, "instructions": "calmly"})).await;
    let file = &reply.result()["file"];
    assert_eq!((&file["name"], &file["media_type"]), (&json!("speech.mp3"), &json!("audio/mpeg")));
    assert_eq!(download(file).await, [b"one", b"two", b"six", b"ten"].map(|start| mp3_frame(start)).concat());
    for request in service.received() {
        let mut body: Value = serde_json::from_str(&request.body).unwrap();
        assert!(body["input"].take().as_str().unwrap().ends_with("end."));
        assert_eq!(body, json!({"input": null, "response_format": "mp3", "instructions": "calmly"}));
        assert!(!request.headers.contains_key("authorization"));
    }
    let other = agent.call("tts", json!({"text": "Hello", "format": "flac"})).await;
    assert_eq!(other.result()["note"], "The service gave mp3, not flac.");
}
