//! The IMAP commands that the tool uses. None changes the mailbox.
//!
//! They are sent through async-imap's plain `run_command`: its own `search`, `fetch` and `list` send no
//! literals, and take a refusal or a lost connection for an empty answer.

use aihummer_egress::Who;
use aihummer_runtime::{Setup, ToolError, did_you_mean};
use async_imap::{
    Client,
    error::Error,
    imap_proto::{AttributeValue, MailboxDatum, NameAttribute, Response, Status},
};
use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, general_purpose::NO_PAD},
};
use serde::Serialize;
use tokio::io::BufWriter;

use super::{
    pool::Session,
    server::{IMAP, Server},
    wire::Wire,
};
use crate::web::excerpt;

const MAX_REPLY_CHARS: usize = 200;

/// Buffered, or each command would leave in four packets.
pub struct Imap(async_imap::Session<BufWriter<Wire>>);

#[derive(Serialize)]
pub struct Folder {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    role: Option<&'static str>,
}

#[derive(Default)]
pub struct Fetched {
    pub uid: u32,
    pub size: u32,
    pub is_seen: bool,
    pub bytes: Option<Vec<u8>>,
}

/// Its lines. Each but the last announces a literal, with which the next begins.
pub struct Command(Vec<String>);

impl Command {
    pub fn new(start: impl Into<String>) -> Self {
        Self(vec![start.into()])
    }

    pub fn word(&mut self, word: &str) {
        if let Some(line) = self.0.last_mut() {
            line.extend([" ", word]);
        }
    }

    /// Outside text, none of which becomes syntax. A literal can hold any letter, but costs a round trip.
    pub fn text(&mut self, text: &str) {
        if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return self.word(&quoted(text));
        }
        self.word(&format!("{{{}}}", text.len()));
        self.0.push(text.into());
    }
}

/// The server's words, if it refused.
type Verdict = Result<(), String>;

impl Session for Imap {
    async fn open(server: &Server, setup: &Setup, who: Who) -> Result<Self, ToolError> {
        if server.user.is_empty() {
            let why = format!("needs a user, which an admin sets in {}", IMAP.user.key);
            return Err(server.failed("mail_login_refused", &why));
        }
        let wire = server.dial(setup, who).await?;
        let mut client = Client::new(BufWriter::new(wire.clone()));
        let greeting = client.read_response().await.ok().flatten().ok_or_else(|| broken(server))?;
        if !matches!(greeting.parsed(), Response::Data { status: Status::Ok, .. }) {
            return Err(server.failed("mail_refused", "refused the connection"));
        }
        if server.may_start_tls() {
            match client.run_command_and_check_ok("STARTTLS", None).await {
                // A new client keeps nothing that was read in the clear.
                Ok(()) => client = Client::new(BufWriter::new(server.secure(wire, setup).await?)),
                Err(Error::No(_) | Error::Bad(_)) => server.do_without_tls()?,
                Err(_) => return Err(broken(server)),
            }
        }
        match client.login(&server.user, &server.password).await {
            Ok(session) => Ok(Self(session)),
            Err((Error::No(_) | Error::Bad(_) | Error::Validate(_), _)) => Err(server.login_refused()),
            Err(_) => Err(broken(server)),
        }
    }

    fn wire(&self) -> &Wire {
        self.0.get_ref().get_ref()
    }

    async fn is_alive(&mut self) -> bool {
        self.0.run_command_and_check_ok("NOOP").await.is_ok()
    }
}

impl Imap {
    /// Those that can be opened, the inbox first.
    pub async fn folders(&mut self, server: &Server) -> Result<Vec<Folder>, ToolError> {
        let mut folders = Vec::new();
        let collect = |response: &Response<'_>| {
            if let Response::MailboxData(MailboxDatum::List(listed)) = response
                && !listed.name_attributes.contains(&NameAttribute::NoSelect)
            {
                let role = listed.name_attributes.iter().find_map(role);
                folders.push(Folder { name: folder_name(&listed.name), role });
            }
        };
        let verdict = self.run(server, Command::new(r#"LIST "" "*""#), collect).await?;
        verdict.map_err(|words| refused(server, "to list folders", &words))?;
        folders.sort_by_cached_key(|folder| (folder.name != "INBOX", folder.name.clone()));
        Ok(folders)
    }

    /// Opens a folder for reading only, and gives the number of its messages.
    pub async fn examine(&mut self, server: &Server, folder: &str) -> Result<u32, ToolError> {
        let name = quoted(&utf7_imap::encode_utf7_imap(folder.into()));
        let mut count = 0;
        let collect = |response: &Response<'_>| {
            if let Response::MailboxData(MailboxDatum::Exists(exists)) = response {
                count = *exists;
            }
        };
        let Err(words) = self.run(server, Command::new(format!("EXAMINE {name}")), collect).await? else {
            return Ok(count);
        };
        let folders = self.folders(server).await?;
        if folders.iter().any(|known| known.name == folder) {
            return Err(refused(server, "to open the folder", &words));
        }
        let guess = did_you_mean(folder, folders.iter().map(|known| known.name.as_str()));
        Err(ToolError::invalid(format!(
            "There is no folder {folder:?}.{guess} The action folders lists them."
        )))
    }

