//! Listing, reading and writing what the CRM and the tasks have in common: records with described fields.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use aihummer_model::{Fact, Layout};
use aihummer_runtime::{Explanation, ToolError, digest};
use serde_json::{Map, Value, json};

use super::{
    SYSTEM,
    fields::{Field, Fields, without_unset},
    filter::{self, Dialect},
    portal::{Portal, malformed, plain},
};
use crate::web::{
    self,
    business::{Window, is_unset, read_order},
};

/// The portal's pages have this size, whatever is asked.
const PAGE: usize = 50;
const FIELDS_LIFE: Duration = Duration::from_secs(300);
/// Phones and e-mail addresses.
pub(super) const MULTIFIELD: &str = "fm";

/// What a family of methods calls things.
pub(super) struct Family {
    pub dialect: Dialect,
    pub fields: &'static str,
    pub list: &'static str,
    pub get: &'static str,
    pub add: &'static str,
    pub update: &'static str,
    pub id_parameter: &'static str,
    /// Where a result has one record, and where a list of them.
    pub one: &'static str,
    pub many: &'static str,
    pub read_fields: fn(&Map<String, Value>) -> Vec<Field>,
}

pub(super) struct Records<'a> {
    pub portal: Portal<'a>,
    pub family: &'static Family,
    pub noun: &'static str,
    /// What a list shows unless it is told otherwise.
    pub usual: &'static [&'static str],
    /// The parameters of every call.
    pub common: Value,
}

pub(super) struct Listing<'a> {
    pub filter: Map<String, Value>,
    pub select: &'a [String],
    pub order: Option<&'a str>,
    pub window: Window,
    pub max_chars: usize,
}

