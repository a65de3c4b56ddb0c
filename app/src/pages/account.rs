use crate::kit::prelude::*;

#[server(prefix = "/admin/api", endpoint = "user/log_out")]
pub async fn log_out() -> Reply<Outcome> {
    server::visit()?.session.flush().await.map_err(server::session_failed)?;
    Ok(Outcome::reload("/admin/login"))
}

#[server(prefix = "/admin/api", endpoint = "user/change_password")]
async fn change_password(current: String, password: String) -> Reply<Outcome> {
    let (visit, Caller { runtime, user, .. }) = (server::visit()?, user()?);
    let user = runtime.change_password(&user, &current, &password).await?;
    visit.log_in(&user).await?;
    Ok(Outcome::said("Your password is changed, and your other logins have ended."))
}

pub fn page() -> AnyView {
    let purpose =
        viewer().get_untracked().map(|status| format!("You are {}, an {}.", status.name, status.role));
    let name = viewer().get_untracked().map(|status| status.name);
    view! {
        <Page title="Account" purpose=purpose.unwrap_or_default() class="slim">
            <Card title="Password" note="Changing it ends your logins on other devices.">
                <Form action=ChangePassword::PATH class="stack">
                    // It tells a password manager which entry to update.
                    <input hidden name="username" autocomplete="username" value=name />
                    <Field name="current" label="Current password" kind=Kind::Password("current-password") required=true />
                    {super::join::new_password("password", "New password", false)}
                    {div("actions", [submit("primary", "Change the password")])}
                </Form>
            </Card>
        </Page>
    }
    .into_any()
}
