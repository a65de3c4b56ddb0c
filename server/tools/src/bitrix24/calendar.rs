//! `bitrix24_calendar`: the events of a person's, a group's or the company's calendar.

use std::sync::Arc;

use aihummer_model::{Fact, Layout};
use aihummer_runtime::{Availability, CallContext, Explanation, Setup, ToolError, ToolSpec, TypedTool};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{
    SYSTEM, event,
    fields::{DATE_SHAPE, Field, is_date},
    portal::{Memory, Portal, malformed, plain},
    records::{explain_read, explain_write, not_found},
};
use crate::web::business::{Window, add_note, has_words, is_unset, require_arguments};

const LIST: &str = "calendar.event.get";
const RULE_KEYS: [&str; 5] = ["FREQ", "INTERVAL", "COUNT", "UNTIL", "BYDAY"];

pub(super) struct Calendar(pub Arc<Memory>);

#[derive(Default, Deserialize, Serialize, JsonSchema)]
pub(super) struct Arguments {
    action: Action,
    /// Whose calendar: a user's by default.
    calendar: Option<Owner>,
    /// The user or group. By default, the employee whose webhook this is.
    owner_id: Option<u64>,
    /// The event to read or update.
    id: Option<u64>,
    /// The first day to list or search, such as 2027-01-15. A month ago by default.
    from: Option<String>,
    /// The last day to list or search. Three months ahead by default.
    to: Option<String>,
    /// For search: words of the name, description or location.
    query: Option<String>,
    /// The values to create or update. A new event needs name, from and to (ISO 8601; with no offset, in timezone_from or else the employee's zone). Others: description, location, skip_time (all day), attendees (user ids), rrule.
    fields: Option<Map<String, Value>>,
    /// How many to skip.
    offset: Option<usize>,
    /// How many to return at most: 50 by default.
    limit: Option<usize>,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    #[default]
    List,
    Search,
    #[serde(alias = "get")]
    Read,
    Create,
    Update,
    Fields,
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Owner {
    User,
    Group,
    #[serde(alias = "company")]
    CompanyCalendar,
}

impl Arguments {
    /// The parameters that name the calendar. An event that exists names its own.
    fn place(&self, portal: &Portal, current: Option<&Value>) -> Value {
        let (kind, owner_id) = match (current.filter(|event| event["calendar"].is_string()), self.calendar) {
            (Some(event), _) => (event["calendar"].clone(), plain(&event["owner_id"]).parse().unwrap_or(0)),
            (None, Some(Owner::CompanyCalendar)) => (json!(Owner::CompanyCalendar), 0),
            (None, owner) => (json!(owner.unwrap_or(Owner::User)), self.owner_id.unwrap_or(portal.user_id)),
        };
        json!({ "type": kind, "ownerId": owner_id })
    }

    fn values(&self) -> Result<Vec<(&'static Field, Value)>, ToolError> {
        let values = event::FIELDS.values(&self.fields.clone().unwrap_or_default(), self.id.is_none())?;
        let value = |name: &str| values.iter().find(|(field, _)| field.name == name).map(|(_, value)| value);
        if value("from").is_some() != value("to").is_some() {
            return Err(ToolError::invalid("To move an event, give both from and to."));
        }
        let is_rule = |rule: &Map<String, Value>| {
            rule.contains_key("FREQ") && rule.keys().all(|key| RULE_KEYS.contains(&key.as_str()))
        };
        if value("rrule").is_some_and(|rule| !is_unset(rule) && !rule.as_object().is_some_and(is_rule)) {
            let keys = RULE_KEYS.join(", ");
            return Err(ToolError::invalid(format!(
                r#"rrule is an object such as {{"FREQ": "WEEKLY", "COUNT": 4}}. Its keys: {keys}."#
            )));
        }
        Ok(values)
    }

    async fn current(&self, portal: &Portal<'_>) -> Result<Option<Value>, ToolError> {
        let Some(id) = self.id else { return Ok(None) };
        let envelope = portal.read("calendar.event.getbyid", &json!({ "id": id })).await?;
        let found = Some(&envelope["result"]).filter(|event| event.get("ID").is_some());
        found.map(|found| Some(event::read(found))).ok_or_else(|| not_found("event", id))
    }

    /// In the order of their start. The portal neither pages nor searches them.
    async fn events(&self, portal: &Portal<'_>) -> Result<Vec<Value>, ToolError> {
        let mut parameters = self.place(portal, None);
        for (name, day) in self.range() {
            parameters[name] = day.into();
        }
        let envelope = portal.read(LIST, &parameters).await?;
        let events = envelope["result"].as_array().ok_or_else(|| malformed(LIST, false))?;
        let text =
            |event: &Value| ["name", "description", "location"].map(|key| plain(&event[key])).join("\n");
        let mut events: Vec<_> = events
            .iter()
            .map(event::read)
            .filter(|event| has_words(&text(event), self.query.as_deref()))
            .collect();
        events.sort_by_cached_key(|event| plain(&event["from"]));
        Ok(events)
    }

    fn range(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let ends = [("from", &self.from), ("to", &self.to)].into_iter();
        ends.filter_map(|(name, day)| Some((name, day.as_deref().filter(|day| !day.is_empty())?)))
    }