impl Records<'_> {
    pub async fn fresh_fields(&self) -> Result<Arc<Fields>, ToolError> {
        let envelope = self.portal.read(self.family.fields, &self.common).await?;
        let described =
            envelope["result"]["fields"].as_object().ok_or_else(|| malformed(self.family.fields, false))?;
        let fields = Arc::new(Fields { noun: self.noun, all: (self.family.read_fields)(described) });
        let entry = (self.portal.webhook.clone(), Instant::now(), fields.clone());
        self.portal.memory.fields.lock().insert(self.noun, entry);
        Ok(fields)
    }

    /// Nothing is refused on the word of remembered fields, as the portal may have gained one since.
    async fn with_fields<T>(&self, work: impl Fn(&Fields) -> Result<T, ToolError>) -> Result<T, ToolError> {
        let kept = self.portal.memory.fields.lock().get(self.noun).cloned();
        let kept = kept.filter(|(webhook, read_at, _)| {
            *webhook == self.portal.webhook && read_at.elapsed() < FIELDS_LIFE
        });
        match kept.and_then(|(.., fields)| work(&fields).ok()) {
            Some(done) => Ok(done),
            None => work(&*self.fresh_fields().await?),
        }
    }

    pub async fn list(&self, listing: Listing<'_>) -> Result<Value, ToolError> {
        let Window { offset, limit } = listing.window;
        let (mut parameters, kept) =
            self.with_fields(|fields| self.list_parameters(&listing, fields)).await?;
        let (mut start, mut rows, mut chars) = (offset / PAGE * PAGE, Vec::new(), 0);
        loop {
            parameters["start"] = start.into();
            let mut envelope = self.portal.read(self.family.list, &parameters).await?;
            let page = envelope["result"].get_mut(self.family.many).map(Value::take);
            let Some(Value::Array(page)) = page else { return Err(malformed(self.family.list, false)) };
            let goes_on = envelope["next"].is_number() && page.len() == PAGE;
            for mut row in page.into_iter().skip(offset.saturating_sub(start)) {
                if let (Some(kept), Some(row)) = (&kept, row.as_object_mut()) {
                    row.retain(|name, _| kept.contains(name));
                }
                rows.push(without_unset(row));
            }
            let wants_more = goes_on && rows.len() < limit;
            if wants_more {
                chars +=
                    rows.iter().rev().take(PAGE).map(|row| row.to_string().chars().count()).sum::<usize>();
            }
            if !wants_more || chars >= listing.max_chars {
                let mut result = listing.window.page("items", rows, goes_on, listing.max_chars);
                result["total"] = envelope["total"].take();
                return Ok(result);
            }
            start += PAGE;
        }
    }

    /// Also the names to keep of each row, if more will come than was asked for.
    fn list_parameters(
        &self,
        listing: &Listing,
        fields: &Fields,
    ) -> Result<(Value, Option<Vec<String>>), ToolError> {
        let id = fields.find("id")?;
        let mut selected = match listing.select {
            [] => self.usual.iter().filter_map(|name| fields.named(name)).collect(),
            [all] if all == "*" => fields.all.iter().collect(),
            names => names.iter().map(|name| fields.find(name)).collect::<Result<Vec<_>, _>>()?,
        };
        selected.retain(|field| field.name != id.name);
        selected.insert(0, id);
        // Only `*` brings phones and e-mail addresses.
        let needs_all = selected.iter().any(|field| field.name == MULTIFIELD);
        let select: Vec<&str> =
            if needs_all { vec!["*"] } else { selected.iter().map(|field| field.sent.as_str()).collect() };

        let mut order = Map::new();
        for (name, descends) in read_order(listing.order)? {
            let field = fields.find(name)?;
            let sent = (field.ordered_as.clone())
                .ok_or_else(|| ToolError::invalid(format!("The portal cannot order by {}.", field.name)))?;
            order.insert(sent, if descends { "DESC" } else { "ASC" }.into());
        }
        // Without a unique key last, rows that tie would repeat or go missing between pages.
        order.entry(id.sent.clone()).or_insert("DESC".into());

        let filter = filter::translate(&listing.filter, fields, self.family.dialect)?;
        let parameters = self.parameters(json!({ "select": select, "filter": filter, "order": order }));
        Ok((parameters, needs_all.then(|| selected.iter().map(|field| field.name.clone()).collect())))
    }

    pub async fn read(&self, id: u64) -> Result<Value, ToolError> {
        let mut parameters = self.parameters(json!({ self.family.id_parameter: id }));
        if self.family.dialect == Dialect::Tasks {
            // A task's custom fields and tags come only when they are named.
            let named = |fields: &Fields| {
                let extra = fields.all.iter().filter(|field| field.is_custom() || field.name == "tags");
                Ok(["*"].into_iter().chain(extra.map(|field| field.sent.as_str())).collect::<Value>())
            };
            parameters["select"] = self.with_fields(named).await?;
        }
        let envelope = self.portal.read(self.family.get, &parameters).await?;
        // For a task that is missing or forbidden, the call succeeds with an empty list.
        self.record_in(envelope).ok_or_else(|| not_found(self.noun, id))
    }

    /// With no id, it makes a new record.
    pub async fn write(&self, id: Option<u64>, given: &Map<String, Value>) -> Result<Value, ToolError> {
        // Afresh, as a field that has been removed would be ignored in silence.
        let fields = self.fresh_fields().await?;
        let mut values = Map::new();
        for (field, value) in fields.values(given, id.is_none())? {
            values.insert(
                field.sent.clone(),
                if field.name == MULTIFIELD { keyed_by_id(&value)? } else { value },
            );
        }
        let mut parameters = self.parameters(json!({ "fields": values }));
        if let Some(id) = id {
            parameters[self.family.id_parameter] = id.into();
        }
        self.send(if id.is_some() { self.family.update } else { self.family.add }, &parameters).await
    }

    /// A write that answers with its record.
    pub async fn send(&self, method: &'static str, parameters: &Value) -> Result<Value, ToolError> {
        self.record_in(self.portal.write(method, parameters).await?).ok_or_else(|| malformed(method, true))
    }

    pub async fn explain_write(
        &self,
        id: Option<u64>,
        given: &Map<String, Value>,
    ) -> Result<Explanation, ToolError> {
        let current = match id {
            Some(id) => Some(self.read(id).await?),
            None => None,
        };
        self.with_fields(|fields| {
            let values = fields.values(given, id.is_none())?;
            if let Some((_, entries)) = values.iter().find(|(field, _)| field.name == MULTIFIELD) {
                keyed_by_id(entries)?;
            }
            Ok(explain_write(&self.portal, self.noun, current.as_ref(), &values))
        })
        .await
    }

    pub async fn check(&self) -> Result<String, String> {
        let fields = self.fresh_fields().await.map_err(|error| error.to_string())?;
        let (host, user_id) = (self.portal.host(), self.portal.user_id);
        Ok(format!(
            "{host} accepts the webhook of user {user_id}. A {} has {} fields there.",
            self.noun,
            fields.all.len()
        ))
    }

    fn parameters(&self, mut own: Value) -> Value {
        for (name, value) in self.common.as_object().into_iter().flatten() {
            own[name] = value.clone();
        }
        own
    }

    fn record_in(&self, mut envelope: Value) -> Option<Value> {
        Some(envelope["result"].get_mut(self.family.one)?.take()).filter(Value::is_object).map(without_unset)
    }
}

