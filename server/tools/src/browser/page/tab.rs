//! A tab: going places, waiting for it to come to rest, and pictures of it.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use aihummer_runtime::ToolError;
use base64::{Engine, prelude::BASE64_STANDARD};
use chromiumoxide::{
    Command,
    cdp::{
        browser_protocol::{dom, emulation, network, overlay, page, target},
        js_protocol::runtime::EvaluateParams,
    },
};
use serde_json::Value;
use tokio::{sync::watch, time::timeout};
use url::Url;

use super::{
    Point, VIEWPORT,
    frame::Frame,
    state::{Dialog, Phase, State},
};
use crate::{
    browser::{
        engine::{Event, Session},
        fault::{Fault, Result},
    },
    web,
};

const LOAD_TIME_LIMIT: Duration = Duration::from_secs(20);
/// For pictures and for what scripts fetch, which on some pages never ends.
const EXTRAS_TIME_LIMIT: Duration = Duration::from_secs(2);
const MOMENT: Duration = Duration::from_millis(500);

pub struct Tab {
    /// Also the id of its main frame.
    pub id: String,
    pub number: u64,
    pub session: Session,
    browser: Session,
    state: watch::Sender<State>,
}

pub struct Heading {
    pub title: String,
    pub url: String,
    pub site: String,
}

impl Tab {
    pub fn new(id: String, number: u64, browser: &Session, session: &Session) -> Self {
        listen_to(session);
        let (width, height) = (VIEWPORT.x as i64, VIEWPORT.y as i64);
        session.tell(emulation::SetDeviceMetricsOverrideParams::new(width, height, 1.0, false));
        session.tell(emulation::SetFocusEmulationEnabledParams::new(true));
        Self {
            id,
            number,
            session: session.clone(),
            browser: browser.clone(),
            state: watch::Sender::default(),
        }
    }

    pub fn add_frame(&self, id: String, session: &Session) {
        listen_to(session);
        self.state.send_modify(|state| drop(state.frames.insert(id, session.clone())));
    }

    pub fn lose(&self, session: &str) {
        self.state.send_modify(|state| {
            state.is_closed |= session == self.session.id();
            state.frames.retain(|_, frame| frame.id() != session);
        });
    }

    pub fn follow(&self, event: &Event) {
        if event.method == "Inspector.targetCrashed" && event.session.id() == self.session.id() {
            self.state.send_modify(|state| state.has_crashed = true);
            self.browser.tell(target::CloseTargetParams::new(self.id.clone()));
        }
        self.state.send_modify(|state| state.follow(event, &self.id));
    }

    pub fn dialog(&self) -> Option<Dialog> {
        self.state.borrow().dialog.clone()
    }

    pub fn has_crashed(&self) -> bool {
        self.state.borrow().has_crashed
    }

    pub fn asked_for_window(&self) -> bool {
        self.state.borrow().asked_for_window
    }

    /// Until the server answers, the browser holds back every command to the page.
    pub fn is_awaiting_server(&self) -> bool {
        self.state.borrow().phase == Phase::AwaitingServer
    }

    pub fn status(&self) -> Option<u64> {
        self.state.borrow().shown.status
    }

    /// The address and the cause, if the tab shows an error page.
    pub fn load_failure(&self) -> Option<(String, String)> {
        let state = self.state.borrow();
        let load = &state.shown;
        let status = load.status.map(|status| format!("the server answered {status} with no page"));
        Some((
            load.failed_url.clone()?,
            status.or(load.error.clone()).unwrap_or("the browser will not open it".into()),
        ))
    }

