//! The event stream of an open page. Events carry no data: each is a cue to fetch again.

use std::convert::Infallible;
use std::time::Duration;

use aihummer_app::server::Visit;
use aihummer_model::AdminError;
use aihummer_runtime::{Event, Login};
use axum::Extension;
use axum::extract::State;
use axum::response::sse::{self, KeepAlive};
use axum::response::{IntoResponse, Sse};
use futures::{StreamExt, stream};
use tokio::sync::broadcast::Receiver;
use tokio::time::{Instant, Interval, interval_at, sleep_until};
use tower_sessions::SessionStore;
use tower_sessions::session::Id;

use super::{Admin, Refusal};

/// How soon a session's expiry, or a logout on another replica, is noticed.
const SESSION_CHECK: Duration = Duration::from_secs(5);
const ACTIVITY_PAUSE: Duration = Duration::from_millis(500);

pub async fn stream(
    State(admin): State<Admin>,
    Extension(visit): Extension<Visit>,
) -> Result<impl IntoResponse, Refusal> {
    let (user, session) = visit.user.zip(visit.session.id()).ok_or(AdminError::LoggedOut)?;
    let stopping = admin.runtime.stopping().cancelled_owned();
    let watch = Watch {
        events: admin.runtime.events(),
        deletions: admin.sessions.deletions(),
        checks: interval_at(Instant::now() + SESSION_CHECK, SESSION_CHECK),
        activity_waits: false,
        activity_allowed: Instant::now(),
        login: user.login(),
        session,
        admin,
    };
    let cues = stream::unfold(watch, async |mut watch| Some((watch.next().await?, watch)));
    let events = stream::iter(["all"]).chain(cues).chain(stream::iter(["end"])).take_until(stopping);
    let events = events.map(|cue| Ok::<_, Infallible>(sse::Event::default().data(cue)));
    Ok((
        [("x-accel-buffering", "no")],
        Sse::new(events).keep_alive(KeepAlive::new().event(sse::Event::default().data("alive"))),
    ))
}

struct Watch {
    admin: Admin,
    login: Login,
    session: Id,
    events: Receiver<Event>,
    deletions: Receiver<Id>,
    checks: Interval,
    activity_waits: bool,
    activity_allowed: Instant,
}

impl Watch {
    /// The next cue, or None once the login has ended.
    async fn next(&mut self) -> Option<&'static str> {
        loop {
            let cue = tokio::select! {
                event = self.events.recv() => match event {
                    Ok(Event::Activity) => {
                        self.activity_waits = true;
                        continue;
                    }
                    Ok(Event::Approvals) => "approvals",
                    Ok(Event::Config) => "config",
                    Err(_) => "all",
                },
                () = sleep_until(self.activity_allowed), if self.activity_waits => {
                    self.activity_waits = false;
                    self.activity_allowed = Instant::now() + ACTIVITY_PAUSE;
                    "activity"
                }
                Ok(deleted) = self.deletions.recv() => {
                    if deleted == self.session { return None } else { continue }
                }
                _ = self.checks.tick() => {
                    if matches!(self.admin.sessions.load(&self.session).await, Ok(None)) { return None } else { continue }
                }
            };
            let ended = matches!(self.admin.runtime.user_of(&self.login).await, Err(AdminError::LoggedOut));
            return (!ended).then_some(cue);
        }
    }
}
