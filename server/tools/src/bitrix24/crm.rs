//! `bitrix24_crm`: deals, leads, contacts and companies.

use std::sync::Arc;

use aihummer_runtime::{Availability, CallContext, Explanation, Setup, ToolError, ToolSpec, TypedTool};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{
    SYSTEM,
    fields::Field,
    filter::Dialect,
    portal::{Memory, Portal, malformed, plain},
    records::{Family, Listing, MULTIFIELD, Records, explain_read},
};
use crate::web::business::{Window, require_arguments};

const MAX_QUERY_WORDS: usize = 10;
const MIN_PHONE_DIGITS: usize = 10;

static FAMILY: Family = Family {
    dialect: Dialect::Crm,
    fields: "crm.item.fields",
    list: "crm.item.list",
    get: "crm.item.get",
    add: "crm.item.add",
    update: "crm.item.update",
    id_parameter: "id",
    one: "item",
    many: "items",
    read_fields,
};

pub(super) struct Crm(pub Arc<Memory>);

#[derive(Deserialize, Serialize, JsonSchema)]
pub(super) struct Arguments {
    /// `fields` lists this portal's fields, custom ones too; `stages` the stages of deals or leads.
    action: Action,
    entity: Entity,
    /// The record to read or update.
    id: Option<u64>,
    /// For search: words of the title or name, or a whole phone number or e-mail address. For fields: words of a field's name or title.
    query: Option<String>,
    /// Conditions that must all hold, such as {">=opportunity": 500, "stageId": "NEW"}. Before a name: = != > >= < <= @ (in a list) !@ % (contains). For a choice, nest a group under a number: {"0": {"logic": "OR", …}}.
    filter: Option<Map<String, Value>>,
    /// The fields of each listed record, or ["*"]. The main ones by default.
    select: Option<Vec<String>>,
    /// Such as "opportunity desc, title". Newest first by default.
    order: Option<String>,
    /// The values to create or update, such as {"title": "Roof repair", "opportunity": 740.5}. Phones and e-mail addresses go in "fm": [{"typeId": "PHONE", "value": "…"}]; an entry with its "id" replaces that one.
    fields: Option<Map<String, Value>>,
    /// For stages: the categoryId of a pipeline of deals other than the default one.
    category_id: Option<u64>,
    /// How many to skip.
    offset: Option<usize>,
    /// How many to return at most: 50 by default.
    limit: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    Search,
    #[serde(alias = "get")]
    Read,
    Create,
    Update,
    Fields,
    Stages,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Entity {
    Deal,
    Lead,
    Contact,
    Company,
}

impl Entity {
    fn records<'a>(self, setup: &'a Setup, memory: &'a Memory) -> Result<Records<'a>, ToolError> {
        let (type_id, usual): (u8, &'static [&'static str]) = match self {
            Self::Lead => (
                1,
                &[
                    "title",
                    "name",
                    "lastName",
                    "stageId",
                    "opportunity",
                    "currencyId",
                    "assignedById",
                    "createdTime",
                ],
            ),
            Self::Deal => (
                2,
                &[
                    "title",
                    "stageId",
                    "categoryId",
                    "opportunity",
                    "currencyId",
                    "assignedById",
                    "companyId",
                    "createdTime",
                    "closedate",
                ],
            ),
            Self::Contact => {
                (3, &["name", "secondName", "lastName", "post", "companyId", "assignedById", MULTIFIELD])
            }
            Self::Company => (4, &["title", "industry", "assignedById", MULTIFIELD]),
        };
        // The portal's own conversion of custom names is irregular, and its pages show the original ones.
        let common = json!({ "entityTypeId": type_id, "useOriginalUfNames": "Y" });
        Ok(Records { portal: Portal::new(setup, memory)?, family: &FAMILY, noun: self.into(), usual, common })
    }

