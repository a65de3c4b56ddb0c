//! Starting Chromium so that it has no way out but the guard, and cannot outlive the gateway.

use std::{
    env, io,
    net::Ipv4Addr,
    os::{fd::OwnedFd, unix::fs::PermissionsExt},
    path::{Path, PathBuf},
    process::Stdio,
};

use aihummer_egress::{Egress, GuardProxy, read_ca_file};
use aihummer_runtime::{Setup, network::CA_FILE};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use futures::{Sink, Stream};
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
    process::{Child, ChildStderr, Command},
    task::JoinHandle,
};

use super::{cdp::MAX_MESSAGE_BYTES, running::Engine};
use crate::{browser::CHROMIUM_PATH, program::find_program, web};

const PROGRAMS: [&str; 4] = ["chromium", "chromium-browser", "google-chrome-stable", "google-chrome"];
const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

const FLAGS: &[&str] = &[
    "--headless",
    // A port would let any user of this machine drive the browser.
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--password-store=basic",
    "--use-mock-keychain",
    "--mute-audio",
    "--deny-permission-prompts",
    "--disable-auto-reload",
    "--disable-smooth-scrolling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    // A screenshot then waits for one frame less.
    "--enable-features=CDPScreenshotNewSurface",
    // An agent's pages have the guard as their proxy. Everything else gets one that does not exist.
    "--proxy-server=http://nowhere.invalid:1",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-client-side-phishing-detection",
    "--disable-component-extensions-with-background-pages",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-domain-reliability",
    "--disable-extensions",
    "--disable-sync",
    "--no-pings",
    // The first three announce themselves to the local network, past any proxy.
    "--disable-features=MediaRouter,DialMediaRouteProvider,WebRtcHideLocalIpsWithMdns,\
     AutofillServerCommunication,BackForwardCache,HttpsUpgrades,NetworkTimeServiceQuerying,\
     OptimizationHints,Translate",
];

/// Chromium expects its pipe as descriptors 3 and 4.
const START: &str = r#"exec "$@" 3<&0 4>&0 </dev/null"#;

/// Its input ends when the gateway lets go of it or dies, even by SIGKILL.
const WATCH: &str = r#"
trap '' HUP INT TERM
read -r group && { read -r _; kill -s KILL -- "-$group"; }
rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }"#;

/// What a running Chromium cannot change.
pub(super) struct Recipe {
    program: PathBuf,
    named: String,
    ca_file: String,
}

impl Recipe {
    pub fn find(setup: &Setup) -> Option<Self> {
        let (named, path) = (setup.settings.text(&CHROMIUM_PATH), env::var_os("PATH").unwrap_or_default());
        let names = if named.is_empty() { &PROGRAMS[..] } else { &[named] };
        let program = names.iter().find_map(|name| find_program(name, &path));
        Some(Self { program: program?, named: named.into(), ca_file: setup.settings.text(&CA_FILE).into() })
    }

    pub fn suits(&self, setup: &Setup) -> bool {
        self.named == setup.settings.text(&CHROMIUM_PATH) && self.ca_file == setup.settings.text(&CA_FILE)
    }

    /// The task ends once the engine has closed, and its processes and folder are gone.
    pub async fn launch(&self, egress: &Egress) -> Result<(Engine, JoinHandle<()>), String> {
        let failed = |error: io::Error| format!("Chromium could not be started: {error}.");
        let proxy = GuardProxy::start(egress, (Ipv4Addr::LOCALHOST, 0).into(), None).await.map_err(failed)?;
        let (pipe, mut chromium, mut watchdog) = self.spawn().await.map_err(failed)?;
        let complaint = tokio::spawn(last_complaint(chromium.stderr.take()));
        let (sink, messages) = framed(pipe);
        match Engine::start(sink, messages, proxy).await {
            Ok(engine) => {
                let closed = engine.browser.closed().clone();
                let cleanup = tokio::spawn(async move {
                    closed.cancelled().await;
                    // Waiting closes its input. Chromium is reaped last, so its id is not reused meanwhile.
                    drop((watchdog.wait().await, chromium.wait().await));
                });
                Ok((engine, cleanup))
            }
            Err(_) => {
                drop(watchdog.wait().await);
                let complaint = complaint.await.unwrap_or_default();
                Err(format!("Chromium did not start. It said: {}", web::excerpt(&complaint, 400)))
            }
        }
    }

