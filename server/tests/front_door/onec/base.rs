//! A stand-in for an infobase's standard OData interface, with the habits that real ones are reported to have.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::harness::Stub;

pub const USER: &str = "Бухгалтер";
pub const PASSWORD: &str = "пар@ль/2027 x";
pub const PARTNERS: &str = "Catalog_Контрагенты";
pub const PAYMENTS: &str = "Document_бит_Платеж";
pub const STOCK: &str = "AccumulationRegister_Остатки";
pub const BUDGET: &str = "AccumulationRegister_бит_ОборотыПоБюджетам";
pub const LEDGER: &str = "AccountingRegister_Хозрасчетный";
pub const PRICES: &str = "InformationRegister_Цены";
pub const PRICE_ROWS: &str = "InformationRegister_Цены_RecordType";
const ROOT: &str = "/fin/odata/standard.odata/";

const AT: &str = "Period Condition Dimensions";
const BETWEEN: &str = "StartPeriod EndPeriod Condition Dimensions";
const PRICE: &str = "Period:DateTime Товар_Key:Guid Цена:Double";
/// The virtual tables: the set that each is bound to, its name, its parameters and its columns.
const TABLES: [(&str, &str, &str, &str); 9] = [
    (STOCK, "Balance", AT, "Склад_Key:Guid Метка СуммаBalance:Double"),
    (STOCK, "Turnovers", BETWEEN, "Склад_Key:Guid Метка СуммаTurnover:Double"),
    (STOCK, "BalanceAndTurnovers", BETWEEN, "Склад_Key:Guid СуммаClosingBalance:Double"),
    (BUDGET, "Turnovers", BETWEEN, "Склад_Key:Guid СуммаTurnover:Double"),
    (LEDGER, "Balance", "Period Condition AccountCondition", "Account_Key:Guid СуммаBalance:Double"),
    (
        LEDGER,
        "DrCrTurnovers",
        "StartPeriod EndPeriod Condition AccountCondition BalancedAccountCondition",
        "AccountDr_Key:Guid AccountCr_Key:Guid СуммаTurnover:Double",
    ),
    (
        LEDGER,
        "RecordsWithExtDimensions",
        "StartPeriod EndPeriod Condition Order Top",
        "Содержание AccountDr_Key:Guid",
    ),
    (PRICE_ROWS, "SliceLast", "Period Condition", PRICE),
    (PRICE_ROWS, "SliceFirst", "Period Condition", PRICE),
];

#[derive(Default)]
pub struct State {
    pub fault: Option<Response>,
    pub published: Vec<&'static str>,
}

pub struct Base {
    pub stub: Stub,
    pub state: Arc<Mutex<State>>,
}

impl Base {
    pub async fn start() -> Self {
        let state = Arc::new(Mutex::new(State { fault: None, published: vec![PARTNERS, PAYMENTS, STOCK] }));
        let shared = state.clone();
        let handle = move |method: Method, uri: Uri, headers: HeaderMap| async move {
            assert_eq!(method, Method::GET);
            let mut state = shared.lock().unwrap();
            if headers.get("authorization").is_none_or(|given| *given != format!("Basic {}", basic())) {
                return (StatusCode::UNAUTHORIZED, "<html>401").into_response();
            }
            state.fault.take().unwrap_or_else(|| answer(&uri, &state.published))
        };
        Self { stub: Stub::start(Router::new().fallback(handle)).await, state }
    }

    /// Decoded, without the root.
    pub fn requests(&self) -> Vec<String> {
        self.stub.received().iter().map(|request| decoded(&request.path).replace(ROOT, "")).collect()
    }
}

pub fn basic() -> String {
    BASE64_STANDARD.encode(format!("{USER}:{PASSWORD}"))
}

pub fn key(number: usize) -> String {
    format!("{number:08x}-77aa-11ef-8a01-0050569a1b2c")
}

pub fn error(status: u16, code: &str, words: &str) -> Response {
    let body = json!({"odata.error": {"code": code, "message": {"lang": "ru", "value": words}}});
    (StatusCode::from_u16(status).unwrap(), format!("\u{feff}{body}")).into_response()
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8().unwrap().into()
}

