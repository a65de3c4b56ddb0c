//! The types that the pages and the runtime share. No I/O, so it builds for wasm.
//!
//! Times are milliseconds since the Unix epoch. Integers have a fixed width, as `usize` is 32 bits in wasm.

mod activity;
mod agent;
mod approval;
mod device;
mod error;
mod library;
mod setting;
mod skill;
mod source;
mod tool;
mod user;

pub use activity::*;
pub use agent::*;
pub use approval::*;
pub use device::*;
pub use error::*;
pub use library::*;
pub use setting::*;
pub use skill::*;
pub use source::*;
pub use tool::*;
pub use user::*;
