//! `onec_query`: read-only access to a 1C:Enterprise infobase, such as BIT.FINANCE, through standard OData.

mod base;
mod filter;
mod query;
mod schema;
mod totals;

use std::{sync::Arc, time::Duration};

use aihummer_model::{Fact, Layout};
use aihummer_runtime::{
    Availability, CallContext, Explanation, Kind, Setting, Setup, Tool, ToolError, ToolSpec, TypedTool,
    did_you_mean,
    network::{AIRGAPPED, CA_FILE},
    typed,
};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::{base::Base, query::Query, schema::Schema};
use crate::web::{
    self,
    business::{self, Window, has_words, require_arguments},
};

const SYSTEM: &str = "1C";
const NOTHING_PUBLISHED: &str = "1C answers, but publishes no object. An admin of 1C must add objects to the standard OData interface's content.";

static URL: Setting = Setting {
    key: "AIHUMMER_ONEC_URL",
    title: "1C infobase",
    group: business::GROUP,
    help: "The address of an infobase that publishes the standard OData interface, such as https://erp.example/finance.",
    help_ru: "Адрес информационной базы с опубликованным стандартным интерфейсом OData, например https://erp.example/finance.",
    kind: Kind::Url(&["http", "https"]),
    default: "",
    stored_only: true,
    secret: true,
};

static USER: Setting = Setting {
    key: "AIHUMMER_ONEC_USER",
    title: "1C user",
    group: business::GROUP,
    help: "The 1C user whose rights agents get. It takes the place of one in the address.",
    help_ru: "Пользователь 1С, чьи права получают агенты. Заменяет пользователя, указанного в адресе.",
    kind: Kind::Text,
    default: "",
    stored_only: true,
    secret: false,
};

static PASSWORD: Setting = Setting {
    key: "AIHUMMER_ONEC_PASSWORD",
    title: "1C password",
    group: business::GROUP,
    help: "That user's password. It takes the place of one in the address.",
    help_ru: "Пароль этого пользователя. Заменяет пароль, указанный в адресе.",
    kind: Kind::Text,
    default: "",
    stored_only: true,
    secret: true,
};

pub(crate) fn tool() -> Arc<dyn Tool> {
    typed(OnecQuery::default())
}

#[derive(Default)]
struct OnecQuery(schema::Cache);

#[derive(Deserialize, Serialize, JsonSchema)]
struct Arguments {
    /// `sets` finds entity sets and `fields` describes one. `query`, `count` and `read` (one object with its table parts) read a set. The rest are a register's totals, of which `fields` says which it has.
    action: Action,
    /// An entity set, such as Catalog_Контрагенты or AccumulationRegister_Остатки.
    set: Option<String>,
    /// For sets and fields: words that the name must hold.
    search: Option<String>,
    /// For read: the object's Ref_Key.
    key: Option<String>,
    /// OData 3, such as: Date ge datetime'2026-11-01T00:00:00' and Проект_Key eq guid'…' and substringof('text', Description). On totals it applies to the computed rows.
    filter: Option<String>,
    /// The fields to return. "Проект/Description" follows the reference Проект_Key. By default, all but table parts.
    select: Option<Vec<String>>,
    /// Such as "Date desc, Number".
    order: Option<String>,
    /// For query and count: also objects marked for deletion.
    include_deleted: Option<bool>,
    /// For balance and slices: a moment such as 2026-11-30T18:00:00, or a day, which counts whole. By default, the latest.
    period: Option<String>,
    /// For turnovers and postings: the first day or moment.
    start: Option<String>,
    /// For turnovers and postings: the last day or moment.
    end: Option<String>,
    /// For totals: a filter on dimensions, such as Склад_Key eq guid'…'. It makes 1C much faster than `filter` does.
    condition: Option<String>,
    /// For an accounting register: such as Account_Key eq guid'…'.
    account_condition: Option<String>,
    /// For turnovers of an accounting register: the same for the corresponding account.
    balanced_account_condition: Option<String>,
    /// For totals: the dimensions to group by. By default, all.
    dimensions: Option<Vec<String>>,
    /// For fields: read the base's description again, after its configuration has changed. Slow.
    refresh: Option<bool>,
    /// How many to skip.
    offset: Option<usize>,
    /// How many to return at most: 1 to 1000, 50 by default.
    limit: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Sets,
    Fields,
    Query,
    Count,
    #[serde(alias = "get")]
    Read,
    Balance,
    Turnovers,
    BalanceAndTurnovers,
    DrCrTurnovers,
    Postings,
    SliceLast,
    SliceFirst,
}

