//! A finished run as the tool's result.

use aihummer_runtime::CallContext;
use serde_json::{Value, json};

use super::{
    produced::File,
    sandbox::{Finished, MAX_OUTPUT_BYTES, Stop},
    settings::Limits,
    usage::MAX_ENTRIES,
};
use crate::web;

const MAX_NAMED_IN_NOTE: usize = 5;

pub(super) async fn report(finished: Finished, limits: &Limits, context: &CallContext) -> Value {
    let Finished { stdout, stderr, exit_code, stopped, mut produced } = finished;
    let mut notes = vec![stopped.map(|stop| why_stopped(stop, limits))];

    // Each stream gets half of the room, and what the other leaves of its half.
    let texts = [&stdout, &stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    let lengths = texts.each_ref().map(|text| text.chars().count());
    let room = |other: usize| context.max_chars() - other.min(context.max_chars() / 2);
    let mut shown = |name: &str, text: String, room: usize, bytes: Vec<u8>| {
        let Some(ends) = ends_of(&text, room) else { return text };
        notes.push(Some(format!("The middle of {name} is cut out. The file {name}.txt has it.")));
        produced.files.push(File { name: format!("{name}.txt"), bytes });
        ends
    };
    let [out, err] = texts;
    let stdout = shown("stdout", out, room(lengths[1]), stdout);
    let stderr = shown("stderr", err, room(lengths[0]), stderr);

    let mut files = Vec::new();
    for File { name, bytes } in produced.files {
        let media_type = mime_guess::from_path(&name).first_or_octet_stream();
        // The code has run, so a file that cannot be kept must not turn the call into a failure.
        match context.store_file(&name, media_type.essence_str(), bytes).await {
            Ok(file) => files.push(file),
            Err(error) => produced.left.push((name, error.to_string())),
        }
    }
    notes.push(not_returned(&produced.left));
    web::without_nulls(json!({
        "stdout": stdout,
        "stderr": stderr,
        "exit_code": exit_code,
        "files": files,
        "stopped": stopped,
        "note": web::join_notes(notes),
    }))
}

fn why_stopped(stop: Stop, limits: &Limits) -> String {
    let why = match stop {
        Stop::Time => format!("after {} s, the time limit. Do less in one call", limits.time.as_secs()),
        Stop::Memory => {
            format!("for using over {} MB of memory. Work in smaller parts", limits.memory_bytes >> 20)
        }
        Stop::Disk => format!("for making over {MAX_ENTRIES} files and folders"),
        Stop::Output => {
            format!("for printing over {} MB. Print less, or write a file", MAX_OUTPUT_BYTES >> 20)
        }
    };
    format!("The code was stopped {why}. The files that it wrote are discarded.")
}

fn not_returned(left: &[(String, String)]) -> Option<String> {
    let named =
        left.iter().take(MAX_NAMED_IN_NOTE).map(|(name, why)| format!("{} ({why})", web::excerpt(name, 80)));
    let more = left.len().checked_sub(MAX_NAMED_IN_NOTE + 1).map(|extra| format!("and {} more", extra + 1));
    let list: Vec<String> = named.chain(more).collect();
    (!list.is_empty()).then(|| format!("Not returned: {}.", list.join(", ")))
}

/// The start and the end, where results and errors are, of a text that is longer than `room` characters.
fn ends_of(text: &str, room: usize) -> Option<String> {
    const GAP: &str = "\n[…]\n";
    text.chars().nth(room)?;
    let half = (room - GAP.len()) / 2;
    let (start, end) = (text.char_indices().nth(half)?.0, text.char_indices().nth_back(half)?.0);
    Some([&text[..start], GAP, &text[end..]].concat())
}