pub(super) fn not_found(noun: &str, id: u64) -> ToolError {
    ToolError::failed(
        "not_found",
        format!("{SYSTEM} has no {noun} {id}, or the webhook's employee may not read it."),
    )
}

/// An entry that is not under its own id would be added beside the one that it was meant to change.
fn keyed_by_id(entries: &Value) -> Result<Value, ToolError> {
    const KEYS: [&str; 4] = ["id", "typeId", "valueType", "value"];
    let keyed = entries.as_array().into_iter().flatten().enumerate().map(|(index, entry)| {
        let mut entry = (entry.as_object().cloned())
            .filter(|entry| entry.keys().all(|key| KEYS.contains(&key.as_str())))
            .filter(|entry| entry.contains_key("typeId") && entry.contains_key("value"))
            .ok_or_else(|| {
                ToolError::invalid(
                    r#"fm takes entries such as {"typeId": "PHONE", "valueType": "WORK", "value": "…"}. To change one, add its "id"."#,
                )
            })?;
        entry.entry("valueType").or_insert("WORK".into());
        let id = entry.shift_remove("id").filter(|id| !is_unset(id));
        Ok((id.map_or_else(|| format!("n{index}"), |id| plain(&id)), Value::Object(entry)))
    });
    keyed.collect::<Result<Map<_, _>, ToolError>>().map(Value::Object)
}

pub(super) fn explain_read(portal: &Portal, sentence: String) -> Explanation {
    let context = vec![Fact::new("Portal", portal.host(), Layout::Line)];
    Explanation { sentence, context, target: digest(portal.webhook.as_str()) }
}

/// Such as `deal 81 "Roof repair"`.
pub(super) fn named(noun: &str, record: &Value) -> String {
    let name = ["title", "name", "lastName"].map(|key| plain(&record[key])).join(" ");
    format!("{noun} {} {:?}", plain(&record["id"]), web::excerpt(&name, 60))
}

/// The approval is bound to the values that it replaces, so that it overwrites nobody's later edit.
pub(super) fn explain_write(
    portal: &Portal,
    noun: &str,
    current: Option<&Value>,
    values: &[(&Field, Value)],
) -> Explanation {
    let brief = values
        .iter()
        .map(|(field, value)| format!("{} = {}", field.name, web::excerpt(&value.to_string(), 60)));
    let brief = brief.collect::<Vec<_>>().join(", ");
    let sentence = match current {
        None => format!("Create a new {noun} in {SYSTEM}: {brief}"),
        Some(record) => format!("Change the {} in {SYSTEM}: {brief}", named(noun, record)),
    };
    let mut explanation = explain_read(portal, sentence);
    for (field, value) in values {
        let shown = |value: &Value| match field.choices.iter().find(|(id, _)| *id == plain(value)) {
            Some((id, label)) => format!("{label} ({id})"),
            None if is_unset(value) => "(empty)".into(),
            None => plain(value),
        };
        let change = match current.map(|record| &record[&field.name]) {
            None => shown(value),
            Some(before) => {
                explanation.target += &before.to_string();
                format!("{} → {}", shown(before), shown(value))
            }
        };
        let layout = if change.contains('\n') { Layout::Block } else { Layout::Line };
        explanation.context.push(Fact::new(
            if field.title.is_empty() { &field.name } else { &field.title },
            change,
            layout,
        ));
    }
    explanation
}
