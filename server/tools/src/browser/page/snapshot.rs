//! The accessibility trees of a tab and its frames, gathered into one text.

use std::{collections::HashMap, sync::Arc};

use aihummer_runtime::ToolError;
use chromiumoxide::cdp::browser_protocol::accessibility::GetFullAxTreeParams;
use serde_json::json;

use super::{
    References,
    frame::Frame,
    outline::{self, Document, Tree},
};
use crate::{
    browser::{
        engine::parse,
        fault::{Fault, Result},
    },
    web,
};

const MAX_ELEMENTS: u64 = 50_000;
const MAX_FRAMES: usize = 20;

pub struct Snapshot {
    pub text: String,
    /// The load of the main frame.
    pub load: String,
    /// Only what the page says, in lower case.
    words: String,
}

impl Snapshot {
    pub async fn take(main: Arc<Frame>, references: References) -> Result<(Self, References)> {
        let load = main.load.clone();
        let document = gather(main, &mut { MAX_FRAMES }).await?;
        off_thread(move || {
            let mut renewal = references.renew();
            let (text, words) = outline::write(&document, &mut renewal);
            Ok((Self { text, load, words: words.to_lowercase() }, renewal.finish()))
        })
        .await
    }

    pub fn shows(&self, text: &str) -> bool {
        self.words.contains(&web::excerpt(text, usize::MAX).to_lowercase())
    }
}

async fn gather(frame: Arc<Frame>, frames_left: &mut usize) -> Result<Document> {
    if frame.run::<u64>(None, "countElements", json!([])).await? > MAX_ELEMENTS {
        let message = format!(
            "The page has over {MAX_ELEMENTS} elements, too many for a snapshot. Use screenshot or web_fetch."
        );
        return Err(ToolError::failed("page_too_large", message).into());
    }
    let answer =
        frame.call_raw(GetFullAxTreeParams { depth: None, frame_id: Some(frame.id.clone().into()) }).await?;
    let tree: Tree = off_thread(move || parse(&answer)).await?;
    let mut inner = HashMap::new();
    for holder in tree.frame_holders() {
        let Some(fewer) = frames_left.checked_sub(1) else { break };
        *frames_left = fewer;
        // A frame that cannot be read is marked so, and the rest of the page is still worth having.
        if let Ok(Some(held)) = frame.inner(holder).await
            && let Ok(document) = Box::pin(gather(held, frames_left)).await
        {
            inner.insert(holder, document);
        }
    }
    Ok(Document { frame, tree, inner })
}

/// A large page would hold up other calls.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Fault::Protocol(error.to_string()))?
}
