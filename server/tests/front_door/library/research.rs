//! `deep_research`, with stand-ins for SearXNG, a site and the model.

use axum::{extract::Request, response::Html, routing::get};

use super::*;

const QUESTION: &str = "How long is the kettle warranty? Which descaler suits the kettle?";
const WARRANTY: &str = "The kettle warranty is two years long.";
const DESCALER: &str = "Citric descaler suits any kettle.[7]";

struct Study {
    gateway: Gateway,
    agent: Agent,
    /// It is the search service and the site that it finds.
    web: Stub,
}

impl Study {
    async fn start() -> Self {
        let search = async |request: Request| {
            let url = format!("http://{}/care", request.headers()["host"].to_str().unwrap());
            Json(json!({"query": "", "results": [{"title": "Care", "url": url, "content": "On upkeep"}]}))
        };
        let page = Html(format!("<title>Care</title><p>{DESCALER}"));
        let web = Stub::start(Router::new().route("/search", get(search)).route("/care", get(page))).await;
        let gateway =
            Gateway::start_with(&[("SEARXNG_URL", &web.url), ("AIHUMMER_APPROVAL_WAIT", "0")]).await;
        gateway.set("AIHUMMER_EGRESS_ALLOW", &web.address).await;
        add(&gateway, &[("terms.txt", WARRANTY.as_bytes()), ("repairs.txt", b"Repairs are done in Tartu.")])
            .await;
        Self { agent: gateway.agent("a").await, gateway, web }
    }

    async fn research(&self, mut arguments: Value) -> Value {
        arguments.as_object_mut().unwrap().entry("question").or_insert(QUESTION.into());
        self.agent.call("deep_research", arguments).await.result().clone()
    }

