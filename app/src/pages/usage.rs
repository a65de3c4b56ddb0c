//! A tool's last 24 hours as a small chart.

use std::fmt::Write;

use crate::kit::prelude::*;

const HEIGHT: i64 = 24;

fn bars(hours: &[HourUsage], peak: i64, value: fn(&HourUsage) -> i64) -> String {
    let mut path = String::new();
    for (index, hour) in hours.iter().enumerate().filter(|(_, hour)| value(hour) > 0) {
        _ = write!(path, "M{} {HEIGHT}v-{}", index * 4 + 2, (value(hour) * HEIGHT / peak).max(3));
    }
    path
}

pub fn chart(hours: &[HourUsage]) -> AnyView {
    let sum = |value: fn(&HourUsage) -> i64| hours.iter().map(value).sum::<i64>();
    let (calls, errors) = (sum(|hour| hour.calls), sum(|hour| hour.errors));
    let peak = hours.iter().map(|hour| hour.calls).max().unwrap_or_default().max(1);
    let figures = if calls == 0 {
        span("sub", "No calls")
    } else {
        let mean = duration(sum(|hour| hour.total_micros) / calls);
        let errors = when(errors > 0, || span("sub bad", count(errors, "error")));
        div("", [span("sub", format!("{} · {mean}", count(calls, "call"))), errors])
    };
    view! {
        <div class="usage" title="Calls by the hour, errors and mean duration in the last 24 hours">
            <svg viewBox="0 0 96 25" preserveAspectRatio="none" aria-hidden="true">
                <path class="axis" d="M0 24.5h96" />
                <path class="calls" d=bars(hours, peak, |hour| hour.calls) />
                <path class="errors" d=bars(hours, peak, |hour| hour.errors) />
            </svg>
            {figures}
        </div>
    }
    .into_any()
}
