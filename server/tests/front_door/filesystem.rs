//! `filesystem_read`: what it reads, and what no root lets it read.

use std::{
    fs,
    os::unix::{fs::symlink, net::UnixListener},
    path::Path,
};

use serde_json::{Value, json};

use crate::harness::{Agent, Gateway, Install, Reply, assert_contains};

const SECRET: &str = "not for agents";

async fn read(agent: &Agent, path: impl AsRef<Path>) -> Reply {
    agent.call("filesystem_read", json!({"path": path.as_ref()})).await
}

async fn names(agent: &Agent, path: impl AsRef<Path>) -> Vec<String> {
    let entries = read(agent, path).await.result()["entries"].as_array().unwrap().clone();
    entries.iter().map(|entry| entry["name"].as_str().unwrap().into()).collect()
}

/// Asks twice, since a folder that was just read from takes a shorter road.
async fn assert_refused(agent: &Agent, path: impl AsRef<Path>, code: &str) {
    let path = path.as_ref();
    for _ in 0..2 {
        read(agent, path.with_file_name("plain.txt")).await;
        let reply = read(agent, path).await;
        assert_eq!(
            (&reply.body["error"]["code"], &reply.body["result"]),
            (&json!(code), &Value::Null),
            "{path:?}"
        );
    }
}

async fn all_pages(agent: &Agent, path: &str) -> Vec<Value> {
    let (mut pages, mut offset) = (Vec::new(), json!(0));
    while !offset.is_null() {
        let page =
            agent.call("filesystem_read", json!({"path": path, "offset": offset})).await.result().clone();
        offset = page["next_offset"].clone();
        pages.push(page);
    }
    pages
}

async fn set_root(gateway: &Gateway, root: impl AsRef<Path>) {
    gateway.set("AIHUMMER_FS_ROOT", root.as_ref().to_str().unwrap()).await;
}

#[tokio::test]
async fn reads_and_lists_the_default_root_by_any_path_that_stays_inside() {
    let gateway = Gateway::start_with(&[("AIHUMMER_FS_ROOT", "/")]).await;
    let agent = gateway.agent("reader").await;
    assert_eq!(read(&agent, ".").await.result(), &json!({"entries": []}));

    let root = gateway.data_dir().join("agent-files");
    gateway.write_file("notes/план.txt", "first");
    gateway.write_file("empty", "");
    symlink("notes/план.txt", root.join("relative")).unwrap();
    symlink(root.join("notes"), root.join("absolute")).unwrap();
    let absolute = root.join("notes/план.txt");
    for path in [
        "notes/план.txt",
        "./notes/../notes//план.txt",
        "relative",
        "absolute/план.txt",
        absolute.to_str().unwrap(),
    ] {
        assert_eq!(read(&agent, path).await.result(), &json!({"text": "first"}), "{path}");
    }
    gateway.write_file("notes/план.txt", "second");
    assert_eq!(read(&agent, "notes/план.txt").await.result()["text"], "second");
    assert_eq!(read(&agent, "empty").await.result()["text"], "");
    let entries = json!([
        {"name": "absolute", "type": "link"},
        {"name": "empty", "type": "file", "size": 0},
        {"name": "notes", "type": "folder"},
        {"name": "relative", "type": "link"},
    ]);
    assert_eq!(read(&agent, "").await.result()["entries"], entries);

    let missing = read(&agent, "notes/absent").await;
    missing.assert_error(502, "failed", "\"notes/absent\" does not exist");
    assert!(!missing.body.to_string().contains("agent-files"));
    read(&agent, "a\0b").await.assert_error(422, "refused", "NUL");
    read(&agent, "a/".repeat(3000)).await.assert_error(422, "refused", "longer than 4096");
}

