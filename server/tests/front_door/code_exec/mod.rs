//! code_exec
