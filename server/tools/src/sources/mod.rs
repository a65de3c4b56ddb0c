//! The kinds of source that tools are imported from.

mod mcp;
mod openapi;
