//! Tools whose arguments are a Rust type.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Availability, CallContext, Explanation, Invocation, Setup, Tool, ToolError, ToolSpec, schema};
use crate::text::did_you_mean;

/// See [`Tool`] and [`Invocation`] for what each method must do.
#[async_trait]
pub trait TypedTool: Send + Sync + 'static {
    /// Its doc comments are what the model reads. Make optional arguments `Option`s.
    type Arguments: DeserializeOwned + JsonSchema + Send + Sync;

    fn spec(&self) -> ToolSpec;

    fn availability(&self, _setup: &Setup) -> Availability {
        Availability::On
    }

    /// Checks what the type cannot, so that no person is asked about a call that cannot run.
    fn validate(&self, _arguments: &Self::Arguments) -> Result<(), ToolError> {
        Ok(())
    }

    fn writes(&self, _arguments: &Self::Arguments) -> bool {
        false
    }

    async fn explain(
        &self,
        arguments: &Self::Arguments,
        context: &CallContext,
    ) -> Result<Explanation, ToolError>;

    async fn run(&self, arguments: Self::Arguments, context: &CallContext) -> Result<Value, ToolError>;

    async fn check(&self, setup: &Setup) -> Result<String, String>;

    async fn shut_down(&self) {}
}

pub fn typed<T: TypedTool>(tool: T) -> Arc<dyn Tool> {
    Arc::new(Typed { spec: tool.spec(), schema: Arc::new(schema::portable::<T::Arguments>()), tool })
}

struct Typed<T> {
    tool: T,
    spec: ToolSpec,
    schema: Arc<Map<String, Value>>,
}

impl<T> Typed<T> {
    /// A misspelt optional argument would otherwise be dropped in silence.
    fn refuse_unknown(&self, arguments: &Value) -> Result<(), ToolError> {
        let (Some(given), Some(Value::Object(known))) =
            (arguments.as_object(), self.schema.get("properties"))
        else {
            return Ok(());
        };
        let Some(unknown) = given.keys().find(|name| !known.contains_key(*name)) else { return Ok(()) };
        let names: Vec<&str> = known.keys().map(String::as_str).collect();
        Err(ToolError::invalid(format!(
            "{} has no argument {unknown:?}.{} It takes: {}.",
            self.spec.name,
            did_you_mean(unknown, names.iter().copied()),
            names.join(", ")
        )))
    }
}

#[async_trait]
impl<T: TypedTool> Tool for Typed<T> {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn input_schema(&self) -> Arc<Map<String, Value>> {
        self.schema.clone()
    }

    fn availability(&self, setup: &Setup) -> Availability {
        self.tool.availability(setup)
    }

    fn prepare(self: Arc<Self>, arguments: &Value) -> Result<Box<dyn Invocation>, ToolError> {
        self.refuse_unknown(arguments)?;
        let arguments = serde_path_to_error::deserialize(arguments)
            .map_err(|error| ToolError::invalid(format!("Bad arguments for {}: {error}.", self.spec.name)))?;
        self.tool.validate(&arguments)?;
        Ok(Box::new(TypedCall { owner: self, arguments }))
    }

    async fn check(&self, setup: &Setup) -> Result<String, String> {
        self.tool.check(setup).await
    }

    async fn shut_down(&self) {
        self.tool.shut_down().await;
    }
}

struct TypedCall<T: TypedTool> {
    owner: Arc<Typed<T>>,
    arguments: T::Arguments,
}

#[async_trait]
impl<T: TypedTool> Invocation for TypedCall<T> {
    fn writes(&self) -> bool {
        self.owner.tool.writes(&self.arguments)
    }

    async fn explain(&self, context: &CallContext) -> Result<Explanation, ToolError> {
        self.owner.tool.explain(&self.arguments, context).await
    }

    async fn run(self: Box<Self>, context: &CallContext) -> Result<Value, ToolError> {
        self.owner.tool.run(self.arguments, context).await
    }
}
