//! A self-hosted tool runtime for AI agents.
pub mod admin;
