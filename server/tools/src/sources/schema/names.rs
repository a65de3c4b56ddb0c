//! Property names that some provider refuses, such as `X-Trace-Id`, `filter[state]` or `Сумма`, are
//! advertised in another spelling. Either spelling is taken.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use super::shape::Shape;

const MAX_CHARS: usize = 63;
/// Leaves room for the number that tells equal names apart.
const MAX_STEM_CHARS: usize = MAX_CHARS - 6;

fn respelt(name: &str) -> String {
    let latin = deunicode::deunicode(name).replace('\'', "");
    let words = latin.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut words: Vec<&str> = words.collect();
    if !words.first().is_some_and(|first| first.starts_with(char::is_alphabetic)) {
        words.insert(0, "field");
    }
    words.join("_").chars().take(MAX_STEM_CHARS).collect()
}

/// `name`, or else the first of `name_2`, `name_3`… that is not taken.
fn free_name(name: String, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2_usize..).map(|number| format!("{name}_{number}"));
    std::iter::once(name.clone()).chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
}

fn is_portable(name: &str) -> bool {
    name.len() <= MAX_CHARS
        && name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.bytes().all(|letter| letter.is_ascii_alphanumeric() || letter == b'_')
}

/// One spelling for each name, wherever in the schema it stands.
#[derive(Default)]
pub(super) struct Names {
    advertised: HashMap<String, String>,
    originals: HashMap<String, String>,
}

impl Names {
    pub fn of(shape: &Shape) -> Self {
        let (mut all, mut open) = (Vec::new(), vec![shape]);
        while let Some(shape) = open.pop() {
            all.extend(shape.properties.iter().map(|(name, _)| name.as_str()));
            open.extend(shape.properties.iter().map(|(_, shape)| shape).chain(shape.items.as_deref()));
        }
        let in_use: HashSet<&str> = all.iter().copied().collect();
        let mut names = Self::default();
        for name in all {
            if !is_portable(name) && !names.advertised.contains_key(name) {
                let is_taken = |spelt: &str| in_use.contains(spelt) || names.originals.contains_key(spelt);
                let spelt = free_name(respelt(name), is_taken);
                names.originals.insert(spelt.clone(), name.into());
                names.advertised.insert(name.into(), spelt);
            }
        }
        names
    }

    pub fn advertised<'a>(&'a self, original: &'a str) -> &'a str {
        self.advertised.get(original).map_or(original, String::as_str)
    }

    pub fn any_respelt(&self) -> bool {
        !self.originals.is_empty()
    }

    /// The keys of a free-form map stay as they are.
    pub fn restore(&self, value: &mut Value, shape: &Shape) -> Result<(), String> {
        let inner = |known| if shape.is_cut { Some(shape) } else { known };
        match value {
            _ if !self.any_respelt() => {}
            Value::Object(fields) => {
                let mut restored = Map::new();
                for (given, mut field) in std::mem::take(fields) {
                    let original =
                        self.originals.get(&given).filter(|name| inner(shape.property(name)).is_some());
                    let name = original.cloned().unwrap_or(given);
                    inner(shape.property(&name)).map_or(Ok(()), |shape| self.restore(&mut field, shape))?;
                    if restored.contains_key(&name) {
                        return Err(format!(
                            "{} and {name:?} are the same field; give one",
                            self.advertised(&name)
                        ));
                    }
                    restored.insert(name, field);
                }
                *fields = restored;
            }
            Value::Array(items) if let Some(shape) = inner(shape.items.as_deref()) => {
                items.iter_mut().try_for_each(|item| self.restore(item, shape))?;
            }
            _ => {}
        }
        Ok(())
    }
}
