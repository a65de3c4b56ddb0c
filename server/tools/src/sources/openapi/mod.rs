//! OpenAPI documents as sources.
