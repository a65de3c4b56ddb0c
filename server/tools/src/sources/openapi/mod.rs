//! OpenAPI documents as sources.
//!
//! `import` turns each operation into a [`route::Route`], which is stored; `call` makes requests of those.

mod access;
mod call;
mod check;
mod dialect;
mod document;
mod import;
mod parameters;
mod payload;
mod reply;
mod request;
mod request_body;
mod route;
mod style;

use std::{sync::Arc, time::Duration};

use aihummer_egress::{Request, Who};
use aihummer_model::SourceKind;
use aihummer_runtime::{
    Definition, Discovery, LiveSource, MAX_DOCUMENT_BYTES, Operation, Reporter, Setup, SourceConfig,
    ToolSource,
};
use async_trait::async_trait;
use http::header;
use parking_lot::Mutex;
use tokio::sync::watch;
use url::Url;

use super::credentials::Authorizer;
use crate::web;

/// So many are kept for the self-check to choose from.
const KEPT_READS: usize = 30;
/// Each report is a write to the database.
const REPORT_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct OpenApi;

#[async_trait]
impl ToolSource for OpenApi {
    fn kind(&self) -> SourceKind {
        SourceKind::Openapi
    }

    async fn discover(
        &self,
        config: &SourceConfig,
        document: Option<Vec<u8>>,
        setup: &Setup,
    ) -> Result<Discovery, String> {
        let bytes = match document {
            Some(bytes) => bytes,
            None => fetch(config, setup).await?,
        };
        let config = config.clone();
        let imported = tokio::task::spawn_blocking(move || import::import(&bytes, &config)).await;
        imported.map_err(|error| format!("The document could not be read: {error}."))?
    }

    fn open(&self, config: Arc<SourceConfig>, _: &Setup) -> Arc<dyn LiveSource> {
        let (authorizer, reads, health) =
            (Authorizer::new(&config.credentials, None), Mutex::default(), watch::Sender::new(None));
        Arc::new(Api { config, authorizer, reads, health })
    }
}

/// A document is often kept elsewhere than its API, so it gets the credentials only on the API's own host.
async fn fetch(config: &SourceConfig, setup: &Setup) -> Result<Vec<u8>, String> {
    let url = config.url.as_ref().ok_or("This source came from a file. Give the file again.")?;
    let mut request =
        Request::get(url.clone()).header(header::ACCEPT, "application/json, application/yaml, */*;q=0.5");
    request.max_bytes = MAX_DOCUMENT_BYTES;
    let is_on_api =
        config.base_url.as_ref().or(config.target.as_ref()).is_some_and(|api| api.origin() == url.origin());
    if is_on_api {
        let authorizer = Authorizer::new(&config.credentials, None);
        let signed = authorizer.apply(&mut request.url, &mut request.headers, &setup.egress).await;
        signed.map_err(|error| error.to_string())?;
    }
    let response = setup.egress.send(request, Who::Relay).await;
    let response = response.map_err(|error| web::failure("the document's server", &error).to_string())?;
    match response.status {
        _ if response.is_cut => Err(format!("The document is larger than {} MB.", MAX_DOCUMENT_BYTES >> 20)),
        status if status.is_success() => Ok(response.body),
        status if matches!(status.as_u16(), 401 | 403) && !is_on_api => Err(format!(
            "The document's server answered {status}. Credentials go only to the base URL: give one on that \
             server, or save the document and add the file."
        )),
        status => Err(format!("The document's server answered {status}.")),
    }
}

struct Api {
    config: Arc<SourceConfig>,
    authorizer: Authorizer,
    reads: Mutex<Arc<[Definition]>>,
    /// As the last call or check found it. Nothing is polled, as even a read may cost money.
    health: watch::Sender<Option<Result<(), String>>>,
}

impl Api {
    fn note(&self, trouble: Option<String>) {
        let found = Some(trouble.map_or(Ok(()), Err));
        if *self.health.borrow() != found {
            self.health.send_replace(found);
        }
    }

    fn target(&self) -> Result<&Url, String> {
        self.config.target.as_ref().ok_or_else(|| "its source has no base URL".into())
    }
}

#[async_trait]
impl LiveSource for Api {
    fn compile(self: Arc<Self>, definition: Definition) -> Result<Arc<dyn Operation>, String> {
        Ok(Arc::new(call::Endpoint::new(self, definition)?))
    }

    fn secrets(&self) -> Vec<String> {
        self.authorizer.tokens()
    }

    /// Only a call shows that it is back.
    fn is_off_while_down(&self) -> bool {
        false
    }

    fn take_reads(&self, reads: &mut dyn Iterator<Item = Definition>) {
        *self.reads.lock() = reads.take(KEPT_READS).collect();
    }

    async fn watch(self: Arc<Self>, reporter: Reporter, _: Setup) {
        let mut found = self.health.subscribe();
        loop {
            let health = found.borrow_and_update().clone();
            if let Some(health) = health {
                reporter.health(health).await;
                tokio::time::sleep(REPORT_PAUSE).await;
            }
            // The sender lives in `self`.
            let _ = found.changed().await;
        }
    }

    async fn check(&self, setup: &Setup) -> Result<String, String> {
        let verdict = self.try_out(setup).await;
        self.note(verdict.clone().err());
        verdict
    }
}
