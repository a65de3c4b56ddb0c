//! Keeping in touch with one server: connecting, noticing that it has changed, hung or gone, and coming back.

use std::{
    convert::Infallible,
    sync::Arc,
    time::{Duration, Instant},
};

use aihummer_runtime::{
    Availability, Definition, LiveSource, Operation, Reporter, Setup, ToolError, digest, network::AIRGAPPED,
};
use async_trait::async_trait;
use http::StatusCode;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    time::{sleep, timeout},
};

use super::{
    NOT_IN_AIR_GAP,
    connect::Connector,
    listing,
    session::{Channel, Session},
    tool::RemoteTool,
    wire::Fault,
};

/// The list is read again this often, which also shows that the server is alive.
const POLL: Duration = Duration::from_secs(15);
/// And never more often than this, so that calls get through a flood of notices.
const PAUSE: Duration = Duration::from_millis(100);
/// A server with one thread answers nothing while it works on a call.
const BUSY_LIMIT: Duration = Duration::from_secs(120);
const BUSY_PAUSE: Duration = Duration::from_secs(1);
const FIRST_DELAY: Duration = Duration::from_millis(250);
const LONGEST_DELAY: Duration = Duration::from_secs(30);
const READY_LIMIT: Duration = Duration::from_secs(30);

pub(super) struct Server {
    connector: Connector,
    state: watch::Sender<State>,
    /// In whatever state, for taking leave.
    latest: Mutex<Option<Arc<Session>>>,
    tools_changed: Arc<Notify>,
    in_doubt: Notify,
}

#[derive(Clone)]
enum State {
    /// Calls wait, as the tools may no longer be those that an admin has seen.
    Checking,
    Up(Arc<Contact>),
    Down(Arc<str>),
}

pub(super) struct Contact {
    pub session: Arc<Session>,
    /// Of the tools as they were last reported.
    pub digest: String,
}

/// Doubles while attempts fail soon after each other.
struct Backoff(Duration);

impl Backoff {
    async fn wait(&mut self, attempt_began: Instant) {
        if attempt_began.elapsed() > LONGEST_DELAY {
            self.0 = FIRST_DELAY;
        }
        sleep(self.0).await;
        self.0 = LONGEST_DELAY.min(2 * self.0);
    }
}

impl Server {
    pub fn new(connector: Connector) -> Self {
        Self {
            connector,
            state: watch::Sender::new(State::Checking),
            latest: Mutex::default(),
            tools_changed: Arc::default(),
            in_doubt: Notify::new(),
        }
    }

    pub fn name(&self) -> &str {
        &self.connector.config.name
    }

    pub fn sentence(&self, fault: &Fault) -> String {
        self.connector.sentence(fault)
    }

    pub async fn contact(&self) -> Result<Arc<Contact>, ToolError> {
        let mut state = self.state.borrow().clone();
        if matches!(state, State::Checking) {
            let mut states = self.state.subscribe();
            let settled =
                timeout(READY_LIMIT, states.wait_for(|state| !matches!(state, State::Checking))).await;
            if let Ok(Ok(settled)) = settled {
                state = settled.clone();
            }
        }
        let reason = match state {
            State::Up(contact) => return Ok(contact),
            State::Down(reason) => reason.to_string(),
            State::Checking => self.sentence(&Fault::Silent(READY_LIMIT)),
        };
        Err(ToolError::failed("unreachable", format!("{reason} The call was not sent. Try again later.")))
    }

    /// Has the server looked at now, if a call's fault may be the whole server's.
    pub fn note(&self, contact: &Contact, fault: &Fault) {
        match fault {
            Fault::Error(_) | Fault::TokenExpired | Fault::Rejected(StatusCode::TOO_MANY_REQUESTS, _) => {
                return;
            }
            _ if fault.ends_session() => self.hold_calls(&contact.session),
            _ => {}
        }
        self.in_doubt.notify_one();
    }

    fn hold_calls(&self, session: &Arc<Session>) {
        self.state.send_if_modified(|state| {
            let is_current = matches!(state, State::Up(contact) if Arc::ptr_eq(&contact.session, session));
            if is_current {
                *state = State::Checking;
            }
            is_current
        });
    }

    async fn report_down(&self, fault: &Fault, reporter: &Reporter) {
        self.state.send_replace(State::Down(self.sentence(fault).into()));
        reporter.health(Err(format!("its server {fault}"))).await;
    }