    /// A model that gives these answers in turn, and then fails.
    async fn with_model(&self, answers: &[&'static str]) -> Stub {
        let answers = std::sync::Arc::new(std::sync::Mutex::new(Vec::from(answers).into_iter()));
        let chat = move || async move {
            let content = answers.lock().unwrap().next().ok_or(StatusCode::SERVICE_UNAVAILABLE);
            content.map(|content| Json(json!({"choices": [{"message": {"content": content}}]})))
        };
        let model = Stub::start(Router::new().route("/chat/completions", post(chat))).await;
        self.gateway.set("AIHUMMER_LLM_GATEWAY_URL", &model.url).await;
        self.gateway.set("AIHUMMER_LLM_MODEL", "writer").await;
        model
    }
}

fn quotes(result: &Value) -> Vec<&str> {
    result["citations"]
        .as_array()
        .unwrap()
        .iter()
        .map(|citation| citation["quote"].as_str().unwrap())
        .collect()
}

#[tokio::test]
async fn with_no_model_it_gives_a_brief_of_what_it_read_and_follows_up_a_gap() {
    let study = Study::start().await;
    let result = study.research(json!({})).await;
    assert_eq!((&result["kind"], quotes(&result)), (&json!("brief"), vec![WARRANTY, DESCALER]));
    let sources = format!("1. terms.txt\n2. {}/care", study.web.url);
    for part in ["This is a brief", "## Which descaler suits the kettle?", "any kettle.(7) [2]", &sources] {
        assert_contains(result["report"].as_str().unwrap(), part);
    }

    let result = study.research(json!({"question": "kettle warranty in Zanzibar"})).await;
    assert_contains(&result["report"], "Not in these passages: zanzibar.");
    assert!(study.web.received().iter().any(|request| request.path.contains("q=warranty+zanzibar&")));
    assert_contains(
        &study.research(json!({"question": "xylophone quokka"})).await["report"],
        "Nothing was found",
    );
}

#[tokio::test]
async fn a_model_plans_follows_up_and_writes_but_cannot_invent_a_citation() {
    let study = Study::start().await;
    let draft = "Repairs are in Tartu [2], for two years [1, 9]. See `list[5]`.";
    let model =
        study.with_model(&["Queries:\n1. kettle warranty", "- \"Tartu repairs\"", "NONE", draft]).await;
    let result = study.research(json!({"web": false})).await;
    assert_eq!(
        result["report"],
        "Repairs are in Tartu [1], for two years [2][?]. See `list[5]`.\n\n## Sources\n\n1. repairs.txt\n2. terms.txt"
    );
    assert_eq!(
        (&result["kind"], quotes(&result)),
        (&json!("report"), vec!["Repairs are done in Tartu.", WARRANTY])
    );
    assert_contains(&result["note"], "passages that do not exist");
    assert_contains(&model.received()[3].body, WARRANTY);
    assert_eq!(study.web.connections(), 0);

    for (answers, cause) in
        [(&["kettle warranty", "NONE", "Ten years [4]."][..], "cited no passage"), (&[], "answered 503")]
    {
        let _model = study.with_model(answers).await;
        let result = study.research(json!({})).await;
        assert_eq!((&result["kind"], quotes(&result)[0]), (&json!("brief"), WARRANTY));
        assert_contains(&result["note"], cause);
    }
}

#[tokio::test]
async fn its_steps_get_round_no_switch_gate_air_gap_or_list_of_tools() {
    let study = Study::start().await;
    let gateway = &study.gateway;
    let key = gateway.cli(&["agents", "create", "narrow", "--tools", "deep_research"]).await;
    let refusal = Agent::new(&gateway.url, &key).call("deep_research", json!({"question": QUESTION})).await;
    refusal.assert_error(403, "refused", "nothing to search");

    let stays_inside = async |cause: &str| {
        let result = study.research(json!({})).await;
        assert_contains(&result["note"], cause);
        assert_eq!((quotes(&result), study.web.connections()), (vec![WARRANTY], 0));
    };
    gateway.cli(&["tools", "disable", "web_search"]).await;
    stays_inside("not allowed to you: web_search").await;
    gateway.cli(&["tools", "enable", "web_search"]).await;

    gateway.set("AIHUMMER_APPROVAL_TOOLS", "web_search").await;
    stays_inside("needs a person's approval").await;
    assert_eq!(
        gateway.sql("SELECT status FROM calls WHERE tool = 'web_search' AND agent = 'a'").await,
        ["withdrawn"]
    );

    gateway.set("AIHUMMER_APPROVAL_TOOLS", "none").await;
    gateway.set("AIHUMMER_EGRESS_ALLOW", "").await;
    gateway.set("AIHUMMER_AIRGAPPED", "1").await;
    stays_inside("not allowed to you: web_search").await;
}

#[tokio::test]
async fn it_keeps_to_its_budget_reports_progress_and_is_collected_later() {
    let study = Study::start().await;
    let result = study.research(json!({"max_steps": 1})).await;
    assert_eq!((&result["steps"], quotes(&result)), (&json!(1), vec![WARRANTY]));
    assert_contains(&result["note"], "ran out of steps");

    let params =
        json!({"name": "deep_research", "arguments": {"question": QUESTION}, "_meta": {"progressToken": 1}});
    let stream = Reply::of(
        study
            .agent
            .mcp_post()
            .json(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})),
    )
    .await;
    assert_contains(stream.body.as_str().unwrap(), "search_knowledge “How long");

    // Nobody decides its step, and the wait for that outlasts both the request and the budget.
    for (key, value) in [("APPROVAL_TOOLS", "web_search"), ("APPROVAL_WAIT", "1h"), ("RESEARCH_TIME", "5s")] {
        study.gateway.set(&format!("AIHUMMER_{key}"), value).await;
    }
    let running = study.agent.call("deep_research?wait=0", json!({"question": QUESTION})).await;
    assert_eq!(running.status(), (202, "running"));
    let collected = study.agent.call("call_result", json!({"id": running.id()})).await;
    assert_eq!(quotes(collected.result()), [WARRANTY]);
    assert_contains(&collected.result()["note"], "ran out of time");
    assert_eq!(study.gateway.pending().await.len(), 0);
}

#[tokio::test]
async fn it_leaves_its_agents_own_pending_call_alone() {
    let study = Study::start().await;
    study.gateway.set("AIHUMMER_APPROVAL_TOOLS", "search_knowledge").await;
    let own = study.agent.ask("search_knowledge", json!({"query": "warranty"})).await;
    assert_contains(
        &study.research(json!({"question": "warranty"})).await["note"],
        "needs a person's approval",
    );
    assert_eq!(study.gateway.pending().await, [own]);
}

#[tokio::test]
async fn a_model_that_hangs_leaves_time_to_search() {
    let study = Study::start().await;
    let model = Stub::start(Router::new().fallback(std::future::pending::<()>)).await;
    study.gateway.set("AIHUMMER_LLM_GATEWAY_URL", &model.url).await;
    study.gateway.set("AIHUMMER_LLM_MODEL", "writer").await;
    study.gateway.set("AIHUMMER_RESEARCH_TIME", "30s").await;
    assert!(quotes(&study.research(json!({})).await).contains(&WARRANTY));
}
