//! What can go wrong between the gateway and a page.

use aihummer_runtime::ToolError;

pub(super) type Result<T, E = Fault> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("The browser stopped, and its pages are gone. Navigate to start again.")]
    BrowserGone,
    #[error("The tab was closed or crashed.")]
    TabGone,
    #[error("A dialog blocks the page. Use the browser tool's accept_dialog or dismiss_dialog first.")]
    Dialog,
    #[error("The page does not answer. Wait and try again, or close its tab.")]
    Silent,
    /// An error in the protocol's own words.
    #[error("The browser could not do that: {0}.")]
    Protocol(String),
    #[error(transparent)]
    Tool(#[from] ToolError),
}

impl Fault {
    pub fn refused(code: &'static str, message: impl Into<String>) -> Self {
        ToolError::forbidden(code, message).into()
    }

    pub fn no_page() -> Self {
        Self::refused(
            "no_page",
            "No page is open: pages close when they lie idle or the browser restarts. Open one with the \
             browser tool's navigate.",
        )
    }
}

impl From<Fault> for ToolError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Tool(error) => error,
            Fault::Dialog => Self::forbidden("dialog_open", fault.to_string()),
            Fault::Silent => Self::failed("timeout", fault.to_string()),
            _ => Self::failed("browser_failed", fault.to_string()),
        }
    }
}
