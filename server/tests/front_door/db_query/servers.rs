//! One PostgreSQL and one MariaDB for all tests, each with TLS for `localhost`, and a database for each test.

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::{MetadataExt, PermissionsExt, chown},
    path::{Path, PathBuf},
    process::{Child, Stdio},
    sync::LazyLock,
};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use sqlx::{AssertSqlSafe, Connection, Executor, SqliteConnection};
use tempfile::TempDir;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    Postgres,
    Mariadb,
    Sqlite,
}

pub struct Certificates {
    pub authority: String,
    certificate: String,
    key: String,
}

pub static CERTIFICATES: LazyLock<Certificates> = LazyLock::new(|| {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "The company");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["localhost".into()]).unwrap().signed_by(&key, &authority);
    Certificates {
        authority: authority.pem(),
        certificate: certificate.unwrap().pem(),
        key: key.serialize_pem(),
    }
});

/// It stops when its input closes, and so however the tests end.
struct Server {
    url: String,
    _script: Child,
}

impl Server {
    fn start(script: &str, variable: &str, options: &str) -> Self {
        let mut script =
            std::process::Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../.ci").join(script))
                .args(["sh", "-c", &format!("echo ${variable}; cat")])
                .env("MARIADB_OPTIONS", options)
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
        let url = BufReader::new(script.stdout.as_mut().unwrap()).lines().next();
        Self { url: url.expect("the database server did not start").unwrap(), _script: script }
    }
}

/// Gives the files of the certificate and the key, which belong to the folder's owner.
fn write_certificate(folder: &Path) -> [PathBuf; 2] {
    [("server.crt", &CERTIFICATES.certificate), ("server.key", &CERTIFICATES.key)].map(|(name, text)| {
        let file = folder.join(name);
        fs::write(&file, text).unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
        chown(&file, Some(folder.metadata().unwrap().uid()), None).unwrap();
        file
    })
}

static POSTGRES: LazyLock<Server> = LazyLock::new(|| {
    let server = Server::start("with-postgres", "TEST_POSTGRES_URL", "");
    let url = format!("{}/postgres", server.url);
    write_certificate(Path::new(&client(&url, "SHOW data_directory")));
    client(&url, "ALTER SYSTEM SET ssl = on");
    client(&url, "SELECT pg_reload_conf()");
    while client(&url, "SHOW ssl") != "on" {}
    server
});

/// In the modes under which it would read quotes otherwise than usual.
static MARIADB: LazyLock<Server> = LazyLock::new(|| {
    let folder = TempDir::new().unwrap();
    let [certificate, key] = write_certificate(folder.path()).map(|file| file.display().to_string());
    let options = format!(
        "--ssl-cert={certificate} --ssl-key={key} --sql-mode=ANSI,NO_BACKSLASH_ESCAPES --default-time-zone=+03:00"
    );
    Server::start("with-mariadb", "TEST_MARIADB_URL", &options)
});

/// Runs SQL with the server's own client, and gives what that prints.
fn client(dsn: &str, sql: &str) -> String {
    let url: url::Url = dsn.parse().unwrap();
    let mut command = std::process::Command::new(if url.scheme() == "mysql" { "mariadb" } else { "psql" });
    if url.scheme() == "mysql" {
        command.args(["--no-defaults", "--default-character-set=utf8mb4", "-uroot", "-h127.0.0.1", "-N"]);
        command.args(["--delimiter=//", &format!("-P{}", url.port().unwrap()), &url.path()[1..], "-e", sql]);
    } else {
        command.env("PGCLIENTENCODING", "UTF8").args(["-XqAt", dsn, "-c", sql]);
    }
    let output = command.output().unwrap();
    assert!(output.status.success(), "{sql}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

pub struct Database {
    pub engine: Engine,
    pub name: String,
    pub dsn: String,
    pub folder: TempDir,
}

impl Database {
    pub async fn create(engine: Engine) -> Self {
        let folder = TempDir::with_prefix("shop").unwrap();
        // So that the servers' users could write here, if a query got that far.
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
        let name = folder.path().file_name().unwrap().to_string_lossy().to_lowercase();
        let create = move || {
            let create_on = |server: &Server, first: &str| {
                client(&format!("{}/{first}", server.url), &format!("CREATE DATABASE {name}"));
                format!("{}/{name}", server.url)
            };
            let dsn = match engine {
                Engine::Postgres => create_on(&POSTGRES, "postgres"),
                Engine::Mariadb => create_on(&MARIADB, "mysql"),
                Engine::Sqlite => format!("sqlite://{}/shop.db", folder.path().display()),
            };
            Self { engine, name, dsn, folder }
        };
        tokio::task::spawn_blocking(create).await.unwrap()
    }

    /// Past the gateway. Only the servers give anything back.
    pub async fn run(&self, sql: &str) -> String {
        let (dsn, sql) = (self.dsn.clone(), sql.to_owned());
        if self.engine != Engine::Sqlite {
            return tokio::task::spawn_blocking(move || client(&dsn, &sql)).await.unwrap();
        }
        let mut connection = SqliteConnection::connect(&format!("{dsn}?mode=rwc")).await.unwrap();
        connection.execute(AssertSqlSafe(sql)).await.unwrap();
        connection.close().await.unwrap();
        String::new()
    }

    /// The ids of the other sessions on this database; with `only_busy`, of those that run a query.
    pub async fn sessions(&self, only_busy: bool) -> Vec<String> {
        let sql = match self.engine {
            Engine::Postgres => format!(
                "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'aihummer'
                 AND (state = 'active' OR NOT {only_busy})"
            ),
            _ => format!(
                "SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID()
                 AND (command <> 'Sleep' OR NOT {only_busy})"
            ),
        };
        self.run(&sql).await.lines().map(Into::into).collect()
    }
}
