//! Secrets that stand in a source's URL or command.

use reqwest::Method;
use serde_json::json;

use super::{Shop, document, orders};
use crate::harness::{Person, Reply, assert_contains};

/// All that admins are shown of the source `shop`, and all that is recorded.
async fn everything_shown(shop: &Shop, admin: &Person) -> String {
    let mut shown = shop.sources(&["list"]).await + &shop.sources(&["list", "--json"]).await;
    shown += &shop.sources(&["show", "shop"]).await;
    shown += &format!("{:?}", shop.gateway.try_cli(&["sources", "check", "shop"]).await);
    for page in ["sources", "sources/shop", "tools", "approvals", "activity.csv"] {
        shown += &String::from_utf8(admin.page(page).await).unwrap();
    }
    shown + &shop.gateway.sql("SELECT detail FROM admin_changes").await.concat() + &shop.gateway.log()
}

#[tokio::test]
async fn a_secret_in_a_url_reaches_only_its_service_and_outlasts_an_edit() {
    let shop = Shop::unconnected().await;
    let (file, admin) = (document(&shop.gateway, &orders()), Person::admin(&shop.gateway).await);
    let base = format!("{}/hooks/s3cr3t/v1?key=s3cr3u", shop.api.url);
    let mut seen = shop.sources(&["add-openapi", "shop", &file, "--base-url", &base, "--preview"]).await;
    seen += &shop.sources(&["add-openapi", "shop", &file, "--base-url", &base]).await;
    let address = format!("{}/hooks/[hidden]/v1?[hidden]", shop.api.url);
    assert_eq!(shop.gateway.cli_json(&["sources", "list"]).await[0]["address"], address);

    shop.sources(&["update", "shop", "--base-url", &address.replace("/v1", "/v2")]).await;
    let echoed = shop.agent.call("shop_list_orders", json!({})).await;
    assert_eq!(shop.api.received().pop().unwrap().path, "/hooks/s3cr3t/v2/orders?key=s3cr3u");
    assert_contains(echoed.result(), "[hidden]/v2/orders?[hidden]");
    let half = ["sources", "update", "shop", "--base-url", address.trim_end_matches("?[hidden]")];
    assert_contains(shop.gateway.cli_error(&half).await, "Keep them all");

    let waiting = shop.agent.ask("shop_place_order", json!({})).await;
    seen += &shop.gateway.cli(&["approvals", "show", &waiting]).await;
    seen += &(echoed.body.to_string() + &admin.activity_after(&echoed).await);
    seen += &everything_shown(&shop, &admin).await;
    assert!(!seen.contains("s3cr3"), "{seen}");
}

#[tokio::test]
async fn a_secret_in_a_command_is_in_no_page_and_no_complaint_of_its_program() {
    let shop = Shop::unconnected().await;
    let (admin, heard) = (Person::admin(&shop.gateway).await, shop.gateway.scratch().join("heard"));
    let (program, broken) =
        (shop.gateway.scratch().join("server.sh"), shop.gateway.scratch().join("out-of-order"));
    let server = crate::mcp_sources::stdio_command(shop.gateway.scratch());
    let [heard_path, broken_path] = [&heard, &broken].map(|path| path.display());
    let script = format!(
        "echo \"$*\" >>{heard_path}\n[ -e {broken_path} ] || exec {server}\necho \"Bad usage: $*\" >&2; exit 2"
    );
    std::fs::write(&program, script).unwrap();
    let program = program.to_str().unwrap();
    let command =
        ["--", "sh", program, "--token", "swordfish", "s3cr3t", "postgres://ann:s3cr3u-word@db.invalid/shop"];

    let mut seen = shop.sources(&[&["add-mcp", "shop"], &command[..]].concat()).await;
    let address = shop.gateway.cli_json(&["sources", "list"]).await[0]["address"].take();
    assert_contains(
        &address,
        "server.sh --token '[hidden]' '[hidden]' 'postgres://[hidden]@db.invalid/shop'",
    );
    std::fs::write(&broken, "").unwrap();
    let edited = ["--token", "[hidden]", "[hidden]", "postgres://[hidden]@db.invalid/stock"];
    shop.sources(&[&["update", "shop", "--", "sh", program], &edited[..]].concat()).await;
    let complaint = shop.gateway.cli_error(&["sources", "refresh", "shop"]).await;
    assert_contains(
        &complaint,
        "Bad usage: --token [hidden] [hidden] postgres://ann:[hidden]@db.invalid/stock",
    );
    let arguments = "--token swordfish s3cr3t postgres://ann:s3cr3u-word@db.invalid/stock";
    assert_contains(std::fs::read_to_string(&heard).unwrap(), arguments);

    // A form that is refused comes back filled in, unless the wasm has kept it.
    let fields = [
        ("_form", "/admin/api/save_source command"),
        ("do", "add"),
        ("kind", "mcp"),
        ("name", "no name"),
        ("command", "run --token swordfish"),
    ];
    let part =
        |(name, text)| format!("--x\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{text}\r\n");
    let form =
        admin.request(Method::POST, "sources?new=command").body(fields.map(part).concat() + "--x--\r\n");
    let refused =
        Reply::of(form.header("content-type", "multipart/form-data; boundary=x")).await.body.to_string();
    assert_contains(&refused, "no name");
    seen += &(complaint + &refused + &everything_shown(&shop, &admin).await);
    assert!(!seen.contains("s3cr3") && !seen.contains("swordfish"), "{seen}");
}
