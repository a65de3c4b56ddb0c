//! Rows, size and time are capped, and a cut result says so.

use super::*;

/// Ten billion rows, which nobody can wait for.
fn endless(columns: &str) -> String {
    format!("SELECT {columns} FROM n a, n b, n c, n d, n e")
}

async fn shop_with_numbers(engine: Engine) -> Shop {
    let shop = Shop::open(engine).await;
    let numbers: Vec<String> = (1..=100).map(|number| format!("({number})")).collect();
    shop.database
        .run(&format!("CREATE TABLE n (i INTEGER); INSERT INTO n VALUES {}", numbers.join(",")))
        .await;
    shop
}

fn long_text(engine: Engine, chars: usize) -> String {
    match engine {
        Engine::Sqlite => format!("printf('%.*c', {chars}, 'x')"),
        _ => format!("repeat('x', {chars})"),
    }
}

on_every_engine!(rows_are_streamed_to_a_cap_or_into_a_file);
async fn rows_are_streamed_to_a_cap_or_into_a_file(engine: Engine) {
    let shop = shop_with_numbers(engine).await;
    for sql in [endless("a.i"), endless("a.i") + " LIMIT 9000000000"] {
        let cut = shop.query(&sql).await.result().clone();
        assert_eq!((cut["rows"].as_array().unwrap().len(), &cut["truncated"]), (1000, &json!(true)));
        assert_contains(&cut["note"], "save_csv");
    }
    let whole = shop.query("SELECT a.i FROM n a, n b WHERE b.i <= 10").await.result().clone();
    assert_eq!(
        (&whole["row_count"], &whole["truncated"], &whole["note"]),
        (&json!(1000), &json!(false), &Value::Null)
    );

    for count in 0..5 {
        let rows = shop.rows(&format!("SELECT i FROM n WHERE i <= {count} ORDER BY i")).await;
        assert_eq!(rows, (1..=count).map(|i: i32| json!([i])).collect::<Value>());
    }

    let wide = shop.query(&endless(&format!("{} AS x", long_text(engine, 3000)))).await.result().clone();
    assert_eq!((&wide["row_count"], &wide["truncated"]), (&json!(6), &json!(true)));
    let long = shop.query(&format!("SELECT 7, {} AS x", long_text(engine, 100_000))).await.result().clone();
    assert_eq!((&long["rows"][0][0], &long["truncated"]), (&json!(7), &json!(true)));
    assert!(long["rows"][0][1].as_str().unwrap().ends_with("x…") && long.to_string().len() < 21_000);
    let huge = format!("SELECT {0} AS a, {0} AS b, {0} AS c", long_text(engine, 15_000_000));
    assert_contains(shop.refusal(&huge, "invalid_arguments").await, "too large");

    let (result, csv) = shop.saved("SELECT a.i * 100 + b.i AS k FROM n a, n b ORDER BY 1").await;
    assert_eq!((&result["row_count"], &result["truncated"]), (&json!(10_000), &json!(false)));
    assert_eq!(result["rows"].as_array().unwrap().len(), 10);
    assert!(csv.lines().skip(1).map(|line| line.parse::<i32>().unwrap()).eq(101..=10_100));
    let odd = "SELECT NULL AS a, '' AS b, 'я,\"\n' AS c, 9007199254740993 AS d, '=1+1' AS e";
    assert_eq!(shop.saved(odd).await.1, "a,b,c,d,e\n,\"\",\"я,\"\"\n\",9007199254740993,'=1+1\n");

    shop.gateway.set("AIHUMMER_DB_QUERY_MAX_ROWS", "1").await;
    let one = shop.query("SELECT i FROM n ORDER BY i").await.result().clone();
    assert_eq!((&one["rows"], &one["truncated"]), (&json!([[1]]), &json!(true)));

    shop.gateway.set("AIHUMMER_FILE_MAX_MB", "1").await;
    let (result, csv) = shop.saved(&endless(&format!("{} AS x", long_text(engine, 999)))).await;
    assert_eq!(
        (&result["row_count"], &result["truncated"], csv.len()),
        (&json!(1048), &json!(true), 1_048_002)
    );
    assert_contains(&result["note"], "INCOMPLETE");
    if engine != Engine::Sqlite {
        eventually("no query runs on", async || shop.database.sessions(true).await.is_empty().then_some(()))
            .await;
    }
}

on_every_engine!(a_query_that_takes_too_long_is_ended_and_frees_its_connection);
async fn a_query_that_takes_too_long_is_ended_and_frees_its_connection(engine: Engine) {
    let shop = shop_with_numbers(engine).await;
    shop.gateway.set("AIHUMMER_DB_QUERY_TIMEOUT", "1s").await;
    let slow = match engine {
        Engine::Postgres => "SELECT pg_sleep(600)".into(),
        Engine::Mariadb => "SELECT SLEEP(600)".into(),
        Engine::Sqlite => endless("max(a.i + b.i + c.i + d.i + e.i)"),
    };
    // As many as there are connections.
    for message in futures::future::join_all((0..8).map(|_| shop.refusal(&slow, "timeout"))).await {
        assert_contains(message, "AIHUMMER_DB_QUERY_TIMEOUT");
    }
    eventually("a query runs again", async || (shop.query("SELECT 1").await.http == 200).then_some(())).await;
    if engine != Engine::Sqlite {
        eventually("no query runs on", async || shop.database.sessions(true).await.is_empty().then_some(()))
            .await;
    }
}

