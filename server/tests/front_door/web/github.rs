//! Against a stand-in for GitHub's contents API.

use axum::http::HeaderMap;
use base64::{Engine, prelude::BASE64_STANDARD};

use super::*;
use crate::harness::assert_contains;

const TOKEN: &str = "github_pat_11SECRET";
const CONTENTS: &str = "/api/v3/repos/acme/site/contents";

struct Github(Web);

impl Github {
    /// The paths are those in the repository `acme/site`.
    async fn start(paths: Vec<(&str, MethodRouter)>) -> Self {
        let add = |router: Router, (path, answer)| router.route(&format!("{CONTENTS}{path}"), answer);
        Self::on(paths.into_iter().fold(Router::new(), add)).await
    }

    async fn on(router: Router) -> Self {
        let web = Web::start(router).await;
        web.gateway.set("AIHUMMER_GITHUB_URL", &web.site.url).await;
        Self(web)
    }

    async fn call(&self, arguments: Value) -> Reply {
        self.0.agent.call("github_get_file", arguments).await
    }

    async fn read(&self, path: &str) -> Reply {
        self.call(json!({"repo": "acme/site", "path": path})).await
    }
}

fn object(body: Value) -> MethodRouter {
    answer(200, &[], body.to_string())
}

fn file(bytes: &[u8]) -> Value {
    let lines = BASE64_STANDARD.encode(bytes).into_bytes();
    let content: String = lines.chunks(60).map(|line| String::from_utf8_lossy(line) + "\n").collect();
    json!({"type": "file", "size": bytes.len(), "encoding": "base64", "content": content, "download_url": "https://raw.invalid/?token=LEAK"})
}

