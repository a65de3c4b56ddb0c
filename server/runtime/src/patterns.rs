//! Lists of names with wildcards, such as `docs_*, web_fetch`.

use wildmatch::WildMatch;

use crate::text::did_you_mean;

/// Stands alone for the empty list, so that a blank is never taken for a choice.
pub(crate) const NONE: &str = "none";

#[derive(Clone, Debug)]
pub(crate) struct Patterns(Vec<WildMatch>);

impl Patterns {
    pub(crate) fn new(list: &str) -> Self {
        Self(entries(list).map(WildMatch::new).collect())
    }

    /// `name` is in lower case.
    pub(crate) fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(name))
    }

    /// Gives the list as it is to be kept. A plain name must be `known`, or have been in the list `before`.
    pub(crate) fn read(typed: &str, before: &str, kind: &str, known: &[&str]) -> Result<String, String> {
        let list =
            tidy(typed).ok_or_else(|| format!("Name at least one {kind}, or write * for all or {NONE}."))?;
        (entries(&list).filter(|name| !name.contains('*') && !entries(before).any(|old| old == *name)))
            .try_for_each(|name| require_match(name, kind, known))?;
        Ok(list)
    }
}

/// The entries of a list that went through [`tidy`].
pub(crate) fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').filter(move |entry| !entry.is_empty() && list != NONE)
}

/// In lower case and with no spaces around the commas; nothing if it has no entry.
pub(crate) fn tidy(typed: &str) -> Option<String> {
    let entries: Vec<_> = typed.split([',', '\n']).map(str::trim).filter(|entry| !entry.is_empty()).collect();
    (!entries.is_empty()).then(|| entries.join(",").to_lowercase())
}

pub(crate) fn require_match(pattern: &str, kind: &str, known: &[&str]) -> Result<(), String> {
    let matcher = WildMatch::new(pattern);
    match known.iter().any(|name| matcher.matches(&name.to_lowercase())) {
        true => Ok(()),
        false => {
            Err(format!("{pattern:?} matches no {kind}.{}", did_you_mean(pattern, known.iter().copied())))
        }
    }
}
