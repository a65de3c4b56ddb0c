//! An installation in a temporary folder, its command line, and servers on it.

use std::{
    ops::Deref,
    path::{Path, PathBuf},
    process::Stdio,
    sync::{Arc, Mutex},
};

use serde_json::Value;
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWriteExt, BufReader},
    process::{Child, Command},
};

use super::{Agent, eventually};

/// The binary, with nothing of this machine's environment but PATH. `GATEWAY_BINARY` names another build.
pub fn binary() -> Command {
    let mut command =
        Command::new(std::env::var_os("GATEWAY_BINARY").unwrap_or(env!("CARGO_BIN_EXE_aihummer").into()));
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("AIHUMMER_ENV_FILE", "/dev/null");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub async fn terminate(process: &Child) {
    Command::new("sh").args(["-c", &format!("kill {}", process.id().unwrap())]).status().await.unwrap();
}

pub async fn run(command: &mut Command, stdin: &str) -> Run {
    let mut child = command.spawn().unwrap();
    drop(child.stdin.take().unwrap().write_all(stdin.as_bytes()).await);
    let output = child.wait_with_output().await.unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Run { code: output.status.code(), stdout, stderr }
}

/// A data folder and a database.
pub struct Install {
    folder: TempDir,
    pub postgres_url: Option<String>,
}

impl Install {
    pub async fn new() -> Arc<Self> {
        Self::on(std::env::var("TEST_POSTGRES_URL").ok().as_deref()).await
    }

    /// On a new database of this PostgreSQL server, or else on SQLite.
    pub async fn on(postgres: Option<&str>) -> Arc<Self> {
        sqlx::any::install_default_drivers();
        let folder = TempDir::with_prefix("aihummer").unwrap();
        let mut postgres_url = None;
        if let Some(server) = postgres {
            let name = folder.path().file_name().unwrap().to_string_lossy().to_lowercase();
            let mut admin = AnyConnection::connect(&format!("{server}/postgres")).await.unwrap();
            admin.execute(AssertSqlSafe(format!("CREATE DATABASE {name}"))).await.unwrap();
            postgres_url = Some(format!("{server}/{name}"));
        }
        Arc::new(Self { folder, postgres_url })
    }

    /// A folder for the test's own files. The data folder is inside it.
    pub fn scratch(&self) -> &Path {
        self.folder.path()
    }

    pub fn data_dir(&self) -> PathBuf {
        self.scratch().join("data")
    }

    /// Puts a file into the default root of `filesystem_read`.
    pub fn write_file(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.data_dir().join("agent-files").join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = binary();
        command
            .args(arguments)
            .env("AIHUMMER_DATA_DIR", self.data_dir())
            .env("AIHUMMER_GATEWAY_ADDR", "127.0.0.1:0");
        command.envs(self.postgres_url.iter().map(|url| ("AIHUMMER_DATABASE_URL", url)));
        command
    }

    pub async fn try_cli(&self, arguments: &[&str]) -> Run {
        run(&mut self.command(arguments), "").await
    }

    /// Runs a command that must succeed, and gives its stdout.
    pub async fn cli(&self, arguments: &[&str]) -> String {
        let run = self.try_cli(arguments).await;
        assert_eq!(run.code, Some(0), "{arguments:?}: {}", run.stderr);
        run.stdout.trim().into()
    }

    /// Runs a command that must fail, and gives its stderr.
    pub async fn cli_error(&self, arguments: &[&str]) -> String {
        let run = self.try_cli(arguments).await;
        assert_eq!(run.code, Some(1), "{arguments:?}: {run:?}");
        run.stderr
    }

    pub async fn cli_json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.cli(&[arguments, &["--json"]].concat()).await).unwrap()
    }

    pub async fn set(&self, key: &str, value: &str) {
        self.cli(&["settings", "set", key, value]).await;
    }

    /// For what no door offers: the passing of days, and a look at what is on disk.
    pub async fn database(&self) -> AnyConnection {
        let sqlite = || format!("sqlite://{}", self.data_dir().join("aihummer.db").display());
        AnyConnection::connect(&self.postgres_url.clone().unwrap_or_else(sqlite)).await.unwrap()
    }

    /// Nothing is committed until the connection is dropped.
    pub async fn hold_write_lock(&self) -> AnyConnection {
        let mut blocker = self.database().await;
        let lock = match self.postgres_url {
            Some(_) => "BEGIN; LOCK TABLE changes IN EXCLUSIVE MODE",
            None => "BEGIN IMMEDIATE",
        };
        sqlx::raw_sql(lock).execute(&mut blocker).await.unwrap();
        blocker
    }

    /// Every row's first column, which must be text.
    pub async fn sql(&self, query: &str) -> Vec<String> {
        sqlx::query_scalar(AssertSqlSafe(query)).fetch_all(&mut self.database().await).await.unwrap()
    }

    /// Starts a server. A second one on the same installation is a replica.
    pub async fn serve(self: &Arc<Self>, environment: &[(&str, &str)], flags: &[&str]) -> Gateway {
        self.launch(self.command(&["serve"]).args(flags).envs(environment.iter().copied())).await
    }

    /// Runs a command that becomes a server.
    pub async fn launch(self: &Arc<Self>, command: &mut Command) -> Gateway {
        let mut process =
            command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let log = Arc::<Mutex<String>>::default();
        collect(process.stdout.take().unwrap(), log.clone());
        collect(process.stderr.take().unwrap(), log.clone());
        let url = eventually("the server listens", async || {
            let log = log.lock().unwrap();
            assert!(process.try_wait().unwrap().is_none(), "the server ended: {log}");
            Some(log.split_once("listens on ")?.1.split(['\n', '"']).next()?.to_owned())
        })
        .await;
        Gateway { process, install: self.clone(), url, log }
    }
}

