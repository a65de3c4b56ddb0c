//! Memory, knowledge and what is built on them.

mod formats;
mod knowledge;
mod meaning;
mod memory;
mod research;

use axum::{Json, Router, routing::post};
use reqwest::StatusCode;
use serde_json::{Value, json};

use crate::harness::{
    Agent, Gateway, Install, Person, Reply, Run, Stub, assert_contains, eventually, http, run,
};

/// One field of each hit.
async fn found(agent: &Agent, tool: &str, query: &str, field: &str) -> Vec<String> {
    let reply = agent.call(tool, json!({"query": query, "limit": 20})).await;
    reply.result()["hits"].as_array().unwrap().iter().map(|hit| hit[field].as_str().unwrap().into()).collect()
}

async fn store(agent: &Agent, text: &str) -> Value {
    agent.call("memory_store", json!({"text": text})).await.result().clone()
}

async fn recall(agent: &Agent, query: &str) -> Vec<String> {
    found(agent, "memory_search", query, "text").await
}

/// Writes the files, and runs `knowledge add` on the first part of each one's path.
async fn add(install: &Install, files: &[(&str, &[u8])]) -> Run {
    let mut given = Vec::new();
    for (name, content) in files {
        let path = install.scratch().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        given.push(name.split('/').next().unwrap());
    }
    given.dedup();
    run(install.command(&["knowledge", "add"]).args(given).current_dir(install.scratch()), "").await
}

/// The Memory page's server functions.
impl Person {
    async fn submit(&self, function: &str, fields: &[(&str, &str)]) -> u16 {
        Reply::of(self.post(function).form(fields)).await.http
    }

    async fn facts(&self, waiting: bool, query: &str, before: &str) -> Value {
        let filter = json!({"waiting": waiting, "agent": "", "query": query, "before": before});
        Reply::of(self.post("memory").json(&json!({"filter": filter}))).await.body
    }

    async fn id_of(&self, waiting: bool, query: &str) -> String {
        self.facts(waiting, query, "").await["facts"][0]["id"].as_str().unwrap().into()
    }
}
