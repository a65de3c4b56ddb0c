//! Telling a call that is sent again from a new one.

use std::{collections::HashSet, sync::LazyLock};

use serde_json::Value;
use sqlx::AnyConnection;

use super::{CallError, CallOptions, codes, ledger::Start};
use crate::{
    Runtime,
    ids::{MINUTE, digest},
    now,
    records::Begun,
    store::{Bulk, StoreError, Tx, sql},
};

/// How long after a call's end a repeat collects its outcome, if no request has carried that yet.
const COLLECT_WINDOW: i64 = 10 * MINUTE;

static MAY_REPEAT: LazyLock<Bulk> = LazyLock::new(|| {
    Bulk::new(
        4,
        "SELECT column1 FROM (VALUES {rows}) AS given
         WHERE EXISTS (SELECT 1 FROM calls WHERE fingerprint = column2 AND collected = 0)
            OR EXISTS (SELECT 1 FROM calls WHERE caller_id = column3 AND idempotency_key = column4)",
    )
});

/// The same for the same caller, tool and arguments, whatever the order of their keys.
pub(super) fn fingerprint(begun: &Begun, arguments: &Value) -> String {
    let mut call = serde_json::json!([begun.caller_id, begun.tool, arguments]);
    call.sort_all_objects();
    digest(call.to_string())
}

/// The ids of those starts for which [`find_repeated`] may find something.
pub(super) async fn may_repeat(
    db: &mut AnyConnection,
    starts: &[&Start],
) -> Result<HashSet<String>, StoreError> {
    let mut doubtful = HashSet::new();
    for query in MAY_REPEAT.over(db, starts, |query, start| {
        query.bind_all([&start.begun.id, &start.fingerprint, &start.begun.caller_id]).bind(start.key.as_ref())
    }) {
        doubtful.extend(query.all::<(String,)>(db).await?.into_iter().map(|(id,)| id));
    }
    Ok(doubtful)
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
    /// The call that a refused one repeats.
    pub(super) async fn find_earlier(
        &self,
        begun: &Begun,
        arguments: &Value,
        options: &CallOptions,
        must_have_run: bool,
    ) -> Result<Option<String>, CallError> {
        let start = Start {
            begun: begun.clone(),
            fingerprint: fingerprint(begun, arguments),
            key: options.idempotency_key.clone(),
            allowed_by: None,
        };
        self.0.recorder.ledger.catch_up().await?;
        // By a read first, so that a flood of refused calls takes nobody's turn at writing.
        if may_repeat(&mut *self.0.store.read().await?, &[&start]).await?.is_empty() {
            return Ok(None);
        }
        let mut tx = self.0.store.write().await?;
        let mut id =
            find_repeated(&mut tx, &begun.caller_id, &start.fingerprint, start.key.as_deref()).await??;
        if must_have_run {
            let ran = sql(
                "SELECT id FROM calls WHERE id = $1 AND heartbeat_at IS NOT NULL AND status <> 'refused'",
            );
            id = ran.bind(id).optional::<(String,)>(&mut tx).await?.map(|(id,)| id);
        }
        if id.is_some() {
            tx.commit().await?;
        }
        Ok(id)
    }
}