fn answer(uri: &Uri, published: &[&str]) -> Response {
    let Some(path) = uri.path().strip_prefix(ROOT).map(decoded) else {
        return "<html>Log in".into_response();
    };
    // A name with %24 is not an option, and a value with + is dropped in silence.
    let pairs = || uri.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
    let option = |name: &str| {
        pairs().find(|(given, value)| *given == name && !value.contains('+')).map(|(_, value)| decoded(value))
    };
    if path == "$metadata" {
        return metadata(published).into_response();
    }
    if option("$format").is_none() && !path.ends_with("/$count") {
        return "<feed xmlns=\"http://www.w3.org/2005/Atom\"/>".into_response();
    }
    let link = "http://internal-host/fin/odata/standard.odata/$metadata";
    let respond = |mut body: Value| {
        body["odata.metadata"] = link.into();
        format!("\u{feff}{body}").replace("\"LONG\"", "12345678901234567.89").into_response()
    };
    let (set, rest) = path.split_at(path.find(['(', '/']).unwrap_or(path.len()));
    if set.is_empty() {
        return respond(
            json!({"value": published.iter().map(|set| json!({"name": set, "url": set})).collect::<Vec<_>>()}),
        );
    }
    if !published.contains(&set) {
        return error(404, "8", "Сущность не найдена");
    }
    if let Some(wanted) = rest.strip_prefix("(guid'") {
        let found = rows(set).into_iter().find(|row| wanted.starts_with(row["Ref_Key"].as_str().unwrap()));
        return found.map_or_else(|| error(404, "9", "Экземпляр сущности не найден"), respond);
    }
    if option("allowedOnly").is_none() {
        return error(401, "20", "Недостаточно прав");
    }
    let mut rows = match rest.split_once('(') {
        None => rows(set),
        Some((function, parameters)) => {
            let table = TABLES.iter().find(|(bound, name, ..)| *bound == set && *name == &function[1..]);
            let Some((.., taken, columns)) = table else {
                return error(400, "6", "Сегмент пути не найден");
            };
            let mut names = parameters.split(',').filter_map(|given| Some(given.split_once('=')?.0));
            if names.any(|name| taken.split(' ').all(|known| known != name)) || parameters.contains("guid''")
            {
                return error(501, "0", "Параметр не поддерживается");
            }
            (1..=60).map(|n| computed_row(columns, n)).collect()
        }
    };
    let filter = option("$filter").unwrap_or_default();
    if filter.contains("Recorder") {
        return error(500, "-1", "Операция не разрешена в предложении \"ГДЕ\"");
    }
    rows.retain(|row| filter.split(" and ").all(|term| holds(row, term)));
    if rest == "/$count" {
        return format!("\u{feff}{}", rows.len()).into_response();
    }
    let number = |name| option(name).map(|value| value.parse::<usize>().unwrap());
    // Rows that tie come in any order. Virtual tables are neither ordered nor skipped.
    if rest.is_empty() {
        let turn = number("$skip").unwrap_or(0) % rows.len().max(1);
        rows.rotate_left(turn);
        for term in option("$orderby").unwrap_or_default().rsplit(',') {
            let name = term.trim_end_matches(" desc");
            rows.sort_by(|a, b| {
                if name == term {
                    a[name].to_string().cmp(&b[name].to_string())
                } else {
                    b[name].to_string().cmp(&a[name].to_string())
                }
            });
        }
        rows.drain(..number("$skip").unwrap_or(0).min(rows.len()));
    }
    rows.truncate(number("$top").expect("without $top the whole table is sent"));
    let select = option("$select").unwrap_or("*".into());
    for row in &mut rows {
        let is_kept = |name: &String, value: &mut Value| {
            select.split(',').any(|kept| kept == name || kept == "*" || kept == "**" && !value.is_array())
        };
        row.as_object_mut().unwrap().retain(is_kept);
        if select.contains("Контрагент/Description") && option("$expand").as_deref() == Some("Контрагент")
        {
            row["Контрагент"] = json!({"Description": "ООО Ромашка"});
        }
    }
    respond(json!({"value": rows}))
}

fn computed_row(columns: &str, n: usize) -> Value {
    let cell = |column: &str| match column.split_once(':') {
        Some((name, "Guid")) => Some((name.to_owned(), json!(key(n)))),
        Some((name, "Double")) => Some((name.to_owned(), json!(n * 37 % 61))),
        None if column == "Содержание" => Some((
            column.to_owned(),
            json!(["Оплата счёта", "Оплата", "аванс"].get(n - 1).unwrap_or(&"Прочее")),
        )),
        _ => None,
    };
    Value::Object(columns.split(' ').filter_map(cell).collect())
}

/// The few forms that the tests run. Any other is let through.
fn holds(row: &Value, term: &str) -> bool {
    let term = term.trim_matches(['(', ')']);
    if let Some((text, field)) = term.strip_prefix("substringof('").and_then(|rest| rest.rsplit_once("', ")) {
        return row[field].as_str().unwrap().contains(&text.replace("''", "'"));
    }
    match term.split_once(" eq ").and_then(|(field, literal)| Some((row.get(field)?, literal))) {
        Some((Value::String(held), literal)) => literal.ends_with(&format!("'{held}'")),
        Some((held, literal)) => serde_json::from_str::<Value>(literal).unwrap() == *held,
        None => true,
    }
}

