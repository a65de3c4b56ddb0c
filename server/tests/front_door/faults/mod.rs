//! Kills, outages and replicas, and seeded properties. Runs are counted where they land.

mod confinement;
mod crash;
mod outages;
mod panics;
mod replicas;
mod states;

use reqwest::header::{COOKIE, SET_COOKIE};

use crate::harness::{Gateway, Install, http, run};

const PASSWORD: &str = "correct horse battery";

/// A number from the environment, for a longer run or another seed.
fn knob(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |typed| typed.parse().unwrap())
}

fn seed() -> u64 {
    let seed = knob("TEST_SEED", 1);
    println!("TEST_SEED={seed}");
    seed
}

/// A person who decides through the admin pages' own function. The login holds on every replica.
#[derive(Clone)]
struct Approver {
    http: reqwest::Client,
    cookie: String,
}

impl Approver {
    async fn create(install: &Install, name: &str) {
        let mut create =
            install.command(&["users", "create", name, "--role", "approver", "--password-stdin"]);
        assert_eq!(run(&mut create, PASSWORD).await.code, Some(0));
    }

    async fn log_in(gateway: &Gateway, name: &str) -> Self {
        let login = http().post(format!("{}/admin/api/visitor/log_in", gateway.url));
        let login = login.form(&[("name", name), ("password", PASSWORD), ("next", "")]).send().await.unwrap();
        let cookie = login.headers()[SET_COOKIE].to_str().unwrap().split_once(';').unwrap().0.into();
        Self { http: http(), cookie }
    }

    /// The HTTP status: 200 if this decision won, and 409 if it came too late.
    async fn decide(&self, server: &str, id: &str, approves: bool) -> reqwest::Result<u16> {
        let request = self.http.post(format!("{server}/admin/api/user/decide")).header(COOKIE, &self.cookie);
        let verdict = if approves { "approve" } else { "deny" };
        Ok(request.form(&[("ids[0]", id), ("verdict", verdict)]).send().await?.status().as_u16())
    }
}
