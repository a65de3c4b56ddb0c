//! `browser` and `computer` in real Chromium, against loopback servers of the tests' own.

mod approvals;
mod attached;
mod guard;
mod pages;
mod process;

use axum::{
    Router,
    response::Html,
    routing::{get, post},
};
use serde_json::{Value, json};

use crate::harness::{Agent, Gateway, Reply, Stub, assert_contains, eventually, http};

/// Its controls have fixed places, for `computer`.
const FORM: &str = r#"<title>Order</title><h1>New order</h1>
<form method=post action=/orders>
  <label>Name <input name=name value=Nobody style="position:absolute;left:100px;top:200px"></label>
  <label>Size <select name=size><option>Small<option value=l>Large</select></label>
  <label><input type=checkbox name=gift> Gift</label>
  <input type=date name=day aria-label=Day>
  <button style="position:absolute;left:100px;top:300px;width:200px;height:40px">Send</button>
</form>"#;

/// A gateway whose model may reach one site, which has the form at `/form`.
struct Session {
    gateway: Gateway,
    agent: Agent,
    site: Stub,
}

impl Session {
    async fn ungated(router: Router) -> Self {
        Self::start(router, &[("AIHUMMER_APPROVAL_TOOLS", "none")]).await
    }

    async fn start(router: Router, environment: &[(&str, &str)]) -> Self {
        Self::around(Gateway::start_with(environment).await, router).await
    }

    async fn around(gateway: Gateway, router: Router) -> Self {
        let router = router.route("/form", get(Html(FORM))).route("/orders", post(Html("<p>Thank you")));
        let site = Stub::start(router).await;
        gateway.set("AIHUMMER_EGRESS_ALLOW", &site.address).await;
        Self { agent: gateway.agent("surfer").await, gateway, site }
    }

    async fn browser(&self, arguments: Value) -> Reply {
        self.agent.call("browser", arguments).await
    }

    async fn computer(&self, arguments: Value) -> Reply {
        self.agent.call("computer", arguments).await
    }

    fn navigation(&self, path: &str) -> Value {
        json!({"action": "navigate", "url": format!("{}{path}", self.site.url)})
    }

    async fn open(&self, path: &str) -> Reply {
        self.browser(self.navigation(path)).await
    }

    async fn click(&self, page: &Reply, line_part: &str) -> Reply {
        self.browser(click(page, line_part)).await
    }

    async fn wait_for(&self, text: &str) -> Reply {
        let reply = self.browser(json!({"action": "wait", "text": text, "seconds": 30})).await;
        reply.result();
        reply
    }

    fn orders(&self) -> Vec<String> {
        self.site.received().into_iter().filter(|seen| seen.path == "/orders").map(|seen| seen.body).collect()
    }
}

fn page(path: &str, html: impl Into<String>) -> Router {
    Router::new().route(path, get(Html(html.into())))
}

#[track_caller]
fn text(reply: &Reply) -> &str {
    reply.result()["text"].as_str().unwrap_or_else(|| panic!("no snapshot in {}", reply.body))
}

/// The reference on the first line of the snapshot that has this in it.
#[track_caller]
fn reference(page: &Reply, line_part: &str) -> String {
    let line = text(page).lines().find(|line| line.contains(line_part));
    let found = line.and_then(|line| line.rsplit_once(" [")?.1.split_once(']'));
    found.unwrap_or_else(|| panic!("no reference to {line_part} in:\n{}", text(page))).0.into()
}

#[track_caller]
fn click(page: &Reply, line_part: &str) -> Value {
    json!({"action": "click", "ref": reference(page, line_part)})
}

async fn has_browser(agent: &Agent) -> bool {
    agent.tool_names().await.iter().any(|name| name == "browser")
}
