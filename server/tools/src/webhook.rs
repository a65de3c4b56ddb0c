//! Tells a chat, or any receiver of JSON, that a call waits for a decision.

use std::time::Duration;

use aihummer_egress::{Request, Who};
use aihummer_runtime::{Kind, Notice, Notifier, Setting, Settings, Setup};
use async_trait::async_trait;
use http::{Method, header};
use serde_json::json;

const TIME_LIMIT: Duration = Duration::from_secs(10);

static WEBHOOK_URL: Setting = Setting {
    key: "AIHUMMER_APPROVAL_WEBHOOK_URL",
    title: "Webhook for waiting calls",
    group: "Approvals",
    help: "A Slack or Mattermost incoming webhook, or any URL that takes JSON. It gets the agent, the tool \
           and a link, never the arguments.",
    help_ru: "Входящий вебхук Slack или Mattermost либо любой URL, принимающий JSON. Туда уходят агент, \
              инструмент и ссылка, но не аргументы.",
    kind: Kind::Url(&["https", "http"]),
    default: "",
    stored_only: true,
    secret: true,
};

pub struct Webhook;

#[async_trait]
impl Notifier for Webhook {
    fn channel(&self) -> &'static str {
        "webhook"
    }

    fn settings(&self) -> Vec<&'static Setting> {
        vec![&WEBHOOK_URL]
    }

    fn is_configured(&self, settings: &Settings) -> bool {
        !settings.text(&WEBHOOK_URL).is_empty()
    }

    async fn send(&self, notice: &Notice, setup: &Setup) -> Result<(), String> {
        let Notice { call_id, agent, tool, url, expires_at } = notice;
        let expires_at = jiff::Timestamp::from_millisecond(*expires_at).map_err(|error| error.to_string())?;
        // As code, a name such as `ops @channel` mentions nobody. Names hold no backticks.
        let text = format!("`{agent}` wants to run `{tool}` and waits for a decision: {url}");
        let body = json!({
            "text": text, "event": "approval.pending", "call_id": call_id, "agent": agent, "tool": tool,
            "url": url, "expires_at": format!("{expires_at:.0}"),
        });

        let receiver = setup.settings.text(&WEBHOOK_URL).parse();
        let receiver = receiver.map_err(|_| format!("{} is not a URL.", WEBHOOK_URL.key))?;
        let request = Request {
            body: body.to_string().into(),
            max_redirects: 0,
            max_bytes: 0,
            time_limit: TIME_LIMIT,
            ..Request::new(Method::POST, receiver).header(header::CONTENT_TYPE, "application/json")
        };
        match setup.egress.send(request, Who::Notice).await {
            Ok(response) if response.status.is_success() => Ok(()),
            Ok(response) => {
                Err(format!("The webhook answered {}. Check {}.", response.status, WEBHOOK_URL.key))
            }
            Err(error) => Err(format!("The webhook was not reached: {error}.")),
        }
    }
}
