//! `browser`: a page as an accessibility snapshot, driven by references to its elements.

use aihummer_runtime::ToolError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Dialect,
    report::View,
    step::{Aim, Approved, Direction, Gesture, Step, needed},
};
use crate::web;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Arguments {
    /// What to do. The other arguments say which actions they go with.
    action: Action,
    /// For navigate and new_tab: an http or https URL.
    url: Option<String>,
    /// For click, hover, type and select: the element's reference in the latest snapshot, such as kq12.
    /// Optional for press (else the focused element) and scroll (else the page).
    #[serde(rename = "ref")]
    reference: Option<String>,
    /// For type: what to put in place of the field's content. For select: the option's label or value.
    /// For wait: the text to wait for. For accept_dialog: the answer to a prompt.
    text: Option<String>,
    /// For type: press Enter afterwards.
    submit: Option<bool>,
    /// For select, in a list that takes several options: their labels or values.
    options: Option<Vec<String>>,
    /// For press: a key or a combination, such as Enter, Tab, ArrowDown or Control+a.
    key: Option<String>,
    /// For scroll: down by default.
    direction: Option<Direction>,
    /// For scroll: how far; most of a screen by default.
    pixels: Option<u32>,
    /// For wait: how long at most, up to 30.
    seconds: Option<f64>,
    /// For switch_tab and close_tab: the tab's number, from tabs.
    tab: Option<u64>,
    /// For snapshot: where to continue in a long one, from an earlier result's next_offset.
    offset: Option<u64>,
    /// The most characters of snapshot to return. With 0, none is taken.
    max_chars: Option<u64>,
    #[serde(skip)]
    approved: Approved,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum Action {
    Navigate,
    Snapshot,
    Click,
    Type,
    Select,
    Press,
    Hover,
    Scroll,
    Wait,
    Back,
    Screenshot,
    Tabs,
    NewTab,
    SwitchTab,
    CloseTab,
    AcceptDialog,
    DismissDialog,
}

impl Dialect for Arguments {
    const NAME: &str = "browser";
    const TITLE: &str = "Browser";
    const DESCRIPTION: &str = "Use a real browser, for pages that need JavaScript, a login or a form. Start with \
        navigate. The result's text is a snapshot of the page, in which elements carry references such as \
        [kq12]; pass one as ref to click, type or select. Your tabs and cookies last between calls. Clicking, \
        typing, selecting, pressing keys and accepting dialogs may wait for a person's approval: leave the \
        page as it is meanwhile. To only read a page, web_fetch is quicker.";
    const DESCRIPTION_RU: &str = "Управляет настоящим браузером: открывает страницы, читает их как дерево \
        доступности, нажимает на элементы и заполняет формы. Щелчки, ввод текста, выбор из списка, нажатия \
        клавиш и подтверждение диалогов считаются записью.";

    fn step(&self) -> Result<Step, ToolError> {
        let action = self.action;
        let element = || needed(&self.reference, "ref", action).map(Aim::Reference);
        let text = || needed(&self.text, "text", action);
        if self.offset.is_some_and(|offset| offset > 0) && !matches!(action, Action::Snapshot) {
            return Err(ToolError::invalid("offset goes with the action snapshot only."));
        }
        Ok(match action {
            Action::Navigate | Action::NewTab => Step::Navigate {
                url: web::read_url(&needed(&self.url, "url", action)?)?,
                in_new_tab: matches!(action, Action::NewTab),
            },
            Action::Snapshot | Action::Screenshot => Step::Look,
            Action::Click => Step::Input(element()?, Gesture::Click),
            Action::Type => {
                Step::Input(element()?, Gesture::Fill { text: text()?, submit: self.submit == Some(true) })
            }
            Action::Select => {
                let several = self.options.clone().filter(|options| !options.is_empty());
                let options = several.map_or_else(|| text().map(|one| vec![one]), Ok)?;
                Step::Input(element()?, Gesture::Select(options))
            }
            Action::Press => {
                let chord = needed(&self.key, "key", action)?.parse()?;
                Step::Input(element().unwrap_or(Aim::Focus), Gesture::Press(chord))
            }
            Action::Hover => Step::Hover(element()?),
            Action::Scroll => Step::scroll(
                element().unwrap_or(Aim::Point(super::page::CENTRE)),
                self.direction,
                self.pixels,
            ),
            Action::Wait => Step::wait(self.text.clone(), self.seconds)?,
            Action::Back => Step::Back,
            Action::Tabs => Step::ListTabs,
            Action::SwitchTab => Step::SwitchTab(needed(&self.tab, "tab", action)?),
            Action::CloseTab => Step::CloseTab(self.tab),
            Action::AcceptDialog => Step::AcceptDialog(self.text.clone()),
            Action::DismissDialog => Step::DismissDialog,
        })
    }

    /// A form is filled in field by field, and the whole page after each would crowd out everything else.
    fn view(&self) -> View {
        match self.action {
            Action::Screenshot => View::Picture,
            Action::Type if self.submit != Some(true) => View::Title,
            Action::Select | Action::Scroll | Action::Tabs | Action::CloseTab => View::Title,
            _ if self.max_chars == Some(0) => View::Title,
            _ => View::Snapshot { offset: self.offset, max_chars: self.max_chars },
        }
    }

    fn approved(&self) -> &Approved {
        &self.approved
    }
}
