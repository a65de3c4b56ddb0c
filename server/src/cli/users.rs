use std::io::{IsTerminal, stdin};

use aihummer_model::{Role, Scope};
use clap::Subcommand;

use super::{
    admin::{Admin, BY},
    output::time,
};

#[derive(Subcommand)]
pub enum Command {
    /// Create a user, and print the link at which they choose a password
    Create {
        name: String,
        #[arg(long, value_name = "admin|approver")]
        role: Role,
        /// Read the password from stdin instead
        #[arg(long)]
        password_stdin: bool,
    },
    /// List users
    List,
    /// Shut a user out; their name stays in the history
    Disable { name: String },
    /// Let a disabled user in again
    Enable { name: String },
    /// Change a user's role
    SetRole {
        name: String,
        #[arg(value_name = "admin|approver")]
        role: Role,
    },
    /// Limit the calls that an approver sees and decides
    SetScope {
        name: String,
        #[arg(long, default_value = "*")]
        tools: String,
        #[arg(long, default_value = "*")]
        agents: String,
    },
    /// Set a user's password, asked for or read from stdin
    SetPassword { name: String },
}

impl Command {
    pub async fn run(self, admin: Admin) -> anyhow::Result<()> {
        let runtime = &admin.runtime;
        let done = match self {
            Self::List => {
                return admin.output.table(
                    &runtime.users().await?,
                    ["NAME", "ROLE", "STATE", "TOOLS", "AGENTS"],
                    |user| {
                        let state = if user.disabled {
                            "disabled"
                        } else if user.invited {
                            "invited"
                        } else {
                            "active"
                        };
                        let Scope { tools, agents } =
                            if user.role == Role::Admin { Scope::default() } else { user.scope.clone() };
                        [user.name.clone(), user.role.to_string(), state.into(), tools, agents]
                    },
                );
            }
            Self::Create { name, role, password_stdin: false } => {
                let link = runtime.invite_user(BY, &name, role).await?;
                admin.output.item(&link, &link.url)?;
                format!(
                    "Created the {role} {name}, who can choose a password at that link until {}",
                    time(link.expires_at)
                )
            }
            Self::Create { name, role, password_stdin: true } => {
                runtime.create_user(BY, &name, role, &read_password()?).await?;
                format!("Created the {role} {name}")
            }
            Self::Disable { name } => {
                runtime.set_user_disabled(BY, &name, true).await?;
                format!("Disabled {name} and ended their logins")
            }
            Self::Enable { name } => {
                runtime.set_user_disabled(BY, &name, false).await?;
                format!("Enabled {name}")
            }
            Self::SetRole { name, role } => {
                runtime.set_user_role(BY, &name, role).await?;
                format!("{name} is now an {role}")
            }
            Self::SetScope { name, tools, agents } => {
                runtime.set_user_scope(BY, &name, Scope { tools, agents }).await?;
                format!("Set the scope of {name}")
            }
            Self::SetPassword { name } => {
                runtime.set_password(BY, &name, &read_password()?).await?;
                format!("Set the password of {name} and ended their logins")
            }
        };
        admin.changed(&done, &[])
    }
}

/// Never from an argument, which other users of the machine can see.
fn read_password() -> anyhow::Result<String> {
    if !stdin().is_terminal() {
        return Ok(stdin().lines().next().transpose()?.unwrap_or_default());
    }
    let password = rpassword::prompt_password("New password: ")?;
    anyhow::ensure!(password == rpassword::prompt_password("Once more: ")?, "The two passwords differ.");
    Ok(password)
}