    async fn spawn(&self) -> io::Result<(UnixStream, Child, Child)> {
        // Chromium makes a socket in there, and the path of a socket has room for about a hundred bytes.
        let parent =
            Some(env::temp_dir()).filter(|path| path.as_os_str().len() <= 32).unwrap_or("/tmp".into());
        let mut folder = tempfile::Builder::new();
        folder.prefix("aihummer-browser-").permissions(PermissionsExt::from_mode(0o700));
        let mut folder = folder.tempdir_in(parent)?;
        let home = folder.path().to_owned();
        let mut watchdog = shell(WATCH).arg(&home).stdin(Stdio::piped()).spawn()?;
        folder.disable_cleanup(true);
        self.write_preferences(&home.join("profile/Default"))?;

        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        let chromium = shell(START)
            .arg(&self.program)
            .args(FLAGS)
            .arg(format!("--user-data-dir={}/profile", home.display()))
            // Chromium's sandbox refuses to work for root.
            .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
            .envs([("HOME", &home), ("TMPDIR", &home)])
            .stdin(OwnedFd::from(theirs))
            .stderr(Stdio::piped())
            .spawn()?;
        if let (Some(input), Some(group)) = (&mut watchdog.stdin, chromium.id()) {
            input.write_all(format!("{group}\n").as_bytes()).await?;
        }
        ours.set_nonblocking(true)?;
        Ok((UnixStream::from_std(ours)?, chromium, watchdog))
    }

    fn write_preferences(&self, profile: &Path) -> io::Result<()> {
        let authorities = match self.ca_file.as_str() {
            "" => Vec::new(),
            path => read_ca_file(path.as_ref()).map_err(io::Error::other)?,
        };
        let authorities: Vec<_> = authorities.iter().map(|der| BASE64_STANDARD.encode(der)).collect();
        let preferences = json!({
            "certificates": { "ca_certificates": authorities },
            "ssl": { "error_override_allowed": false },
            // Chromium hands the last three to other programs without asking.
            "policy": { "url_blocklist": ["file:*", "mailto:*", "news:*", "snews:*"] },
            // Each of these would tell a third party of the pages, or fetch what no page asked for.
            "alternate_error_pages": { "enabled": false },
            "autofill": { "credit_card_enabled": false, "profile_enabled": false },
            "credentials_enable_service": false,
            "net": { "network_prediction_options": 2 },
            "safebrowsing": { "enabled": false },
            "search": { "suggest_enabled": false },
        });
        std::fs::create_dir_all(profile)?;
        std::fs::write(profile.join("Preferences"), preferences.to_string())
    }
}

/// With none of our environment, and in a process group of its own.
fn shell(script: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", script, "aihummer-browser"]).env_clear().env("PATH", SYSTEM_PATH);
    shell.current_dir("/").process_group(0).stdout(Stdio::null()).stderr(Stdio::null());
    shell
}

/// On the pipe, each message ends with a zero byte.
fn framed(pipe: UnixStream) -> (impl Sink<String>, impl Stream<Item = String>) {
    let (reader, writer) = pipe.into_split();
    let sink = futures::sink::unfold(writer, |mut writer, message: String| async move {
        writer.write_all((message + "\0").as_bytes()).await.map(|()| writer)
    });
    let messages = futures::stream::unfold(BufReader::with_capacity(1 << 16, reader), |mut reader| async {
        let mut bytes = Vec::new();
        (&mut reader).take(MAX_MESSAGE_BYTES as u64).read_until(0, &mut bytes).await.ok()?;
        // A longer one comes out in pieces that cannot be read, which fails only the call that asked for it.
        bytes.pop()?;
        Some((String::from_utf8(bytes).unwrap_or_default(), reader))
    });
    (sink, messages)
}

/// Drains Chromium's log, and gives the line that best explains its end.
async fn last_complaint(log: Option<ChildStderr>) -> String {
    let mut complaint = String::from("nothing.");
    let Some(mut lines) = log.map(|log| BufReader::new(log).split(b'\n')) else { return complaint };
    while let Ok(Some(line)) = lines.next_segment().await {
        if !complaint.contains("FATAL") && !line.is_empty() {
            complaint = String::from_utf8_lossy(&line).into();
        }
    }
    complaint
}
