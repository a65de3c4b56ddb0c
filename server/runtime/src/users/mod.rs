//! People: admins and approvers. Nobody is deleted, so that the history keeps its names.

mod invitations;
mod login;
mod sessions;

use std::sync::Arc;

use aihummer_model::{AdminError, Role, Scope, UserView};
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;

use crate::{
    Actor, Caller, Runtime, Snapshot,
    change::Change,
    ids::new_id,
    now,
    patterns::{NONE, Patterns},
    store::{StoreError, sql},
    text::{not_found, read_name},
};

pub struct User {
    pub id: String,
    pub name: String,
    pub role: Role,
    password_hash: Option<String>,
    disabled: bool,
    scope: Scope,
    tools: Patterns,
    agents: Patterns,
    epoch: i64,
    created_at: i64,
}

/// What a session keeps. It ends when its user is disabled, or their role or password changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Login {
    pub user_id: String,
    pub epoch: i64,
}

pub(crate) async fn load(db: &mut AnyConnection) -> Result<Vec<Arc<User>>, StoreError> {
    type Row = (String, String, String, Option<String>, i64, String, String, i64, i64);
    let rows =
        sql("SELECT id, name, role, password_hash, disabled, scope_tools, scope_agents, epoch, created_at
                    FROM users ORDER BY name_lower");
    let user = |(id, name, role, password_hash, disabled, tools, agents, epoch, created_at): Row| {
        Arc::new(User {
            id,
            name,
            role: role.parse().unwrap_or(Role::Approver),
            password_hash,
            disabled: disabled != 0,
            tools: Patterns::new(&tools),
            agents: Patterns::new(&agents),
            scope: Scope { tools, agents },
            epoch,
            created_at,
        })
    };
    Ok(rows.all(db).await?.into_iter().map(user).collect())
}

impl User {
    pub fn view(&self) -> UserView {
        UserView {
            name: self.name.clone(),
            role: self.role,
            disabled: self.disabled,
            invited: self.password_hash.is_none(),
            scope: self.scope.clone(),
            created_at: self.created_at,
        }
    }

    pub fn login(&self) -> Login {
        Login { user_id: self.id.clone(), epoch: self.epoch }
    }

    pub(crate) fn may_decide(&self, agent: &str, tool: &str) -> bool {
        self.role == Role::Admin || (self.tools.matches(tool) && self.agents.matches(&agent.to_lowercase()))
    }

    pub(crate) fn console_caller(&self) -> Option<Caller> {
        // No digest of a key has a space in it, so no key can pose as this.
        let credential = format!("{} {}", self.id, self.epoch);
        self.is_active_admin()
            .then(|| Caller::new(&self.id, format!("{} (console)", self.name), credential, "*", NONE))
    }

    fn is_active_admin(&self) -> bool {
        self.role == Role::Admin && !self.disabled && self.password_hash.is_some()
    }
}

impl Snapshot {
    fn user(&self, name: &str) -> Result<Arc<User>, AdminError> {
        let wanted = name.trim().to_lowercase();
        (self.users.iter().find(|user| user.name.to_lowercase() == wanted).cloned())
            .ok_or_else(|| not_found("user", name, self.users.iter().map(|user| user.name.as_str())))
    }

    fn has_admin(&self) -> bool {
        self.users.iter().any(|user| user.is_active_admin())
    }

    fn require_another_admin(&self, user: &User) -> Result<(), AdminError> {
        if user.is_active_admin()
            && !self.users.iter().any(|other| other.id != user.id && other.is_active_admin())
        {
            return Err(AdminError::Conflict(format!(
                "{} is the last admin. Make someone else one first.",
                user.name
            )));
        }
        Ok(())
    }
}

impl Change<'_> {
    /// Gives the new user's id.
    async fn insert_user(
        &mut self,
        name: &str,
        role: Role,
        password_hash: Option<String>,
    ) -> Result<String, AdminError> {
        let (id, name) = (new_id(), read_name(name)?);
        if self.before.user(name).is_ok() {
            return Err(AdminError::invalid("name", format!("There is already a user named {name}.")));
        }
        sql("INSERT INTO users (id, name, name_lower, role, password_hash, created_at, disabled, epoch, scope_tools, scope_agents)
             VALUES ($1, $2, $3, $4, $5, $6, 0, 0, '*', '*')")
        .bind_all([&id, name, &name.to_lowercase(), &role.to_string()])
        .bind(password_hash)
        .bind(now())
        .execute(&mut self.tx)
        .await?;
        self.record("user.create", name, &role.to_string()).await?;
        Ok(id)
    }

    /// Their links go too: one made for an approver must not let its holder in as an admin.
    async fn end_logins(&mut self, user: &User) -> Result<(), StoreError> {
        for statement in [
            "UPDATE users SET epoch = epoch + 1 WHERE id = $1",
            "DELETE FROM sessions WHERE user_id = $1",
            "DELETE FROM invitations WHERE user_id = $1",
        ] {
            sql(statement).bind(&user.id).execute(&mut self.tx).await?;
        }
        Ok(())
    }

    /// What someone allowed does not outlast their right to allow it.
    async fn end_allowances(&mut self, user: &User) -> Result<(), StoreError> {
        sql("DELETE FROM allowances WHERE granted_by = $1")
            .bind(&user.name)
            .execute(&mut self.tx)
            .await
            .map(drop)
    }
}

impl Runtime {
    pub async fn users(&self) -> Result<Vec<UserView>, AdminError> {
        Ok(self.snapshot().await?.users.iter().map(|user| user.view()).collect())
    }

    pub async fn set_user_role(&self, by: &Actor, name: &str, role: Role) -> Result<(), AdminError> {
        let mut change = self.change(by).await?;
        let user = change.before.user(name)?;
        if user.role == role {
            return Ok(());
        }
        change.before.require_another_admin(&user)?;
        sql("UPDATE users SET role = $1 WHERE id = $2")
            .bind(role.to_string())
            .bind(&user.id)
            .execute(&mut change.tx)
            .await?;
        change.end_logins(&user).await?;
        change.end_allowances(&user).await?;
        change.apply("user.role", &user.name, &format!("{} → {role}", user.role)).await.map(drop)
    }

    pub async fn set_user_scope(&self, by: &Actor, name: &str, scope: Scope) -> Result<(), AdminError> {
        let mut change = self.change(by).await?;
        let (before, user) = (change.before.clone(), change.before.user(name)?);
        let tools = Patterns::read(&scope.tools, &user.scope.tools, "tool", &before.catalog.names())
            .map_err(|why| AdminError::invalid("tools", why))?;
        let agents = Patterns::read(&scope.agents, &user.scope.agents, "agent", &before.agent_names())
            .map_err(|why| AdminError::invalid("agents", why))?;
        sql("UPDATE users SET scope_tools = $1, scope_agents = $2 WHERE id = $3")
            .bind_all([&tools, &agents, &user.id])
            .execute(&mut change.tx)
            .await?;
        if (&tools, &agents) != (&user.scope.tools, &user.scope.agents) {
            change.end_allowances(&user).await?;
        }
        change.apply("user.scope", &user.name, &format!("tools: {tools}; agents: {agents}")).await.map(drop)
    }

    pub async fn set_user_disabled(&self, by: &Actor, name: &str, disabled: bool) -> Result<(), AdminError> {
        let mut change = self.change(by).await?;
        let user = change.before.user(name)?;
        if disabled {
            change.before.require_another_admin(&user)?;
            change.end_logins(&user).await?;
            change.end_allowances(&user).await?;
        }
        sql("UPDATE users SET disabled = $1 WHERE id = $2")
            .bind(disabled)
            .bind(&user.id)
            .execute(&mut change.tx)
            .await?;
        change.apply(if disabled { "user.disable" } else { "user.enable" }, &user.name, "").await.map(drop)
    }
}
