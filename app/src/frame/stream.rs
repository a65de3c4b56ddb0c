//! The tab's one event stream, which turns the server's events into cues.

use std::time::Duration;

use leptos::task::spawn_local;
use leptos::web_sys::MessageEvent;
use wasm_bindgen::prelude::*;

use crate::kit::browser::EventSource;
use crate::kit::prelude::*;

const RETRY: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_secs(10);
/// The server speaks at least every 15 seconds. A stream that is silent for longer has died unnoticed.
const SILENT_TICKS: u8 = 3;

#[derive(Clone, Copy)]
struct Stream {
    source: StoredValue<Option<EventSource>, LocalStorage>,
    listeners: StoredValue<[JsValue; 2], LocalStorage>,
    silent_ticks: StoredValue<u8>,
    offline: RwSignal<bool>,
    cues: Cues,
    forms: Forms,
}

/// Says whether the connection is lost.
pub fn listen(cues: Cues, forms: Forms) -> RwSignal<bool> {
    let offline = RwSignal::new(false);
    Effect::new(move || {
        let (source, listeners) = (StoredValue::new_local(None), StoredValue::new_local([JsValue::NULL; 2]));
        let stream = Stream { source, listeners, silent_ticks: StoredValue::new(0), offline, cues, forms };
        let on_message =
            move |event: MessageEvent| stream.receive(&event.data().as_string().unwrap_or_default());
        let on_error = move |_: MessageEvent| stream.retry();
        listeners.set_value([
            Closure::<dyn Fn(MessageEvent)>::new(on_message).into_js_value(),
            Closure::<dyn Fn(MessageEvent)>::new(on_error).into_js_value(),
        ]);
        stream.open();

        // A browser allows six connections to a plain HTTP host, so a hidden tab gives its own up and polls.
        window_event_listener_untyped("visibilitychange", move |_| stream.open());
        set_interval(move || stream.tick(), TICK);
    });
    offline
}

impl Stream {
    fn tick(self) {
        if document().hidden() {
            self.cues.approvals.notify();
        } else if self.silent_ticks.get_value() < SILENT_TICKS {
            *self.silent_ticks.write_value() += 1;
        } else {
            self.open();
        }
    }

    fn close(self) {
        self.silent_ticks.set_value(0);
        if let Some(source) = self.source.write_value().take() {
            source.close();
        }
    }

    fn open(self) {
        self.close();
        if !document().hidden() {
            let source = EventSource::new("/admin/events");
            let [on_message, on_error] = self.listeners.get_value();
            source.set_onmessage(&on_message);
            source.set_onerror(&on_error);
            self.source.set_value(Some(source));
        }
    }

    fn receive(self, event: &str) {
        self.silent_ticks.set_value(0);
        match event {
            "alive" => {}
            "approvals" => self.cues.approvals.notify(),
            "activity" => self.cues.activity.notify(),
            // The change may be this form's own, and the page is refreshed once that has been answered.
            "config" if !self.forms.pending.read_untracked().is_empty() => {}
            "config" => self.cues.config.notify(),
            // A form under way may be a password change, which brings a new login with it.
            "end" if !self.forms.pending.read_untracked().is_empty() => self.retry(),
            "end" => {
                self.close();
                browser::leave();
            }
            _ => {
                self.offline.set(false);
                self.cues.notify_all();
            }
        }
    }

    /// EventSource gives up for good on an error status, such as a proxy's 502, and does not tell which it was.
    fn retry(self) {
        self.close();
        let probe = move || {
            // It would carry the login that a password change is replacing.
            if !self.forms.pending.read_untracked().is_empty() {
                return self.retry();
            }
            spawn_local(async move {
                match super::get_status().await {
                    Ok(_) => self.open(),
                    Err(Failure(AdminError::LoggedOut)) => browser::leave(),
                    Err(_) => {
                        self.offline.set(true);
                        self.retry();
                    }
                }
            });
        };
        set_timeout(probe, RETRY);
    }
}
