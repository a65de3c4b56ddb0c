//! Calls, errors and time by tool and hour, kept as they happen so that the dashboard reads no records.

use std::collections::HashMap;

use aihummer_model::{AdminError, CallStatus, HourUsage, ToolUsage};
use sqlx::AnyConnection;
use std::collections::BTreeMap;

use crate::{
    Runtime,
    ids::HOUR,
    now,
    store::{StoreError, sql},
};

pub(super) const HOURS: i64 = 24;

/// What a batch of ended calls adds, by tool.
#[derive(Default)]
pub(crate) struct Usage<'a>(HashMap<&'a str, HourUsage>);

impl<'a> Usage<'a> {
    pub(crate) fn count(&mut self, tool: &'a str, status: CallStatus, micros: i64) {
        let usage = self.0.entry(tool).or_default();
        usage.calls += 1;
        usage.errors +=
            i64::from(matches!(status, CallStatus::Refused | CallStatus::Failed | CallStatus::Interrupted));
        usage.total_micros += micros;
    }

    pub(crate) async fn save(self, db: &mut AnyConnection) -> Result<(), StoreError> {
        for (tool, usage) in self.0 {
            sql(
                "INSERT INTO tool_usage (tool, hour, calls, errors, total_micros) VALUES ($1, $2, $3, $4, $5)
                 ON CONFLICT (hour, tool) DO UPDATE SET calls = tool_usage.calls + $3,
                     errors = tool_usage.errors + $4, total_micros = tool_usage.total_micros + $5",
            )
            .bind(tool)
            .bind_all([now() / HOUR, usage.calls, usage.errors, usage.total_micros])
            .execute(db)
            .await?;
        }
        Ok(())
    }
}

impl Runtime {
    /// For the tools that were used, by name.
    pub async fn tool_usage(&self) -> Result<Vec<ToolUsage>, AdminError> {
        let first = now() / HOUR - (HOURS - 1);
        let rows: Vec<(String, i64, i64, i64, i64)> =
            sql("SELECT tool, hour, calls, errors, total_micros FROM tool_usage WHERE hour >= $1")
                .bind(first)
                .all(&mut *self.0.store.read().await?)
                .await?;
        let mut usage = BTreeMap::new();
        for (tool, hour, calls, errors, total_micros) in rows {
            let hours = usage.entry(tool).or_insert_with(|| vec![HourUsage::default(); HOURS as usize]);
            if let Some(slot) = hours.get_mut((hour - first) as usize) {
                *slot = HourUsage { calls, errors, total_micros };
            }
        }
        Ok(usage.into_iter().map(|(tool, hours)| ToolUsage { tool, hours }).collect())
    }
}
