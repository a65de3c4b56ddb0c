//! `docs_search` and `docs_read`, on the embedded manual and on folders of the tests' own.

use std::{fs, os::unix::fs::symlink, path::PathBuf};

use serde_json::{Value, json};

use crate::harness::{Agent, Gateway, Reply, assert_contains, binary, eventually, run};

const BACKUP: &str = "# Backups\n\nCopies run nightly.\n\n## Restore a copy\n\nStop the server. Then run restore with \
                      `BACKUP_KEEP_DAYS`.\n\n### Check it\n\nCount the rows.\n\n## Schedule\n\nUse cron.\n";

struct Served {
    gateway: Gateway,
    agent: Agent,
    folder: PathBuf,
}

impl Served {
    async fn start(pages: &[(&str, &str)]) -> Self {
        let gateway = Gateway::start().await;
        let served =
            Self { agent: gateway.agent("reader").await, folder: gateway.scratch().join("docs"), gateway };
        pages.iter().for_each(|(path, text)| served.write(path, text));
        served.gateway.set("AIHUMMER_DOCS_DIR", served.folder.to_str().unwrap()).await;
        served
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.folder.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    async fn search(&self, arguments: Value) -> Reply {
        self.agent.call("docs_search", arguments).await
    }

    async fn paths(&self, query: &str, lang: Option<&str>) -> Vec<String> {
        let hits = self.search(json!({"query": query, "lang": lang})).await.result()["hits"].clone();
        hits.as_array().unwrap().iter().map(|hit| hit["path"].as_str().unwrap().into()).collect()
    }

    async fn read(&self, path: &str) -> Reply {
        self.agent.call("docs_read", json!({"path": path})).await
    }
}

#[tokio::test]
async fn the_embedded_manual_answers_in_both_languages_and_with_no_server() {
    let gateway = Gateway::start_with(&[("AIHUMMER_DOCS_DIR", "/absent")]).await;
    let agent = gateway.agent("reader").await;
    for (query, path) in [
        ("symbolic links outside the root", "en/filesystem.md"),
        ("символические ссылки за пределы корня", "ru/filesystem.md"),
    ] {
        let hits =
            agent.mcp_call("docs_search", json!({"query": query})).await["structuredContent"]["hits"].take();
        let hit = hits.as_array().unwrap().iter().find(|hit| hit["path"] == path).unwrap();
        let address = format!("{path}#{}", hit["anchor"].as_str().unwrap());
        let section = agent.call("docs_read", json!({"path": address})).await;
        assert_contains(
            section.result()["text"].as_str().unwrap().lines().next().unwrap(),
            hit["heading"].as_str().unwrap(),
        );
        assert_contains(run(binary().args(["docs", "search", query]), "").await.stdout, path);
    }
}

#[tokio::test]
async fn a_hit_names_the_section_and_reading_it_gives_that_section() {
    let served = Served::start(&[("ops/backup.md", BACKUP), ("c#.md", "Sharp")]).await;
    let hit = json!({
        "path": "ops/backup.md",
        "title": "Backups",
        "heading": "Restore a copy",
        "anchor": "restore-a-copy",
        "snippet": "Then run restore with BACKUP_KEEP_DAYS.",
    });
    assert_eq!(
        served.search(json!({"query": "how many days does it keep?"})).await.result()["hits"],
        json!([hit])
    );

    for path in ["ops/backup.md", "/ops/Backup", "./ops/backup.md#", "ops\\backup.md"] {
        assert_eq!(
            served.read(path).await.result(),
            &json!({"path": "ops/backup.md", "title": "Backups", "text": BACKUP})
        );
    }
    let section = &BACKUP[BACKUP.find("## Restore").unwrap()..BACKUP.find("\n\n## Schedule").unwrap()];
    for path in ["ops/backup.md#restore-a-copy", "ops/backup#Restore%20a%20copy"] {
        assert_eq!(served.read(path).await.result()["text"], section);
    }
    assert_eq!(served.read("c#.md").await.result()["text"], "Sharp");
    for path in ["ops/bakcup.md", "backups.md", "docs/ops/backup.md#schedule"] {
        served.read(path).await.assert_error(502, "failed", "Did you mean ops/backup.md?");
    }
    served.read("zebra.md").await.assert_error(502, "failed", "Search to find");
    served.read("ops/backup.md#absent").await.assert_error(
        502,
        "failed",
        "restore-a-copy, check-it, schedule",
    );
}

#[tokio::test]
async fn hits_come_in_the_language_of_the_query() {
    let served = Served::start(&[
        ("en/backup.md", BACKUP),
        ("ru/backup.md", "# Резервные копии\n\nКопии создаёт cron. Срок задаёт `BACKUP_KEEP_DAYS`."),
        ("de/backup.md", "# Sicherungen\n\nDie Kopien werden mit cron erstellt. `BACKUP_KEEP_DAYS`"),
        ("zh-CN/backup.md", "# 备份\n\n每晚用cron备份数据库。"),
        ("en/proxy.md", "# Proxy\n\nUse nginx."),
        ("it/vpn.md", "# VPN\n\nThe IT desk hands out WireGuard keys."),
    ])
    .await;
    for (query, lang, path) in [
        ("restoring copies", None, "en/backup.md"),
        ("BACKUP_KEEP_DAYS", None, "en/backup.md"),
        ("что такое BACKUP_KEEP_DAYS", None, "ru/backup.md"),
        ("резервная копия", None, "ru/backup.md"),
        ("Sicherung mit cron", None, "de/backup.md"),
        ("如何备份数据库", None, "zh-CN/backup.md"),
        ("cron", Some("RU-ru"), "ru/backup.md"),
        ("cron", Some("zh"), "zh-CN/backup.md"),
        ("настройка nginx", None, "en/proxy.md"),
        ("wireguard", Some("en"), "it/vpn.md"),
    ] {
        assert_eq!(served.paths(query, lang).await, [path], "{query}");
    }
    assert_eq!(served.read("backup.md").await.result()["path"], "en/backup.md");
    served.search(json!({"query": "cron", "lang": "fr"})).await.assert_error(
        422,
        "refused",
        "It has: en, de,",
    );
}

#[tokio::test]
async fn limits_are_kept_and_named() {
    let long = "word ".repeat(5000);
    let served = Served::start(&[("a.md", &long), ("b.md", "word"), ("c.md", "word")]).await;
    assert_eq!(
        served.search(json!({"query": "word", "limit": 2})).await.result()["hits"].as_array().unwrap().len(),
        2
    );
    assert_contains(&served.search(json!({"query": "*:("})).await.result()["note"], "Try other words");
    served.search(json!({"query": " "})).await.assert_error(422, "refused", "The query is empty");
    served.search(json!({"query": long})).await.assert_error(422, "refused", "longer than 2000");
    served.search(json!({"query": "word", "limit": 0})).await.assert_error(422, "refused", "from 1 to 20");

    let first = served.read("a.md").await.result().clone();
    let rest = served.agent.call("docs_read", json!({"path": "a.md", "offset": first["next_offset"]})).await;
    assert!([&first, rest.result()].map(|page| page["text"].as_str().unwrap()).concat() == long);
}

#[tokio::test]
async fn files_as_people_save_them_read_the_same_or_name_the_cause() {
    let page = "---\ntitle: Чай\n---\n\n## Заварка\n\n:::tip\nЗелёный чай\n:::\n";
    let windows = format!("\u{FEFF}{}", page.replace('\n', "\r\n"));
    let served = Served::start(&[("clean.md", page), ("windows.MD", &windows)]).await;
    served.write("utf16.mdx", windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    served.write("legacy.md", b"# \xd7\xe0\xe9");
    served.write("huge.md", vec![b'a'; (8 << 20) + 1]);

    let hits = served.search(json!({"query": "зеленого"})).await.result()["hits"].clone();
    for path in ["clean.md", "utf16.mdx", "windows.MD"] {
        let hit = json!({"path": path, "title": "Чай", "heading": "Заварка", "anchor": "заварка", "snippet": "Зелёный чай"});
        assert!(hits.as_array().unwrap().contains(&hit), "{hits}");
        assert_eq!(served.read(path).await.result()["text"], "## Заварка\n\n:::tip\nЗелёный чай\n:::\n");
    }
    served.read("legacy.md").await.assert_error(502, "failed", "not UTF-8");
    served.read("huge.md").await.assert_error(502, "failed", "larger than 8 MB");
}

#[tokio::test]
async fn nothing_but_the_folders_own_pages_is_served() {
    let pages = [
        ("page.md", "public"),
        (".git/a.md", "secret"),
        ("node_modules/a.md", "secret"),
        ("keys.txt", "secret"),
    ];
    let served = Served::start(&pages).await;
    served.write("../outside/a.md", "secret");
    let absolute = served.gateway.scratch().join("outside/a.md");
    for (link, target) in [
        ("inside.md", "page.md"),
        ("up.md", "../outside/a.md"),
        ("absolute.md", absolute.to_str().unwrap()),
        ("keys.md", "keys.txt"),
        ("folder", "../outside"),
        ("loop", "."),
    ] {
        symlink(target, served.folder.join(link)).unwrap();
    }
    assert!(
        std::process::Command::new("mkfifo").arg(served.folder.join("pipe.md")).status().unwrap().success()
    );

    assert_eq!(served.paths("public secret", None).await, ["inside.md", "page.md"]);
    for path in [
        "up.md",
        "absolute.md",
        "keys.md",
        "keys.txt",
        "pipe.md",
        "folder/a.md",
        "../outside/a.md",
        ".git/a.md",
    ] {
        served.read(path).await.assert_error(502, "failed", path);
    }
}

#[tokio::test]
async fn changes_are_picked_up_without_a_restart() {
    let served =
        Served::start(&[("edited.md", "apple"), ("deleted.md", "apple"), ("kept.md", "apple")]).await;
    assert_eq!(served.paths("apple", None).await.len(), 3);
    served.write("edited.md", "lemon");
    served.write("new/added.md", "lemon");
    fs::remove_file(served.folder.join("deleted.md")).unwrap();
    eventually("only one apple is left", async || {
        (served.paths("apple", None).await == ["kept.md"]).then_some(())
    })
    .await;
    assert_eq!(served.paths("lemon", None).await, ["edited.md", "new/added.md"]);

    served.gateway.set("AIHUMMER_DOCS_DIR", served.folder.join("later").to_str().unwrap()).await;
    served.read("kept.md").await.assert_error(502, "failed", "An admin can correct AIHUMMER_DOCS_DIR");
    served.write("later/kept.md", "plum");
    assert_eq!(served.read("kept.md").await.result()["text"], "plum");
    served.gateway.cli(&["settings", "unset", "AIHUMMER_DOCS_DIR"]).await;
    assert_eq!(served.read("filesystem.md").await.result()["title"], "Reading files");
}

#[tokio::test]
async fn a_departments_folder_is_not_taken_for_a_translation() {
    let pages = [("onboarding.md", "Ask for a laptop."), ("it/onboarding.md", "Image the laptop.")];
    let mut paths = Served::start(&pages).await.paths("laptop", None).await;
    paths.sort();
    assert_eq!(paths, ["it/onboarding.md", "onboarding.md"]);
}