#[tokio::test]
async fn sqlite_refuses_a_single_step_that_no_timeout_could_end() {
    let shop = Shop::open(Engine::Sqlite).await;
    let [long, half] = [4_000_000, 2_000_000].map(|chars| long_text(Engine::Sqlite, chars));
    for (step, part) in [
        (format!("instr({long}, {half} || 'y')"), "instr would take too long"),
        (format!("REPLACE({long}, {half} || 'y', '')"), "replace would take too long"),
        (format!("ltrim({long}, printf('%.*c', 9000, 'y') || 'x')"), "ltrim would take too long"),
        (format!("json_patch('{{}}', json_quote({long}))"), "json_patch would take too long"),
        (format!("{long} LIKE '%' || printf('%.*c', 40000, 'x') || 'y'"), "at most 256 bytes"),
        (format!("{long} GLOB '*' || printf('%.*c', 40000, 'x') || 'y'"), "at most 256 bytes"),
        (format!("{} FROM (SELECT {long} AS x)", ["x LIKE '%y'"; 100].join(" OR ")), "too large"),
    ] {
        assert_contains(shop.refusal(&format!("SELECT {step}"), "invalid_arguments").await, part);
    }
    let honest = format!(
        "SELECT replace(name, 'н', ''), instr(name, 'а'), trim(1210, 10), rtrim(NULL, 'x'), unhex('00 ff', ' '),
                replace(x'ff00', x'01', ''), json_array(json_patch('{{\"a\":1}}', '{{\"b\":2}}')), name LIKE '_нн%',
                length(replace({long}, 'xx', 'y')) FROM customers WHERE id = 1"
    );
    let expected = json!([["Аа", 4, "2", null, "\\x00ff", "\\xff00", r#"[{"a":1,"b":2}]"#, 1, 2_000_000]]);
    assert_eq!(shop.rows(&honest).await, expected);
    assert_contains(
        shop.refusal("SELECT json_patch('{', '{}')", "invalid_arguments").await,
        "malformed JSON",
    );
}

/// With a timeout so far off, only the gateway can have ended it.
#[tokio::test]
async fn a_query_is_cancelled_on_the_server_when_its_caller_leaves() {
    for (engine, sleep) in
        [(Engine::Postgres, "SELECT pg_sleep(600)"), (Engine::Mariadb, "SELECT SLEEP(600)")]
    {
        let shop = Shop::open(engine).await;
        shop.gateway.set("AIHUMMER_DB_QUERY_TIMEOUT", "10m").await;
        let sleepers = match engine {
            Engine::Postgres => {
                "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"
            }
            _ => {
                "SELECT count(*) FROM information_schema.processlist WHERE state = 'User sleep' AND db = DATABASE()"
            }
        };
        let sleepers_are = async |count: &str| (shop.database.run(sleepers).await == count).then_some(());
        tokio::select! {
            reply = shop.query(sleep) => panic!("{reply:?}"),
            () = eventually("the query runs", async || sleepers_are("1").await) => {}
        }
        eventually("the query has been cancelled", async || sleepers_are("0").await).await;
    }
}

#[tokio::test]
async fn sql_that_is_too_long_or_too_deep_is_refused_and_harms_nothing() {
    let shop = Shop::open(Engine::Sqlite).await;
    for (sql, part) in [
        (format!("SELECT '{}'", "x".repeat(100_000)), "at most 100000 bytes"),
        (format!("SELECT 1{}", "+1".repeat(40_000)), "at most 5000 words"),
        (format!("SELECT 1{}", "+1".repeat(4990)), "too large"),
        (format!("SELECT 1{}", " UNION SELECT 1".repeat(2490)), "too many terms"),
        (format!("SELECT {}1{}", "(".repeat(2000), ")".repeat(2000)), "nested too deeply"),
    ] {
        assert_contains(shop.refusal(&sql, "invalid_arguments").await, part);
    }
    // Where the stack runs short depends on the depth, and on the way down.
    for step in ["(SELECT * FROM ", "(WITH a AS ", "(orders JOIN ", "(", "orders JOIN "] {
        for depth in (1..60).chain([1000]) {
            shop.refusal(&format!("SELECT * FROM {})", step.repeat(depth)), "invalid_arguments").await;
        }
    }
    let many = format!("SELECT count(*) FROM orders WHERE id IN (1{})", ",2".repeat(20_000));
    assert_eq!(shop.rows(&many).await, json!([[2]]));
}
