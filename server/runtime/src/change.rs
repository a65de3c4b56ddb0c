//! The one way to change the configuration: under the write lock, on record, and in force on return.

use std::sync::Arc;

use aihummer_model::{AdminError, Effects};
use sqlx::AnyConnection;

use crate::{
    Runtime, Snapshot, User,
    follower::LEASE,
    ids::new_id,
    now,
    store::{StoreError, Topic, Tx, sql},
};

/// Who is acting. Callers check the role; the runtime checks only an approver's scope.
#[derive(Clone)]
pub enum Actor {
    /// Whoever can open the database.
    Cli,
    User(Arc<User>),
}

impl Actor {
    /// No person's name has brackets.
    pub fn name(&self) -> &str {
        match self {
            Self::Cli => "(command line)",
            Self::User(user) => &user.name,
        }
    }

    pub(crate) fn may_decide(&self, agent: &str, tool: &str) -> bool {
        match self {
            Self::Cli => true,
            Self::User(user) => user.may_decide(agent, tool),
        }
    }
}

/// The actor of what the server does by itself at start.
pub(crate) const SERVER: &str = "(server)";

/// An admin's turn at writing.
pub struct Change<'a> {
    runtime: &'a Runtime,
    actor: &'a str,
    pub tx: Tx,
    /// It stays true until the commit.
    pub(crate) before: Arc<Snapshot>,
    moves_prerequisite: bool,
}

impl Runtime {
    pub async fn change<'a>(&'a self, by: &'a Actor) -> Result<Change<'a>, AdminError> {
        let change = self.change_by_name(by.name()).await?;
        // Under the lock, so that two admins who disable each other do not both get their way.
        match by {
            Actor::User(user) if !change.before.users.iter().any(|now| now.login() == user.login()) => {
                Err(AdminError::LoggedOut)
            }
            _ => Ok(change),
        }
    }

    pub(crate) async fn change_by_name<'a>(&'a self, actor: &'a str) -> Result<Change<'a>, AdminError> {
        let tx = self.0.store.write().await?;
        Ok(Change { runtime: self, actor, tx, before: self.catch_up().await?, moves_prerequisite: false })
    }
}

impl Change<'_> {
    pub(crate) async fn record(
        &mut self,
        action: &str,
        subject: &str,
        detail: &str,
    ) -> Result<(), StoreError> {
        record_change(&mut self.tx, self.actor, action, subject, detail).await
    }

    /// Records the change, commits it, and waits until every process obeys it.
    pub(crate) async fn apply(
        mut self,
        action: &str,
        subject: &str,
        detail: &str,
    ) -> Result<Effects, AdminError> {
        self.record(action, subject, detail).await?;
        self.commit().await
    }

    /// Says whether something that a tool needs is there, for [`Setup::has`](crate::Setup::has).
    pub async fn provide(&mut self, prerequisite: &str, is_there: bool) -> Result<(), StoreError> {
        let statement = match is_there {
            true => "INSERT INTO prerequisites (name) VALUES ($1) ON CONFLICT DO NOTHING",
            false => "DELETE FROM prerequisites WHERE name = $1",
        };
        self.moves_prerequisite |= sql(statement).bind(prerequisite).execute(&mut self.tx).await? > 0;
        Ok(())
    }

    /// Records and commits a change to another crate's tables. It waits only if a prerequisite came or went.
    pub async fn save(mut self, action: &str, subject: &str, detail: &str) -> Result<Effects, AdminError> {
        self.record(action, subject, detail).await?;
        if self.moves_prerequisite {
            return self.commit().await;
        }
        self.tx.announce(Topic::Content, "");
        self.tx.commit().await?;
        Ok(Effects::new())
    }

    /// For what the server found by itself: this process obeys it on return, and nobody waits for the others.
    pub(crate) async fn commit_now(mut self) -> Result<(), AdminError> {
        self.tx.announce(Topic::Config, "");
        self.tx.commit().await?;
        self.runtime.catch_up().await.map(drop)
    }

    pub(crate) async fn commit(mut self) -> Result<Effects, AdminError> {
        self.tx.announce(Topic::Config, "");
        self.tx.commit().await?;
        tokio::time::sleep(LEASE).await;
        Ok(self.runtime.snapshot().await?.catalog.effects_since(&self.before.catalog))
    }
}

pub(crate) async fn record_change(
    db: &mut AnyConnection,
    actor: &str,
    action: &str,
    subject: &str,
    detail: &str,
) -> Result<(), StoreError> {
    sql("INSERT INTO admin_changes (id, at, actor, action, subject, detail) VALUES ($1, $2, $3, $4, $5, $6)")
        .bind(new_id())
        .bind(now())
        .bind_all([actor, action, subject, detail])
        .execute(db)
        .await
        .map(drop)
}
