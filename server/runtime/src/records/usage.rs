//! Calls, errors and time by tool and hour, kept as they happen so that the dashboard reads no records.

use std::ops::AddAssign;

use aihummer_model::{AdminError, CallStatus, HourUsage, ToolUsage};
use sqlx::AnyConnection;

use crate::{
    Runtime,
    ids::HOUR,
    now,
    store::{StoreError, sql},
};

pub(super) const HOURS: i64 = 24;

#[derive(Default)]
pub(crate) struct Usage(HourUsage);

impl Usage {
    pub(crate) fn of(status: CallStatus, total_micros: i64) -> Self {
        let is_error = matches!(status, CallStatus::Refused | CallStatus::Failed | CallStatus::Interrupted);
        Self(HourUsage { calls: 1, errors: is_error.into(), total_micros })
    }

    pub(crate) async fn add_to(self, db: &mut AnyConnection, tool: &str) -> Result<(), StoreError> {
        sql("INSERT INTO tool_usage (tool, hour, calls, errors, total_micros) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (hour, tool) DO UPDATE SET calls = tool_usage.calls + $3, errors = tool_usage.errors + $4,
                 total_micros = tool_usage.total_micros + $5")
        .bind(tool)
        .bind_all([now() / HOUR, self.0.calls, self.0.errors, self.0.total_micros])
        .execute(db)
        .await
        .map(drop)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, Self(more): Self) {
        self.0.calls += more.calls;
        self.0.errors += more.errors;
        self.0.total_micros += more.total_micros;
    }
}

impl Runtime {
    /// For every tool, used or not.
    pub async fn tool_usage(&self) -> Result<Vec<ToolUsage>, AdminError> {
        let first = now() / HOUR - (HOURS - 1);
        let rows: Vec<(String, i64, i64, i64, i64)> =
            sql("SELECT tool, hour, calls, errors, total_micros FROM tool_usage WHERE hour >= $1")
                .bind(first)
                .all(&mut *self.0.store.read().await?)
                .await?;
        let usage_of = |tool: &String| {
            let mut hours = vec![HourUsage::default(); HOURS as usize];
            for &(_, hour, calls, errors, total_micros) in rows.iter().filter(|row| row.0 == *tool) {
                if let Some(slot) = hours.get_mut((hour - first) as usize) {
                    *slot = HourUsage { calls, errors, total_micros };
                }
            }
            ToolUsage { tool: tool.clone(), hours }
        };
        Ok(self.0.tools.iter().map(|tool| usage_of(&tool.spec().name)).collect())
    }
}
