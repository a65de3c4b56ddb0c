//! A browser that someone else runs. It counts only while its traffic is known to arrive at the guard.

use std::{future::ready, sync::Arc, time::Duration};

use aihummer_egress::{GuardProxy, Request, Target, Who};
use aihummer_runtime::{Availability, Setup};
use async_tungstenite::tungstenite::{self, Message, protocol::WebSocketConfig};
use futures::{SinkExt, StreamExt};
use http::header;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::{sleep, timeout};
use tokio_util::{
    either::Either,
    sync::{CancellationToken, DropGuard},
};
use url::{Position, Url};

use super::{cdp::MAX_MESSAGE_BYTES, running::Engine};
use crate::browser::CDP_URL;

const ATTEMPT_TIME_LIMIT: Duration = Duration::from_secs(45);
const PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(15)];

/// Keeps trying, and keeps the connection, until it is dropped.
pub(super) struct Attachment {
    pub url: Url,
    state: Arc<Mutex<Result<Arc<Engine>, Obstacle>>>,
    _stop: DropGuard,
}

#[derive(Clone)]
pub(super) enum Obstacle {
    Untried,
    OutOfReach(String),
    Unguarded(String),
}

impl Attachment {
    pub fn start(url: Url, setup: &Setup) -> Self {
        let (state, stop) = (Arc::new(Mutex::new(Err(Obstacle::Untried))), CancellationToken::new());
        let (address, shared, setup) = (url.clone(), state.clone(), setup.clone());
        tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
            let publish = |state| {
                *shared.lock() = state;
                setup.rebuild_catalog();
            };
            let [mut pause, longest] = PAUSES;
            loop {
                match attach(&address, &setup).await {
                    Ok(engine) => {
                        let engine = Arc::new(engine);
                        publish(Ok(engine.clone()));
                        engine.tend(false).await;
                        publish(Err(Obstacle::OutOfReach("the connection was lost".into())));
                        pause = PAUSES[0];
                    }
                    // The catalog looks again by itself, and a rebuild at each attempt would be for nothing.
                    Err(obstacle) => *shared.lock() = Err(obstacle),
                }
                sleep(pause).await;
                pause = longest.min(pause * 2);
            }
        }));
        Self { url, state, _stop: stop.drop_guard() }
    }

    pub fn engine(&self) -> Result<Arc<Engine>, Obstacle> {
        self.state.lock().clone()
    }
}

impl Obstacle {
    pub fn reason_and_remedy(&self) -> (String, &'static str) {
        match self {
            Self::Untried => (
                "The attached browser's traffic has not yet been seen to arrive at the guard.".into(),
                "Wait a moment: it is being tried.",
            ),
            Self::OutOfReach(cause) => (
                format!("The attached browser cannot be reached: {cause}."),
                "Start it, or set CLOAKBROWSER_CDP_URL to its debugging address, such as http://10.0.0.7:9222.",
            ),
            Self::Unguarded(cause) => (
                format!("The attached browser's traffic does not arrive at the guard: {cause}."),
                "Let the browser connect back to this machine, and give its own address in \
                 CLOAKBROWSER_CDP_URL, not a forwarded port.",
            ),
        }
    }

    pub fn availability(&self) -> Availability {
        let (reason, remedy) = self.reason_and_remedy();
        Availability::missing(reason, remedy, Some(&CDP_URL))
    }
}

pub(super) async fn attach(url: &Url, setup: &Setup) -> Result<Engine, Obstacle> {
    let connected = timeout(ATTEMPT_TIME_LIMIT, connect(url, setup)).await;
    let engine = connected.unwrap_or_else(|_| Err("it does not answer".into()));
    let engine =
        engine.map_err(|cause| Obstacle::OutOfReach(cause.to_string().trim_end_matches('.').into()))?;
    engine.prove_guarded().await.map_err(Obstacle::Unguarded)?;
    Ok(engine)
}

type Cause = Box<dyn std::error::Error + Send + Sync>;

async fn connect(url: &Url, setup: &Setup) -> Result<Engine, Cause> {
    let (egress, target) = (&setup.egress, Target::of(url)?);
    let is_tls = matches!(url.scheme(), "https" | "wss");
    // Chrome takes no other name as Host. With TLS, a front end answers, and that needs its real name.
    let host = match url.domain() {
        Some(_) if !is_tls => "localhost",
        _ => &url[Position::BeforeHost..Position::AfterPort],
    };
    let socket_url =
        if url.scheme().starts_with("ws") { url.clone() } else { discover(url, host, setup).await? };

    let stream = match is_tls {
        true => Either::Left(egress.dial_tls(&target, Who::Relay).await?),
        false => Either::Right(egress.dial(&target, Who::Relay).await?),
    };
    let connection = match &stream {
        Either::Left(tls) => tls.get_ref().0,
        Either::Right(plain) => plain,
    };
    let (ours, theirs) = (connection.local_addr()?, connection.peer_addr()?);
    let mut addresses = egress.resolve(&target, Who::Relay).await.unwrap_or_default();
    addresses.push(theirs);
    let protections: Vec<_> = addresses.into_iter().map(|address| egress.protect_address(address)).collect();
    let proxy = GuardProxy::start(egress, (ours.ip(), 0).into(), Some(theirs.ip())).await?;

    // The host in a discovered address only echoes ours, so nothing but its path is used.
    let request = format!("ws://{host}{}", &socket_url[Position::BeforePath..Position::AfterQuery]);
    let limits = WebSocketConfig::default()
        .max_message_size(Some(MAX_MESSAGE_BYTES))
        .max_frame_size(Some(MAX_MESSAGE_BYTES));
    let (socket, _) =
        async_tungstenite::tokio::client_async_with_config(request, stream, Some(limits)).await?;
    let (sink, messages) = StreamExt::split(socket);
    let sink = sink.with(|text: String| ready(Ok::<_, tungstenite::Error>(Message::text(text))));
    let messages = messages.take_while(|message| ready(message.is_ok())).filter_map(|message| {
        ready(if let Ok(Message::Text(text)) = message { Some(text.to_string()) } else { None })
    });
    let mut engine = Engine::start(sink, messages, proxy).await?;
    engine.protections = protections;
    Ok(engine)
}

/// The query is kept, since CloakBrowser picks a browser by it.
async fn discover(base: &Url, host: &str, setup: &Setup) -> Result<Url, Cause> {
    let mut url = base.clone();
    let prefix = base.path().trim_end_matches('/').trim_end_matches("/json/version");
    url.set_path(&format!("{prefix}/json/version"));
    let mut request = Request::get(url);
    request.max_redirects = 0;
    request.headers.insert(header::HOST, host.parse()?);
    let response = setup.egress.send(request, Who::Relay).await?;
    let version: Value = serde_json::from_slice(&response.body).unwrap_or_default();
    let named = version["webSocketDebuggerUrl"].as_str().and_then(|url| url.parse().ok());
    Ok(named
        .ok_or_else(|| format!("/json/version answered {} and named no debugging socket", response.status))?)
}
