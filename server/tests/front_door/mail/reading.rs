use base64::{Engine, prelude::BASE64_STANDARD};
use encoding_rs::{KOI8_R, WINDOWS_1251};

use super::*;

/// `Счета`, in a maildir.
const INVOICES: &str = ".&BCEERwQ1BEIEMA-";

fn letter(from: &str, subject: &str, rest: impl AsRef<[u8]>) -> Vec<u8> {
    let subject = BASE64_STANDARD.encode(KOI8_R.encode(subject).0);
    let headers = format!(
        "From: {from}\r\nTo: Ann <ann@corp.test>\r\nSubject: =?koi8-r?B?{subject}?=\r\n\
         Date: Thu, 01 Jan 2026 15:00:00 +0300\r\nMIME-Version: 1.0\r\n"
    );
    [headers.as_bytes(), rest.as_ref()].concat()
}

fn plain(from: &str, subject: &str, text: &str) -> Vec<u8> {
    let rest = format!("Content-Type: text/plain; charset=windows-1251\r\n\r\n{text}\r\n");
    letter(from, subject, WINDOWS_1251.encode(&rest).0)
}

/// Each part is its headers and its bytes.
fn mixed(headers: &str, parts: &[(&str, &[u8])]) -> Vec<u8> {
    let mut rest = format!("{headers}Content-Type: multipart/mixed; boundary=B\r\n\r\n");
    for (headers, bytes) in parts {
        let lines: Vec<_> = bytes.chunks(57).map(|line| BASE64_STANDARD.encode(line)).collect();
        rest += &format!(
            "--B\r\n{headers}\r\nContent-Transfer-Encoding: base64\r\n\r\n{}\r\n",
            lines.join("\r\n")
        );
    }
    letter("\"Lee, Bob\" <bob@corp.test>", "Отчёт", rest + "--B--\r\n")
}

async fn ask(agent: &Agent, action: &str, mut arguments: Value) -> Reply {
    arguments["action"] = action.into();
    agent.call("mail", arguments).await
}

