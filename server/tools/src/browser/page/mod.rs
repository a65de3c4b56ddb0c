//! Reading and driving one tab.

mod element;
mod frame;
mod input;
mod keys;
mod outline;
mod references;
mod snapshot;
mod state;
mod tab;

use std::fmt;

pub(super) use chromiumoxide::cdp::browser_protocol::input::MouseButton as Button;
use serde::{Deserialize, Serialize};

pub(super) use self::{element::Element, keys::Chord, references::References, snapshot::Snapshot, tab::Tab};

pub(super) const VIEWPORT: Point = Point { x: 1280.0, y: 800.0 };
pub(super) const CENTRE: Point = Point { x: VIEWPORT.x / 2.0, y: VIEWPORT.y / 2.0 };

/// In CSS pixels, which are also a screenshot's.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Point {
    pub x: f64,
    pub y: f64,
}

impl fmt::Display for Point {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "({}, {})", self.x, self.y)
    }
}
