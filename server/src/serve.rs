//! `aihummer serve`.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use aihummer_library::Library;
use aihummer_runtime::{Runtime, did_you_mean};
use anyhow::Context;
use axum::serve::ListenerExt;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

use crate::{
    http,
    startup::{self, Startup},
};

/// How long open requests get to end once the server is told to stop.
const REQUEST_DRAIN: Duration = Duration::from_secs(5);

pub async fn run(flags: Vec<String>) -> anyhow::Result<()> {
    let startup = Startup::read()?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // Bound first, so that a second server on the same port leaves the first one's database as it is.
    let address = startup.address();
    let listener = (TcpListener::bind(&address).await)
        .with_context(|| format!("Cannot listen on {address} (AIHUMMER_GATEWAY_ADDR expects host:port)"))?;
    let bound = listener.local_addr()?;
    let library = Arc::new(Library::default());
    let runtime = Runtime::open(startup.boot(library.clone(), Some((bound, flags)))?).await?;
    report_environment(&runtime, &startup).await?;

    if let Some(link) = runtime.first_admin_link().await? {
        eprintln!("Open this link to create the first admin. It works once:");
        println!("{}", link.url);
    }
    eprintln!("aihummer uses {} and listens on http://{bound}", runtime.database());

    let router = http::router(runtime.clone(), library, http::Site::new(bound, startup.public_url));
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let server = axum::serve(listener, router.into_make_service_with_connect_info::<SocketAddr>());
    let server =
        tokio::spawn(server.with_graceful_shutdown(runtime.stopping().cancelled_owned()).into_future());
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    runtime.stopping().cancel();
    drop(tokio::time::timeout(REQUEST_DRAIN, server).await);
    runtime.shut_down().await;
    Ok(())
}

/// Says which of the environment's values have no effect.
async fn report_environment(runtime: &Runtime, startup: &Startup) -> anyhow::Result<()> {
    let settings = runtime.settings().await?;
    for setting in &settings {
        if let Some(command) = &setting.store_command {
            let key = &setting.key;
            eprintln!(
                "warning: {key} grants access, so the environment cannot set it. To store it, run: {command}"
            );
        }
    }
    let known = || settings.iter().map(|setting| setting.key.as_str()).chain(startup::VARIABLES);
    for key in
        startup.variables.keys().filter(|key| key.starts_with("AIHUMMER_") && !known().any(|k| k == *key))
    {
        eprintln!("warning: {key} is not a setting, and has no effect.{}", did_you_mean(key, known()));
    }
    Ok(())
}
