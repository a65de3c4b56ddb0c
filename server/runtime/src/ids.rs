//! The clock, ids that sort by it, and random tokens.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use sha2::{Digest, Sha256};
use uuid::Uuid;

pub(crate) const SECOND: i64 = 1000;
pub(crate) const MINUTE: i64 = 60 * SECOND;
pub(crate) const HOUR: i64 = 60 * MINUTE;
pub(crate) const DAY: i64 = 24 * HOUR;

/// Milliseconds since the Unix epoch.
pub fn now() -> i64 {
    millis(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default())
}

pub(crate) fn millis(span: Duration) -> i64 {
    span.as_millis() as i64
}

pub fn new_id() -> String {
    Uuid::now_v7().simple().encode_lower(&mut Uuid::encode_buffer()).into()
}

/// Sorts after every id made before `time` and before every other, so a time range is a range of ids.
pub(crate) fn id_floor(time: i64) -> String {
    format!("{:012x}", time.clamp(0, 0xffff_ffff_ffff))
}

pub(crate) fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

pub(crate) fn new_token() -> String {
    hex::encode(random_bytes::<24>())
}

/// Enough for tokens, which are too random to guess. Passwords use argon2.
pub fn digest(text: impl AsRef<[u8]>) -> String {
    // Every call takes one, and `hex::encode` is slower than the hash.
    let mut digits = vec![0; 64];
    hex::encode_to_slice(Sha256::digest(text), &mut digits).expect("32 bytes take 64 digits");
    String::from_utf8(digits).unwrap_or_default()
}
