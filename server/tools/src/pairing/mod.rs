//! `generate_pairing_code`: a short code that a person types into a device, which trades it for a token.

use std::{sync::Arc, time::Duration};

use aihummer_model::read_device_text;
use aihummer_runtime::{
    CallContext, Explanation, Kind, Setting, Setup, Tool, ToolError, ToolSpec, TypedTool, typed,
};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

const GROUP: &str = "Devices";

static TTL: Setting = Setting {
    key: "AIHUMMER_PAIRING_TTL",
    title: "Life of a pairing code",
    group: GROUP,
    help: "How long a pairing code can be redeemed.",
    help_ru: "Сколько времени код сопряжения можно обменять на токен.",
    kind: Kind::Duration { min: Duration::from_secs(30), max: Duration::from_secs(3600) },
    default: "10m",
    stored_only: false,
    secret: false,
};

pub(crate) fn tool() -> Arc<dyn Tool> {
    typed(GeneratePairingCode)
}

struct GeneratePairingCode;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// Whom or what the code is for, such as "Anna, warehouse". It stays with the device.
    label: Option<String>,
}

impl Arguments {
    fn label(&self) -> Result<&str, ToolError> {
        Ok(read_device_text("label", self.label.as_deref().unwrap_or_default())?)
    }
}

#[async_trait]
impl TypedTool for GeneratePairingCode {
    type Arguments = Arguments;

    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "generate_pairing_code".into(),
            title: "Pairing code".into(),
            group: GROUP,
            description:
                "Make a short code for a person to type into a device or app that they want to pair. \
                          It works once and expires within minutes. A paired device can prove who it is, and \
                          can call no tool."
                    .into(),
            description_ru: "Выдаёт короткий одноразовый код, который человек вводит на устройстве, чтобы \
                             привязать его. Привязанное устройство не может вызывать инструменты.",
            settings: vec![&TTL],
            can_write: false,
            open_world: false,
            time_limit: Duration::from_secs(30),
        }
    }

    fn validate(&self, arguments: &Arguments) -> Result<(), ToolError> {
        arguments.label().map(drop)
    }

    async fn explain(&self, arguments: &Arguments, _: &CallContext) -> Result<Explanation, ToolError> {
        let sentence = match arguments.label()? {
            "" => "Make a code that pairs one device".into(),
            label => format!("Make a code that pairs one device, for {label:?}"),
        };
        Ok(Explanation { sentence, ..Explanation::default() })
    }

    async fn run(&self, arguments: Arguments, context: &CallContext) -> Result<Value, ToolError> {
        let life = context.settings().duration(&TTL);
        let issued = context.issue_pairing_code(arguments.label()?, life).await?;
        let expires_at = jiff::Timestamp::from_second(issued.expires_at / 1000).unwrap_or_default();
        Ok(json!({
            "code": issued.code,
            "expires_at": expires_at.to_string(),
            "expires_in_seconds": life.as_secs(),
            "redeem_url": issued.redeem_url,
        }))
    }

    async fn check(&self, setup: &Setup) -> Result<String, String> {
        let paired = setup.try_pairing().await.map_err(|error| error.to_string())?;
        Ok(format!("Codes can be stored, and last {}. Paired devices: {paired}.", setup.settings.text(&TTL)))
    }
}
