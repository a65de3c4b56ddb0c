//! Handing a message to the SMTP server, at most once.

use std::error::Error as _;

use aihummer_egress::Who;
use aihummer_runtime::{Settings, Setup, ToolError};
use lettre::{
    address::Envelope,
    transport::smtp::{
        Error,
        authentication::{Credentials, Mechanism},
        client::AsyncSmtpConnection,
        commands::{Data, Mail, Rcpt, Starttls},
        extension::{ClientId, Extension, MailBodyParameter, MailParameter},
    },
};

use super::{pool::Session, server::Server, wire::Wire};
use crate::web::excerpt;

const MECHANISMS: [Mechanism; 2] = [Mechanism::Plain, Mechanism::Login];
const MAX_REPLY_CHARS: usize = 300;

pub struct Smtp(AsyncSmtpConnection, Wire);

impl Session for Smtp {
    async fn open(server: &Server, setup: &Setup, who: Who) -> Result<Self, ToolError> {
        let wire = server.dial(setup, who).await?;
        let mut smtp = Self::greet(server, wire.clone()).await?;
        if server.may_start_tls() && smtp.0.can_starttls() {
            smtp.0.command(Starttls).await.map_err(|error| failure(server, "STARTTLS", &error))?;
            // A new client keeps nothing that was read in the clear. It expects a greeting, which no server repeats.
            let secured = server.secure(wire, setup).await?.starting_with(b"220 ready\r\n");
            smtp = Self::greet(server, secured).await?;
        } else {
            server.do_without_tls()?;
        }
        if !server.user.is_empty() {
            smtp.log_in(server).await?;
        }
        Ok(smtp)
    }

    fn wire(&self) -> &Wire {
        &self.1
    }

    async fn is_alive(&mut self) -> bool {
        self.0.test_connected().await
    }
}

impl Smtp {
    async fn greet(server: &Server, wire: Wire) -> Result<Self, ToolError> {
        let stream = Box::new(wire.clone());
        let greeted = AsyncSmtpConnection::connect_with_transport(stream, &ClientId::default()).await;
        greeted
            .map(|connection| Self(connection, wire))
            .map_err(|error| failure(server, "the connection", &error))
    }

    async fn log_in(&mut self, server: &Server) -> Result<(), ToolError> {
        if self.0.server_info().get_auth_mechanism(&MECHANISMS).is_none() {
            let why = "offers no login by password (PLAIN or LOGIN). If it needs none, an admin should clear the \
                       user and the password";
            return Err(server.failed("mail_login_refused", why));
        }
        match self.0.auth(&MECHANISMS, &Credentials::new(server.user.clone(), server.password.clone())).await
        {
            Ok(_) => Ok(()),
            Err(error) if error.is_transient() => {
                Err(server.failed("mail_refused", "takes no login just now"))
            }
            Err(error) if error.is_permanent() => Err(server.login_refused()),
            Err(error) => Err(failure(server, "the login", &error)),
        }
    }

    /// It goes to all of its recipients or to none. After an error the session is of no further use.
    pub async fn send(
        &mut self,
        server: &Server,
        settings: &Settings,
        envelope: &Envelope,
        message: &[u8],
    ) -> Result<(), ToolError> {
        server.in_time(settings, self.announce(server, envelope)).await?;
        let handed_over = async { Ok(self.0.message(message).await) };
        match server.in_time(settings, handed_over).await {
            Ok(Ok(reply)) if u16::from(reply.code()) / 100 == 2 => Ok(()),
            Ok(Err(error)) if error.status().is_some() => Err(failure(server, "the message", &error)),
            _ => Err(ToolError::Interrupted(
                server.said("was given the message, but did not confirm it")
                    + ". It may have been delivered: check before you send it again.",
            )),
        }
    }

    /// Everything before the message's data, so a failure here has sent nothing.
    async fn announce(&mut self, server: &Server, envelope: &Envelope) -> Result<(), ToolError> {
        let mut options = Vec::new();
        if envelope.to().iter().chain(envelope.from()).any(|address| !address.user().is_ascii()) {
            if !self.0.server_info().supports_feature(Extension::SmtpUtfEight) {
                return Err(server.failed("mail_refused", "takes only Latin letters before an address's @"));
            }
            options = vec![MailParameter::SmtpUtfEight, MailParameter::Body(MailBodyParameter::EightBitMime)];
        }
        let sender = self.0.command(Mail::new(envelope.from().cloned(), options)).await;
        sender.map_err(|error| failure(server, "the sender", &error))?;
        for recipient in envelope.to() {
            let named = self.0.command(Rcpt::new(recipient.clone(), Vec::new())).await;
            named.map_err(|error| failure(server, &format!("the recipient {recipient}"), &error))?;
        }
        match self.0.command(Data).await.map_err(|error| failure(server, "the message", &error))? {
            reply if reply.has_code(354) => Ok(()),
            _ => Err(server.failed("bad_response", "does not answer as SMTP servers do")),
        }
    }

    /// Whether mail from this sender would be taken. The session ends before any message.
    pub async fn try_sender(mut self, server: &Server, sender: lettre::Address) -> Result<(), ToolError> {
        let named = self.0.command(Mail::new(Some(sender), Vec::new())).await;
        self.quit().await;
        named.map(drop).map_err(|error| failure(server, "the sender", &error))
    }

    pub async fn quit(mut self) {
        self.0.abort().await;
    }
}

fn failure(server: &Server, refused: &str, error: &Error) -> ToolError {
    let Some(code) = error.status() else {
        return server
            .failed("bad_response", "broke off, or does not answer as SMTP servers do. Nothing was sent");
    };
    let words = excerpt(&error.source().map(ToString::to_string).unwrap_or_default(), MAX_REPLY_CHARS);
    let advice = if error.is_transient() { "; it may work later" } else { "" };
    server.failed("mail_refused", &format!("refused {refused} ({code} {words}). Nothing was sent{advice}"))
}
