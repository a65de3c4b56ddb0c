//! The admin UI's one guard, its cookie and its headers.

use leptos::server_fn::axum::server_fn_paths;
use reqwest::{RequestBuilder, Response, StatusCode, header};

use crate::harness::{Gateway, assert_contains, http, run};

const PASSWORD: &str = "correct horse battery";

// A function joins one of these lists only by a decision: any other is tested as one for admins.
const FOR_VISITORS: [&str; 4] =
    ["visitor/invitation", "visitor/join", "visitor/log_in", "visitor/needs_first_admin"];
const FOR_APPROVERS: [&str; 7] = [
    "user/approval",
    "user/change_password",
    "user/decide",
    "user/log_out",
    "user/queue",
    "user/revoke_allowance",
    "user/status",
];

async fn with_people(environment: &[(&str, &str)]) -> Gateway {
    let gateway = Gateway::start_with(environment).await;
    for (name, role) in [("ada", "admin"), ("bob", "approver")] {
        let mut create = gateway.command(&["users", "create", name, "--role", role, "--password-stdin"]);
        assert_eq!(run(&mut create, PASSWORD).await.code, Some(0));
    }
    gateway
}

fn log_in(gateway: &Gateway, name: &str, next: &str) -> RequestBuilder {
    let form =
        [("_form", "/admin/api/visitor/log_in "), ("name", name), ("password", PASSWORD), ("next", next)];
    http().post(format!("{}/admin/login", gateway.url)).form(&form)
}

fn header_of(response: &Response, name: impl header::AsHeaderName) -> &str {
    response.headers().get(name).map_or("", |value| value.to_str().unwrap())
}

async fn cookie(login: RequestBuilder) -> String {
    header_of(&login.send().await.unwrap(), header::SET_COOKIE).split_once(';').unwrap().0.into()
}

async fn get(gateway: &Gateway, path: &str, cookie: &str) -> Response {
    http().get(format!("{}{path}", gateway.url)).header(header::COOKIE, cookie).send().await.unwrap()
}

#[tokio::test]
async fn every_server_function_refuses_a_visitor_and_every_admin_one_an_approver() {
    let gateway = with_people(&[]).await;
    let (admin, approver) =
        (cookie(log_in(&gateway, "ada", "")).await, cookie(log_in(&gateway, "bob", "")).await);
    // Naming the crate links its functions into this test.
    let form_field = aihummer_app::FORM_FIELD;
    let functions: Vec<_> = server_fn_paths().map(|(path, _)| path).collect();
    for open in FOR_VISITORS.iter().chain(&FOR_APPROVERS).chain(&["save_setting"]) {
        assert!(functions.contains(&format!("/admin/api/{open}").as_str()), "{open} is not registered");
    }

    for function in functions {
        let name = function.strip_prefix("/admin/api/").expect("every function lies behind the guard");
        // It is called directly, and as a form on a page that anyone may open.
        let refusals = async |cookie: &str| {
            let mut refusals = Vec::new();
            for path in [function, "/admin/login"] {
                let request = http().post(format!("{}{path}", gateway.url)).header(header::COOKIE, cookie);
                let status = request.form(&[(form_field, function)]).send().await.unwrap().status().as_u16();
                refusals.push(Some(status).filter(|status| [401, 403, 404].contains(status)));
            }
            refusals
        };
        let for_visitors = FOR_VISITORS.contains(&name);
        assert_eq!(refusals("").await, [(!for_visitors).then_some(401); 2], "{name} for a visitor");
        if name != "user/log_out" {
            let refusal = (!for_visitors && !FOR_APPROVERS.contains(&name)).then_some(403);
            assert_eq!(refusals(&approver).await, [refusal; 2], "{name} for an approver");
            assert_eq!(refusals(&admin).await, [None; 2], "{name} for an admin");
        }
    }
}

#[tokio::test]
async fn pages_streams_and_downloads_are_closed_by_default() {
    let gateway = with_people(&[]).await;
    let approver = cookie(log_in(&gateway, "bob", "")).await;
    let for_admins = [
        "start",
        "tools",
        "tools/docs_read",
        "activity",
        "activity.csv",
        "agents",
        "skills/any/SKILL.md",
        "people",
        "docs",
        "settings",
        "approvals-of-tomorrow",
        "login/more",
    ];
    for path in for_admins.iter().chain(&["approvals", "approvals/1/files/2", "account"]) {
        let response = get(&gateway, &format!("/admin/{path}"), "").await;
        assert_contains(header_of(&response, header::LOCATION), "/admin/login?next=%2Fadmin%2F");
        assert_eq!(response.text().await.unwrap(), "", "{path}");
    }
    for path in for_admins {
        assert_eq!(
            get(&gateway, &format!("/admin/{path}"), &approver).await.status(),
            StatusCode::FORBIDDEN,
            "{path}"
        );
    }
    assert_eq!(get(&gateway, "/admin/events", "").await.status(), StatusCode::UNAUTHORIZED);
    assert_eq!(get(&gateway, "/admin/approvals", &approver).await.status(), StatusCode::OK);
}

