//! Taking connections. `axum::serve` sets no time limit, so a client that never finishes its request would stay for good.

use std::{sync::Arc, time::Duration};

use aihummer_egress::in_place;
use axum::{Router, body::Body, extract::ConnectInfo, response::IntoResponse, serve::Listener};
use hyper::{Request, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tower::Service;

use super::Site;
use crate::mcp;

/// For a request's head to arrive. It also ends an idle connection, so it is longer than clients and proxies keep one.
const HEAD_LIMIT: Duration = Duration::from_secs(120);

/// Returns once `stopping` is cancelled and every open request is answered.
pub async fn serve(
    mut listener: TcpListener,
    router: Router,
    mcp: mcp::Door,
    site: Site,
    stopping: CancellationToken,
) {
    // Each waiting agent holds a socket, and the usual soft limit is 1,024.
    let limit = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
    let (connections, shared) = (TaskTracker::new(), Arc::new((router, mcp, site)));
    while let Some((stream, peer)) = stopping.run_until_cancelled(Listener::accept(&mut listener)).await {
        drop(stream.set_nodelay(true));
        let (shared, stopping) = (shared.clone(), stopping.child_token());
        connections.spawn(in_place(async move {
            let (router, mcp, site) = &*shared;
            let service = service_fn(move |mut request: Request<Incoming>| async move {
                if let Err(refusal) = site.check(request.method(), request.headers()) {
                    return Ok(refusal.into_response());
                }
                if request.uri().path() == mcp::PATH {
                    return Ok(mcp.answer(request.map(Body::new)).await.into_response());
                }
                request.extensions_mut().insert(ConnectInfo(peer));
                router.clone().call(request).await
            });
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(HEAD_LIMIT);
            let mut connection = std::pin::pin!(http.serve_connection(TokioIo::new(stream), service));
            if stopping.run_until_cancelled(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                drop(connection.await);
            }
        }));
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}
