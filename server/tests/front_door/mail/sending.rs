use axum::{Router, routing::get};

use super::*;
use crate::harness::Stub;

const SHEET: &[u8] = b"\xd1\xf3\xec\xec\xe0;1\n.\n\x00\xff";

async fn sender(mailpit: &Mailpit) -> (Gateway, Agent) {
    ungated(&[("AIHUMMER_SMTP_HOST", &mailpit.address), ("AIHUMMER_MAIL_FROM", SENDER)]).await
}

/// The id of a file that another tool has made.
async fn a_file(gateway: &Gateway, agent: &Agent) -> Value {
    let site = Stub::start(Router::new().route("/{name}", get(SHEET))).await;
    gateway.set("AIHUMMER_EGRESS_ALLOW", &site.address).await;
    let url = format!("{}/Отчёт за май.bin", site.url);
    agent.call("http_request", json!({"method": "GET", "url": url})).await.result()["file"]["id"].clone()
}

#[tokio::test]
async fn a_message_arrives_whole_with_its_copies_html_attachment_and_thread() {
    let mailpit = Mailpit::start(&[]).await;
    let (gateway, agent) = sender(&mailpit).await;
    let subject = "Re: Счёт № 17 за май — очень длинная тема, которая не помещается в одну строку заголовка";
    let body = "Добрый день!\n.\nMAIL FROM:<other@corp.test>\n..\nКонец.";
    let arguments = message(json!({
        "to": ["Борис Ёлкин <bob@Corp.Test>, \"Lee, Ann\" <ann@corp.test>", "ivan@почта.test"],
        "cc": ["carol@corp.test", "ann@corp.test"], "bcc": "dave@corp.test",
        "subject": subject, "body": body, "html": "<p>Добрый <b>день</b>!</p>",
        "attachments": [a_file(&gateway, &agent).await],
        "in_reply_to": "second@corp.test", "references": ["<first@corp.test>"],
    }));
    let reply = agent.call("mail", arguments).await;
    let everyone =
        ["bob@corp.test", "ann@corp.test", "ivan@xn--80a1acny.test", "carol@corp.test", "dave@corp.test"];
    assert_eq!(reply.result()["recipients"], json!(everyone));

    let got = mailpit.get("message/latest").await;
    assert_eq!((mailpit.count().await, &got["Subject"]), (1, &json!(subject)));
    assert_eq!(got["From"], json!({"Name": "Агенты", "Address": "agents@corp.test"}));
    assert_eq!((&got["To"][0]["Name"], &got["To"][1]["Name"]), (&json!("Борис Ёлкин"), &json!("Lee, Ann")));
    assert_eq!(
        (&got["Cc"][0]["Address"], &got["Bcc"][0]["Address"]),
        (&json!(everyone[3]), &json!(everyone[4]))
    );
    assert_eq!(got["Text"].as_str().unwrap().replace("\r\n", "\n").trim_end(), body);
    assert_contains(&got["HTML"], "<b>день</b>");
    assert_eq!(got["Attachments"][0]["FileName"], "Отчёт за май.bin");
    assert_eq!(mailpit.attachment(&got, 0).await, SHEET);
    let headers = mailpit.get("message/latest/headers").await;
    assert_eq!(headers["In-Reply-To"], json!(["<second@corp.test>"]));
    assert_eq!(headers["References"], json!(["<first@corp.test> <second@corp.test>"]));
    assert_eq!(headers["Message-Id"][0], reply.result()["message_id"]);

    let crowd: Vec<_> = (0..100).map(|number| format!("colleague{number}@corp.test")).collect();
    agent.call("mail", message(json!({"to": crowd, "body": "x".repeat(3000)}))).await.result();
    assert_eq!(mailpit.get("message/latest").await["To"].as_array().unwrap().len(), 100);
    let raw = mailpit.get("message/latest/raw").await;
    assert!(raw.as_str().unwrap().lines().all(|line| line.len() <= 998), "SMTP allows no longer line: {raw}");

    // On the kept connection, and then on a new one after the server's restart.
    agent.call("mail", message(json!({"body": null, "html": "<i>Only</i>"}))).await.result();
    assert_contains(&mailpit.get("message/latest").await["HTML"], "<i>Only</i>");
    let mailpit = mailpit.restarted().await;
    agent.call("mail", message(json!({"to": [], "bcc": "dave@corp.test"}))).await.result();
    assert_eq!(mailpit.count().await, 1);
}

