//! Passwords, and throttled attempts at them.

use std::sync::Arc;

use aihummer_model::{AdminError, MIN_PASSWORD_CHARS, Role};
use argon2::{Argon2, PasswordHasher, PasswordVerifier};

use super::{Login, User};
use crate::{
    Actor, Runtime,
    change::Change,
    store::{StoreError, sql},
    throttle::{Limit, count_attempt},
};

const MAX_PASSWORD_BYTES: usize = 1024;
const ATTEMPTS_PER_NAME: i64 = 5;
const ATTEMPTS_PER_ADDRESS: i64 = 30;

impl Runtime {
    /// The user of a session, as they are now. It reads no row.
    pub async fn user_of(&self, login: &Login) -> Result<Arc<User>, AdminError> {
        let snapshot = self.snapshot().await?;
        let user = snapshot.users.iter().find(|user| user.id == login.user_id && user.epoch == login.epoch);
        user.filter(|user| !user.disabled).cloned().ok_or(AdminError::LoggedOut)
    }

    /// An unknown name, a disabled user and a wrong password all get the same answer, in the same time.
    pub async fn log_in(
        &self,
        name: &str,
        password: &str,
        client_address: &str,
    ) -> Result<Arc<User>, AdminError> {
        let user = self.snapshot().await?.user(name).ok().filter(|user| !user.disabled);
        let hash = user.as_ref().and_then(|user| user.password_hash.clone());
        match (self.attempt(name, Some(client_address), password, hash).await?, user) {
            (true, Some(user)) => Ok(user),
            _ => Err(AdminError::invalid("password", "The name or the password is wrong.")),
        }
    }

    /// It ends every login of the user; the one returned can start a new one.
    pub async fn change_password(
        &self,
        user: &User,
        current: &str,
        new: &str,
    ) -> Result<Arc<User>, AdminError> {
        if !self.attempt(&user.name, None, current, user.password_hash.clone()).await? {
            return Err(AdminError::invalid("current", "The current password is wrong."));
        }
        self.set_password(&Actor::User(self.user_of(&user.login()).await?), &user.name, new).await?;
        self.snapshot().await?.user(&user.name)
    }

    pub async fn set_password(&self, by: &Actor, name: &str, password: &str) -> Result<(), AdminError> {
        let hash = self.hash_password(password).await?;
        let mut change = self.change(by).await?;
        let user = change.before.user(name)?;
        change.store_password(&user, hash).await?;
        change.commit().await.map(drop)
    }

    pub async fn create_user(
        &self,
        by: &Actor,
        name: &str,
        role: Role,
        password: &str,
    ) -> Result<(), AdminError> {
        let hash = self.hash_password(password).await?;
        let mut change = self.change(by).await?;
        change.insert_user(name, role, Some(hash)).await?;
        change.commit().await.map(drop)
    }

    pub(super) async fn hash_password(&self, password: &str) -> Result<String, AdminError> {
        if password.chars().count() < MIN_PASSWORD_CHARS || password.len() > MAX_PASSWORD_BYTES {
            let message = format!(
                "A password has at least {MIN_PASSWORD_CHARS} characters, and at most {MAX_PASSWORD_BYTES} bytes."
            );
            return Err(AdminError::invalid("password", message));
        }
        let hash = self.with_argon2(password, |argon2, password| argon2.hash_password(password).ok()).await;
        Ok(hash
            .flatten()
            .ok_or_else(|| AdminError::Unavailable("The password could not be hashed.".into()))?
            .to_string())
    }

    async fn with_argon2<T: Send + 'static>(
        &self,
        password: &str,
        work: impl FnOnce(Argon2, &[u8]) -> T + Send + 'static,
    ) -> Option<T> {
        let turn = self.0.password_turns.clone().acquire_owned().await;
        let password = password.to_owned();
        tokio::task::spawn_blocking(move || (work(Argon2::default(), password.as_bytes()), turn).0).await.ok()
    }

    /// Counts the attempt before it looks at the password, so that parallel guesses are counted too.
    async fn attempt(
        &self,
        name: &str,
        address: Option<&str>,
        password: &str,
        hash: Option<String>,
    ) -> Result<bool, AdminError> {
        let by_name = Limit::new(&format!("name {}", name.trim().to_lowercase()), ATTEMPTS_PER_NAME);
        let by_address = address.map(|address| Limit::of_address("login", address, ATTEMPTS_PER_ADDRESS));
        let limits: Vec<_> = [&by_name].into_iter().chain(&by_address).collect();
        let mut tx = self.0.store.write().await?;
        count_attempt(&mut tx, &limits).await?;
        tx.commit().await?;

        let verify = move |argon2: Argon2, password: &[u8]| match hash {
            Some(hash) => argon2.verify_password(password, hash.as_str()).is_ok(),
            None => std::hint::black_box(argon2.hash_password(password)).is_ok_and(|_| false),
        };
        let is_right =
            password.len() <= MAX_PASSWORD_BYTES && self.with_argon2(password, verify).await == Some(true);
        if is_right {
            let mut tx = self.0.store.write().await?;
            by_name.reset(&mut tx).await?;
            if let Some(by_address) = by_address {
                by_address.refund(&mut tx).await?;
            }
            tx.commit().await?;
        }
        Ok(is_right)
    }
}

impl Change<'_> {
    pub(super) async fn store_password(&mut self, user: &User, hash: String) -> Result<(), StoreError> {
        sql("UPDATE users SET password_hash = $1 WHERE id = $2")
            .bind(hash)
            .bind(&user.id)
            .execute(&mut self.tx)
            .await?;
        self.end_logins(user).await?;
        self.record("user.password", &user.name, "").await
    }
}
