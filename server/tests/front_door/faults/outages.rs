//! A database that goes away, and a disk that fills.

use std::{io::Write, path::PathBuf, sync::Arc};

use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    process::Command,
    sync::watch,
};

use crate::harness::{
    Agent, Gateway, Install, Person, Postgres, Reply, Scene, Stub, assert_contains, eventually, http, run,
};

/// A way to the test's PostgreSQL that can be cut. Gives its address.
async fn relay(database: String, link: watch::Sender<Link>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        while let Ok((mut near, _)) = listener.accept().await {
            let (mut far, link) = (TcpStream::connect(&database).await.unwrap(), link.clone());
            drop((near.set_nodelay(true), far.set_nodelay(true)));
            tokio::spawn(async move {
                let ((mut from_near, mut to_near), (mut from_far, mut to_far)) = (near.split(), far.split());
                let forward = async {
                    let mut buffer = vec![0; 1 << 16];
                    while let Ok(length @ 1..) = from_near.read(&mut buffer).await {
                        let (sent, state) = (&buffer[..length], *link.borrow());
                        if let Link::FallsSilentAt(words) = state
                            && sent.windows(words.len()).any(|part| part == words.as_bytes())
                        {
                            link.send_replace(Link::Silent);
                        }
                        drop(to_far.write_all(sent).await);
                    }
                };
                let mut watched = link.subscribe();
                tokio::select! {
                    biased;
                    _ = watched.wait_for(|state| matches!(state, Link::Cut | Link::Silent)) => {}
                    () = forward => {}
                    _ = tokio::io::copy(&mut from_far, &mut to_near) => {}
                }
                let state = *link.borrow();
                if state == Link::Silent {
                    std::future::pending::<()>().await;
                }
            });
        }
    });
    address
}

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Up,
    Cut,
    /// The query that holds these words arrives, and its answer does not.
    FallsSilentAt(&'static str),
    /// Connections stay open, and never carry anything again.
    Silent,
}

async fn relayed_url(install: &Install, postgres: &Postgres, link: &watch::Sender<Link>) -> String {
    let direct = postgres.url.rsplit_once('@').unwrap().1;
    let address = relay(direct.into(), link.clone()).await;
    install.postgres_url.as_ref().unwrap().replace(direct, &address)
}

async fn serve_through_relay(
    install: &Arc<Install>,
    postgres: &Postgres,
    link: &watch::Sender<Link>,
) -> Gateway {
    install.serve(&[("AIHUMMER_DATABASE_URL", &relayed_url(install, postgres, link).await)], &[]).await
}

async fn readiness(gateway: &Gateway, status: u16) -> String {
    eventually("/readyz has changed", async || {
        let reply = Reply::of(http().get(format!("{}/readyz", gateway.url))).await;
        (reply.http == status).then(|| reply.body.to_string())
    })
    .await
}

/// Gives the keys of an agent whose writes run at once, and of one whose writes wait.
async fn prepare(install: &Install, bank: &Stub) -> [String; 2] {
    Person::create(install, "ann", "approver").await;
    install.set("AIHUMMER_EGRESS_ALLOW", &bank.address).await;
    install.set("AIHUMMER_APPROVAL_TOOLS", "none").await;
    let keys =
        [install.cli(&["agents", "create", "free"]).await, install.cli(&["agents", "create", "gated"]).await];
    install.cli(&["agents", "update", "gated", "--gates", "http_request"]).await;
    keys
}

/// Gives what `/readyz` said meanwhile.
async fn ride_out(gateway: Gateway, bank: Stub, keys: [String; 2], set_up: impl Fn(bool)) -> String {
    let [free, gated] = keys.map(|key| Agent::new(&gateway.url, &key));
    let approver = Person::log_in(&gateway, "ann").await;
    let scene = Scene { gateway, agent: gated, bank };
    let waiting = scene.ask("approved later").await;
    free.call("http_request", scene.payment("before")).await.result();
    readiness(&scene.gateway, 200).await;

    set_up(false);
    let complaint = readiness(&scene.gateway, 503).await;
    for agent in [&free, &scene.agent] {
        agent
            .call("http_request?wait=0", scene.payment("during"))
            .await
            .assert_error(503, "refused", "database");
    }
    assert_eq!(approver.decide(&scene.gateway.url, &waiting, true).await.unwrap() / 100, 5);
    assert_eq!(Reply::of(http().get(format!("{}/healthz", scene.gateway.url))).await.http, 200);
    assert_eq!(scene.paid(), ["before"]);

    set_up(true);
    readiness(&scene.gateway, 200).await;
    assert_eq!(approver.decide(&scene.gateway.url, &waiting, true).await.unwrap(), 200);
    scene.agent.outcome(&waiting).await.result();
    free.call("http_request", scene.payment("after")).await.result();
    free.call("memory_store", json!({"text": "It is back"})).await.result();
    assert_eq!(scene.paid(), ["before", "approved later", "after"]);
    assert!(!scene.gateway.log().contains("panicked"));
    complaint
}

