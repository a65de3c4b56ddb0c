use std::time::Duration;

use leptos::prelude::*;

/// The server's time, ticking. The device's own clock may be wrong.
#[derive(Clone, Copy)]
pub struct Clock {
    now: RwSignal<i64>,
    /// The wasm has taken over, so the viewer's time zone is known.
    local: RwSignal<bool>,
}

impl Clock {
    pub fn provide(server_now: i64) {
        let clock = Self { now: RwSignal::new(server_now), local: RwSignal::new(false) };
        provide_context(clock);
        Effect::new(move || {
            let skew = server_now - js_sys::Date::now() as i64;
            clock.local.set(true);
            set_interval(move || clock.now.set(js_sys::Date::now() as i64 + skew), Duration::from_secs(1));
        });
    }

    fn stamp(self, at: i64) -> String {
        if !self.local.get() {
            return utc(at);
        }
        let date = js_sys::Date::new(&(at as f64).into());
        let (year, month, day) = (date.get_full_year(), date.get_month() + 1, date.get_date());
        format!(
            "{year}-{month:02}-{day:02} {:02}:{:02}:{:02}",
            date.get_hours(),
            date.get_minutes(),
            date.get_seconds()
        )
    }
}

#[cfg(feature = "ssr")]
fn utc(at: i64) -> String {
    jiff::Timestamp::from_millisecond(at).map(|at| at.strftime("%F %T UTC").to_string()).unwrap_or_default()
}

/// Hydration keeps the server's text, until local time replaces it.
#[cfg(not(feature = "ssr"))]
fn utc(_at: i64) -> String {
    String::new()
}

fn rounded(millis: i64) -> String {
    match millis / 1000 {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3570 => format!("{} min", (seconds + 30) / 60),
        seconds @ ..172_800 => format!("{} h", (seconds + 1800) / 3600),
        seconds => format!("{} days", (seconds + 43_200) / 86_400),
    }
}

fn moment(at: i64, words: fn(Clock, i64) -> String) -> AnyView {
    let clock = expect_context::<Clock>();
    view! { <span class="time" title=move || clock.stamp(at)>{move || words(clock, at)}</span> }.into_any()
}

pub fn timestamp(at: i64) -> AnyView {
    moment(at, Clock::stamp)
}

pub fn ago(at: i64) -> AnyView {
    moment(at, |clock, at| match clock.now.get() - at {
        ..10_000 => "just now".into(),
        passed => rounded(passed) + " ago",
    })
}

pub fn time_left(until: i64) -> AnyView {
    moment(until, |clock, until| match until - clock.now.get() {
        ..=0 => "no time left".into(),
        left => rounded(left) + " left",
    })
}

pub fn duration(micros: i64) -> String {
    match micros {
        ..1000 => format!("{micros} µs"),
        1000..10_000 => format!("{}.{} ms", micros / 1000, micros % 1000 / 100),
        10_000..1_000_000 => format!("{} ms", micros / 1000),
        _ => format!("{}.{} s", micros / 1_000_000, micros % 1_000_000 / 100_000),
    }
}
