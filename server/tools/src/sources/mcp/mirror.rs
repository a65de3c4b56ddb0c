//! The parts of a call that the modern era repeats in HTTP headers. `rmcp` keeps its own code for this private.

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderName, HeaderValue};
use rmcp::transport::common::http_header::{
    BASE64_HEADER_PREFIX, BASE64_HEADER_SUFFIX, HEADER_MCP_PARAM_PREFIX,
};
use serde_json::Value;

const NAME: HeaderName = HeaderName::from_static("mcp-name");
const MARK: &str = "x-mcp-header";

pub(super) struct Mirror {
    name: Option<HeaderValue>,
    /// Each header, and the JSON pointer to its argument.
    arguments: Vec<(HeaderName, String)>,
}

impl Mirror {
    pub fn new(tool: &str, schema: &Value) -> Self {
        let mut arguments = Vec::new();
        collect(schema, "", &mut arguments);
        Self { name: header_value(tool), arguments }
    }

    pub fn headers(&self, arguments: &Value) -> Vec<(HeaderName, HeaderValue)> {
        let given = self.arguments.iter().filter_map(|(header, pointer)| {
            let value = match arguments.pointer(pointer)? {
                Value::String(text) => header_value(text),
                value @ (Value::Bool(_) | Value::Number(_)) => header_value(&value.to_string()),
                _ => None,
            };
            Some((header.clone(), value?))
        });
        self.name.iter().map(|name| (NAME, name.clone())).chain(given).collect()
    }
}

/// The gateway makes these headers itself, so it must not ask its own clients for them.
pub(super) fn remove_marks(schema: &mut Value) {
    match schema {
        Value::Object(fields) => {
            fields.retain(|key, value| key != MARK || !value.is_string());
            fields.values_mut().for_each(remove_marks);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_marks),
        _ => {}
    }
}

fn collect(schema: &Value, pointer: &str, found: &mut Vec<(HeaderName, String)>) {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let pointer = format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"));
        collect(property, &pointer, found);
        let header = property[MARK].as_str().map(|header| [HEADER_MCP_PARAM_PREFIX, header].concat());
        found.extend(
            header.and_then(|header| HeaderName::try_from(header).ok()).map(|header| (header, pointer)),
        );
    }
}

fn header_value(text: &str) -> Option<HeaderValue> {
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && !(text.starts_with(BASE64_HEADER_PREFIX) && text.ends_with(BASE64_HEADER_SUFFIX));
    match is_plain {
        true => HeaderValue::from_str(text).ok(),
        false => [BASE64_HEADER_PREFIX, &BASE64_STANDARD.encode(text), BASE64_HEADER_SUFFIX]
            .concat()
            .try_into()
            .ok(),
    }
}
