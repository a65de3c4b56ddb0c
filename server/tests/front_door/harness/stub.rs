//! A loopback server of the test's own, which keeps what reaches it.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::Request,
    http::{HeaderMap, Method},
    middleware::{Next, from_fn},
    serve::ListenerExt,
};

#[derive(Clone, Debug)]
pub struct Received {
    pub method: Method,
    /// With the query.
    pub path: String,
    pub headers: HeaderMap,
    pub body: String,
}

pub struct Stub {
    /// `127.0.0.1:port`, as AIHUMMER_EGRESS_ALLOW takes it.
    pub address: String,
    pub url: String,
    connections: Arc<AtomicUsize>,
    received: Arc<Mutex<Vec<Received>>>,
}

impl Stub {
    pub async fn start(router: Router) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let stub = Self {
            url: format!("http://{address}"),
            address,
            connections: Arc::default(),
            received: Arc::default(),
        };

        let (connections, received) = (stub.connections.clone(), stub.received.clone());
        let listener = listener.tap_io(move |_| _ = connections.fetch_add(1, Ordering::SeqCst));
        let router = router.layer(from_fn(move |request: Request, next: Next| {
            let received = received.clone();
            async move {
                let (parts, body) = request.into_parts();
                let body = to_bytes(body, usize::MAX).await.unwrap();
                received.lock().unwrap().push(Received {
                    method: parts.method.clone(),
                    path: parts.uri.to_string(),
                    headers: parts.headers.clone(),
                    body: String::from_utf8_lossy(&body).into(),
                });
                next.run(Request::from_parts(parts, Body::from(body))).await
            }
        }));
        tokio::spawn(axum::serve(listener, router).into_future());
        stub
    }

    /// Answers every request with `ok`.
    pub async fn agreeable() -> Self {
        Self::start(Router::new().fallback("ok")).await
    }

    /// Answers nothing until `true` is sent.
    pub async fn holding() -> (Self, tokio::sync::watch::Sender<bool>) {
        let (release, released) = tokio::sync::watch::channel(false);
        let held = move || {
            let mut released = released.clone();
            async move { drop(released.wait_for(|released| *released).await) }
        };
        (Self::start(Router::new().fallback(held)).await, release)
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }
}