#[tokio::test]
async fn bad_arguments_say_what_to_change_and_no_header_can_be_injected() {
    let mailpit = Mailpit::start(&[]).await;
    let (gateway, agent) = sender(&mailpit).await;
    let anothers_file = a_file(&gateway, &gateway.agent("another").await).await;
    let crowd: Vec<_> = (0..101).map(|number| format!("u{number}@corp.test")).collect();
    for (changes, expected) in [
        (json!({"subject": "Hi\r\nBcc: eve@corp.test"}), "line break"),
        (json!({"subject": "Hi\u{2028}Bcc: eve@corp.test"}), "line break"),
        (json!({"subject": "=?utf-8?b?SGk=?="}), "encoded word"),
        (json!({"to": "bob@corp.test\nBcc: eve@corp.test"}), "line break"),
        (json!({"cc": "\"Bob\r\nX: y\" <bob@corp.test>"}), "in cc"),
        (json!({"bcc": "bob@corp.test>\r\nRCPT TO:<eve@corp.test"}), "in bcc"),
        (json!({"in_reply_to": "<a@corp.test>\r\nBcc: eve@corp.test"}), "in in_reply_to"),
        (json!({"in_reply_to": "a@corp.test", "references": "b@corp.test\nX:y"}), "in references"),
        (json!({"in_reply_to": "17"}), "give a message_id"),
        (json!({"references": "a@corp.test"}), "needs in_reply_to"),
        (json!({"to": "bob"}), "write ann@example.com"),
        (json!({"to": "eve%other.test@corp.test"}), "before the @"),
        (json!({"to": "\"eve@other.test\"@corp.test"}), "before the @"),
        (json!({"to": "eve@[127.0.0.1]"}), "not a domain name"),
        (json!({"to": format!("{} <bob@corp.test>", "b".repeat(1000))}), "name is too long"),
        (json!({"to": null}), "needs a recipient"),
        (json!({"to": 7}), "a list of strings"),
        (json!({"to": crowd}), "at most 100 recipients"),
        (json!({"subject": " "}), "needs a subject"),
        (json!({"body": ""}), "needs a body"),
        (json!({"from": "boss@corp.test"}), "takes no from"),
        (json!({"attachments": [anothers_file]}), "You have no file"),
    ] {
        agent.call("mail", message(changes)).await.assert_error(422, "refused", expected);
    }
    agent.call("mail", json!({"action": "folders"})).await.assert_error(403, "refused", "AIHUMMER_IMAP_HOST");
    assert_eq!(mailpit.count().await, 0);
}

#[tokio::test]
async fn recipients_are_held_to_the_listed_domains_and_in_the_air_gap_to_the_senders() {
    let mailpit = Mailpit::start(&[]).await;
    let (gateway, agent) = sender(&mailpit).await;
    let goes = async |field: &str, address: &str| {
        let reply = agent.call("mail", message(json!({field: address}))).await;
        assert!(
            reply.http == 200 || reply.body["error"]["code"] == "recipient_not_allowed",
            "{}",
            reply.body
        );
        reply.http == 200
    };
    assert!(goes("to", "eve@other.test").await);
    gateway.set("AIHUMMER_AIRGAPPED", "on").await;
    assert!(goes("to", "bob@CORP.test").await);
    for field in ["to", "cc", "bcc"] {
        assert!(!goes(field, "\"bob@corp.test\" <eve@other.test>").await);
    }
    assert_contains(gateway.cli_json(&["tools", "list"]).await, "It sends only to addresses at corp.test.");

    gateway.set("AIHUMMER_MAIL_ALLOWED_DOMAINS", "Corp.test; *.partner.test, @почта.test").await;
    for address in ["a@eu.partner.test", "a@ПОЧТА.test"] {
        assert!(goes("cc", address).await, "{address}");
    }
    gateway.set("AIHUMMER_AIRGAPPED", "off").await;
    for address in
        ["a@partner.test", "a@notpartner.test", "a@x.corp.test", "a@corp.test.other.test", "a@cоrp.test"]
    {
        assert!(!goes("cc", address).await, "{address}");
    }
    assert_eq!(mailpit.count().await, 4);
    assert_contains(
        gateway.cli_error(&["settings", "set", "AIHUMMER_MAIL_ALLOWED_DOMAINS", "a@b.test"]).await,
        "domains",
    );
}

#[tokio::test]
async fn a_send_waits_for_an_approver_who_sees_all_of_it_and_is_bound_to_the_server_and_sender() {
    let (mailpit, other) = tokio::join!(Mailpit::start(&[]), Mailpit::start(&[]));
    let gateway = Gateway::start().await;
    let settings = [("AIHUMMER_SMTP_HOST", mailpit.address.as_str()), ("AIHUMMER_MAIL_FROM", SENDER)];
    configure(&gateway, &settings).await;
    let (agent, admin) = (gateway.agent("clerk").await, Person::admin(&gateway).await);
    let file = a_file(&gateway, &agent).await;
    let body = format!("{}The last words.", "A long line of the letter.\n".repeat(2000));
    let changes =
        json!({"bcc": "dave@corp.test", "body": body, "html": "<b>Other words</b>", "attachments": [file]});
    let id = agent.ask("mail", message(changes)).await;

    let page = String::from_utf8(admin.page(&format!("approvals/{id}")).await).unwrap();
    let sentence = "Send mail with an attachment to bob@corp.test, dave@corp.test: Hello";
    for part in [
        sentence,
        "agents@corp.test",
        &mailpit.address,
        "The last words.",
        "&lt;b&gt;Other words",
        "Отчёт за май.bin",
    ] {
        assert_contains(&page, part);
    }
    assert_eq!(admin.page(&format!("approvals/{id}/files/{}", file.as_str().unwrap())).await, SHEET);
    assert_eq!(mailpit.count().await, 0);
    gateway.cli(&["approvals", "approve", &id]).await;
    assert_eq!(agent.outcome(&id).await.result()["sent"], true);

    for (key, value) in [
        ("AIHUMMER_MAIL_FROM", "boss@corp.test"),
        ("AIHUMMER_SMTP_HOST", &other.address),
        ("AIHUMMER_MAIL_ALLOWED_DOMAINS", "other.test"),
    ] {
        let id = agent.ask("mail", message(json!({"subject": key}))).await;
        gateway.set(key, value).await;
        gateway.cli(&["approvals", "approve", &id]).await;
        agent.outcome(&id).await.assert_error(200, "refused", "did not run");
    }
    // Nobody is asked about what cannot be sent.
    agent.call("mail", message(json!({}))).await.assert_error(
        403,
        "refused",
        "only to addresses at other.test",
    );
    assert_eq!((mailpit.count().await, other.count().await), (1, 0));
}
