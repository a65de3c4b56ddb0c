//! What `web_fetch` keeps of an HTML page.

use super::*;
use crate::harness::assert_contains;

const SAYS_ARTICLE: &str = r#"<meta property="og:type" content="article">"#;

fn prose(subject: &str) -> String {
    format!(
        "Of {subject} there is much to tell, and those who live by the water, as we do, have told it often. "
    )
    .repeat(3)
}

fn page(head: &str, content: &str) -> (&'static str, Vec<u8>) {
    let html = format!(
        "<!doctype html><title>Tides &amp; times</title>{head}<script>track('SCRIPT')</script><style>p{{}}</style>\
         <nav><a href='/'>MENU</a></nav>{content}<div hidden>HIDDEN</div><footer>FOOTER</footer>"
    );
    ("text/html; charset=utf-8", html.into())
}

#[track_caller]
fn assert_clean(reply: &Reply) {
    for junk in ["SCRIPT", "MENU", "HIDDEN", "FOOTER"] {
        assert!(!text(reply).contains(junk), "{junk} in {}", text(reply));
    }
}

#[tokio::test]
async fn an_article_comes_as_markdown_with_its_title_links_and_tables() {
    let (ebb, flow) = (prose("the ebb"), prose("the flow"));
    let content = format!(
        "<article><p>{ebb}See <a href='../chart?a=1&amp;b=2'>the tide_chart</a>.</p>\
         <figure><img src=sea.png><figcaption>CAPTION</figcaption></figure><h2>Heights</h2>\
         <table><tr><th>Port<th>Metres<tr><td>Brest<td>7.5</table><p>{flow}</p>\
         <pre><code class='language-sh'>tide --port brest\n  --days 2</code></pre></article>\
         <div class=comments><p>COMMENT that goes on for long enough to be taken for prose.</p></div>"
    );
    let web = Web::serving([page(SAYS_ARTICLE, &content)]).await;
    let reply = web.fetch("/0").await;
    let expected = format!(
        "{ebb}See [the tide_chart]({}/chart?a=1&b=2).\n\n## Heights\n\n\
         | Port | Metres |\n| ---- | ------ |\n| Brest | 7.5 |\n\n{}\n\n```sh\ntide --port brest\n  --days 2\n```",
        web.site.url,
        flow.trim()
    );
    let url = format!("{}/0", web.site.url);
    assert_eq!(
        reply.result(),
        &json!({"title": "Tides & times", "url": url, "scope": "article", "text": expected})
    );

    let plain = web.call("web_fetch", "/0", json!({"format": "text"})).await;
    assert_contains(text(&plain), "See the tide_chart.\n\nHeights\n\nPort Metres\nBrest 7.5");
    let raw = web.call("web_fetch", "/0", json!({"format": "raw"})).await;
    assert_eq!(text(&raw).as_bytes(), page(SAYS_ARTICLE, &content).1);
    let whole = web.call("web_fetch", "/0", json!({"whole_page": true})).await;
    for part in ["[MENU]", "COMMENT", "CAPTION", "FOOTER"] {
        assert_contains(text(&whole), part);
    }
}

#[tokio::test]
async fn an_index_a_reference_and_a_thread_keep_their_content_even_if_they_claim_to_be_articles() {
    let each = |item: &dyn Fn(usize) -> String| (1..=30).map(item).collect::<String>();
    let intro = prose("this page");
    let index = format!(
        "<div><p>{intro}</p><ul>{}</ul></div>",
        each(&|n| format!("<li><a href='/{n}'>The guide to ITEM{n}.</a>"))
    );
    let reference = format!(
        "<main><div class=intro><p>{intro}</p><p>{intro}</p></div>{}</main>",
        each(&|n| format!("<div class=related><h3>get</h3><pre>GET /ITEM{n}.</pre></div>"))
    );
    let post = |n| {
        let words = prose(&format!("ITEM{n}.")).repeat(if n == 1 { 8 } else { 1 });
        format!("<div class='comment row{}'><b>user</b><div class=body><p>{words}</p></div></div>", n % 2)
    };
    let thread = each(&post);
    let table_thread = format!(
        "<table>{}</table>",
        each(&|n| format!("<tr><td>user<td><blockquote>a</blockquote>ITEM{n}. Yes"))
    );
    let contents = [index, reference, thread, table_thread];
    let pages: Vec<_> = ["", SAYS_ARTICLE]
        .iter()
        .flat_map(|head| contents.iter().map(|content| page(head, content)))
        .collect();

    let web = Web::serving(pages.clone()).await;
    for number in 0..pages.len() {
        let reply = web.fetch(&format!("/{number}")).await;
        assert_clean(&reply);
        for item in 1..=30 {
            assert!(
                text(&reply).contains(&format!("ITEM{item}.")),
                "page {number} lost item {item}: {}",
                reply.body
            );
        }
    }
}

