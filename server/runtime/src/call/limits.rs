//! Running a tool's code under limits: time, panics, secrets and the size of the result.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use futures::FutureExt;
use serde_json::{Value, json};

use super::Ending;
use crate::{CallContext, Invocation, Tool, ToolError, text::prefix};

/// Tools cut their own text. This much more is left for titles, links and the like.
const RESULT_HEADROOM: usize = 2;

/// Tools parse what a model wrote here, so it may panic too.
pub(super) fn prepare(tool: &Arc<dyn Tool>, arguments: &Value) -> Result<Box<dyn Invocation>, ToolError> {
    catch_unwind(AssertUnwindSafe(|| tool.clone().prepare(arguments)))
        .unwrap_or_else(|_| Err(ToolError::failed("internal", crashed(&tool.spec().name))))
}

fn crashed(tool: &str) -> String {
    format!("{tool} crashed. The gateway's log has the cause.")
}

pub(super) async fn execute(invocation: Box<dyn Invocation>, context: &CallContext) -> Ending {
    let writes = invocation.writes();
    let result = match confine(invocation.run(context), writes, context).await {
        Ok(mut result) => {
            context.settings().secrets.mask_all(&mut result);
            fit(result, context).await
        }
        Err(error) => Err(error),
    };
    result.into()
}

/// A panic or a timeout ends only this call. For a write, it leaves the outcome unknown.
pub(super) async fn confine<T>(
    work: impl Future<Output = Result<T, ToolError>>,
    writes: bool,
    context: &CallContext,
) -> Result<T, ToolError> {
    let spec = context.tool.spec();
    let broke = |code, cause: String| {
        if writes { ToolError::Interrupted(cause) } else { ToolError::failed(code, cause) }
    };
    match tokio::time::timeout(spec.time_limit, AssertUnwindSafe(work).catch_unwind()).await {
        Ok(Ok(result)) => {
            result.map_err(|error| error.reworded(|words| context.settings().secrets.masked(words)))
        }
        Ok(Err(_)) => Err(broke("internal", crashed(&spec.name))),
        Err(_) => {
            let limit = humantime::format_duration(spec.time_limit);
            Err(broke("timeout", format!("{} did not finish within {limit}.", spec.name)))
        }
    }
}

async fn fit(result: Value, context: &CallContext) -> Result<Value, ToolError> {
    let limit = context.max_chars() * RESULT_HEADROOM;
    if length(&result, str::len) <= limit || length(&result, |text| text.chars().count()) <= limit {
        return Ok(result);
    }
    let whole = result.to_string();
    let text = prefix(&whole, context.max_chars()).to_owned();
    // The tool has run, so a file that cannot be kept must not turn the call into a failure.
    Ok(match Box::pin(context.store_file("result.json", "application/json", whole.into_bytes())).await {
        Ok(file) => {
            json!({ "text": text, "file": file, "note": "Cut short. The file holds the whole result." })
        }
        Err(error) => {
            json!({ "text": text, "note": format!("Cut short, and the rest was not kept: {error}") })
        }
    })
}

fn length(value: &Value, of_text: fn(&str) -> usize) -> usize {
    match value {
        Value::String(text) => of_text(text),
        Value::Array(items) => items.iter().map(|item| 1 + length(item, of_text)).sum(),
        Value::Object(fields) => fields.values().map(|field| 1 + length(field, of_text)).sum(),
        Value::Null | Value::Bool(_) | Value::Number(_) => 1,
    }
}
