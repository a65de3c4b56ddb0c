//! Bitrix24's CRM, tasks and calendar, through an incoming webhook.

mod calendar;
mod crm;
mod event;
mod fields;
mod filter;
mod portal;
mod records;
mod task;

use std::{sync::Arc, time::Duration};

use aihummer_runtime::{
    Availability, Kind, Setting, Setup, Tool, ToolSpec,
    network::{AIRGAPPED, CA_FILE},
    typed,
};

use crate::web::business;

const SYSTEM: &str = "Bitrix24";

static WEBHOOK_URL: Setting = Setting {
    key: "AIHUMMER_BITRIX24_WEBHOOK_URL",
    title: "Bitrix24 webhook",
    group: business::GROUP,
    help: "An incoming webhook with the scopes crm, task and calendar: https://PORTAL/rest/USER/CODE/. Calls have \
           the rights of the employee who made it.",
    help_ru: "Входящий вебхук с правами crm, task и calendar: https://ПОРТАЛ/rest/ПОЛЬЗОВАТЕЛЬ/КОД/. Вызовы идут \
              с правами сотрудника, который его создал.",
    kind: Kind::Custom(portal::read_webhook),
    default: "",
    stored_only: true,
    secret: true,
};

pub(crate) fn tools() -> [Arc<dyn Tool>; 3] {
    let memory = Arc::<portal::Memory>::default();
    [typed(crm::Crm(memory.clone())), typed(task::Tasks(memory.clone())), typed(calendar::Calendar(memory))]
}

fn spec(name: &str, title: &str, description: &str, description_ru: &'static str) -> ToolSpec {
    ToolSpec {
        name: name.into(),
        title: title.into(),
        group: business::GROUP,
        description: description.into(),
        description_ru,
        settings: vec![&WEBHOOK_URL, &AIRGAPPED, &CA_FILE],
        can_write: true,
        open_world: false,
        // Room for a read and a write, each as slow as the portal allows.
        time_limit: Duration::from_secs(180),
    }
}

fn availability(setup: &Setup) -> Availability {
    business::availability(setup, SYSTEM, &WEBHOOK_URL)
}
