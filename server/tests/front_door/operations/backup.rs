//! `backup` and `restore`, and the way from an older schema or the other database.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{Read, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Stdio,
    sync::Arc,
};

use axum::{Router, routing::get};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Executor, migrate::Migrator};

use crate::harness::{
    Agent, Gateway, Install, Postgres, Scene, Stub, assert_contains, eventually, http, run, terminate,
};

const SECRET: &str = "sk-only-in-the-vault";
const FACT: &str = "Анна's \"Škoda\" is green; DROP TABLE calls";

/// By name.
type Entries = BTreeMap<String, String>;

fn picture() -> Vec<u8> {
    b"\x89PNG\r\n\x1a\n".iter().copied().chain((0..300_000_u64).map(|at| (at * at % 251) as u8)).collect()
}

/// An installation that has something of each kind. Gives the ids of some files too.
async fn furnished(install: &Arc<Install>) -> (Scene, Vec<String>) {
    let hold = async |payment: String| {
        if payment == "running" {
            std::future::pending::<()>().await;
        }
    };
    let bank =
        Router::new().route("/picture", get(([("content-type", "image/png")], picture()))).fallback(hold);
    let (gateway, bank) = (install.serve(&[], &[]).await, Stub::start(bank).await);
    gateway.set("AIHUMMER_EGRESS_ALLOW", &bank.address).await;
    gateway.set("AIHUMMER_OPENAI_API_KEY", SECRET).await;
    let agent = gateway.agent("payer").await;
    gateway.cli(&["skills", "attach", "work-with-approvals", "payer"]).await;
    let document = gateway.scratch().join("canteen.md");
    fs::write(&document, "Soup at noon").unwrap();
    gateway.cli(&["knowledge", "add", document.to_str().unwrap()]).await;
    agent.call("memory_store", json!({"text": FACT})).await.result();
    let mut files = Vec::new();
    for _ in 0..5 {
        let fetched = agent
            .call("http_request", json!({"method": "GET", "url": format!("{}/picture", bank.url)}))
            .await;
        files.push(fetched.result()["file"]["id"].as_str().unwrap().into());
    }
    (Scene { gateway, agent, bank }, files)
}

async fn assert_furnished(gateway: &Gateway, key: &str, files: &[String]) -> Agent {
    let agent = Agent::new(&gateway.url, key);
    assert_eq!(
        agent.call("memory_search", json!({"query": "green"})).await.result()["hits"][0]["text"],
        FACT
    );
    assert_contains(agent.call("search_knowledge", json!({"query": "soup"})).await.result(), "Soup at noon");
    assert_contains(agent.get("/v1/prompt").await.body, "pending");
    gateway.write_file("copy", SECRET);
    assert!(
        !agent.call("filesystem_read", json!({"path": "copy"})).await.result().to_string().contains(SECRET)
    );
    for id in files {
        let file =
            http().get(format!("{}/v1/files/{id}", gateway.url)).bearer_auth(key).send().await.unwrap();
        assert!(file.bytes().await.unwrap() == picture());
    }
    agent.call("memory_store", json!({"text": "One more"})).await.result();
    agent
}

async fn back_up(install: &Install, name: &str) -> String {
    let file = install.scratch().join(name).display().to_string();
    install.cli(&["backup", &file]).await;
    file
}

fn give_key(from: &Install, to: &Install) {
    fs::create_dir_all(to.data_dir()).unwrap();
    fs::copy(from.data_dir().join("master.key"), to.data_dir().join("master.key")).unwrap();
}

fn unpack(file: &str) -> Entries {
    let mut archive = zip::ZipArchive::new(File::open(file).unwrap()).unwrap();
    let entry = |at| {
        let (mut entry, mut text) = (archive.by_index(at).ok()?, String::new());
        entry.read_to_string(&mut text).unwrap();
        Some((entry.name().to_owned(), text))
    };
    (0..).map_while(entry).collect()
}

/// Every table's rows, in an order that no database chose.
fn rows(file: &str) -> BTreeMap<String, Vec<String>> {
    let sorted = |(name, text): (String, String)| {
        let mut lines: Vec<_> = text.lines().map(String::from).collect();
        lines.sort();
        (name, lines)
    };
    unpack(file).into_iter().filter(|(name, _)| name.starts_with("tables/")).map(sorted).collect()
}

