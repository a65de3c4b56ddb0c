//! Real mail servers on loopback, and a scripted one for what they will not do.

use std::{
    path::PathBuf,
    process::Stdio,
    sync::{Arc, Mutex},
};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    process::{Child, Command},
};

use super::*;
use crate::harness::eventually;

/// With what URLs, IMAP strings and SMTP logins each have to escape.
pub const PASSWORD: &str = "p@ss/\"пароль\"#1";
const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// It is left in TIME_WAIT, so for a minute only a server that asks for it by number can get it.
pub fn free_port() -> u16 {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let _closes_last = std::net::TcpStream::connect(address).unwrap();
    drop(listener.accept().unwrap());
    address.port()
}

async fn until_it_listens(process: &mut Child, port: u16) {
    eventually("the mail server listens", async || {
        assert!(process.try_wait().unwrap().is_none(), "the mail server ended");
        TcpStream::connect(("127.0.0.1", port)).await.ok()
    })
    .await;
}

/// A company's own authority, and its certificate for `localhost`.
pub struct Authority(TempDir);

impl Authority {
    pub fn new() -> Self {
        let mut parameters = CertificateParams::default();
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let signed = CertificateParams::new(["localhost".into()]).unwrap().signed_by(&key, &issuer).unwrap();
        let authority = Self(TempDir::new().unwrap());
        for (name, pem) in
            [("ca.pem", issuer.pem()), ("cert.pem", signed.pem()), ("key.pem", key.serialize_pem())]
        {
            std::fs::write(authority.file(name), pem).unwrap();
        }
        authority
    }

    pub fn file(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }
}

pub struct Mailpit {
    pub port: u16,
    pub address: String,
    api: String,
    process: Child,
    _folder: TempDir,
}

impl Mailpit {
    pub async fn start(flags: &[&str]) -> Self {
        Self::at(free_port(), flags).await
    }

    /// It takes only `ann` with [`PASSWORD`], and only after `mode` has secured the connection.
    pub async fn secured(authority: &Authority, mode: &str) -> Self {
        let [certificate, key, users] = ["cert.pem", "key.pem", "users"].map(|name| authority.file(name));
        std::fs::write(&users, format!("ann:{PASSWORD}\n")).unwrap();
        Self::start(&[
            "--smtp-tls-cert",
            &certificate,
            "--smtp-tls-key",
            &key,
            "--smtp-auth-file",
            &users,
            mode,
        ])
        .await
    }

    pub async fn at(port: u16, flags: &[&str]) -> Self {
        let (folder, api_port, address) = (TempDir::new().unwrap(), free_port(), format!("127.0.0.1:{port}"));
        let mut process = Command::new(format!("{ROOT}/target/programs/bin/mailpit"))
            .args(["--disable-version-check", "--smtp-disable-rdns", "--quiet", "--smtp", &address])
            .args(["--listen", &format!("127.0.0.1:{api_port}"), "--database"])
            .arg(folder.path().join("mail.db"))
            .args(flags)
            .kill_on_drop(true)
            .spawn()
            .expect("`make test-programs` installs mailpit");
        until_it_listens(&mut process, api_port).await;
        until_it_listens(&mut process, port).await;
        Self { port, address, api: format!("http://127.0.0.1:{api_port}/api/v1"), process, _folder: folder }
    }

    /// Empty, and at the same address.
    pub async fn restarted(mut self) -> Self {
        self.process.kill().await.unwrap();
        Self::at(self.port, &[]).await
    }

    pub async fn get(&self, path: &str) -> Value {
        Reply::of(http().get(format!("{}/{path}", self.api))).await.body
    }

    pub async fn count(&self) -> u64 {
        self.get("messages").await["total"].as_u64().unwrap()
    }

    pub async fn attachment(&self, message: &Value, index: usize) -> Vec<u8> {
        let [id, part] =
            [&message["ID"], &message["Attachments"][index]["PartID"]].map(|id| id.as_str().unwrap());
        download(&json!({"url": format!("{}/message/{id}/part/{part}", self.api)})).await
    }
}

pub struct Dovecot {
    pub port: u16,
    pub tls_port: u16,
    process: Child,
    folder: TempDir,
}

impl Dovecot {
    /// Each message comes with its folder in the maildir, such as `.Archive`, and its flags, such as `S` for
    /// seen. They arrive a day apart from 1 January 2026 on, and get their uids in that order.
    pub async fn start(messages: &[(&str, &str, Vec<u8>)], authority: Option<&Authority>) -> Self {
        let folder = TempDir::new().unwrap();
        for (day, (mailbox, flags, bytes)) in (0..).zip(messages) {
            let (maildir, seconds) = (folder.path().join("mail").join(mailbox), 1_767_268_800 + day * 86_400);
            ["cur", "new", "tmp"]
                .iter()
                .for_each(|part| std::fs::create_dir_all(maildir.join(part)).unwrap());
            let path = maildir.join(format!("cur/{seconds}.M{day}.test:2,{flags}"));
            std::fs::write(&path, bytes).unwrap();
            let arrival = std::time::UNIX_EPOCH + std::time::Duration::from_secs(seconds);
            std::fs::File::open(path).unwrap().set_modified(arrival).unwrap();
        }
        if let Some(authority) = authority {
            for name in ["cert.pem", "key.pem"] {
                std::fs::copy(authority.file(name), folder.path().join(name)).unwrap();
            }
        }
        let (port, tls_port) = (free_port(), authority.map_or(0, |_| free_port()));
        let mut process = Command::new(format!("{ROOT}/end2end/support/dovecot.sh"))
            .arg(folder.path())
            .args([PASSWORD, &port.to_string(), &tls_port.to_string()])
            .stdin(Stdio::null())
            .spawn()
            .unwrap();
        until_it_listens(&mut process, port).await;
        Self { port, tls_port, process, folder }
    }

    /// A gateway that reads it.
    pub async fn reader(&self) -> (Gateway, Agent) {
        let host = format!("127.0.0.1:{}", self.port);
        ungated(&[
            ("AIHUMMER_IMAP_HOST", &host),
            ("AIHUMMER_IMAP_USER", "ann"),
            ("AIHUMMER_IMAP_PASSWORD", PASSWORD),
        ])
        .await
    }

    /// A maildir keeps a message's flags in its file's name.
    pub fn inbox_files(&self) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(self.folder.path().join("mail/cur")).unwrap();
        let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        files.sort();
        files
    }
}

impl Drop for Dovecot {
    /// SIGKILL would leave its children running.
    fn drop(&mut self) {
        if let Some(id) = self.process.id() {
            drop(std::process::Command::new("sh").args(["-c", &format!("kill {id}")]).status());
        }
    }
}

/// Greets, then gives each line the script's answer, or hangs up if it has none. It keeps all that it hears.
pub async fn scripted(
    greeting: &'static str,
    script: impl Fn(&str) -> Option<String> + Copy + Send + 'static,
) -> (String, Arc<Mutex<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, heard) = (listener.local_addr().unwrap().to_string(), Arc::<Mutex<String>>::default());
    let record = heard.clone();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let record = record.clone();
            tokio::spawn(async move {
                let mut lines = BufReader::new(stream).lines();
                let mut answer = Some(greeting.to_owned());
                while let Some(words) = answer {
                    lines.get_mut().write_all(words.as_bytes()).await.ok()?;
                    let line = lines.next_line().await.ok()??;
                    *record.lock().unwrap() += &format!("{line}\n");
                    answer = script(&line);
                }
                Some(())
            });
        }
    });
    (address, heard)
}
