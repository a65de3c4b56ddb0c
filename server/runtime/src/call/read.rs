//! Ungated reads: they run in the request, which takes them along when it is dropped.

use aihummer_model::CallStatus;
use serde_json::Value;

use super::{CALL_RESULT, Ending, Outcome, Plan, admit::fingerprint, limits::execute};
use crate::Runtime;

impl Runtime {
    pub(super) async fn read(&self, begun: crate::records::Begun, plan: Plan, arguments: &Value) -> Outcome {
        let slot = match self.0.recorder.reserve(begun).await {
            Ok(slot) => slot,
            Err(error) => return Outcome::refused(error),
        };
        let Plan { invocation, context, .. } = plan;
        if context.tool.spec().name == CALL_RESULT {
            // It waits by itself, and its result is another call's outcome, which stands in for its own.
            let mut own = slot.end(invocation.run(&context).await.into());
            return own.result.take().and_then(|relayed| serde_json::from_value(relayed).ok()).unwrap_or(own);
        }

        let patience = context.run_wait();
        let mut work = Box::pin(async move { execute(invocation, &context).await });
        if let Ok(ending) = tokio::time::timeout(patience, &mut work).await {
            return slot.end(ending);
        }

        // It has outlasted the request. Its id may be revealed only once it is committed.
        let begun = slot.release();
        let (runtime, fingerprint) = (self.clone(), fingerprint(&begun, arguments));
        let handover = self.0.running.spawn(async move {
            let id = begun.id.clone();
            match runtime.commit_running(&begun, &fingerprint).await {
                Ok(()) => {
                    runtime.0.running.spawn(runtime.clone().own(id.clone(), begun.tool, work));
                    Outcome::open(&id, CallStatus::Running)
                }
                Err(error) => Ending::with_error(CallStatus::Failed, error.into()).of(id),
            }
        });
        handover.await.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()))
    }
}
