//! A message to send: checked, shown to the approver, and put into bytes.

use aihummer_model::{Fact, Layout};
use aihummer_runtime::{CallContext, Explanation, StoredFile, ToolError, new_id};
use lettre::{
    Address, Message,
    address::Envelope,
    message::{
        Attachment, Body, Mailbox, Mailboxes, MessageBuilder, MultiPart, SinglePart,
        header::{ContentTransferEncoding, ContentType, HeaderName, HeaderValue, Headers, To},
    },
};

use super::{
    address,
    arguments::{Arguments, given},
    server::Server,
};
use crate::web::excerpt;

const MAX_RECIPIENTS: usize = 100;
const MAX_ATTACHMENTS: usize = 20;
const MAX_ATTACHED_BYTES: usize = 50 << 20;
const MAX_SUBJECT_CHARS: usize = 500;
const MAX_REFERENCES: usize = 100;
const MAX_ID_BYTES: usize = 500;

#[derive(Default)]
pub struct Draft {
    pub to: Vec<Mailbox>,
    pub cc: Vec<Mailbox>,
    pub bcc: Vec<Mailbox>,
    pub subject: String,
    pub text: Option<String>,
    pub html: Option<String>,
    /// The ids of the thread, ending with the message that this one answers.
    pub thread: Vec<String>,
    pub attachments: Vec<StoredFile>,
}

pub struct Sealed {
    pub id: String,
    pub envelope: Envelope,
    pub bytes: Vec<u8>,
}

impl Draft {
    /// Still without its attachments.
    pub fn read(arguments: &Arguments) -> Result<Self, ToolError> {
        let subject =
            given(&arguments.subject).ok_or_else(|| ToolError::invalid("A send needs a subject."))?;
        if subject.chars().count() > MAX_SUBJECT_CHARS {
            return Err(ToolError::invalid(format!(
                "subject can have at most {MAX_SUBJECT_CHARS} characters."
            )));
        }
        address::header_text(subject).map_err(|why| unusable("subject", subject, why))?;
        let whole = |text: &Option<String>| given(text).and(text.clone());
        let draft = Self {
            to: mailboxes("to", &arguments.to)?,
            cc: mailboxes("cc", &arguments.cc)?,
            bcc: mailboxes("bcc", &arguments.bcc)?,
            subject: subject.into(),
            text: whole(&arguments.body),
            html: whole(&arguments.html),
            thread: thread(arguments)?,
            attachments: Vec::new(),
        };
        let problem = match draft.mailboxes().count() {
            0 => "A send needs a recipient in to.".into(),
            count if count > MAX_RECIPIENTS => too_many_recipients(),
            _ if arguments.attachments.len() > MAX_ATTACHMENTS => {
                format!("A message can have at most {MAX_ATTACHMENTS} attachments.")
            }
            _ if draft.text.is_none() && draft.html.is_none() && arguments.attachments.is_empty() => {
                "A send needs a body, html or attachments.".into()
            }
            _ => return Ok(draft),
        };
        Err(ToolError::invalid(problem))
    }

    /// With its attachments, if the settings let it go to its recipients.
    pub async fn prepare(
        arguments: &Arguments,
        sender: &Mailbox,
        context: &CallContext,
    ) -> Result<Self, ToolError> {
        let mut draft = Self::read(arguments)?;
        if let Some(allowed) = address::allowed_domains(context.settings(), sender) {
            draft.mailboxes().try_for_each(|mailbox| address::require_allowed(&mailbox.email, allowed))?;
        }
        for id in &arguments.attachments {
            draft.attachments.push(context.file(id.trim()).await?);
            if draft.attachments.iter().map(|file| file.bytes.len()).sum::<usize>() > MAX_ATTACHED_BYTES {
                let most = MAX_ATTACHED_BYTES >> 20;
                return Err(ToolError::invalid(format!(
                    "A message's attachments can have at most {most} MB in all."
                )));
            }
        }
        Ok(draft)
    }

    /// The texts are among the arguments, which the approver sees in full.
    pub fn explain(&self, sender: &Mailbox, server: &Server) -> Explanation {
        // Without the names, which can pose as other addresses.
        let recipients: Vec<String> = self.recipients().iter().map(Address::to_string).collect();
        let mut context = vec![
            Fact::new("From", sender.to_string(), Layout::Line),
            Fact::new("Everyone who gets it", recipients.join(", "), Layout::Line),
            Fact::new("Through", server.target.to_string(), Layout::Line),
        ];
        context.extend(self.attachments.iter().map(|file| file.fact("Attachment")));
        let whom = match recipients.as_slice() {
            [_, _, _, _, ..] => format!("{} and {} others", recipients[..2].join(", "), recipients.len() - 2),
            few => few.join(", "),
        };
        let with = match self.attachments.len() {
            0 => String::new(),
            1 => " with an attachment".into(),
            count => format!(" with {count} attachments"),
        };
        Explanation {
            sentence: format!("Send mail{with} to {whom}: {}", self.subject),
            context,
            target: serde_json::json!([server.target.to_string(), server.user, sender.to_string()])
                .to_string(),
        }
    }

