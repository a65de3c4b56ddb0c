//! Servers that are down, slow, unsafe or talk nonsense.

use super::*;
use crate::harness::eventually;

/// An SMTP server that is well until `end` answers the message's data.
fn smtp(line: &str, end: Option<&str>) -> Option<String> {
    let answer = match line.split([' ', ':']).next()? {
        "EHLO" => "250-mail\r\n250 AUTH PLAIN\r\n",
        "AUTH" => "235 welcome\r\n",
        "MAIL" | "RCPT" | "NOOP" => "250 fine\r\n",
        "DATA" => "354 go on\r\n",
        "." => end?,
        _ => "",
    };
    Some(answer.into())
}

/// An IMAP server with no STARTTLS, that is well until `end` answers a search.
fn imap(line: &str, end: Option<&str>) -> Option<String> {
    let (tag, command) = line.split_once(' ')?;
    let answer = match command.split(' ').next()? {
        "STARTTLS" => "TAG BAD unknown\r\n",
        "LIST" => "* LIST () \"/\" R&D-team\r\nTAG OK done\r\n",
        "SEARCH" => end?,
        _ => "TAG OK done\r\n",
    };
    Some(answer.replace("TAG", tag))
}

#[tokio::test]
async fn a_send_that_breaks_after_its_data_is_interrupted_and_never_repeated() {
    let (gateway, agent) = ungated(&[("AIHUMMER_MAIL_FROM", SENDER)]).await;
    for (end, status, expected) in [
        (None, "interrupted", "It may have been delivered"),
        (Some("what?\r\n"), "interrupted", "It may have been delivered"),
        (Some("554 it is spam\r\n"), "failed", "refused the message (554 it is spam). Nothing was sent."),
        (Some("451 busy\r\n"), "failed", "Nothing was sent; it may work later."),
    ] {
        let (address, heard) = scripted("220 mail\r\n", move |line| smtp(line, end)).await;
        gateway.set("AIHUMMER_SMTP_HOST", &address).await;
        agent
            .call("mail", message(json!({"bcc": "dave@corp.test"})))
            .await
            .assert_error(502, status, expected);
        let heard = heard.lock().unwrap();
        let (envelope, data) = heard.split_once("DATA\n").unwrap();
        assert!(
            envelope.contains("RCPT TO:<dave@") && !data.contains("dave") && !data.contains("DATA"),
            "{heard}"
        );
    }
}

#[tokio::test]
async fn a_server_that_falls_silent_after_the_data_gets_the_message_once() {
    let (address, heard) = scripted("220 mail\r\n", |line| smtp(line, Some(""))).await;
    let settings =
        [("AIHUMMER_MAIL_FROM", SENDER), ("AIHUMMER_SMTP_HOST", &*address), ("AIHUMMER_MAIL_TIMEOUT", "1s")];
    let (mut gateway, agent) = ungated(&settings).await;
    // On a slow machine the limit may pass at an earlier step, which sends nothing.
    let reply = eventually("the message is handed over", async || {
        Some(agent.call("mail", message(json!({}))).await).filter(|reply| reply.status().1 != "failed")
    });
    let reply = reply.await;
    reply.assert_error(502, "interrupted", "It may have been delivered");
    eventually("its data has arrived", async || heard.lock().unwrap().contains("\n.\n").then_some(())).await;

    gateway.stop().await;
    gateway.restart().await;
    assert_eq!(agent.outcome(reply.id()).await.status().1, "interrupted");
    assert_eq!(heard.lock().unwrap().matches("Subject: Hello").count(), 1);
}

#[tokio::test]
async fn one_refused_recipient_stops_the_message_for_all() {
    let mailpit = Mailpit::start(&["--smtp-allowed-recipients", "^bob@"]).await;
    let (_gateway, agent) =
        ungated(&[("AIHUMMER_MAIL_FROM", SENDER), ("AIHUMMER_SMTP_HOST", &mailpit.address)]).await;
    let reply = agent.call("mail", message(json!({"cc": "gone@corp.test"}))).await;
    reply.assert_error(502, "failed", "refused the recipient gone@corp.test (550");
    assert_eq!(mailpit.count().await, 0);
    agent.call("mail", message(json!({}))).await.result();
    assert_eq!(mailpit.count().await, 1);
}

