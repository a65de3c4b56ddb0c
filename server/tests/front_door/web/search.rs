use std::process::Stdio;

use super::*;
use crate::harness::{Install, assert_contains, eventually};

/// A stand-in at `/<name>/search` for each way in which SearXNG answers.
struct Search(Web);

impl Search {
    async fn start(instances: Vec<(&str, MethodRouter)>) -> Self {
        let add = |router: Router, (name, answer)| router.route(&format!("/{name}/search"), answer);
        let web = Web::start(instances.into_iter().fold(Router::new(), add)).await;
        // The admin chose this address, so it needs no entry.
        web.gateway.cli(&["settings", "unset", "AIHUMMER_EGRESS_ALLOW"]).await;
        Self(web)
    }

    async fn at(&self, instance: &str, arguments: Value) -> Reply {
        self.0.gateway.set("SEARXNG_URL", &format!("{}/{instance}", self.0.site.url)).await;
        self.0.agent.call("web_search", arguments).await
    }
}

fn reply(body: Value) -> MethodRouter {
    answer(200, &[("content-type", "application/json")], body.to_string())
}

fn tides() -> Value {
    json!({"query": "tides"})
}

#[tokio::test]
async fn results_are_read_from_old_and_new_instances_alike() {
    let body = json!({
        "number_of_results": 0,
        "results": [
            {"url": "https://a.example/", "title": "A", "content": " two\n lines ", "publishedDate": "2026-08-01T00:00:00", "novel": 1},
            {"url": null, "title": "No link"},
            {"url": "javascript:alert(1)", "title": "Script"},
            {"url": "https://a.example/", "title": "A again"},
            {"url": "https://b.example/", "title": "B", "content": null, "publishedDate": null},
            {"url": "https://c.example/", "title": "Past the limit"},
        ],
        "infoboxes": [{"infobox": "Tide", "id": "https://wiki.example/Tide", "content": "Rise and fall"}],
        "answers": ["old", {"answer": "new"}, {"current": {"celsius": 9}}],
        "corrections": ["tide"], "suggestions": ["tidal lagoon"],
        "unresponsive_engines": [["google", "Suspended: CAPTCHA"]],
    });
    let search = Search::start(vec![("prefix", reply(body))]).await;
    let expected = json!({
        "results": [
            {"title": "Tide", "url": "https://wiki.example/Tide", "snippet": "Rise and fall"},
            {"title": "A", "url": "https://a.example/", "snippet": "two lines", "published": "2026-08-01T00:00:00"},
            {"title": "B", "url": "https://b.example/", "snippet": ""},
        ],
        "answers": ["old", "new", r#"{"current":{"celsius":9}}"#],
        "suggestions": ["tide", "tidal lagoon"],
        "failed_engines": ["google (Suspended: CAPTCHA)"],
    });
    let arguments = json!({
        "query": "!!g :de\u{1f}<3 a&format=csv", "limit": 3, "page": 2, "language": "ru", "time_range": "week", "category": "news",
    });
    for instance in ["prefix", "prefix/", "prefix/search?q=pasted"] {
        assert_eq!(search.at(instance, arguments.clone()).await.result(), &expected);
        let sent = search.0.site.received().pop().unwrap();
        let query = "q=%22%21%21g%22+%22%3Ade%22+%22%3C3%22+a%26format%3Dcsv&pageno=2&language=ru&time_range=week&categories=news";
        assert_eq!(sent.path, format!("/prefix/search?format=json&{query}"));
        for (name, wanted) in [
            ("accept", "text/html"),
            ("accept-encoding", "gzip"),
            ("accept-language", "*"),
            ("user-agent", "aihummer"),
        ] {
            assert_contains(sent.headers[name].to_str().unwrap(), wanted);
        }
    }
}

#[tokio::test]
async fn a_search_that_could_not_run_never_reads_as_no_results() {
    let elsewhere = Stub::agreeable().await;
    let table = [
        (answer(403, &[], "<html>Forbidden"), "search_json_off", "add json to search.formats"),
        (
            reply(json!({"results": [], "unresponsive_engines": [["brave", "тайм-аут"]]})),
            "search_engines_failed",
            "brave (тайм-аут)",
        ),
        (answer(429, &[], "Too Many Requests"), "search_rate_limited", "pass_ip"),
        (answer(302, &[("location", &elsewhere.url)], ""), "search_redirected", "not followed"),
        (answer(200, &[], "<html>A search page"), "search_not_searxng", "check SEARXNG_URL"),
        (reply(json!({"ok": true})), "search_not_searxng", "check SEARXNG_URL"),
        (answer(404, &[], ""), "search_not_searxng", "404"),
        (answer(500, &[], r#"{"error": "search error"}"#), "search_failed", "500"),
    ];
    let names: Vec<_> = (0..table.len()).map(|number| number.to_string()).collect();
    let search =
        Search::start(names.iter().zip(&table).map(|(name, row)| (&**name, row.0.clone())).collect()).await;
    for (name, (_, code, message)) in names.iter().zip(&table) {
        assert_failure(&search.at(name, tides()).await, code, message);
    }
    assert_eq!(elsewhere.connections(), 0);
}

#[tokio::test]
async fn an_empty_answer_says_what_may_have_caused_it() {
    let answered = json!({"results": [], "answers": [{"answer": "4"}]});
    let search =
        Search::start(vec![("empty", reply(json!({"results": []}))), ("answered", reply(answered))]).await;
    for (arguments, note) in [
        (tides(), "Nothing matched"),
        (json!({"query": "tides", "page": 9}), "past the last"),
        (json!({"query": "tides", "time_range": "day"}), "without time_range"),
    ] {
        assert_contains(&search.at("empty", arguments).await.result()["note"], note);
    }
    assert_eq!(search.at("answered", tides()).await.result(), &json!({"results": [], "answers": ["4"]}));

    for (arguments, problem) in [
        (json!({"query": " "}), "query is empty"),
        (json!({"query": "a", "page": 0}), "counts from 1"),
        (json!({"query": "a", "category": "newz"}), "`news`"),
        (json!({"query": "a", "language": "по-русски"}), "a code such as"),
    ] {
        search.0.agent.call("web_search", arguments).await.assert_error(422, "refused", problem);
    }
    assert_eq!(search.0.site.received().len(), 4);
}

#[tokio::test]
async fn it_is_off_without_an_instance_and_with_no_search() {
    assert_contains(&tool_view(&Gateway::start().await, "web_search").await["off"]["remedy"], "SEARXNG_URL");

    let searxng = Stub::agreeable().await;
    let gateway = Install::new().await.serve(&[("SEARXNG_URL", &searxng.url)], &["--no-search"]).await;
    let agent = gateway.agent("surfer").await;
    assert!(!agent.tool_names().await.contains(&"web_search".into()));
    assert_contains(&agent.call("web_search", tides()).await.body["error"]["message"], "--no-search");
    assert_eq!(searxng.connections(), 0);
}

#[tokio::test]
async fn a_real_searx_answers() {
    let install = Install::new().await;
    let (settings, log) = (install.scratch().join("searx.yml"), install.scratch().join("searx.log"));
    std::fs::write(&settings, include_str!("searx.yml")).unwrap();
    let mut command = tokio::process::Command::new("searx-run");
    command
        .env("SEARX_SETTINGS_PATH", settings)
        .stdout(Stdio::null())
        .stderr(std::fs::File::create(&log).unwrap());
    let mut searx = command.kill_on_drop(true).spawn().expect("this test needs Debian's package searx");
    let url = eventually("searx listens", async || {
        let log = std::fs::read_to_string(&log).unwrap();
        assert!(searx.try_wait().unwrap().is_none(), "searx ended: {log}");
        Some(log.split_once("Running on ")?.1.split_once('\n')?.0.to_owned())
    })
    .await;
    let gateway = install.serve(&[("SEARXNG_URL", &url)], &[]).await;
    let agent = gateway.agent("surfer").await;
    let search = async |arguments| agent.call("web_search", arguments).await;

    let hit = json!({"title": "Tidal basics", "url": "https://energy.example/tides", "snippet": "You asked for \"!!g\" \":de\" tides ёж"});
    assert_eq!(search(json!({"query": "!!g :de tides ёж"})).await.result(), &json!({"results": [hit]}));
    assert_contains(&search(json!({"query": "moon"})).await.result()["note"], "Nothing matched");
    assert_failure(
        &search(json!({"query": "tides", "category": "news"})).await,
        "search_engines_failed",
        "broken",
    );
    search(json!({"query": "tides", "language": "x-"})).await.assert_error(
        422,
        "refused",
        "parameter language",
    );
}
