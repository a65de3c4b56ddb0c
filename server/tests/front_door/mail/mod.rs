//! The `mail` tool and notices by mail, against mailpit and dovecot.

mod faults;
mod notices;
mod reading;
mod sending;
mod servers;
mod setup;

use serde_json::{Value, json};

use self::servers::{Authority, Dovecot, Mailpit, PASSWORD, free_port, scripted};
use crate::harness::{Agent, Gateway, Reply, assert_contains, http, run};

const SENDER: &str = "Агенты <agents@corp.test>";

/// A gateway with no gate.
async fn ungated(settings: &[(&str, &str)]) -> (Gateway, Agent) {
    let gateway = Gateway::start_with(&[("AIHUMMER_APPROVAL_TOOLS", "none")]).await;
    configure(&gateway, settings).await;
    let agent = gateway.agent("clerk").await;
    (gateway, agent)
}

pub(crate) async fn configure(gateway: &Gateway, settings: &[(&str, &str)]) {
    futures::future::join_all(settings.iter().map(|(key, value)| gateway.set(key, value))).await;
}

/// A short message to Bob, with these arguments added or replaced.
fn message(changes: Value) -> Value {
    let mut arguments = json!({"action": "send", "to": "bob@corp.test", "subject": "Hello", "body": "Hi."});
    arguments.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    arguments
}

pub(crate) async fn bytes_of(file: &Value) -> Vec<u8> {
    http().get(file["url"].as_str().unwrap()).send().await.unwrap().bytes().await.unwrap().into()
}

/// An admin who is logged in.
pub(crate) struct Admin {
    url: String,
    cookie: String,
}

impl Admin {
    pub(crate) async fn of(gateway: &Gateway) -> Self {
        let form = [("name", "root"), ("password", "a long enough password"), ("next", "")];
        run(
            &mut gateway.command(&["users", "create", "root", "--role", "admin", "--password-stdin"]),
            form[1].1,
        )
        .await;
        let login = http()
            .post(format!("{}/admin/api/visitor/log_in", gateway.url))
            .form(&form)
            .send()
            .await
            .unwrap();
        let cookie = login.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().into();
        Self { url: format!("{}/admin", gateway.url), cookie }
    }

    /// The "Test connection" button.
    pub(crate) async fn check(&self, tool: &str) -> Value {
        let request = http().post(format!("{}/api/check_tool", self.url)).header("cookie", &self.cookie);
        Reply::of(request.form(&[("name", tool)])).await.body["shown"]["Check"].take()
    }

    pub(crate) async fn page(&self, path: &str) -> Vec<u8> {
        let response = http().get(format!("{}/{path}", self.url)).header("cookie", &self.cookie).send().await;
        response.unwrap().error_for_status().unwrap().bytes().await.unwrap().into()
    }
}
