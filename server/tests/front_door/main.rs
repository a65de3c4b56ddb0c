//! Tests of the real binary, through HTTP and the command line.
//!
//! Each starts a gateway of its own: on SQLite, or on a new database of the PostgreSQL server that
//! `TEST_POSTGRES_URL` names. `make test` runs them both ways.

#![expect(clippy::unwrap_used, clippy::disallowed_methods, reason = "tests talk to servers of their own")]

mod admin_guard;
mod approvals;
mod bitrix24;
mod browser;
mod code_exec;
mod db_query;
mod docs_search;
mod documents;
mod doors;
mod faults;
mod files;
mod filesystem;
mod harness;
mod library;
mod limits;
mod mail;
mod mcp;
mod mcp_sources;
mod media;
mod notices;
mod onec;
mod openapi;
mod operations;
mod pairing;
mod records;
mod reference;
mod repeats;
mod results;
mod settings;
mod skills;
mod sources;
mod storage;
mod users;
mod web;
