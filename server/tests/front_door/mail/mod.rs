//! The `mail` tool and notices by mail, against mailpit and dovecot.

mod faults;
mod notices;
mod reading;
mod sending;
mod servers;
mod setup;

use serde_json::{Value, json};

use self::servers::{Authority, Dovecot, Mailpit, PASSWORD, free_port, scripted};
use crate::{
    files::download,
    harness::{Agent, Gateway, Person, Reply, assert_contains, http},
};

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
