//! One load of one frame, and our scripts in it, which run where the page's own cannot reach them.

use std::sync::Arc;

use chromiumoxide::{
    Command,
    cdp::{
        browser_protocol::{
            dom::{BackendNodeId, DescribeNodeParams, ResolveNodeParams},
            page::{CreateIsolatedWorldParams, GetFrameTreeParams},
        },
        js_protocol::runtime::{
            CallArgument, CallFunctionOnParams, ExecutionContextId, ReleaseObjectParams, RemoteObjectId,
        },
    },
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json, value::RawValue};
use tokio::sync::OnceCell;

use super::Tab;
use crate::{
    browser::{
        engine::{Session, parse},
        fault::{Fault, Result},
    },
    web,
};

const JOBS: &str = include_str!("jobs.js");

pub struct Frame {
    pub(super) tab: Arc<Tab>,
    pub(super) id: String,
    /// Random, and new with every load.
    pub load: String,
    pub address: String,
    /// The frame around it, and the element there that holds it.
    pub(super) owner: Option<(Arc<Frame>, i64)>,
    session: Session,
    world: OnceCell<ExecutionContextId>,
}

impl Frame {
    pub(super) async fn find(
        tab: &Arc<Tab>,
        session: &Session,
        id: &str,
        owner: Option<(Arc<Frame>, i64)>,
    ) -> Result<Arc<Self>> {
        let answer: Value = tab.unless_stuck(session.call_as(GetFrameTreeParams {})).await?;
        let mut trees = vec![&answer["frameTree"]];
        while let Some(tree) = trees.pop() {
            let field = |name: &str| tree["frame"][name].as_str().unwrap_or_default().to_owned();
            if field("id") == id {
                let (load, address) = (field("loaderId"), field("url") + &field("urlFragment"));
                return Ok(Arc::new(Self {
                    tab: tab.clone(),
                    id: id.into(),
                    load,
                    address,
                    owner,
                    session: session.clone(),
                    world: OnceCell::new(),
                }));
            }
            trees.extend(tree["childFrames"].as_array().into_iter().flatten());
        }
        Err(Fault::Protocol("the frame is gone".into()))
    }

    pub(super) async fn is_still_shown(&self) -> Result<bool> {
        Ok(Self::find(&self.tab, &self.session, &self.id, None).await?.load == self.load)
    }

    /// The frame that this element holds, if it holds one.
    pub(super) async fn inner(self: &Arc<Self>, node: i64) -> Result<Option<Arc<Self>>> {
        let question =
            DescribeNodeParams { backend_node_id: Some(BackendNodeId::new(node)), ..Default::default() };
        let described: Value = self.call(question).await?;
        let Some(id) = described["node"]["frameId"].as_str().filter(|id| *id != self.id) else {
            return Ok(None);
        };
        let session = self.tab.session_of(id).unwrap_or_else(|| self.session.clone());
        Self::find(&self.tab, &session, id, Some((self.clone(), node))).await.map(Some)
    }

    pub(super) async fn call<T: DeserializeOwned>(&self, command: impl Command) -> Result<T> {
        parse(&self.call_raw(command).await?)
    }

    pub(super) async fn call_raw(&self, command: impl Command) -> Result<Box<RawValue>> {
        self.tab.unless_stuck(self.session.call_raw(command)).await
    }

    /// Runs one of `jobs.js` on a node, or else on the frame.
    pub(super) async fn run<T: DeserializeOwned>(
        &self,
        node: Option<i64>,
        job: &str,
        arguments: Value,
    ) -> Result<T> {
        let mut result = self.invoke(node, job, arguments, true).await?;
        serde_json::from_value(result["value"].take()).map_err(|error| Fault::Protocol(error.to_string()))
    }

    /// Runs a job that gives a node.
    pub(super) async fn pick(&self, job: &str, arguments: Value) -> Result<i64> {
        let object = object_id(&self.invoke(None, job, arguments, false).await?);
        let described: Value =
            self.call(DescribeNodeParams { object_id: Some(object.clone()), ..Default::default() }).await?;
        self.session.tell(ReleaseObjectParams::new(object));
        described["node"]["backendNodeId"]
            .as_i64()
            .ok_or_else(|| Fault::Protocol("no element is there".into()))
    }

    async fn invoke(&self, node: Option<i64>, job: &str, arguments: Value, by_value: bool) -> Result<Value> {
        let world = CreateIsolatedWorldParams {
            world_name: Some("tool".into()),
            ..CreateIsolatedWorldParams::new(self.id.clone())
        };
        let create = async || {
            self.tab.unless_stuck(self.session.call(world)).await.map(|made| made.execution_context_id)
        };
        let world = *self.world.get_or_try_init(create).await?;
        let mut call = CallFunctionOnParams {
            arguments: Some(
                [json!(job), arguments]
                    .map(|value| CallArgument { value: Some(value), ..Default::default() })
                    .into(),
            ),
            return_by_value: Some(by_value),
            await_promise: Some(true),
            ..CallFunctionOnParams::new(JOBS)
        };
        match node.map(BackendNodeId::new) {
            None => call.execution_context_id = Some(world),
            backend_node_id => {
                let question = ResolveNodeParams {
                    backend_node_id,
                    execution_context_id: Some(world),
                    ..Default::default()
                };
                call.object_id = Some(object_id(&self.call::<Value>(question).await?["object"]));
            }
        }
        let object = call.object_id.clone();
        let mut answer: Value = self.call(call).await?;
        object.into_iter().for_each(|object| self.session.tell(ReleaseObjectParams::new(object)));
        let thrown = &answer["exceptionDetails"]["exception"];
        match (thrown["value"].as_str(), thrown["description"].as_str()) {
            (Some(objection), _) => Err(Fault::refused("not_actionable", web::excerpt(objection, 2000))),
            (None, Some(error)) => Err(Fault::Protocol(web::excerpt(error, 200))),
            (None, None) => Ok(answer["result"].take()),
        }
    }
}

fn object_id(object: &Value) -> RemoteObjectId {
    RemoteObjectId::new(object["objectId"].as_str().unwrap_or_default())
}
