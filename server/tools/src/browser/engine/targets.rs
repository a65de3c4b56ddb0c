//! Which tabs and frames exist, and whose they are. Each is held until it has been set up.

use std::{collections::HashMap, sync::Arc};

use chromiumoxide::cdp::{
    browser_protocol::{
        browser::BrowserContextId,
        target::{
            CloseTargetParams, CreateTargetParams, DetachFromTargetParams, DisposeBrowserContextParams,
            FilterEntry, SetAutoAttachParams, TargetFilter,
        },
    },
    js_protocol::runtime::RunIfWaitingForDebuggerParams,
};
use parking_lot::Mutex;

use super::cdp::{Event, Session};
use crate::browser::{
    fault::{Fault, Result},
    page::{Tab, VIEWPORT},
};

pub const MAX_TABS: usize = 8;

#[derive(Default)]
pub(super) struct Targets(Mutex<Known>);

#[derive(Default)]
struct Known {
    profiles: HashMap<String, Tabs>,
    /// A frame from another site has a session of its own, which leads to its tab too.
    by_session: HashMap<String, Arc<Tab>>,
}

#[derive(Default)]
struct Tabs {
    open: Vec<Arc<Tab>>,
    last_number: u64,
}

/// A browser context. Dropping it closes its tabs and forgets its cookies.
pub struct Profile {
    id: BrowserContextId,
    browser: Session,
    targets: Arc<Targets>,
}

pub(super) fn auto_attach(only: Option<&str>) -> SetAutoAttachParams {
    let filter =
        only.map(|kind| TargetFilter::new(vec![FilterEntry { exclude: None, r#type: Some(kind.into()) }]));
    SetAutoAttachParams { flatten: Some(true), filter, ..SetAutoAttachParams::new(true, true) }
}

impl Targets {
    pub fn adopt(self: &Arc<Self>, browser: &Session, id: BrowserContextId) -> Profile {
        self.0.lock().profiles.insert(id.inner().clone(), Tabs::default());
        Profile { id, browser: browser.clone(), targets: self.clone() }
    }

    pub fn follow(&self, event: &Event) {
        let mut known = self.0.lock();
        match event.method.as_str() {
            "Target.attachedToTarget" => known.attach(event),
            "Target.detachedFromTarget" => {
                known.detach(event.params["sessionId"].as_str().unwrap_or_default())
            }
            _ => known.by_session.get(event.session.id()).into_iter().for_each(|tab| tab.follow(event)),
        }
    }
}

impl Known {
    fn attach(&mut self, Event { session: parent, params, .. }: &Event) {
        let info = |name: &str| params["targetInfo"][name].as_str().unwrap_or_default();
        let session = parent.child(params["sessionId"].as_str().unwrap_or_default());
        let id = info("targetId").to_owned();
        let tab = match (self.by_session.get(parent.id()), self.profiles.get_mut(info("browserContextId"))) {
            (Some(_), _) if info("type") != "iframe" => None,
            (Some(tab), _) => {
                tab.add_frame(id, &session);
                Some(tab.clone())
            }
            (None, Some(tabs)) if tabs.open.len() >= MAX_TABS => {
                parent.tell(CloseTargetParams::new(id));
                None
            }
            (None, Some(tabs)) if parent.id().is_empty() && info("subtype").is_empty() => {
                tabs.last_number += 1;
                tabs.open.push(Arc::new(Tab::new(id, tabs.last_number, parent, &session)));
                tabs.open.last().cloned()
            }
            // Such as a page of an attached browser's other users.
            (None, _) => None,
        };
        if tab.is_some() {
            // A worker is held too, and one that a filter hid from us would never be let go.
            session.tell(auto_attach(None));
        }
        session.tell(RunIfWaitingForDebuggerParams {});
        match tab {
            Some(tab) => drop(self.by_session.insert(session.id().into(), tab)),
            None => parent.tell(DetachFromTargetParams { session_id: Some(session.id().to_owned().into()) }),
        }
    }

    fn detach(&mut self, session: &str) {
        let Some(tab) = self.by_session.remove(session) else { return };
        tab.lose(session);
        if tab.session.id() == session {
            self.by_session.retain(|_, other| other.id != tab.id);
            self.profiles.values_mut().for_each(|tabs| tabs.open.retain(|other| other.id != tab.id));
        }
    }
}

impl Profile {
    /// The oldest first.
    pub fn tabs(&self) -> Vec<Arc<Tab>> {
        let known = self.targets.0.lock();
        known.profiles.get(self.id.inner()).map(|tabs| tabs.open.clone()).unwrap_or_default()
    }

    pub async fn open_tab(&self) -> Result<Arc<Tab>> {
        if self.tabs().len() >= MAX_TABS {
            return Err(Fault::refused(
                "too_many_tabs",
                format!("{MAX_TABS} tabs are open. Close one first."),
            ));
        }
        let creation = CreateTargetParams {
            browser_context_id: Some(self.id.clone()),
            new_window: Some(true),
            width: Some(VIEWPORT.x as i64),
            height: Some(VIEWPORT.y as i64),
            ..CreateTargetParams::new("about:blank")
        };
        let id = self.browser.call(creation).await?.target_id;
        let tab = self.tabs().into_iter().find(|tab| tab.id == *id.inner()).ok_or(Fault::TabGone)?;
        // A page that is sent somewhere before it has answered its set-up can crash.
        tab.main_frame().await?;
        Ok(tab)
    }
}

impl Drop for Profile {
    fn drop(&mut self) {
        self.targets.0.lock().profiles.remove(self.id.inner());
        self.browser.tell(DisposeBrowserContextParams::new(self.id.clone()));
    }
}
