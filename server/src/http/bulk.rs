//! Requests that are large because of a table. Parsed, a value of two bytes takes over seventy, so the table goes on
//! as one string that holds its JSON, and its tool reads that a row at a time.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    Refusal,
    body::{MAX_PARSED_BYTES, too_large},
    refusal::TOO_LARGE,
};

/// It bounds what a single row can take.
const MAX_VALUES: usize = 2_200_000;

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(borrow)]
    params: Call<'a>,
}

#[derive(Deserialize)]
struct Call<'a> {
    name: &'a str,
    #[serde(borrow)]
    arguments: &'a RawValue,
}

/// The body is the arguments of `tool`, or else an MCP message.
pub(super) fn quote_tables(body: &[u8], tool: Option<&str>) -> Result<Vec<u8>, Refusal> {
    let body = str::from_utf8(body).map_err(|_| too_large())?.trim_start_matches('\u{feff}');
    let mut tables = match tool {
        Some(tool) => aihummer_tools::bulk_of(tool, body),
        None => {
            let Message { params } = serde_json::from_str(body).map_err(|_| too_large())?;
            aihummer_tools::bulk_of(params.name, params.arguments.get())
        }
    };
    if body.len() - tables.iter().map(|table| table.len()).sum::<usize>() > MAX_PARSED_BYTES {
        return Err(too_large());
    }
    if count_values(body) > MAX_VALUES {
        return Err(Refusal::new(TOO_LARGE, format!("A request can have at most {MAX_VALUES} JSON values.")));
    }
    tables.sort_by_key(|table| table.as_ptr());
    let (mut quoted, mut copied) = (Vec::with_capacity(body.len() * 3 / 2), 0);
    for table in tables {
        let start = table.as_ptr().addr() - body.as_ptr().addr();
        quoted.extend_from_slice(&body.as_bytes()[copied..start]);
        serde_json::to_writer(&mut quoted, table).map_err(|_| too_large())?;
        copied = start + table.len();
    }
    quoted.extend_from_slice(&body.as_bytes()[copied..]);
    Ok(quoted)
}

/// Roughly, and without building any.
fn count_values(json: &str) -> usize {
    let (mut count, mut in_string, mut escaped) = (1, false, false);
    for byte in json.bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}
