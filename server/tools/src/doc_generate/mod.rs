//! Spreadsheets.

use std::sync::Arc;

use aihummer_runtime::Tool;

pub(crate) fn tools() -> Vec<Arc<dyn Tool>> {
    Vec::new()
}
