//! Each agent's share of this process, so that one agent cannot starve the others.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{CallError, codes};
use crate::{
    Caller, Settings,
    settings::builtin::{AGENT_MAX_PER_MINUTE, AGENT_MAX_RUNNING},
};

const MINUTE: Duration = Duration::from_secs(60);

/// By the id of the caller.
#[derive(Default)]
pub(crate) struct Shares(Mutex<HashMap<String, Share>>);

struct Share {
    /// Each running call holds a clone.
    running: Arc<()>,
    /// Each call adds its part of a minute. A call that would take this over a minute ahead is refused.
    paid_until: Instant,
}

/// One of an agent's places for a running call, given back when it is dropped.
pub(crate) type Place = Arc<()>;

impl Shares {
    pub(super) fn take(&self, caller: &Caller, settings: &Settings) -> Result<Place, CallError> {
        let (most_running, most_per_minute) =
            (settings.number(&AGENT_MAX_RUNNING), settings.number(&AGENT_MAX_PER_MINUTE));
        let (now, mut shares) = (Instant::now(), self.0.lock());
        let share = shares
            .entry(caller.id.clone())
            .or_insert_with(|| Share { running: Arc::default(), paid_until: now });
        if Arc::strong_count(&share.running) > most_running as usize {
            let message = format!(
                "{most_running} of your calls are running, which is the limit. Send this one again when one has ended."
            );
            return Err(CallError::new(codes::TOO_MANY_RUNNING, message));
        }
        if let Some(cost) = MINUTE.checked_div(most_per_minute as u32) {
            let paid_until = share.paid_until.max(now) + cost;
            if paid_until > now + MINUTE {
                let wait = (paid_until - (now + MINUTE)).as_secs() + 1;
                let message = format!(
                    "You may make {most_per_minute} calls a minute. Send this one again in {wait} s."
                );
                return Err(CallError::new(codes::RATE_LIMITED, message));
            }
            share.paid_until = paid_until;
        }
        Ok(share.running.clone())
    }
}
