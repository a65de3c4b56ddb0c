//! An element, in whichever frame of a tab it is.

use std::sync::Arc;

use chromiumoxide::cdp::browser_protocol::{accessibility::GetPartialAxTreeParams, dom::BackendNodeId};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Point, frame::Frame, outline::Tree};
use crate::browser::{fault::Result, step::Gesture};

pub(super) const NEXT_PAINT: &str =
    "new Promise(resume => requestAnimationFrame(() => requestAnimationFrame(resume)))";

#[derive(Clone)]
pub struct Element {
    pub(super) frame: Arc<Frame>,
    pub(super) node: i64,
    pub(super) role: String,
    pub name: String,
}

#[derive(Deserialize)]
pub struct Details {
    pub text: String,
    /// The address of its link or form.
    pub leads_to: Option<String>,
    /// What the fields of its form hold.
    pub form: String,
    pub corner: Point,
}

impl Element {
    /// With the role and name that it has now.
    pub(super) async fn read(frame: Arc<Frame>, node: i64) -> Result<Self> {
        let backend_node_id = Some(BackendNodeId::new(node));
        let question =
            GetPartialAxTreeParams { backend_node_id, fetch_relatives: Some(false), ..Default::default() };
        let tree: Tree = frame.call(question).await?;
        let (role, name) =
            tree.nodes.first().map(|node| (node.role().into(), node.name())).unwrap_or_default();
        Ok(Self { frame, node, role, name })
    }

    pub async fn at(mut frame: Arc<Frame>, mut point: Point) -> Result<Self> {
        loop {
            let node = frame.pick("elementAt", json!([point])).await?;
            let Some(inner) = frame.inner(node).await? else { return Self::read(frame, node).await };
            point = frame.run(Some(node), "intoFrame", json!([point])).await?;
            frame = inner;
        }
    }

    pub async fn focused(mut frame: Arc<Frame>) -> Result<Self> {
        loop {
            let node = frame.pick("focused", json!([])).await?;
            let Some(inner) = frame.inner(node).await? else { return Self::read(frame, node).await };
            frame = inner;
        }
    }

    /// The same only for the same node of the same load, with the same role and name.
    pub fn identity(&self) -> String {
        format!("{} {} {} {}", self.frame.load, self.node, self.role, self.name)
    }

    /// Its role, as a person would say it.
    pub fn noun(&self) -> &str {
        match self.role.as_str() {
            "" | "none" | "generic" => "area",
            "StaticText" => "text",
            "LabelText" => "label",
            "Canvas" => "canvas",
            role => role,
        }
    }

    pub async fn details(&self) -> Result<Details> {
        self.run("details", json!([])).await
    }

    /// Refuses what cannot work, before anyone is asked and before anything is sent.
    pub async fn admit(&self, gesture: &Gesture) -> Result<()> {
        match gesture {
            Gesture::Click | Gesture::DoubleClick => self.run("admitClick", json!([])).await,
            Gesture::Fill { text, .. } => self.run("admitFill", json!([text])).await,
            Gesture::Select(options) => self.run("admitSelect", json!([options])).await,
            Gesture::RightClick | Gesture::DragTo(_) | Gesture::Type(_) | Gesture::Press(_) => Ok(()),
        }
    }

    /// Scrolls it into view, and gives a point of the tab at which nothing covers it.
    pub async fn reach(&self) -> Result<Point> {
        let mut point: Point = self.run("reach", json!([])).await?;
        let mut frame = &self.frame;
        while let Some((outer, holder)) = &frame.owner {
            // The mouse is led into a frame by what was last painted.
            frame.tab.run_script(NEXT_PAINT).await;
            point = outer.run(Some(*holder), "outOfFrame", json!([point])).await?;
            frame = outer;
        }
        Ok(point)
    }

    pub async fn run<T: DeserializeOwned>(&self, job: &str, arguments: Value) -> Result<T> {
        self.frame.run(Some(self.node), job, arguments).await
    }
}