#[async_trait]
impl TypedTool for OnecQuery {
    type Arguments = Arguments;

    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "onec_query".into(),
            title: "1C query".into(),
            group: business::GROUP,
            description: "Read a 1C:Enterprise or BIT.FINANCE infobase: catalogs, documents, registers, balances and \
                          turnovers. Names differ by base and are mostly Russian, so find the set with `sets` and \
                          its fields with `fields` first. It changes nothing."
                .into(),
            description_ru: "Читает базу 1С:Предприятия или БИТ.ФИНАНС через OData: справочники, документы, регистры, \
                             остатки и обороты. Ничего не изменяет.",
            settings: vec![&URL, &USER, &PASSWORD, &AIRGAPPED, &CA_FILE],
            can_write: false,
            open_world: false,
            time_limit: Duration::from_secs(300),
        }
    }

    fn availability(&self, setup: &Setup) -> Availability {
        business::availability(setup, SYSTEM, &URL)
    }

    fn validate(&self, arguments: &Arguments) -> Result<(), ToolError> {
        let rows = ["filter", "select", "order", "offset", "limit"];
        let totals = |period: &[&str]| {
            let narrowing = ["condition", "account_condition", "balanced_account_condition", "dimensions"];
            require_arguments(arguments, &["set"], &[period, &narrowing, &rows].concat())
        };
        match arguments.action {
            Action::Sets => require_arguments(arguments, &[], &["search", "offset", "limit"]),
            Action::Fields => {
                require_arguments(arguments, &["set"], &["search", "refresh", "offset", "limit"])
            }
            Action::Query => {
                require_arguments(arguments, &["set"], &[&rows[..], &["include_deleted"]].concat())
            }
            Action::Count => require_arguments(arguments, &["set"], &["filter", "include_deleted"]),
            Action::Read => require_arguments(arguments, &["set", "key"], &["select"]),
            Action::Balance | Action::SliceLast | Action::SliceFirst => totals(&["period"]),
            _ => totals(&["start", "end"]),
        }?;
        if arguments.action == Action::Read && !arguments.key.as_deref().is_some_and(filter::is_guid) {
            return Err(ToolError::invalid(
                "key must be a Ref_Key, such as 5d1c2a40-77aa-11ef-8a01-0050569a1b2c.",
            ));
        }
        Window::new(arguments.offset, arguments.limit).map(drop)
    }

    async fn explain(&self, arguments: &Arguments, context: &CallContext) -> Result<Explanation, ToolError> {
        let base = Base::new(context.setup())?;
        Ok(Explanation {
            sentence: format!("Read {} in {SYSTEM}", arguments.set.as_deref().unwrap_or("the list of sets")),
            context: vec![Fact::new("Server", base.host(), Layout::Line)],
            target: base.identity,
        })
    }

    async fn run(&self, arguments: Arguments, context: &CallContext) -> Result<Value, ToolError> {
        let base = Arc::new(Base::new(context.setup())?);
        let (window, max_chars) = (Window::new(arguments.offset, arguments.limit)?, context.max_chars());
        if arguments.action == Action::Sets {
            let names = published(&base)
                .await?
                .into_iter()
                .filter(|name| has_words(name, arguments.search.as_deref()));
            return Ok(window.page_of_all("sets", names.map(Value::from).collect(), max_chars));
        }
        let set = arguments.set.as_deref().unwrap_or_default().trim();
        let schema = self.schema_with(set, &base, arguments.refresh == Some(true)).await?;
        let shape = schema.set(set).ok_or_else(base::not_odata)?;
        let query =
            Query { base: &base, schema: &schema, set, shape, arguments: &arguments, window, max_chars };
        match arguments.action {
            Action::Fields => Ok(describe(&query, Window::of_fields(arguments.offset, arguments.limit)?)),
            Action::Query => query.rows().await,
            Action::Count => query.count().await,
            Action::Read => query.one().await,
            _ => query.totals().await,
        }
    }

    async fn check(&self, setup: &Setup) -> Result<String, String> {
        let base = Base::new(setup).map_err(|error| error.to_string())?;
        let sets = published(&base).await.map_err(|error| error.to_string())?;
        Ok(format!("{} accepts the login, and publishes {} sets.", base.host(), sets.len()))
    }
}

impl OnecQuery {
    /// The schema is read again only for a set that the cheap list has and it lacks.
    async fn schema_with(&self, set: &str, base: &Arc<Base>, afresh: bool) -> Result<Arc<Schema>, ToolError> {
        let schema = self.0.get(base, afresh).await?;
        if schema.set(set).is_some() {
            return Ok(schema);
        }
        let names = published(base).await?;
        if names.iter().any(|name| name == set) {
            return self.0.get(base, true).await;
        }
        let hint = did_you_mean(set, names.iter().map(String::as_str));
        let set = web::excerpt(set, 120);
        Err(ToolError::invalid(format!(
            "{SYSTEM} publishes no set {set:?}.{hint} The action `sets` searches them."
        )))
    }
}

async fn published(base: &Base) -> Result<Vec<String>, ToolError> {
    let names = Some(base.set_names().await?).filter(|names| !names.is_empty());
    names.ok_or_else(|| ToolError::failed("nothing_published", NOTHING_PUBLISHED))
}

fn describe(query: &Query, window: Window) -> Value {
    let mut fields = query.schema.describe(query.shape);
    fields.retain(|field| {
        has_words(field["name"].as_str().unwrap_or_default(), query.arguments.search.as_deref())
    });
    let mut page = window.page_of_all("fields", fields, query.max_chars);
    page["key"] = json!(query.shape.key);
    let totals: Vec<_> = query
        .tables()
        .map(|(action, _, _, row)| json!({ "action": action, "columns": row.names() }))
        .collect();
    if !totals.is_empty() {
        page["totals"] = totals.into();
    }
    page
}
