//! Telling a call that is sent again from a new one.

use serde_json::Value;

use super::{CallError, CallOptions, Ending, Outcome, RUN_WAIT, codes};
use crate::{
    Caller, Runtime,
    ids::{MINUTE, digest},
    now,
    records::Begun,
    store::{StoreError, Tx, sql},
};

/// How long after a call's end a repeat collects its outcome, if no request has carried that yet.
const COLLECT_WINDOW: i64 = 10 * MINUTE;

/// The same for the same caller, tool and arguments, whatever the order of their keys.
pub(super) fn fingerprint(begun: &Begun, arguments: &Value) -> String {
    let mut call = serde_json::json!([begun.caller_id, begun.tool, arguments]);
    call.sort_all_objects();
    digest(call.to_string())
}

/// The inner error refuses this call alone. The outer one has spoilt the whole turn.
pub(super) async fn find_repeated(
    tx: &mut Tx,
    caller_id: &str,
    fingerprint: &str,
    key: Option<&str>,
) -> Result<Result<Option<String>, CallError>, StoreError> {
    if let Some(key) = key {
        let keyed = sql("SELECT id, fingerprint FROM calls WHERE caller_id = $1 AND idempotency_key = $2");
        match keyed.bind_all([caller_id, key]).optional::<(String, String)>(tx).await? {
            Some((id, same)) if same == fingerprint => return Ok(Ok(Some(id))),
            Some(_) => {
                let message =
                    "This Idempotency-Key was used for another tool or other arguments. Use a new key.";
                return Ok(Err(CallError::new(codes::IDEMPOTENCY_CONFLICT, message)));
            }
            None => {}
        }
    }
    // The key goes to a call that had none, so that the next repeat finds it by the key.
    let joined = sql("UPDATE calls SET idempotency_key = COALESCE(idempotency_key, $2) WHERE id = (
                          SELECT id FROM calls WHERE fingerprint = $1 AND collected = 0
                          AND (idempotency_key IS NULL OR $2 IS NULL) AND (ended_at IS NULL OR ended_at > $3)
                          ORDER BY id DESC LIMIT 1)
                      RETURNING id");
    let joined =
        joined.bind(fingerprint).bind(key).bind(now() - COLLECT_WINDOW).optional::<(String,)>(tx).await?;
    Ok(Ok(joined.map(|(id,)| id)))
}

impl Runtime {
    /// `refused` says that nothing ran. A repeat of a call that did run, before its tool was taken away, must
    /// not be told so: its agent would do the write again.
    pub(super) async fn refuse_unless_it_ran(
        &self,
        caller: &Caller,
        begun: Begun,
        arguments: &Value,
        options: CallOptions,
        refusal: CallError,
    ) -> Outcome {
        let (fingerprint, key) = (fingerprint(&begun, arguments), options.idempotency_key.clone());
        let earlier = async {
            let mut tx = self.0.store.write().await?;
            let id = find_repeated(&mut tx, &caller.id, &fingerprint, key.as_deref()).await??;
            let ran = sql(
                "SELECT id FROM calls WHERE id = $1 AND heartbeat_at IS NOT NULL AND status <> 'refused'",
            );
            let ran: Option<(String,)> = ran.bind(id).optional(&mut tx).await?;
            if ran.is_some() {
                tx.commit().await?;
            }
            Ok::<_, CallError>(ran)
        };
        // Bad arguments never ran, and are not worth a turn at writing.
        if refusal.code != codes::INVALID_ARGUMENTS
            && let Ok(Some((id,))) = earlier.await
        {
            return self
                .wait_for(caller, &id, options.wait.unwrap_or(RUN_WAIT), options.request_tag.as_deref())
                .await;
        }
        self.record(begun, Ending::refused(refusal)).await
    }
}
