use std::io::Write;

use axum::{body::Body, routing::get};
use flate2::{Compression, write::GzEncoder};
use futures::stream;

use super::*;
use crate::harness::{assert_contains, eventually};

#[tokio::test]
async fn a_server_that_is_not_listed_sees_no_connection_in_any_spelling() {
    let (web, other) =
        (Web::start(Router::new().route("/to", redirector(302))).await, Stub::agreeable().await);
    let port = other.address.rsplit(':').next().unwrap();
    let spellings = "127.0.0.1 127.0.0.1. 127.1 2130706433 0x7f000001 0177.0.0.1 [::ffff:127.0.0.1] localhost LOCALHOST. \
                     a.localhost ①②⑦.0.0.1";
    let disguised = format!("{}@127.0.0.1", web.site.address);
    for host in spellings.split(' ').chain([&*disguised]) {
        let url = format!("http://{host}:{port}/");
        let mut replies = vec![
            web.agent.call("web_fetch", json!({"url": url})).await,
            web.agent.call("http_request", json!({"method": "GET", "url": url})).await,
            web.agent.call("http_request", json!({"method": "POST", "url": url})).await,
        ];
        if host.is_ascii() {
            replies.extend([
                web.fetch(&format!("/to?{url}")).await,
                web.request("GET", &format!("/to?{url}")).await,
            ]);
        }
        for reply in replies {
            reply.assert_error(
                403,
                "refused",
                "a loopback address. An admin can add it to AIHUMMER_EGRESS_ALLOW.",
            );
            assert_eq!(reply.body["error"]["code"], "egress_refused");
        }
    }
    assert_eq!(other.connections(), 0);
}

#[tokio::test]
async fn only_http_and_https_are_spoken() {
    let web = Web::start(Router::new().route("/to", redirector(302))).await;
    web.gateway.write_file("secret.txt", "secret");
    let file = format!("file://{}/agent-files/secret.txt", web.gateway.data_dir().display());
    for url in [&*file, &format!("ftp://{}/", web.site.address), "data:text/plain,hi", "wiki/page"] {
        web.agent.call("web_fetch", json!({"url": url})).await.assert_error(
            422,
            "refused",
            "http:// or https://",
        );
    }
    assert_failure(
        &web.fetch(&format!("/to?{file}")).await,
        "bad_redirect",
        "other than an http or https URL",
    );
}

#[tokio::test]
async fn the_gateways_own_port_stays_closed_though_the_list_covers_it() {
    let web = Web::start(Router::new().route("/to", redirector(302)).fallback("ok")).await;
    web.gateway.set("AIHUMMER_EGRESS_ALLOW", "127.0.0.0/8, localhost, ::1").await;
    assert_eq!(text(&web.fetch("/").await), "ok");
    for url in [format!("{}/healthz", web.gateway.url), web.gateway.url.replace("127.0.0.1", "localhost")] {
        for reply in
            [web.agent.call("web_fetch", json!({"url": url})).await, web.fetch(&format!("/to?{url}")).await]
        {
            reply.assert_error(403, "refused", "belongs to the gateway");
        }
    }
}

#[tokio::test]
async fn no_approver_is_asked_about_a_write_that_the_guard_refuses() {
    let (gateway, other) = (Gateway::start().await, Stub::agreeable().await);
    let reply =
        gateway.agent("writer").await.call("http_request", json!({"method": "POST", "url": other.url})).await;
    reply.assert_error(403, "refused", "AIHUMMER_EGRESS_ALLOW");
    assert_eq!((gateway.pending().await.len(), other.connections()), (0, 0));
}

#[tokio::test]
async fn a_host_taken_off_the_list_is_closed_at_once_even_in_the_middle_of_a_call() {
    let never_ends = get(async || Body::from_stream(stream::pending::<std::io::Result<String>>()));
    let web = Web::start(Router::new().route("/slow", never_ends).fallback("0123456789")).await;
    let part = async |offset| web.call("web_fetch", "/", json!({"offset": offset, "max_chars": 2})).await;
    assert_eq!(text(&part(0).await), "01");

    let close = async {
        eventually("the slow call arrives", async || (web.site.received().len() == 2).then_some(())).await;
        web.gateway.cli(&["settings", "unset", "AIHUMMER_EGRESS_ALLOW"]).await;
    };
    let (slow, ()) = tokio::join!(web.fetch("/slow"), close);
    for reply in [slow, part(0).await, part(2).await] {
        reply.assert_error(403, "refused", "AIHUMMER_EGRESS_ALLOW");
    }
    assert_eq!(web.site.received().len(), 2);
}