fn altered(file: &str, alter: impl FnOnce(&mut Entries)) -> String {
    let (mut entries, path) = (unpack(file), format!("{file}.altered"));
    alter(&mut entries);
    let mut archive = zip::ZipWriter::new(File::create(&path).unwrap());
    for (name, text) in entries {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap();
    path
}

#[tokio::test]
async fn an_installation_moves_to_postgresql_and_back_whole_and_no_open_call_runs_again() {
    let postgres = Postgres::start().await;
    let (scene, files) = furnished(&Install::on(None).await).await;
    let [done, running, pending] =
        [scene.ask("done").await, scene.ask("running").await, scene.ask("pending").await];
    scene.approve(&done).await;
    scene.wait_until_ended(&done).await;
    scene.approve(&running).await;
    eventually("the payment arrives", async || (scene.paid().last()? == "running").then_some(())).await;

    let first = scene.gateway.scratch().join("first.zip").display().to_string();
    let made = scene.gateway.try_cli(&["backup", &first]).await;
    assert_contains(&made.stderr, "The master key is not in it");
    assert_eq!((made.code, fs::metadata(&first).unwrap().permissions().mode() & 0o777), (Some(0), 0o600));
    let master_key = fs::read_to_string(scene.gateway.data_dir().join("master.key")).unwrap();
    for secret in [master_key.trim(), SECRET, &scene.agent.key] {
        assert!(unpack(&first).values().all(|text| !text.contains(secret)));
    }
    let tables = "SELECT 'tables/' || name || '.jsonl' FROM sqlite_schema
                  WHERE type = 'table' AND name <> '_sqlx_migrations' ORDER BY 1";
    assert_eq!(scene.gateway.sql(tables).await, rows(&first).into_keys().collect::<Vec<_>>());
    // The backup does not know that this one has run.
    scene.approve(&pending).await;
    scene.agent.outcome(&pending).await.result();

    let (moved, back) = (Install::on(Some(&postgres.url)).await, Install::on(None).await);
    moved.sql("CREATE TABLE another_programs AS SELECT 'kept' AS name, now() AS at").await;
    give_key(&scene.gateway, &moved);
    assert_eq!(moved.cli_json(&["restore", &first]).await["interrupted"], 2);
    assert_eq!(moved.sql("SELECT name FROM another_programs").await, ["kept"]);
    give_key(&scene.gateway, &back);
    back.cli(&["restore", &back_up(&moved, "second.zip").await]).await;
    let (before, after) = (rows(&first), rows(&back_up(&back, "third.zip").await));
    for (table, rows) in &before {
        let lost = rows.iter().filter(|row| !after[table].contains(row)).count();
        let expected = match table.as_str() {
            "tables/calls.jsonl" => (2, rows.len()),
            "tables/admin_changes.jsonl" => (0, rows.len() + 2),
            _ => (0, rows.len()),
        };
        assert_eq!((lost, after[table].len()), expected, "{table}");
    }

    let paid = scene.paid();
    for install in [moved, back] {
        let gateway = install.serve(&[], &[]).await;
        let agent = assert_furnished(&gateway, &scene.agent.key, &files).await;
        agent.outcome(&done).await.result();
        for id in [&running, &pending] {
            agent.outcome(id).await.assert_error(200, "interrupted", "restored from a backup");
        }
        assert_contains(gateway.cli_error(&["approvals", "approve", &pending]).await, "interrupted");
        assert!(!gateway.log().contains("ERROR"));
    }
    assert_eq!(scene.paid(), paid);
}

#[tokio::test]
async fn a_backup_made_under_writes_shows_one_moment() {
    let gateway = Gateway::start().await;
    let agent = gateway.agent("a").await;
    let write = async |writer: u32| {
        for number in 0.. {
            agent.call("memory_store", json!({"text": format!("Fact {writer} {number}")})).await;
        }
    };
    let mut sizes = Vec::new();
    let back_ups = async {
        while sizes.len() < 4 || sizes.first() == sizes.last() {
            let tables = rows(&back_up(&gateway, &sizes.len().to_string()).await);
            let revision =
                tables["tables/revisions.jsonl"].iter().find(|row| row.contains("memories")).unwrap();
            let facts = tables["tables/memories.jsonl"].len();
            assert_eq!(serde_json::from_str::<Value>(revision).unwrap()[1], facts);
            sizes.push(facts);
        }
    };
    tokio::select! {
        _ = futures::future::join_all((0..3).map(write)) => unreachable!(),
        () = back_ups => {}
    }
}

#[tokio::test]
async fn a_restore_that_is_refused_or_fails_leaves_everything_as_it_was() {
    let mut gateway = Gateway::start().await;
    gateway.agent("early").await;
    let file = back_up(&gateway, "backup.zip").await;
    assert_contains(gateway.cli_error(&["backup", &file]).await, "exists already");
    gateway.agent("late").await;
    assert_contains(gateway.cli_error(&["restore", &file, "--replace"]).await, "Stop every server");
    gateway.kill().await;
    let before = rows(&back_up(&gateway, "before.zip").await);
    assert_contains(gateway.cli_error(&["restore", &file]).await, "--replace");

    let refusal = async |file: &str| gateway.cli_error(&["restore", file, "--replace"]).await;
    let rewritten = |entry: &str, from: &str, to: &str| {
        altered(&file, |entries| *entries.get_mut(entry).unwrap() = entries[entry].replacen(from, to, 1))
    };
    assert_contains(refusal(&rewritten("manifest.json", "[", "[9999,")).await, "A newer aihummer");
    assert_contains(refusal(&rewritten("tables/skills.jsonl", "[", "[1,")).await, "does not fit");
    assert_contains(refusal(&rewritten("tables/skills.jsonl", "\n", "")).await, "in skills");
    let emptied = altered(&file, |entries| entries.get_mut("tables/skills.jsonl").unwrap().clear());
    assert_contains(refusal(&emptied).await, "skills does not have the rows");
    let (whole, broken) = (fs::read(&file).unwrap(), format!("{file}.broken"));
    let mut flipped = whole.clone();
    flipped[whole.windows(12).position(|name| name == b"/skills.json").unwrap() + 200] ^= 1;
    for bytes in [&whole[..whole.len() / 2], &flipped, b"", b"SQLite format 3"] {
        fs::write(&broken, bytes).unwrap();
        assert_contains(refusal(&broken).await, "damaged");
    }
    let mut other_key = gateway.command(&["restore", &file, "--replace"]);
    other_key.env("AIHUMMER_MASTER_KEY", "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=");
    assert_contains(run(&mut other_key, "").await.stderr, "not the master key that the backup");
    assert_eq!(rows(&back_up(&gateway, "after.zip").await), before);

    gateway.cli(&["restore", &file, "--replace"]).await;
    assert_eq!(gateway.sql("SELECT name FROM agents").await, ["early"]);

    let elsewhere = Install::new().await;
    assert_contains(elsewhere.cli_error(&["restore", &file]).await, "leaves out the master key");
    let nothing = elsewhere.scratch().join("nothing.zip");
    assert_contains(elsewhere.cli_error(&["backup", nothing.to_str().unwrap()]).await, "AIHUMMER_DATA_DIR");
    assert!(elsewhere.scratch().read_dir().unwrap().all(|entry| entry.unwrap().file_name() == "data"));
    assert!(!elsewhere.data_dir().join("master.key").exists());
}

#[tokio::test]
async fn a_database_with_only_the_first_three_migrations_opens_whole_and_so_does_its_backup() {
    let (mut scene, files) = furnished(&Install::on(None).await).await;
    scene.gateway.stop().await;
    let old = Install::on(None).await;
    give_key(&scene.gateway, &old);
    File::create(old.data_dir().join("aihummer.db")).unwrap();
    let mut db = old.database().await;
    let migrations =
        Migrator::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../migrations")).await.unwrap();
    migrations.run_to(3, &mut db).await.unwrap();
    let source = scene.gateway.data_dir().join("aihummer.db");
    db.execute(AssertSqlSafe(format!("ATTACH '{}' AS source; PRAGMA foreign_keys = OFF", source.display())))
        .await
        .unwrap();
    let copies =
        "SELECT printf('DELETE FROM main.%s; INSERT INTO main.%s SELECT %s FROM source.%s', t.name, t.name,
                                (SELECT group_concat(name) FROM pragma_table_info(t.name)), t.name)
                  FROM sqlite_schema t WHERE type = 'table' AND name <> '_sqlx_migrations'";
    for copy in old.sql(copies).await {
        db.execute(AssertSqlSafe(copy)).await.unwrap();
    }
    sqlx::Connection::close(db).await.unwrap();

    let (file, restored) = (back_up(&old, "old.zip").await, Install::new().await);
    assert_eq!(old.sql("SELECT CAST(MAX(version) AS TEXT) FROM _sqlx_migrations").await, ["3"]);
    give_key(&old, &restored);
    restored.cli(&["restore", &file]).await;
    for install in [old, restored] {
        assert_furnished(&install.serve(&[], &[]).await, &scene.agent.key, &files).await;
        assert_eq!(
            install.sql("SELECT description FROM _sqlx_migrations").await.len(),
            migrations.iter().len()
        );
    }
}

