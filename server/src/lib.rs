//! A self-hosted tool runtime for AI agents.