fn error(status: u16, headers: &[(&'static str, &str)], message: &str) -> MethodRouter {
    answer(status, headers, json!({"message": message}).to_string())
}

#[tokio::test]
async fn reads_a_file_with_the_headers_that_github_needs_also_behind_the_air_gap() {
    let words = "купить молоко\n".repeat(20);
    let github = Github::start(vec![("/notes/a%20b%23%3F.txt", object(file(words.as_bytes())))]).await;
    let gateway = &github.0.gateway;
    gateway.set("AIHUMMER_GITHUB_TOKEN", TOKEN).await;
    gateway.cli(&["settings", "unset", "AIHUMMER_EGRESS_ALLOW"]).await;
    gateway.set("AIHUMMER_AIRGAPPED", "1").await;

    let reply =
        github.call(json!({"repo": "acme/site.git", "path": "/notes/a b#?.txt", "ref": "fix/a&b"})).await;
    let expected = json!({"type": "file", "size": words.len(), "text": words, "repo": "acme/site", "path": "notes/a b#?.txt", "ref": "fix/a&b"});
    assert_eq!(reply.result(), &expected);
    let sent = github.0.site.received().remove(0);
    assert_eq!(sent.path, format!("{CONTENTS}/notes/a%20b%23%3F.txt?ref=fix%2Fa%26b"));
    assert_eq!(sent.headers["authorization"], format!("Bearer {TOKEN}"));
    assert_eq!(sent.headers["x-github-api-version"], "2022-11-28");
    assert!(sent.headers.contains_key("user-agent"));
}

#[tokio::test]
async fn takes_a_pasted_link_and_finds_where_a_branch_with_a_slash_ends() {
    let by_ref = any(async |uri: axum::http::Uri| match uri.query() {
        Some("ref=release" | "ref=gone" | "ref=gone%2Fa.md") => {
            (StatusCode::NOT_FOUND, r#"{"message": "No commit found for the ref x"}"#.to_owned())
        }
        _ => (StatusCode::OK, file(uri.to_string().replace(CONTENTS, "").as_bytes()).to_string()),
    });
    let github = Github::on(Router::new().fallback(by_ref)).await;
    let open = async |link: &str| github.0.call("github_get_file", &format!("/acme/{link}"), json!({})).await;
    for (link, asked) in [
        ("site.git", ""),
        ("site/blob/main/docs/%D1%8F%20a.md?plain=1#L3", "/docs/%D1%8F%20a.md?ref=main"),
        ("site/tree/v1.0/", "?ref=v1.0"),
        ("site/raw/refs/heads/main/a.md", "/a.md?ref=main"),
        ("site/blob/release/2.0/a.md", "/a.md?ref=release%2F2.0"),
    ] {
        assert_eq!(text(&open(link).await), asked, "{link}");
    }
    assert_failure(&open("site/blob/gone/a.md").await, "github_bad_ref", "no such branch");
    open("site/issues/4").await.assert_error(422, "refused", "use web_fetch");
}

#[tokio::test]
async fn nothing_but_a_repositorys_contents_can_be_addressed() {
    let github = Github::start(Vec::new()).await;
    for (arguments, problem) in [
        (json!({"repo": "acme/site", "path": "../../../../user"}), "cannot hold .."),
        (json!({"repo": "acme/site", "path": ".\n./issues"}), "control characters"),
        (json!({"repo": "acme/site", "ref": ".."}), "cannot hold .."),
        (json!({"repo": "acme/.."}), "letters, digits"),
        (json!({"repo": "acme/site?x="}), "letters, digits"),
        (json!({"repo": "site"}), "owner/name"),
        (json!({"path": "a"}), "either url"),
        (
            json!({"url": format!("{}/acme/site/blob/main/%2e%2e%2fissues", github.0.site.url)}),
            "cannot hold ..",
        ),
        (json!({"url": "code.invalid/acme/site/blob/main/a"}), "That link is on code.invalid"),
    ] {
        github.call(arguments).await.assert_error(422, "refused", problem);
    }
    assert_eq!(github.0.site.connections(), 0);
}

#[tokio::test]
async fn each_kind_of_entry_is_told_apart() {
    let large =
        any(async |headers: HeaderMap| match headers["accept"] == "application/vnd.github.raw+json" {
            true => "the raw bytes".to_owned(),
            false => {
                json!({"type": "file", "size": 2_000_000, "encoding": "none", "content": ""}).to_string()
            }
        });
    let github = Github::start(vec![
        ("/large", large),
        ("/huge", object(json!({"type": "file", "size": 150_000_000, "encoding": "none", "content": ""}))),
        ("/empty", object(file(b""))),
        ("/logo.png", object(file(&[0x89, 0, 0xff]))),
        ("/lfs", object(file(b"version https://git-lfs.github.com/spec/v1\noid sha256:4d\n"))),
        ("/link", object(json!({"type": "symlink", "target": "../elsewhere"}))),
        (
            "/vendor",
            object(json!({"type": "submodule", "submodule_git_url": "git://git.invalid/lib", "sha": "4f2a"})),
        ),
    ])
    .await;
    assert_eq!(text(&github.read("large").await), "the raw bytes");
    assert_failure(&github.read("huge").await, "too_large", "over 20 MiB");
    assert_eq!(download(&github.read("logo.png").await).await, [0x89, 0, 0xff]);
    for (path, key, expected) in [
        ("empty", "note", "The file is empty"),
        ("lfs", "note", "Git LFS pointer"),
        ("link", "target", "../elsewhere"),
        ("vendor", "git_url", "git://git.invalid/lib"),
        ("vendor", "commit", "4f2a"),
    ] {
        assert_contains(&github.read(path).await.result()[key], expected);
    }
}

#[tokio::test]
async fn a_listing_that_github_ends_at_a_thousand_is_completed_or_says_so() {
    let listed = |number| json!({"name": format!("f{number}"), "type": "file", "size": 1, "download_url": "https://raw.invalid/?token=LEAK"});
    let in_tree = |number| json!({"path": format!("many/f{number}"), "mode": "100644", "size": 1});
    let others =
        [json!({"path": "many/sub/deeper", "mode": "100644"}), json!({"path": "manyx", "mode": "040000"})];
    let tree = |truncated| {
        object(
            json!({"truncated": truncated, "tree": (0..1200).map(in_tree).chain(others.clone()).collect::<Value>()}),
        )
    };
    let root = json!([listed(0), {"name": "lib", "type": "file", "size": 0, "download_url": null}, {"name": "many", "type": "dir", "size": 0}]);
    let router = Router::new()
        .route(CONTENTS, object(root))
        .route(
            &format!("{CONTENTS}/many"),
            object(json!({"type": "dir", "entries": (0..1000).map(listed).collect::<Value>()})),
        )
        .route("/api/v3/repos/acme/site/git/trees/HEAD", tree(false))
        .route("/api/v3/repos/acme/site/git/trees/vast", tree(true));
    let github = Github::on(router).await;

    let expected = json!([{"name": "f0", "type": "file", "size": 1}, {"name": "lib", "type": "submodule"}, {"name": "many", "type": "dir"}]);
    assert_eq!(github.read("").await.result()["entries"], expected);

    let (mut names, mut offset) = (Vec::new(), Some(0));
    while offset.is_some() {
        let reply = github.call(json!({"repo": "acme/site", "path": "many", "offset": offset})).await;
        names.extend(reply.result()["entries"].as_array().unwrap().iter().map(|entry| entry["name"].clone()));
        offset = reply.result()["next_offset"].as_u64();
    }
    assert_eq!(names, (0..1200).map(|number| json!(format!("f{number}"))).collect::<Vec<_>>());
    let vast = github.call(json!({"repo": "acme/site", "path": "many", "ref": "vast"})).await;
    assert_contains(&vast.result()["note"], "only 1000 entries");
}

#[tokio::test]
async fn each_error_has_its_own_message() {
    let rights = [("x-accepted-github-permissions", "contents=read"), ("x-ratelimit-remaining", "4999")];
    let table = [
        (
            "/a",
            error(401, &[], "Bad credentials"),
            "github_bad_token",
            "renew or unset AIHUMMER_GITHUB_TOKEN",
        ),
        (
            "/b",
            error(403, &rights, "Resource not accessible by personal access token"),
            "github_forbidden",
            "contents=read",
        ),
        ("/c", error(404, &[], "Not Found"), "github_not_found", "private and the token may not read it"),
        ("/d", error(404, &[], "No commit found for the ref x"), "github_bad_ref", "no such branch"),
        ("/e", error(404, &[], "This repository is empty."), "github_empty", "no commits"),
        ("/f", answer(502, &[], "<html>Unicorn"), "github_unavailable", "Try again later"),
        ("/g", answer(200, &[], "<html>Sign in"), "github_failed", "check AIHUMMER_GITHUB_URL"),
        ("/h", error(422, &[], &format!("Odd {TOKEN}")), "github_failed", "Odd"),
    ];
    let github = Github::start(table.iter().map(|row| (row.0, row.1.clone())).collect()).await;
    assert_failure(&github.read("c").await, "github_not_found", "AIHUMMER_GITHUB_TOKEN is not set");
    github.0.gateway.set("AIHUMMER_GITHUB_TOKEN", TOKEN).await;
    for (path, _, code, message) in table {
        let reply = github.read(path).await;
        assert_failure(&reply, code, message);
        assert!(!reply.body.to_string().contains(TOKEN));
    }
}

#[tokio::test]
async fn a_rate_limit_is_waited_out_without_a_further_request() {
    let reset = (jiff::Timestamp::now().as_second() + 1999).to_string();
    let table = [
        ("/a", error(403, &[("retry-after", "700"), ("x-ratelimit-remaining", "0")], ""), "in 700 s"),
        ("/b", error(429, &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", &reset)], ""), "in 19"),
        ("/c", error(403, &[], "You have exceeded a secondary rate limit"), "in 60 s"),
    ];
    let github = Github::start(table.iter().map(|row| (row.0, row.1.clone())).collect()).await;
    for (number, (path, _, wait)) in table.iter().enumerate() {
        github.0.gateway.set("AIHUMMER_GITHUB_TOKEN", &format!("{TOKEN}{number}")).await;
        assert_failure(&github.read(path).await, "github_rate_limited", wait);
        assert_failure(&github.read("another").await, "github_rate_limited", "Try again in");
        assert_eq!(github.0.site.received().len(), number + 1);
    }
}

#[tokio::test]
async fn a_redirect_is_followed_but_takes_neither_the_token_nor_the_admins_reach_elsewhere() {
    let other = Stub::start(Router::new().fallback(object(file(b"elsewhere")))).await;
    let github = Github::start(vec![
        ("/old", answer(301, &[("location", "new")], "")),
        ("/new", object(file(b"renamed"))),
        ("/away", answer(302, &[("location", &other.url)], "")),
    ])
    .await;
    github.0.gateway.set("AIHUMMER_GITHUB_TOKEN", TOKEN).await;
    assert_eq!(text(&github.read("old").await), "renamed");
    assert!(github.0.site.received()[1].headers.contains_key("authorization"));

    github.read("away").await.assert_error(403, "refused", "AIHUMMER_EGRESS_ALLOW");
    assert_eq!(other.connections(), 0);
    github.0.gateway.set("AIHUMMER_EGRESS_ALLOW", &other.address).await;
    assert_eq!(text(&github.read("away").await), "elsewhere");
    assert!(!other.received()[0].headers.contains_key("authorization"));
}
