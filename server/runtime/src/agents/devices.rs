//! Pairing codes, and the devices that redeem them. A device is no caller: its token only proves who it is.

use std::{sync::LazyLock, time::Duration};

use aihummer_model::{AdminError, DeviceList, DeviceView, read_device_text};
use regex::Regex;

use crate::{
    Actor, CallContext, Runtime, Setup, ToolError,
    change::record_change,
    ids::{MINUTE, digest, millis, new_id, new_token, random_bytes},
    now,
    records::{Secrets, pattern},
    store::{StoreError, Topic, Tx, sql},
    throttle::{Limit, count_attempt},
};

/// With no vowel or digit, a code spells no word, is hard to misread, and can be told from honest text.
const CODE_LETTERS: &str = "BCDFGHJKLMNPQRSTVWXZ";
const CODE_LENGTH: usize = 8;
const MAX_OPEN_CODES: i64 = 100;
const WRONG_CODES_PER_ADDRESS: i64 = 5;
/// Bounds guessing from many addresses. It takes 24 of them to reach it.
const WRONG_CODES_IN_ALL: i64 = 120;
const TOKEN_PREFIX: &str = "ahd-";
const LISTED: i64 = 100;
/// The actor of a pairing. No person's name has brackets.
const DEVICE: &str = "(device)";

/// Between a code's halves: spaces, any dash, an underscore or a dot.
const JOINT: &str = r"[\s\p{Pd}−_.]";

/// Every spelling of a code that is redeemed. With any sign between any letters, `https://www` would be one.
fn spelling() -> String {
    let letter = letter();
    let half = format!(r"{letter}(?:\s*{letter}){{{}}}", CODE_LENGTH / 2 - 1);
    format!("{half}{JOINT}*{half}")
}

fn letter() -> String {
    format!("[{CODE_LETTERS}{}]", CODE_LETTERS.to_lowercase())
}

/// A code in a text, as a regular expression. It takes in the consonants that follow, or in `HTML KXPD-RTWM` it
/// would leave half of the code.
pub(crate) fn code_pattern() -> String {
    format!(r"(?-u:\b)_*{}(?:{JOINT}+{}{{1,{CODE_LENGTH}}})*_*(?-u:\b)", spelling(), letter())
}

#[derive(sqlx::FromRow)]
struct Device {
    id: String,
    name: String,
    label: String,
    agent: String,
    paired_at: i64,
    last_seen_at: Option<i64>,
}

impl From<Device> for DeviceView {
    fn from(Device { id, name, label, agent, paired_at, last_seen_at }: Device) -> Self {
        Self { id, name, label, agent, paired_at, last_seen_at }
    }
}

/// The only time that a code is seen.
pub struct PairingCode {
    pub code: String,
    pub expires_at: i64,
    pub redeem_url: String,
}

impl CallContext {
    pub async fn issue_pairing_code(&self, label: &str, life: Duration) -> Result<PairingCode, ToolError> {
        let (code, expires_at) = (new_code(), now() + millis(life));
        let stored = async {
            let mut tx = self.runtime.0.store.write().await?;
            sql("DELETE FROM pairing_codes WHERE expires_at <= $1").bind(now()).execute(&mut tx).await?;
            let open = sql("SELECT COUNT(*) FROM pairing_codes WHERE caller_id = $1").bind(&self.caller.id);
            if open.number(&mut tx).await? >= MAX_OPEN_CODES {
                return Ok(false);
            }
            let hash = self.runtime.hash_code(&code);
            insert_code(&mut tx, [&hash, &self.caller.id, &self.caller.credential, label], expires_at)
                .await?;
            tx.commit().await.map(|()| true)
        };
        if !stored.await.map_err(AdminError::from)? {
            let message = format!(
                "{MAX_OPEN_CODES} of your codes are still unused, which is the limit. Wait until one is redeemed \
                 or expires."
            );
            return Err(ToolError::forbidden(crate::codes::TOO_MANY_PENDING, message));
        }
        let redeem_url = format!("{}/v1/pairing/redeem", self.runtime.base_url());
        Ok(PairingCode { code, expires_at, redeem_url })
    }
}

impl Setup {
    /// Stores a code and undoes that. Gives the number of paired devices.
    pub async fn try_pairing(&self) -> Result<i64, AdminError> {
        let mut tx = self.store.write().await?;
        insert_code(&mut tx, [&new_id(), "", "", ""], 0).await?;
        Ok(sql("SELECT COUNT(*) FROM devices").number(&mut tx).await?)
    }
}

