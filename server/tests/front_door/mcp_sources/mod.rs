//! MCP servers as sources, against `server.py`. Real servers and the conformance suite are in `end2end`.

mod calls;
mod children;
mod health;
mod http;
mod moves;

use std::{fs, process::Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use crate::harness::{Agent, Gateway, Reply, eventually};

const PYTHON: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/python/bin/python");
const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/front_door/mcp_sources/server.py");

/// A source's name says how its server speaks.
const EVERY_KIND: [&str; 4] = ["http_legacy", "http_modern", "stdio_legacy", "stdio_modern"];

/// For a shell. The server keeps its log in the folder.
pub(crate) fn stdio_command(folder: &std::path::Path) -> String {
    format!("'{PYTHON}' '{SCRIPT}' '{}' stdio modern", folder.display())
}

struct Bench {
    gateway: Gateway,
    agent: Agent,
}

impl Bench {
    async fn new() -> Self {
        let gateway = Gateway::start().await;
        Self { agent: gateway.agent("a").await, gateway }
    }

    /// Adds it with no gate, and waits until the gateway listens to it.
    async fn add(&self, upstream: &Upstream, flags: &[&str]) {
        let address = upstream.address();
        let address: Vec<&str> = address.iter().map(String::as_str).collect();
        self.gateway.cli(&[&["sources", "add-mcp", upstream.name], flags, &address].concat()).await;
        self.gateway.set("AIHUMMER_APPROVAL_TOOLS", "none").await;
        // On stdio, the legacy server also counts the session in which it was added.
        upstream.wait_for("listening", 1 + usize::from(upstream.name == "stdio_legacy")).await;
    }

    async fn serve(&self, name: &'static str) -> Upstream {
        let upstream = Upstream::start(name).await;
        self.add(&upstream, &[]).await;
        upstream
    }

    async fn call(&self, upstream: &Upstream, tool: &str, arguments: Value) -> Reply {
        self.agent.call(&upstream.tool(tool), arguments).await
    }

    async fn announce(&self, upstream: &Upstream) {
        self.call(upstream, "peek", json!({"then": "announce"})).await.result();
    }

    async fn until_it_works(&self, upstream: &Upstream) {
        let works = async || (self.call(upstream, "peek", json!({})).await.http == 200).then_some(());
        eventually("the source works", works).await;
    }

    /// Waits until the admin is shown this reason for `look` being off, and gives all of it.
    async fn until_off(&self, upstream: &Upstream, part: &str) -> String {
        let name = upstream.tool("look");
        let what = format!("{name} is off with {part:?}");
        let reason = eventually(&what, async || {
            let tools = self.gateway.cli_json(&["tools", "list"]).await;
            let tool = tools.as_array()?.iter().find(|tool| tool["name"] == name)?;
            tool["off"]["reason"].as_str().filter(|reason| reason.contains(part)).map(String::from)
        });
        let reason = reason.await;
        let is_unlisted = async || (!self.agent.tool_names().await.contains(&name)).then_some(());
        eventually("agents no longer see it", is_unlisted).await;
        reason
    }
}

struct Upstream {
    name: &'static str,
    folder: TempDir,
    /// Over HTTP only.
    process: Option<Child>,
    url: String,
}

impl Upstream {
    async fn start(name: &'static str) -> Self {
        let mut upstream = Self { name, folder: TempDir::new().unwrap(), process: None, url: String::new() };
        if name.starts_with("http") {
            upstream.listen().await;
        }
        upstream
    }

    /// At the same address as before, if it has run.
    async fn listen(&mut self) {
        let mut command = Command::new(PYTHON);
        command.args(self.arguments()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
        let process = self.process.insert(command.spawn().unwrap());
        self.url = BufReader::new(process.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    }

    fn arguments(&self) -> [String; 4] {
        let (channel, era) = self.name.split_once('_').unwrap();
        [SCRIPT, self.folder.path().to_str().unwrap(), channel, era].map(String::from)
    }

    fn address(&self) -> Vec<String> {
        match self.process {
            Some(_) => vec![self.url.clone()],
            None => ["--".into(), PYTHON.into()].into_iter().chain(self.arguments()).collect(),
        }
    }

    fn tool(&self, name: &str) -> String {
        format!("{}_{name}", self.name)
    }

    fn steer(&self, file: &str, content: &str) {
        fs::write(self.folder.path().join(file), content).unwrap();
    }

    fn unsteer(&self, file: &str) {
        fs::remove_file(self.folder.path().join(file)).unwrap();
    }

    fn log(&self) -> impl Iterator<Item = Value> {
        let log = fs::read(self.folder.path().join("log")).unwrap_or_default();
        serde_json::Deserializer::from_reader(std::io::Cursor::new(log)).into_iter().map_while(Result::ok)
    }

    fn got(&self, method: &str) -> Vec<Value> {
        self.log().filter(|entry| entry["method"] == method).collect()
    }

    fn calls_of(&self, tool: &str) -> Vec<Value> {
        self.got("tools/call").into_iter().filter(|call| call["params"]["name"] == tool).collect()
    }

    async fn wait_for(&self, method: &str, count: usize) -> Value {
        let what = format!("{} has noted {method} {count} times", self.name);
        eventually(&what, async || self.got(method).into_iter().nth(count - 1)).await
    }
}
