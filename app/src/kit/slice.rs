//! A page of a long list. Where it starts is `before` in the URL, which any other filter clears.

use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use super::{address, div, link, span, when};

pub const PAGE_ROWS: u32 = 50;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slice<T> {
    pub items: Vec<T>,
    pub total: u32,
    offset: u32,
}

impl<T> Slice<T> {
    #[cfg(feature = "ssr")]
    pub fn of(all: Vec<T>, offset: &str, rows: u32) -> Self {
        let total = all.len() as u32;
        let offset = offset.parse().ok().filter(|offset| *offset < total).unwrap_or(0);
        Self { items: all.into_iter().skip(offset as usize).take(rows as usize).collect(), total, offset }
    }

    pub fn is_whole(&self) -> bool {
        self.items.len() as u32 == self.total
    }

    pub fn pager(&self) -> AnyView {
        let (start, end) = (self.offset, self.offset + self.items.len() as u32);
        let to = |offset: u32, label| link("button", address().with("before", &offset.to_string()), label);
        when(!self.is_whole(), || {
            let place = span("quiet grow", format!("{} to {end} of {}", start + 1, self.total));
            let back = when(start > 0, || to(start.saturating_sub(PAGE_ROWS), "Previous"));
            div("actions", [place, back, when(end < self.total, || to(end, "Next"))])
        })
    }
}