#[tokio::test]
async fn a_server_that_is_down_silent_foreign_or_without_tls_fails_clearly_and_hears_no_password() {
    let logins = [
        ("AIHUMMER_SMTP_USER", "ann"),
        ("AIHUMMER_SMTP_PASSWORD", PASSWORD),
        ("AIHUMMER_IMAP_USER", "ann"),
        ("AIHUMMER_IMAP_PASSWORD", PASSWORD),
    ];
    let (gateway, agent) = ungated(&logins).await;
    gateway.set("AIHUMMER_MAIL_FROM", SENDER).await;
    let both_fail = async |smtp: &str, imap: &str, expected: &str| {
        configure(&gateway, &[("AIHUMMER_SMTP_HOST", smtp), ("AIHUMMER_IMAP_HOST", imap)]).await;
        let (send, look) = tokio::join!(
            agent.call("mail", message(json!({}))),
            agent.call("mail", json!({"action": "search"}))
        );
        send.assert_error(502, "failed", expected);
        look.assert_error(502, "failed", expected);
    };
    let closed = format!("127.0.0.1:{}", free_port());
    both_fail(&closed, &closed, "was not reached").await;
    let (web, _) = scripted("HTTP/1.1 400 Bad Request\r\n\r\n", |_| None).await;
    both_fail(&web, &web, "does not answer as").await;

    let (plain_smtp, smtp_heard) = scripted("220 mail\r\n", |line| smtp(line, None)).await;
    let (plain_imap, imap_heard) = scripted("* OK mail\r\n", |line| imap(line, None)).await;
    both_fail(
        &format!("{plain_smtp}?tls=required"),
        &format!("{plain_imap}?tls=required"),
        "TLS is required",
    )
    .await;
    assert!(!smtp_heard.lock().unwrap().contains("AUTH") && !imap_heard.lock().unwrap().contains("LOGIN"));

    let (silent, _) = scripted("", |_| None).await;
    gateway.set("AIHUMMER_MAIL_TIMEOUT", "1s").await;
    both_fail(&silent, &silent, "did not answer in 1s (AIHUMMER_MAIL_TIMEOUT)").await;
}

#[tokio::test]
async fn a_search_that_could_not_run_is_no_empty_list_and_a_repeated_password_is_masked() {
    let (gateway, agent) = ungated(&[]).await;
    for (end, expected) in [
        (None, "broke off"),
        (
            Some("* SEARCH 1\r\nTAG NO no index for s3cret+/@word\r\n"),
            "refused the search: no index for [hidden]",
        ),
    ] {
        let (address, _) = scripted("* OK mail\r\n", move |line| imap(line, end)).await;
        gateway.set("AIHUMMER_IMAP_URL", &format!("imap://ann:s3cret+%2F%40word@{address}")).await;
        agent
            .call("mail", json!({"action": "search", "unread": true}))
            .await
            .assert_error(502, "failed", expected);
    }
    let listed = agent.call("mail", json!({"action": "folders"})).await;
    assert_eq!(listed.result()["folders"], json!([{"name": "R&D-team"}]), "it is not valid modified UTF-7");
}

#[tokio::test]
async fn calls_share_a_connection_and_latin_search_words_need_no_round_trip() {
    let (outbox, sent) = scripted("220 mail\r\n", |line| smtp(line, Some("250 taken\r\n"))).await;
    let (inbox, asked) = scripted("* OK mail\r\n", |line| imap(line, Some("TAG OK done\r\n"))).await;
    let inbox = format!("imap://ann:s3cret-word@{inbox}");
    let settings =
        [("AIHUMMER_MAIL_FROM", SENDER), ("AIHUMMER_SMTP_HOST", &*outbox), ("AIHUMMER_IMAP_URL", &*inbox)];
    let (_gateway, agent) = ungated(&settings).await;
    for subject in ["one", "a \"b\" \\"] {
        agent.call("mail", message(json!({"subject": subject}))).await.result();
        agent.call("mail", json!({"action": "search", "subject": subject})).await.result();
    }
    let (sent, asked) = (sent.lock().unwrap(), asked.lock().unwrap());
    assert_eq!((sent.matches("EHLO").count(), asked.matches("LOGIN").count()), (1, 1), "{sent}{asked}");
    assert_contains(&*asked, r#"SEARCH SUBJECT "a \"b\" \\""#);
}
