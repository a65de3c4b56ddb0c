//! Answering a plain `tools/call` or `tools/list` in its request.
//!
//! With no sessions, `rmcp` sets up a whole service, with its tasks and channels, for every request, which
//! takes longer than a small call does. So a call that is well-formed and asks for nothing special skips it.
//! This never refuses: whatever it does not recognise goes to `rmcp`, which has the protocol's errors.
//! A list is joined from ready JSON, where `rmcp` would write thousands of schemas anew.

use std::collections::BTreeMap;

use aihummer_runtime::{CallOptions, Caller, ListFormat, Runtime};
use axum::{
    Json,
    http::{HeaderMap, header},
    response::{IntoResponse, Response},
};
use rmcp::model::{CallToolResult, JsonObject, JsonRpcResponse, JsonRpcVersion2_0, RequestId};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use super::{FIRST_MODERN_VERSION, METHOD_HEADER, NAME_HEADER, VERSION_HEADER, result};
use crate::http::Refusal;

const LEGACY_VERSIONS: [&str; 2] = ["2025-11-25", "2025-06-18"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PlainCall {
    jsonrpc: JsonRpcVersion2_0,
    id: RequestId,
    method: String,
    #[serde(default)]
    params: Params,
    #[serde(skip)]
    is_modern: bool,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Params {
    /// A call has one, and a request for the list has none.
    name: Option<String>,
    #[serde(default)]
    arguments: JsonObject,
    #[serde(default, rename = "_meta")]
    meta: Meta,
}

#[derive(Default, Deserialize)]
struct Meta {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    version: Option<String>,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    capabilities: Option<BTreeMap<String, IgnoredAny>>,
    #[serde(rename = "progressToken")]
    progress_token: Option<IgnoredAny>,
}

impl PlainCall {
    pub(super) fn recognise(headers: &HeaderMap, body: &[u8]) -> Option<Self> {
        let is = |name, expected: Option<&str>| headers.get_all(name).iter().eq(expected);
        let accepts = ["application/json, text/event-stream", "application/json,text/event-stream"];
        if !is("content-type", Some("application/json"))
            || !accepts.iter().any(|both| is("accept", Some(both)))
        {
            return None;
        }
        let call: Self = serde_json::from_slice(body).ok()?;
        let Params { name, meta, .. } = &call.params;
        let method = if name.is_some() { "tools/call" } else { "tools/list" };
        let is_modern = meta.version.is_some();
        let headers_agree = if is_modern {
            meta.version.as_deref() == Some(FIRST_MODERN_VERSION)
                && meta.capabilities.is_some()
                && is(VERSION_HEADER, Some(FIRST_MODERN_VERSION))
                && is(METHOD_HEADER, Some(method))
                && is(NAME_HEADER, name.as_deref())
        } else {
            LEGACY_VERSIONS.iter().any(|version| is(VERSION_HEADER, Some(version)))
                && is(METHOD_HEADER, None)
                && is(NAME_HEADER, None)
        };
        (call.method == method && headers_agree && meta.progress_token.is_none())
            .then_some(Self { is_modern, ..call })
    }

    pub(super) async fn answer(self, runtime: &Runtime, caller: &Caller) -> Response {
        let Self { jsonrpc, id, params, is_modern, .. } = self;
        let Some(name) = params.name else {
            return list(runtime, caller, &id, is_modern).await.into_response();
        };
        let options = CallOptions { request_tag: serde_json::to_string(&id).ok(), ..CallOptions::default() };
        let outcome = runtime.call_as(caller, &name, params.arguments.into(), options).await;
        let mut result: CallToolResult = result::of(runtime, caller, outcome).await;
        result.result_type = result.result_type.filter(|_| is_modern);
        result.structured_content = result.structured_content.filter(|value| is_modern || value.is_object());
        Json(JsonRpcResponse { jsonrpc, id, result }).into_response()
    }
}

async fn list(
    runtime: &Runtime,
    caller: &Caller,
    id: &RequestId,
    is_modern: bool,
) -> Result<Response, Refusal> {
    let modern = if is_modern { r#""resultType":"complete","ttlMs":0,"cacheScope":"private","# } else { "" };
    let start = format!(r#"{{"jsonrpc":"2.0","id":{},"result":{{{modern}"tools":"#, json!(id));
    let body = ListFormat::Mcp.list(&start, runtime.snapshot().await?.tools_of(caller), "}}");
    Ok(([(header::CONTENT_TYPE, "application/json")], body).into_response())
}
