use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::*;

#[tokio::test]
async fn both_kinds_of_tls_work_with_a_companys_authority_and_with_no_other() {
    let authority = Authority::new();
    let (starttls, implicit, dovecot) = tokio::join!(
        Mailpit::secured(&authority, "--smtp-require-starttls"),
        Mailpit::secured(&authority, "--smtp-require-tls"),
        Dovecot::start(&[], Some(&authority)),
    );
    let (gateway, agent) = ungated(&[("AIHUMMER_MAIL_FROM", SENDER)]).await;
    let login = format!("ann:{}", utf8_percent_encode(PASSWORD, NON_ALPHANUMERIC));
    let both = async |host: &str, is_implicit: bool| {
        let (s, smtp, imap) = if is_implicit {
            ("s", implicit.port, dovecot.tls_port)
        } else {
            ("", starttls.port, dovecot.port)
        };
        let [smtp, imap] = [("smtp", smtp), ("imap", imap)]
            .map(|(scheme, port)| format!("{scheme}{s}://{login}@{host}:{port}"));
        configure(&gateway, &[("AIHUMMER_SMTP_URL", &smtp), ("AIHUMMER_IMAP_URL", &imap)]).await;
        [agent.call("mail", message(json!({}))).await, agent.call("mail", json!({"action": "folders"})).await]
    };
    for is_implicit in [false, true] {
        for reply in both("localhost", is_implicit).await {
            reply.assert_error(502, "failed", "an admin can add it to AIHUMMER_CA_FILE");
        }
    }
    gateway.set("AIHUMMER_CA_FILE", &authority.file("ca.pem")).await;
    for is_implicit in [false, true] {
        for reply in both("127.0.0.1", is_implicit).await {
            reply.assert_error(502, "failed", "the certificate is for another host");
        }
        for reply in both("localhost", is_implicit).await {
            reply.result();
        }
    }
    assert_eq!((starttls.count().await, implicit.count().await), (1, 1));

    let admin = Person::admin(&gateway).await;
    let report = admin.check("mail").await;
    assert_contains(&report["Ok"], "takes mail from agents@corp.test");
    assert_contains(&report["Ok"], "Messages in INBOX: 0");
    // A field is used before the URL's part.
    configure(
        &gateway,
        &[("AIHUMMER_SMTP_PASSWORD", "wrong-password-1"), ("AIHUMMER_IMAP_PASSWORD", "wrong-password-1")],
    )
    .await;
    let report = admin.check("mail").await;
    for protocol in ["SMTP", "IMAP"] {
        assert_contains(
            &report["Err"],
            &format!("refused the login. An admin should check AIHUMMER_{protocol}_USER"),
        );
    }
    assert_eq!(implicit.count().await, 1, "a check sends nothing");
    let shown = [gateway.cli(&["settings", "list"]).await, gateway.log(), report.to_string()].concat();
    assert!(
        !shown.contains("wrong-password") && !shown.contains("пароль\"") && !shown.contains(&login),
        "{shown}"
    );
}

#[tokio::test]
async fn it_is_off_until_it_is_set_up_and_says_what_is_missing() {
    let (gateway, agent) = ungated(&[]).await;
    let is_off_because = async |reason: &str| {
        assert!(!agent.tool_names().await.contains(&"mail".into()));
        assert_contains(gateway.cli_json(&["tools", "list"]).await, reason);
    };
    is_off_because("No mail server is set.").await;
    for (key, value, reason) in [
        ("AIHUMMER_SMTP_HOST", "localhost", "No sender is set in AIHUMMER_MAIL_FROM."),
        ("AIHUMMER_SMTP_USER", "ann", "no password in AIHUMMER_SMTP_PASSWORD"),
        ("AIHUMMER_SMTP_URL", "smtp://localhost", "Both AIHUMMER_SMTP_HOST and AIHUMMER_SMTP_URL are set"),
    ] {
        gateway.set(key, value).await;
        is_off_because(reason).await;
    }
    for (key, value, expected) in [
        ("AIHUMMER_SMTP_HOST", "mail.invalid?tls=off", "on loopback only"),
        ("AIHUMMER_SMTP_URL", "https://ann:s3cret@mail.invalid", "smtp:// or smtps://"),
        ("AIHUMMER_IMAP_URL", "imap://ann:s3cret/x@mail.invalid", "percent-encoded"),
        ("AIHUMMER_MAIL_FROM", "a@corp.test, b@corp.test", "one address"),
        ("AIHUMMER_APPROVAL_MAIL_TO", "ann", "addresses"),
    ] {
        let error = gateway.cli_error(&["settings", "set", key, value]).await;
        assert!(error.contains(expected) && !error.contains("s3cret"), "{error}");
    }
}
