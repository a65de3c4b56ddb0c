//! Connections are kept, reset, replaced and secured.

use super::{servers::CERTIFICATES, *};

#[tokio::test]
async fn a_kept_connection_carries_nothing_over_and_is_replaced_when_it_dies() {
    for (engine, view, id_and_state, kill) in [
        (
            Engine::Postgres,
            "CREATE VIEW marking AS SELECT set_config('my.mark', 'left', false), pg_try_advisory_lock(1)",
            "SELECT pg_backend_pid(), coalesce(current_setting('my.mark', true), '') = ''
                    AND NOT EXISTS (SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())",
            "SELECT pg_terminate_backend(@)",
        ),
        (
            Engine::Mariadb,
            "CREATE FUNCTION mark() RETURNS INT BEGIN SET @mark = 1; RETURN 1; END;
             CREATE VIEW marking AS SELECT mark()",
            "SELECT CONNECTION_ID(), @mark IS NULL",
            "KILL @",
        ),
    ] {
        let shop = Shop::open(engine).await;
        shop.database.run(view).await;
        let id_function = &id_and_state[7..id_and_state.find(',').unwrap()];
        let row = eventually("a marked connection is used again", async || {
            let marked = shop.rows(&format!("SELECT {id_function}, m.* FROM marking m")).await[0][0].take();
            Some(shop.rows(id_and_state).await[0].take()).filter(|row| row[0] == marked)
        })
        .await;
        assert!(row[1] == true || row[1] == 1, "{engine:?}: {row}");

        // No snapshot is kept either.
        shop.database.run("DELETE FROM orders").await;
        assert_eq!(shop.rows("SELECT count(*) FROM orders").await, json!([[0]]));
        for id in shop.database.sessions(false).await {
            shop.database.run(&kill.replace('@', &id)).await;
        }
        assert_eq!(shop.rows("SELECT count(*) FROM customers").await, json!([[2]]));
    }
}

on_every_engine!(an_internal_database_is_read_in_the_air_gap);
async fn an_internal_database_is_read_in_the_air_gap(engine: Engine) {
    let shop = Shop::open(engine).await;
    assert_eq!(shop.rows("SELECT count(*) FROM orders").await, json!([[3]]));
    shop.gateway.set("AIHUMMER_AIRGAPPED", "1").await;
    assert_eq!(shop.rows("SELECT count(*) FROM customers").await, json!([[2]]));
    // Another timeout takes another connection, which is dialled inside the air gap.
    shop.gateway.set("AIHUMMER_DB_QUERY_TIMEOUT", "1m").await;
    assert_eq!(shop.rows("SELECT count(*) FROM orders").await, json!([[3]]));
}

#[tokio::test]
async fn a_sqlite_file_that_is_replaced_is_read_anew() {
    let (shop, fresh) = tokio::join!(Shop::open(Engine::Sqlite), Database::create(Engine::Sqlite));
    assert_eq!(shop.rows("SELECT count(*) FROM orders").await, json!([[3]]));
    fresh.run("CREATE TABLE orders (id)").await;
    std::fs::rename(fresh.folder.path().join("shop.db"), shop.database.folder.path().join("shop.db"))
        .unwrap();
    assert_eq!(shop.rows("SELECT count(*) FROM orders").await, json!([[0]]));
}

#[tokio::test]
async fn tls_trusts_the_companys_authority_once_it_is_named_and_only_for_its_host() {
    for (engine, cipher) in [
        (Engine::Postgres, "SELECT cipher FROM pg_stat_ssl WHERE pid = pg_backend_pid()"),
        (
            Engine::Mariadb,
            "SELECT variable_value FROM information_schema.session_status WHERE variable_name = 'SSL_CIPHER'",
        ),
    ] {
        let shop = Shop::open(engine).await;
        let by_address = format!("{}?sslmode=require", shop.database.dsn);
        shop.gateway.set(DSN, &by_address.replace("127.0.0.1", "localhost")).await;
        assert_contains(shop.refusal(cipher, "unreachable").await, "add it to AIHUMMER_CA_FILE");

        let file = shop.gateway.scratch().join("ca.pem");
        std::fs::write(&file, format!("\u{feff}{}", CERTIFICATES.authority.replace('\n', "\r\n"))).unwrap();
        shop.gateway.set("AIHUMMER_CA_FILE", file.to_str().unwrap()).await;
        assert_contains(shop.rows(cipher).await, "_SHA");

        shop.gateway.set(DSN, &by_address).await;
        assert_contains(shop.refusal(cipher, "unreachable").await, "the certificate is for another host");
    }
}
