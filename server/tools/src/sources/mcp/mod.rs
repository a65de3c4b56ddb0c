//! MCP servers as sources.
