//! Speech and pictures, from OpenAI-compatible services.

mod audio;
mod images;
mod painter;
mod service;
mod speech;

use std::sync::Arc;

use aihummer_runtime::{Tool, typed};

pub(crate) fn tools() -> [Arc<dyn Tool>; 3] {
    [typed(speech::Speech), typed(images::Generate), typed(images::Edit)]
}
