//! Search by meaning, with a stand-in for the model.

use super::*;

const CAR: &str = "what car does she drive";

/// Has a dimension for each of three topics, and lists its vectors backwards.
async fn embedder() -> Stub {
    let embed = async |Json(request): Json<Value>| {
        if request["input"].to_string().contains("overlong") {
            return Err(StatusCode::PAYLOAD_TOO_LARGE);
        }
        let topics = [["car", "škoda"], ["pet", "kitten"], ["meal", "soup"]];
        let texts =
            request["input"].as_array().unwrap().iter().map(|text| text.as_str().unwrap().to_lowercase());
        let data = texts.enumerate().rev().map(|(index, text)| {
            let mut embedding =
                topics.map(|words| f32::from(words.iter().any(|word| text.contains(word)))).to_vec();
            embedding.push(0.1);
            json!({"index": index, "embedding": embedding})
        });
        Ok(Json(json!({"data": data.collect::<Vec<_>>()})))
    };
    let router = Router::new().route("/v1/embeddings", post(embed));
    let router = router.route("/short/embeddings", post(Json(json!({"data": []}))));
    Stub::start(router.fallback((StatusCode::UNAUTHORIZED, "Incorrect key: sk-a1"))).await
}

/// The hits, once every passage has its vector.
async fn by_meaning(agent: &Agent, tool: &str, field: &str) -> Vec<String> {
    let is_whole = async || {
        let reply = agent.call(tool, json!({"query": CAR})).await;
        (!reply.result()["note"].to_string().contains("keyword only")).then_some(())
    };
    eventually("the passages are embedded", is_whole).await;
    found(agent, tool, CAR, field).await
}

#[tokio::test]
async fn docs_knowledge_and_memory_are_found_by_meaning_and_embedded_once() {
    let (model, mut gateway) = (embedder().await, Gateway::start().await);
    let (agent, other) = (gateway.agent("a").await, gateway.agent("other").await);
    for fact in ["Anna has a kitten", "Anna owns a Škoda", "Anna likes soup"] {
        store(&agent, fact).await;
    }
    add(&gateway, &[("wiki/fleet.md", "Škoda Octavia".as_bytes()), ("wiki/canteen.md", b"Soup at noon")])
        .await;
    gateway.set("AIHUMMER_DOCS_DIR", gateway.scratch().join("wiki").to_str().unwrap()).await;
    gateway.set("AIHUMMER_LLM_GATEWAY_URL", &format!("{}/v1/", model.url)).await;
    gateway.set("AIHUMMER_OPENAI_API_KEY", "sk-a1b2c3d4e5").await;
    assert_eq!((recall(&agent, CAR).await.len(), model.connections()), (0, 0));

    gateway.set("AIHUMMER_EMBEDDINGS_MODEL", "small").await;
    for _ in 0..2 {
        assert_eq!(by_meaning(&agent, "memory_search", "text").await, ["Anna owns a Škoda"]);
        assert_eq!(by_meaning(&agent, "search_knowledge", "document").await, ["wiki/fleet.md"]);
        assert_eq!(by_meaning(&agent, "docs_search", "snippet").await, ["Škoda Octavia"]);
        assert_eq!(recall(&other, CAR).await.len(), 0);
        gateway.kill().await;
        gateway.restart().await;
    }
    let requests = model.received();
    assert_eq!(requests.iter().filter(|request| request.body.contains("kitten")).count(), 1);
    assert_eq!(requests[0].headers["authorization"], "Bearer sk-a1b2c3d4e5");

    for damage in ["UPDATE vectors SET vector = substr(vector, 1, 3)", "DELETE FROM vectors"] {
        gateway.kill().await;
        gateway.sql(damage).await;
        gateway.restart().await;
        assert_eq!(by_meaning(&agent, "memory_search", "text").await, ["Anna owns a Škoda"], "{damage}");
        assert_eq!(by_meaning(&agent, "search_knowledge", "document").await, ["wiki/fleet.md"]);
    }

    gateway.cli(&["knowledge", "remove", "wiki/fleet.md"]).await;
    assert!(!by_meaning(&agent, "search_knowledge", "document").await.contains(&"wiki/fleet.md".into()));
    let vectors =
        async || gateway.sql("SELECT digest FROM vectors WHERE collection LIKE 'documents%'").await.len();
    eventually("its vector is deleted", async || (vectors().await == 1).then_some(())).await;
}

#[tokio::test]
async fn when_the_endpoint_fails_search_goes_on_by_keyword_and_says_so() {
    let model = embedder().await;
    let environment = [("AIHUMMER_EMBEDDINGS_MODEL", "small"), ("AIHUMMER_OPENAI_API_KEY", "sk-a1b2c3d4e5")];
    let gateway = Gateway::start_with(&environment).await;
    let agent = gateway.agent("a").await;
    store(&agent, "Approvals go to Anna").await;
    for (path, cause) in [
        ("", "AIHUMMER_LLM_GATEWAY_URL is not set"),
        ("/wrong", "it answered 401"),
        ("/short", "not in OpenAI's format"),
    ] {
        if !path.is_empty() {
            gateway.set("AIHUMMER_EMBEDDINGS_URL", &format!("{}{path}", model.url)).await;
        }
        for tool in ["memory_search", "docs_search"] {
            let reply = agent.call(tool, json!({"query": "approvals"})).await;
            assert!(
                reply.result()["hits"][0].is_object() && !reply.body.to_string().contains("sk-a1"),
                "{reply:?}"
            );
            assert_contains(&reply.result()["note"], "Searched by keyword only");
            assert_contains(&reply.result()["note"], cause);
        }
    }
    // That key belongs to another endpoint.
    assert!(model.received().iter().all(|request| !request.headers.contains_key("authorization")));
}

#[tokio::test]
async fn a_passage_that_the_model_refuses_holds_up_no_other_and_vectors_go_with_the_last_document() {
    let (gateway, model) = (Gateway::start().await, embedder().await);
    gateway.set("AIHUMMER_EMBEDDINGS_URL", &format!("{}/v1", model.url)).await;
    gateway.set("AIHUMMER_EMBEDDINGS_MODEL", "e").await;
    add(&gateway, &[("f.md", "# A\nAn overlong one.\n# B\nAnna owns a Škoda.".as_bytes())]).await;
    let agent = gateway.agent("a").await;
    let is_found = async || {
        found(&agent, "search_knowledge", CAR, "text").await.into_iter().find(|text| text.contains("Škoda"))
    };
    eventually("the other passage is found by meaning", is_found).await;
    gateway.cli(&["knowledge", "remove", "f.md"]).await;
    assert_eq!(gateway.sql("SELECT digest FROM vectors").await, [""; 0]);
}