#[tokio::test]
async fn while_the_database_is_away_nothing_writes_and_service_resumes_by_itself() {
    let (postgres, bank, link) =
        (Postgres::start().await, Stub::agreeable().await, watch::Sender::new(Link::Up));
    let install = Install::on(Some(&postgres.url)).await;
    let keys = prepare(&install, &bank).await;
    let gateway = serve_through_relay(&install, &postgres, &link).await;
    let set_up = |is_up: bool| _ = link.send_replace(if is_up { Link::Up } else { Link::Cut });
    assert_contains(ride_out(gateway, bank, keys, set_up).await, "database");
}

#[tokio::test]
async fn when_the_database_falls_silent_in_a_write_service_resumes_by_itself() {
    let (postgres, bank, link) =
        (Postgres::start().await, Stub::agreeable().await, watch::Sender::new(Link::Up));
    let install = Install::on(Some(&postgres.url)).await;
    let [key, _] = prepare(&install, &bank).await;
    let gateway = serve_through_relay(&install, &postgres, &link).await;
    let scene = Scene { agent: Agent::new(&gateway.url, &key), gateway, bank };
    scene.agent.call("http_request", scene.payment("before")).await.result();

    link.send_replace(Link::FallsSilentAt("into the void"));
    scene.keyed("into the void", "during").await.assert_error(503, "refused", "database");
    readiness(&scene.gateway, 503).await;

    link.send_replace(Link::Up);
    readiness(&scene.gateway, 200).await;
    scene.agent.call("http_request", scene.payment("after")).await.result();
    assert_eq!(scene.paid(), ["before", "after"]);
}

#[tokio::test]
async fn backup_and_restore_give_up_on_a_database_that_falls_silent() {
    let postgres = Postgres::start().await;
    let cases = [
        ("backup", "BEGIN ISOLATION", ""),
        ("backup", "_sqlx_migrations", ""),
        ("backup", "FROM \"settings\"", ""),
        ("restore", "pg_advisory_lock", ""),
        ("restore", "DROP TABLE", ""),
        ("restore", "COMMIT", "did not confirm the restore"),
    ];
    let mut prepared = Vec::new();
    for case in cases {
        let install = Install::on(Some(&postgres.url)).await;
        install.serve(&[], &[]).await.kill().await;
        install.cli(&["backup", install.scratch().join("whole").to_str().unwrap()]).await;
        prepared.push((install, case));
    }
    // Each takes the whole limit, so they run at once.
    let attempts = prepared.iter().map(async |(install, (verb, words, advice))| {
        let (link, file) = (watch::Sender::new(Link::FallsSilentAt(words)), install.scratch().join("cut"));
        let mut command = match *verb {
            "backup" => install.command(&[verb, file.to_str().unwrap()]),
            _ => install.command(&[verb, file.with_file_name("whole").to_str().unwrap(), "--replace"]),
        };
        command.env("AIHUMMER_DATABASE_URL", relayed_url(install, &postgres, &link).await);
        let ended = tokio::time::timeout(std::time::Duration::from_secs(300), run(&mut command, "")).await;
        let ended = ended.unwrap_or_else(|_| panic!("{verb} hangs at {words}"));
        assert!(ended.code == Some(1) && !file.exists(), "{words}: {ended:?}");
        assert_contains(&ended.stderr, "no answer within 20 seconds");
        assert_contains(&ended.stderr, advice);
    });
    futures::future::join_all(attempts).await;
}

#[tokio::test]
async fn while_the_disk_is_full_nothing_writes_and_service_resumes_by_itself() {
    let (install, bank) = (Install::on(None).await, Stub::agreeable().await);
    let keys = prepare(&install, &bank).await;
    let (gateway, filler) = serve_on_a_small_disk(&install).await;
    let set_up = |is_up: bool| {
        if is_up {
            return std::fs::remove_file(&filler).unwrap();
        }
        let full = std::fs::File::create(&filler).unwrap().write_all(&vec![1; 32 << 20]).unwrap_err();
        assert_eq!(full.kind(), std::io::ErrorKind::StorageFull);
    };
    assert_contains(ride_out(gateway, bank, keys, set_up).await, "disk may be full");
}

/// The server gets a mount of its own. Gives a path on it too.
async fn serve_on_a_small_disk(install: &Arc<Install>) -> (Gateway, PathBuf) {
    let (disk, plain) = (install.scratch().join("disk"), install.command(&["serve"]));
    std::fs::create_dir(&disk).unwrap();
    let script = r#"mount -t tmpfs -o size=16m tmpfs "$1" && cp -a "$AIHUMMER_DATA_DIR/." "$1" &&
                    AIHUMMER_DATA_DIR="$1" exec "$0" serve"#;
    let mut command = Command::new("unshare");
    command
        .args(["--map-root-user", "--mount", "sh", "-c", script])
        .arg(plain.as_std().get_program())
        .arg(&disk);
    command.env_clear().envs(plain.as_std().get_envs().filter_map(|(key, value)| Some((key, value?))));
    let gateway = install.launch(&mut command).await;
    let filler = format!("/proc/{}/root{}/filler", gateway.process.id().unwrap(), disk.display());
    (gateway, filler.into())
}