#[tokio::test]
async fn nothing_leads_out_of_the_root_or_tells_what_exists_there() {
    let gateway = Gateway::start().await;
    let agent = gateway.agent("reader").await;
    let (root, twin) = (gateway.scratch().join("share"), gateway.scratch().join("share-private"));
    for (folder, text) in [(&root, "plain"), (&twin, SECRET)] {
        fs::create_dir(folder).unwrap();
        fs::write(folder.join("plain.txt"), text).unwrap();
    }
    symlink(twin.join("plain.txt"), root.join("file")).unwrap();
    symlink("../share-private", root.join("folder")).unwrap();
    symlink(twin.join("absent"), root.join("dangling")).unwrap();
    symlink("loop", root.join("loop")).unwrap();

    // What the wider root allowed a moment ago must not linger.
    set_root(&gateway, gateway.scratch()).await;
    assert_eq!(read(&agent, twin.join("plain.txt")).await.result()["text"], SECRET);
    set_root(&gateway, &root).await;
    for path in [twin.join("plain.txt"), twin.join("absent"), root.join("../share-private/plain.txt")] {
        assert_refused(&agent, path, "outside_root").await;
    }
    for path in
        ["..", "../share-private/plain.txt", "../absent", "file", "folder", "folder/plain.txt", "dangling"]
    {
        assert_refused(&agent, path, "outside_root").await;
    }
    assert_refused(&agent, "loop", "unreadable").await;

    set_root(&gateway, root.join("absent")).await;
    read(&agent, ".").await.assert_error(502, "failed", "AIHUMMER_FS_ROOT");
    gateway.set("AIHUMMER_FS_ROOT", "").await;
    assert!(names(&agent, ".").await.is_empty());
}

#[tokio::test]
async fn no_root_exposes_the_gateways_own_files() {
    let install = Install::new().await;
    let (scratch, data) = (install.scratch(), install.data_dir());
    let start_up = scratch.join("gateway.env");
    fs::write(&start_up, format!("# {SECRET}")).unwrap();
    let gateway = install.serve(&[("AIHUMMER_ENV_FILE", start_up.to_str().unwrap())], &[]).await;
    let agent = gateway.agent("reader").await;
    gateway.write_file("plain.txt", "plain");
    fs::create_dir_all(data.join("deep/er")).unwrap();
    fs::create_dir(scratch.join("moved")).unwrap();
    for file in ["gateway.env.bak", "data/deep/er/secret", "data/agent-files-old", "moved/secret"] {
        fs::write(scratch.join(file), SECRET).unwrap();
    }
    fs::write(scratch.join("plain.txt"), "plain").unwrap();
    symlink("../moved", data.join("moved")).unwrap();
    symlink("data/master.key", scratch.join("soft")).unwrap();
    for (target, link) in
        [("data/deep/er/secret", "hard"), ("gateway.env", "hard-env"), ("plain.txt", "twin.txt")]
    {
        fs::hard_link(scratch.join(target), scratch.join(link)).unwrap();
    }

    for root in [Path::new("/"), scratch] {
        set_root(&gateway, root).await;
        for path in [
            "data/master.key",
            "data/absent",
            "data/deep",
            "data/deep/er/secret",
            "data/agent-files-old",
            "data/agent-files/../master.key",
            "data/deep/../agent-files/plain.txt",
            "moved/secret",
            "gateway.env",
            "gateway.env.bak",
            "soft",
            "hard",
            "hard-env",
        ] {
            assert_refused(&agent, scratch.join(path), "protected_path").await;
        }
        for path in ["twin.txt", "data/agent-files/plain.txt"] {
            assert_eq!(read(&agent, scratch.join(path)).await.result()["text"], "plain");
        }
        assert_eq!(names(&agent, scratch).await, ["plain.txt", "soft", "twin.txt"]);
        assert_eq!(names(&agent, &data).await, ["agent-files"]);
    }

    set_root(&gateway, &data).await;
    assert_refused(&agent, "master.key", "protected_path").await;
    assert_eq!(names(&agent, ".").await, ["agent-files"]);
    set_root(&gateway, data.join("deep/er")).await;
    assert_refused(&agent, "secret", "protected_path").await;
    gateway.set("AIHUMMER_FS_ROOT", "").await;
    fs::hard_link(data.join("master.key"), data.join("agent-files/key")).unwrap();
    assert_refused(&agent, "key", "protected_path").await;

    // The refusal comes at the folder, before any name in it is looked up.
    set_root(&gateway, "/").await;
    for path in ["/proc/absent", "sys/absent", "/dev/absent", "/../proc/absent"] {
        assert_refused(&agent, path, "protected_path").await;
    }
}

