//! People, from the command line. Logging in is tested in the browser.

use serde_json::json;

use crate::harness::{Gateway, Install, assert_contains, run};

#[tokio::test]
async fn the_last_admin_stays_even_when_two_are_removed_at_once() {
    let install = Install::new().await;
    let create = async |name, password| {
        run(&mut install.command(&["users", "create", name, "--role", "admin", "--password-stdin"]), password)
            .await
    };
    assert_contains(create("ann", "short\n").await.stderr, "at least 10 characters");
    for name in ["ann", "bob"] {
        assert_eq!(create(name, "a long password\n").await.code, Some(0));
    }
    assert_contains(create("ANN", "a long password").await.stderr, "already a user");
    assert_contains(
        install.cli(&["users", "create", "invited", "--role", "admin"]).await,
        "/admin/join?token=",
    );
    assert!(
        install.sql("SELECT password_hash FROM users WHERE name = 'ann'").await[0].starts_with("$argon2id$")
    );

    let (first, second) = tokio::join!(
        install.try_cli(&["users", "disable", "ann"]),
        install.try_cli(&["users", "set-role", "bob", "approver"])
    );
    assert_eq!(first.code.unwrap() + second.code.unwrap(), 1);
    assert_contains(first.stderr + &second.stderr, "is the last admin");
    let users = install.cli_json(&["users", "list"]).await;
    assert_eq!(
        json!(users.as_array().unwrap().iter().map(|user| &user["name"]).collect::<Vec<_>>()),
        json!(["ann", "bob", "invited"])
    );
}

#[tokio::test]
async fn the_first_admin_link_is_printed_only_while_there_is_no_admin() {
    let mut gateway = Gateway::start().await;
    crate::harness::eventually("the link is printed", async || {
        gateway.log().contains("/admin/join?token=").then_some(())
    })
    .await;
    gateway.cli(&["users", "create", "ann", "--role", "admin"]).await;
    assert_eq!(
        run(&mut gateway.command(&["users", "set-password", "ann"]), "a long password").await.code,
        Some(0)
    );
    gateway.kill().await;
    gateway.restart().await;
    gateway.stop().await;
    assert!(!gateway.log().contains("join"), "{}", gateway.log());
}

#[tokio::test]
async fn names_hold_no_markup_and_lists_name_only_what_exists() {
    let install = Install::new().await;
    for name in ["<b>x</b>", "a,b", "*", "..", "", "ann (console)", &"x".repeat(65)] {
        assert_contains(install.cli_error(&["agents", "create", name]).await, "A name has 1 to 64");
    }
    assert_contains(
        install.cli_error(&["agents", "create", "a", "--tools", "docs_serch"]).await,
        "docs_search?",
    );
    let created = install.try_cli(&["agents", "create", "Бухгалтер 1"]).await;
    assert!(created.stdout.starts_with("ah-") && created.stdout.lines().count() == 1, "{created:?}");
    assert!(
        !(created.stderr + &install.cli(&["agents", "list", "--json"]).await).contains(created.stdout.trim())
    );
    assert_contains(install.cli_error(&["agents", "create", "бухгалтер 1"]).await, "already an agent");
    install.cli(&["users", "create", "fin", "--role", "approver"]).await;
    assert_contains(
        install.cli_error(&["users", "set-scope", "fin", "--agents", "Бухгалтер 2"]).await,
        "Бухгалтер 1?",
    );
}
