//! Filters and selections live in the URL.

use leptos::prelude::*;
use leptos_router::NavigateOptions;
use leptos_router::hooks::{use_location, use_navigate, use_params_map};
use leptos_router::location::Url;

pub fn escape(text: &str) -> String {
    Url::escape(text)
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
        let mut query = self.query.get();
        query.remove("before");
        query.remove(name);
        if !value.is_empty() {
            query.insert(name, escape(value));
        }
        self.path.get() + &query.to_query_string()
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
