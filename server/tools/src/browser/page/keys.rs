//! Keys and their combinations, as models write them.

use std::{fmt, str::FromStr};

use aihummer_runtime::ToolError;
use chromiumoxide::keys::{KeyDefinition, USKEYBOARD_LAYOUT, get_key_definition};

use crate::web;

const ALT: i64 = 1;
const CONTROL: i64 = 2;
const META: i64 = 4;
const SHIFT: i64 = 8;
const MODIFIERS: [(&str, i64); 4] = [("Control", CONTROL), ("Alt", ALT), ("Meta", META), ("Shift", SHIFT)];

const OTHER_NAMES: [(&str, &str); 15] = [
    ("ctrl", "Control"),
    ("cmd", "Meta"),
    ("command", "Meta"),
    ("super", "Meta"),
    ("option", "Alt"),
    ("return", "Enter"),
    ("esc", "Escape"),
    ("del", "Delete"),
    ("space", " "),
    ("up", "ArrowUp"),
    ("down", "ArrowDown"),
    ("left", "ArrowLeft"),
    ("right", "ArrowRight"),
    ("page_up", "PageUp"),
    ("page_down", "PageDown"),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Chord {
    pub(super) modifiers: i64,
    pub(super) key: String,
}

impl Chord {
    pub(super) fn of_character(character: char) -> Self {
        let key = match character {
            '\n' | '\r' => "Enter".into(),
            '\t' => "Tab".into(),
            _ => character.into(),
        };
        Self { modifiers: 0, key }
    }

    /// A character that is not on a US keyboard has none, and is still typed.
    pub(super) fn definition(&self) -> Option<&'static KeyDefinition> {
        // The table lists the number pad's keys before the usual ones.
        let mut matching = USKEYBOARD_LAYOUT.iter().filter(|known| known.key == self.key);
        matching.find(|known| !known.code.starts_with("Numpad")).or_else(|| get_key_definition(&self.key))
    }

    /// What it types.
    pub(super) fn text(&self) -> Option<String> {
        match self.key.as_str() {
            _ if self.modifiers & !SHIFT != 0 => None,
            "Enter" => Some("\r".into()),
            key if key.chars().count() > 1 => None,
            key if self.modifiers == SHIFT => Some(key.to_uppercase()),
            key => Some(key.into()),
        }
    }
}

impl FromStr for Chord {
    type Err = ToolError;

    fn from_str(typed: &str) -> Result<Self, ToolError> {
        let unknown = || {
            let typed = web::excerpt(typed, 40);
            ToolError::invalid(format!(
                "{typed:?} is not a key. Examples: Enter, Tab, Escape, ArrowDown, Control+a."
            ))
        };
        let (held, key) = match typed.strip_suffix('+') {
            Some(held) if held.is_empty() || held.ends_with('+') => (held, "+"),
            _ => typed.rsplit_once('+').unwrap_or(("", typed)),
        };
        let mut chord = Self { modifiers: 0, key: proper_name(key).ok_or_else(unknown)? };
        for name in held.split_terminator('+').map(proper_name) {
            chord.modifiers |=
                MODIFIERS.iter().find(|(known, _)| name.as_deref() == Some(known)).ok_or_else(unknown)?.1;
        }
        let pastes = chord.modifiers & (CONTROL | META) != 0 && chord.key.eq_ignore_ascii_case("v")
            || chord.modifiers & SHIFT != 0 && chord.key == "Insert";
        match pastes {
            true => {
                Err(ToolError::invalid("Pasting is off, since all agents share one clipboard. Use type."))
            }
            false => Ok(chord),
        }
    }
}

impl fmt::Display for Chord {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        for (name, _) in MODIFIERS.iter().filter(|(_, bit)| self.modifiers & bit != 0) {
            write!(formatter, "{name}+")?;
        }
        formatter.write_str(if self.key == " " { "Space" } else { &self.key })
    }
}

fn proper_name(typed: &str) -> Option<String> {
    let typed = if typed == " " { typed } else { typed.trim() };
    if typed.chars().count() == 1 {
        return Some(typed.into());
    }
    let usual = USKEYBOARD_LAYOUT.iter().map(|known| (known.key, known.key));
    let mut names = OTHER_NAMES.into_iter().chain(usual);
    names.find(|(name, _)| name.eq_ignore_ascii_case(typed)).map(|(_, proper)| proper.into())
}

#[cfg(test)]
mod tests {
    use super::Chord;

    #[test]
    fn keys_are_read_as_people_write_them() {
        let read = |typed: &str| typed.parse::<Chord>().map(|chord| chord.to_string());
        for (typed, proper) in [
            ("enter", "Enter"),
            ("Return", "Enter"),
            ("shift + ctrl + Left", "Control+Shift+ArrowLeft"),
            ("space", "Space"),
            ("+", "+"),
            ("Control++", "Control++"),
            ("я", "я"),
        ] {
            assert_eq!(read(typed).as_deref(), Ok(proper));
        }
        for refused in ["", "hello", "a+b", "Control+", "ctrl+V", "cmd+shift+v", "Shift+Insert"] {
            assert!(read(refused).is_err(), "{refused}");
        }
    }
}