    fn searched(self) -> &'static [&'static str] {
        match self {
            Self::Deal | Self::Company => &["title"],
            Self::Lead => &["title", "name", "lastName"],
            Self::Contact => &["name", "secondName", "lastName"],
        }
    }
}

#[async_trait]
impl TypedTool for Crm {
    type Arguments = Arguments;

    fn spec(&self) -> ToolSpec {
        super::spec(
            "bitrix24_crm",
            "Bitrix24 CRM",
            "List, search, read, create and update deals, leads, contacts and companies in Bitrix24. Fields and \
             stages differ by portal: look them up with the actions `fields` and `stages`. Empty fields are left \
             out of results.",
            "Ищет, читает, создаёт и изменяет сделки, лиды, контакты и компании в Битрикс24; показывает их поля и стадии.",
        )
    }

    fn availability(&self, setup: &Setup) -> Availability {
        super::availability(setup)
    }

    fn validate(&self, arguments: &Arguments) -> Result<(), ToolError> {
        const LISTING: &[&str] = &["filter", "select", "order", "offset", "limit"];
        let (needed, optional): (&[&str], &[&str]) = match (arguments.action, arguments.entity) {
            (Action::List, _) => (&["entity"], LISTING),
            (Action::Search, _) => (&["entity", "query"], LISTING),
            (Action::Read, _) => (&["entity", "id"], &[]),
            (Action::Create, _) => (&["entity", "fields"], &[]),
            (Action::Update, _) => (&["entity", "id", "fields"], &[]),
            (Action::Fields, _) => (&["entity"], &["query", "offset", "limit"]),
            (Action::Stages, Entity::Deal) => (&["entity"], &["category_id"]),
            (Action::Stages, Entity::Lead) => (&["entity"], &[]),
            (Action::Stages, _) => return Err(ToolError::invalid("Only deals and leads have stages.")),
        };
        require_arguments(arguments, needed, optional)?;
        if arguments.query.as_deref().is_some_and(|query| query.split_whitespace().count() > MAX_QUERY_WORDS)
        {
            return Err(ToolError::invalid(format!("query can have at most {MAX_QUERY_WORDS} words.")));
        }
        Window::new(arguments.offset, arguments.limit).map(drop)
    }

    fn writes(&self, arguments: &Arguments) -> bool {
        matches!(arguments.action, Action::Create | Action::Update)
    }

    async fn explain(&self, arguments: &Arguments, context: &CallContext) -> Result<Explanation, ToolError> {
        let records = arguments.entity.records(context.setup(), &self.0)?;
        match arguments.fields.as_ref().filter(|_| self.writes(arguments)) {
            Some(fields) => records.explain_write(arguments.id, fields).await,
            None => Ok(explain_read(&records.portal, format!("Read {} data in {SYSTEM}", records.noun))),
        }
    }

    async fn run(&self, arguments: Arguments, context: &CallContext) -> Result<Value, ToolError> {
        let Arguments {
            action,
            entity,
            id,
            query,
            filter,
            select,
            order,
            fields,
            category_id,
            offset,
            limit,
        } = arguments;
        let records = entity.records(context.setup(), &self.0)?;
        let (window, max_chars) = (Window::new(offset, limit)?, context.max_chars());
        match action {
            Action::List | Action::Search => {
                let mut filter = filter.unwrap_or_default();
                if let Some(query) = query.filter(|_| action == Action::Search) {
                    let Some(found) = search(&records, entity, query.trim()).await? else {
                        return Ok(window.page_of_all("items", Vec::new(), max_chars));
                    };
                    let groups = found.into_iter().chain((!filter.is_empty()).then_some(filter.into()));
                    filter = groups.enumerate().map(|(index, group)| (index.to_string(), group)).collect();
                }
                let select = select.unwrap_or_default();
                records
                    .list(Listing { filter, select: &select, order: order.as_deref(), window, max_chars })
                    .await
            }
            Action::Read => Ok(json!({ "item": records.read(id.unwrap_or_default()).await? })),
            Action::Create | Action::Update => {
                Ok(json!({ "item": records.write(id, &fields.unwrap_or_default()).await? }))
            }
            Action::Fields => Ok(Window::of_fields(offset, limit)?.page_of_all(
                "fields",
                records.fresh_fields().await?.describe(query.as_deref()),
                max_chars,
            )),
            Action::Stages => stages(&records.portal, entity, category_id).await,
        }
    }

