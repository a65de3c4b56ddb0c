//! What passes between the server's half and the browser's.

use aihummer_model::{AdminError, ConsoleOutcome, InviteLink, IssuedKey, Role};
use leptos::server_fn::codec::JsonEncoding;
use leptos::server_fn::error::{FromServerFnError, ServerFnErrorErr};
use serde::{Deserialize, Serialize};

pub type Reply<T> = Result<T, Failure>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure(pub AdminError);

impl Failure {
    pub fn no_answer() -> Self {
        Self(AdminError::Unavailable("The server did not answer. Check the connection and try again.".into()))
    }

    pub fn status(&self) -> u16 {
        match self.0 {
            AdminError::LoggedOut => 401,
            AdminError::Forbidden(_) => 403,
            AdminError::NotFound(_) => 404,
            AdminError::Conflict(_) => 409,
            AdminError::Invalid { .. } => 422,
            AdminError::Throttled { .. } => 429,
            AdminError::Unavailable(_) => 503,
        }
    }
}

impl From<AdminError> for Failure {
    fn from(error: AdminError) -> Self {
        Self(error)
    }
}

impl FromServerFnError for Failure {
    type Encoder = JsonEncoding;

    fn from_server_fn_error(error: ServerFnErrorErr) -> Self {
        match error {
            ServerFnErrorErr::Args(cause) | ServerFnErrorErr::MissingArg(cause) => {
                Self(AdminError::invalid("", format!("The request could not be read: {cause}")))
            }
            _ => Self::no_answer(),
        }
    }
}

/// What came of a form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// What changed, a sentence each.
    pub said: Vec<String>,
    pub go: Option<String>,
    /// The viewer is someone else now, so `go` is loaded afresh.
    pub reload: bool,
    pub shown: Option<Shown>,
}

impl Outcome {
    pub fn said(sentence: impl Into<String>) -> Self {
        Self { said: vec![sentence.into()], ..Self::default() }
    }

    /// The runtime's own account of a change, or `otherwise` if it had no effect.
    pub fn effects(effects: Vec<String>, otherwise: String) -> Self {
        if effects.is_empty() { Self::said(otherwise) } else { Self::default().and(effects) }
    }

    pub fn shown(shown: Shown) -> Self {
        Self { shown: Some(shown), ..Self::default() }
    }

    pub fn reload(url: impl Into<String>) -> Self {
        Self { go: Some(url.into()), reload: true, ..Self::default() }
    }

    pub fn and(mut self, effects: Vec<String>) -> Self {
        self.said.extend(effects);
        self
    }

    pub fn then_go(self, url: impl Into<String>) -> Self {
        Self { go: Some(url.into()), ..self }
    }
}

/// What a page shows once, and nothing keeps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Shown {
    Key(IssuedKey),
    Invite(String, InviteLink),
    Call(ConsoleOutcome),
    Check(Result<String, String>),
}

/// What the frame shows around every page.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub name: String,
    pub role: Role,
    pub pending: i64,
    pub air_gapped: bool,
    pub base_url: String,
}

/// What the server knows as it starts to render a page.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Opening {
    pub now: i64,
    /// None for a visitor.
    pub status: Option<Status>,
    /// The guard refused this page to the viewer.
    pub forbidden: bool,
    /// The form that was posted without wasm, and what came of it.
    pub posted: Option<(String, Reply<Outcome>)>,
    /// That form's fields. They may hold a password, so they are never sent as data.
    #[serde(skip)]
    pub typed: Vec<(String, String)>,
}

/// Takes the forms that set a source up, which no server function can, as they carry a document.
pub const SAVE_SOURCE: &str = "/admin/api/save_source";

/// The hidden field that names a form: its server function's path, a space, and what it is about.
pub const FORM_FIELD: &str = "_form";
