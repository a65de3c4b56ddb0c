//! The one road that every call takes:
//! find the tool → validate the arguments → run, ask or refuse → run under limits → record.
//!
//! An ungated read runs in its request and is recorded afterwards (`read`). Any other call is committed
//! first (`admit`), runs in a task of its own (`run`), and the request only waits for it (`wait`).

mod admit;
mod call_result;
mod cancels;
mod console;
mod heartbeat;
mod ledger;
mod limits;
mod outcome;
mod read;
mod repeat;
mod run;
mod shares;
mod wait;
mod waiters;

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use tokio::task::JoinError;

pub(crate) use admit::Request;
pub use call_result::{CALL_RESULT, with_call_result};
pub(crate) use cancels::Cancels;
pub(crate) use heartbeat::Heartbeats;
pub(crate) use ledger::{Ledger, LedgerQueue};
pub(crate) use outcome::Ending;
pub use outcome::{CallError, Outcome, codes};
pub(crate) use shares::{Place, Shares};
pub(crate) use waiters::Waiters;

use crate::{
    CallContext, Caller, Invocation, Progress, Runtime, Snapshot, ids::new_id, json_depth, now,
    records::Begun, settings::builtin::APPROVAL_WAIT, unwrap_call,
};

/// How long a request waits for a call that needs no person. Common clients give up at 60 seconds.
const RUN_WAIT: Duration = Duration::from_secs(45);
const MAX_IDEMPOTENCY_KEY_BYTES: usize = 255;
/// Well below what the JSON parser takes, so that stored arguments can always be read again.
const MAX_DEPTH: usize = 64;

#[derive(Clone, Default)]
pub struct CallOptions {
    pub idempotency_key: Option<String>,
    pub wait: Option<Duration>,
    /// No wait is longer, whether for a person or for the run.
    pub longest_wait: Option<Duration>,
    /// A tool makes it, and may withdraw it: it is nobody's repeat, and nobody joins it.
    pub is_step: bool,
    /// Names the request, so that [`Runtime::end_wait`] can find it.
    pub request_tag: Option<String>,
    pub progress: Option<Progress>,
}

/// A valid call, and the road that it takes.
struct Plan {
    invocation: Box<dyn Invocation>,
    context: CallContext,
    gated: bool,
    /// Who lifted its gate for a while.
    allowed_by: Option<String>,
}

impl Plan {
    fn is_committed_first(&self) -> bool {
        self.gated || self.allowed_by.is_some() || self.invocation.writes()
    }

    fn wait(&self) -> Duration {
        if self.gated { self.context.approval_wait() } else { self.context.run_wait() }
    }
}

/// `refused` says that nothing ran. A repeat of a call that did run, or may yet, must not be told so: its
/// agent would do the write again. So it joins that call, though a new one would be refused.
struct Repeat {
    must_have_run: bool,
    wait: Duration,
}

impl Runtime {
    pub async fn call_as(
        &self,
        caller: &Caller,
        tool: &str,
        arguments: Value,
        options: CallOptions,
    ) -> Outcome {
        let snapshot = match self.snapshot().await {
            Ok(snapshot) => snapshot,
            Err(error) => return Outcome::refused(error.into()),
        };
        let (tool, mut arguments) = unwrap_call(tool, arguments);
        let tool = &*tool;
        // Models in strict mode send every optional argument, as null.
        match &mut arguments {
            Value::Object(given) => {
                given.retain(|name, value| !value.is_null() || snapshot.catalog.requires(tool, name))
            }
            Value::Null => arguments = Value::Object(serde_json::Map::new()),
            _ => {}
        }
        let begun = Begun::new(new_id(), &snapshot, caller, tool, &arguments);
        // A step counts as part of the call that makes it.
        let counts = tool != CALL_RESULT && !options.is_step;
        let place = counts.then(|| self.0.shares.take(caller, &snapshot.setup.settings)).transpose();
        let (refusal, repeat) = match (self.plan(&snapshot, caller, tool, &arguments, options.clone()), place)
        {
            (Ok(mut plan), Ok(place)) => {
                plan.context.place = place;
                return match plan.is_committed_first() {
                    true => Box::pin(self.commit_and_wait(begun, plan, arguments)).await,
                    false => self.read(begun, plan, &arguments).await,
                };
            }
            (Ok(plan), Err(limit)) => {
                (limit, plan.is_committed_first().then(|| Repeat { must_have_run: false, wait: plan.wait() }))
            }
            (Err(error), place) => {
                let may_have_run = error.code != codes::INVALID_ARGUMENTS
                    && snapshot.renew(caller).is_some()
                    && snapshot.catalog.contains(tool);
                let repeat = Repeat { must_have_run: true, wait: options.wait.unwrap_or(RUN_WAIT) };
                (place.err().unwrap_or(error), may_have_run.then_some(repeat))
            }
        };
        if let Some(Repeat { must_have_run, wait }) = repeat
            && let Ok(Some(id)) =
                Box::pin(self.find_earlier(&begun, &arguments, &options, must_have_run)).await
        {
            return Box::pin(self.wait_for(caller, &id, wait, options.request_tag.as_deref())).await;
        }
        self.record(begun, Ending::refused(refusal)).await
    }

