//! What a tab's events have said about it.

use std::collections::{BTreeSet, HashMap, HashSet};

use aihummer_egress::GuardProxy;
use serde_json::Value;

use crate::{
    browser::engine::{Event, Session},
    web,
};

/// A page can start requests without end, and these few are enough to tell that it is busy.
const MAX_TRACKED: usize = 64;

#[derive(Default)]
pub(super) struct State {
    pub is_closed: bool,
    pub has_crashed: bool,
    pub dialog: Option<Dialog>,
    pub phase: Phase,
    /// The sessions of frames from other sites, by frame.
    pub frames: HashMap<String, Session>,
    /// What scripts have asked for since the step began, and not yet got.
    pub requests: HashSet<String>,
    pub asked_for_window: bool,
    pub notes: BTreeSet<&'static str>,
    dialogs_seen: u64,
    pub shown: Load,
    /// The latest request for a page, until that page or its error is shown.
    coming: Load,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    /// The page means to leave, but may yet not.
    Leaving,
    AwaitingServer,
    Parsing,
    LoadingResources,
    #[default]
    Loaded,
}

#[derive(Clone)]
pub struct Dialog {
    pub number: u64,
    pub kind: String,
    pub message: String,
    pub(super) default_answer: String,
}

#[derive(Default)]
pub(super) struct Load {
    request: String,
    pub url: String,
    pub status: Option<u64>,
    pub failed_url: Option<String>,
    pub error: Option<String>,
}

impl State {
    pub fn is_stuck(&self) -> bool {
        self.is_closed || self.has_crashed || self.dialog.is_some()
    }

    pub fn follow(&mut self, Event { method, params, .. }: &Event, main_frame: &str) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let is_main = params["frameId"] == main_frame;
        match method.as_str() {
            "Page.frameRequestedNavigation" if is_main && params["disposition"] == "currentTab" => {
                self.phase = Phase::Leaving;
            }
            "Page.frameStartedLoading" if is_main && matches!(self.phase, Phase::Leaving | Phase::Loaded) => {
                self.phase = Phase::LoadingResources;
            }
            "Network.requestWillBeSent" if is_main && params["type"] == "Document" => {
                self.phase = Phase::AwaitingServer;
                self.coming = Load { request: text(&params["requestId"]), ..Load::default() };
            }
            "Network.responseReceived" if is_main && params["type"] == "Document" => {
                let (load, response) = (&mut self.coming, &params["response"]);
                let mut headers = response["headers"].as_object().into_iter().flatten();
                match headers.any(|(name, _)| name.eq_ignore_ascii_case(GuardProxy::FAILURE_HEADER)) {
                    true => load.failed_url = Some(text(&response["url"])),
                    false => load.status = response["status"].as_u64(),
                }
            }
            "Page.frameNavigated" if params["frame"]["id"] == main_frame => {
                self.shown = std::mem::take(&mut self.coming);
                self.shown.url = text(&params["frame"]["url"]) + &text(&params["frame"]["urlFragment"]);
                if let Some(url) = params["frame"]["unreachableUrl"].as_str() {
                    self.shown.failed_url = Some(url.into());
                }
                self.requests.clear();
                self.notes.clear();
                self.dialog = None;
                self.phase = if params["type"] == "Navigation" { Phase::Parsing } else { Phase::Loaded };
            }
            "Page.navigatedWithinDocument" if is_main => self.shown.url = text(&params["url"]),
            "Page.domContentEventFired" if self.phase == Phase::Parsing => {
                self.phase = Phase::LoadingResources
            }
            "Page.frameStoppedLoading" if is_main => self.phase = Phase::Loaded,
            "Network.requestWillBeSent" if self.requests.len() < MAX_TRACKED => {
                if matches!(params["type"].as_str(), Some("XHR" | "Fetch" | "Script")) {
                    self.requests.insert(text(&params["requestId"]));
                }
            }
            "Network.loadingFinished" | "Network.loadingFailed" => {
                let request = text(&params["requestId"]);
                self.requests.remove(&request);
                if self.coming.request == request {
                    self.coming.error = params["errorText"].as_str().map(String::from);
                    // No page follows a download, and the present one may never stop loading.
                    if params["canceled"] == true && self.phase == Phase::AwaitingServer {
                        self.phase = Phase::LoadingResources;
                    }
                }
            }
            "Page.javascriptDialogOpening" => {
                self.dialogs_seen += 1;
                self.dialog = Some(Dialog {
                    number: self.dialogs_seen,
                    kind: text(&params["type"]),
                    message: web::excerpt(&text(&params["message"]), 2000),
                    default_answer: text(&params["defaultPrompt"]),
                });
            }
            "Page.javascriptDialogClosed" => self.dialog = None,
            "Page.windowOpen" => self.asked_for_window = true,
            "Page.fileChooserOpened" => {
                self.notes.insert("The page asked for a file, but uploads are off.");
            }
            "Page.downloadWillBegin" => {
                self.notes
                    .insert("The page began a download, but downloads are off. web_fetch can read a file.");
            }
            _ => {}
        }
    }
}
