//! Values arrive exactly, both ways, and the agent can find its way around.

use super::*;

impl Shop {
    /// Selects all the expressions at once.
    async fn assert_values(&self, from: &str, cases: &[(&str, Value)]) {
        let expressions: Vec<&str> = cases.iter().map(|(expression, _)| *expression).collect();
        let rows = self.rows(&format!("SELECT {} {from}", expressions.join(", "))).await;
        for (at, (expression, expected)) in cases.iter().enumerate() {
            assert_eq!(&rows[0][at], expected, "{expression}");
        }
    }
}

#[tokio::test]
async fn postgres_values_arrive_exactly() {
    let shop = Shop::open(Engine::Postgres).await;
    let types =
        "CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN age AS int; CREATE TABLE moods (m mood);
                 ALTER DATABASE @ SET timezone = 'Asia/Kolkata'; ALTER DATABASE @ SET DateStyle = 'SQL, DMY';
                 ALTER DATABASE @ SET extra_float_digits = -5";
    shop.database.run(&types.replace('@', &shop.database.name)).await;
    let uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
    let cases = [
        ("12345678901234567890.123456789012345678900", json!("12345678901234567890.123456789012345678900")),
        ("9007199254740991", json!(9007199254740991_i64)),
        ("-9007199254740993", json!("-9007199254740993")),
        ("0.1::float8 + 0.2", json!(0.30000000000000004)),
        ("'NaN'::float8", json!("NaN")),
        ("'-Infinity'::float4", json!("-Infinity")),
        ("true", json!(true)),
        ("NULL", Value::Null),
        ("''", json!("")),
        ("'2024-03-01 12:00:00.123456Z'::timestamptz", json!("2024-03-01 17:30:00.123456+05:30")),
        ("'2024-03-01'::date", json!("2024-03-01")),
        ("'infinity'::timestamp", json!("infinity")),
        ("interval '1 month 2 hours'", json!("1 mon 02:00:00")),
        (&format!("'{uuid}'::uuid"), json!(uuid)),
        (r"'\x00ff'::bytea", json!(r"\x00ff")),
        ("'glad'::mood", json!("glad")),
        ("ARRAY['sad']::mood[]", json!(["sad"])),
        ("ARRAY[7::age]", json!([7])),
        ("ARRAY[[1, NULL], [9007199254740993, 4]]", json!([[1, null], ["9007199254740993", 4]])),
        (r#"ARRAY['a,b', 'NULL', NULL, '', 'я"\}']"#, json!(["a,b", "NULL", null, "", "я\"\\}"])),
        ("'{}'::int[]", json!([])),
        ("'[0:1]={1,2}'::int[]", json!("[0:1]={1,2}")),
        (r#"ARRAY['{"a": "b"}'::jsonb]"#, json!([{"a": "b"}])),
        (
            r#"'{"a": [1.50, 12345678901234567890, 0.12345678901234567891, 1e400], "1\"2": "3"}'::json"#,
            json!({"a": [1.5, "12345678901234567890", "0.12345678901234567891", "1e400"], "1\"2": "3"}),
        ),
        ("int4range(1, 5)", json!("[1,5)")),
    ];
    shop.assert_values("", &cases).await;

    let sql = "SELECT $1::numeric, $2::date + 1, id, $4::jsonb, $5::text[], $6::int FROM orders WHERE id = ANY ($3)";
    let params = json!(["0.10", "2024-02-28", [2, 9], {"a": 1}, ["a\"\\", null], null]);
    let reply = shop.call(json!({"sql": sql, "params": params})).await;
    assert_eq!(reply.result()["rows"], json!([["0.10", "2024-02-29", 2, {"a": 1}, ["a\"\\", null], null]]));
    assert_eq!(reply.result()["types"], json!(["numeric", "date", "int4", "jsonb", "text[]", "int4"]));
    assert_eq!(shop.rows("DESCRIBE Moods").await[0][1], "mood enum('sad','glad')");
}

/// The driver asks the server about such a type while the first rows are on their way.
#[tokio::test]
async fn a_postgres_type_that_is_new_to_the_connection_hides_no_error_and_blocks_no_rows() {
    let shop = Shop::open(Engine::Postgres).await;
    let tables = "CREATE TYPE mood AS ENUM ('glad');
                  CREATE TABLE moods AS SELECT 'glad'::mood AS m, 0 AS zero, repeat('x', 1000000) AS note
                  FROM generate_series(1, 4)";
    shop.database.run(tables).await;
    assert_contains(shop.refusal("SELECT m, 1 / zero FROM moods", "invalid_arguments").await, "by zero");
    let (result, csv) = shop.saved("SELECT m, note FROM moods").await;
    assert_eq!((&result["types"], csv.len()), (&json!(["mood", "text"]), 7 + 4 * 1_000_006));
}

on_every_engine!(in_a_file_text_is_no_formula_and_a_number_stays_a_number);
async fn in_a_file_text_is_no_formula_and_a_number_stays_a_number(engine: Engine) {
    let shop = Shop::open(engine).await;
    let sql = "SELECT -5 AS a, -12.25 AS b, '-1e-7' AS c, '-1+1' AS d, '+7916' AS e, 'x;@y' AS f, '=A(1,2)' AS `=g`";
    let sql = if engine == Engine::Postgres { sql.replace('`', "\"") } else { sql.to_owned() };
    let (result, csv) = shop.saved(&sql).await;
    assert_eq!(csv, "a,b,c,d,e,f,'=g\n-5,-12.25,-1e-7,'-1+1,'+7916,x;'@y,\"'=A(1,2)\"\n");
    assert_contains(&result["note"], "for formulas: 5.");
    assert_eq!(result["rows"][0][3], "-1+1");
}

#[tokio::test]
async fn a_secret_of_the_gateways_is_hidden_in_a_file_and_where_a_value_is_cut() {
    const SECRET: &str = "ZZ-key,of-\"the\"-shop";
    let shop = Shop::open(Engine::Sqlite).await;
    shop.gateway.set("AIHUMMER_OPENAI_API_KEY", SECRET).await;
    assert_eq!(shop.saved(&format!("SELECT 'key {SECRET}' AS a")).await.1, "a\nkey [hidden]\n");
    let repeated = format!("SELECT replace(printf('%.*c', 3000, 'x'), 'x', '{SECRET}') AS a");
    let rows = shop.rows(&repeated).await;
    let cut = rows[0][0].as_str().unwrap();
    assert!(cut.starts_with("[hidden]") && cut.ends_with('…') && !cut.contains('Z'), "{cut}");
}

#[tokio::test]
async fn mariadb_values_arrive_exactly() {
    let shop = Shop::open(Engine::Mariadb).await;
    let table = r#"
        CREATE TABLE v (d DECIMAL(40, 20), u BIGINT UNSIGNED, f FLOAT, s TIMESTAMP(3), dt DATETIME, day DATE,
                        t TIME(6), e ENUM('sad', 'glad'), j JSON, b VARBINARY(4), bits BIT(10), id UUID, y YEAR);
        INSERT INTO v VALUES (12345678901234567890.1234567890123456789, 18446744073709551615, 0.1,
                              '2024-03-01 12:00:00.120', '0000-00-00 00:00:00', '2024-03-01', '-838:59:58.000001',
                              'glad', '{"a": 12345678901234567890}', 0x00ff, 513,
                              'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 2024)"#;
    shop.database.run(table).await;
    let cases = [
        ("d", json!("12345678901234567890.12345678901234567890")),
        ("u", json!("18446744073709551615")),
        ("f", json!(0.1)),
        ("0.1e0 + 0.2e0", json!(0.30000000000000004)),
        ("s", json!("2024-03-01 12:00:00.120")),
        ("dt", json!("0000-00-00 00:00:00")),
        ("day", json!("2024-03-01")),
        ("t", json!("-838:59:58.000001")),
        ("e", json!("glad")),
        ("j", json!(r#"{"a": 12345678901234567890}"#)),
        ("b", json!(r"\x00ff")),
        ("bits", json!(513)),
        ("id", json!("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")),
        ("y", json!(2024)),
        ("'я🙂'", json!("я🙂")),
        ("NULL", Value::Null),
    ];
    shop.assert_values("FROM v", &cases).await;
    assert_eq!(shop.query("SELECT s FROM v").await.result()["time_zone"], "+03:00");
    let guessed = shop.query("SELECT CAST('12 apples' AS SIGNED)").await;
    assert_contains(&guessed.result()["note"], "MySQL warns: Truncated incorrect INTEGER value");
}

#[tokio::test]
async fn sqlite_values_arrive_exactly() {
    let shop = Shop::open(Engine::Sqlite).await;
    let cases = [
        ("9223372036854775807", json!("9223372036854775807")),
        ("0.1 + 0.2", json!(0.30000000000000004)),
        ("9e999", json!("inf")),
        ("'007'", json!("007")),
        ("x'00ff'", json!(r"\x00ff")),
        ("CAST(x'ff' AS TEXT)", json!(r"\xff")),
        ("NULL", Value::Null),
    ];
    shop.assert_values("", &cases).await;
    let counted =
        async |least| shop.call(json!({"sql": "SELECT count(*) > ? FROM orders", "params": [least]})).await;
    assert_eq!(counted(json!(2)).await.result()["rows"], json!([[1]]));
    assert_contains(&counted(json!("2")).await.result()["note"], "CAST($1 AS NUMERIC)");
}

on_every_engine!(an_agent_finds_its_way_and_is_told_what_to_change);
async fn an_agent_finds_its_way_and_is_told_what_to_change(engine: Engine) {
    let shop = Shop::open(engine).await;
    let tables = shop.query("show tables;").await;
    let column = |rows: &Value, at: usize| -> Value {
        rows.as_array().unwrap().iter().map(|row| row[at].clone()).collect()
    };
    assert_eq!(column(&tables.result()["rows"], 1), json!(["customers", "orders"]));
    assert_eq!(tables.result()["dialect"], ["PostgreSQL", "MySQL", "SQLite"][engine as usize]);
    let schema = tables.result()["rows"][0][0].as_str().unwrap();
    let columns = shop.rows(&format!("DESCRIBE {schema}.orders")).await;
    assert_eq!(column(&columns, 0), json!(["id", "customer_id", "total"]));
    assert_eq!(column(&columns, 4), json!([null, "customers.id", null]));
    assert_eq!(shop.rows("SHOW COLUMNS FROM orders").await, columns);

    let twins =
        shop.query("SELECT c.id, o.id FROM customers c JOIN orders o ON o.total = 50 AND c.id = 2").await;
    assert_eq!(
        (&twins.result()["columns"], &twins.result()["rows"]),
        (&json!(["id", "id"]), &json!([[2, 3]]))
    );
    let none = shop.query("SELECT name FROM customers WHERE id = 9").await;
    assert_eq!((&none.result()["columns"], &none.result()["rows"]), (&json!(["name"]), &json!([])));

    let sql = "SELECT id, '$1?' FROM customers WHERE name = $2 AND id >= $1 AND id <= $1 LIMIT $1";
    for (name, rows) in [("Анна", json!([[1, "$1?"]])), ("' OR ''='", json!([]))] {
        let over_mcp = shop.agent.mcp_call("db_query", json!({"sql": sql, "params": [1, name]})).await;
        assert_eq!(over_mcp["structuredContent"]["rows"], rows, "{over_mcp}");
    }

    for (arguments, part) in [
        (json!({"sql": " -- nothing"}), "sql is empty"),
        (json!({"sql": "SELECT totl FROM orders"}), "totl"),
        (json!({"sql": "SELECT id FROM orders\nWHERE )"}), "Line: 2, Column: 7"),
        (json!({"sql": "SELECT 'a"}), "never closed"),
        (json!({"sql": "DESCRIBE ordrs"}), "SHOW TABLES"),
        (json!({"sql": "SELECT $1, $2", "params": [1]}), "2 placeholders and params has 1"),
        (json!({"sql": "SELECT $1", "params": [1.2345678901234568e22]}), "Give it as a string"),
    ] {
        shop.call(arguments).await.assert_error(422, "refused", part);
    }
}
