//! `web_fetch` on what is not a page, and on documents made to do harm.

use super::*;
use crate::harness::{assert_contains, eventually};

/// A PDF with a page for each content stream. Its `/Self` is a form that draws itself.
pub fn pdf(contents: &[&str]) -> Vec<u8> {
    let resources = "/Resources << /Font << /F 3 0 R >> /XObject << /Self 4 0 R >> >>";
    let stream =
        |keys: &str, data: &str| format!("<< {keys} /Length {} >>\nstream\n{data}\nendstream", data.len());
    let kids: String = (0..contents.len()).map(|page| format!("{} 0 R ", 6 + 2 * page)).collect();
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".into(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {} >>", contents.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding << /Differences [174 /fi] >> >>"
            .into(),
        stream(&format!("/Type /XObject /Subtype /Form /BBox [0 0 9 9] {resources}"), "/Self Do"),
        "<< /Title (Tide tables) >>".into(),
    ];
    for content in contents {
        let own = objects.len() + 2;
        objects.push(format!(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] {resources} /Contents {own} 0 R >>"
        ));
        objects.push(stream("", content));
    }

    let (mut file, mut offsets) = (String::from("%PDF-1.4\n"), String::new());
    for (index, object) in objects.iter().enumerate() {
        offsets += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{} 0 obj\n{object}\nendobj\n", index + 1);
    }
    let (size, start) = (objects.len() + 1, file.len());
    let trailer = format!("trailer\n<< /Size {size} /Root 1 0 R /Info 5 0 R >>\nstartxref\n{start}\n%%EOF\n");
    format!("{file}xref\n0 {size}\n0000000000 65535 f \n{offsets}{trailer}").into()
}

pub fn line(words: &str) -> String {
    format!("BT /F 12 Tf 50 700 Td ({words}) Tj ET")
}

#[tokio::test]
async fn text_and_json_come_as_they_are_and_a_picture_as_a_file() {
    let (notes, json) =
        ("# Notes\r\n\r\n  <b>kept</b>\n", r#"{"id": 12345678901234567890123, "html": "<p>"}"#);
    let web = Web::serving([
        ("text/plain", notes.into()),
        ("application/json", json.into()),
        ("image/png", vec![0x89, 0]),
    ])
    .await;
    assert_eq!((text(&web.fetch("/0").await), text(&web.fetch("/1").await)), (notes, json));
    assert_eq!(download(&web.fetch("/2").await).await, [0x89, 0]);
}

#[tokio::test]
async fn a_pdf_comes_as_the_text_of_its_pages() {
    let whole = pdf(&[&line("High water at six"), &line(r"Low water at \256ve")]);
    let web = Web::serving([
        ("application/pdf", whole.clone()),
        ("application/octet-stream", whole.clone()),
        ("application/pdf", pdf(&[&line("Readable"), "BT /Missing 12 Tf (lost) Tj ET"])),
        ("application/pdf", pdf(&["0 0 9 9 re f"])),
        ("application/pdf", whole[..100].into()),
    ])
    .await;
    for path in ["/0", "/1"] {
        let reply = web.fetch(path).await;
        assert_eq!(text(&reply), "[Page 1]\n\nHigh water at six\n\n[Page 2]\n\nLow water at five");
        assert_eq!(reply.result()["title"], "Tide tables");
    }
    assert_eq!(download(&web.call("web_fetch", "/0", json!({"format": "raw"})).await).await, whole);
    let partial = web.fetch("/2").await;
    assert_eq!(text(&partial), "[Page 1]\n\nReadable");
    assert_contains(&partial.result()["note"], "1 of the PDF's 2 pages could not be read");
    assert_contains(&web.fetch("/3").await.result()["note"], "may be scanned");
    assert_failure(&web.fetch("/4").await, "unreadable", "damaged");
}

#[tokio::test]
async fn a_document_that_crashes_its_parser_or_nests_without_end_fails_only_its_own_call() {
    let web = Web::serving([
        ("application/pdf", pdf(&["/Self Do"])),
        ("text/html", "<div>".repeat(1_000_000).into()),
        ("text/html", ("<div>".repeat(900) + "deep but fine").into()),
    ])
    .await;
    assert_failure(&web.fetch("/0").await, "unreadable", "malformed");
    assert_failure(&web.fetch("/1").await, "unreadable", "nested over 1024 elements deep");
    assert_eq!(text(&web.fetch("/2").await), "deep but fine");
}

/// The process ids of the gateway's children that are not yet dead.
fn workers_of(gateway: &Gateway) -> Vec<String> {
    let threads = std::fs::read_dir(format!("/proc/{}/task", gateway.process.id().unwrap())).unwrap();
    let lists =
        threads.filter_map(|thread| std::fs::read_to_string(thread.unwrap().path().join("children")).ok());
    lists.collect::<String>().split_whitespace().filter(|id| is_alive(id)).map(String::from).collect()
}

fn is_alive(process: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[tokio::test]
async fn a_slow_page_holds_up_no_other_and_its_parser_does_not_outlive_the_server() {
    // The parser compares each attribute with all before it, which here takes minutes.
    let slow = format!("<p {}>", (0..900_000).map(|number| format!("a{number} ")).collect::<String>());
    let mut web = Web::serving([("text/html", slow.into()), ("text/html", "<p>quick".into())]).await;
    let request = web.agent.request(reqwest::Method::POST, "/v1/tools/web_fetch");
    let slow_call = tokio::spawn(request.json(&json!({"url": format!("{}/0", web.site.url)})).send());
    let busy = eventually("a worker starts", async || workers_of(&web.gateway).pop()).await;
    assert_eq!(text(&web.fetch("/1").await), "quick");
    assert!(is_alive(&busy) && !slow_call.is_finished());
    assert!(!std::fs::read_to_string(format!("/proc/{busy}/environ")).unwrap().contains("AIHUMMER"));

    let workers = workers_of(&web.gateway);
    web.gateway.kill().await;
    eventually("the workers end", async || (!workers.iter().any(|id| is_alive(id))).then_some(())).await;
}
