//! One-time links at which a person chooses a password. The first admin comes in by one too.

use std::sync::Arc;

use aihummer_model::{AdminError, Invitation, InviteLink, Role};
use sqlx::AnyConnection;

use super::User;
use crate::{
    Actor, Runtime, Snapshot,
    ids::{DAY, digest, new_token},
    now,
    store::{StoreError, sql},
    text::read_name,
};

const LINK_LIFE: i64 = 3 * DAY;

impl Runtime {
    pub async fn needs_first_admin(&self) -> Result<bool, AdminError> {
        Ok(!self.snapshot().await?.has_admin())
    }

    /// A link that makes its holder an admin, for as long as there is none.
    pub async fn first_admin_link(&self) -> Result<Option<InviteLink>, AdminError> {
        if !self.needs_first_admin().await? {
            return Ok(None);
        }
        let mut tx = self.0.store.write().await?;
        let link = self.issue_link(&mut tx, None).await?;
        tx.commit().await?;
        Ok(Some(link))
    }

    pub async fn invite_user(&self, by: &Actor, name: &str, role: Role) -> Result<InviteLink, AdminError> {
        let mut change = self.change(by).await?;
        let id = change.insert_user(name, role, None).await?;
        let link = self.issue_link(&mut change.tx, Some(&id)).await?;
        change.commit().await.map(|_| link)
    }

    /// Replaces any earlier link. A password that the user has works until the link is used.
    pub async fn reinvite_user(&self, by: &Actor, name: &str) -> Result<InviteLink, AdminError> {
        let mut change = self.change(by).await?;
        let user = change.before.user(name)?;
        if user.disabled {
            return Err(AdminError::Conflict(format!("{} is disabled. Enable them first.", user.name)));
        }
        sql("DELETE FROM invitations WHERE user_id = $1").bind(&user.id).execute(&mut change.tx).await?;
        let link = self.issue_link(&mut change.tx, Some(&user.id)).await?;
        change.apply("user.invite", &user.name, "").await.map(|_| link)
    }

    async fn issue_link(
        &self,
        db: &mut AnyConnection,
        user_id: Option<&str>,
    ) -> Result<InviteLink, StoreError> {
        let (token, expires_at) = (new_token(), now() + LINK_LIFE);
        sql("INSERT INTO invitations (token_hash, user_id, expires_at) VALUES ($1, $2, $3)")
            .bind(digest(&token))
            .bind(user_id)
            .bind(expires_at)
            .execute(db)
            .await?;
        Ok(InviteLink { url: format!("{}/admin/join?token={token}", self.base_url()), expires_at })
    }

    pub async fn invitation(&self, token: &str) -> Result<Invitation, AdminError> {
        let snapshot = self.snapshot().await?;
        Ok(match invitee(&mut *self.0.store.read().await?, &snapshot, token).await? {
            None => Invitation::FirstAdmin,
            Some(user) => Invitation::User { name: user.name.clone(), role: user.role },
        })
    }

    /// `name` counts only for the first admin.
    pub async fn accept_invitation(
        &self,
        token: &str,
        name: &str,
        password: &str,
    ) -> Result<Arc<User>, AdminError> {
        // Checked first, so that a visitor with no link cannot make the server hash.
        let name = match self.invitation(token).await? {
            Invitation::FirstAdmin => read_name(name)?.to_owned(),
            Invitation::User { name, .. } => name,
        };
        let hash = self.hash_password(password).await?;
        let mut change = self.change_by_name(&name).await?;
        match invitee(&mut change.tx, &change.before, token).await? {
            Some(user) => change.store_password(&user, hash).await?,
            None => {
                change.insert_user(&name, Role::Admin, Some(hash)).await?;
                sql("DELETE FROM invitations WHERE user_id IS NULL").execute(&mut change.tx).await?;
            }
        }
        change.commit().await?;
        self.snapshot().await?.user(&name)
    }
}

/// Whom a valid link is for: nobody yet, if it is for the first admin.
async fn invitee(
    db: &mut AnyConnection,
    snapshot: &Snapshot,
    token: &str,
) -> Result<Option<Arc<User>>, AdminError> {
    let link = sql("SELECT user_id FROM invitations WHERE token_hash = $1 AND expires_at > $2");
    let invitee = match link.bind(digest(token)).bind(now()).optional::<(Option<String>,)>(db).await? {
        Some((Some(id),)) => {
            snapshot.users.iter().find(|user| user.id == id && !user.disabled).cloned().map(Some)
        }
        Some((None,)) if !snapshot.has_admin() => Some(None),
        _ => None,
    };
    invitee.ok_or_else(|| {
        AdminError::NotFound("This link has been used or has expired. Ask for a new one.".into())
    })
}
