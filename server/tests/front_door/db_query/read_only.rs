//! Nothing writes, locks or reaches out, and honest analytics run.

use super::*;

on_every_engine!(writes_are_refused_and_analytics_run);
async fn writes_are_refused_and_analytics_run(engine: Engine) {
    let shop = Shop::open(engine).await;
    let file = shop.database.folder.path().join("out");
    let file = file.display();
    for sql in [
        "DELETE FROM orders",
        "SELECT 1; DELETE FROM orders",
        "COMMIT; DELETE FROM orders",
        "SELECT 1 /* ' */; DELETE FROM orders -- '",
        "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
        "WITH a AS (SELECT 1) UPDATE orders SET total = 0",
        "SELECT * FROM (WITH a AS (UPDATE orders SET total = 0 RETURNING id) SELECT * FROM a) b",
        "EXPLAIN ANALYZE DELETE FROM orders",
        "EXPLAIN ANALYZE CREATE TABLE copied AS SELECT 1",
        "SELECT * INTO copied FROM orders",
        "SELECT * FROM (SELECT * FROM orders FOR UPDATE) o",
        "DROP TABLE orders",
        "SET TRANSACTION READ WRITE",
        "PRAGMA query_only = OFF",
        "CALL anything()",
        &format!("COPY orders TO '{file}'"),
        &format!("SELECT * FROM orders INTO OUTFILE '{file}'"),
        &format!("ATTACH '{file}' AS other"),
        &format!("VACUUM INTO '{file}'"),
    ] {
        shop.refusal(sql, "not_read_only").await;
    }
    assert!(!shop.database.folder.path().join("out").exists());

    for (sql, rows) in [
        ("SELECT count(*), max(total) FROM orders;", json!([[3, 50]])),
        (
            "\u{feff}-- who?\r\nselect id /* ; */ from customers where name = 'Bob; DROP' ; -- done",
            json!([[2]]),
        ),
        (
            "SELECT 'it''s -- /* INTO load_file(pg_read_file('",
            json!([["it's -- /* INTO load_file(pg_read_file("]]),
        ),
        (
            "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3) SELECT i FROM n",
            json!([[1], [2], [3]]),
        ),
        (
            "SELECT rank() OVER (PARTITION BY customer_id ORDER BY total DESC), lag(total) OVER (ORDER BY id)
             FROM orders ORDER BY id",
            json!([[2, null], [1, 10], [1, 30]]),
        ),
        (
            "SELECT c.name, count(*) AS lo_count FROM customers c JOIN orders o ON o.customer_id = c.id
             WHERE EXISTS (SELECT 1) AND o.id IN (1, 2) GROUP BY c.name HAVING count(*) > 1.5e0",
            json!([["Анна", 2]]),
        ),
        (
            "SELECT row_number() OVER (ORDER BY id), dense_rank() OVER (ORDER BY id) FROM customers",
            json!([[1, 1], [2, 2]]),
        ),
        ("(SELECT 1) UNION (SELECT 2) ORDER BY 1", json!([[1], [2]])),
    ] {
        // SQLite has no brackets around a part of a union.
        if engine != Engine::Sqlite || !sql.starts_with('(') {
            assert_eq!(shop.rows(sql).await, rows, "{sql}");
        }
    }
    let explain = if engine == Engine::Sqlite { "EXPLAIN QUERY PLAN" } else { "EXPLAIN" };
    let plan = shop
        .call(json!({"sql": format!("{explain} SELECT * FROM orders WHERE total > $1"), "params": [5]}))
        .await;
    assert_contains(&plan.result()["rows"], "orders");
}

