//! Skills, and the prompt prefix that they make.

use serde_json::{Value, json};

use crate::harness::{Agent, Gateway, Install, assert_contains};

const SHIPPED: &str = "work-with-approvals";

async fn skill(install: &Install, slug: &str) -> Value {
    let skills = install.cli_json(&["skills", "list"]).await;
    skills.as_array().unwrap().iter().find(|skill| skill["slug"] == slug).unwrap().clone()
}

#[tokio::test]
async fn the_prompt_has_the_same_bytes_everywhere_until_something_in_it_changes() {
    let mut gateway = Gateway::start().await;
    let (agent, other) = (gateway.agent("a").await, gateway.agent("b").await);
    let prompt =
        async |agent: &Agent| agent.get("/v1/prompt").await.body["prompt"].as_str().unwrap().to_owned();
    let bare = prompt(&agent).await;
    let add = ["skills", "add", "Отчёт по продажам", "--text", "Sum by region.\r\nThen round."];
    let (slug, second) = (gateway.cli(&add).await, gateway.cli(&add).await);
    assert_eq!([&slug, &second], ["otchiot-po-prodazham", "otchiot-po-prodazham-2"]);
    for slug in [SHIPPED, &slug] {
        gateway.cli(&["skills", "attach", slug, "a"]).await;
    }
    let full = prompt(&agent).await;
    assert_contains(
        &full,
        "# Skill: Отчёт по продажам\n\nSum by region.\nThen round.\n\n# Skill: Work with approvals",
    );
    assert_eq!(prompt(&other).await, bare);

    gateway.cli(&["tools", "disable", "docs_read"]).await;
    gateway.cli(&["skills", "attach", &second, "b"]).await;
    gateway.kill().await;
    gateway.restart().await;
    let replica = gateway.install.serve(&[], &[]).await;
    assert_eq!(
        [prompt(&agent).await, prompt(&Agent::new(&replica.url, &agent.key)).await],
        [full.as_str(); 2]
    );

    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    assert_eq!(agent.mcp("initialize", hello).await["result"]["instructions"], full);
    let text = async |name: &str| {
        agent.mcp("prompts/get", json!({"name": name})).await["result"]["messages"][0]["content"]["text"]
            .clone()
    };
    assert_eq!([text(&slug).await, text(&second).await], [json!("Sum by region.\nThen round."), Value::Null]);

    gateway.cli(&["skills", "disable", SHIPPED]).await;
    let listed = agent.mcp("prompts/list", json!({})).await;
    assert_eq!(listed["result"]["prompts"], json!([{"name": slug, "title": "Отчёт по продажам"}]));
    gateway.cli(&["skills", "detach", &slug, "a"]).await;
    assert_eq!(prompt(&agent).await, bare);
}

#[tokio::test]
async fn an_upgrade_refreshes_shipped_skills_and_keeps_the_admins_choices() {
    let install = Install::new().await;
    install.cli(&["agents", "create", "a"]).await;
    install.cli(&["skills", "attach", SHIPPED, "a"]).await;
    install.cli(&["skills", "disable", SHIPPED]).await;
    let current = skill(&install, SHIPPED).await;

    // As an older release left it: other text, a skill since dropped, and the admin's own under a slug now shipped.
    for older in [
        format!("UPDATE skills SET body = 'old' WHERE slug = '{SHIPPED}'"),
        "UPDATE skills SET shipped_as = 'dropped', slug = 'dropped' WHERE slug = 'call-an-http-api'".into(),
        "UPDATE skills SET shipped_as = NULL, body = 'mine' WHERE slug = 'drive-the-browser'".into(),
    ] {
        install.sql(&older).await;
    }
    let upgraded = skill(&install, SHIPPED).await;
    assert_eq!(
        [&upgraded["draft"], &upgraded["enabled"], &upgraded["agents"]],
        [&current["draft"], &json!(false), &json!(["a"])]
    );
    assert_eq!(skill(&install, "drive-the-browser").await["draft"]["text"], "mine");
    for (slug, shipped) in [("drive-the-browser-2", true), ("call-an-http-api", true), ("dropped", false)] {
        assert_eq!(skill(&install, slug).await["shipped"], shipped);
    }
}

#[tokio::test]
async fn skill_files_import_as_people_save_them_and_exports_come_back_whole() {
    let install = Install::new().await;
    let file = install.scratch().join("SKILL.md");
    let import = async |text: &str| {
        std::fs::write(&file, text).unwrap();
        install.try_cli(&["skills", "import", file.to_str().unwrap(), "--json"]).await
    };
    let draft = async |text: &str| {
        let run = import(text).await;
        serde_json::from_str::<Value>(&run.stdout).expect(&run.stderr)["draft"].take()
    };
    let clean =
        "---\nname: triage\ndescription: \"Use when: a bill comes.\"\n---\nFirst.\n\n---\n\nSecond.\n";
    let expected = json!({"name": "triage", "description": "Use when: a bill comes.", "text": "First.\n\n---\n\nSecond."});
    for variant in [
        clean.into(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('"', ""),
        clean.replace(
            "description: \"Use when: a bill comes.\"",
            "description: >\n  Use when:\n  a bill comes.",
        ),
        clean.replacen("---\n", "\n--- \nversion: 2.10\ntags: [a, b]\nmetadata:\n  owner: {team: 1}\n", 1),
    ] {
        assert_eq!(draft(&variant).await, expected, "{variant}");
    }
    assert_eq!(
        draft("---\nname: 2.10\ndescription: true\n---\nx").await,
        json!({"name": "2.10", "description": "true", "text": "x"})
    );

    for (text, why) in [
        ("# No front matter", "front matter between two lines"),
        ("---\ndescription: d\n---\nx", "no `name`"),
        ("---\nname: [\n---\nx", "not valid YAML"),
        ("---\nname: a\n---\n", "needs a text"),
    ] {
        assert_contains(import(text).await.stderr, why);
    }

    let slug = install.cli(&["skills", "add", "周报: \"a\" ----- b", "--text", "---\nbody"]).await;
    assert_eq!(
        draft(&install.cli(&["skills", "export", &slug]).await).await,
        skill(&install, &slug).await["draft"]
    );
}
