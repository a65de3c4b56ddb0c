//! One thing to do in the browser, whichever tool asked for it.

use std::{fmt, sync::OnceLock, time::Duration};

use aihummer_runtime::ToolError;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::page::{Chord, Point, VIEWPORT};

const MAX_WAIT_SECONDS: f64 = 30.0;

pub(super) enum Step {
    Navigate { url: Url, in_new_tab: bool },
    Back,
    Look,
    Hover(Aim),
    Scroll(Aim, Point),
    Wait { text: Option<String>, limit: Duration },
    ListTabs,
    SwitchTab(u64),
    CloseTab(Option<u64>),
    AcceptDialog(Option<String>),
    DismissDialog,
    Input(Aim, Gesture),
}

pub(super) enum Aim {
    Reference(String),
    Point(Point),
    Focus,
}

pub(super) enum Gesture {
    Click,
    DoubleClick,
    RightClick,
    DragTo(Point),
    /// Replaces a field's content, and then perhaps presses Enter.
    Fill {
        text: String,
        submit: bool,
    },
    /// One key after another.
    Type(String),
    Select(Vec<String>),
    Press(Chord),
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Direction {
    Down,
    Up,
    Left,
    Right,
}

/// What the approval of a call was bound to. The runtime compares it just before the run, but another call
/// of the same agent could slip in between, so the run compares it once more while it holds the desk.
#[derive(Default)]
pub(super) struct Approved(OnceLock<String>);

impl Approved {
    pub fn remember(&self, target: &str) {
        self.0.get_or_init(|| target.into());
    }

    pub fn target(&self) -> Option<&str> {
        self.0.get().map(String::as_str)
    }
}

impl Step {
    pub fn writes(&self) -> bool {
        matches!(self, Self::Input(..) | Self::AcceptDialog(_))
    }

    pub fn opens_page(&self) -> bool {
        matches!(self, Self::Navigate { .. })
    }

    pub fn scroll(aim: Aim, direction: Option<Direction>, pixels: Option<u32>) -> Self {
        let far = pixels.map_or(VIEWPORT.y * 0.8, f64::from);
        let (x, y) = match direction.unwrap_or(Direction::Down) {
            Direction::Down => (0.0, far),
            Direction::Up => (0.0, -far),
            Direction::Left => (-far, 0.0),
            Direction::Right => (far, 0.0),
        };
        Self::Scroll(aim, Point { x, y })
    }

    pub fn wait(text: Option<String>, seconds: Option<f64>) -> Result<Self, ToolError> {
        match seconds.unwrap_or(if text.is_some() { 10.0 } else { 1.0 }) {
            seconds @ 0.0..=MAX_WAIT_SECONDS => {
                Ok(Self::Wait { text, limit: Duration::from_secs_f64(seconds) })
            }
            _ => Err(ToolError::invalid(format!("seconds must be from 0 to {MAX_WAIT_SECONDS}."))),
        }
    }
}

/// An argument that this action cannot do without.
pub(super) fn needed<T: Clone>(
    value: &Option<T>,
    name: &str,
    action: impl fmt::Display,
) -> Result<T, ToolError> {
    value.clone().ok_or_else(|| ToolError::invalid(format!("The action {action} needs the argument {name}.")))
}

impl Gesture {
    pub fn uses_mouse(&self) -> bool {
        matches!(self, Self::Click | Self::DoubleClick | Self::RightClick | Self::DragTo(_))
    }
}
