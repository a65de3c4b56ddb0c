//! A server's list of tools, as definitions.

use std::collections::HashSet;

use aihummer_model::Skipped;
use aihummer_runtime::{Definition, Discovery};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::mirror;
use crate::{sources::schema::portable, web::excerpt};

pub(super) fn read(listed: Vec<Value>) -> Discovery {
    let (mut found, mut names) = (Discovery::default(), HashSet::new());
    for tool in listed {
        let operation = excerpt(tool["name"].as_str().unwrap_or("(no name)"), 128);
        match define(tool) {
            Ok(definition) if names.insert(definition.id.clone()) => found.operations.push(definition),
            Ok(_) => {
                found.skipped.push(Skipped { operation, reason: "An earlier tool has the same name.".into() })
            }
            Err(reason) => found.skipped.push(Skipped { operation, reason }),
        }
    }
    found
}

/// One malformed entry would make strict clients refuse an agent's whole list.
fn define(mut listed: Value) -> Result<Definition, String> {
    // Serde would read a list as the fields in their order.
    if !listed.is_object() {
        return Err("Its entry is not an object.".into());
    }
    let tool = rmcp::model::Tool::deserialize(&listed)
        .map_err(|error| format!("Its entry is malformed: {}.", excerpt(&error.to_string(), 200)))?;
    if listed["execution"]["taskSupport"] == "required" {
        return Err("It runs only as an MCP task, which the gateway does not start.".into());
    }
    let mut schema = listed["inputSchema"].take();
    if schema.get("type").is_none() {
        schema["type"] = "object".into();
    }
    if tool.name.trim().is_empty() || schema["type"] != "object" {
        return Err("It needs a name, and arguments that are an object.".into());
    }

    let mut advertised = schema.clone();
    mirror::remove_marks(&mut advertised);
    let mut mcp_listing = Map::from_iter([("inputSchema".into(), advertised)]);
    if listed["outputSchema"]["type"] == "object" {
        mcp_listing.insert("outputSchema".into(), listed["outputSchema"].take());
    }
    if let Some(hints) = &tool.annotations {
        mcp_listing.insert("annotations".into(), serde_json::json!(hints));
    }
    let hints = tool.annotations.unwrap_or_default();
    let title = tool.title.or(hints.title).unwrap_or_else(|| tool.name.to_string());
    let description = tool.description.filter(|description| !description.trim().is_empty());
    Ok(Definition {
        id: tool.name.to_string(),
        name: tool.name.into(),
        description: description.map_or_else(|| title.clone(), Into::into),
        title,
        read_only: hints.read_only_hint == Some(true),
        input_schema: portable(&schema),
        mcp_listing,
        detail: schema,
    })
}
