//! Which browser is in use: one that we start when it is needed, or one that we attach to.

mod attach;
mod cdp;
mod launch;
mod running;
mod targets;

use std::sync::Arc;

use aihummer_egress::Who;
use aihummer_runtime::{Availability, CallContext, Setup, ToolError, network::EGRESS_ALLOW};
use parking_lot::Mutex;
use tokio_util::task::TaskTracker;
use url::Url;

use self::{attach::Attachment, launch::Recipe};
pub(super) use self::{
    cdp::{Event, Session, parse},
    running::Engine,
    targets::{MAX_TABS, Profile},
};
use super::{
    CDP_URL, CHROMIUM_PATH, IDLE,
    desk::Desk,
    fault::{Fault, Result},
    holder,
};
use crate::web;

#[derive(Default)]
pub(super) struct Engines {
    attached: Mutex<Option<Attachment>>,
    started: Mutex<Option<(Recipe, Arc<Engine>)>>,
    starting: tokio::sync::Mutex<()>,
    cleanups: TaskTracker,
}

impl Engines {
    pub fn availability(&self, setup: &Setup) -> Availability {
        let url = attach_url(setup);
        let browser = match &url {
            Some(url) => self.attachable(url, setup),
            None => startable(setup),
        };
        self.attached.lock().take_if(|attachment| Some(&attachment.url) != url.as_ref());
        if let (Some(_), Some((_, started))) = (&url, &*self.started.lock()) {
            started.close();
        }
        if browser == Availability::On { web::open_web(setup) } else { browser }
    }

    fn attachable(&self, url: &Url, setup: &Setup) -> Availability {
        let mut attached = self.attached.lock();
        if let Err(refusal) = web::screen(url, Who::Relay, setup) {
            *attached = None;
            return Availability::air_gapped(
                "An attached browser can reach the internet by itself.",
                format!("If it is internal and walled in, add {} to AIHUMMER_EGRESS_ALLOW.", refusal.target),
                &EGRESS_ALLOW,
            );
        }
        if !setup.serving {
            return Availability::missing(
                "Only the running server can see whether the attached browser's traffic arrives at the guard.",
                "Its Tools page shows whether the tool is on.",
                Some(&CDP_URL),
            );
        }
        attached.take_if(|attachment| attachment.url != *url);
        let attachment = attached.get_or_insert_with(|| Attachment::start(url.clone(), setup));
        attachment.engine().map_or_else(|obstacle| obstacle.availability(), |_| Availability::On)
    }

    /// The caller's pages. Only a step that opens one starts a browser.
    pub async fn desk(&self, context: &CallContext, may_open: bool) -> Result<Desk> {
        let desk = self.local_desk(context, may_open).await;
        // Asked last, as the pages may have moved while this call waited for its turn.
        if !may_open {
            holder::require_here(context).await?;
        }
        desk
    }

    async fn local_desk(&self, context: &CallContext, may_open: bool) -> Result<Desk> {
        let engine = match self.running(context.setup()) {
            Some(engine) => engine,
            None if may_open => self
                .start(context.setup())
                .await
                .map_err(|cause| ToolError::failed("browser_failed", cause))?,
            None => return Err(Fault::no_page()),
        };
        Desk::take(engine, context, may_open).await
    }

    pub async fn check(&self, setup: &Setup) -> Result<String, String> {
        if let Some(url) = attach_url(setup) {
            return attach::attach(&url, setup).await.map(|engine| engine.version.clone()).map_err(
                |obstacle| {
                    let (reason, remedy) = obstacle.reason_and_remedy();
                    format!("{reason} {remedy}")
                },
            );
        }
        let engine = self.start(setup).await?;
        let proof = engine.prove_guarded().await;
        proof.map_err(|cause| format!("Chromium's traffic does not arrive at the guard: {cause}."))?;
        Ok(engine.version.clone())
    }

    pub async fn shut_down(&self) {
        self.attached.lock().take();
        if let Some((_, engine)) = self.started.lock().take() {
            engine.close();
        }
        self.cleanups.close();
        self.cleanups.wait().await;
    }

    fn running(&self, setup: &Setup) -> Option<Arc<Engine>> {
        let engine = match attach_url(setup) {
            Some(_) => self.attached.lock().as_ref()?.engine().ok()?,
            None => self.started.lock().as_ref().filter(|(recipe, _)| recipe.suits(setup))?.1.clone(),
        };
        engine.keep_for(setup.settings.duration(&IDLE)).then_some(engine)
    }

    async fn start(&self, setup: &Setup) -> Result<Arc<Engine>, String> {
        let _one_at_a_time = self.starting.lock().await;
        if let Some(engine) = self.running(setup) {
            return Ok(engine);
        }
        if attach_url(setup).is_some() {
            return Err("The connection to the attached browser was lost. Try again shortly.".into());
        }
        let recipe = Recipe::find(setup).ok_or("Chromium was not found.")?;
        let (engine, cleanup) = recipe.launch(&setup.egress).await?;
        let engine = Arc::new(engine);
        engine.keep_for(setup.settings.duration(&IDLE));
        if let Some((_, outdated)) = self.started.lock().replace((recipe, engine.clone())) {
            outdated.close();
        }
        let tended = engine.clone();
        self.cleanups.spawn(async move { tokio::join!(tended.tend(true), cleanup) });
        Ok(engine)
    }
}

fn attach_url(setup: &Setup) -> Option<Url> {
    setup.settings.text(&CDP_URL).parse().ok()
}

fn startable(setup: &Setup) -> Availability {
    if setup.has_flag("--no-browser") {
        return Availability::missing(
            "The server was started with --no-browser.",
            "Start it without that flag, or attach a browser with CLOAKBROWSER_CDP_URL.",
            Some(&CDP_URL),
        );
    }
    let reason = match (Recipe::find(setup), setup.settings.text(&CHROMIUM_PATH)) {
        (Some(_), _) => return Availability::On,
        (None, "") => "Chromium was not found on PATH.".into(),
        (None, path) => format!("{path} is not a program."),
    };
    let remedy =
        "Install Chromium, name it in AIHUMMER_CHROMIUM_PATH, or attach a browser with CLOAKBROWSER_CDP_URL.";
    Availability::missing(reason, remedy, Some(&CHROMIUM_PATH))
}
