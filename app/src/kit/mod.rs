//! The parts that pages are made of.

pub mod browser;
mod field;
mod form;
mod layout;
mod live;
mod slice;
mod text;
mod time;
mod url;

pub use field::*;
pub use form::*;
pub use layout::*;
pub use live::*;
pub use slice::*;
pub use text::*;
pub use time::*;
pub use url::*;

/// What every page imports.
pub mod prelude {
    pub use aihummer_model::*;
    pub use leptos::prelude::*;
    pub use leptos::server_fn::ServerFn;
    pub use leptos::server_fn::codec::Json;
    pub use serde::{Deserialize, Serialize};

    pub use super::*;
    #[cfg(feature = "ssr")]
    pub(crate) use crate::server::{self, Caller, admin, user};
    pub use crate::wire::*;
}
