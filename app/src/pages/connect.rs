//! A new key, and configuration to paste into an agent's client.

use crate::kit::prelude::*;

pub const KEY_PLACEHOLDER: &str = "YOUR_AGENT_KEY";

fn snippets(base: &str, key: &str) -> [(&'static str, &'static str, String); 5] {
    let remote = |servers: &str| {
        format!(
            r#"{{
  "{servers}": {{
    "aihummer": {{
      "type": "http",
      "url": "{base}/v1/mcp",
      "headers": {{ "Authorization": "Bearer {key}" }}
    }}
  }}
}}"#
        )
    };
    let stdio = format!(
        r#"{{
  "mcpServers": {{
    "aihummer": {{
      "command": "aihummer",
      "args": ["mcp"],
      "env": {{ "AIHUMMER_URL": "{base}", "AIHUMMER_AGENT_KEY": "{key}" }}
    }}
  }}
}}"#
    );
    let claude = format!(
        "claude mcp add --transport http aihummer {base}/v1/mcp \\\n  --header \"Authorization: Bearer {key}\""
    );
    let curl = format!(
        "curl {base}/v1/tools/docs_search \\\n  -H 'Authorization: Bearer {key}' \\\n  \
         -H 'Content-Type: application/json' \\\n  -d '{{\"query\": \"approvals\"}}'"
    );
    [
        ("Claude Code", "Run this in a terminal.", claude),
        ("Cursor", "Put this in .cursor/mcp.json.", remote("mcpServers")),
        ("VS Code", "Put this in .vscode/mcp.json.", remote("servers")),
        (
            "Claude Desktop",
            "Put this in claude_desktop_config.json. It suits any host that speaks only stdio.",
            stdio,
        ),
        ("curl", "Make a first call from a terminal.", curl),
    ]
}

/// Radio buttons choose the client: that needs no script, and no page load that would lose the key.
pub fn clients(key: &str) -> AnyView {
    let base = viewer().get_untracked().map(|status| status.base_url).unwrap_or_default();
    let choices = each(snippets(&base, key).into_iter().enumerate(), |(index, (client, how, text))| {
        view! {
            <label><input type="radio" name="client" class="unseen" checked={index == 0} />{client}</label>
            {div("panel", [quiet(how), copyable("configuration", text)])}
        }
        .into_any()
    });
    view! { <div class="clients" role="group" aria-label="Client">{choices}</div> }.into_any()
}

/// The key that a form on this page has just been given.
pub fn issued_key() -> Memo<Option<IssuedKey>> {
    let shown = forms().shown;
    Memo::new(move |_| match shown.get() {
        Some(Shown::Key(issued)) => Some(issued),
        _ => None,
    })
}

pub fn key_and_clients(issued: &IssuedKey) -> AnyView {
    let warning = format!("Copy the key of {} now. It is shown only this once.", issued.agent);
    div(
        "stack",
        [notice("warn", span("", warning)), copyable("key", issued.key.clone()), clients(&issued.key)],
    )
}
