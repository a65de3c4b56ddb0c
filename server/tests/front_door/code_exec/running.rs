//! Code that behaves: its output and its files.

use super::*;
use crate::{files::download, harness::assert_contains};

fn names(result: &Value) -> Vec<&str> {
    result["files"].as_array().unwrap().iter().map(|file| file["name"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn each_language_gives_its_output_and_exit_code() {
    let lab = Lab::start(&[]).await;
    for (language, code) in [
        ("python", "import sys\nprint('ёж' + sys.stdin.read())\nprint('no', file=sys.stderr)\nsys.exit(3)"),
        (
            "shell",
            "\u{feff}cat\r\necho ёж | awk '{print $1}' >/dev/stdout\r\necho no >/dev/stderr\r\nexit 3\r\n",
        ),
        ("javascript", "require('fs'); console.log('ёж'); console.error('no'); process.exitCode = 3"),
    ] {
        assert_eq!(
            lab.run(language, code).await,
            json!({"stdout": "ёж\n", "stderr": "no\n", "exit_code": 3, "files": []})
        );
    }
    let pool = "import asyncio, multiprocessing as m\nasyncio.run(asyncio.sleep(0))\nprint(m.Pool(2).map(abs, [-1, -2]))";
    assert_eq!(lab.stdout("python", pool).await, "[1, 2]");
    let child = "console.log(require('child_process').execSync('echo $((6 * 7))').toString())";
    assert_eq!(lab.stdout("js", child).await, "42");
    assert_eq!(lab.stdout("shell", r"printf 'a\xff\0b'").await, "a\u{fffd}\0b");
    assert_eq!(lab.run("shell", "kill -SEGV $$").await["exit_code"], 139);

    for (arguments, why) in [
        (json!({"language": "ruby", "code": "1"}), "python"),
        (json!({"language": "python", "code": " "}), "code is empty"),
        (json!({"language": "python", "code": "#".repeat((1 << 20) + 1)}), "at most 1 MB"),
        (json!({"language": "python", "code": "1", "files": vec!["a"; 21]}), "at most 20 files"),
    ] {
        lab.agent.call("code_exec", arguments).await.assert_error(422, "refused", why);
    }
}

#[tokio::test]
async fn a_spreadsheet_goes_in_and_new_and_changed_files_come_out() {
    let lab = Lab::start(&[]).await;
    let mut ids = Vec::new();
    for (name, sum) in [("-$(счёт) 'a'", 40), ("data", 2), ("data", 3)] {
        let table = json!({"format": "csv", "name": name, "rows": [{"сумма": sum}]});
        ids.push(lab.agent.call("doc_generate", table).await.result()["file"]["id"].clone());
    }
    let code = r#"
import csv, os
for name in sorted(os.listdir()):
    print(name, next(csv.DictReader(open(name, encoding="utf-8-sig")))["сумма"])
open("data.csv", "r+b").write(b"new")
os.mkdir("out")
open("out/chart.png", "wb").write(b"\x89PNG")
open("/tmp/scratch", "w").write("not wanted")
"#;
    let answer =
        lab.agent.mcp_call("code_exec", json!({"language": "python", "code": code, "files": ids})).await;
    let result = &answer["structuredContent"];
    assert_eq!(result["stdout"], "-$(счёт) 'a'.csv 40\n3-data.csv 3\ndata.csv 2\n", "{answer}");
    assert_eq!(names(result), ["data.csv", "out_chart.png"]);
    assert_eq!(download(&result["files"][0]).await, "newсумма\r\n2\r\n".as_bytes());
    assert_eq!(answer["content"][1], json!({"type": "image", "data": "iVBORw==", "mimeType": "image/png"}));
    assert_eq!(lab.stdout("shell", "ls -A . /tmp").await, ".:\n\n/tmp:\nmain.sh\nwork");

    let sound =
        lab.agent.mcp_call("code_exec", json!({"language": "shell", "code": "printf RIFF >a.wav"})).await;
    assert_eq!(
        (&sound["content"][1]["type"], &sound["content"][1]["data"]),
        (&json!("audio"), &json!("UklGRg=="))
    );
}

#[tokio::test]
async fn javascript_requires_files_of_the_working_folder() {
    let lab = Lab::start(&[]).await;
    let write = r#"echo '{"sum": 40}' >data.json; echo '{"type": "module"}' >package.json"#;
    let made = lab.run("shell", write).await;
    let inputs = [&made["files"][0]["id"], &made["files"][1]["id"]];
    let code = r#""use strict";
const fs = require("fs"), listed = fs.readdirSync(".").join();
fs.writeFileSync("two.cjs", "module.exports = 2");
console.log(require("./data.json").sum + require("./two.cjs"), require.main === module, listed);"#;
    let reply =
        lab.agent.call("code_exec?wait=120", json!({"language": "js", "code": code, "files": inputs})).await;
    assert_eq!(reply.result()["stdout"], "42 true data.json,package.json\n", "{}", reply.body);
    assert_eq!(names(reply.result()), ["two.cjs"]);
}

#[tokio::test]
async fn links_pipes_and_too_much_are_not_returned() {
    let lab = Lab::start(&[("AIHUMMER_FILE_MAX_MB", "1"), ("AIHUMMER_CODE_EXEC_DISK_MB", "2")]).await;
    lab.gateway.write_file("secret", "of the host");
    let data = lab.gateway.data_dir().display().to_string();
    let code =
        format!("ln -s {data}/agent-files/secret a; ln -s {data} b; mkfifo c; truncate -s 2M d; echo >e");
    let result = lab.run("shell", &code).await;
    assert_eq!(names(&result), ["e"]);
    let irregular = "(not a regular file)";
    assert_eq!(
        result["note"],
        format!("Not returned: a {irregular}, b {irregular}, c {irregular}, d (over 1 MB).")
    );

    let swapped = lab.run("shell", &format!("cd /tmp; rmdir work; ln -s {data}/agent-files work")).await;
    assert_eq!((names(&swapped), &swapped["exit_code"]), (vec![], &json!(0)));

    let holes = lab.run("shell", "truncate -s 1M a b c").await;
    assert_eq!(holes["note"], "Not returned: c (too large with the others).");
    let inputs = vec![&holes["files"][0]["id"]; 2];
    let too_much =
        lab.agent.call("code_exec", json!({"language": "shell", "code": "ls", "files": inputs})).await;
    too_much.assert_error(422, "refused", "over 2 MB together");

    let many = lab.run("shell", "touch {10..39}").await;
    assert_eq!(names(&many).len(), 20);
    assert_contains(&many["note"], "34 (past 20 files; pack them into one archive), and 5 more.");
}

#[tokio::test]
async fn a_long_output_keeps_both_ends_and_comes_whole_as_a_file() {
    let lab = Lab::start(&[]).await;
    let result =
        lab.run("python", "import sys\nprint('first' + 'я' * 200_000 + 'last')\nsys.exit('why')").await;
    let stdout = result["stdout"].as_str().unwrap();
    assert!(stdout.starts_with("firstя") && stdout.ends_with("яlast\n"));
    assert!((19_900..=20_000).contains(&stdout.chars().count()));
    assert_eq!((&result["stderr"], names(&result)), (&json!("why\n"), vec!["stdout.txt"]));
    assert_eq!(download(&result["files"][0]).await.len(), 400_010);
    assert_contains(&result["note"], "stdout.txt has it");
}
