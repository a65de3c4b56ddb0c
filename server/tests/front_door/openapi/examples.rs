//! Published documents. They name real hosts, so each gets a stub as its base URL.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{column, packaged};
use crate::harness::{Agent, Gateway, Stub};

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

fn is_name(name: &str) -> bool {
    name.len() <= 63
        && name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

fn assert_portable(schema: &Value) {
    let kind = schema["type"].as_str().unwrap();
    assert!(kind != "array" || schema["items"].is_object(), "{schema}");
    for (keyword, value) in schema.as_object().unwrap() {
        match (keyword.as_str(), kind) {
            ("type" | "description", _) => {}
            ("items", "array") => assert_portable(value),
            ("enum", "string") => assert!(value.as_array().unwrap().iter().all(Value::is_string), "{schema}"),
            ("required", "object") => {
                assert!(
                    value
                        .as_array()
                        .unwrap()
                        .iter()
                        .all(|it| schema["properties"][it.as_str().unwrap()].is_object())
                );
            }
            ("properties", "object") => value.as_object().unwrap().iter().for_each(|(name, property)| {
                assert!(is_name(name), "{name}");
                assert_portable(property);
            }),
            _ => panic!("{keyword} in {schema}"),
        }
    }
}

/// Checks what is advertised, and has each tool compile its schema and judge a call. Gives their number.
async fn try_each_tool(gateway: &Gateway) -> usize {
    let agent =
        Agent::new(&gateway.url, &gateway.cli(&["agents", "create", "caller", "--tools", "doc*_*"]).await);
    gateway.cli(&["agents", "update", "caller", "--listing", "full"]).await;
    let listed = agent.get("/v1/tools").await.body;
    let is_imported = |tool: &&Value| tool["name"].as_str().unwrap().starts_with("document");
    let tools: Vec<&Value> = listed["tools"].as_array().unwrap().iter().filter(is_imported).collect();
    for tool in &tools {
        let name = tool["name"].as_str().unwrap();
        assert!(is_name(name) && tool["description"].as_str().unwrap().chars().count() <= 1024, "{name}");
        assert_portable(&tool["input_schema"]);
        agent.call(name, json!({"no_such": 1})).await.assert_error(422, "refused", "Bad arguments");
    }
    tools.len()
}

#[tokio::test]
async fn every_readme_example_is_imported_whole() {
    let (gateway, server) = (Gateway::start().await, Stub::agreeable().await);
    let mut files =
        ["3.0", "3.1"].map(|version| files_in(&packaged("@readme/oas-examples").join(version))).concat();
    files.retain(|file| file.extension().is_some_and(|kind| kind == "json" || kind == "yaml"));
    for (n, file) in files.iter().enumerate() {
        let (name, file) = (format!("document{n}"), file.to_str().unwrap());
        gateway.cli(&["sources", "add-openapi", &name, file, "--base-url", &server.url]).await;
    }
    // Every operation under `paths`, as another parser counts them.
    assert_eq!((files.len(), try_each_tool(&gateway).await, server.connections()), (115, 1267, 0));
}

#[tokio::test]
async fn githubs_api_is_imported_whole_and_can_be_called() {
    let (gateway, server) = (Gateway::start().await, Stub::agreeable().await);
    let file = packaged("@octokit/openapi/generated/api.github.com.json").display().to_string();
    gateway.cli(&["sources", "add-openapi", "document", &file, "--base-url", &server.url]).await;
    assert_eq!((try_each_tool(&gateway).await, server.connections()), (1234, 0));

    let agent = gateway.agent("searcher").await;
    assert_eq!(agent.tool_names().await, ["call_result", "tool_call", "tool_search"]);
    let found = agent.call("tool_search", json!({"query": "change the title of a pull request"})).await;
    assert!(column(&found.result()["hits"], "name").contains(&"document_pulls_update"), "{}", found.body);

    let arguments = json!({"owner": "acme", "repo": "site", "path": "src/main.rs", "ref": "a/b"});
    agent
        .call("tool_call", json!({"name": "document_repos_get_content", "arguments": arguments}))
        .await
        .result();
    assert_eq!(server.received()[0].path, "/repos/acme/site/contents/src%2Fmain.rs?ref=a%2Fb");
}