impl Runtime {
    /// Gives the new device and its token, or nothing for a code that is wrong, used or expired.
    pub async fn redeem_pairing_code(
        &self,
        code: &str,
        device_name: &str,
        client_address: &str,
    ) -> Result<Option<(DeviceView, String)>, AdminError> {
        let name = read_device_text("device_name", device_name)?;
        let snapshot = self.snapshot().await?;
        let by_address = Limit::of_address("pairing", client_address, WRONG_CODES_PER_ADDRESS);
        let limits = [&by_address, &Limit::new("pairing", WRONG_CODES_IN_ALL)];

        let mut tx = self.0.store.write().await?;
        count_attempt(&mut tx, &limits).await?;
        let taken = sql(
            "DELETE FROM pairing_codes WHERE code_hash = $1 AND expires_at > $2 RETURNING credential, label",
        );
        let taken =
            taken.bind(self.hash_code(code)).bind(now()).optional::<(String, String)>(&mut tx).await?;
        let issued = taken.and_then(|(credential, label)| Some((snapshot.callers.get(&credential)?, label)));
        let Some((issuer, label)) = issued else {
            tx.commit().await?;
            return Ok(None);
        };
        for limit in limits {
            limit.refund(&mut tx).await?;
        }
        let token = format!("{TOKEN_PREFIX}{}", new_token());
        let name = if name.is_empty() { "Unnamed device" } else { name };
        let device = DeviceView {
            id: new_id(),
            name: Secrets::default().redact(name).into(),
            label,
            agent: issuer.name.clone(),
            paired_at: now(),
            last_seen_at: None,
        };
        insert_device(&mut tx, &device, &token).await?;
        tx.commit().await?;
        Ok(Some((device, token)))
    }

    /// The device that holds this token, if any does. It reads the row, so a revocation holds at once.
    pub async fn validate_device(&self, token: &str) -> Result<Option<DeviceView>, AdminError> {
        let found =
            sql("SELECT id, name, label, agent, paired_at, last_seen_at FROM devices WHERE token_hash = $1");
        let found = found.bind(digest(token)).optional::<Device>(&mut *self.0.store.read().await?).await?;
        if let Some(device) = &found
            && device.last_seen_at.is_none_or(|seen| now() - seen > MINUTE)
        {
            let mut tx = self.0.store.write().await?;
            let seen = sql("UPDATE devices SET last_seen_at = $1 WHERE id = $2");
            seen.bind(now()).bind(&device.id).execute(&mut tx).await?;
            tx.announce(Topic::Content, "");
            tx.commit().await?;
        }
        Ok(found.map(Into::into))
    }

    /// The newest devices with this text in their name, label or agent.
    pub async fn devices(&self, text: &str) -> Result<DeviceList, AdminError> {
        let literal = text.trim().to_lowercase().replace('!', "!!").replace('%', "!%").replace('_', "!_");
        let mut db = self.0.store.read().await?;
        let found = sql("SELECT id, name, label, agent, paired_at, last_seen_at FROM devices
                         WHERE words_lower LIKE $1 ESCAPE '!' ORDER BY id DESC LIMIT $2");
        let found = found.bind(format!("%{literal}%")).bind(LISTED).all::<Device>(&mut db).await?;
        Ok(DeviceList {
            total: sql("SELECT COUNT(*) FROM devices").number(&mut db).await?,
            devices: found.into_iter().map(Into::into).collect(),
        })
    }

    /// Gives the device's name.
    pub async fn revoke_device(&self, by: &Actor, id: &str) -> Result<String, AdminError> {
        let mut change = self.change(by).await?;
        let removed = sql("DELETE FROM devices WHERE id = $1 RETURNING name").bind(id);
        let (name,) = (removed.optional::<(String,)>(&mut change.tx).await?)
            .ok_or_else(|| AdminError::Conflict("This device is not paired any more.".into()))?;
        change.save("device.revoke", &name, &format!("id: {id}")).await?;
        Ok(name)
    }

    /// The same for every spelling of a code. Only those that records mask give a code's hash.
    fn hash_code(&self, typed: &str) -> String {
        static WHOLE: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^{}$", spelling())));
        let found = WHOLE.find(typed.trim_matches(|sign: char| !sign.is_alphanumeric()));
        let letters = found.map_or("", |code| code.as_str()).replace(|sign: char| !sign.is_alphabetic(), "");
        self.0.vault.sign(&format!("pairing code {}", letters.to_uppercase()))
    }
}

async fn insert_code(tx: &mut Tx, texts: [&str; 4], expires_at: i64) -> Result<(), StoreError> {
    sql("INSERT INTO pairing_codes (code_hash, caller_id, credential, label, expires_at) VALUES ($1, $2, $3, $4, $5)")
        .bind_all(texts)
        .bind(expires_at)
        .execute(tx)
        .await
        .map(drop)
}

async fn insert_device(tx: &mut Tx, device: &DeviceView, token: &str) -> Result<(), StoreError> {
    let DeviceView { id, name, label, agent, .. } = device;
    sql("INSERT INTO devices (id, token_hash, name, label, agent, words_lower, paired_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7)")
    .bind_all([id, &digest(token), name, label, agent, &format!("{name}\n{label}\n{agent}").to_lowercase()])
    .bind(device.paired_at)
    .execute(tx)
    .await?;
    tx.announce(Topic::Content, "");
    record_change(tx, DEVICE, "device.pair", name, &format!("id: {id}; with a code from {agent}")).await
}

fn new_code() -> String {
    // So many more bits than a code holds that no letter is likelier than another.
    let mut random = u128::from_le_bytes(random_bytes());
    let base = CODE_LETTERS.len() as u128;
    let mut code = String::new();
    for _ in 0..CODE_LENGTH {
        code.push(CODE_LETTERS.as_bytes()[(random % base) as usize].into());
        random /= base;
    }
    code.insert(CODE_LENGTH / 2, '-');
    code
}