    async fn report_tools(&self, session: &Arc<Session>, reporter: &Reporter) -> Result<(), Fault> {
        let listed = session.list_tools().await?;
        let read = tokio::task::spawn_blocking(|| {
            (digest(serde_json::to_string(&listed).unwrap_or_default()), listing::read(listed).operations)
        });
        let unrecorded =
            |cause: String| Fault::Unsent(format!("has tools that could not be recorded: {cause}"));
        let (digest, operations) = read.await.map_err(|error| unrecorded(error.to_string()))?;
        reporter.tools(operations).await.map_err(unrecorded)?;
        self.state.send_replace(State::Up(Arc::new(Contact { session: session.clone(), digest })));
        reporter.health(Ok(())).await;
        Ok(())
    }

    /// Until the session is of no more use.
    async fn poll(&self, session: &Arc<Session>, reporter: &Reporter) -> Fault {
        let mut last_answer = Instant::now();
        loop {
            match self.report_tools(session, reporter).await {
                Ok(()) => last_answer = Instant::now(),
                // Ending the session would end its calls.
                Err(fault)
                    if session.is_busy() && !fault.ends_session() && last_answer.elapsed() < BUSY_LIMIT =>
                {
                    self.report_down(&fault, reporter).await;
                    sleep(BUSY_PAUSE).await;
                    continue;
                }
                Err(fault) => return fault,
            }
            sleep(PAUSE).await;
            tokio::select! {
                () = self.tools_changed.notified() => self.hold_calls(session),
                () = self.in_doubt.notified() => {}
                () = sleep(POLL) => {}
            }
        }
    }

    async fn keep_listening(&self, session: &Session) -> Infallible {
        let mut backoff = Backoff(FIRST_DELAY);
        loop {
            let began = Instant::now();
            if let Err(Fault::Rejected(StatusCode::METHOD_NOT_ALLOWED, _)) = session.listen().await {
                return std::future::pending().await;
            }
            self.in_doubt.notify_one();
            backoff.wait(began).await;
        }
    }

    async fn attend(&self, reporter: &Reporter, setup: &Setup) -> Fault {
        let session = match self.connector.connect(setup, self.tools_changed.clone()).await {
            Ok(session) => Arc::new(session),
            Err(fault) => return fault,
        };
        *self.latest.lock() = Some(session.clone());
        let fault = tokio::select! {
            biased;
            fault = session.transport.ended() => fault,
            never = self.keep_listening(&session) => match never {},
            fault = self.poll(&session, reporter) => fault,
        };
        self.hold_calls(&session);
        fault
    }
}

#[async_trait]
impl LiveSource for Server {
    fn availability(&self, setup: &Setup) -> Availability {
        if self.connector.channel() == Channel::Http || !setup.settings.switch(&AIRGAPPED) {
            return Availability::On;
        }
        let remedy = "Run it as an HTTP service of its own, and list that in AIHUMMER_EGRESS_ALLOW.";
        Availability::air_gapped(format!("Its server {NOT_IN_AIR_GAP}."), remedy, &AIRGAPPED)
    }

    async fn watch(self: Arc<Self>, reporter: Reporter, setup: Setup) {
        let mut backoff = Backoff(FIRST_DELAY);
        self.state.send_replace(State::Checking);
        loop {
            let began = Instant::now();
            self.shut_down().await;
            let fault = self.attend(&reporter, &setup).await;
            // A lost session is no outage, unless new ones keep getting lost.
            if !fault.ends_session() || backoff.0 > 4 * FIRST_DELAY && began.elapsed() < LONGEST_DELAY {
                self.report_down(&fault, &reporter).await;
            }
            backoff.wait(began).await;
        }
    }

    async fn ready(&self) -> Result<(), ToolError> {
        self.contact().await.map(drop)
    }

    fn compile(self: Arc<Self>, definition: Definition) -> Result<Arc<dyn Operation>, String> {
        Ok(Arc::new(RemoteTool::new(self, definition)?))
    }

    fn secrets(&self) -> Vec<String> {
        self.connector.authorizer.tokens()
    }

    async fn check(&self, setup: &Setup) -> Result<String, String> {
        // A second copy of a program could fight the first for a port or a file.
        let state = self.state.borrow().clone();
        let (server, listed) = match state {
            State::Up(contact) if self.connector.channel() == Channel::Stdio => {
                let listed = contact.session.list_tools().await.map_err(|fault| self.sentence(&fault))?;
                (contact.session.describe(), listed)
            }
            _ => self.connector.visit(setup).await?,
        };
        Ok(format!("{server}, answers and lists {} tools.", listed.len()))
    }

    async fn shut_down(&self) {
        let latest = self.latest.lock().take();
        if let Some(session) = latest {
            session.transport.close().await;
        }
    }
}