fn rows(set: &str) -> Vec<Value> {
    let partner = |n: usize| {
        let name = match n {
            7 => "O'Neil & Сыновья + 100% #1".into(),
            8 => format!("Пароль: {PASSWORD}"),
            _ => format!("Фирма {n}"),
        };
        json!({"Ref_Key": key(n), "Description": name, "DeletionMark": n > 120, "IsFolder": n == 1})
    };
    match set {
        PARTNERS => (1..=125).map(partner).collect(),
        PAYMENTS => vec![json!({
            "Ref_Key": key(1), "Date": "2026-11-05T14:20:00", "Posted": true, "DeletionMark": false, "Сумма": 1800.25, "Итог": "LONG",
            "СрокОплаты": "0001-01-01T00:00:00", "Контрагент_Key": "00000000-0000-0000-0000-000000000000",
            "Контрагент@navigationLinkUrl": "x", "Number": "40702810000000000001", "Строки": [{"LineNumber": "1", "Сумма": 1800.25}],
        })],
        _ => Vec::new(),
    }
}

fn metadata(published: &[&str]) -> String {
    let properties = |fields: &str| -> String {
        let fields = fields.split(' ').map(|field| field.split_once(':').unwrap_or((field, "String")));
        fields.map(|(name, kind)| format!(r#"<Property Name="{name}" Type="Edm.{kind}"/>"#)).collect()
    };
    let entity = |name: &str, key: &str, inner: String| {
        format!(r#"<EntityType Name="{name}"><Key><PropertyRef Name="{key}"/></Key>{inner}</EntityType>"#)
    };
    let complex = |name: &str, fields: &str| {
        format!(r#"<ComplexType Name="{name}">{}</ComplexType>"#, properties(fields))
    };
    let part = |name: &str, row: &str| {
        format!(r#"<Property Name="{name}" Type="Collection(StandardODATA.{row})"/>"#)
    };
    let link = format!(
        r#"<NavigationProperty Name="Контрагент" Relationship="StandardODATA.{PAYMENTS}_Контрагент" FromRole="Begin" ToRole="End"/>"#
    );
    let payment = "Ref_Key:Guid Number Date:DateTime Posted:Boolean DeletionMark:Boolean Сумма:Double Контрагент_Key:Guid Получатель Получатель_Type";
    let mut types = [
        entity(PARTNERS, "Ref_Key", properties("Ref_Key:Guid Description DeletionMark:Boolean IsFolder:Boolean")),
        entity(PAYMENTS, "Ref_Key", properties(payment) + &part("Строки", "Строка") + &link),
        complex("Строка", "LineNumber:Int64 Сумма:Double"),
        format!(
            r#"<Association Name="{PAYMENTS}_Контрагент"><End Role="Begin" Type="StandardODATA.{PAYMENTS}"/><End Role="End" Type="StandardODATA.{PARTNERS}"/></Association>"#
        ),
    ]
    .concat();
    let mut container: String = published
        .iter()
        .map(|set| format!(r#"<EntitySet Name="{set}" EntityType="StandardODATA.{set}"/>"#))
        .collect();
    for register in [STOCK, BUDGET, LEDGER, PRICES] {
        types += &entity(register, "Recorder", properties("Recorder") + &part("RecordSet", "Строка"));
    }
    types += &entity(PRICE_ROWS, "Period", properties(PRICE));
    for (register, function, parameters, columns) in TABLES {
        // A slice has the register's own rows.
        let row = if register == PRICE_ROWS { register.to_owned() } else { format!("{register}_{function}") };
        if row != register {
            types += &complex(&row, columns);
        }
        let parameters: String =
            parameters.split(' ').map(|name| format!(r#"<Parameter Name="{name}"/>"#)).collect();
        container += &format!(
            r#"<FunctionImport Name="{function}" IsBindable="true" ReturnType="Collection(StandardODATA.{row})"><Parameter Name="bindingParameter" Type="StandardODATA.{register}"/>{parameters}</FunctionImport>"#
        );
    }
    format!(
        "\u{feff}<?xml version=\"1.0\" encoding=\"UTF-8\"?>\r\n<edmx:Edmx xmlns:edmx=\"http://schemas.microsoft.com/ado/2007/06/edmx\"><edmx:DataServices>\
         <Schema xmlns=\"http://schemas.microsoft.com/ado/2009/11/edm\" Namespace=\"StandardODATA\">{types}<EntityContainer>{container}</EntityContainer></Schema>\
         </edmx:DataServices></edmx:Edmx>"
    )
}
