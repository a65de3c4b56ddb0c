//! Tells approvers by mail that a call waits for a decision.

use std::time::Duration;

use aihummer_egress::Who;
use aihummer_runtime::{Notice, Notifier, Setting, Settings, Setup, ToolError};
use async_trait::async_trait;
use lettre::{
    Message,
    message::header::{HeaderName, HeaderValue},
};

use super::{
    address,
    draft::Draft,
    pool::Session,
    settings::{self, APPROVERS},
    smtp::Smtp,
};

/// Well within the minute after which another replica would send the same notice.
const TIME_LIMIT: Duration = Duration::from_secs(30);

pub struct MailNotices;

#[async_trait]
impl Notifier for MailNotices {
    fn channel(&self) -> &'static str {
        "mail"
    }

    fn settings(&self) -> Vec<&'static Setting> {
        [vec![&APPROVERS], settings::for_sending()].concat()
    }

    /// A missing server then shows as a failed notice, and not as silence.
    fn is_configured(&self, settings: &Settings) -> bool {
        !settings.text(&APPROVERS).is_empty()
    }

    async fn send(&self, notice: &Notice, setup: &Setup) -> Result<(), String> {
        let Notice { agent, tool, url, expires_at, .. } = notice;
        let expires_at = jiff::Timestamp::from_millisecond(*expires_at).map_err(|error| error.to_string())?;
        let draft = Draft {
            to: address::mailboxes(setup.settings.text(&APPROVERS))?,
            subject: format!("Approval needed: {agent} wants to run {tool}"),
            text: Some(format!(
                "{agent} wants to run {tool} and waits for a decision:\n\n{url}\n\n\
                 Unless it is approved by {}, the call expires and never runs.\n",
                expires_at.strftime("%Y-%m-%d %H:%M UTC")
            )),
            ..Draft::default()
        };
        let (server, sender) = super::outbox(&setup.settings)?;
        let deliver = async {
            // RFC 3834: no out-of-office reply comes back.
            let automatic =
                HeaderValue::new(HeaderName::new_from_ascii_str("Auto-Submitted"), "auto-generated".into());
            let message = draft.seal(sender, Message::builder().raw_header(automatic))?;
            let mut smtp = Smtp::open(&server, setup, Who::Notice).await?;
            smtp.send(&server, &setup.settings, &message.envelope, &message.bytes).await?;
            tokio::spawn(tokio::time::timeout(TIME_LIMIT, smtp.quit()));
            Ok::<(), ToolError>(())
        };
        match tokio::time::timeout(TIME_LIMIT, deliver).await {
            Ok(delivered) => delivered.map_err(|error| error.to_string()),
            Err(_) => Err(server.said(&format!("did not answer in {} s", TIME_LIMIT.as_secs())) + "."),
        }
    }
}
