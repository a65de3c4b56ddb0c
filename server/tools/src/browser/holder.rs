//! Which replica holds an agent's pages. The one that it last navigated on does, and no other acts on a page.

use std::sync::LazyLock;

use aihummer_model::AdminError;
use aihummer_runtime::{CallContext, ToolError, new_id, store::sql};

use super::fault::{Fault, Result};

static THIS_PROCESS: LazyLock<String> = LazyLock::new(new_id);

pub(super) async fn require_here(context: &CallContext) -> Result<()> {
    match is_here(context).await.map_err(ToolError::from)? {
        Some(true) => Ok(()),
        None => Err(Fault::no_page()),
        Some(false) => Err(Fault::refused(
            "page_elsewhere",
            "Nothing was done: your pages were opened on another replica of the gateway, or before a restart. \
             Send the call again, as it may reach that replica. If it does not, start anew with the browser \
             tool's navigate.",
        )),
    }
}

/// Gives whether another process held them until now.
pub(super) async fn move_here(context: &CallContext) -> Result<bool, AdminError> {
    let was_here = is_here(context).await?;
    if was_here != Some(true) {
        let mut tx = context.setup().store.write().await?;
        sql("INSERT INTO browser_holders (caller_id, holder) VALUES ($1, $2)
             ON CONFLICT (caller_id) DO UPDATE SET holder = $2")
        .bind_all([context.caller_id(), THIS_PROCESS.as_str()])
        .execute(&mut tx)
        .await?;
        tx.commit().await?;
    }
    Ok(was_here == Some(false))
}

/// Nothing, if the agent has never opened a page.
async fn is_here(context: &CallContext) -> Result<Option<bool>, AdminError> {
    let holder = sql("SELECT holder FROM browser_holders WHERE caller_id = $1").bind(context.caller_id());
    let holder: Option<(String,)> = holder.optional(&mut *context.setup().store.read().await?).await?;
    Ok(holder.map(|(holder,)| holder == *THIS_PROCESS))
}
