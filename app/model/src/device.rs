use serde::{Deserialize, Serialize};

use crate::AdminError;

const MAX_DEVICE_TEXT_CHARS: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceView {
    pub id: String,
    /// As the device gave it.
    pub name: String,
    /// Whom or what the agent said that the code was for.
    pub label: String,
    pub agent: String,
    pub paired_at: i64,
    pub last_seen_at: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceList {
    /// Every paired device, listed or not.
    pub total: i64,
    /// Newest first.
    pub devices: Vec<DeviceView>,
}

/// A device's name or label, as a list can show it.
pub fn read_device_text<'a>(field: &str, typed: &'a str) -> Result<&'a str, AdminError> {
    let text = typed.trim();
    if text.chars().count() > MAX_DEVICE_TEXT_CHARS || text.contains(char::is_control) {
        let message = format!("{field} must be one line of at most {MAX_DEVICE_TEXT_CHARS} characters.");
        return Err(AdminError::invalid(field, message));
    }
    Ok(text)
}