#[tokio::test]
async fn a_backup_says_to_keep_only_a_key_that_opens_it() {
    let install = Install::new().await;
    install.cli(&["agents", "create", "a"]).await;
    let advice = async |name: &str| {
        let made = install.try_cli(&["backup", install.scratch().join(name).to_str().unwrap()]).await;
        assert_eq!(made.code, Some(0));
        (made.stderr.contains("Keep a copy of"), made.stderr.contains("Find the key"))
    };
    assert_eq!(advice("right.zip").await, (true, false));
    let key = install.data_dir().join("master.key");
    fs::write(&key, "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=").unwrap();
    assert_eq!(advice("wrong.zip").await, (false, true));
    fs::remove_file(key).unwrap();
    assert_eq!(advice("missing.zip").await, (false, true));
}

#[tokio::test]
async fn a_backup_that_is_stopped_leaves_no_file() {
    let (install, folder) = (Install::new().await, tempfile::tempdir().unwrap());
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut backup = install.command(&["backup", folder.path().join("b.zip").to_str().unwrap()]);
    backup.env("AIHUMMER_DATABASE_URL", format!("postgres://a@{}/a", silent.local_addr().unwrap()));
    let mut backup = backup.stderr(Stdio::null()).spawn().unwrap();
    let _connection = silent.accept().await.unwrap();
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    terminate(&backup).await;
    assert_eq!(backup.wait().await.unwrap().code(), Some(1));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}