    pub fn seal(self, sender: Mailbox, start: MessageBuilder) -> Result<Sealed, ToolError> {
        let unbuilt = |error| ToolError::invalid(format!("The message cannot be put together: {error}."));
        let id = format!("<{}@{}>", new_id(), sender.email.domain());
        let envelope = Envelope::new(Some(sender.email.clone()), self.recipients()).map_err(unbuilt)?;
        let mut builder =
            start.from(sender).subject(self.subject).message_id(Some(id.clone())).envelope(envelope.clone());
        for (name, listed) in [("To", self.to), ("Cc", self.cc)] {
            if !listed.is_empty() {
                builder = builder.raw_header(one_on_each_line(name, listed));
            }
        }
        if let Some(answered) = self.thread.last() {
            builder = builder.in_reply_to(answered.clone()).references(self.thread.join(" "));
        }
        let content = match (self.text, self.html) {
            (Some(text), Some(html)) => Content::Both(MultiPart::alternative_plain_html(text, html)),
            (None, Some(html)) => Content::One(SinglePart::html(html)),
            (text, None) => Content::One(SinglePart::plain(text.unwrap_or_default())),
        };
        let message = content.with(self.attachments, builder).map_err(unbuilt)?;
        Ok(Sealed { id, envelope, bytes: message.formatted() })
    }

    fn mailboxes(&self) -> impl Iterator<Item = &Mailbox> {
        self.to.iter().chain(&self.cc).chain(&self.bcc)
    }

    /// Each once.
    fn recipients(&self) -> Vec<Address> {
        let mut seen = std::collections::HashSet::new();
        self.mailboxes().map(|mailbox| &mailbox.email).filter(|email| seen.insert(*email)).cloned().collect()
    }
}

enum Content {
    One(SinglePart),
    Both(MultiPart),
}

impl Content {
    fn with(self, files: Vec<StoredFile>, builder: MessageBuilder) -> Result<Message, lettre::error::Error> {
        let mixed = match self {
            Self::One(part) if files.is_empty() => return builder.singlepart(part),
            Self::Both(parts) if files.is_empty() => return builder.multipart(parts),
            Self::One(part) => MultiPart::mixed().singlepart(part),
            Self::Both(parts) => MultiPart::mixed().multipart(parts),
        };
        builder.multipart(files.into_iter().map(attachment).fold(mixed, MultiPart::singlepart))
    }
}

/// lettre puts bare addresses on one line, and SMTP allows a line only 998 bytes.
fn one_on_each_line(name: &'static str, mailboxes: Vec<Mailbox>) -> HeaderValue {
    let encode = |mailbox: &Mailbox| {
        let mut alone = Headers::new();
        alone.set(To::from(Mailboxes::from(mailbox.clone())));
        alone.to_string()["To:".len()..].trim().to_owned()
    };
    let encoded = mailboxes.iter().map(encode).collect::<Vec<_>>().join(",\r\n ");
    let readable = Mailboxes::from(mailboxes).to_string();
    HeaderValue::dangerous_new_pre_encoded(HeaderName::new_from_ascii_str(name), readable, encoded)
}

/// Always in base64, so that no relay changes a text file's line ends. MIME forbids that for the composite
/// types, which therefore go as plain files.
fn attachment(file: StoredFile) -> SinglePart {
    let is_composite = ["message/", "multipart/"].iter().any(|kind| file.media_type.starts_with(kind));
    let media_type = (ContentType::parse(&file.media_type).ok().filter(|_| !is_composite))
        .unwrap_or_else(|| ContentType::parse("application/octet-stream").expect("it is a media type"));
    let body = Body::new_with_encoding(file.bytes, ContentTransferEncoding::Base64).unwrap_or_else(Body::new);
    Attachment::new(file.name.replace(char::is_control, " ")).body(body, media_type)
}

fn mailboxes(argument: &str, typed: &[String]) -> Result<Vec<Mailbox>, ToolError> {
    if typed.len() > MAX_RECIPIENTS {
        return Err(ToolError::invalid(too_many_recipients()));
    }
    let read = |entry: &String| address::mailboxes(entry).map_err(|why| unusable(argument, entry, why));
    Ok(typed.iter().map(read).collect::<Result<Vec<_>, _>>()?.concat())
}

fn too_many_recipients() -> String {
    format!("A message can have at most {MAX_RECIPIENTS} recipients.")
}

fn thread(arguments: &Arguments) -> Result<Vec<String>, ToolError> {
    let earlier: Vec<&str> =
        arguments.references.iter().flat_map(|ids| ids.split(' ')).filter(|id| !id.is_empty()).collect();
    if earlier.len() > MAX_REFERENCES {
        return Err(ToolError::invalid(format!("references can have at most {MAX_REFERENCES} ids.")));
    }
    let Some(answered) = given(&arguments.in_reply_to) else {
        return match earlier.is_empty() {
            true => Ok(Vec::new()),
            false => Err(ToolError::invalid(
                "references needs in_reply_to, the id of the message that you answer.",
            )),
        };
    };
    let answered = message_id("in_reply_to", answered)?;
    let mut ids: Vec<_> =
        earlier.into_iter().map(|id| message_id("references", id)).collect::<Result<_, _>>()?;
    ids.retain(|id| *id != answered);
    ids.push(answered);
    Ok(ids)
}

fn message_id(argument: &str, typed: &str) -> Result<String, ToolError> {
    let id = typed.trim_start_matches('<').trim_end_matches('>');
    let is_id = id.len() <= MAX_ID_BYTES
        && id.bytes().all(|byte| byte.is_ascii_graphic() && !b"<>".contains(&byte))
        // Digits alone are a uid, given by mistake.
        && !id.bytes().all(|byte| byte.is_ascii_digit());
    (is_id.then(|| format!("<{id}>"))).ok_or_else(|| {
        unusable(argument, typed, "give a message_id as read returns it, such as <abc@example.com>")
    })
}

fn unusable(argument: &str, typed: &str, why: &str) -> ToolError {
    ToolError::invalid(format!("{:?} cannot be used in {argument}: {why}.", excerpt(typed, 80)))
}
