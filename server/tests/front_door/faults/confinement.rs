//! Random paths through a root full of links, held against the kernel's own resolution.

use std::{fs, os::unix::fs::symlink};

use fastrand::Rng;
use serde_json::json;

use super::{knob, seed};
use crate::harness::Gateway;

#[tokio::test]
async fn a_path_gives_the_file_inside_the_root_that_it_names_or_nothing() {
    let gateway = Gateway::start().await;
    let top = gateway.scratch().canonicalize().unwrap().join("top");
    let root = top.join("root");
    for folder in ["root/a/b", "root-twin/a", "a/b"] {
        fs::create_dir_all(top.join(folder)).unwrap();
        for folder in top.join(folder).ancestors().take_while(|folder| folder.starts_with(&top)) {
            fs::write(folder.join("f"), folder.join("f").to_str().unwrap()).unwrap();
        }
    }
    for folder in ["", "a", "a/b"].map(|folder| root.join(folder)) {
        let links =
            [("up", "..".into()), ("in", root.join("a")), ("out", top.join("a")), ("loop", "loop".into())];
        for (name, target) in links.into_iter().chain([("twin", "../root-twin".into()), ("g", "../f".into())])
        {
            symlink(target, folder.join(name)).unwrap();
        }
    }
    gateway.set("AIHUMMER_FS_ROOT", root.to_str().unwrap()).await;
    let agent = gateway.agent("reader").await;

    let parts = ["a", "a", "b", ".", "", "..", "..", "up", "in", "out", "twin", "loop", "root", "root-twin"];
    let (mut random, mut read, mut kept_out) = (Rng::with_seed(seed()), 0, 0);
    for _ in 0..knob("TEST_CASES", 60) * 10 {
        let mut path =
            vec![random.choice([".", ".", root.to_str().unwrap(), top.to_str().unwrap()]).unwrap()];
        path.extend((0..random.usize(..5)).map(|_| random.choice(parts).unwrap()));
        let path = format!("{}/{}", path.join("/"), random.choice(["f", "f", "g"]).unwrap());
        let named = root.join(&path).canonicalize().ok();
        let reply = agent.call("filesystem_read", json!({"path": path})).await;
        match reply.body["result"]["text"].as_str() {
            Some(text) => {
                assert!(text.starts_with(&format!("{}/", root.display())), "{path} led out to {text}");
                assert_eq!(named, Some(text.into()), "{path}");
                read += 1;
            }
            None => kept_out += usize::from(named.is_some_and(|named| !named.starts_with(&root))),
        }
    }
    assert!(read > 20 && kept_out > 20, "the paths tested too little: {read} read, {kept_out} kept out");
}
