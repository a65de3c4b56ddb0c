//! A PostgreSQL for the tests that need one whichever database the others use.

use std::process::Stdio;

use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

pub struct Postgres {
    /// With no database.
    pub url: String,
    /// It stops when its input closes.
    _own: Option<Child>,
}

impl Postgres {
    pub async fn start() -> Self {
        if let Ok(url) = std::env::var("TEST_POSTGRES_URL") {
            return Self { url, _own: None };
        }
        let mut own = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.ci/with-postgres"));
        own.args(["sh", "-c", "echo $TEST_POSTGRES_URL; cat"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut own = own.spawn().unwrap();
        let url = BufReader::new(own.stdout.as_mut().unwrap()).lines().next_line().await.unwrap();
        Self { url: url.expect("PostgreSQL starts"), _own: Some(own) }
    }
}
