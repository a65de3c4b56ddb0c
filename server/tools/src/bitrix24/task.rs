//! `bitrix24_task`. The portal takes a task's fields in UPPER_SNAKE and gives them back in camelCase; the
//! model sees only the latter.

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
    portal::{Memory, Portal, plain},
    records::{Family, Listing, Records, explain_read, named},
};
use crate::web::business::{Window, require_arguments};

// The portal's description of a field says none of this, and it ignores what it cannot use.
const FILTERED_AND_ORDERED: [&str; 10] = [
    "ID",
    "TITLE",
    "GROUP_ID",
    "PRIORITY",
    "MARK",
    "DATE_START",
    "DEADLINE",
    "CREATED_DATE",
    "CLOSED_DATE",
    "CHANGED_DATE",
];
const FILTERED: [&str; 11] = [
    "PARENT_ID",
    "CREATED_BY",
    "STATUS_CHANGED_BY",
    "FORUM_TOPIC_ID",
    "RESPONSIBLE_ID",
    "SITE_ID",
    "ADD_IN_REPORT",
    "STAGE_ID",
    "SPRINT_ID",
    "BACKLOG_ID",
    "UF_CRM_TASK",
];
const ORDERED: [&str; 5] =
    ["ACTIVITY_DATE", "START_DATE_PLAN", "END_DATE_PLAN", "TIME_ESTIMATE", "TIME_SPENT_IN_LOGS"];
const COMPUTED: [&str; 10] = [
    "ID",
    "COMMENTS_COUNT",
    "NEW_COMMENTS_COUNT",
    "SERVICE_COMMENTS_COUNT",
    "TIME_SPENT_IN_LOGS",
    "DURATION_FACT",
    "ACTIVITY_DATE",
    "VIEWED_DATE",
    "NOT_VIEWED",
    "SUBORDINATE",
];

static FAMILY: Family = Family {
    dialect: Dialect::Tasks,
    fields: "tasks.task.getFields",
    list: "tasks.task.list",
    get: "tasks.task.get",
    add: "tasks.task.add",
    update: "tasks.task.update",
    id_parameter: "taskId",
    one: "task",
    many: "tasks",
    read_fields,
};

pub(super) struct Tasks(pub Arc<Memory>);

#[derive(Deserialize, Serialize, JsonSchema)]
pub(super) struct Arguments {
    /// `fields` lists this portal's fields of a task, custom ones too.
    action: Action,
    /// The task to read, update or complete.
    id: Option<u64>,
    /// For search: words of the title, in their order. For fields: words of a field's name or title.
    query: Option<String>,
    /// Conditions that must all hold, such as {"responsibleId": 7, "!=status": 5, "<deadline": "2027-01-15"}. Before a name: = != > >= < <=. status is 2 waiting, 3 in progress, 4 awaiting review, 5 done or 6 deferred; {"subStatus": -1} finds overdue tasks.
    filter: Option<Map<String, Value>>,
    /// The fields of each listed task, or ["*"]. The main ones by default.
    select: Option<Vec<String>>,
    /// Such as "deadline, priority desc". Newest first by default.
    order: Option<String>,
    /// The values to create or update. A new task needs title and responsibleId. Others: description, deadline (ISO 8601), priority (0 to 2), groupId, and ufCrmTask for links to the CRM, such as ["D_81", "L_5", "C_9", "CO_2"].
    fields: Option<Map<String, Value>>,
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
    Complete,
    Fields,
}

impl Tasks {
    fn records<'a>(&'a self, setup: &'a Setup) -> Result<Records<'a>, ToolError> {
        let usual = &[
            "title",
            "status",
            "priority",
            "deadline",
            "responsibleId",
            "createdBy",
            "groupId",
            "ufCrmTask",
        ];
        Ok(Records {
            portal: Portal::new(setup, &self.0)?,
            family: &FAMILY,
            noun: "task",
            usual,
            common: json!({}),
        })
    }
}

#[async_trait]
impl TypedTool for Tasks {
    type Arguments = Arguments;

    fn spec(&self) -> ToolSpec {
        super::spec(
            "bitrix24_task",
            "Bitrix24 tasks",
            "List, search, read, create, update and complete tasks in Bitrix24. Empty fields are left out of results.",
            "Ищет, читает, создаёт, изменяет и завершает задачи в Битрикс24; показывает их поля.",
        )
    }

    fn availability(&self, setup: &Setup) -> Availability {
        super::availability(setup)
    }

    fn validate(&self, arguments: &Arguments) -> Result<(), ToolError> {
        let listing = ["filter", "select", "order", "offset", "limit"];
        match arguments.action {
            Action::List => require_arguments(arguments, &[], &listing),
            Action::Search => require_arguments(arguments, &["query"], &listing),
            Action::Read | Action::Complete => require_arguments(arguments, &["id"], &[]),
            Action::Create => require_arguments(arguments, &["fields"], &[]),
            Action::Update => require_arguments(arguments, &["id", "fields"], &[]),
            Action::Fields => require_arguments(arguments, &[], &["query", "offset", "limit"]),
        }?;
        Window::new(arguments.offset, arguments.limit).map(drop)
    }

