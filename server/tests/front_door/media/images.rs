use axum::{Json, routing::get};

use super::{studio::png, *};
use crate::harness::Agent;

async fn painter(studio: &Stub) -> (Gateway, Agent) {
    let url = format!("{}/v1/", studio.url);
    let gateway =
        Gateway::start_with(&[("AIHUMMER_LLM_GATEWAY_URL", &url), ("AIHUMMER_OPENAI_API_KEY", studio::KEY)])
            .await;
    let agent = gateway.agent("painter").await;
    assert!(!agent.tool_names().await.iter().any(|name| name.contains("image")), "no model is built in");
    gateway.set("AIHUMMER_IMAGE_MODEL", "painter-2").await;
    (gateway, agent)
}

async fn draw(agent: &Agent, arguments: Value) -> Value {
    agent.call("image_generate", arguments).await.result()["file"].clone()
}

#[tokio::test]
async fn pictures_are_drawn_as_asked_and_travel_as_files_and_as_mcp_content() {
    let studio = studio::start().await;
    let (gateway, agent) = painter(&studio).await;
    let result = agent.mcp_call("image_generate", json!({"prompt": "Кот"})).await;
    let expected = png("1024x1024", "Кот\0".as_bytes());
    assert_eq!(download(&result["structuredContent"]["file"]).await, expected);
    assert_eq!(media_of(&result), [("image", "image/png", expected)]);

    let arguments =
        json!({"prompt": "a", "n": 2, "size": "1536 × 1024", "quality": "low", "background": "transparent"});
    let result = agent.mcp_call("image_generate", arguments).await;
    assert_eq!(result["structuredContent"]["files"][1]["name"], "image-2.png");
    assert_eq!(
        media_of(&result),
        [b"a\0", b"a\x01"].map(|content| ("image", "image/png", png("1536x1024", content)))
    );
    assert_eq!(draw(&agent, json!({"prompt": "a", "format": "jpg"})).await["media_type"], "image/jpeg");

    for (arguments, expected) in [
        (json!({"prompt": ""}), "1 to 32000 characters"),
        (json!({"prompt": "a", "n": 11}), "from 1 to 10"),
        (json!({"prompt": "a", "size": "big"}), "WIDTHxHEIGHT"),
        (json!({"prompt": "a", "background": "transparent", "format": "jpeg"}), "png or webp"),
    ] {
        agent.call("image_generate", arguments).await.assert_error(422, "refused", expected);
    }
    assert_eq!(studio.received().len(), 3);
    agent.call("image_generate", json!({"prompt": "a", "size": "7x7"})).await.assert_error(
        502,
        "failed",
        "Invalid size",
    );

    let admin = Person::admin(&gateway).await;
    assert_contains(&admin.check("image_generate").await["Ok"], "lists painter-2");
    gateway.set("AIHUMMER_IMAGE_MODEL", "painter-1").await;
    assert_contains(&admin.check("edit_image").await["Err"], "Did you mean painter-2?");
    assert!(
        studio.received()[4..].iter().all(|request| request.path == "/v1/models"),
        "a check draws nothing"
    );
}

#[tokio::test]
async fn an_agent_edits_its_own_pictures_and_no_others() {
    let studio = studio::start().await;
    let (gateway, agent) = painter(&studio).await;
    let cat = draw(&agent, json!({"prompt": "cat"})).await;
    let hat = draw(&agent, json!({"prompt": "hat", "format": "jpeg"})).await;
    let mask = draw(&agent, json!({"prompt": "hole"})).await;
    let wide = draw(&agent, json!({"prompt": "hole", "size": "1536x1024"})).await;
    let [cat_bytes, hat_bytes, mask_bytes] =
        [download(&cat).await, download(&hat).await, download(&mask).await];

    let prompt = "Синий\r\n--\r\nContent-Disposition: form-data; name=\"model\"";
    let edited = agent.call("edit_image", json!({"image": cat["id"], "prompt": prompt, "n": 1})).await;
    let expected = [prompt.as_bytes(), b"\0image", &cat_bytes].concat();
    assert_eq!(download(&edited.result()["file"]).await, png("1024x1024", &expected));

    gateway.set("AIHUMMER_APPROVAL_TOOLS", "edit_image").await;
    let arguments =
        json!({"image": cat["id"], "more_images": [hat["id"]], "mask": mask["id"], "prompt": "p"});
    let id = agent.ask("edit_image", arguments).await;
    let shown = Person::admin(&gateway)
        .await
        .page(&format!("approvals/{id}/files/{}", hat["id"].as_str().unwrap()))
        .await;
    assert_eq!(shown, hat_bytes);
    gateway.cli(&["approvals", "approve", &id]).await;
    let expected = [&b"p\0image[]"[..], &cat_bytes, b"image[]", &hat_bytes, b"mask", &mask_bytes].concat();
    assert_eq!(download(&agent.outcome(&id).await.result()["file"]).await, png("1024x1024", &expected));

    let (stranger, sent) = (gateway.agent("stranger").await, studio.received().len());
    for (caller, arguments, expected) in [
        (&stranger, json!({"image": cat["id"], "prompt": "p"}), "You have no file"),
        (&agent, json!({"image": cat["id"], "prompt": "p", "mask": hat["id"]}), "mask must be a PNG"),
        (
            &agent,
            json!({"image": cat["id"], "prompt": "p", "mask": wide["id"]}),
            "the image's size, 1024x1024",
        ),
        (
            &agent,
            json!({"image": cat["id"], "prompt": "p", "more_images": vec![&hat["id"]; 16]}),
            "at most 15",
        ),
        (&agent, json!({"image": cat["id"]}), "prompt"),
    ] {
        caller.call("edit_image", arguments).await.assert_error(422, "refused", expected);
    }
    assert_eq!(studio.received().len(), sent);
}

#[tokio::test]
async fn a_link_in_the_answer_is_judged_as_the_models_and_gets_no_key() {
    let picture = png("1x1", b"linked");
    let store =
        Stub::start(Router::new().route("/a", get(picture.clone())).route("/page", get("<html>"))).await;
    let data = json!([
        {"url": format!("{}/a", store.url), "revised_prompt": "A grey cat"},
        {"url": format!("{}/page", store.url)},
        {"url": format!("data:image/png;base64,{}", BASE64_STANDARD.encode(&picture))},
    ]);
    let studio = Stub::start(Router::new().fallback(Json(json!({"created": 1, "data": data})))).await;
    let (gateway, agent) = painter(&studio).await;
    // A service of its own is not sent the other one's key.
    gateway.set("AIHUMMER_IMAGE_URL", &studio.url).await;
    agent.call("image_generate", json!({"prompt": "cat"})).await.assert_error(
        502,
        "failed",
        "AIHUMMER_EGRESS_ALLOW",
    );
    assert_eq!((store.connections(), studio.received()[0].headers.get("authorization")), (0, None));

    configure(
        &gateway,
        &[("AIHUMMER_EGRESS_ALLOW", &store.address), ("AIHUMMER_IMAGE_API_KEY", studio::KEY)],
    )
    .await;
    let reply = agent.call("image_generate", json!({"prompt": "cat", "n": 3})).await;
    let result = reply.result();
    assert_eq!([download(&result["files"][0]).await, download(&result["files"][1]).await], [&picture[..]; 2]);
    assert_eq!(result["revised_prompt"], "A grey cat");
    assert_contains(&result["note"], "Only 2 of the 3 pictures came. The image service gave something other");
    assert!(store.received().iter().all(|request| !request.headers.contains_key("authorization")));
}
