//! `db_query`, against real PostgreSQL, MariaDB and SQLite, always as their superuser.

mod connections;
mod limits;
mod read_only;
mod servers;
mod set_up;
mod values;

use serde_json::{Value, json};

use self::servers::{Database, Engine};
use crate::harness::{Agent, Gateway, Reply, assert_contains, eventually};

const DSN: &str = "AIHUMMER_DB_QUERY_DSN";

const SHOP: &str = "
    CREATE TABLE customers (id INTEGER PRIMARY KEY, name VARCHAR(40) NOT NULL);
    CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, total INTEGER,
                         FOREIGN KEY (customer_id) REFERENCES customers (id));
    INSERT INTO customers VALUES (1, 'Анна'), (2, 'Bob; DROP');
    INSERT INTO orders VALUES (1, 1, 10), (2, 1, 30), (3, 2, 50);";

/// A gateway whose `db_query` reads a small shop.
struct Shop {
    gateway: Gateway,
    agent: Agent,
    database: Database,
}

impl Shop {
    async fn open(engine: Engine) -> Self {
        let (gateway, database) = tokio::join!(Gateway::start(), Database::create(engine));
        database.run(SHOP).await;
        gateway.set(DSN, &database.dsn).await;
        Self { agent: gateway.agent("analyst").await, gateway, database }
    }

    async fn call(&self, arguments: Value) -> Reply {
        let reply = self.agent.call("db_query", arguments).await;
        if reply.http == 202 { self.agent.outcome(reply.id()).await } else { reply }
    }

    async fn query(&self, sql: &str) -> Reply {
        self.call(json!({"sql": sql})).await
    }

    async fn rows(&self, sql: &str) -> Value {
        let reply = self.query(sql).await;
        assert_eq!(reply.http, 200, "{sql}: {}", reply.body);
        reply.result()["rows"].clone()
    }

    /// The message of a query that must end with this error code.
    async fn refusal(&self, sql: &str, code: &str) -> String {
        let body = self.query(sql).await.body;
        assert_eq!(body["error"]["code"], code, "{sql}: {body}");
        body["error"]["message"].as_str().unwrap().into()
    }

    async fn saved(&self, sql: &str) -> (Value, String) {
        let result = self.call(json!({"sql": sql, "save_csv": true})).await.result().clone();
        let file = self.agent.get(&format!("/v1/files/{}", result["file"]["id"].as_str().unwrap())).await;
        (result, file.body.as_str().unwrap().into())
    }
}

/// Makes a test for each engine out of a function of one.
macro_rules! on_every_engine {
    ($test:ident) => {
        mod $test {
            use super::Engine;

            #[tokio::test]
            async fn postgres() {
                super::$test(Engine::Postgres).await;
            }

            #[tokio::test]
            async fn mariadb() {
                super::$test(Engine::Mariadb).await;
            }

            #[tokio::test]
            async fn sqlite() {
                super::$test(Engine::Sqlite).await;
            }
        }
    };
}
use on_every_engine;
