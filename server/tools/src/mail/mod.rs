//! Sending and reading mail.

use std::sync::Arc;

use aihummer_runtime::Tool;

pub(crate) fn tools() -> Vec<Arc<dyn Tool>> {
    Vec::new()
}

pub(crate) fn notifiers() -> Vec<Arc<dyn aihummer_runtime::Notifier>> {
    Vec::new()
}
