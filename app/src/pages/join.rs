//! Where a one-time link leads: the first admin's, an invitation, or a password reset.

use crate::kit::prelude::*;

#[server(prefix = "/admin/api", endpoint = "visitor/invitation", input = Json)]
async fn get_invitation(token: String) -> Reply<Invitation> {
    Ok(server::visit()?.runtime.invitation(&token).await?)
}

#[server(prefix = "/admin/api", endpoint = "visitor/join")]
async fn join(token: String, name: String, password: String) -> Reply<Outcome> {
    let visit = server::visit()?;
    let user = visit.runtime.accept_invitation(&token, name.trim(), &password).await?;
    visit.log_in(&user).await?;
    Ok(Outcome::reload("/admin"))
}

pub fn page() -> AnyView {
    let token = untrack(|| address().get("token"));
    let asked = token.clone();
    let form =
        live(move || get_invitation(asked.clone()), move |invitation| form(token.clone(), invitation.get()));
    view! { <Page title="Welcome" purpose="This link works once.">{form}{link("quiet", "/admin/login", "I have an account")}</Page> }
        .into_any()
}

fn form(token: String, invitation: Invitation) -> AnyView {
    let invited = invitation != Invitation::FirstAdmin;
    let name = move || match invitation {
        Invitation::FirstAdmin => {
            view! { <Field name="name" label="Your name" kind=Kind::Username required=true first=true /> }
                .into_any()
        }
        Invitation::User { name, role } => div(
            "",
            [span("", format!("Choose a password to log in as {name}, an {role}.")), hidden("name", name)],
        ),
    };
    view! {
        <Form action=Join::PATH class="stack">
            {hidden("token", token)}
            {name()}
            {new_password("password", "Password", invited)}
            {submit("primary", if invited { "Set the password" } else { "Create the first admin" })}
        </Form>
    }
    .into_any()
}

pub fn new_password(name: &'static str, label: &'static str, first: bool) -> AnyView {
    let help = format!("At least {MIN_PASSWORD_CHARS} characters.");
    view! { <Field name label kind=Kind::Password("new-password") help required=true first /> }.into_any()
}
