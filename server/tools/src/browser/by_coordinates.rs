//! `computer`: the same page as screenshots, driven by mouse and keyboard.

use aihummer_runtime::ToolError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Dialect,
    page::{CENTRE, Point, VIEWPORT},
    report::View,
    step::{Aim, Approved, Direction, Gesture, Step, needed},
};

const MAX_KEYSTROKES: usize = 2000;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Arguments {
    /// What to do. The other arguments say which actions they go with.
    action: Action,
    /// For clicks, move and drag, and optional for scroll: pixels from the screenshot's left edge.
    x: Option<f64>,
    /// Pixels from its top edge.
    y: Option<f64>,
    /// For drag: where to let go.
    to_x: Option<f64>,
    /// For drag: where to let go.
    to_y: Option<f64>,
    /// For type: up to 2000 characters, typed into whatever has the focus.
    text: Option<String>,
    /// For press: a key or a combination, such as Enter, Tab, ArrowDown or Control+a.
    key: Option<String>,
    /// For scroll: down by default.
    direction: Option<Direction>,
    /// For scroll: how far; most of a screen by default.
    pixels: Option<u32>,
    /// For wait: how long, up to 30.
    seconds: Option<f64>,
    #[serde(skip)]
    approved: Approved,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum Action {
    Screenshot,
    Click,
    DoubleClick,
    RightClick,
    Move,
    Drag,
    Type,
    Press,
    Scroll,
    Wait,
}

impl Dialect for Arguments {
    const NAME: &str = "computer";
    const TITLE: &str = "Mouse and keyboard";
    const DESCRIPTION: &str = "Use the mouse and keyboard on the page that the browser tool has open, for what \
        its snapshot cannot reach, such as a canvas or a map. Every action returns a screenshot of 1280 by \
        800 pixels, and coordinates are its pixels. Clicking, dragging, typing and pressing keys may wait for \
        a person's approval: leave the page as it is meanwhile.";
    const DESCRIPTION_RU: &str = "Делает снимки экрана и управляет мышью и клавиатурой по координатам на \
        странице, открытой инструментом browser. Щелчки, перетаскивание, ввод текста и нажатия клавиш \
        считаются записью.";

    fn step(&self) -> Result<Step, ToolError> {
        let action = self.action;
        let at = || on_screen(needed(&self.x, "x", action)?, needed(&self.y, "y", action)?).map(Aim::Point);
        Ok(match action {
            Action::Screenshot => Step::Look,
            Action::Click => Step::Input(at()?, Gesture::Click),
            Action::DoubleClick => Step::Input(at()?, Gesture::DoubleClick),
            Action::RightClick => Step::Input(at()?, Gesture::RightClick),
            Action::Move => Step::Hover(at()?),
            Action::Drag => {
                let end =
                    on_screen(needed(&self.to_x, "to_x", action)?, needed(&self.to_y, "to_y", action)?)?;
                Step::Input(at()?, Gesture::DragTo(end))
            }
            Action::Type => match needed(&self.text, "text", action)? {
                text if text.chars().count() > MAX_KEYSTROKES => {
                    return Err(ToolError::invalid(format!(
                        "text can have at most {MAX_KEYSTROKES} characters. The browser tool's type takes more."
                    )));
                }
                text => Step::Input(Aim::Focus, Gesture::Type(text)),
            },
            Action::Press => {
                Step::Input(Aim::Focus, Gesture::Press(needed(&self.key, "key", action)?.parse()?))
            }
            Action::Scroll => {
                let aim = if self.x.or(self.y).is_some() { at()? } else { Aim::Point(CENTRE) };
                Step::scroll(aim, self.direction, self.pixels)
            }
            Action::Wait => Step::wait(None, self.seconds)?,
        })
    }

    fn view(&self) -> View {
        View::Picture
    }

    fn approved(&self) -> &Approved {
        &self.approved
    }
}

fn on_screen(x: f64, y: f64) -> Result<Point, ToolError> {
    let point = Point { x, y };
    match (0.0..VIEWPORT.x).contains(&x) && (0.0..VIEWPORT.y).contains(&y) {
        true => Ok(point),
        false => Err(ToolError::invalid(format!(
            "{point} is outside the screenshot, which is {} by {} pixels.",
            VIEWPORT.x, VIEWPORT.y
        ))),
    }
}