fn uids(reply: &Reply) -> Vec<u64> {
    reply.result()["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|message| message["uid"].as_u64().unwrap())
        .collect()
}

#[tokio::test]
async fn folders_are_listed_and_searched_in_any_alphabet_and_search_words_stay_words() {
    let messages = [
        ("", "S", plain("Bob <bob@corp.test>", "Счёт за май", "Просим оплатить до пятницы.")),
        (
            "",
            "",
            plain(
                "=?utf-8?B?0JjQstCw0L0=?= <ivan@other.test>",
                "Встреча",
                "Оплатить обед? Say \"yes\" (OR no).",
            ),
        ),
        ("", "", plain("bob@corp.test", "Lunch", "At noon.")),
        (INVOICES, "", plain("bank@other.test", "Выписка", "Остаток")),
        (".R&-D \"new\"", "", plain("lab@corp.test", "Results", "None.")),
    ];
    let dovecot = Dovecot::start(&messages, None).await;
    let (_gateway, agent) = dovecot.reader().await;
    let folders = json!([{"name": "INBOX"}, {"name": "R&D \"new\""}, {"name": "Sent", "role": "sent"}, {"name": "Счета"}]);
    assert_eq!(ask(&agent, "folders", json!({})).await.result()["folders"], folders);

    for (filters, expected) in [
        (json!({}), vec![3, 2, 1]),
        (json!({"query": "", "to": [], "unread": false, "since": null}), vec![3, 2, 1]),
        (json!({"query": "ОПЛАТИТЬ"}), vec![2, 1]),
        (json!({"query": "пятницы оплатить"}), vec![1]),
        (json!({"subject": "счёт за"}), vec![1]),
        (json!({"from": "Иван"}), vec![2]),
        (json!({"from": "bob@", "unread": true}), vec![3]),
        (json!({"to": "nobody"}), vec![]),
        (json!({"since": "2026-01-02", "before": "2026-01-03"}), vec![2]),
        (json!({"query": "\"yes\" (OR"}), vec![2]),
        (json!({"subject": "Lunch\\"}), vec![]),
        (json!({"subject": "x\" OR ALL ALL {5}"}), vec![]),
        (json!({"folder": "Счета", "query": "остаток"}), vec![1]),
        (json!({"folder": "R&D \"new\""}), vec![1]),
        (json!({"folder": "Sent"}), vec![]),
        (json!({"limit": 2, "offset": 2}), vec![1]),
    ] {
        assert_eq!(uids(&ask(&agent, "search", filters.clone()).await), expected, "{filters}");
    }
    let first = ask(&agent, "search", json!({"query": "оплатить", "limit": 1})).await;
    assert_eq!((&first.result()["total"], &first.result()["next_offset"]), (&json!(2), &json!(1)));
    let expected = json!({
        "uid": 2, "unread": true, "size": messages[1].2.len(), "from": "Иван <ivan@other.test>",
        "to": ["Ann <ann@corp.test>"], "subject": "Встреча", "date": "2026-01-01T15:00:00+03:00",
    });
    assert_eq!(first.result()["messages"], json!([expected]));

    for (action, arguments, expected) in [
        ("search", json!({"folder": "Счёта"}), "Did you mean Счета?"),
        ("search", json!({"folder": "INBOX\r\nA1 DELETE Sent"}), "folder must be one line"),
        ("search", json!({"subject": "a\r\nA1 DELETE Sent"}), "subject must be one line"),
        ("search", json!({"since": "yesterday"}), "such as 2027-01-31"),
        ("search", json!({"limit": 101}), "from 1 to 100"),
        ("search", json!({"query": "word ".repeat(21)}), "at most 20"),
        ("search", json!({"body": "noon"}), "takes no body"),
        ("read", json!({}), "needs the uid"),
        ("read", json!({"uid": 9}), "no message with uid 9"),
    ] {
        ask(&agent, action, arguments).await.assert_error(422, "refused", expected);
    }
    agent.call("mail", message(json!({}))).await.assert_error(403, "refused", "AIHUMMER_SMTP_HOST");
    let many =
        futures::future::join_all((0..12).map(|_| ask(&agent, "search", json!({"from": "bob"})))).await;
    assert!(many.iter().all(|reply| uids(reply) == [3, 1]));
}

#[tokio::test]
async fn a_read_needs_no_approval_marks_nothing_and_stores_attachments_byte_for_byte() {
    let html =
        "<html><style>p {color: red}</style><p>См. <a href=\"https://corp.test/report?id=7\">отчёт</a>.</p>";
    let sheet = WINDOWS_1251.encode("Сумма;1\r\nИтого;2\n").0;
    let desk = format!("case-1@{0}.{0}.corp.test", "d".repeat(60));
    let report = mixed(
        &format!(
            "Message-ID: <third@corp.test>\r\nReferences: <first@corp.test> <second@corp.test>\r\n\
             Cc: carol@corp.test\r\nReply-To: {desk}\r\n"
        ),
        &[
            ("Content-Type: text/html; charset=utf-8", html.as_bytes()),
            (
                "Content-Type: text/csv\r\nContent-Disposition: attachment; filename*=utf-8''..%2F%D0%9C%D0%B0%D0%B9.csv",
                &sheet,
            ),
            ("Content-Type: application/octet-stream; name=\"scan.pdf\"", &[7; 1_100_000]),
        ],
    );
    let long = "Строка письма.\r\n".repeat(200) + "Конец";
    let nested = letter(
        "eve@other.test",
        "Deep",
        "Content-Type: message/rfc822\r\n\r\n".repeat(30_000) + "Subject: x\r\n\r\ny",
    );
    let versions = "--B\r\n\r\n \r\n--B\r\nContent-Type: text/html\r\n\r\n<p>News</p>\r\n--B--\r\n";
    let newsletter = letter(
        "shop@other.test",
        "News",
        format!("Content-Type: multipart/alternative; boundary=B\r\n\r\n{versions}"),
    );
    let messages = [
        ("", "", report),
        ("", "", plain("bob@corp.test", "Long", &long)),
        ("", "", nested),
        ("", "S", newsletter),
    ];
    let dovecot = Dovecot::start(&messages, None).await;
    let (gateway, agent) = dovecot.reader().await;
    let limits = [
        ("AIHUMMER_APPROVAL_TOOLS", "*:write"),
        ("AIHUMMER_FILE_MAX_MB", "1"),
        ("AIHUMMER_MAX_RESULT_CHARS", "2000"),
    ];
    configure(&gateway, &limits).await;
    let files = dovecot.inbox_files();

    let reply = ask(&agent, "read", json!({"uid": 1})).await;
    let read = reply.result();
    assert_eq!(read["text"], "См. [отчёт](https://corp.test/report?id=7).");
    assert_eq!(
        (&read["from"], &read["cc"]),
        (&json!("\"Lee, Bob\" <bob@corp.test>"), &json!(["carol@corp.test"]))
    );
    assert_eq!(read["reply_to"], json!([desk]), "a reply cannot go to a cut address");
    assert_eq!(read["message_id"], "<third@corp.test>");
    assert_eq!(read["references"], json!(["<first@corp.test>", "<second@corp.test>"]));
    let [stored, too_large] = [0, 1].map(|index| &read["attachments"][index]);
    assert_eq!((&stored["name"], &stored["media_type"]), (&json!("Май.csv"), &json!("text/csv")));
    assert_eq!(download(stored).await, sheet.as_ref());
    assert_eq!((&too_large["media_type"], &too_large["id"]), (&json!("application/pdf"), &Value::Null));
    assert_contains(&too_large["not_stored"], "at most 1 MB");

    let start = ask(&agent, "read", json!({"uid": 2})).await;
    let end = ask(&agent, "read", json!({"uid": 2, "offset": start.result()["next_offset"]})).await;
    let text: String = [start, end].iter().map(|part| part.result()["text"].as_str().unwrap()).collect();
    assert_eq!(text, long.replace('\r', ""));

    assert_eq!(ask(&agent, "read", json!({"uid": 4})).await.result()["text"], "News");

    // A message nested past all reason can fail its own read, and nothing else.
    let deep = ask(&agent, "read", json!({"uid": 3})).await;
    assert!(deep.http == 200 || deep.body["error"]["code"] == "unreadable", "{}", deep.body);
    assert_eq!(uids(&ask(&agent, "search", json!({"unread": true})).await), [3, 2, 1]);
    assert_eq!(dovecot.inbox_files(), files);

    // What a read gives is what a reply takes.
    let mailpit = Mailpit::start(&[]).await;
    let sending = [
        ("AIHUMMER_SMTP_HOST", &*mailpit.address),
        ("AIHUMMER_MAIL_FROM", SENDER),
        ("AIHUMMER_APPROVAL_TOOLS", "none"),
    ];
    configure(&gateway, &sending).await;
    let answer = json!({"to": read["from"], "in_reply_to": read["message_id"], "references": read["references"], "attachments": stored["id"]});
    agent.call("mail", message(answer)).await.result();
    let thread = &mailpit.get("message/latest/headers").await["References"];
    assert_eq!(thread[0], "<first@corp.test> <second@corp.test> <third@corp.test>");
    assert_contains(mailpit.get("message/latest/raw").await, &BASE64_STANDARD.encode(&sheet));
}
