//! The languages, and how each is started.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Language {
    #[serde(alias = "python3", alias = "py", alias = "Python")]
    Python,
    #[serde(alias = "bash", alias = "sh")]
    Shell,
    #[serde(alias = "js", alias = "node", alias = "JavaScript")]
    Javascript,
}

pub(super) struct Interpreter {
    pub title: &'static str,
    pub program: &'static str,
    /// Outside the working folder, so that it is not among the produced files.
    pub script: &'static str,
    pub prints_version: &'static str,
}

impl Language {
    pub const ALL: [Self; 3] = [Self::Python, Self::Shell, Self::Javascript];

    pub fn interpreter(self) -> Interpreter {
        let (title, program, script, prints_version) = match self {
            Self::Python => {
                ("Python", "python3", "/tmp/main.py", "import sys; print(sys.version.split()[0])")
            }
            Self::Shell => ("shell", "bash", "/tmp/main.sh", "echo \"(bash ${BASH_VERSION%%(*})\""),
            Self::Javascript => {
                ("JavaScript", "node", "/tmp/main.js", "console.log(`(Node.js ${process.version})`)")
            }
        };
        Interpreter { title, program, script, prints_version }
    }

    /// Bash alone would take a byte order mark and carriage returns for parts of words.
    pub fn source(self, code: &str) -> String {
        let code = code.trim_start_matches('\u{feff}');
        if self == Self::Shell { code.replace("\r\n", "\n") } else { code.into() }
    }
}
