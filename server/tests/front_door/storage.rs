//! Opening an installation: its folder, its master key and its format.

use std::os::unix::fs::PermissionsExt;

use crate::harness::{Install, assert_contains, binary, run};

const SOME_KEY: &str = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";

#[tokio::test]
async fn with_no_folder_named_only_serve_creates_one_and_docs_needs_none() {
    let home = tempfile::tempdir().unwrap();
    let at_home = async |arguments: &[&str]| run(binary().args(arguments).env("HOME", home.path()), "").await;
    assert_contains(at_home(&["agents", "create", "a"]).await.stderr, "Run `aihummer serve` first");
    let hits = at_home(&["docs", "search", "AIHUMMER_MASTER_KEY"]).await.stdout;
    assert_contains(
        at_home(&["docs", "read", hits.split_whitespace().next().unwrap()]).await.stdout,
        "AIHUMMER_MASTER_KEY",
    );
    assert_contains(at_home(&["call", "docs_search"]).await.stderr, "AIHUMMER_AGENT_KEY");
    assert_eq!(home.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn the_master_key_is_private_and_no_other_opens_the_database() {
    let install = Install::new().await;
    install.cli(&["agents", "create", "a"]).await;
    let key_file = install.data_dir().join("master.key");
    for path in
        install.data_dir().read_dir().unwrap().map(|entry| entry.unwrap().path()).chain([install.data_dir()])
    {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
    let with_key =
        async |key: &str| run(install.command(&["agents", "list"]).env("AIHUMMER_MASTER_KEY", key), "").await;
    assert_contains(with_key(SOME_KEY).await.stderr, "not the master key");
    assert_contains(with_key("c2hvcnQ=").await.stderr, "32 bytes");

    let key = std::fs::read_to_string(&key_file).unwrap();
    std::fs::remove_file(&key_file).unwrap();
    assert_contains(install.cli_error(&["serve"]).await, "Set AIHUMMER_MASTER_KEY");
    assert_eq!((with_key(&key).await.code, key_file.exists()), (Some(0), false));
}

#[tokio::test]
async fn an_older_database_is_migrated_whole_and_sqlite_is_copied_first() {
    let install = Install::new().await;
    install.cli(&["agents", "create", "kept"]).await;
    for undo in ["DROP TABLE vectors", "DELETE FROM _sqlx_migrations WHERE version = 3"] {
        install.sql(undo).await;
    }
    assert_contains(install.cli(&["agents", "list"]).await, "kept");
    let files = install.data_dir().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let copies: Vec<_> = files.filter(|path| path.extension().is_some_and(|end| end == "bak")).collect();
    assert_eq!(copies.len(), usize::from(install.postgres_url.is_none()));
    for copy in copies {
        let url = format!("sqlite://{}", copy.display());
        let listed = run(install.command(&["agents", "list"]).env("AIHUMMER_DATABASE_URL", url), "").await;
        assert_contains(listed.stdout, "kept");
    }
}

#[tokio::test]
async fn a_database_from_a_newer_release_is_refused() {
    let install = Install::new().await;
    install.cli(&["tools", "list"]).await;
    let newer = "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
                 SELECT 9999, 'later', success, checksum, 0 FROM _sqlx_migrations LIMIT 1";
    install.sql(newer).await;
    assert_contains(install.cli_error(&["serve"]).await, "A newer aihummer");
}
