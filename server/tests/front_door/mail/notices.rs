use super::*;
use crate::harness::{Scene, eventually};

#[tokio::test]
async fn a_notice_holds_none_of_the_models_words_and_is_retried_until_it_gets_through() {
    let scene = Scene::new().await;
    let gateway = &scene.gateway;
    let settings = [
        ("AIHUMMER_APPROVAL_MAIL_TO", "Ann <ann@corp.test>, boss@other.test"),
        ("AIHUMMER_MAIL_FROM", SENDER),
        ("AIHUMMER_AIRGAPPED", "on"),
    ];
    configure(gateway, &settings).await;
    // Notices do not depend on the tool.
    gateway.cli(&["tools", "disable", "mail"]).await;
    let id = scene.ask("the model's words").await;
    let notice = async || gateway.cli_json(&["approvals", "show", &id]).await["notices"][0].take();
    let error =
        eventually("the notice has failed", async || notice().await["error"].as_str().map(String::from))
            .await;
    assert_contains(error, "No SMTP server is set in AIHUMMER_SMTP_HOST");

    let mailpit = Mailpit::start(&[]).await;
    gateway.set("AIHUMMER_SMTP_HOST", &mailpit.address).await;
    eventually("the notice is sent", async || notice().await["sent_at"].as_i64()).await;
    let got = mailpit.get("message/latest").await;
    assert_eq!((mailpit.count().await, &got["To"][1]["Address"]), (1, &json!("boss@other.test")));
    assert_eq!(got["Subject"], "Approval needed: payer wants to run http_request");
    assert_contains(&got["Text"], &format!("{}/admin/approvals/{id}", gateway.url));
    assert_eq!(mailpit.get("message/latest/headers").await["Auto-Submitted"][0], "auto-generated");
    assert!(!got.to_string().contains("words") && !got.to_string().contains(&scene.bank.address), "{got}");
}