#[tokio::test]
async fn awkward_markup_comes_out_readable() {
    let table = [
        (
            "<nav>Home</nav><p>Short, yet the content.</p><div class=sidebar>Ads</div>",
            "Short, yet the content.",
        ),
        ("<dl><dt>ebb<dd>out<dt>flow<dd>in</dl>", "ebb\n\nout\n\nflow\n\nin"),
        ("<h2><a name=x></a>Usage<a href=#usage>¶</a></h2>", "## Usage"),
        (
            "<base href='http://docs.invalid/v2/'><a href=a><h3>Title</h3><p>Teaser</p></a>",
            "[Title Teaser](http://docs.invalid/v2/a)",
        ),
        ("<a href='javascript:alert(1)'>Open</a> <a href='/x'> <i></i> </a>", "Open"),
        ("<p># [not](a link) <b>&lt;b&gt;</b></p>", r"\# \[not\](a link) **\<b>**"),
        ("<pre>one<br>two<button>Copy</button></pre>", "```\none\ntwo\n```"),
        (
            "<table><caption>Tides</caption><thead><tr><td><td>A<td>B<tbody><tr><td rowspan=2>x<td colspan=2>a|b<tr><td>1<td><img alt=yes></table>",
            "Tides\n\n|  | A | B |\n| - | - | - |\n| x | a\\|b |  |\n|  | 1 | yes |",
        ),
        ("<table><tr><td>left<td><table><tr><td>inner</table></table>", "left\n\ninner"),
        ("<nav><a href='http://docs.invalid/'>Only a menu</a></nav>", "[Only a menu](http://docs.invalid/)"),
    ];
    let web = Web::serving(table.map(|(html, _)| ("text/html", html.into()))).await;
    for (number, (html, expected)) in table.iter().enumerate() {
        assert_eq!(text(&web.fetch(&format!("/{number}")).await), *expected, "{html}");
    }
}

#[tokio::test]
async fn an_encoding_is_read_from_the_mark_the_header_or_a_meta_tag() {
    use encoding_rs::{GBK, UTF_8, WINDOWS_1251};
    let (russian, chinese) = ("Приливы и отливы", "潮汐时间表");
    let late = format!("<script>{}</script><meta charset=gb2312>", "0;".repeat(5000));
    let table = [
        ("text/html; charset=windows-1251", "", WINDOWS_1251, russian),
        ("TEXT/HTML;Charset=\"CP1251\"", "<meta charset=utf-8>", WINDOWS_1251, russian),
        ("text/html", "<!-- <meta charset=gbk> --><META CHARSET='Windows-1251'>", WINDOWS_1251, russian),
        ("text/html; charset=GBK", "", GBK, chinese),
        (
            "text/html; charset=none",
            r#"<meta http-equiv="Content-Type" content="text/html; charset=gbk">"#,
            GBK,
            chinese,
        ),
        ("text/html", &late, GBK, chinese),
        ("text/html; charset=windows-1251", "\u{feff}", UTF_8, russian),
        ("text/html", "<meta charset=utf-16>", UTF_8, russian),
        ("application/xhtml+xml", "<?xml version='1.0' encoding='windows-1251'?>", WINDOWS_1251, russian),
        ("text/html", "", UTF_8, chinese),
    ];
    let encoded = table.map(|(content_type, head, encoding, words)| {
        (content_type, encoding.encode(&format!("{head}<title>{words}</title><p>{words}")).0.into())
    });
    let unnamed = ("text/html", WINDOWS_1251.encode(russian).0.into());
    let web = Web::serving(encoded.into_iter().chain([unnamed])).await;
    for (number, (.., words)) in table.iter().enumerate() {
        let reply = web.fetch(&format!("/{number}")).await;
        assert_eq!((text(&reply), reply.result()["title"].as_str()), (*words, Some(*words)), "row {number}");
    }
    assert_contains(&web.fetch(&format!("/{}", table.len())).await.result()["note"], "not valid UTF-8");
}

#[tokio::test]
async fn a_long_page_comes_in_parts_of_one_copy_that_no_other_agent_gets() {
    let words: Vec<_> = (0..6000).map(|number| format!("слово{number}")).collect();
    let web = Web::serving([("text/html; charset=utf-8", format!("<p>{}", words.join(" ")).into())]).await;
    let mut reply = web.fetch("/0").await;
    assert_eq!(text(&reply).chars().count(), 20_000);
    assert_contains(&reply.result()["note"], "offset 20000");

    let stranger = web.gateway.agent("stranger").await;
    stranger.call("web_fetch", json!({"url": format!("{}/0", web.site.url), "offset": 5})).await.result();
    let mut whole = text(&reply).to_owned();
    while let Some(offset) = reply.result()["next_offset"].as_u64() {
        reply = web.call("web_fetch", "/0", json!({"offset": offset, "max_chars": 9000})).await;
        whole += text(&reply);
    }
    assert_eq!((whole, web.site.received().len()), (words.join(" "), 2));
    web.call("web_fetch", "/0", json!({"offset": 99_999})).await.assert_error(422, "refused", "past the end");
}

#[tokio::test]
async fn an_error_status_and_a_page_without_text_are_named() {
    let web = Web::serving([("text/html", "<div id=app></div><script>start()</script>".into())]).await;
    assert_failure(&web.fetch("/missing").await, "http_error", "404 Not Found");
    assert_contains(&web.fetch("/0").await.result()["note"], "only a browser can read it");
}
