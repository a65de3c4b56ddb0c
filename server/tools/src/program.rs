//! Finding a program that an admin has installed.

use std::{ffi::OsStr, path::PathBuf};

/// By its full path, or by its name among the folders of `path`. Nothing depends on the working folder.
pub(crate) fn find_program(name: &str, path: impl AsRef<OsStr>) -> Option<PathBuf> {
    let name = Some(name).filter(|name| name.starts_with('/') || !name.contains('/'))?;
    which::which_in_global(name, Some(path)).ok()?.find(|program| program.is_absolute())
}