    async fn check(&self, setup: &Setup) -> Result<String, String> {
        let records = Entity::Deal.records(setup, &self.0).map_err(|error| error.to_string())?;
        records.check().await
    }
}

/// The groups of conditions that find a query, or nothing if no record can match.
async fn search(records: &Records<'_>, entity: Entity, query: &str) -> Result<Option<Vec<Value>>, ToolError> {
    let is_phone = query.chars().all(|letter| letter.is_ascii_digit() || "+-() ".contains(letter))
        && query.chars().filter(char::is_ascii_digit).count() >= MIN_PHONE_DIGITS;
    let is_email = !query.contains(' ')
        && query.split_once('@').is_some_and(|(user, host)| !user.is_empty() && host.contains('.'));
    if entity != Entity::Deal && (is_phone || is_email) {
        // A filter cannot reach these, and this method knows a number however it is written.
        let kind = records.noun.to_uppercase();
        let asked = json!({ "entity_type": kind, "type": if is_phone { "PHONE" } else { "EMAIL" }, "values": [query] });
        let envelope = records.portal.read("crm.duplicate.findbycomm", &asked).await?;
        let ids = envelope["result"][&kind].as_array().filter(|ids| !ids.is_empty());
        return Ok(ids.map(|ids| vec![json!({ "@id": ids })]));
    }
    let anywhere = |word: &str| {
        let conditions = entity.searched().iter().map(|name| (format!("%{name}"), Value::from(word)));
        Value::Object(conditions.chain([("logic".into(), "OR".into())]).collect())
    };
    Ok(Some(query.split_whitespace().map(anywhere).collect()))
}

async fn stages(portal: &Portal<'_>, entity: Entity, category_id: Option<u64>) -> Result<Value, ToolError> {
    const METHOD: &str = "crm.status.list";
    let list = match (entity, category_id) {
        (Entity::Lead, _) => "STATUS".into(),
        (_, None | Some(0)) => "DEAL_STAGE".into(),
        (_, Some(category)) => format!("DEAL_STAGE_{category}"),
    };
    let envelope =
        portal.read(METHOD, &json!({ "filter": { "ENTITY_ID": list }, "order": { "SORT": "ASC" } })).await?;
    let stages = envelope["result"].as_array().ok_or_else(|| malformed(METHOD, false))?;
    let stages = stages.iter().map(|stage| json!({ "stageId": stage["STATUS_ID"], "name": stage["NAME"] }));
    Ok(json!({ "stages": stages.collect::<Vec<_>>() }))
}

fn read_fields(described: &Map<String, Value>) -> Vec<Field> {
    let field = |(name, about): (&String, &Value)| {
        let usable = (name != MULTIFIELD).then(|| name.clone());
        let choices = about["items"].as_array().into_iter().flatten();
        let field = Field::new(name, &plain(&about["type"]), &plain(&about["title"]));
        Field {
            filtered_as: usable.clone(),
            ordered_as: usable,
            // The portal fills in most of the standard fields that it calls required, and names any other.
            required: about["isRequired"] == true && field.is_custom(),
            read_only: about["isReadOnly"] == true,
            immutable: about["isImmutable"] == true,
            multiple: about["isMultiple"] == true,
            choices: choices.map(|choice| (plain(&choice["ID"]), plain(&choice["VALUE"]))).collect(),
            ..field
        }
    };
    described.iter().map(field).collect()
}