#[tokio::test]
async fn a_link_swapped_in_during_calls_never_leads_out() {
    let gateway = Gateway::start().await;
    let agent = gateway.agent("reader").await;
    let root = gateway.data_dir().join("agent-files");
    gateway.write_file("real/file", "plain");
    fs::write(gateway.scratch().join("file"), SECRET).unwrap();
    symlink(gateway.scratch(), root.join("link")).unwrap();

    let (running, stopped) = std::sync::mpsc::channel::<()>();
    let swapper = std::thread::spawn(move || {
        while stopped.try_recv() == Err(std::sync::mpsc::TryRecvError::Empty) {
            for name in ["real", "link"] {
                fs::rename(root.join(name), root.join("place")).unwrap();
                std::thread::sleep(std::time::Duration::from_micros(50));
                fs::rename(root.join("place"), root.join(name)).unwrap();
            }
        }
    });
    let (mut served, mut refused) = (0, 0);
    while served < 50 || refused < 50 {
        let reply = read(&agent, "place/file").await;
        match reply.status() {
            (200, _) => served += 1,
            _ => refused += 1,
        }
        assert!(!reply.body.to_string().contains(SECRET));
        assert!(served + refused < 20_000, "{served} served, {refused} refused");
    }
    drop(running);
    swapper.join().unwrap();
}

#[tokio::test]
async fn what_is_not_text_is_named_and_never_waited_for() {
    let gateway = Gateway::start().await;
    let agent = gateway.agent("reader").await;
    let root = gateway.data_dir().join("agent-files");
    gateway.write_file("plain.txt", "plain");
    assert!(std::process::Command::new("mkfifo").arg(root.join("pipe")).status().unwrap().success());
    let _socket = UnixListener::bind(root.join("socket")).unwrap();
    assert_refused(&agent, "pipe", "not_a_file").await;
    assert_refused(&agent, "socket", "not_a_file").await;

    gateway.write_file("picture.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR");
    read(&agent, "picture.png").await.assert_error(502, "failed", "is a binary file");
    gateway.write_file("windows-1251.txt", b"ok \xef\xf0\xe8\xe2\xe5\xf2");
    read(&agent, "windows-1251.txt").await.assert_error(502, "failed", "not UTF-8 text at byte 3");
    for marked in [&b"\xef\xbb\xbf\xd1\x8f\r\n"[..], b"\xff\xfe\x4f\x04\r\0\n\0"] {
        gateway.write_file("marked.txt", marked);
        assert_eq!(read(&agent, "marked.txt").await.result()["text"], "я\r\n");
    }
}

#[tokio::test]
async fn large_files_and_folders_come_in_pages() {
    let gateway = Gateway::start().await;
    let agent = gateway.agent("reader").await;
    let text = "aя語🙂\"\n".repeat(9000);
    gateway.write_file("long.txt", &text);
    let pages = all_pages(&agent, "long.txt").await;
    assert_eq!((pages.len(), &pages[0]["size"]), (3, &json!(text.len())));
    assert_contains(&pages[0]["note"], "offset");
    assert!(pages.iter().map(|page| page["text"].as_str().unwrap()).collect::<String>() == text);
    let past = agent.call("filesystem_read", json!({"path": "long.txt", "offset": u64::MAX})).await;
    past.assert_error(422, "refused", "has 108000 bytes");

    // Sparse, and more than any machine's memory.
    let huge = fs::File::create(gateway.data_dir().join("agent-files/huge.log")).unwrap();
    std::os::unix::fs::FileExt::write_all_at(&huge, b"the end", 1 << 40).unwrap();
    let end = agent.call("filesystem_read", json!({"path": "huge.log", "offset": 1_u64 << 40})).await;
    assert_eq!(end.result(), &json!({"text": "the end"}));

    let files: Vec<_> = (0..1000).map(|number| format!("{number:04}")).collect();
    files.iter().for_each(|name| gateway.write_file(&format!("many/{name}"), ""));
    let pages = all_pages(&agent, "many").await;
    let entries = pages.iter().flat_map(|page| page["entries"].as_array().unwrap());
    assert_eq!(entries.map(|entry| entry["name"].as_str().unwrap()).collect::<Vec<_>>(), files);
    assert_eq!(pages.len(), 3);
}

#[tokio::test]
async fn an_approval_holds_only_for_the_root_that_the_approver_saw() {
    let gateway = Gateway::start().await;
    let agent = gateway.agent("reader").await;
    gateway.write_file("plain.txt", "plain");
    fs::write(gateway.scratch().join("plain.txt"), SECRET).unwrap();
    gateway.set("AIHUMMER_APPROVAL_TOOLS", "filesystem_read").await;
    let id = agent.ask("filesystem_read", json!({"path": "plain.txt"})).await;
    set_root(&gateway, gateway.scratch()).await;
    gateway.cli(&["approvals", "approve", &id]).await;
    agent.outcome(&id).await.assert_error(200, "refused", "has changed");
}