    async fn write(&self, portal: &Portal<'_>) -> Result<Value, ToolError> {
        let current = self.current(portal).await?;
        let mut parameters = self.place(portal, current.as_ref());
        for (field, value) in self.values()? {
            parameters[&field.sent] = value;
        }
        // Attendees count only in a meeting.
        if !is_unset(&parameters["attendees"]) {
            parameters["is_meeting"] = "Y".into();
        }
        if let Some(zone) =
            parameters.get("timezone_from").filter(|_| parameters.get("timezone_to").is_none()).cloned()
        {
            parameters["timezone_to"] = zone;
        }
        if let Some(event) = &current {
            parameters["id"] = self.id.into();
            // Times are shown in the event's zone, and the portal would read new ones in the employee's.
            for kept in ["timezone_from", "timezone_to", "skip_time"] {
                if parameters.get("from").is_some()
                    && parameters.get(kept).is_none()
                    && event.get(kept).is_some()
                {
                    let has_time = plain(&parameters["from"]).contains(':');
                    parameters[kept] =
                        if kept == "skip_time" && has_time { "N".into() } else { event[kept].clone() };
                }
            }
        }
        let method = if current.is_some() { "calendar.event.update" } else { "calendar.event.add" };
        match portal.write(method, &parameters).await?["result"].take() {
            id @ (Value::Number(_) | Value::String(_)) => Ok(json!({ "id": id })),
            split @ Value::Object(_) => {
                Ok(json!({ "id": split["id"], "series": split, "note": "The portal split the series." }))
            }
            _ => Err(malformed(method, true)),
        }
    }
}

#[async_trait]
impl TypedTool for Calendar {
    type Arguments = Arguments;

    fn spec(&self) -> ToolSpec {
        super::spec(
            "bitrix24_calendar",
            "Bitrix24 calendar",
            "List, search, read, create and update events in Bitrix24's calendars. An event's from and to are \
             local times in its timezone_from and timezone_to.",
            "Ищет, читает, создаёт и изменяет события в календарях Битрикс24.",
        )
    }

    fn availability(&self, setup: &Setup) -> Availability {
        super::availability(setup)
    }

    fn validate(&self, arguments: &Arguments) -> Result<(), ToolError> {
        let (place, listing) =
            (["calendar", "owner_id"], ["calendar", "owner_id", "from", "to", "offset", "limit"]);
        match arguments.action {
            Action::List => require_arguments(arguments, &[], &listing),
            Action::Search => require_arguments(arguments, &["query"], &listing),
            Action::Read => require_arguments(arguments, &["id"], &place),
            Action::Create => require_arguments(arguments, &["fields"], &place),
            Action::Update => require_arguments(arguments, &["id", "fields"], &place),
            Action::Fields => require_arguments(arguments, &[], &[]),
        }?;
        if let (Some(Owner::Group), None) = (arguments.calendar, arguments.owner_id) {
            return Err(ToolError::invalid("A group's calendar needs the group's id in owner_id."));
        }
        if let Some((name, _)) = arguments.range().find(|(_, day)| !is_date(day)) {
            return Err(ToolError::invalid(format!("{name} takes {DATE_SHAPE}.")));
        }
        if self.writes(arguments) {
            arguments.values()?;
        }
        Window::new(arguments.offset, arguments.limit).map(drop)
    }

    fn writes(&self, arguments: &Arguments) -> bool {
        matches!(arguments.action, Action::Create | Action::Update)
    }

    async fn explain(&self, arguments: &Arguments, context: &CallContext) -> Result<Explanation, ToolError> {
        let portal = Portal::new(context.setup(), &self.0)?;
        if !self.writes(arguments) {
            return Ok(explain_read(&portal, format!("Read a calendar in {SYSTEM}")));
        }
        let current = arguments.current(&portal).await?;
        let mut explanation = explain_write(&portal, "event", current.as_ref(), &arguments.values()?);
        let place = arguments.place(&portal, current.as_ref());
        let calendar = match plain(&place["type"]).as_str() {
            "company_calendar" => "the company's".into(),
            kind => format!("of {kind} {}", place["ownerId"]),
        };
        explanation.context.insert(1, Fact::new("Calendar", calendar, Layout::Line));
        if current.is_some_and(|event| event.get("rrule").is_some()) {
            explanation.context.push(Fact::new(
                "Series",
                "This event repeats, and the whole series changes.",
                Layout::Line,
            ));
        }
        Ok(explanation)
    }

    async fn run(&self, arguments: Arguments, context: &CallContext) -> Result<Value, ToolError> {
        let portal = Portal::new(context.setup(), &self.0)?;
        match arguments.action {
            Action::List | Action::Search => {
                let window = Window::new(arguments.offset, arguments.limit)?;
                let mut page =
                    window.page_of_all("items", arguments.events(&portal).await?, context.max_chars());
                if arguments.range().count() < 2 {
                    add_note(
                        &mut page,
                        "Unless from and to are given, it covers one month back and three ahead.",
                    );
                }
                Ok(page)
            }
            Action::Read => Ok(json!({ "item": arguments.current(&portal).await? })),
            Action::Create | Action::Update => arguments.write(&portal).await,
            Action::Fields => Ok(json!({ "fields": event::FIELDS.describe(None) })),
        }
    }

    async fn check(&self, setup: &Setup) -> Result<String, String> {
        let portal = Portal::new(setup, &self.0).map_err(|error| error.to_string())?;
        let events = Arguments::default().events(&portal).await.map_err(|error| error.to_string())?;
        let (host, user_id) = (portal.host(), portal.user_id);
        Ok(format!(
            "{host} accepts the webhook of user {user_id}. Events in their calendar around today: {}.",
            events.len()
        ))
    }
}
