//! mcp_sources
