use super::*;

const TOOL: &str = "search_knowledge";

async fn is_on_in_the_cli(install: &Install) -> bool {
    let tools = install.cli_json(&["tools", "list"]).await;
    tools.as_array().unwrap().iter().find(|tool| tool["name"] == TOOL).unwrap()["off"].is_null()
}

#[tokio::test]
async fn the_tool_comes_with_the_first_document_follows_each_change_and_goes_with_the_last() {
    let gateway = Gateway::start().await;
    let agent = gateway.agent("a").await;
    agent.call(TOOL, json!({"query": "leave"})).await.assert_error(403, "refused", "has no documents");
    assert!(!is_on_in_the_cli(&gateway).await);

    let added = add(
        &gateway,
        &[("rules.md", b"# Rules\n## Leave\nLeave is 28 days."), ("desk.txt", b"Desks are shared.")],
    )
    .await;
    for part in ["[1/2] Added rules.md: 1 passage.", "search_knowledge is now on"] {
        assert_contains(&added.stderr, part);
    }
    let hit = json!({"text": "Leave is 28 days.", "source": "rules.md, Leave", "document": "rules.md"});
    assert_eq!(
        agent.call(TOOL, json!({"query": "how long is leave"})).await.result(),
        &json!({"hits": [hit]})
    );
    assert!(is_on_in_the_cli(&gateway).await);

    assert_contains(add(&gateway, &[("rules.md", b"Leave is 31 days.")]).await.stderr, "Replaced rules.md");
    assert_eq!(add(&gateway, &[("rules.md", b"")]).await.code, Some(1));
    assert_eq!(found(&agent, TOOL, "leave", "text").await, ["Leave is 31 days."]);

    assert_contains(gateway.cli_error(&["knowledge", "remove", "rule.md"]).await, "Did you mean rules.md?");
    gateway.cli(&["knowledge", "remove", "rules.md"]).await;
    assert_eq!(found(&agent, TOOL, "leave desks", "source").await, ["desk.txt"]);
    assert_contains(
        gateway.try_cli(&["knowledge", "remove", "desk.txt"]).await.stderr,
        "search_knowledge is now off",
    );
    assert!(!agent.tool_names().await.contains(&TOOL.into()));
}

#[tokio::test]
async fn a_folder_is_added_by_its_paths_without_hidden_files_or_links() {
    let install = Install::new().await;
    std::fs::create_dir(install.scratch().join("wiki")).unwrap();
    std::fs::write(install.scratch().join("private.txt"), "private").unwrap();
    std::os::unix::fs::symlink("../private.txt", install.scratch().join("wiki/link.txt")).unwrap();
    let names =
        ["wiki/hr/index.md", "wiki/it/index.MD", "wiki/.git/notes.md", "wiki/~$open.docx", "wiki/logo.png"];
    let added = add(&install, &names.map(|name| (name, b"words".as_slice()))).await;
    assert_eq!(added.code, Some(0), "{}", added.stderr);
    assert_contains(added.stderr, "Skipped wiki/logo.png");
    let listed = install.cli_json(&["knowledge", "list"]).await;
    assert_eq!(
        json!(listed.as_array().unwrap().iter().map(|one| &one["name"]).collect::<Vec<_>>()),
        json!(names[..2])
    );

    std::fs::write(install.scratch().join("wiki/it/index.md"), "other words").unwrap();
    let mut twins =
        install.command(&["knowledge", "add", "wiki/hr/index.md", "wiki/it/index.md", "absent.md"]);
    let refusals = run(twins.current_dir(install.scratch()), "").await.stderr;
    for part in ["also named index.md", "absent.md was not added. No such file", "Added 1 of 3"] {
        assert_contains(&refusals, part);
    }
}

#[tokio::test]
async fn only_an_admin_uploads() {
    let gateway = Gateway::start().await;
    let upload = http().post(format!("{}/admin/api/add_document?name=a.txt", gateway.url)).body("words");
    assert_eq!(Reply::of(upload).await.http, 401);
    let admin = Person::admin(&gateway).await;
    assert_eq!(Reply::of(admin.post("add_document?name=a%0Ab.txt").body("words")).await.http, 422);
    assert_eq!(gateway.cli_json(&["knowledge", "list"]).await, json!([]));
    // Over the limit of other requests.
    let large = format!("{}words", " ".repeat(3 << 20));
    assert_eq!(Reply::of(admin.post("add_document?name=a.txt").body(large)).await.http, 200);
    assert_eq!(gateway.cli_json(&["knowledge", "list"]).await[0]["added_by"], "admin");
}
