//! Ungated reads: they run in the request, which takes them along when it is dropped.

use std::time::Duration;

use aihummer_model::CallStatus;
use futures::future::OptionFuture;
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use super::{
    CALL_RESULT, Ending, Outcome, Plan, cancels::Listening, joined, limits::execute, repeat::fingerprint,
};
use crate::{Runtime, records::Begun};

/// How much longer a request waits for its read once the server is told to stop.
const STOP_WAIT: Duration = Duration::from_secs(2);

impl Runtime {
    pub(super) async fn read(&self, begun: Begun, plan: Plan, arguments: &Value) -> Outcome {
        let Plan { invocation, context, .. } = plan;
        if context.tool.spec().name == CALL_RESULT {
            // It may wait for an hour, so it takes no place in the recorder's queue meanwhile. Its result is
            // another call's outcome, which stands in for its own.
            let mut own = self.record(begun, invocation.run(&context).await.into()).await;
            return own.result.take().and_then(|relayed| serde_json::from_value(relayed).ok()).unwrap_or(own);
        }
        let slot = match self.0.recorder.reserve(begun).await {
            Ok(slot) => slot,
            Err(error) => return Outcome::refused(error),
        };

        let patience = context.run_wait();
        // Before it sets out, so that no cancel comes too early.
        let listening = self.0.cancels.listen(&context);
        let mut work = Box::pin(async move { execute(invocation, &context).await });
        let stopping = async {
            self.0.stopping.cancelled().await;
            tokio::time::sleep(STOP_WAIT).await;
        };
        tokio::select! {
            biased;
            ending = &mut work => return slot.end(ending),
            Some(()) = OptionFuture::from(listening.as_ref().map(Listening::cancelled)) => {
                return slot.end(Ending::because(CallStatus::Withdrawn, "The caller cancelled it."));
            }
            () = tokio::time::sleep(patience) => {}
            () = stopping => {}
        }

        // It has outlasted the request, and its id may be revealed only once it is committed. It must go on
        // meanwhile: it may hold, or be next for, the very turn at writing that the commit waits for.
        drop(listening);
        let work = AbortOnDropHandle::new(tokio::spawn(work));
        let begun = slot.release();
        let (runtime, fingerprint) = (self.clone(), fingerprint(&begun, arguments));
        let handover = self.0.running.spawn(async move {
            let (id, call) = (begun.id.clone(), (&begun).into());
            match runtime.commit_running(begun, fingerprint).await {
                Ok(()) => {
                    runtime.0.running.spawn(runtime.clone().own(call, joined(work)));
                    Outcome::open(&id, CallStatus::Running)
                }
                Err(error) => Ending::with_error(CallStatus::Failed, error.into()).of(id),
            }
        });
        joined(handover).await
    }
}
