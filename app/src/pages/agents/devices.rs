//! The paired devices, below the agents.

use crate::kit::prelude::*;

#[server(prefix = "/admin/api", endpoint = "devices", input = Json)]
async fn list_devices(text: String) -> Reply<DeviceList> {
    Ok(admin()?.runtime.devices(&text).await?)
}

#[server(prefix = "/admin/api", endpoint = "revoke_device")]
async fn revoke_device(id: String) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    Ok(Outcome::said(format!("{} is revoked.", runtime.revoke_device(&by, &id).await?)))
}

pub fn section() -> AnyView {
    let (text, cues) = (address().watch("q"), cues());
    let list = live(
        move || {
            cues.activity.track();
            list_devices(text.get())
        },
        move |list| {
            let summary = dynamic(move || {
                let (listed, total) = list.with(|list| (list.devices.len() as i64, list.total));
                match listed {
                    _ if total == 0 => {
                        quiet("None yet. Ask an agent for a pairing code, and type it into the device.")
                    }
                    0 => quiet("No device matches the search."),
                    _ => when(listed < total, || {
                        quiet(format!("{listed} of {total}, newest first. Search to find another."))
                    }),
                }
            });
            let found = rows(move || list.get().devices, |device: &DeviceView| &device.id, row);
            div("stack tight", [div("list plain", [found]), summary])
        },
    );
    view! {
        <Card title="Paired devices" note="A device's token proves who it is. It calls no tool and opens no page.">{list}</Card>
    }
    .into_any()
}

fn row(device: DeviceView) -> AnyView {
    let DeviceView { id, name, label, agent, paired_at, last_seen_at } = device;
    let label = when(!label.is_empty(), || view! { {visible(&label)}" · " }.into_any());
    let seen =
        last_seen_at.map_or_else(|| span("", "not used yet"), |at| view! { "used "{ago(at)} }.into_any());
    let about = view! {
        <span class="name">{visible(&name)}</span>
        <span class="sub">{label}{format!("paired by {agent} ")}{ago(paired_at)}" · "{seen}</span>
    };
    let question = format!("Revoke {name}?");
    let which = hidden("id", id.clone());
    let revoke = view! {
        <Form action=RevokeDevice::PATH about=id>
            {which}
            <Confirm label="Revoke" class="danger" question consequence="Its token stops working at once. To pair it again, it needs a new code." />
        </Form>
    };
    div("row device", [div("grow", [about.into_any()]), revoke.into_any()])
}
