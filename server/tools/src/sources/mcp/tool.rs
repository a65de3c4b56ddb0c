//! Forwarding one call.

use std::sync::Arc;

use aihummer_runtime::{CallContext, Definition, Explanation, Invocation, Operation, ToolError, json_text};
use async_trait::async_trait;
use http::{HeaderName, HeaderValue};
use serde_json::Value;

use super::{
    mirror::Mirror,
    server::Server,
    session::Ask,
    wire::{Fault, OnProgress, Step},
};
use crate::{sources::schema::Validator, web};

pub(super) struct RemoteTool {
    server: Arc<Server>,
    name: String,
    /// A call's members, up to its arguments.
    opening: String,
    read_only: bool,
    validator: Validator,
    mirror: Mirror,
}

struct Call {
    tool: Arc<RemoteTool>,
    members: String,
    headers: Vec<(HeaderName, HeaderValue)>,
}

impl RemoteTool {
    pub fn new(server: Arc<Server>, definition: Definition) -> Result<Self, String> {
        let Definition { id: name, read_only, detail: schema, .. } = definition;
        Ok(Self {
            server,
            opening: format!(r#""name":{},"arguments":"#, Value::from(name.as_str())),
            read_only,
            validator: Validator::new(&schema)?,
            mirror: Mirror::new(&name, &schema),
            name,
        })
    }

    fn error_of(&self, fault: &Fault) -> ToolError {
        let sentence = self.server.sentence(fault);
        let not_run = |code| ToolError::failed(code, format!("{sentence} The call did not run."));
        match fault {
            Fault::Refused(refusal) => web::refused(refusal),
            Fault::Unsent(_) => not_run("unreachable"),
            Fault::Rejected(..) => not_run("upstream_refused"),
            Fault::SessionExpired | Fault::TokenExpired => ToolError::failed(
                "upstream_refused",
                format!("{sentence} The call did not run. Send it again."),
            ),
            Fault::Error(_) => ToolError::failed("upstream_error", sentence),
            Fault::Lost(_) | Fault::Silent(_) if self.read_only => {
                ToolError::failed("bad_response", sentence)
            }
            Fault::Lost(_) | Fault::Silent(_) => ToolError::Interrupted(sentence),
        }
    }
}

impl Operation for RemoteTool {
    fn prepare(self: Arc<Self>, arguments: &Value) -> Result<Box<dyn Invocation>, ToolError> {
        let arguments = &self.validator.accept(arguments)?;
        let (members, headers) =
            ([self.opening.as_str(), &json_text(arguments)].concat(), self.mirror.headers(arguments));
        Ok(Box::new(Call { tool: self, members, headers }))
    }
}

#[async_trait]
impl Invocation for Call {
    fn writes(&self) -> bool {
        !self.tool.read_only
    }

    async fn explain(&self, _: &CallContext) -> Result<Explanation, ToolError> {
        let sentence = format!(
            "Call {} on the MCP server {}",
            web::excerpt(&self.tool.name, 128),
            self.tool.server.name()
        );
        Ok(Explanation { sentence, ..Explanation::default() })
    }

    async fn run(self: Box<Self>, context: &CallContext) -> Result<Value, ToolError> {
        let Self { tool, members, headers } = &*self;
        let report = |step: &Step| {
            context.progress_of(step.progress, step.total, step.message.as_deref().unwrap_or_default());
        };
        let on_progress = context.wants_progress().then_some(&report as OnProgress);
        let ask = Ask { method: "tools/call", members, headers, is_read: tool.read_only, on_progress };

        let mut contact = tool.server.contact().await?;
        // Only a read is ever sent again, once, and only if the server has said that it did not take it.
        let mut may_resend = tool.read_only;
        loop {
            let fault = match contact.session.call(ask).await {
                Ok(result) => return complete(result).map_err(|fault| tool.error_of(&fault)),
                Err(fault) => fault,
            };
            tool.server.note(&contact, &fault);
            if !std::mem::take(&mut may_resend)
                || !matches!(fault, Fault::SessionExpired | Fault::TokenExpired)
            {
                return Err(tool.error_of(&fault));
            }
            let renewed = tool.server.contact().await?;
            // The tool may be among those that changed, and only a new call is checked for that.
            if renewed.digest != contact.digest {
                return Err(tool.error_of(&fault));
            }
            contact = renewed;
        }
    }
}

fn complete(result: Value) -> Result<Value, Fault> {
    let Value::Object(mut fields) = result else {
        return Err(Fault::Lost("answered with something other than a tool's result".into()));
    };
    if fields.get("resultType").is_some_and(|kind| kind != "complete") {
        return Err(Fault::Lost(
            "asked for more input or began a task, which the gateway does not pass on".into(),
        ));
    }
    if !fields.contains_key("content") && fields.contains_key("structuredContent") {
        fields.insert("content".into(), Value::Array(Vec::new()));
    }
    let blocks = fields.get("content").and_then(Value::as_array);
    match blocks.is_some_and(|blocks| blocks.iter().all(|block| block["type"].is_string())) {
        true => Ok(fields.into()),
        false => Err(Fault::Lost("answered with a result that has no list of content".into())),
    }
}
