//! OpenAPI documents as sources.
//!
//! `import` turns each operation into a [`route::Route`], which is stored; `call` makes requests of those.

mod access;
mod call;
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
    Definition, Discovery, LiveSource, MAX_DOCUMENT_BYTES, Operation, Setup, SourceConfig, ToolSource,
};
use async_trait::async_trait;
use http::{Method, header};
use url::Url;

use super::credentials::Authorizer;
use crate::web;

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
        Arc::new(Api { authorizer: Authorizer::new(&config.credentials, None), config })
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
}

impl Api {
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

    /// It calls no operation, as even one that reads may cost money.
    async fn check(&self, setup: &Setup) -> Result<String, String> {
        let mut request = Request::new(Method::HEAD, self.target()?.clone());
        request.max_redirects = 0;
        request.time_limit = Duration::from_secs(15);
        let signed = self.authorizer.apply(&mut request.url, &mut request.headers, &setup.egress).await;
        signed.map_err(|error| error.to_string())?;
        let response = setup.egress.send(request, Who::Relay).await;
        match response.map_err(|error| web::failure(&self.config.name, &error).to_string())?.status {
            status if status == 401 => Err(format!("The base URL answers {status}. Check the credentials.")),
            status if matches!(status.as_u16(), 502..=504) => Err(format!("The base URL answers {status}.")),
            status => Ok(format!(
                "The server is there: HEAD on the base URL gives {status}. No operation was tried."
            )),
        }
    }
}
