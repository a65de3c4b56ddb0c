//! Which calls wait for a person: the language of `AIHUMMER_APPROVAL_TOOLS`.

use aihummer_model::Gate;
use wildmatch::WildMatch;

use crate::patterns::{self, NONE};

const EXPECTED: &str =
    "a comma-separated list of tool, tool:write or tool:never, with * as a wildcard, or none";

#[derive(Clone, Debug)]
pub(crate) struct Gates(Vec<Rule>);

#[derive(Clone, Debug)]
struct Rule {
    name: String,
    matcher: WildMatch,
    gate: Gate,
}

impl Gates {
    /// An entry that cannot be read gates every call of the tools that it names.
    pub(crate) fn new(list: &str) -> Self {
        Self(patterns::entries(list).map(|entry| Rule::read(entry).unwrap_or_else(|strict| strict)).collect())
    }

    /// Gives the list as it is to be kept, or says what was expected.
    pub(crate) fn read(typed: &str) -> Result<String, String> {
        let list = patterns::tidy(typed).ok_or(EXPECTED)?;
        let rules: Result<_, _> = patterns::entries(&list).map(Rule::read).collect();
        rules.map(|rules| Self(rules).write()).map_err(|_| EXPECTED.into())
    }

    /// A misspelt name would leave a tool ungated. Names that were there `before` may outlive their tools.
    pub(crate) fn require_known(&self, before: &Self, tools: &[&str]) -> Result<(), String> {
        (self.0.iter().filter(|rule| !before.0.iter().any(|old| old.name == rule.name)))
            .try_for_each(|rule| patterns::require_match(&rule.name, "tool that can be gated", tools))
    }

    /// The strictest rule that matches wins; `name:never` exempts a tool from the wildcard rules.
    pub(crate) fn of(&self, tool: &str) -> Gate {
        let exempt = self.0.iter().any(|rule| rule.gate == Gate::Never && rule.name == tool);
        (self.0.iter().filter(|rule| if exempt { rule.name == tool } else { rule.matcher.matches(tool) }))
            .map(|rule| rule.gate)
            .fold(Gate::Never, Gate::max)
    }

    /// The list that gives this tool this gate. Wildcards stay, so that tools added later are still gated.
    pub(crate) fn with(mut self, tool: &str, gate: Gate) -> String {
        self.0.retain(|rule| rule.name != tool);
        if self.of(tool) > gate {
            self.0.push(Rule::new(tool, Gate::Never));
        }
        if self.of(tool) < gate {
            self.0.push(Rule::new(tool, gate));
        }
        self.write()
    }

    /// The list for these `new` tools, which the wildcard matches, unless this one will do: none of them is
    /// exempt, and those `writing` are gated.
    pub(crate) fn covering(mut self, wildcard: &str, new: &[&str], writing: &[&str]) -> Option<String> {
        let before = self.write();
        // Such an exemption was made for an earlier tool of the same name.
        self.0.retain(|rule| rule.gate != Gate::Never || !new.contains(&rule.name.as_str()));
        if writing.iter().any(|tool| self.of(tool) < Gate::Writes) {
            self.0.push(Rule::new(wildcard, Gate::Writes));
        }
        Some(self.write()).filter(|list| *list != before)
    }

    fn write(&self) -> String {
        let entries = self.0.iter().map(|Rule { name, gate, .. }| match gate {
            Gate::Never => format!("{name}:never"),
            Gate::Writes => format!("{name}:write"),
            Gate::Always => name.clone(),
        });
        Some(entries.collect::<Vec<_>>().join(","))
            .filter(|list| !list.is_empty())
            .unwrap_or_else(|| NONE.into())
    }
}

impl Rule {
    fn new(name: &str, gate: Gate) -> Self {
        Self { name: name.into(), matcher: WildMatch::new(name), gate }
    }

    /// The error is the strictest reading of the entry.
    fn read(entry: &str) -> Result<Self, Self> {
        let (name, suffix) = entry.split_once(':').unwrap_or((entry, "always"));
        let name = name.trim();
        let well_formed = name != NONE
            && !name.is_empty()
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_*".contains(c));
        match suffix.trim() {
            "always" if well_formed => Ok(Self::new(name, Gate::Always)),
            "write" | "writes" if well_formed => Ok(Self::new(name, Gate::Writes)),
            "never" if well_formed && !name.contains('*') => Ok(Self::new(name, Gate::Never)),
            _ => Err(Self::new(name, Gate::Always)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_strictest_matching_rule_wins() {
        for (list, expected) in [
            ("none", Gate::Never),
            ("*:write", Gate::Writes),
            ("*:write,web_*", Gate::Always),
            ("web_fetch:write,*", Gate::Always),
            ("web", Gate::Never),
            ("*,web_fetch:never", Gate::Never),
            ("*,web_search:never", Gate::Always),
            ("web_fetch:never,web_fetch", Gate::Always),
            ("web_fetch:garbled", Gate::Always),
        ] {
            assert_eq!(Gates::new(list).of("web_fetch"), expected, "{list}");
        }
    }

    #[test]
    fn lists_are_read_as_people_type_them() {
        assert_eq!(Gates::read(" Mail : Write, web_*, ").unwrap(), "mail:write,web_*");
        assert_eq!(Gates::read("NONE").unwrap(), "none");
        for typed in
            ["", " , ", "mail:read", "none,mail", "*:never", "mail web_fetch", "mail;web_fetch", ":write"]
        {
            assert_eq!(Gates::read(typed), Err(EXPECTED.into()), "{typed:?}");
        }
    }

    #[test]
    fn choosing_one_tools_gate_changes_no_other() {
        for list in ["none", "*", "*:write", "mail", "ma*:write,web_*", "*,mail:never,mail:write"] {
            for gate in [Gate::Never, Gate::Writes, Gate::Always] {
                let changed = Gates::new(&Gates::read(&Gates::new(list).with("mail", gate)).unwrap());
                assert_eq!(changed.of("mail"), gate, "{list}");
                for other in ["mail_merge", "web_fetch", "added_later"] {
                    assert_eq!(changed.of(other), Gates::new(list).of(other), "{list} {other}");
                }
            }
        }
    }
}
