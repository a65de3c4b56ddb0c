//! The address of a database.

use std::{fmt, net::IpAddr, path::PathBuf};

use aihummer_egress::{Egress, Range, Target, Who, classify};
use percent_encoding::percent_decode_str;
use url::Url;

const FORMS: &str = "postgres://user:password@host/name, mysql://user:password@host/name or \
                     sqlite:///path/to/file.db, with any / ? # or % in the password percent-encoded";

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub(super) enum Engine {
    #[strum(to_string = "PostgreSQL")]
    Postgres,
    #[strum(to_string = "MySQL")]
    Mysql,
    #[strum(to_string = "SQLite")]
    Sqlite,
}

pub(super) enum Dsn {
    Postgres(Server),
    Mysql(Server),
    Sqlite(PathBuf),
}

#[derive(Clone)]
pub(super) struct Server {
    pub target: Target,
    /// As a certificate names it.
    pub host: String,
    pub user: String,
    pub password: Option<String>,
    pub database: String,
    /// Always with the certificate verified.
    pub tls: bool,
    /// PostgreSQL's, such as `-c search_path=sales`.
    pub options: Option<String>,
}

impl Dsn {
    /// The error says what was expected, and quotes nothing, as any part could be a stray piece of the password.
    pub fn parse(typed: &str) -> Result<Self, String> {
        if typed.starts_with('/') {
            return Ok(Self::Sqlite(typed.into()));
        }
        let (scheme, rest) = typed.split_once(':').ok_or(FORMS)?;
        match scheme.to_ascii_lowercase().as_str() {
            "postgres" | "postgresql" => Server::parse(typed, Engine::Postgres).map(Self::Postgres),
            "mysql" | "mariadb" => Server::parse(typed, Engine::Mysql).map(Self::Mysql),
            "sqlite" | "sqlite3" | "file" => {
                let path = rest.strip_prefix("//").unwrap_or(rest);
                let path = decoded(path.strip_suffix("?mode=ro").unwrap_or(path));
                match path.starts_with('/') && !rest.replace("?mode=ro", "").contains('?') {
                    true => Ok(Self::Sqlite(path.into())),
                    false => Err("an absolute path with no options, as in sqlite:///path/to/file.db".into()),
                }
            }
            _ => Err(FORMS.into()),
        }
    }

    /// As far as that is known without asking a name server. A name is judged when it is dialled.
    pub fn is_out_of_reach(&self, egress: &Egress) -> bool {
        match self {
            Self::Postgres(server) | Self::Mysql(server) => egress.screen(&server.target, Who::Tool).is_err(),
            Self::Sqlite(_) => false,
        }
    }

    pub fn engine(&self) -> Engine {
        match self {
            Self::Postgres(_) => Engine::Postgres,
            Self::Mysql(_) => Engine::Mysql,
            Self::Sqlite(_) => Engine::Sqlite,
        }
    }
}

impl Server {
    fn parse(typed: &str, engine: Engine) -> Result<Self, String> {
        let url = Url::parse(typed).ok().filter(|url| url.fragment().is_none()).ok_or(FORMS)?;
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let port = url.port().unwrap_or(if engine == Engine::Postgres { 5432 } else { 3306 });
        let target = Target::new(host, port).map_err(|_| FORMS)?;
        let is_loopback = target.is_under("localhost")
            || host.parse().is_ok_and(|address: IpAddr| classify(address) == Range::Loopback);
        let mut server = Self {
            target,
            host: host.into(),
            user: decoded(url.username()),
            password: url.password().map(decoded),
            database: decoded(url.path().trim_start_matches('/')),
            tls: !is_loopback,
            options: None,
        };
        if server.user.is_empty() || server.database.is_empty() {
            return Err(FORMS.into());
        }
        for (name, value) in url.query_pairs() {
            match name.to_ascii_lowercase().replace(['-', '_'], "").as_str() {
                "sslmode" => match value.to_ascii_lowercase().replace('_', "-").as_str() {
                    "disable" | "disabled" => server.tls = false,
                    "require" | "required" | "verify-ca" | "verify-full" | "verify-identity" => {
                        server.tls = true;
                    }
                    // Falling back to plain text would let anyone on the way ask for it.
                    "prefer" | "preferred" | "allow" => {}
                    _ => return Err("sslmode=verify-full or sslmode=disable".into()),
                },
                "options" if engine == Engine::Postgres => server.options = Some(value.into()),
                "applicationname" | "connecttimeout" | "charset" => {}
                _ => {
                    return Err("no parameters but sslmode and PostgreSQL's options (a certificate \
                                authority goes into AIHUMMER_CA_FILE)"
                        .into());
                }
            }
        }
        Ok(server)
    }
}

fn decoded(part: &str) -> String {
    percent_decode_str(part).decode_utf8_lossy().into()
}

/// For admins and approvers, with no password.
impl fmt::Display for Dsn {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Sqlite(file) => write!(formatter, "the SQLite file {}", file.display()),
            Self::Postgres(server) | Self::Mysql(server) => {
                let Server { target, user, database, .. } = server;
                let tls = if server.tls { "over TLS" } else { "without TLS" };
                write!(formatter, "the {} database {database} at {target}, as {user}, {tls}", self.engine())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use aihummer_egress::Policy;

    use super::*;

    /// Screening opens no socket and looks up no name.
    #[test]
    fn the_air_gap_refuses_a_public_address_and_no_internal_one() {
        let egress = Egress::new();
        for air_gapped in [false, true] {
            egress.set_policy(Policy { air_gapped, ..Policy::default() });
            for (host, is_public) in [
                ("1.2.3.4", true),
                ("[2600::1]:5433", true),
                ("[::ffff:1.2.3.4]", true),
                ("10.0.0.5", false),
                ("[fd00::1]", false),
                ("localhost", false),
            ] {
                for scheme in ["postgres", "mysql"] {
                    let dsn = Dsn::parse(&format!("{scheme}://ann@{host}/shop")).unwrap();
                    assert_eq!(dsn.is_out_of_reach(&egress), air_gapped && is_public, "{scheme} at {host}");
                }
            }
        }
    }

    #[test]
    fn tls_is_on_off_loopback_unless_it_is_switched_off_in_so_many_words() {
        for (rest, tls) in [
            ("db.invalid/shop", true),
            ("10.0.0.5/shop?sslmode=prefer", true),
            ("localhost.invalid/shop", true),
            ("[fd00::1]/shop?ssl-mode=PREFERRED", true),
            ("db.invalid/shop?sslmode=disable", false),
            ("localhost/shop", false),
            ("127.0.0.2:1/shop", false),
            ("[::1]/shop", false),
            ("localhost/shop?ssl-mode=VERIFY_IDENTITY", true),
        ] {
            for engine in [Engine::Postgres, Engine::Mysql] {
                assert_eq!(Server::parse(&format!("x://ann@{rest}"), engine).unwrap().tls, tls, "{rest}");
            }
        }
    }
}
