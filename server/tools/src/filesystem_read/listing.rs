//! One page of a folder's entries.

use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
};

use aihummer_runtime::Page;
use rustix::fs::{AtFlags, Dir, FileType, Mode, openat, statat};
use serde_json::{Value, json};

use super::{
    Part, Refusal,
    hidden::Hidden,
    walk::{Folder, READ},
};

/// A larger folder comes in the file system's own order, since sorting it would mean holding it all.
const MAX_SORTED: usize = 50_000;
/// What an entry takes up in a result besides its name.
const ENTRY_CHARS: usize = 50;

pub(super) fn page(folder: &Folder, hidden: &Hidden, part: Part) -> Result<Value, Refusal> {
    let mut names = Dir::new(openat(&folder.handle, ".", READ, Mode::empty())?)?
        .map(|entry| entry.map(|entry| OsStr::from_bytes(entry.file_name().to_bytes()).to_owned()))
        .filter(|name| {
            !name
                .as_ref()
                .is_ok_and(|name| name == "." || name == ".." || hidden.hides_name(folder.identity, name))
        });
    let mut first: Vec<OsString> = names.by_ref().take(MAX_SORTED + 1).collect::<Result<_, _>>()?;
    if first.len() <= MAX_SORTED {
        first.sort_unstable();
    }

    let (mut entries, mut chars, mut count) = (Vec::new(), 0, 0);
    for name in first.into_iter().map(Ok).chain(names) {
        let name = name?;
        count += 1;
        if count <= part.offset {
            continue;
        }
        let Some(entry) = describe(folder, &name, hidden) else { continue };
        chars += name.len() + ENTRY_CHARS;
        if chars > part.max_chars && !entries.is_empty() {
            let Page { next_offset, note, .. } = Page::new(String::new(), Some(count - 1));
            return Ok(json!({ "entries": entries, "next_offset": next_offset, "note": note }));
        }
        entries.push(entry);
    }
    match part.offset > count {
        true => Err(Refusal::PastTheEnd { count, of: "entries" }),
        false => Ok(json!({ "entries": entries })),
    }
}

/// A link is not followed, so a listing says nothing of its target.
fn describe(folder: &Folder, name: &OsStr, hidden: &Hidden) -> Option<Value> {
    let stat = match statat(&folder.handle, name, AtFlags::SYMLINK_NOFOLLOW) {
        Ok(stat) if hidden.hides(&stat) || hidden.is_data_folder(&stat) => return None,
        Ok(stat) => stat,
        Err(rustix::io::Errno::NOENT) => return None,
        // One dead mount should not cost the whole listing.
        Err(_) => return Some(json!({ "name": name.to_string_lossy(), "type": "other" })),
    };
    let name = name.to_string_lossy();
    Some(match FileType::from_raw_mode(stat.st_mode) {
        FileType::RegularFile => json!({ "name": name, "type": "file", "size": stat.st_size }),
        FileType::Directory => json!({ "name": name, "type": "folder" }),
        FileType::Symlink => json!({ "name": name, "type": "link" }),
        _ => json!({ "name": name, "type": "other" }),
    })
}
