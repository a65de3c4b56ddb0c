//! `aihummer serve`.

use std::{sync::Arc, time::Duration};

use aihummer_library::Library;
use aihummer_runtime::{Runtime, did_you_mean};
use anyhow::Context;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

use crate::{
    http, logging, mcp,
    startup::{self, Startup},
};

/// How long open requests get to end once the server is told to stop.
const REQUEST_DRAIN: Duration = Duration::from_secs(5);

pub async fn run(flags: Vec<String>) -> anyhow::Result<()> {
    let startup = Startup::read()?;
    let stop = stop_signal()?;
    // Bound first, so that a second server on the same port leaves the first one's database as it is.
    let address = startup.address();
    let listener = (TcpListener::bind(&address).await)
        .with_context(|| format!("Cannot listen on {address} (AIHUMMER_GATEWAY_ADDR expects host:port)"))?;
    let bound = listener.local_addr()?;
    let library = Arc::new(Library::default());
    let runtime = Runtime::open(startup.boot(library.clone(), Some((bound, flags)))?).await?;
    environment_warnings(&runtime, &startup).await?.iter().for_each(|warning| logging::warning(warning));

    if let Some(link) = runtime.first_admin_link().await? {
        logging::note("Open this link to create the first admin. It works once:");
        println!("{}", link.url);
    }
    logging::note(&format!("aihummer uses {} and listens on http://{bound}", runtime.database()));

    let (router, site) = (http::router(runtime.clone(), library), http::Site::new(bound, startup.public_url));
    let mcp = mcp::Door::new(runtime.clone());
    let server = tokio::spawn(http::serve(listener, router, mcp, site, runtime.stopping()));
    stop.await;
    runtime.stopping().cancel();
    drop(tokio::time::timeout(REQUEST_DRAIN, server).await);
    runtime.shut_down().await;
    Ok(())
}

/// SIGTERM or SIGINT. From this call on, neither kills the process.
pub fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// Which of the environment's values have no effect.
pub async fn environment_warnings(runtime: &Runtime, startup: &Startup) -> anyhow::Result<Vec<String>> {
    let settings = runtime.settings().await?;
    let ignored = settings.iter().filter_map(|setting| {
        let (key, command) = (&setting.key, setting.store_command.as_ref()?);
        Some(format!("{key} grants access, so the environment cannot set it. To store it, run: {command}"))
    });
    let known = || settings.iter().map(|setting| setting.key.as_str()).chain(startup::VARIABLES);
    let unknown =
        (startup.variables.keys().filter(|key| key.starts_with("AIHUMMER_") && !known().any(|k| k == *key)))
            .map(|key| format!("{key} is not a setting, and has no effect.{}", did_you_mean(key, known())));
    Ok(ignored.chain(unknown).collect())
}
