//! One agent's part of the browser, which one call holds at a time.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use aihummer_egress::{DialError, Target};
use aihummer_runtime::{CallContext, ToolError};
use tokio::{sync::OwnedMutexGuard, time::timeout};

use super::{
    IDLE, MAX_AGENTS,
    engine::{Engine, Profile},
    fault::{Fault, Result},
    page::{Element, Point, References, Snapshot, Tab},
    step::Aim,
};
use crate::web;

const QUEUE_TIME_LIMIT: Duration = Duration::from_secs(35);

/// What lasts between an agent's calls.
#[derive(Default)]
pub(super) struct Seat {
    profile: Option<Profile>,
    current_tab: u64,
    references: References,
    /// The latest snapshot, so that its later parts fit its first.
    latest: Option<Arc<Snapshot>>,
    idle_from: Option<Instant>,
}

pub(super) struct Desk {
    engine: Arc<Engine>,
    seat: OwnedMutexGuard<Seat>,
    idle_after: Duration,
}

impl Seat {
    pub fn is_idle(&self) -> bool {
        let has_tabs = self.profile.as_ref().is_some_and(|profile| !profile.tabs().is_empty());
        !has_tabs || self.idle_from.is_none_or(|from| from < Instant::now())
    }
}

impl Desk {
    pub async fn take(engine: Arc<Engine>, context: &CallContext, may_open: bool) -> Result<Self> {
        let seat = {
            let mut seats = engine.seats.lock();
            match seats.get(context.caller_id()) {
                Some(seat) => seat.clone(),
                None if !may_open => return Err(Fault::no_page()),
                None if seats.len() as i64 >= context.settings().number(&MAX_AGENTS) => {
                    let message =
                        "The browser has as many agents as AIHUMMER_BROWSER_MAX_AGENTS allows. Try later.";
                    return Err(Fault::refused("browser_full", message));
                }
                None => seats.entry(context.caller_id().into()).or_default().clone(),
            }
        };
        let busy = |_| Fault::refused("browser_busy", "Your earlier browser calls are still running.");
        let seat = timeout(QUEUE_TIME_LIMIT, seat.lock_owned()).await.map_err(busy)?;
        Ok(Self { engine, seat, idle_after: context.settings().duration(&IDLE) })
    }

    pub fn tabs(&self) -> Vec<Arc<Tab>> {
        self.seat.profile.as_ref().map(Profile::tabs).unwrap_or_default()
    }

    /// The newest, if the current one has closed.
    pub fn tab(&self) -> Result<Arc<Tab>> {
        self.numbered(self.seat.current_tab).or_else(|_| self.tabs().pop().ok_or_else(Fault::no_page))
    }

    pub fn numbered(&self, number: u64) -> Result<Arc<Tab>> {
        let missing = || {
            Fault::refused("no_such_tab", format!("There is no tab {number}. The action tabs lists them."))
        };
        self.tabs().into_iter().find(|tab| tab.number == number).ok_or_else(missing)
    }

    pub async fn open_tab(&mut self) -> Result<Arc<Tab>> {
        let profile = match self.seat.profile.take() {
            Some(profile) => profile,
            None => self.engine.new_profile().await?,
        };
        let tab = self.seat.profile.insert(profile).open_tab().await?;
        self.seat.current_tab = tab.number;
        Ok(tab)
    }

    /// Closes every tab, and forgets the cookies.
    pub fn clear(&mut self) {
        (self.seat.profile, self.seat.latest) = (None, None);
    }

    pub fn switch_to(&mut self, tab: &Tab) {
        self.seat.current_tab = tab.number;
        tab.bring_to_front();
    }

    pub async fn snapshot(&mut self, may_reuse: bool) -> Result<Arc<Snapshot>> {
        let tab = self.tab()?;
        let main = tab.main_frame().await?;
        if let Some(latest) = self.seat.latest.as_ref().filter(|latest| may_reuse && latest.load == main.load)
        {
            return Ok(latest.clone());
        }
        let (snapshot, references) = Snapshot::take(main, self.seat.references.clone()).await?;
        self.seat.references = references;
        Ok(self.seat.latest.insert(Arc::new(snapshot)).clone())
    }

    pub async fn element(&self, aim: &Aim) -> Result<Element> {
        let tab = self.tab()?;
        // Besides having nothing to act on, a certificate warning must not be clicked through.
        if let Some(failure) = self.load_failure(&tab) {
            return Err(Fault::refused("page_not_loaded", format!("The page did not load. {failure}")));
        }
        match aim {
            Aim::Reference(reference) => self.seat.references.find(reference, &tab).await,
            Aim::Point(point) => Element::at(tab.main_frame().await?, *point).await,
            Aim::Focus => Element::focused(tab.main_frame().await?).await,
        }
    }

    /// Where the mouse must go. An element is scrolled into view for it.
    pub async fn point(aim: &Aim, element: &Element) -> Result<Point> {
        match aim {
            Aim::Point(point) => Ok(*point),
            Aim::Reference(_) | Aim::Focus => element.reach().await,
        }
    }

    /// Why the tab shows an error instead of a page. The guard knows more of that than the browser.
    pub fn load_failure(&self, tab: &Tab) -> Option<ToolError> {
        let (url, cause) = tab.load_failure()?;
        let target = url.parse().ok().and_then(|url| Target::of(&url).ok());
        let cause = match target.and_then(|target| self.engine.proxy.failure(&target)) {
            Some(DialError::Refused(refusal)) => return Some(web::refused(&refusal)),
            Some(error) => error.to_string(),
            None if cause.contains("ERR_CERT_AUTHORITY") => {
                format!("{cause}; an admin can add the certificate's issuer to AIHUMMER_CA_FILE")
            }
            None => cause,
        };
        Some(ToolError::failed(
            "unreachable",
            format!("{} could not be loaded: {cause}.", web::excerpt(&url, 200)),
        ))
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        self.seat.idle_from = Some(Instant::now() + self.idle_after);
    }
}
