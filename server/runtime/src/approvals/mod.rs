//! What approvers see and decide.

mod allowances;
mod decide;
mod inbox;
mod notices;

pub(crate) use allowances::{StoredAllowance, load_allowances};
