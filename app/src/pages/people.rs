use crate::kit::prelude::*;

#[server(prefix = "/admin/api", endpoint = "people", input = Json)]
async fn list_people() -> Reply<Vec<UserView>> {
    Ok(admin()?.runtime.users().await?)
}

#[server(prefix = "/admin/api", endpoint = "invite")]
async fn invite(name: String, role: Role) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    let link = runtime.invite_user(&by, name.trim(), role).await?;
    Ok(Outcome::shown(Shown::Invite(name, link)))
}

#[server(prefix = "/admin/api", endpoint = "reinvite")]
async fn reinvite(name: String) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    let link = runtime.reinvite_user(&by, &name).await?;
    Ok(Outcome::shown(Shown::Invite(name, link)))
}

#[server(prefix = "/admin/api", endpoint = "set_role")]
async fn set_role(name: String, role: Role) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    runtime.set_user_role(&by, &name, role).await?;
    Ok(Outcome::said(format!("{name} is now an {role}.")))
}

#[server(prefix = "/admin/api", endpoint = "set_scope")]
async fn set_scope(name: String, tools: String, agents: String) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    runtime.set_user_scope(&by, &name, Scope { tools, agents }).await?;
    Ok(Outcome::said(format!("Saved which calls {name} decides.")))
}

#[server(prefix = "/admin/api", endpoint = "set_disabled")]
async fn set_disabled(name: String, disabled: bool) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    runtime.set_user_disabled(&by, &name, disabled).await?;
    Ok(Outcome::said(format!("{name} is {}.", if disabled { "disabled" } else { "enabled" })))
}

pub fn page() -> AnyView {
    let (address, shown) = (address(), forms().shown);
    let (inviting, open) = (address.watch("new"), address.watch("person"));
    let panel = dynamic(move || match shown.get() {
        Some(Shown::Invite(name, link)) => {
            request_scroll_to_link();
            let hint = div(
                "inline",
                [span("quiet", "It works once, and is shown only now."), time_left(link.expires_at)],
            );
            view! {
                <Card title=format!("Send this link to {name}") class="invitation">
                    {copyable("link", link.url)}
                    {hint}
                    <div class="actions"><a class="button" href="/admin/people" on:click=move |_| shown.set(None)>"Done"</a></div>
                </Card>
            }
            .into_any()
        }
        _ => when(!inviting.read().is_empty(), invite_form),
    });
    let list = live(list_people, move |people| {
        let found = move || {
            people.get().into_iter().filter(|person| matches(&address.get("q"), &[&person.name])).collect()
        };
        div(
            "list",
            [
                rows(found, |person: &UserView| &person.name, move |person| row(person, address, open)),
                no_match(),
            ],
        )
    });
    view! {
        <Page title="People" purpose="Admins change everything. Approvers only decide calls." action=create_link("/admin/people?new=1", "Invite")>
            {panel}
            {div("toolbar", [search_box("Search people")])}
            {list}
        </Page>
    }
    .into_any()
}

fn request_scroll_to_link() {
    Effect::new(|| request_animation_frame(|| browser::reveal(".invitation")));
}

fn invite_form() -> AnyView {
    view! {
        <Card title="Invite someone" note="You get a link to send them, at which they choose a password.">
            <Form action=Invite::PATH class="stack">
                <div class="pair">
                    <Field name="name" label="Name" kind=Kind::Code required=true first=true />
                    <Field name="role" label="Role" kind=Kind::select(&[("approver", "Approver"), ("admin", "Admin")]) />
                </div>
                {div("actions", [submit("primary", "Create the link"), link("button", "/admin/people", "Cancel")])}
            </Form>
        </Card>
    }
    .into_any()
}

fn row(person: UserView, address: Address, open: Memo<String>) -> AnyView {
    let is_open = *open.read() == person.name;
    let you = viewer().get_untracked().is_some_and(|status| status.name == person.name);
    let state = match (person.disabled, person.invited) {
        (true, _) => span("badge bad", "disabled"),
        (false, true) => span("badge warn", "invited"),
        (false, false) => when(you, || span("badge", "you")),
    };
    let reach = match (person.role, &person.scope) {
        (Role::Admin, _) => "Admin".into(),
        (Role::Approver, scope) if *scope == Scope::default() => "Approver of all calls".into(),
        (Role::Approver, Scope { tools, agents }) => {
            format!("Approver for the tools {tools} and the agents {agents}")
        }
    };
    let target = if is_open { String::new() } else { person.name.clone() };
    let manage = view! {
        <a class="button" href=move || address.with("person", &target) data-noscroll="" aria-expanded=is_open.to_string() aria-label=format!("Manage {}", person.name)>
            "Manage"
        </a>
    };
    let about = div("grow", [div("inline", [span("name", person.name.clone()), state]), span("sub", reach)]);
    div("person", [div("row", [about, manage.into_any()]), when(is_open, || management(person))])
}

fn management(person: UserView) -> AnyView {
    let UserView { name, role, disabled, scope, .. } = person;
    let name = StoredValue::new(name);
    let who = move || hidden("name", name.get_value());
    let scope = when(role == Role::Approver, || {
        let help = "Names with commas between them; * stands for any text.";
        view! {
            <Form action=SetScope::PATH class="stack">
                {who()}
                <div class="pair">
                    <Field name="tools" label="Decides calls of these tools" kind=Kind::Code value=scope.tools help />
                    <Field name="agents" label="From these agents" kind=Kind::Code value=scope.agents help />
                </div>
                {div("actions", [submit("primary", "Save")])}
            </Form>
        }
        .into_any()
    });
    let (other, label) = if role == Role::Admin {
        (Role::Approver, "Make an approver")
    } else {
        (Role::Admin, "Make an admin")
    };
    let access = move || {
        match disabled {
        true => submit("", "Enable"),
        false => view! {
            <Confirm label="Disable" class="danger" question=format!("Disable {}?", name.get_value()) consequence="Their logins and open pages end at once. Their name stays in the history." />
        }
        .into_any(),
    }
    };
    let actions = view! {
        <Form action=SetRole::PATH>
            {who()}
            {hidden("role", other.to_string())}
            <Confirm label question=format!("Make {} an {other}?", name.get_value()) consequence="Their logins end at once, and they log in again in the new role." />
        </Form>
        <Form action=Reinvite::PATH>{who()}{submit("", "Get a password link")}</Form>
        <Form action=SetDisabled::PATH>{who()}{hidden("disabled", (!disabled).to_string())}{access()}</Form>
    };
    div("stack manage", [scope, div("actions", [actions.into_any()])])
}