    pub fn take_notes(&self) -> BTreeSet<&'static str> {
        let mut notes = BTreeSet::new();
        self.state.send_modify(|state| notes = std::mem::take(&mut state.notes));
        notes
    }

    pub(super) fn session_of(&self, frame: &str) -> Option<Session> {
        self.state.borrow().frames.get(frame).cloned()
    }

    /// Gives up on work as soon as the page can no longer answer.
    pub(super) async fn unless_stuck<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut states = self.state.subscribe();
        let stuck = async {
            match states.wait_for(State::is_stuck).await {
                Ok(state) if !state.is_closed && !state.has_crashed => Fault::Dialog,
                _ => Fault::TabGone,
            }
        };
        tokio::select! {
            biased;
            fault = stuck => Err(fault),
            outcome = work => outcome,
        }
    }

    pub(super) async fn call<C: Command>(&self, command: C) -> Result<C::Response> {
        self.unless_stuck(self.session.call(command)).await
    }

    pub async fn main_frame(self: &Arc<Self>) -> Result<Arc<Frame>> {
        Frame::find(self, &self.session, &self.id, None).await
    }

    /// Known even while the page is busy.
    pub async fn heading(&self) -> Result<Heading> {
        let question = target::GetTargetInfoParams { target_id: Some(self.id.clone().into()) };
        let info = match self.browser.call(question).await {
            Err(Fault::Protocol(_)) => return Err(Fault::TabGone),
            answer => answer?.target_info,
        };
        // The browser's own answer may be an address that the tab is only on its way to.
        let shown = &self.state.borrow().shown;
        let url =
            Url::parse(shown.failed_url.as_ref().unwrap_or(&shown.url)).ok().map(web::without_credentials);
        Ok(Heading {
            title: web::excerpt(&info.title, 200),
            site: url.as_ref().and_then(Url::host_str).unwrap_or("a page with no address").into(),
            url: web::excerpt(url.as_ref().map_or("about:blank", Url::as_str), 2000),
        })
    }

    pub fn begin_step(&self) {
        self.state.send_modify(|state| {
            state.requests.clear();
            state.asked_for_window = false;
        });
    }

    pub async fn navigate(&self, url: &Url) -> Result<()> {
        let failed = |code, message: &str| Err(ToolError::failed(code, message).into());
        match self.call(page::NavigateParams::new(url.as_str())).await {
            Ok(answer) if answer.is_download == Some(true) => failed(
                "download",
                "That address is a download, and downloads are off. web_fetch can read a file.",
            ),
            Ok(answer) if answer.error_text.as_deref() == Some("net::ERR_ABORTED") => {
                failed("no_page", "That address gave no page, so the browser stayed where it was.")
            }
            // Any other failure becomes an error page.
            Ok(_) => Ok(()),
            Err(Fault::Silent) => {
                self.session.tell(page::StopLoadingParams {});
                failed(
                    "timeout",
                    "The page did not arrive in time. If the one before it hangs, close its tab.",
                )
            }
            Err(fault) => Err(fault),
        }
    }

    pub async fn go_back(&self) -> Result<()> {
        let history: Value =
            self.unless_stuck(self.session.call_as(page::GetNavigationHistoryParams {})).await?;
        let index = history["currentIndex"].as_u64().and_then(|index| index.checked_sub(1));
        let entry = index
            .map(|index| &history["entries"][index as usize])
            .filter(|entry| entry["url"] != "about:blank");
        let id = entry.and_then(|entry| entry["id"].as_i64());
        let id = id.ok_or_else(|| Fault::refused("no_history", "This tab has no earlier page."))?;
        self.state.send_modify(|state| state.phase = Phase::Leaving);
        self.call(page::NavigateToHistoryEntryParams::new(id)).await.map(drop)
    }

    pub async fn answer_dialog(&self, accept: bool, answer: Option<String>) -> Result<()> {
        let prompt_text = answer.or_else(|| Some(self.dialog()?.default_answer));
        self.session.call(page::HandleJavaScriptDialogParams { accept, prompt_text }).await.map(drop)
    }

    pub fn bring_to_front(&self) {
        self.session.tell(page::BringToFrontParams {});
    }

    pub async fn close(&self) -> Result<()> {
        self.browser.call_raw(target::CloseTargetParams::new(self.id.clone())).await?;
        drop(timeout(LOAD_TIME_LIMIT, self.state.subscribe().wait_for(|state| state.is_closed)).await);
        Ok(())
    }

    /// Waits for what a step has set off: a new page, and the requests of its scripts.
    pub async fn settle(&self) {
        // The answer to a request often sends the page elsewhere, hence more than one round.
        for _ in 0..3 {
            self.run_script("new Promise(resume => setTimeout(resume))").await;
            if self.state.borrow().phase == Phase::Loaded && self.state.borrow().requests.is_empty() {
                return;
            }
            if !self.reaches(MOMENT, |state| state.phase > Phase::Leaving).await {
                return self.state.send_modify(|state| {
                    if state.phase == Phase::Leaving {
                        state.phase = Phase::Loaded;
                    }
                });
            }
            let is_quiet =
                |state: &State| state.phase != Phase::LoadingResources && state.requests.is_empty();
            if !(self.reaches(LOAD_TIME_LIMIT, |state| state.phase >= Phase::LoadingResources).await
                && self.reaches(EXTRAS_TIME_LIMIT, is_quiet).await)
            {
                return;
            }
        }
    }

    /// Lets the page run until a promise is kept. It is no fault if the page leaves or is slow.
    pub(super) async fn run_script(&self, script: &str) {
        let script = EvaluateParams { await_promise: Some(true), ..EvaluateParams::new(script) };
        drop(timeout(MOMENT, self.unless_stuck(self.session.call_raw(script))).await);
    }

    async fn reaches(&self, limit: Duration, goal: impl FnMut(&State) -> bool) -> bool {
        let mut states = self.state.subscribe();
        let reached = async {
            let reached = self.session.closed().run_until_cancelled(states.wait_for(goal)).await;
            reached.map(drop).ok_or(Fault::BrowserGone)
        };
        matches!(timeout(limit, self.unless_stuck(reached)).await, Ok(Ok(())))
    }

    /// As a JPEG.
    pub async fn screenshot(&self) -> Result<Vec<u8>> {
        let format = Some(page::CaptureScreenshotFormat::Jpeg);
        let picture = self
            .call(page::CaptureScreenshotParams { format, quality: Some(80), ..Default::default() })
            .await?;
        BASE64_STANDARD.decode(&picture.data).map_err(|error| Fault::Protocol(error.to_string()))
    }

    /// With a red square on the point. The browser draws it, so the page can neither see nor move it.
    pub async fn marked_screenshot(&self, point: Option<Point>) -> Result<Vec<u8>> {
        let Some(Point { x, y }) = point else { return self.screenshot().await };
        let red = |alpha| Some(dom::Rgba { a: Some(alpha), ..dom::Rgba::new(230, 0, 40) });
        let square = overlay::HighlightRectParams::new(x as i64 - 14, y as i64 - 14, 28, 28);
        self.session.tell(dom::EnableParams::default());
        self.session.tell(overlay::EnableParams {});
        self.session.tell(overlay::HighlightRectParams {
            color: red(0.3),
            outline_color: red(1.0),
            ..square
        });
        let picture = self.screenshot().await;
        self.session.tell(overlay::DisableParams {});
        self.session.tell(dom::DisableParams {});
        picture
    }
}

fn listen_to(session: &Session) {
    session.tell(page::EnableParams::default());
    // No body is ever asked for, so none need be kept.
    session.tell(network::EnableParams {
        max_total_buffer_size: Some(0),
        max_post_data_size: Some(1),
        ..Default::default()
    });
    session.tell(page::SetInterceptFileChooserDialogParams::new(true));
}
