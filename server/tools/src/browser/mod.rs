//! `browser` and `computer`: two ways to drive the same pages in Chromium.
//!
//! Each tool turns its arguments into a [`step::Step`]. `engine` keeps a browser running behind the guard,
//! `desk` is one agent's part of it, and `page` reads and drives a tab.

mod by_coordinates;
mod by_reference;
mod desk;
mod engine;
mod explain;
mod fault;
mod holder;
mod page;
mod perform;
mod report;
mod step;

use std::{sync::Arc, time::Duration};

use aihummer_runtime::{
    Availability, CallContext, Explanation, Kind, Setting, Setup, Tool, ToolError, ToolSpec, TypedTool, typed,
};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::{
    engine::Engines,
    report::View,
    step::{Approved, Step},
};
use crate::web;

const GROUP: &str = "Browser";

static CHROMIUM_PATH: Setting = Setting {
    key: "AIHUMMER_CHROMIUM_PATH",
    title: "Chromium program",
    group: GROUP,
    help: "The Chromium or Chrome to start. If empty, it is looked for on PATH.",
    help_ru: "Какой Chromium или Chrome запускать. Если пусто, он ищется в PATH.",
    kind: Kind::Path,
    default: "",
    stored_only: true,
    secret: false,
};

static CDP_URL: Setting = Setting {
    key: "CLOAKBROWSER_CDP_URL",
    title: "Browser to attach to",
    group: GROUP,
    help: "The debugging address of a running browser, such as http://10.0.0.7:9222, to use instead of \
           starting Chromium.",
    help_ru: "Отладочный адрес уже запущенного браузера, например http://10.0.0.7:9222. Шлюз подключится к \
              нему и не станет запускать Chromium.",
    kind: Kind::Url(&["http", "https", "ws", "wss"]),
    default: "",
    stored_only: false,
    secret: false,
};

static IDLE: Setting = Setting {
    key: "AIHUMMER_BROWSER_IDLE",
    title: "Close idle pages after",
    group: GROUP,
    help: "How long an agent's pages and cookies outlast its latest browser call.",
    help_ru: "Сколько хранить страницы и cookie агента после его последнего обращения к браузеру.",
    kind: Kind::Duration { min: Duration::from_secs(1), max: Duration::from_secs(24 * 3600) },
    default: "15m",
    stored_only: false,
    secret: false,
};

static MAX_AGENTS: Setting = Setting {
    key: "AIHUMMER_BROWSER_MAX_AGENTS",
    title: "Agents in the browser at once",
    group: GROUP,
    help: "How many agents may have pages open on one replica.",
    help_ru: "Сколько агентов могут одновременно держать открытые страницы на одной реплике.",
    kind: Kind::Number { min: 1, max: 256 },
    default: "16",
    stored_only: false,
    secret: false,
};

pub(crate) fn tools() -> [Arc<dyn Tool>; 2] {
    let engines = Arc::<Engines>::default();
    [
        typed(BrowserTool::<by_reference::Arguments>(engines.clone(), Default::default())),
        typed(BrowserTool::<by_coordinates::Arguments>(engines, Default::default())),
    ]
}

/// All that tells the two tools apart.
trait Dialect: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    const NAME: &str;
    const TITLE: &str;
    const DESCRIPTION: &str;
    const DESCRIPTION_RU: &str;

    fn step(&self) -> Result<Step, ToolError>;

    /// How the page is shown after the step.
    fn view(&self) -> View;

    fn approved(&self) -> &Approved;
}

struct BrowserTool<D>(Arc<Engines>, std::marker::PhantomData<D>);

#[async_trait]
impl<D: Dialect> TypedTool for BrowserTool<D> {
    type Arguments = D;

    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: D::NAME.into(),
            title: D::TITLE.into(),
            group: web::GROUP,
            description: D::DESCRIPTION.into(),
            description_ru: D::DESCRIPTION_RU,
            settings: [vec![&CHROMIUM_PATH, &CDP_URL, &IDLE, &MAX_AGENTS], web::network_settings()].concat(),
            can_write: true,
            open_world: true,
            time_limit: Duration::from_secs(120),
        }
    }

    fn availability(&self, setup: &Setup) -> Availability {
        self.0.availability(setup)
    }

    fn validate(&self, arguments: &D) -> Result<(), ToolError> {
        arguments.step().map(drop)
    }

    fn writes(&self, arguments: &D) -> bool {
        arguments.step().is_ok_and(|step| step.writes())
    }

    async fn explain(&self, arguments: &D, context: &CallContext) -> Result<Explanation, ToolError> {
        let explanation = explain::explain(&self.0, &arguments.step()?, context).await?;
        arguments.approved().remember(&explanation.target);
        Ok(explanation)
    }

    async fn run(&self, arguments: D, context: &CallContext) -> Result<Value, ToolError> {
        let step = arguments.step()?;
        let mut desk = self.0.desk(context, step.opens_page()).await?;
        let done = perform::perform(&mut desk, &step, arguments.approved(), context).await?;
        report::report(&mut desk, &step, done, arguments.view(), context).await
    }

    async fn check(&self, setup: &Setup) -> Result<String, String> {
        let version = self.0.check(setup).await?;
        Ok(format!("{version} answers, and its traffic arrives at the guard. {}", web::describe_reach(setup)))
    }

    async fn shut_down(&self) {
        self.0.shut_down().await;
    }
}
