//! The OpenAPI document. Without a key it tells nothing of this installation; with one, it also has an
//! operation for each of that agent's tools.

use aihummer_runtime::Runtime;
use axum::{Json, extract::State};
use serde_json::{Value, json};

use super::{Agent, Refusal};

pub(super) async fn document(
    State(runtime): State<Runtime>,
    agent: Option<Agent>,
) -> Result<Json<Value>, Refusal> {
    let mut document: Value =
        serde_json::from_str(include_str!("openapi.json")).expect("a test validates it");
    document["info"]["version"] = env!("CARGO_PKG_VERSION").into();
    let Some(Agent(caller)) = agent else { return Ok(Json(document)) };

    document["servers"] = json!([{ "url": runtime.base_url() }]);
    let generic = document["paths"]["/v1/tools/{name}"]["post"].clone();
    for tool in runtime.snapshot().await?.tools_of(&caller) {
        let (spec, mut operation) = (tool.spec(), generic.clone());
        operation["operationId"] = json!(spec.name);
        operation["summary"] = json!(spec.title);
        operation["description"] = json!(spec.description);
        operation["requestBody"]["content"]["application/json"]["schema"] = json!(tool.input_schema());
        document["paths"][format!("/v1/tools/{}", spec.name)] = json!({ "post": operation });
    }
    Ok(Json(document))
}
