pub mod account;
pub mod activity;
pub mod agent;
pub mod agents;
pub mod approvals;
mod connect;
mod console;
pub mod docs;
pub mod join;
pub mod knowledge;
pub mod login;
pub mod memory;
pub mod people;
pub mod settings;
pub mod skill;
mod skill_editor;
pub mod skills;
pub mod sources;
pub mod start;
pub mod tool;
pub mod tools;
mod usage;

use crate::kit::prelude::*;

fn dead_end(title: &'static str, purpose: &'static str) -> AnyView {
    view! {
        <Page title purpose>
            <a class="button" href="/admin" rel="external">"Go to the start"</a>
        </Page>
    }
    .into_any()
}

pub fn not_found() -> AnyView {
    #[cfg(feature = "ssr")]
    set_status(&AdminError::NotFound(String::new()).into());
    dead_end("No such page", "The address may be mistyped, or the page may have moved.")
}

pub fn forbidden() -> AnyView {
    #[cfg(feature = "ssr")]
    set_status(&server::admins_only().into());
    dead_end("For admins only", "As an approver you see and decide calls, and change nothing else.")
}