fn collect(output: impl AsyncRead + Send + Unpin + 'static, log: Arc<Mutex<String>>) {
    tokio::spawn(async move {
        let mut lines = BufReader::new(output).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            *log.lock().unwrap() += &format!("{line}\n");
        }
    });
}

/// A running server. It is killed when dropped.
pub struct Gateway {
    pub process: Child,
    pub install: Arc<Install>,
    pub url: String,
    log: Arc<Mutex<String>>,
}

impl Deref for Gateway {
    type Target = Install;

    fn deref(&self) -> &Install {
        &self.install
    }
}

impl Gateway {
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    pub async fn start_with(environment: &[(&str, &str)]) -> Self {
        Install::new().await.serve(environment, &[]).await
    }

    /// Creates an agent that may call every tool.
    pub async fn agent(&self, name: &str) -> Agent {
        Agent::new(&self.url, &self.cli(&["agents", "create", name]).await)
    }

    /// Its stdout and stderr so far.
    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// With SIGKILL.
    pub async fn kill(&mut self) {
        self.process.kill().await.unwrap();
    }

    /// With SIGTERM; it must end well.
    pub async fn stop(&mut self) {
        terminate(&self.process).await;
        assert!(self.process.wait().await.unwrap().success(), "{}", self.log());
    }

    /// Starts it again at the same address, after `kill` or `stop`.
    pub async fn restart(&mut self) {
        *self = self
            .install
            .serve(&[("AIHUMMER_GATEWAY_ADDR", self.url.trim_start_matches("http://"))], &[])
            .await;
    }

    /// The ids in the inbox, oldest first.
    pub async fn pending(&self) -> Vec<String> {
        let calls = self.cli_json(&["approvals", "list"]).await;
        calls.as_array().unwrap().iter().map(|call| call["id"].as_str().unwrap().into()).collect()
    }

    /// Waits until exactly one call is in the inbox, and gives its id.
    pub async fn the_pending_call(&self) -> String {
        eventually("one call is pending", async || {
            <[String; 1]>::try_from(self.pending().await).ok().map(|[id]| id)
        })
        .await
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The server's log:\n{}", self.log());
        }
    }
}
