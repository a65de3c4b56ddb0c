use serde_json::json;

use crate::harness::Gateway;

#[tokio::test]
async fn reads_a_file() {
    let gateway = Gateway::start().await;
    let agent = gateway.agent("reader").await;
    gateway.write_file("a.txt", "hello");
    assert_eq!(agent.call("filesystem_read", json!({"path": "a.txt"})).await.result()["text"], "hello");
    gateway.set("AIHUMMER_APPROVAL_TOOLS", "filesystem_read").await;
    let id = agent.ask("filesystem_read", json!({"path": "a.txt"})).await;
    gateway.cli(&["approvals", "approve", &id]).await;
    assert_eq!(agent.outcome(&id).await.result()["text"], "hello");
}
