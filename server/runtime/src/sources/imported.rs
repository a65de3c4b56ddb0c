//! A stored operation as a tool like any other.

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
};

use aihummer_model::{Fact, Layout, SourceKind};
use async_trait::async_trait;
use serde_json::{Map, Value, value::RawValue};

use super::{
    CALL_TIME_LIMIT, Operation,
    connection::Connection,
    relayed,
    rows::{Row, State, parsed},
};
use crate::{
    Availability, CallContext, Explanation, Invocation, ListFormat, Setup, Tool, ToolError, ToolSpec, digest,
    records::Secrets,
};

pub(super) struct Imported {
    pub(super) row: Row,
    spec: ToolSpec,
    /// Of its source's rows, when this one was read.
    revision: i64,
    connection: Arc<Connection>,
    schema: OnceLock<Arc<Map<String, Value>>>,
    operation: OnceLock<Result<Arc<dyn Operation>, String>>,
    listings: [OnceLock<String>; 3],
}

impl Imported {
    pub(super) fn new(row: Row, revision: i64, connection: Arc<Connection>) -> Self {
        let spec = ToolSpec {
            name: row.name.clone(),
            title: if row.shape.title.is_empty() { &row.operation } else { &row.shape.title }.clone(),
            group: "Imported",
            description: row.shape.description.clone(),
            description_ru: "",
            settings: Vec::new(),
            can_write: row.shape.read_only == 0,
            open_world: true,
            time_limit: CALL_TIME_LIMIT,
        };
        let (schema, operation, listings) = Default::default();
        Self { row, spec, revision, connection, schema, operation, listings }
    }

    fn require_accepted_here(&self) -> Result<(), ToolError> {
        let unaccepted = self.connection.unaccepted.lock();
        if unaccepted.get(&self.row.operation).is_none_or(|own| own.is_same(&self.row.shape)) {
            return Ok(());
        }
        let message = format!(
            "{} is off here: this gateway's copy of its server offers another version than the accepted one. \
             An admin must restart the gateway.",
            self.spec.name
        );
        Err(ToolError::forbidden("tool_off", message))
    }

    fn listed(&self, format: ListFormat) -> String {
        let schema: Option<&RawValue> = serde_json::from_str(&self.row.shape.input_schema).ok();
        let entry = format.entry(&self.spec, schema);
        let own: Map<String, Value> = parsed(&self.row.shape.mcp_listing);
        if format != ListFormat::Mcp || own.is_empty() {
            return entry;
        }
        let mut entry: Map<String, Value> = parsed(&entry);
        entry.extend(own);
        Value::from(entry).to_string()
    }
}

#[async_trait]
impl Tool for Imported {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn source(&self) -> Option<&str> {
        Some(&self.connection.config.name)
    }

    fn input_schema(&self) -> Arc<Map<String, Value>> {
        self.schema.get_or_init(|| Arc::new(parsed(&self.row.shape.input_schema))).clone()
    }

    fn listing(&self, format: ListFormat) -> Cow<'_, str> {
        self.listings[format as usize].get_or_init(|| self.listed(format)).into()
    }

    fn availability(&self, _: &Setup) -> Availability {
        let source = &self.connection.config.name;
        let held = |reason: &str| {
            let remedy = format!("Review it on its source's page, or with `aihummer sources held {source}`.");
            Availability::missing(reason, remedy, None)
        };
        match self.row.state {
            State::Accepted => self.connection.availability(),
            State::New => held("It is new upstream, and is held until an admin has seen it."),
            State::Changed => held("It has changed upstream, and is held until an admin has seen how."),
            State::Gone => Availability::missing(
                format!("The source {source} no longer offers it."),
                "It comes back if the source offers it again.",
                None,
            ),
        }
    }

    fn prepare(self: Arc<Self>, arguments: &Value) -> Result<Box<dyn Invocation>, ToolError> {
        let compile = || self.connection.live.clone().compile(self.row.definition());
        let operation = self.operation.get_or_init(compile).clone().map_err(|why| {
            ToolError::forbidden("bad_definition", format!("{} cannot be used: {why}", self.spec.name))
        })?;
        Ok(Box::new(ImportedCall { inner: operation.prepare(arguments)?, tool: self }))
    }

    async fn check(&self, setup: &Setup) -> Result<String, String> {
        self.connection.check(setup).await
    }

    async fn shut_down(&self) {}
}

impl Connection {
    pub(super) async fn check(&self, setup: &Setup) -> Result<String, String> {
        let verdict = self.live.check(setup).await;
        let secrets = self.secrets();
        verdict.map(|text| secrets.masked(text)).map_err(|text| secrets.masked(text))
    }
}

struct ImportedCall {
    tool: Arc<Imported>,
    inner: Box<dyn Invocation>,
}

#[async_trait]
impl Invocation for ImportedCall {
    fn writes(&self) -> bool {
        self.tool.spec.can_write
    }

    async fn explain(&self, context: &CallContext) -> Result<Explanation, ToolError> {
        let Imported { row, connection, .. } = &*self.tool;
        let mut explanation = self.inner.explain(context).await?;
        for fact in &mut explanation.context {
            fact.value = context.settings().secrets.masked(std::mem::take(&mut fact.value));
        }
        explanation.context.insert(0, Fact::new("Source", &connection.config.name, Layout::Line));
        let bound = [&explanation.target, &connection.binding, &row.shape.detail, &row.shape.mcp_listing];
        explanation.target = bound.map(digest).concat();
        Ok(explanation)
    }

    async fn run(self: Box<Self>, context: &CallContext) -> Result<Value, ToolError> {
        let Self { tool, inner } = *self;
        let connection = &tool.connection;
        let _running = connection.calls.token();
        let ran = async {
            connection.live.ready().await?;
            // Connecting may have shown that the tool is no longer what the admin accepted.
            if connection.revision() != tool.revision {
                let now = context.runtime.snapshot().await?;
                let found = now.find_tool(&context.caller, &tool.spec.name);
                found.map_err(|error| ToolError::forbidden("tool_off", error.message))?;
            }
            tool.require_accepted_here()?;
            inner.run(context).await
        };
        let outcome = ran.await;
        let tokens = Secrets::default().and_tokens(connection.live.secrets());
        let mut result = outcome.map_err(|error| error.reworded(|words| tokens.masked(words)))?;
        if connection.config.kind == SourceKind::Mcp {
            let has_output_schema =
                || parsed::<Value>(&tool.row.shape.mcp_listing).get("outputSchema").is_some();
            return Ok(relayed::take(result, &tokens, has_output_schema, context).await);
        }
        tokens.mask_all(&mut result);
        Ok(result)
    }
}
