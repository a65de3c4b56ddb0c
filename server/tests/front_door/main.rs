//! Tests of the real binary, through HTTP and the command line.
//!
//! Each starts a gateway of its own: on SQLite, or on a new database of the PostgreSQL server that
//! `TEST_POSTGRES_URL` names. `make test` runs them both ways.

#![expect(clippy::unwrap_used, clippy::disallowed_methods, reason = "tests talk to servers of their own")]

mod admin_guard;
mod approvals;
mod browser;
mod docs_search;
mod doors;
mod filesystem;
mod harness;
mod library;
mod mcp;
mod notices;
mod records;
mod reference;
mod repeats;
mod results;
mod settings;
mod skills;
mod storage;
mod users;
mod web;
