//! Addresses as models and admins type them, and the domains that mail may go to.

use aihummer_runtime::{Settings, ToolError, network::AIRGAPPED};
use lettre::{
    Address,
    message::{Mailbox, Mailboxes},
};

use super::settings::{ALLOWED_DOMAINS, FROM};

const MAX_LIST_BYTES: usize = 20_000;
const MAX_NAME_BYTES: usize = 400;

/// One or more, comma-separated. The error completes "It cannot be used: …".
pub fn mailboxes(typed: &str) -> Result<Vec<Mailbox>, &'static str> {
    if typed.len() > MAX_LIST_BYTES {
        return Err("it is too long");
    }
    header_text(typed)?;
    let listed: Mailboxes = (typed.trim().trim_end_matches([',', ';']).parse())
        .map_err(|_| "write ann@example.com or Ann Lee <ann@example.com>, with quotes around a name that has punctuation")?;
    if listed.iter().filter_map(|mailbox| mailbox.name.as_ref()).any(|name| name.len() > MAX_NAME_BYTES) {
        return Err("the name is too long");
    }
    listed.into_iter().map(|mailbox| Ok(Mailbox::new(mailbox.name, plain(&mailbox.email)?))).collect()
}

/// Refuses what would become another header, or read differently to the recipient than to the approver.
pub fn header_text(text: &str) -> Result<(), &'static str> {
    if text.contains(|letter: char| letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}')) {
        return Err("it holds a line break or a control character");
    }
    match text.split_once("=?").is_some_and(|(_, rest)| rest.contains("?=")) {
        true => Err("it holds an encoded word (=?…?=), so write the text itself"),
        false => Ok(()),
    }
}

/// With its domain in the one spelling that every server takes.
fn plain(address: &Address) -> Result<Address, &'static str> {
    // Relays read `ann%outside@inside` and `outside!ann@inside` as mail for the outside.
    if address.user().contains(['%', '!', '@', '"']) {
        return Err("the part before the @ may hold no %, ! or quotes");
    }
    let domain = ascii_domain(address.domain());
    domain
        .and_then(|domain| Address::new(address.user(), domain).ok())
        .ok_or("the part after the @ is not a domain name")
}

fn ascii_domain(typed: &str) -> Option<String> {
    let url::Host::Domain(domain) = url::Host::parse(typed).ok()? else { return None };
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    domain.split('.').all(is_label).then_some(domain)
}

pub fn sender(settings: &Settings) -> Result<Mailbox, String> {
    let sender = mailboxes(settings.text(&FROM)).ok().and_then(|mut listed| listed.pop());
    sender.ok_or_else(|| format!("No sender is set in {}.", FROM.key))
}

pub fn read_sender(typed: &str) -> Result<String, String> {
    match mailboxes(typed).as_deref() {
        Ok([_]) => Ok(typed.into()),
        _ => Err("one address, such as agents@example.com or Agents <agents@example.com>".into()),
    }
}

pub fn read_list(typed: &str) -> Result<String, String> {
    match mailboxes(typed).as_deref() {
        Ok([_, ..]) => Ok(typed.into()),
        _ => Err("addresses, separated by commas".into()),
    }
}

pub fn read_domains(typed: &str) -> Result<String, String> {
    let read = |entry: &str| match entry.strip_prefix("*.") {
        Some(parent) => Some(format!("*.{}", ascii_domain(parent)?)),
        None if entry == "*" => Some(entry.into()),
        None => ascii_domain(entry.trim_start_matches('@')),
    };
    let entries: Option<Vec<_>> =
        typed.split([',', ';', ' ']).filter(|entry| !entry.is_empty()).map(read).collect();
    let entries = entries.filter(|entries| !entries.is_empty());
    Ok(entries.ok_or("domains such as example.com or *.example.com, separated by commas")?.join(", "))
}

/// As the setting spells them, or nothing if any domain is allowed.
pub fn allowed_domains<'a>(settings: &'a Settings, sender: &'a Mailbox) -> Option<&'a str> {
    match settings.text(&ALLOWED_DOMAINS) {
        "" => settings.switch(&AIRGAPPED).then(|| sender.email.domain()),
        listed => Some(listed).filter(|listed| !listed.split(", ").any(|entry| entry == "*")),
    }
}

pub fn require_allowed(recipient: &Address, allowed: &str) -> Result<(), ToolError> {
    let domain = recipient.domain();
    let covers = |entry: &str| entry.strip_prefix('*').map_or(entry == domain, |end| domain.ends_with(end));
    if allowed.split(", ").any(covers) {
        return Ok(());
    }
    let message = format!(
        "Mail may go only to addresses at {allowed}, so not to {recipient}. Nothing was sent. An admin can change {}.",
        ALLOWED_DOMAINS.key
    );
    Err(ToolError::forbidden("recipient_not_allowed", message))
}
