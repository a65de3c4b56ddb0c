//! A stand-in for a portal's classic REST API. It is as silent as the real one about what it ignores.

use std::{
    cmp::Ordering,
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    extract::Path,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::{Map, Value, json};

use crate::harness::Stub;

pub const CODE: &str = "k7wq2m9xv4tz8b1n";

type Answer = Result<Value, (u16, Value)>;

pub struct Data {
    pub deals: Vec<Value>,
    pub contacts: Vec<Value>,
    /// In UPPER_SNAKE, as they are written.
    pub tasks: Vec<Value>,
    pub events: Vec<Value>,
    pub crm_fields: Value,
    /// Each takes the place of the next answer to its method.
    pub faults: VecDeque<(&'static str, Response)>,
    lists_served: usize,
}

pub struct Portal {
    pub stub: Stub,
    pub data: Arc<Mutex<Data>>,
}

impl Portal {
    pub async fn start() -> Self {
        let data = Arc::new(Mutex::new(Data::new()));
        let shared = data.clone();
        let handle = move |Path((code, method)): Path<(String, String)>,
                           headers: HeaderMap,
                           Json(given): Json<Value>| async move {
            assert!(headers.contains_key("user-agent") && headers["accept"] == "application/json");
            let mut data = shared.lock().unwrap();
            if let Some((_, fault)) = data.faults.pop_front_if(|(of, _)| *of == method) {
                return fault;
            }
            let answer = if code == CODE {
                data.answer(&method, &given)
            } else {
                Err(error(401, "NO_AUTH_FOUND", "Wrong authorization data"))
            };
            let (status, mut body) = answer.map_or_else(|failed| failed, |body| (200, body));
            if status == 200 {
                body["time"] =
                    json!({"operating": 1.4, "operating_reset_at": aihummer_runtime::now() / 1000 + 600});
            }
            reply((status, body))
        };
        Self { stub: Stub::start(Router::new().route("/rest/7/{code}/{method}", post(handle))).await, data }
    }

    pub fn fail(&self, method: &'static str, fault: impl IntoResponse) {
        self.data.lock().unwrap().faults.push_back((method, fault.into_response()));
    }

    /// The parameters of each call of a method.
    pub fn calls(&self, method: &str) -> Vec<Value> {
        let calls = self.stub.received().into_iter().filter(|request| request.path.ends_with(method));
        calls.map(|request| serde_json::from_str(&request.body).unwrap()).collect()
    }
}

pub fn error(status: u16, code: impl Into<Value>, description: &str) -> (u16, Value) {
    (status, json!({"error": code.into(), "error_description": description}))
}

pub fn reply((status, body): (u16, Value)) -> Response {
    (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
}

impl Data {
    fn new() -> Self {
        let deal = |id: u64| {
            json!({
                "id": id, "title": if id == 81 { "Ремонт крыши".into() } else { format!("Deal {id}") },
                "stageId": if id.is_multiple_of(10) { "WON" } else { "NEW" }, "opportunity": id as f64 * 10.5, "comments": "",
                "companyId": null, "contactIds": [], "UF_CRM_4_URGENT": if id <= 3 { "Y" } else { "N" },
                "UF_CRM_4_SCAN": {"urlMachine": format!("https://portal.test/rest/7/{CODE}/crm.controller.item.getFile/?id=1")},
            })
        };
        let contact = |id: u64, name, last_name, phone| {
            let phone = json!({"id": id * 100, "typeId": "PHONE", "valueType": "WORK", "value": phone});
            json!({"id": id, "name": name, "lastName": last_name, "comments": "Met at a fair", "fm": [phone]})
        };
        let task = |id: u64| {
            json!({
                "ID": id.to_string(), "TITLE": format!("Call client {id} back"), "RESPONSIBLE_ID": "7", "UF_CRM_TASK": ["D_81"],
                "STATUS": if id > 55 { "5" } else { "2" }, "SUB_STATUS": if id <= 4 { "-1" } else if id > 55 { "5" } else { "2" }, "GROUP": [],
            })
        };
        let event = |id: u64, name, from, stamp: &str, rule: Value| {
            json!({
                "ID": id.to_string(), "NAME": name, "~DESCRIPTION": "", "CAL_TYPE": "user", "OWNER_ID": "7", "RRULE": rule,
                "DATE_FROM": from, "DATE_TO": from, "DATE_FROM_TS_UTC": stamp, "DATE_TO_TS_UTC": stamp,
                "TZ_FROM": "Asia/Omsk", "TZ_TO": "Asia/Omsk", "DT_SKIP_TIME": if id == 4 { "Y" } else { "N" },
            })
        };
        let field = |kind: &str, title: &str| json!({"type": kind, "title": title, "isRequired": false, "isReadOnly": false, "isMultiple": false});
        let mut crm_fields = json!({
            "id": field("integer", "ID"), "title": field("string", "Название"), "name": field("string", "Имя"),
            "secondName": field("string", "Отчество"), "lastName": field("string", "Фамилия"), "comments": field("text", "Комментарий"),
            "stageId": field("crm_status", "Стадия"), "opportunity": field("double", "Сумма"), "assignedById": field("user", "Ответственный"),
            "createdTime": field("datetime", "Создана"), "closedate": field("date", "Дата завершения"), "fm": field("crm_multifield", "FM"),
            "UF_CRM_4_URGENT": field("boolean", "Срочно"), "UF_CRM_4_COLOR": field("enumeration", "Цвет"), "UF_CRM_4_SCAN": field("file", "Скан"),
        });
        crm_fields["createdTime"]["isReadOnly"] = true.into();
        crm_fields["fm"]["isMultiple"] = true.into();
        crm_fields["UF_CRM_4_COLOR"]["items"] =
            json!([{"ID": "44", "VALUE": "Красный"}, {"ID": "45", "VALUE": "Синий"}]);
        Self {
            deals: (1..=130).map(deal).collect(),
            contacts: vec![
                contact(1, "Анна", "Петрова", "+79001112233"),
                contact(2, "Анна", "Ким", "+79004445566"),
            ],
            tasks: (1..=60).map(task).collect(),
            events: vec![
                event(1, "Review", "01/15/2027 02:30:00 pm", "1800001800", json!("")),
                event(2, "Планёрка", "14.01.2027 09:00:00", "1799895600", json!("")),
                // An occurrence of a series, with the stamp of the series' first day: 3 February.
                event(3, "Weekly", "03/02/2027 12:15:00 am", "1801592100", json!({"FREQ": "WEEKLY"})),
                event(4, "Day first", "05/02/2027", "1801785600", json!("")),
            ],
            crm_fields,
            faults: VecDeque::new(),
            lists_served: 0,
        }
    }

    fn answer(&mut self, method: &str, given: &Value) -> Answer {
        match method.rsplit_once('.').unwrap() {
            ("crm.item", verb) => self.crm(verb, given),
            ("tasks.task", verb) => self.task(verb, given),
            ("calendar.event", verb) => self.calendar(verb, given),
            ("crm.status", "list") => Ok(json!({"result": match given["filter"]["ENTITY_ID"].as_str() {
                Some("DEAL_STAGE") => json!([{"STATUS_ID": "NEW", "NAME": "Новая"}, {"STATUS_ID": "WON", "NAME": "Успех"}]),
                Some("DEAL_STAGE_3") => json!([{"STATUS_ID": "C3:NEW", "NAME": "Заявка"}]),
                _ => json!([]),
            }})),
            ("crm.duplicate", "findbycomm") => {
                let number = text(&given["values"][0]).replace([' ', '-', '(', ')'], "");
                let found = self.contacts.iter().find(|contact| contact["fm"][0]["value"] == number);
                Ok(json!({"result": found.map_or(json!([]), |contact| json!({"CONTACT": [contact["id"]]}))}))
            }
            _ => Err(error(404, "ERROR_METHOD_NOT_FOUND", "Method not found!")),
        }
    }

    fn crm(&mut self, verb: &str, given: &Value) -> Answer {
        // Otherwise custom fields would go by other, irregular names.
        assert_eq!(given["useOriginalUfNames"], "Y");
        let known = self.crm_fields.clone();
        let records = if given["entityTypeId"] == 3 { &mut self.contacts } else { &mut self.deals };
        let record = match verb {
            "fields" => return Ok(json!({"result": {"fields": known}})),
            "list" => {
                let value = |record: &Value, name: &str| match known[name]["type"].as_str() {
                    None => Err(error(400, "INVALID_ARG_VALUE", "Invalid filter")),
                    Some("boolean") => Ok(Some(json!(u8::from(record[name] == "Y")))),
                    Some(_) => Ok(Some(record[name].clone())),
                };
                self.lists_served += 1;
                let (rows, mut envelope) = page(records, given, self.lists_served, &value)?;
                let select = given["select"].as_array().unwrap();
                let shown = |name: &str| {
                    select.contains(&json!("*")) || name != "fm" && select.contains(&json!(name))
                };
                let rows: Vec<_> =
                    rows.iter().map(|row| renamed(row, |name| shown(name).then(|| name.into()))).collect();
                envelope["result"] = json!({"items": rows});
                return Ok(envelope);
            }
            "add" => records.push_mut(json!({"id": records.len() + 1})),
            _ => records.iter_mut().find(|record| record["id"] == given["id"]).ok_or(error(
                400,
                "NOT_FOUND",
                "Элемент не найден",
            ))?,
        };
        for (name, value) in entries(&given["fields"]).filter(|(name, _)| known[*name]["isReadOnly"] == false)
        {
            if name != "fm" {
                record[name] = value.clone();
                continue;
            }
            let mut kept = record["fm"].as_array().cloned().unwrap_or_default();
            for (key, entry) in entries(value) {
                kept.retain(|old| text(&old["id"]) != *key);
                kept.push(entry.clone());
            }
            kept.extend(value.as_array().into_iter().flatten().cloned());
            record["fm"] = kept.into();
        }
        Ok(json!({"result": {"item": record}}))
    }

    fn task(&mut self, verb: &str, given: &Value) -> Answer {
        let known = json!({
            "ID": {"type": "integer", "primary": true}, "TITLE": {"type": "string", "title": "Название", "required": true},
            "DESCRIPTION": {"type": "string", "title": null}, "DEADLINE": {"type": "datetime"},
            "STATUS": {"type": "enum", "values": {"2": "Ждёт", "3": "Выполняется", "5": "Завершена"}},
            "RESPONSIBLE_ID": {"type": "integer", "title": "Исполнитель", "required": true},
            "CREATED_BY": {"type": "integer", "required": true}, "UF_CRM_TASK": {"type": "crm"},
        });
        let select = given["select"].as_array().cloned().unwrap_or(vec![json!("*")]);
        let shown = |task: &Value| {
            renamed(task, |name| {
                let is_selected =
                    select.contains(&json!(name)) || select.contains(&json!("*")) && !name.starts_with("UF_");
                let words = name.split('_').map(|word| format!("{}{}", &word[..1], word[1..].to_lowercase()));
                is_selected.then(|| name[..1].to_lowercase() + &words.collect::<String>()[1..])
            })
        };
        let task = match verb {
            "getFields" => return Ok(json!({"result": {"fields": known}})),
            "list" => {
                let value = |task: &Value, name: &str| {
                    Ok(match name {
                        "REAL_STATUS" => Some(task["STATUS"].clone()),
                        "STATUS" => Some(task["SUB_STATUS"].clone()),
                        "ID" | "TITLE" | "RESPONSIBLE_ID" | "DEADLINE" => Some(task[name].clone()),
                        _ => None,
                    })
                };
                let (rows, mut envelope) = page(&self.tasks, given, 0, &value)?;
                envelope["result"] = json!({"tasks": rows.iter().map(shown).collect::<Vec<_>>()});
                return Ok(envelope);
            }
            "add" if given["fields"]["TITLE"].is_null() => {
                return Err(error(400, "ERROR_CORE", "Не указано название задачи<br>"));
            }
            "add" => Some(self.tasks.push_mut(json!({"ID": (self.tasks.len() + 1).to_string()}))),
            _ => self.tasks.iter_mut().find(|task| task["ID"] == text(&given["taskId"])),
        };
        let Some(task) = task else { return Ok(json!({"result": []})) };
        for (name, value) in entries(&given["fields"]).filter(|(name, _)| known.get(name).is_some()) {
            task[name] = value.clone();
        }
        if verb == "complete" {
            task["STATUS"] = "5".into();
        }
        Ok(json!({"result": {"task": shown(task)}}))
    }

    fn calendar(&mut self, verb: &str, given: &Value) -> Answer {
        let event = self.events.iter().find(|event| event["ID"] == text(&given["id"]));
        if verb != "getbyid"
            && (given["type"].is_null() || given["ownerId"].is_null() || given.get("fields").is_some())
        {
            return Err(error(400, "", "Не задан обязательный параметр"));
        }
        Ok(json!({"result": match verb {
            "get" if given["type"] == "user" && given["ownerId"] == 7 => json!(self.events),
            "get" => json!([]),
            "getbyid" => json!(event),
            "update" if event.unwrap()["RRULE"].is_object() => json!({"id": 3, "recEventId": 9}),
            "update" => given["id"].clone(),
            _ => json!(5),
        }}))
    }
}

/// Gives what a record has under a filter's name; nothing if that name is ignored.
type Lookup<'a> = &'a dyn Fn(&Value, &str) -> Result<Option<Value>, (u16, Value)>;

/// Always 50 rows. Those that tie come in another order each time, as they may from a database.
fn page(
    records: &[Value],
    given: &Value,
    turn: usize,
    value: Lookup,
) -> Result<(Vec<Value>, Value), (u16, Value)> {
    let mut found = Vec::new();
    for record in records {
        if passes(record, &given["filter"], value)? {
            found.push(record.clone());
        }
    }
    if turn % 2 == 1 {
        found.reverse();
    }
    for (name, way) in entries(&given["order"]).rev() {
        let key = |record: &Value| value(record, name).unwrap().unwrap_or_default();
        found.sort_by(
            |a, b| if way == "DESC" { compare(&key(b), &key(a)) } else { compare(&key(a), &key(b)) },
        );
    }
    let start = given["start"].as_u64().unwrap_or(0) as usize / 50 * 50;
    let mut envelope = json!({"total": found.len()});
    if start + 50 < found.len() {
        envelope["next"] = (start + 50).into();
    }
    Ok((found.into_iter().skip(start).take(50).collect(), envelope))
}

fn passes(record: &Value, filter: &Value, value: Lookup) -> Result<bool, (u16, Value)> {
    let mut verdicts = Vec::new();
    for (key, wanted) in entries(filter).filter(|(key, _)| *key != "logic") {
        if wanted.is_object() {
            verdicts.push(passes(record, wanted, value)?);
            continue;
        }
        let (operator, name) = key.split_at(key.find(char::is_alphabetic).unwrap());
        let Some(held) = value(record, name)? else { continue };
        let options = wanted.as_array().cloned().unwrap_or(vec![wanted.clone()]);
        let is_among = options.is_empty() || options.iter().any(|option| compare(&held, option).is_eq());
        let has = |part: &str| text(&held).to_lowercase().contains(&part.to_lowercase());
        verdicts.push(match operator {
            "" if name == "TITLE" => text(wanted).split('%').all(has),
            "" | "=" | "@" => is_among,
            "!" | "!=" | "!@" => !is_among,
            "%" => has(&text(wanted)),
            ">=" => compare(&held, wanted).is_ge(),
            "<" => compare(&held, wanted).is_lt(),
            other => panic!("the stand-in lacks the operator {other}"),
        });
    }
    Ok(if filter["logic"] == "OR" { verdicts.contains(&true) } else { !verdicts.contains(&false) })
}

fn compare(a: &Value, b: &Value) -> Ordering {
    match (text(a).parse::<f64>(), text(b).parse::<f64>()) {
        (Ok(a), Ok(b)) => a.total_cmp(&b),
        _ => text(a).cmp(&text(b)),
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

fn entries(object: &Value) -> impl DoubleEndedIterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn renamed(record: &Value, rename: impl Fn(&str) -> Option<String>) -> Map<String, Value> {
    entries(record).filter_map(|(name, value)| Some((rename(name)?, value.clone()))).collect()
}
