//! Services that refuse, are slow or answer nonsense.

use axum::{Json, http::StatusCode};

use super::*;

#[tokio::test]
async fn a_failing_service_is_asked_once_and_its_failure_says_what_to_do_without_the_key() {
    // The text or the prompt is the status and the body to answer with.
    let obey = async |Json(request): Json<Value>| {
        let order = request["input"].as_str().or(request["prompt"].as_str()).unwrap().to_owned();
        let Some((status, body)) = order.split_once(' ') else { return std::future::pending().await };
        (
            status.parse::<StatusCode>().unwrap(),
            [("retry-after", "7"), ("location", "/elsewhere")],
            body.to_owned(),
        )
    };
    let service = Stub::start(Router::new().fallback(obey)).await;
    let keys = ["AIHUMMER_TTS_API_KEY", "AIHUMMER_IMAGE_API_KEY"].map(|key| (key, studio::KEY));
    let gateway = Gateway::start_with(&keys).await;
    let settings = [
        ("AIHUMMER_TTS_URL", &*service.url),
        ("AIHUMMER_IMAGE_URL", &service.url),
        ("AIHUMMER_IMAGE_MODEL", "m"),
    ];
    configure(&gateway, &settings).await;
    let agent = gateway.agent("asker").await;
    let both_fail = async |order: &str, code: &str, expected: &str| {
        let before = service.received().len();
        for (tool, argument) in [("tts", "text"), ("image_generate", "prompt")] {
            let reply = agent.call(tool, json!({argument: order})).await;
            reply.assert_error(502, "failed", expected);
            assert_eq!(reply.body["error"]["code"], code, "{}", reply.body);
            assert!(!reply.body.to_string().contains("sk-stu"), "{}", reply.body);
        }
        assert!(service.received().len() <= before + 2, "{order}");
    };
    for (order, code, expected) in [
        (r#"401 {"error": {"message": "Incorrect: sk-stu***789"}}"#, "service_key_refused", "_API_KEY"),
        (r#"400 [{"error": {"message": "API key sk-stu*** is not valid"}}]"#, "service_rejected", "400"),
        (r#"400 [{"error": {"code": 400, "message": "Too rude"}}]"#, "service_rejected", "(Too rude)"),
        (r#"404 {"error": {"message": "Unknown model m"}}"#, "service_error", "(Unknown model m). An admin"),
        (r#"429 {"error": {"type": "requests"}}"#, "service_rate_limited", "Try again in 7 s"),
        (r#"429 {"error": {"type": "insufficient_quota"}}"#, "service_out_of_quota", "will not help"),
        ("503 <html>Down", "service_error", "503"),
        ("307 Moved", "service_error", "_URL"),
        ("200 <html>Welcome", "bad_response", "answered with"),
        (r#"200 {"created": 1}"#, "bad_response", "answered with"),
        (r#"200 {"data": [{"b64_json": "PGh0bWw+"}]}"#, "bad_response", "something other than"),
        ("200 RIFF....WAVEdata", "bad_response", "answered with"),
    ] {
        both_fail(order, code, expected).await;
    }
    gateway.set("AIHUMMER_MEDIA_TIMEOUT", "1s").await;
    both_fail("silence", "timeout", "no complete answer came in 1 s").await;
    assert!(!gateway.log().contains(studio::KEY));
}