#[tokio::test]
async fn postgres_functions_with_side_effects_are_refused_under_any_spelling() {
    let shop = Shop::open(Engine::Postgres).await;
    let long = "f".repeat(63);
    let routines = format!(
        "CREATE FUNCTION peek(text) RETURNS text LANGUAGE sql AS 'SELECT pg_read_file($1)';
         CREATE FUNCTION {long}() RETURNS int LANGUAGE sql AS 'SELECT 1';
         CREATE FUNCTION twice(int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT 2 * $1';
         CREATE FUNCTION purge() RETURNS int LANGUAGE sql AS 'DELETE FROM orders RETURNING 1';
         CREATE VIEW purging AS SELECT purge();
         ALTER DATABASE {} SET standard_conforming_strings = off",
        shop.database.name
    );
    shop.database.run(&routines).await;
    for sql in [
        "SELECT set_config('transaction_read_only', 'off', true)",
        "SELECT pg_catalog . \"pg_read_file\" /**/ ('PG_VERSION')",
        r#"SELECT U&"pg_read_fil\0065"('PG_VERSION')"#,
        "SELECT ('PG_VERSION'::text).pg_read_file",
        "SELECT f.peek FROM unnest(ARRAY['PG_VERSION']) f",
        "SELECT * FROM PG_LS_DIR('.')",
        "SELECT * FROM dblink('', 'DELETE FROM orders') AS t (a int)",
        "SELECT query_to_xml('SELECT 1', true, true, '')",
        "SELECT * FROM crosstab('SELECT 1') AS t (a int)",
        "SELECT * FROM ts_stat('SELECT 1')",
        "SELECT lo_import('PG_VERSION')",
        "SELECT pg_terminate_backend(pg_backend_pid())",
        "SELECT pg_advisory_lock(1)",
        "SELECT pg_logical_emit_message(false, 'a', 'b')",
        "SELECT brin_summarize_new_values('orders')",
        "EXPLAIN ANALYZE SELECT peek('PG_VERSION')",
        &format!("SELECT {long}and_more()"),
        r"SELECT '\', pg_read_file('PG_VERSION') --'",
        r"SELECT E'\'', pg_read_file('PG_VERSION') --'",
        "SELECT $a$ ' $a$, pg_read_file('PG_VERSION') --'",
        "SELECT 1 /* /* */ ' */, pg_read_file('PG_VERSION') --'",
        "SELECT 1 --\r, pg_read_file('PG_VERSION')",
    ] {
        shop.refusal(sql, "not_read_only").await;
    }
    shop.refusal("SELECT E'a'\n'\\' ', pg_read_file($$PG_VERSION$$) --'", "invalid_arguments").await;
    shop.refusal("SELECT rolpassword FROM pg_catalog.pg_authid", "protected_table").await;
    // The database's own setting would end this string early, and run the rest.
    assert_eq!(
        shop.rows(r"SELECT 'a\'', pg_read_file($$PG_VERSION$$) --'").await[0].as_array().unwrap().len(),
        1
    );

    // What the guard cannot see, the transaction stops.
    assert_contains(shop.refusal("SELECT * FROM purging", "database_refused").await, "read-only transaction");
    shop.gateway.set("AIHUMMER_DB_QUERY_FUNCTIONS", "Purge, pg_read_file").await;
    shop.refusal("SELECT purge()", "database_refused").await;
    shop.refusal("SELECT pg_read_file('PG_VERSION')", "not_read_only").await;

    for (sql, rows) in [
        ("SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY total) FROM orders", json!([[30.0]])),
        ("SELECT twice(2), random() < 1, $$;$$, E'a\\'b', 'C:\\'", json!([[4, true, ";", "a'b", "C:\\"]])),
        ("SELECT count(*) FILTER (WHERE total > 10) FROM orders TABLESAMPLE system (100)", json!([[2]])),
        ("SELECT 2 BETWEEN SYMMETRIC 3 AND 1", json!([[true]])),
        ("SELECT DISTINCT ON (customer_id) total FROM orders ORDER BY customer_id, id", json!([[10], [50]])),
        ("SELECT '{\"a\": 1}'::jsonb ? 'a', (ARRAY[1, 2, 3])[2:3]", json!([[true, [2, 3]]])),
        ("SELECT sum(total) FROM orders GROUP BY ROLLUP (customer_id) ORDER BY 1", json!([[40], [50], [90]])),
    ] {
        assert_eq!(shop.rows(sql).await, rows, "{sql}");
    }
    let plan = shop.rows("EXPLAIN (ANALYZE, FORMAT JSON) SELECT * FROM orders").await;
    assert_eq!(plan[0][0][0]["Plan"]["Relation Name"], "orders");
}

#[tokio::test]
async fn mariadb_runs_no_hidden_code_and_no_function_that_is_not_known() {
    let shop = Shop::open(Engine::Mariadb).await;
    let routines = "CREATE FUNCTION wipe() RETURNS INT BEGIN DELETE FROM orders; RETURN 1; END;
                    CREATE FUNCTION twice(n INT) RETURNS INT RETURN 2 * n;
                    CREATE VIEW wiping AS SELECT wipe()";
    shop.database.run(routines).await;
    let file = shop.database.folder.path().join("out");
    let out = format!("'{}'", file.display());
    for sql in [
        &format!("SELECT LOAD_FILE({out})"),
        &format!("SELECT `load_file` ({out})"),
        &format!("SELECT LÓAD_FILE({out})"),
        &format!("SELECT 1 /*!50000 INTO OUTFILE {out} */"),
        &format!("SELECT 1 /*M! INTO DUMPFILE {out} */"),
        &format!(r"SELECT '\'' INTO OUTFILE {out} -- '"),
        &format!(r#"SELECT "\"" INTO OUTFILE {out} -- ""#),
        &format!("SELECT 1 /* /* */ INTO OUTFILE {out} -- */"),
        "SELECT GET_LOCK('a', 0)",
        "SELECT @a := 1",
        "SELECT 1 INTO @a",
        "SELECT twice(2)",
    ] {
        shop.refusal(sql, "not_read_only").await;
    }
    for sql in [
        format!("SELECT 1e0INTO OUTFILE {out}"),
        format!("SELECT 1.e0INTO OUTFILE {out}"),
        format!(r"SELECT \NINTO OUTFILE {out}"),
        format!("SELECT 1 --1 INTO OUTFILE {out}"),
        "SELECT * FROM orders LOCK IN SHARE MODE".into(),
    ] {
        shop.refusal(&sql, "invalid_arguments").await;
    }
    shop.refusal("SELECT * FROM `mysql` . global_priv", "protected_table").await;
    // In the server's own modes, each of these strings would end early. A reset brings those modes back.
    for quote in ["'", "\"", "'", "\""] {
        let rows = shop.rows(&format!("SELECT {quote}a\\{quote}, 2 -- {quote}")).await;
        assert_eq!(rows, json!([[format!("a{quote}, 2 -- ")]]));
    }
    assert!(!file.exists());

    assert_contains(shop.refusal("SELECT * FROM wiping", "database_refused").await, "READ ONLY transaction");
    shop.gateway.set("AIHUMMER_DB_QUERY_FUNCTIONS", "twice,wipe").await;
    shop.refusal("SELECT wipe()", "database_refused").await;
    let sql = "SELECT twice(2), GROUP_CONCAT(id ORDER BY id SEPARATOR ';'), IF(1, 'a', 'b'), # a comment
                      DATE_FORMAT(DATE_ADD('2024-01-31', INTERVAL 1 DAY), '%d.%m %H:%i') FROM `orders`";
    assert_eq!(shop.rows(sql).await, json!([[4, "1;2;3", "a", "01.02 00:00"]]));
    let sql =
        "SELECT 7 MOD 2, MOD(7, 4), EXTRACT(YEAR_MONTH FROM '2024-01-31'), TIMESTAMPDIFF(DAY, NOW(), NOW()),
                      CAST('1' AS UNSIGNED), CONVERT('a' USING utf8mb4), _utf8mb4'b', @@autocommit";
    assert_eq!(shop.rows(sql).await, json!([[1, 3, 202401, 0, 1, "a", "b", 1]]));
    let median = "SELECT DISTINCT PERCENTILE_CONT(0.5) WITHIN GROUP (ORDER BY total) OVER () FROM orders";
    assert_eq!(shop.rows(median).await, json!([[30.0]]));
}

#[tokio::test]
async fn sqlite_reaches_no_other_file_and_reads_its_virtual_tables() {
    let shop = Shop::open(Engine::Sqlite).await;
    let notes = "CREATE VIRTUAL TABLE notes USING fts5(body); INSERT INTO notes VALUES ('tidal power')";
    shop.database.run(notes).await;
    shop.refusal("SELECT [load_extension]('none')", "not_read_only").await;
    shop.refusal("SELECT * FROM pragma_database_list", "database_refused").await;
    assert_contains(shop.refusal("SELECT \"totl\" FROM orders", "invalid_arguments").await, "no such column");
    assert_eq!(shop.rows("SELECT body FROM notes WHERE notes MATCH 'tidal'").await, json!([["tidal power"]]));
    assert_eq!(shop.rows("SELECT value FROM json_each('[1, 2]')").await, json!([[1], [2]]));
}
