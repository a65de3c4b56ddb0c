//! What a setting is, and how a typed value is read.

use std::{path::Path, time::Duration};

use aihummer_model::Control;

/// Whole days stay days, which humantime would turn into years and months with odd hours left over.
pub fn spell_duration(span: Duration) -> String {
    const DAY: u64 = 24 * 3600;
    match span.as_secs() {
        seconds if seconds > 0 && seconds % DAY == 0 => format!("{}d", seconds / DAY),
        _ => humantime::format_duration(span).to_string(),
    }
}

/// The one declaration of a setting. The page, the CLI, validation and the reference all come from it.
#[derive(Debug)]
pub struct Setting {
    pub key: &'static str,
    pub title: &'static str,
    pub group: &'static str,
    pub help: &'static str,
    /// For the Russian reference.
    pub help_ru: &'static str,
    pub kind: Kind,
    pub default: &'static str,
    /// It grants access to a host or to data, so the environment has no effect on it.
    pub stored_only: bool,
    /// Encrypted, never shown, and masked wherever it turns up.
    pub secret: bool,
}

#[derive(Debug)]
pub enum Kind {
    Switch,
    Number {
        min: i64,
        max: i64,
    },
    Duration {
        min: Duration,
        max: Duration,
    },
    Choice(&'static [&'static str]),
    /// With one of these schemes.
    Url(&'static [&'static str]),
    /// An absolute path.
    Path,
    Text,
    /// Gives the value as it is to be kept, or says what was expected.
    Custom(fn(&str) -> Result<String, String>),
}

impl Setting {
    /// The value as a record may hold it.
    pub(crate) fn shown<'a>(&self, value: &'a str) -> &'a str {
        if self.secret && !value.is_empty() { crate::records::MASK } else { value }
    }

    /// Gives the value in its one spelling, or says what was expected.
    pub(crate) fn read(&self, typed: &str) -> Result<String, String> {
        let typed = typed.trim();
        let value = if typed.chars().any(char::is_control) {
            Err("one line of text".into())
        } else if typed.is_empty() && self.default.is_empty() {
            Ok(String::new())
        } else {
            self.kind.read(typed)
        };
        value.map_err(|expected| match self.secret {
            true => format!("{} expects {expected}.", self.key),
            false => format!("{} expects {expected}, not {typed:?}.", self.key),
        })
    }
}

impl Kind {
    fn read(&self, typed: &str) -> Result<String, String> {
        match *self {
            Self::Switch => match typed.to_lowercase().as_str() {
                "1" | "true" | "on" | "yes" => Ok("1".into()),
                "0" | "false" | "off" | "no" => Ok("0".into()),
                _ => Err("1 or 0 (or true, false, on, off)".into()),
            },
            Self::Number { min, max } => (typed.replace(['_', ' '], "").parse::<i64>().ok())
                .filter(|number| (min..=max).contains(number))
                .map(|number| number.to_string())
                .ok_or_else(|| format!("a whole number from {min} to {max}")),
            Self::Duration { min, max } => {
                // A capital M is months to the parser and minutes to whoever typed it.
                let spelled = match typed.parse::<u64>() {
                    Ok(seconds) => format!("{seconds}s"),
                    Err(_) => typed.to_lowercase(),
                };
                let fits = humantime::parse_duration(&spelled).is_ok_and(|span| (min..=max).contains(&span));
                fits.then_some(spelled).ok_or_else(|| {
                    let [min, max] = [min, max].map(spell_duration);
                    format!("a duration from {min} to {max}, such as 45s, 10m or 24h")
                })
            }
            Self::Choice(choices) => (choices.iter().find(|choice| choice.eq_ignore_ascii_case(typed)))
                .map(|choice| choice.to_string())
                .ok_or_else(|| format!("one of {}", choices.join(", "))),
            Self::Url(schemes) => url::Url::parse(typed)
                .is_ok_and(|url| url.has_host() && schemes.contains(&url.scheme()))
                .then(|| typed.into())
                .ok_or_else(|| format!("a URL that starts with {}://", schemes.join(":// or "))),
            Self::Path if Path::new(typed).is_absolute() => Ok(typed.into()),
            Self::Path => Err("an absolute path".into()),
            Self::Text => Ok(typed.into()),
            Self::Custom(read) => read(typed),
        }
    }

    pub(crate) fn control(&self) -> Control {
        match *self {
            Self::Switch => Control::Switch,
            Self::Number { min, max } => Control::Number { min, max },
            Self::Duration { .. } => Control::Duration,
            Self::Choice(choices) => {
                Control::Choice(choices.iter().map(|choice| choice.to_string()).collect())
            }
            Self::Url(_) => Control::Url,
            Self::Path | Self::Text | Self::Custom(_) => Control::Text,
        }
    }
}