    fn writes(&self, arguments: &Arguments) -> bool {
        matches!(arguments.action, Action::Create | Action::Update | Action::Complete)
    }

    async fn explain(&self, arguments: &Arguments, context: &CallContext) -> Result<Explanation, ToolError> {
        let records = self.records(context.setup())?;
        let sentence = match (arguments.action, arguments.id, &arguments.fields) {
            (Action::Create | Action::Update, id, Some(fields)) => {
                return records.explain_write(id, fields).await;
            }
            (Action::Complete, Some(id), _) => {
                format!("Complete the {} in {SYSTEM}", named("task", &records.read(id).await?))
            }
            _ => format!("Read tasks in {SYSTEM}"),
        };
        Ok(explain_read(&records.portal, sentence))
    }

    async fn run(&self, arguments: Arguments, context: &CallContext) -> Result<Value, ToolError> {
        let records = self.records(context.setup())?;
        let (window, max_chars) = (Window::new(arguments.offset, arguments.limit)?, context.max_chars());
        let (id, query) = (arguments.id, arguments.query.as_deref());
        let task = match arguments.action {
            Action::List | Action::Search => {
                let mut filter = arguments.filter.unwrap_or_default();
                let words: Vec<_> = query.unwrap_or_default().split_whitespace().collect();
                if !words.is_empty() && filter.insert("%title".into(), words.join("%").into()).is_some() {
                    return Err(ToolError::invalid("Give the title in query or in filter, not in both."));
                }
                let (select, order) =
                    (arguments.select.as_deref().unwrap_or_default(), arguments.order.as_deref());
                return records.list(Listing { filter, select, order, window, max_chars }).await;
            }
            Action::Fields => {
                let window = Window::of_fields(arguments.offset, arguments.limit)?;
                return Ok(window.page_of_all(
                    "fields",
                    records.fresh_fields().await?.describe(query),
                    max_chars,
                ));
            }
            Action::Read => records.read(id.unwrap_or_default()).await?,
            Action::Create | Action::Update => {
                records.write(id, &arguments.fields.unwrap_or_default()).await?
            }
            Action::Complete => records.send("tasks.task.complete", &json!({ "taskId": id })).await?,
        };
        Ok(json!({ "item": task }))
    }

    async fn check(&self, setup: &Setup) -> Result<String, String> {
        self.records(setup).map_err(|error| error.to_string())?.check().await
    }
}

fn read_fields(described: &Map<String, Value>) -> Vec<Field> {
    let mut fields: Vec<_> = described.iter().map(|(sent, about)| read_field(sent, about)).collect();
    // The portal has these, and leaves them out of its description.
    let sub_status =
        Field::new("subStatus", "integer", "Like status, but -1 is overdue, -2 unseen, -3 nearly overdue");
    let tags = Field::new("tags", "array", "Tags");
    fields.retain(|field| field.name != tags.name && field.name != sub_status.name);
    fields.push(Field {
        sent: "STATUS".into(),
        filtered_as: Some("STATUS".into()),
        read_only: true,
        ..sub_status
    });
    fields.push(Field { sent: "TAGS".into(), filtered_as: Some("TAG".into()), multiple: true, ..tags });
    fields
}

fn read_field(sent: &str, about: &Value) -> Field {
    let if_among = |names: &[&str]| {
        (FILTERED_AND_ORDERED.contains(&sent) || names.contains(&sent)).then(|| sent.to_owned())
    };
    let (filtered_as, ordered_as) = match sent {
        // A filter on STATUS would match subStatus.
        "STATUS" => (Some("REAL_STATUS".into()), Some("REAL_STATUS".into())),
        "ACCOMPLICES" | "AUDITORS" => (Some(sent.trim_end_matches('S').into()), None),
        _ => (if_among(&FILTERED), if_among(&ORDERED)),
    };
    let field = Field::new(&camel_case(sent), &plain(&about["type"]), &plain(&about["title"]));
    let choices = about["values"].as_object().into_iter().flatten();
    Field {
        sent: sent.into(),
        filtered_as,
        ordered_as,
        // The author is the webhook's employee unless another is named.
        required: about["required"] == true && sent != "CREATED_BY",
        read_only: COMPUTED.contains(&sent),
        multiple: matches!(field.kind.as_str(), "array" | "crm" | "disk_file"),
        choices: choices.map(|(id, label)| (id.clone(), plain(label))).collect(),
        ..field
    }
}

fn camel_case(upper_snake: &str) -> String {
    let mut name = String::new();
    for word in upper_snake.split('_') {
        let kept = if name.is_empty() { 0 } else { word.ceil_char_boundary(1) };
        name += &word[..kept];
        name += &word[kept..].to_lowercase();
    }
    name
}