#[tokio::test]
async fn a_login_gets_a_new_session_and_leads_only_to_our_pages() {
    let gateway = with_people(&[]).await;
    let planted = cookie(log_in(&gateway, "bob", "")).await;
    let own = cookie(log_in(&gateway, "ada", "").header(header::COOKIE, &planted)).await;
    assert_ne!(own, planted);
    assert_eq!(get(&gateway, "/admin/account", &planted).await.status(), StatusCode::SEE_OTHER);
    let stored = gateway.sql("SELECT id_hash || data FROM sessions").await;
    assert!(stored.len() == 1 && !stored[0].contains(own.split_once('=').unwrap().1));

    let ours = "/admin/approvals/1?view=history";
    let elsewhere = [
        "//host.test",
        "https://host.test/admin/",
        "/admin/..//host.test",
        "/admin/%2E./v1",
        "/admin/\\",
        "/admin/\n",
    ];
    for (next, expected) in elsewhere.map(|next| (next, "/admin")).into_iter().chain([(ours, ours)]) {
        assert_eq!(
            header_of(&log_in(&gateway, "ada", next).send().await.unwrap(), header::LOCATION),
            expected
        );
    }
}

#[tokio::test]
async fn only_behind_a_proxy_is_the_cookie_secure_and_the_forwarded_address_believed() {
    for proxied in [false, true] {
        let public_url = [("AIHUMMER_PUBLIC_URL", "https://tools.test")];
        let gateway = with_people(if proxied { &public_url } else { &[] }).await;
        let login = log_in(&gateway, "ada", "").send().await.unwrap();
        assert_eq!(header_of(&login, header::SET_COOKIE).contains("; Secure"), proxied);

        let from = async |name: &str, addresses: &str| {
            log_in(&gateway, name, "").header("x-forwarded-for", addresses).send().await.unwrap().status()
        };
        for guess in 0..30 {
            let status = from(&format!("nobody-{guess}"), &format!("192.0.2.{guess}, 198.51.100.1")).await;
            assert_eq!(status, StatusCode::UNPROCESSABLE_ENTITY);
        }
        assert_eq!(from("ada", "192.0.2.99, 198.51.100.1").await, StatusCode::TOO_MANY_REQUESTS);
        let another_client = if proxied { StatusCode::SEE_OTHER } else { StatusCode::TOO_MANY_REQUESTS };
        assert_eq!(from("ada", "198.51.100.2").await, another_client);
    }
}

#[tokio::test]
async fn pages_are_strict_and_never_cached_and_static_files_are_revalidated() {
    let gateway = Gateway::start().await;
    let page = get(&gateway, "/admin/login", "").await;
    let policy = header_of(&page, header::CONTENT_SECURITY_POLICY);
    assert_contains(policy, "default-src 'none'; script-src 'nonce-");
    assert!(!policy.contains("'unsafe-") && !policy.contains('*'), "{policy}");
    assert_ne!(policy, header_of(&get(&gateway, "/admin/login", "").await, header::CONTENT_SECURITY_POLICY));
    assert_eq!(header_of(&page, header::CACHE_CONTROL), "no-store");
    assert_eq!(header_of(&page, header::X_CONTENT_TYPE_OPTIONS), "nosniff");

    let path = "/admin/assets/aihummer_bg.wasm";
    let wasm = get(&gateway, path, "").await;
    assert_eq!(header_of(&wasm, header::CONTENT_TYPE), "application/wasm");
    let again = http()
        .get(format!("{}{path}", gateway.url))
        .header(header::IF_NONE_MATCH, header_of(&wasm, header::ETAG));
    assert_eq!(again.send().await.unwrap().status(), StatusCode::NOT_MODIFIED);

    let oversized = log_in(&gateway, &"a".repeat(2 << 20), "").send().await.unwrap();
    assert_contains(oversized.text().await.unwrap(), "larger than 2 MiB");
}
