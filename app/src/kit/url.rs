//! Filters and selections live in the URL.

use leptos::prelude::*;
use leptos_router::NavigateOptions;
use leptos_router::hooks::{use_location, use_navigate, use_params_map};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// The page of one thing, such as `href("tools", name)`.
pub fn href(section: &str, name: &str) -> String {
    format!("/admin/{section}/{}", escape(name))
}

pub fn setting_href(key: &str) -> String {
    format!("/admin/settings?q={}", escape(key))
}

/// A part of the path; empty if there is none.
pub fn param(name: &'static str) -> Memo<String> {
    let params = use_params_map();
    Memo::new(move |_| params.with(|params| params.get(name).unwrap_or_default()))
}

#[derive(Clone, Copy)]
pub struct Address {
    pub path: Memo<String>,
    /// The query string, without its `?`.
    pub search: Memo<String>,
    pub hash: Memo<String>,
    query: Memo<leptos_router::params::ParamsMap>,
    navigate: Callback<(String, bool)>,
}

impl Address {
    pub fn provide() -> Self {
        let location = use_location();
        let navigate = use_navigate();
        let navigate = Callback::new(move |(url, replace): (String, bool)| {
            navigate(&url, NavigateOptions { replace, scroll: !replace, ..NavigateOptions::default() });
        });
        let address = Self {
            path: location.pathname,
            search: location.search,
            hash: location.hash,
            query: location.query,
            navigate,
        };
        provide_context(address);
        address
    }

    /// One value of the query string; empty if there is none.
    pub fn get(self, name: &str) -> String {
        self.query.with(|query| query.get(name).unwrap_or_default())
    }

    /// Like `get`, but it wakes its readers only when this very value changes.
    pub fn watch(self, name: &'static str) -> Memo<String> {
        Memo::new(move |_| self.get(name))
    }

    /// This address with one value changed, or left out if it is empty. It starts at the first page again.
    pub fn with(self, name: &'static str, value: &str) -> String {
        let query = self.query.read();
        let others = query
            .latest_values()
            .map(|(key, value)| (&**key, value))
            .filter(|(key, _)| ![name, "before"].contains(key));
        let given = others.chain([(name, value)]).filter(|(_, value)| !value.is_empty());
        let pairs: Vec<_> = given.map(|(key, value)| format!("{}={}", escape(key), escape(value))).collect();
        if pairs.is_empty() { self.path.get() } else { format!("{}?{}", self.path.get(), pairs.join("&")) }
    }

    pub fn go(self, url: String) {
        self.navigate.run((url, false));
    }

    /// Changes a filter, and adds no step to the browser's history.
    pub fn set(self, name: &'static str, value: &str) {
        self.navigate.run((untrack(|| self.with(name, value)), true));
    }
}

pub fn address() -> Address {
    expect_context()
}
