//! An imported operation, and one call of it.

use std::{sync::Arc, time::Duration};

use aihummer_egress::{Egress, Request, Response, Who};
use aihummer_model::{Fact, Layout};
use aihummer_runtime::{CallContext, Definition, Explanation, Invocation, Operation, ToolError};
use async_trait::async_trait;
use http::{HeaderValue, Method, header};
use serde_json::Value;
use url::Url;

use super::{
    Api,
    access::absolute,
    check::trouble_in,
    payload::{Files, Payload},
    reply, request,
    route::{BODY, Body, OFFSET, Route},
};
use crate::{sources::schema::Validator, web};

const TIME_LIMIT: Duration = Duration::from_secs(120);

pub(super) struct Endpoint {
    api: Arc<Api>,
    title: String,
    route: Route,
    method: Method,
    base: Url,
    validator: Validator,
}

impl Endpoint {
    pub fn new(api: Arc<Api>, definition: Definition) -> Result<Self, String> {
        let mut route: Route =
            serde_json::from_value(definition.detail).map_err(|error| error.to_string())?;
        let base = api.base_of(&route)?;
        let method = route.method.parse().map_err(|_| "its method cannot be used")?;
        let validator = Validator::new(&route.schema.take())?;
        Ok(Self { api, title: definition.title, route, method, base, validator })
    }
}

impl Operation for Endpoint {
    fn prepare(self: Arc<Self>, arguments: &Value) -> Result<Box<dyn Invocation>, ToolError> {
        let arguments = self.validator.accept(arguments)?.into_owned();
        let request = request::build(&self.route, &self.method, &self.base, &arguments)?;
        Ok(Box::new(Call { endpoint: self, arguments, request }))
    }
}

struct Call {
    endpoint: Arc<Endpoint>,
    arguments: Value,
    /// Without its body and credentials.
    request: Request,
}

#[async_trait]
impl Invocation for Call {
    fn writes(&self) -> bool {
        self.request.writes()
    }

    async fn explain(&self, context: &CallContext) -> Result<Explanation, ToolError> {
        let (method, url) = (&self.request.method, web::without_credentials(self.request.url.clone()));
        let target = format!("{method} {url}");
        let url = self.endpoint.api.config.secrets_in_messages().masked(url.into());
        // The sentence may be cut short.
        let mut facts = vec![
            Fact::new("Request", format!("{method} {url}"), Layout::Line),
            Fact::new("Operation", &self.endpoint.title, Layout::Line),
        ];
        if let Some((body, value)) = self.body() {
            facts.extend(Files::of(body, value, context).await?.facts());
        }
        Ok(Explanation { sentence: format!("Send {method} to {url}"), context: facts, target })
    }

    async fn run(self: Box<Self>, context: &CallContext) -> Result<Value, ToolError> {
        let mut request = self.request.clone();
        (request.time_limit, request.max_bytes) = (TIME_LIMIT, context.max_file_bytes());
        if let Some((body, value)) = self.body() {
            let Payload { media_type, bytes } =
                Payload::of(body, value, Files::of(body, value, context).await?);
            request
                .headers
                .extend(HeaderValue::try_from(media_type).ok().map(|it| (header::CONTENT_TYPE, it)));
            request.body = bytes.into();
        }
        let api = &self.endpoint.api;
        let response = api.send(request, context.egress()).await;
        api.learn_from(&response);
        let offset = (self.request.method == Method::GET)
            .then(|| self.arguments[OFFSET].as_f64().unwrap_or(0.0) as u64);
        let tokens = api.authorizer.tokens();
        reply::present(&response?, &self.endpoint.route.reply_headers, tokens, offset, context).await
    }
}

impl Call {
    fn body(&self) -> Option<(&Body, &Value)> {
        self.endpoint.route.body.as_ref().zip(self.arguments.get(BODY))
    }
}

impl Api {
    pub(super) fn base_of(&self, route: &Route) -> Result<Url, String> {
        let target = self.target()?;
        match route.server.as_ref().filter(|_| self.config.base_url.is_none()) {
            Some(own) => absolute(own, Some(target))
                .filter(|own| own.origin() == target.origin())
                .ok_or_else(|| "it is on another server than its source".into()),
            None => Ok(target.clone()),
        }
    }

    /// A read that is turned away for a stale token goes once more, with a new one.
    pub(super) async fn send(&self, request: Request, egress: &Egress) -> Result<Response, ToolError> {
        let mut may_repeat = !request.writes();
        loop {
            let mut signed = request.clone();
            self.authorizer.apply(&mut signed.url, &mut signed.headers, egress).await?;
            let sent = signed.headers.clone();
            let response = egress.send(signed, Who::Relay).await;
            let response =
                response.map_err(|error| web::failure_of(&self.config.name, &error, request.writes()))?;
            let is_turned_away = response.status == 401 && response.url.origin() == request.url.origin();
            if !(is_turned_away && self.authorizer.rejected(&sent) && std::mem::take(&mut may_repeat)) {
                return Ok(response);
            }
        }
    }

    /// What a call shows of the source's health.
    fn learn_from(&self, outcome: &Result<Response, ToolError>) {
        match outcome {
            Ok(Response { status, .. }) => {
                self.note(trouble_in(*status).map(|it| format!("A call got {status}. {it}")))
            }
            Err(error @ ToolError::Failed { code: "unreachable" | "no_token" | "bad_credentials", .. }) => {
                self.note(Some(error.to_string()));
            }
            Err(_) => {}
        }
    }
}
