//! What an operator sees of calls: a line in the log as each one ends, and Prometheus metrics.

use std::sync::{LazyLock, atomic::AtomicU64};

use aihummer_model::{AdminError, CallStatus};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::{ConstGauge, Gauge},
        histogram::Histogram,
        info::Info,
    },
    registry::Registry,
};

use crate::{
    Kind, Runtime, Setting, digest, now,
    store::{Readiness, Tx, sql},
};

pub(crate) static METRICS_TOKEN: Setting = Setting {
    key: "AIHUMMER_METRICS_TOKEN",
    title: "Token for /metrics",
    group: "Results and records",
    help: "Prometheus sends it as a bearer token. While it is empty, /metrics is off.",
    help_ru: "Prometheus передаёт его как bearer-токен. Пока он пуст, /metrics выключен.",
    kind: Kind::Custom(|typed| {
        match typed.len() >= 16 && typed.bytes().all(|byte| byte.is_ascii_graphic()) {
            true => Ok(typed.into()),
            false => {
                Err("16 or more ASCII characters with no space, as `openssl rand -hex 16` prints".into())
            }
        }
    }),
    default: "",
    stored_only: false,
    secret: true,
};

const SECONDS: [f64; 11] = [0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 60.0, 300.0];

type Label = [(&'static str, String); 1];
type Status = [(&'static str, &'static str); 1];

static ENDED: LazyLock<Family<(Label, Status), Counter>> = LazyLock::new(Family::default);
static DURATIONS: LazyLock<Family<Label, Histogram>> =
    LazyLock::new(|| Family::new_with_constructor(|| Histogram::new(SECONDS)));

/// A call whose end this process has committed. It holds nothing of the arguments or the result.
pub(crate) struct Ended<'a> {
    pub(crate) id: &'a str,
    pub(crate) agent: &'a str,
    /// Empty if there is no such tool: a caller could make up any number of names.
    pub(crate) tool: &'a str,
    pub(crate) status: CallStatus,
    pub(crate) code: Option<&'a str>,
    /// How long it ran, if it did.
    pub(crate) micros: Option<i64>,
    /// An ungated read or a refusal. These come by the thousand.
    pub(crate) is_routine: bool,
}

impl Ended<'_> {
    pub(crate) fn report(&self) {
        let Self { id: call, agent, tool, code, micros, .. } = *self;
        let status: &'static str = self.status.into();
        let label = [("tool", tool.to_owned())];
        if let Some(micros) = micros.filter(|_| self.status != CallStatus::Refused) {
            DURATIONS.get_or_create(&label).observe(micros as f64 / 1e6);
        }
        ENDED.get_or_create(&(label, [("status", status)])).inc();
        if self.is_routine && self.status != CallStatus::Failed {
            tracing::debug!(target: "aihummer::calls", call, agent, tool, status, code, micros, "a call ended");
        } else {
            tracing::info!(target: "aihummer::calls", call, agent, tool, status, code, micros, "a call ended");
        }
    }
}

impl Tx {
    /// Reports the calls that a statement ending in `RETURNING id, agent, tool` has ended with no run to time.
    pub(crate) fn report_ended(&mut self, calls: Vec<(String, String, String)>, status: CallStatus) {
        self.after_commit(move || {
            for (id, agent, tool) in &calls {
                Ended { id, agent, tool, status, code: None, micros: None, is_routine: false }.report();
            }
        });
    }
}

impl Runtime {
    /// In the OpenMetrics text format. It answers while the database is down too, by the last token it knew.
    pub async fn metrics(&self, token: &str, readiness: &Readiness) -> Result<String, AdminError> {
        let current = self.snapshot().await;
        let is_current = current.is_ok();
        let snapshot = current.or_else(|error| self.last_snapshot().ok_or(error))?;
        match snapshot.setup.settings.text(&METRICS_TOKEN) {
            "" => return Err(AdminError::NotFound(format!("/metrics is off. Set {}.", METRICS_TOKEN.key))),
            // Digests, so that the time taken tells nothing of the token.
            expected if digest(expected) != digest(token) => return Err(AdminError::LoggedOut),
            _ => {}
        }

        let mut registry = Registry::default();
        if let Some(bytes) = resident_bytes() {
            registry.register("process_resident_memory_bytes", "Resident memory", ConstGauge::new(bytes));
        }
        let ours = registry.sub_registry_with_prefix("aihummer");
        ours.register("build", "The release", Info::new([("version", env!("CARGO_PKG_VERSION"))]));
        ours.register("calls", "Calls that this server has ended", ENDED.clone());
        ours.register(
            "call_duration_seconds",
            "Time spent running, not waiting for a person",
            DURATIONS.clone(),
        );
        let is_ready = is_current && readiness.check(self).await.is_ok();
        ours.register("ready", "Whether /readyz answers 200", ConstGauge::new(i64::from(is_ready)));
        // The other figures are worth having without these.
        if is_current {
            drop(self.register_state(ours).await);
        }
        let mut text = String::new();
        encode(&mut text, &registry).expect("a string takes every write");
        Ok(text)
    }

    async fn register_state(&self, registry: &mut Registry) -> Result<(), AdminError> {
        let tools = Family::<Label, Gauge>::default();
        for tool in self.tools().await? {
            tools.get_or_create(&[("tool", tool.name)]).set(tool.off.is_none().into());
        }
        registry.register("tool_on", "Whether agents can call the tool", tools);

        let (open, oldest) =
            (Family::<Label, Gauge>::default(), Family::<Label, Gauge<f64, AtomicU64>>::default());
        let mut db = self.0.store.read().await?;
        for status in [CallStatus::Pending, CallStatus::Approved, CallStatus::Running] {
            let found = sql("SELECT COUNT(*), MIN(at) FROM calls WHERE status = $1").bind(status);
            let (count, first): (i64, Option<i64>) = found.optional(&mut db).await?.unwrap_or_default();
            let label = [("status", status.to_string())];
            open.get_or_create(&label).set(count);
            oldest.get_or_create(&label).set(first.map_or(0, |at| now() - at) as f64 / 1e3);
        }
        registry.register("open_calls", "Calls that have not ended, on all replicas", open);
        registry.register("oldest_open_call_seconds", "The age of the oldest of them", oldest);
        Ok(())
    }
}

fn resident_bytes() -> Option<i64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes: i64 = status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes << 10)
}