    /// Records a request that a door could not even read, and gives its answer.
    pub async fn refuse(&self, caller: &Caller, tool: &str, error: CallError) -> Outcome {
        let Ok(snapshot) = self.snapshot().await else { return Outcome::refused(error) };
        self.record(Begun::new(new_id(), &snapshot, caller, tool, &Value::Null), Ending::refused(error)).await
    }

    /// For a call that has no effect of its own, and so is answered even if it cannot be recorded.
    async fn record(&self, begun: Begun, ending: Ending) -> Outcome {
        match self.0.recorder.reserve(begun).await {
            Ok(slot) => slot.end(ending),
            Err(_) => ending.of(new_id()),
        }
    }

    /// The policy, for a new call and again for an approved one.
    fn plan(
        &self,
        snapshot: &Arc<Snapshot>,
        caller: &Caller,
        tool: &str,
        arguments: &Value,
        options: CallOptions,
    ) -> Result<Plan, CallError> {
        let caller = snapshot.renew(caller).ok_or_else(CallError::key_ended)?;
        let entry = snapshot.find_tool(caller, tool)?;
        if !arguments.is_object() {
            return Err(CallError::new(codes::INVALID_ARGUMENTS, "The arguments must be a JSON object."));
        }
        if json_depth(arguments) > MAX_DEPTH {
            let message = format!("The arguments can be nested at most {MAX_DEPTH} deep.");
            return Err(CallError::new(codes::INVALID_ARGUMENTS, message));
        }
        if options.idempotency_key.as_ref().is_some_and(|key| key.len() > MAX_IDEMPOTENCY_KEY_BYTES) {
            let message = format!("An Idempotency-Key can have at most {MAX_IDEMPOTENCY_KEY_BYTES} bytes.");
            return Err(CallError::new(codes::INVALID_ARGUMENTS, message));
        }
        let invocation = limits::prepare(&entry.tool, arguments)?;
        let gated = entry.gates(caller, invocation.writes());
        let allowed_by = gated.then(|| snapshot.allowance(&caller.id, tool, now())).flatten();
        let context = CallContext {
            runtime: self.clone(),
            snapshot: snapshot.clone(),
            caller: caller.clone(),
            tool: entry.tool.clone(),
            options,
            recheck: false,
            place: None,
        };
        Ok(Plan { invocation, context, gated: gated && allowed_by.is_none(), allowed_by })
    }
}

/// What a task of ours gives. A tool's panic is caught where the tool runs, so any other is passed on.
async fn joined<T>(task: impl Future<Output = Result<T, JoinError>>) -> T {
    task.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

impl CallContext {
    fn approval_wait(&self) -> Duration {
        self.capped(self.options.wait.unwrap_or_else(|| self.settings().duration(&APPROVAL_WAIT)))
    }

    /// `wait=0` means "not for a person": a quick call is still answered with its result.
    fn run_wait(&self) -> Duration {
        self.capped(self.options.wait.map_or(RUN_WAIT, |wait| wait.max(Duration::from_secs(1))))
    }

    fn capped(&self, wait: Duration) -> Duration {
        self.options.longest_wait.map_or(wait, |longest| wait.min(longest))
    }
}
