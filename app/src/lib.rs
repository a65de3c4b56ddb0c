//! The admin pages, each beside its server functions. Compiled twice: for the server (`ssr`) and for wasm
//! (`hydrate`).
//!
//! A server function's path says who may call it: `/admin/api/visitor/…` anyone, `/admin/api/user/…` whoever is
//! logged in, and all the rest admins only. Functions that read return what a page shows; functions that
//! change something take a form's fields and return an [`Outcome`].

#![recursion_limit = "256"]

mod frame;
mod kit;
mod pages;
#[cfg(feature = "ssr")]
pub mod server;
mod wire;

use leptos::prelude::*;
use leptos_router::components::{FlatRoutes, Route, Router};
use leptos_router::path;

use crate::frame::Frame;
use crate::pages::*;
pub use crate::wire::*;

/// One type for every page keeps the router small.
type Page = fn() -> AnyView;

#[component]
pub fn App() -> impl IntoView {
    let opening = SharedValue::new(|| use_context::<Opening>().unwrap_or_default()).into_inner();
    view! {
        <Router>
            <Frame opening>
                <FlatRoutes fallback={not_found as Page}>
                    <Route path=path!("/admin/login") view={login::page as Page} />
                    <Route path=path!("/admin/join") view={join::page as Page} />
                    <Route path=path!("/admin/start") view={start::page as Page} />
                    <Route path=path!("/admin/tools") view={tools::page as Page} />
                    <Route path=path!("/admin/tools/:name") view={tool::page as Page} />
                    <Route path=path!("/admin/approvals/:id?") view={approvals::page as Page} />
                    <Route path=path!("/admin/activity") view={activity::page as Page} />
                    <Route path=path!("/admin/agents") view={agents::page as Page} />
                    <Route path=path!("/admin/agents/:name") view={agent::page as Page} />
                    <Route path=path!("/admin/skills") view={skills::page as Page} />
                    <Route path=path!("/admin/skills/:slug") view={skill::page as Page} />
                    <Route path=path!("/admin/knowledge") view={knowledge::page as Page} />
                    <Route path=path!("/admin/memory") view={memory::page as Page} />
                    <Route path=path!("/admin/sources") view={sources::page as Page} />
                    <Route path=path!("/admin/sources/:name") view={sources::detail::page as Page} />
                    <Route path=path!("/admin/people") view={people::page as Page} />
                    <Route path=path!("/admin/docs/*path") view={docs::page as Page} />
                    <Route path=path!("/admin/settings") view={settings::page as Page} />
                    <Route path=path!("/admin/account") view={account::page as Page} />
                </FlatRoutes>
            </Frame>
        </Router>
    }
    .into_any()
}