#[tokio::test]
async fn the_air_gap_narrows_the_tools_and_turns_off_those_with_nothing_to_reach() {
    let (web, searxng) = (Web::start(Router::new().fallback("ok")).await, Stub::agreeable().await);
    web.gateway.set("SEARXNG_URL", &searxng.url).await;
    web.gateway.set("AIHUMMER_AIRGAPPED", "1").await;

    assert_eq!(text(&web.fetch("/").await), "ok");
    let unlisted = web.agent.call("web_fetch", json!({"url": "http://words-of-the-model.invalid/"})).await;
    unlisted.assert_error(403, "refused", "air-gapped (AIHUMMER_AIRGAPPED)");
    let listed = web.agent.tool_names().await;
    for name in ["web_fetch", "http_request"] {
        assert_contains(&tool_view(&web.gateway, name).await["narrowed"], "AIHUMMER_EGRESS_ALLOW");
        assert!(listed.contains(&name.into()));
    }
    for name in ["github_get_file", "web_search"] {
        assert_eq!(tool_view(&web.gateway, name).await["off"]["cause"], "air_gap");
        assert!(!listed.contains(&name.into()));
    }
    assert_eq!(web.agent.call("web_search", json!({"query": "tides"})).await.status().1, "refused");
    assert_eq!(searxng.connections(), 0);

    web.gateway.set("AIHUMMER_EGRESS_ALLOW", &searxng.address).await;
    assert!(web.agent.tool_names().await.contains(&"web_search".into()));
    web.gateway.cli(&["settings", "unset", "AIHUMMER_EGRESS_ALLOW"]).await;
    for name in ["web_fetch", "http_request"] {
        assert_eq!(tool_view(&web.gateway, name).await["off"]["cause"], "air_gap");
    }
}

#[tokio::test]
async fn an_approval_notice_crosses_the_air_gap_with_none_of_the_models_words() {
    let (web, chat) = (Web::start(Router::new()).await, Stub::agreeable().await);
    web.gateway.set("AIHUMMER_APPROVAL_TOOLS", "*:write").await;
    web.gateway.set("AIHUMMER_APPROVAL_WEBHOOK_URL", &format!("{}/hooks/T0KEN", chat.url)).await;
    web.gateway.set("AIHUMMER_AIRGAPPED", "1").await;
    let id =
        web.agent.ask("http_request", json!({"method": "POST", "url": web.site.url, "body": "plans"})).await;

    let posted = eventually("the notice arrives", async || chat.received().pop()).await;
    let notice: Value = serde_json::from_str(&posted.body).unwrap();
    let (link, expiry) = (notice["url"].as_str().unwrap(), notice["expires_at"].as_str().unwrap());
    let expected = json!({
        "text": format!("`surfer` wants to run `http_request` and waits for a decision: {link}"),
        "event": "approval.pending", "call_id": id, "agent": "surfer", "tool": "http_request",
        "url": link, "expires_at": expiry,
    });
    assert_eq!((&notice, &*posted.path), (&expected, "/hooks/T0KEN"));
    assert!(link.contains(&id) && expiry.parse::<jiff::Timestamp>().unwrap() > jiff::Timestamp::now());
}

#[tokio::test]
async fn proxies_in_the_environment_are_ignored_and_internal_hosts_bypass_the_company_proxy() {
    let (site, proxy) = (Stub::agreeable().await, Stub::agreeable().await);
    let variables = ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "AIHUMMER_EGRESS_PROXY"];
    let gateway = Gateway::start_with(&variables.map(|name| (name, &*proxy.url))).await;
    let agent = gateway.agent("surfer").await;
    gateway.set("AIHUMMER_EGRESS_ALLOW", &site.address).await;
    assert_eq!(text(&agent.call("web_fetch", json!({"url": site.url})).await), "ok");

    gateway.set("AIHUMMER_EGRESS_PROXY", &proxy.url).await;
    assert_eq!(text(&agent.call("web_fetch", json!({"url": site.url})).await), "ok");
    agent.call("web_fetch", json!({"url": proxy.url})).await.assert_error(403, "refused", "loopback");
    assert_eq!(proxy.connections(), 0);
}

#[tokio::test]
async fn an_allow_list_with_a_mistake_is_rejected_and_the_entry_named() {
    let gateway = Gateway::start().await;
    let error = gateway.cli_error(&["settings", "set", "AIHUMMER_EGRESS_ALLOW", "wiki.corp, *.corp"]).await;
    assert_contains(error, "\"*.corp\" is none of these");
}

#[tokio::test]
async fn redirects_and_sizes_are_capped_after_decompression_and_for_errors_too() {
    let mut bomb = GzEncoder::new(Vec::new(), Compression::fast());
    bomb.write_all(&vec![b'a'; 21 << 20]).unwrap();
    let (bomb, headers) =
        (bomb.finish().unwrap(), [("content-encoding", "gzip"), ("content-type", "text/plain")]);
    let endless =
        get(async || Body::from_stream(stream::repeat_with(|| std::io::Result::Ok(vec![0; 1 << 16]))));
    let router = Router::new()
        .route("/loop", answer(302, &[("location", "/loop")], ""))
        .route("/bomb", answer(200, &headers, bomb.clone()))
        .route("/error", answer(500, &headers, bomb))
        .route("/endless", endless);
    let web = Web::start(router).await;

    assert_failure(&web.fetch("/loop").await, "bad_redirect", "more than 10 times");
    assert_eq!(web.site.received().len(), 11);
    assert_contains(&web.fetch("/bomb").await.result()["note"], "Only the first 20 MiB");
    assert_contains(&web.request("GET", "/error").await.result()["note"], "Only the first 10 MiB");
    assert_eq!(web.request("HEAD", "/bomb").await.result()["body"], "");
    assert_failure(&web.fetch("/endless").await, "too_large", "over 20 MiB");
}
