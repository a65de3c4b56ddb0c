//! The store, settings, catalog, call path, approvals, agents and skills.
//!
//! It knows no Leptos, no axum and no tool but `call_result` and `tool_call`: tools, kinds of source and
//! notifiers come in through [`Boot`].

mod agents;
mod approvals;
mod call;
mod catalog;
mod change;
mod files;
mod follower;
mod gates;
mod housekeeping;
mod ids;
pub mod network;
mod notifier;
mod patterns;
mod records;
mod runtime;
mod settings;
mod skills;
mod snapshot;
mod sources;
pub mod store;
mod text;
mod throttle;
mod tool;
mod users;
mod vault;

pub use agents::Caller;
pub use call::{CALL_RESULT, CallError, CallOptions, Outcome, codes, with_call_result};
pub use change::{Actor, Change};
pub use files::{FileAccess, FileRef, StoredFile};
pub use follower::Event;
pub use ids::{digest, new_id, now};
pub use notifier::{Notice, Notifier};
pub use records::Secrets;
pub use runtime::{Boot, OpenError, Runtime, Serving};
pub use settings::{Kind, Setting, Settings, declared_settings, spell_duration};
pub use skills::{ShippedSkill, Skill};
pub use snapshot::Snapshot;
pub use sources::{
    Auth, CALL_TIME_LIMIT, Credentials, Definition, Discovery, KeyPlace, LiveSource, MAX_DOCUMENT_BYTES,
    MAX_OPERATIONS, NewSource, Operation, RELAYED_WITHHELD, Reporter, SourceConfig, ToolSource, is_relayed,
    may_hold_a_secret, read_command,
};
pub use text::{did_you_mean, json_depth, json_text, not_found, read_prose};
pub use tool::*;
pub use users::{Login, User};
