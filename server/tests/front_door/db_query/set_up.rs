//! The DSN: what is refused, what an admin and an approver are told, and what nobody is.

use tokio::{io::AsyncWriteExt, net::TcpListener};

use super::*;
use crate::harness::{Person, run};

const PASSWORD: &str = "s3cret-of-the-shop";

#[tokio::test]
async fn the_gateways_own_database_is_refused_under_any_name() {
    let shop = Shop::open(Engine::Sqlite).await;
    let scratch = shop.gateway.scratch();
    // Whatever the gateway under test runs on, here is one on SQLite and one on PostgreSQL.
    let (own, postgres) = (scratch.join("own.db"), Database::create(Engine::Postgres).await);
    let own_url = format!("sqlite://{}", own.display());
    let names = [scratch.join("soft"), scratch.join("hard"), scratch.join("data/../own.db")];
    for url in [&own_url, &postgres.dsn] {
        let gateway = shop.gateway.install.serve(&[("AIHUMMER_DATABASE_URL", url)], &[]).await;
        let cli = async |arguments: &[&str]| {
            let run = run(gateway.command(arguments).env("AIHUMMER_DATABASE_URL", url), "").await;
            assert_eq!(run.code, Some(0), "{run:?}");
            run.stdout
        };
        let agent = Agent::new(&gateway.url, cli(&["agents", "create", "spy"]).await.trim());
        let spy = async |dsn: &str| {
            cli(&["settings", "set", DSN, dsn]).await;
            agent.call("db_query", json!({"sql": "SELECT * FROM settings"})).await
        };
        if *url == own_url {
            std::os::unix::fs::symlink(&own, &names[0]).unwrap();
            std::fs::hard_link(&own, &names[1]).unwrap();
            for name in &names {
                spy(&format!("sqlite:{}", name.display())).await.assert_error(403, "refused", "own database");
            }
        } else {
            spy(&url.replace("127.0.0.1", "LocalHost")).await.assert_error(403, "refused", "own database");
            // Another gateway's, or a backup.
            spy(&own_url).await.assert_error(403, "refused", "or a copy of it");
        }
    }
}

#[tokio::test]
async fn it_is_off_until_a_dsn_is_stored_and_a_bad_one_is_explained_without_being_quoted() {
    let gateway = Gateway::start_with(&[(DSN, "sqlite:///nowhere/shop.db")]).await;
    let agent = gateway.agent("analyst").await;
    assert!(!agent.tool_names().await.contains(&"db_query".into()));
    for (dsn, part) in [
        ("oracle://ann:@@localhost/shop", "postgres://user"),
        ("postgres://ann:@#x@localhost/shop", "percent-encoded"),
        ("mysql://ann:@@localhost", "host/name"),
        ("postgres://ann:@@localhost/shop?sslrootcert=ca.pem", "AIHUMMER_CA_FILE"),
        ("postgres://ann:@@localhost/shop?sslmode=maybe", "sslmode=disable"),
        ("sqlite:shop.db", "an absolute path"),
    ] {
        let error = gateway.cli_error(&["settings", "set", DSN, &dsn.replacen('@', PASSWORD, 1)]).await;
        assert!(error.contains(part) && !error.contains(PASSWORD), "{error}");
    }
}

#[tokio::test]
async fn the_self_check_says_what_works_or_what_to_fix_and_shows_no_password() {
    let shop = Shop::open(Engine::Mariadb).await;
    let (gateway, name) = (&shop.gateway, &shop.database.name);
    let reader = format!("CREATE USER {name} IDENTIFIED BY '{PASSWORD}/#'; GRANT SELECT ON orders TO {name}");
    shop.database.run(&reader).await;
    let admin = Person::admin(gateway).await;

    let nonsense = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = nonsense.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = nonsense.accept().await {
            let _ = stream.write_all(b"No database here.\r\n").await;
            let _ = stream.shutdown().await;
            let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
        }
    });
    let text = gateway.scratch().join("notes.txt");
    std::fs::write(&text, "Not a database. ".repeat(100)).unwrap();
    let as_reader = |password: &str| shop.database.dsn.replace("root", &format!("{name}:{password}"));
    for (dsn, expected) in [
        (as_reader(PASSWORD), "Access denied"),
        (format!("postgres://ann:{PASSWORD}@{address}/shop"), "cannot be opened"),
        (format!("postgres://ann:{PASSWORD}@{address}/shop?sslmode=require"), "does not offer TLS"),
        (format!("mysql://ann:{PASSWORD}@{address}/shop"), "cannot be opened"),
        (format!("{}.db", text.display()), "no such file"),
        (text.display().to_string(), "not a SQLite database"),
        (as_reader(&format!("{PASSWORD}%2F%23")), "without TLS. Tables and views that it can read: 1."),
    ] {
        gateway.set(DSN, &dsn).await;
        let said = admin.check("db_query").await.to_string();
        assert!(said.contains(expected) && !said.contains(PASSWORD), "{expected}: {said}");
    }
    assert_contains(shop.refusal("SELECT * FROM customers", "database_refused").await, "denied");
    assert!(!gateway.log().contains(PASSWORD));
}

#[tokio::test]
async fn a_gated_query_is_checked_before_anybody_is_asked_and_bound_to_its_database() {
    let (shop, other) = tokio::join!(Shop::open(Engine::Sqlite), Database::create(Engine::Sqlite));
    shop.gateway.set("AIHUMMER_APPROVAL_TOOLS", "db_query").await;
    shop.refusal("DELETE FROM orders", "not_read_only").await;
    assert!(shop.gateway.pending().await.is_empty());

    for (dsn, status) in [(&shop.database.dsn, "done"), (&other.dsn, "refused")] {
        let id = shop.agent.ask("db_query", json!({"sql": format!("SELECT '{status}'")})).await;
        shop.gateway.set(DSN, dsn).await;
        shop.gateway.cli(&["approvals", "approve", &id]).await;
        assert_eq!(shop.agent.outcome(&id).await.body["status"], status);
    }
}
