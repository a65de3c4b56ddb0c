//! Counting attempts at a secret, in the database, so that a limit holds across replicas.

use std::net::{IpAddr, Ipv6Addr};

use aihummer_model::AdminError;

use crate::{
    ids::{MINUTE, SECOND, digest},
    now,
    store::{StoreError, Tx, sql},
};

const WINDOW: i64 = MINUTE;

/// How many attempts one subject may make in a minute.
pub(crate) struct Limit {
    subject_hash: String,
    attempts: i64,
}

impl Limit {
    pub(crate) fn new(subject: &str, attempts: i64) -> Self {
        Self { subject_hash: digest(subject), attempts }
    }

    /// One IPv6 client holds a whole /64, so that counts as one address.
    pub(crate) fn of_address(purpose: &str, address: &str, attempts: i64) -> Self {
        let client = match address.parse().map(|address: IpAddr| address.to_canonical()) {
            Ok(IpAddr::V6(address)) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).to_string(),
            Ok(address) => address.to_string(),
            Err(_) => address.into(),
        };
        Self::new(&format!("{purpose} from {client}"), attempts)
    }

    /// Takes one attempt back.
    pub(crate) async fn refund(&self, tx: &mut Tx) -> Result<(), StoreError> {
        let refund = sql("UPDATE login_attempts SET attempts = attempts - 1 WHERE subject_hash = $1");
        refund.bind(&self.subject_hash).execute(tx).await.map(drop)
    }

    pub(crate) async fn reset(&self, tx: &mut Tx) -> Result<(), StoreError> {
        let reset = sql("DELETE FROM login_attempts WHERE subject_hash = $1");
        reset.bind(&self.subject_hash).execute(tx).await.map(drop)
    }
}

/// Counts an attempt against each limit. Drop the turn if it is refused: then it counts against none, and
/// whoever is past a limit of their own cannot use up one that others share.
pub(crate) async fn count_attempt(tx: &mut Tx, limits: &[&Limit]) -> Result<(), AdminError> {
    sql("DELETE FROM login_attempts WHERE expires_at < $1").bind(now()).execute(tx).await?;
    for limit in limits {
        let counted =
            sql("INSERT INTO login_attempts (subject_hash, expires_at, attempts) VALUES ($1, $2, 1)
                           ON CONFLICT (subject_hash) DO UPDATE SET attempts = login_attempts.attempts + 1
                           RETURNING attempts, expires_at");
        let counted =
            counted.bind(&limit.subject_hash).bind(now() + WINDOW).optional::<(i64, i64)>(tx).await?;
        if let Some((_, until)) = counted.filter(|(attempts, _)| *attempts > limit.attempts) {
            return Err(AdminError::Throttled { seconds: (until - now()) / SECOND + 1 });
        }
    }
    Ok(())
}
