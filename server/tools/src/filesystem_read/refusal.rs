//! Why a path gave nothing. The messages name only what the caller wrote.

use std::io;

use aihummer_runtime::ToolError;

use super::FS_ROOT;

#[derive(Debug)]
pub(super) enum Refusal {
    Outside,
    Hidden,
    NotAFile,
    TooDeep,
    Binary,
    NotUnicode { at: u64 },
    PastTheEnd { count: u64, of: &'static str },
    NoRoot(io::ErrorKind),
    Io(io::Error),
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<rustix::io::Errno> for Refusal {
    fn from(error: rustix::io::Errno) -> Self {
        Self::Io(error.into())
    }
}

impl Refusal {
    pub fn about(self, path: &str) -> ToolError {
        let failed = |code, cause: &str| ToolError::failed(code, format!("{path:?} {cause}."));
        let forbidden = |code, cause: &str| ToolError::forbidden(code, format!("{path:?} {cause}."));
        match self {
            Self::Outside => forbidden(
                "outside_root",
                "leads outside the root folder. Give a path relative to it; \".\" lists it",
            ),
            Self::Hidden => forbidden("protected_path", "is in a protected place, which no agent may read"),
            Self::NotAFile => {
                forbidden("not_a_file", "is a pipe, a socket or a device. Only files and folders are read")
            }
            Self::TooDeep => failed("unreadable", "passes through too many links or folders"),
            Self::Binary => failed("not_text", "is a binary file. Only text is read"),
            Self::NotUnicode { at } => failed(
                "not_text",
                &format!("is not UTF-8 text at byte {at}: it is binary, or in another encoding"),
            ),
            Self::PastTheEnd { count, of } => {
                ToolError::invalid(format!("The offset is past the end: {path:?} has {count} {of}."))
            }
            Self::NoRoot(kind) => ToolError::failed(
                "root_unavailable",
                format!("The root folder cannot be opened ({kind}). An admin can correct {}.", FS_ROOT.key),
            ),
            Self::Io(error) => match error.kind() {
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => {
                    failed("not_found", "does not exist. List its folder to see what is there")
                }
                _ => failed("unreadable", &format!("cannot be read: {error}")),
            },
        }
    }
}
