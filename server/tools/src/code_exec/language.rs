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

/// Node.js resolves `./name` against the script's folder, so the script's module is told that it is in the working one.
const FROM_WORKING_FOLDER: &str = "{
    const Module = require('module'), compile = Module.prototype._compile;
    Module.prototype._compile = function (...all) {
        Module.prototype._compile = compile;
        this.filename = process.cwd() + '/main.js';
        return compile.apply(this, all);
    };
    Module.runMain();
}";

pub(super) struct Interpreter {
    pub title: &'static str,
    pub program: &'static str,
    /// Outside the working folder, so that it is not among the produced files.
    pub script: &'static str,
    /// Code for the program's `-e` that runs the script, or nothing.
    pub loader: &'static str,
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
        let loader = if self == Self::Javascript { FROM_WORKING_FOLDER } else { "" };
        Interpreter { title, program, script, loader, prints_version }
    }

    /// Bash alone would take a byte order mark and carriage returns for parts of words.
    pub fn source(self, code: &str) -> String {
        let code = code.trim_start_matches('\u{feff}');
        if self == Self::Shell { code.replace("\r\n", "\n") } else { code.into() }
    }
}
