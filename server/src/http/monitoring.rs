//! What load balancers and Prometheus ask.

use std::sync::Arc;

use aihummer_model::AdminError;
use aihummer_runtime::{Runtime, store::Readiness};
use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};

use super::{Refusal, agent::bearer_token, refusal::UNAUTHORIZED};

type Watched = State<(Runtime, Arc<Readiness>)>;

pub fn router(runtime: Runtime) -> Router {
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .with_state((runtime, Arc::default()))
}

async fn ready(State((runtime, readiness)): Watched) -> (StatusCode, String) {
    match readiness.check(&runtime).await {
        Ok(()) => (StatusCode::OK, "ready\n".into()),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")),
    }
}

async fn metrics(
    State((runtime, readiness)): Watched,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Refusal> {
    match runtime.metrics(bearer_token(&headers).unwrap_or_default(), &readiness).await {
        Ok(text) => {
            Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
        }
        Err(AdminError::LoggedOut) => Err(Refusal::new(
            UNAUTHORIZED,
            "Send AIHUMMER_METRICS_TOKEN in the header `Authorization: Bearer …`.",
        )),
        Err(error) => Err(error.into()),
    }
}
