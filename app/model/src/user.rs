use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Role {
    Admin,
    Approver,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UserView {
    pub name: String,
    pub role: Role,
    pub disabled: bool,
    /// No password has been chosen yet.
    pub invited: bool,
    pub scope: Scope,
    pub created_at: i64,
}

/// The calls that an approver sees and decides: comma-separated names, with `*` as a wildcard.
/// It does not bind an admin.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scope {
    pub tools: String,
    pub agents: String,
}

impl Default for Scope {
    fn default() -> Self {
        Self { tools: "*".into(), agents: "*".into() }
    }
}

/// A one-time link at which its holder chooses a password.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InviteLink {
    pub url: String,
    pub expires_at: i64,
}

/// What an invite link is for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Invitation {
    /// Its holder chooses a name too.
    FirstAdmin,
    User {
        name: String,
        role: Role,
    },
}

pub const MIN_PASSWORD_CHARS: usize = 10;
