use crate::kit::prelude::*;

#[server(prefix = "/admin/api", endpoint = "visitor/needs_first_admin", input = Json)]
async fn needs_first_admin() -> Reply<bool> {
    Ok(server::visit()?.runtime.needs_first_admin().await?)
}

#[server(prefix = "/admin/api", endpoint = "visitor/log_in")]
async fn log_in(name: String, password: String, next: String) -> Reply<Outcome> {
    let visit = server::visit()?;
    let user = visit.runtime.log_in(name.trim(), &password, &visit.client_address).await?;
    visit.log_in(&user).await?;
    Ok(Outcome::reload(server::after_login(&next)))
}

pub fn page() -> AnyView {
    let next = untrack(|| address().get("next"));
    let first_run = live(needs_first_admin, |needed| {
        let hint = "Nobody has an account yet. Open the link that the server printed when it started.";
        when(needed.get(), || notice("", span("", hint)))
    });
    view! {
        <Page title="Log in" purpose="Govern the tools that your agents use.">
            {first_run}
            <Form action=LogIn::PATH class="stack">
                {hidden("next", next)}
                <Field name="name" label="Name" kind=Kind::Username required=true first=true />
                <Field name="password" label="Password" kind=Kind::Password("current-password") required=true />
                {submit("primary", "Log in")}
            </Form>
            {quiet("Forgot your password? An admin can give you a link to set a new one.")}
        </Page>
    }
    .into_any()
}