    /// The sequence numbers of the matches, oldest first.
    pub async fn search(&mut self, server: &Server, search: Command) -> Result<Vec<u32>, ToolError> {
        let mut found = Vec::new();
        let collect = |response: &Response<'_>| {
            if let Response::MailboxData(MailboxDatum::Search(numbers)) = response {
                found.extend_from_slice(numbers);
            }
        };
        self.run(server, search, collect).await?.map_err(|words| refused(server, "the search", &words))?;
        found.sort_unstable();
        Ok(found)
    }

    /// The first `max_bytes` of a section of the messages that `fetch`, such as `UID FETCH 7`, names.
    pub async fn peek(
        &mut self,
        server: &Server,
        fetch: &str,
        section: &str,
        max_bytes: usize,
    ) -> Result<Vec<Fetched>, ToolError> {
        let mut messages = Vec::new();
        let collect = |response: &Response<'_>| {
            if let Response::Fetch(_, attributes) = response {
                // One with no data only tells of a flag that somebody has changed meanwhile.
                messages.extend(Some(Fetched::of(attributes)).filter(|message| message.bytes.is_some()));
            }
        };
        let command = format!("{fetch} (UID FLAGS RFC822.SIZE BODY.PEEK[{section}]<0.{max_bytes}>)");
        let verdict = self.run(server, Command::new(command), collect).await?;
        verdict.map_err(|words| refused(server, "to give the messages", &words))?;
        Ok(messages)
    }

    async fn run(
        &mut self,
        server: &Server,
        Command(lines): Command,
        mut collect: impl FnMut(&Response<'_>),
    ) -> Result<Verdict, ToolError> {
        let mut lines = lines.into_iter();
        let sent = self.0.run_command(lines.next().unwrap_or_default()).await.map_err(|_| broken(server))?;
        loop {
            let response = self.0.read_response().await.ok().flatten().ok_or_else(|| broken(server))?;
            match response.parsed() {
                Response::Done { tag, .. } if *tag != sent => return Err(broken(server)),
                Response::Done { status: Status::Ok, .. } => return Ok(Ok(())),
                Response::Done { outcome, .. } => {
                    return Ok(Err(excerpt(
                        outcome.information.as_deref().unwrap_or_default(),
                        MAX_REPLY_CHARS,
                    )));
                }
                Response::Continue(_) => {
                    let line = lines.next().ok_or_else(|| broken(server))?;
                    self.0.run_command_untagged(line).await.map_err(|_| broken(server))?;
                }
                other => collect(other),
            }
        }
    }
}

impl Fetched {
    fn of(attributes: &[AttributeValue]) -> Self {
        let mut message = Self::default();
        for attribute in attributes {
            match attribute {
                AttributeValue::Uid(uid) => message.uid = *uid,
                AttributeValue::Rfc822Size(size) => message.size = *size,
                AttributeValue::Flags(flags) => {
                    message.is_seen = flags.iter().any(|flag| flag.eq_ignore_ascii_case(r"\Seen"));
                }
                AttributeValue::BodySection { data, .. } => message.bytes = data.as_deref().map(Vec::from),
                _ => {}
            }
        }
        message
    }
}

fn quoted(printable: &str) -> String {
    format!("\"{}\"", printable.replace('\\', r"\\").replace('"', "\\\""))
}

fn role(attribute: &NameAttribute) -> Option<&'static str> {
    match attribute {
        NameAttribute::All => Some("all"),
        NameAttribute::Archive => Some("archive"),
        NameAttribute::Drafts => Some("drafts"),
        NameAttribute::Junk => Some("junk"),
        NameAttribute::Sent => Some("sent"),
        NameAttribute::Trash => Some("trash"),
        _ => None,
    }
}

/// From modified UTF-7. `utf7_imap` panics on a name that is not, such as `R&D-team`.
fn folder_name(listed: &str) -> String {
    const BASE64: GeneralPurpose = GeneralPurpose::new(&alphabet::IMAP_MUTF7, NO_PAD);
    let shifted = |run: &str| {
        let (encoded, plain) = run.split_once('-')?;
        let bytes = BASE64.decode(encoded).ok()?;
        let letters = encoding_rs::UTF_16BE.decode_without_bom_handling_and_without_replacement(&bytes)?;
        Some([if encoded.is_empty() { "&" } else { &letters }, plain].concat())
    };
    let unquoted = listed.replace("\\\"", "\"").replace(r"\\", "\\");
    let mut runs = unquoted.split('&');
    let start = runs.next().unwrap_or_default().to_owned();
    runs.fold(start, |name, run| name + &shifted(run).unwrap_or_else(|| format!("&{run}")))
}

fn refused(server: &Server, what: &str, words: &str) -> ToolError {
    server.failed("mail_refused", &format!("refused {what}: {words}"))
}

fn broken(server: &Server) -> ToolError {
    server.failed("bad_response", "broke off, or does not answer as IMAP servers do")
}
