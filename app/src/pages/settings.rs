use super::docs;
use crate::kit::prelude::*;

#[server(prefix = "/admin/api", endpoint = "settings", input = Json)]
async fn list_settings() -> Reply<Vec<SettingView>> {
    Ok(admin()?.runtime.settings().await?)
}

#[server(prefix = "/admin/api", endpoint = "save_setting")]
async fn save_setting(key: String, value: Option<String>, on: Option<bool>) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    let value = on.map(|on| u8::from(on).to_string()).or(value).unwrap_or_default();
    if value.is_empty()
        && runtime.settings().await?.iter().any(|setting| setting.key == key && setting.secret)
    {
        return Ok(Outcome::said(format!("Nothing was typed, so {key} keeps its value.")));
    }
    // A form has one field, whatever the runtime calls it.
    let effects = runtime.set_setting(&by, &key, &value).await.map_err(|error| match error {
        AdminError::Invalid { message, .. } => AdminError::invalid("value", message),
        other => other,
    })?;
    Ok(Outcome::said(format!("Saved {key}.")).and(effects))
}

#[server(prefix = "/admin/api", endpoint = "reset_setting")]
async fn reset_setting(key: String) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    let effects = runtime.unset_setting(&by, &key).await?;
    Ok(Outcome::said(format!("Reset {key}.")).and(effects))
}

/// In the side list, beside the groups.
const CHANGED: &str = "Changed";

pub fn page() -> AnyView {
    view! {
        <Page title="Settings" purpose="A saved value applies at once, with no restart.">{live(list_settings, body)}</Page>
    }
    .into_any()
}

fn in_group(setting: &SettingView, group: &str) -> bool {
    group.is_empty() || setting.group == group || (group == CHANGED && setting.origin != Origin::Default)
}

fn body(settings: Memo<Vec<SettingView>>) -> AnyView {
    let address = address();
    let (query, group) = (address.watch("q"), address.watch("group"));
    let number = move |group: &str| {
        settings
            .read()
            .iter()
            .filter(|setting| setting.matches(&query.read()) && in_group(setting, group))
            .count()
    };
    let groups = move || distinct(settings.read().iter().map(|setting| &setting.group));
    let side = tabs("side", "Groups", move || {
        each([String::new(), CHANGED.into()].into_iter().chain(groups()), |name| {
            let label = if name.is_empty() { "All" } else { &name };
            tab(
                address.with("group", &name),
                *group.read() == name,
                label,
                Some(span("quiet", number(&name).to_string())),
            )
        })
    });
    // Rows that do not match are hidden, not removed, so that searching loses no typed text.
    let row = move |setting: SettingView| {
        let tested = setting.clone();
        let hidden = move || !(tested.matches(&query.read()) && in_group(&tested, &group.read()));
        let key = setting.key.clone();
        view! { <div class="row setting" data-setting=key hidden=hidden>{about(&setting)}{control(setting)}</div> }.into_any()
    };
    let section = move |title: String| {
        let own = title.clone();
        let members =
            move || settings.read().iter().filter(|setting| setting.group == own).cloned().collect();
        let list = div("list", [rows(members, |setting: &SettingView| &setting.key, row)]);
        view! { <section class="group"><h2>{title}</h2>{list}</section> }.into_any()
    };
    let nothing = dynamic(move || when(number(&group.read()) == 0, no_match));
    let main = div(
        "stack",
        [div("toolbar", [search_box("Search settings")]), rows(groups, String::as_str, section), nothing],
    );
    div("with-side", [side, main])
}

fn about(setting: &SettingView) -> AnyView {
    let key = view! {
        <a class="mono quiet" href=docs::reference("settings.md", &setting.key) title="Read about it in the manual">{setting.key.clone()}</a>
    };
    let tools = when(!setting.tools.is_empty(), || chips("tools", setting.tools.clone(), ""));
    div(
        "grow",
        [
            div("inline", [span("name", setting.title.clone()), key.into_any()]),
            div("sub", [marked(&setting.help)]),
            tools,
        ],
    )
}

fn control(setting: SettingView) -> AnyView {
    let origin = match setting.origin {
        _ if setting.locked => span("badge warn", "locked by the environment"),
        Origin::Stored => span("badge accent", "stored"),
        Origin::Environment => span("badge", "from the environment"),
        Origin::Default => span("badge", "default"),
    };
    let default = match (&setting.control, setting.default.as_str()) {
        (Control::Switch, default) => on_or_off(default == "1"),
        (_, "") => "empty",
        (_, default) => default,
    };
    let default = when(setting.origin != Origin::Default, || span("sub", format!("Default: {default}")));
    let ignored = setting.store_command.clone().map(|command| {
        let why = span("", "The environment gives a value, but only a stored one counts. To store it:");
        notice("warn", div("stack tight", [why, copyable("command", command)]))
    });
    let reset = when(setting.origin == Origin::Stored && !setting.locked, || reset(&setting));
    div("control", [editor(setting), div("inline", [origin, default, reset]), ignored.into_any()])
}

fn editor(setting: SettingView) -> AnyView {
    let SettingView { key, title, control, value, secret, is_set, locked, .. } = setting;
    let about = key.clone();
    let input = move || {
        let (kind, placeholder) = match control {
            Control::Switch => return switch(title, value == "1", locked),
            _ if secret => {
                (Kind::Password("new-password"), if is_set { "Set. Type to replace it" } else { "Not set" })
            }
            Control::Number { min, max } => (Kind::Number(min, max), ""),
            Control::Choice(choices) => {
                (Kind::Select(choices.into_iter().map(|choice| (choice.clone(), choice)).collect()), "")
            }
            Control::Duration => (Kind::Code, "Such as 30s, 5m or 2h"),
            Control::Url => (Kind::Code, "https://…"),
            Control::Text => (Kind::Code, "Empty"),
        };
        let field =
            view! { <Field name="value" label=title bare=true kind value placeholder disabled=locked /> };
        div("attached", [field.into_any(), when(!locked, || submit("", "Save"))])
    };
    view! { <Form action=SaveSetting::PATH about>{hidden("key", key)}{input()}</Form> }.into_any()
}

fn reset(setting: &SettingView) -> AnyView {
    let (key, question) = (setting.key.clone(), format!("Reset “{}”?", setting.title));
    view! {
        <Form action=ResetSetting::PATH about=setting.key.clone()>
            {hidden("key", key)}
            <Confirm label="Reset" class="link" question consequence="The stored value is deleted, and the change applies at once." />
        </Form>
    }
    .into_any()
}
