//! A browser that answers, the guard's proxy for it, and the agents in it.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use aihummer_egress::{GuardProxy, Protection, Target};
use chromiumoxide::cdp::browser_protocol::{
    browser::{GetVersionParams, SetDownloadBehaviorBehavior, SetDownloadBehaviorParams},
    page::NavigateParams,
    target::CreateBrowserContextParams,
};
use futures::{Sink, Stream};
use parking_lot::Mutex;
use tokio_util::sync::DropGuard;

use super::{
    cdp::Session,
    targets::{Profile, Targets, auto_attach},
};
use crate::browser::{desk::Seat, fault::Result};

const TENDING_PAUSE: Duration = Duration::from_secs(1);

pub struct Engine {
    pub proxy: GuardProxy,
    /// By caller.
    pub seats: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Seat>>>>,
    pub(super) browser: Session,
    pub(super) version: String,
    /// An attached browser's debugging port.
    pub(super) protections: Vec<Protection>,
    targets: Arc<Targets>,
    wanted_until: Mutex<Instant>,
    _close: DropGuard,
}

impl Engine {
    pub(super) async fn start(
        sink: impl Sink<String> + Send + 'static,
        messages: impl Stream<Item = String> + Send + 'static,
        proxy: GuardProxy,
    ) -> Result<Self> {
        let targets = Arc::<Targets>::default();
        let follower = targets.clone();
        let browser = Session::open(sink, messages, move |event| follower.follow(&event));
        let close = browser.closed().clone().drop_guard();
        let version = browser.call(GetVersionParams {}).await?.product;
        browser.call(auto_attach(Some("page"))).await?;
        let (seats, wanted_until) = (Mutex::default(), Instant::now().into());
        Ok(Self {
            proxy,
            seats,
            browser,
            version,
            protections: Vec::new(),
            targets,
            wanted_until,
            _close: close,
        })
    }

    /// Cookies and storage of its own, with the guard as its only way out.
    pub async fn new_profile(&self) -> Result<Profile> {
        let creation = CreateBrowserContextParams {
            dispose_on_detach: Some(true),
            proxy_server: Some(format!("http://{}", self.proxy.address())),
            // Without it, loopback and link-local addresses would skip the proxy.
            proxy_bypass_list: Some("<-loopback>".into()),
            ..Default::default()
        };
        let id = self.browser.call(creation).await?.browser_context_id;
        let profile = self.targets.adopt(&self.browser, id.clone());
        let deny = SetDownloadBehaviorParams::new(SetDownloadBehaviorBehavior::Deny);
        self.browser.call(SetDownloadBehaviorParams { browser_context_id: Some(id), ..deny }).await?;
        Ok(profile)
    }

    /// A browser takes any proxy without complaint, so a page is sent to a name that only the guard will hear of.
    pub(super) async fn prove_guarded(&self) -> Result<(), String> {
        let host = format!("{}.invalid", uuid::Uuid::now_v7());
        let visit = async {
            let profile = self.new_profile().await?;
            let tab = profile.open_tab().await?;
            tab.session.call(NavigateParams::new(format!("http://{host}/"))).await
        };
        let visited = visit.await.map_err(|fault| fault.to_string().trim_end_matches('.').to_owned())?;
        match Target::new(&host, 80).ok().and_then(|target| self.proxy.failure(&target)) {
            Some(_) => Ok(()),
            None => Err(format!(
                "a page that was to use {} ended with {}",
                self.proxy.address().ip(),
                visited.error_text.as_deref().unwrap_or("an answer from elsewhere")
            )),
        }
    }

    /// False if it has closed.
    pub(super) fn keep_for(&self, span: Duration) -> bool {
        let mut wanted_until = self.wanted_until.lock();
        *wanted_until = Instant::now() + span;
        !self.browser.closed().is_cancelled()
    }

    /// Closes idle agents' pages, until the browser itself closes.
    pub(super) async fn tend(&self, close_when_empty: bool) {
        while self.browser.closed().run_until_cancelled(tokio::time::sleep(TENDING_PAUSE)).await.is_some() {
            let mut seats = self.seats.lock();
            seats.retain(|_, seat| {
                Arc::strong_count(seat) > 1 || !seat.try_lock().is_ok_and(|seat| seat.is_idle())
            });
            let wanted_until = self.wanted_until.lock();
            if close_when_empty && seats.is_empty() && *wanted_until < Instant::now() {
                self.close();
            }
        }
    }

    pub(super) fn close(&self) {
        self.browser.closed().cancel();
    }
}
