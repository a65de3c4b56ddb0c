//! `onec_query`, against a stand-in for an infobase.

mod base;

use axum::{http::StatusCode, response::IntoResponse};
use futures::future::join_all;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use self::base::{
    BUDGET, Base, LEDGER, PARTNERS, PASSWORD, PAYMENTS, PRICE_ROWS, PRICES, STOCK, USER, basic, error, key,
};
use crate::harness::{Agent, Gateway, Person, Reply, Stub, assert_contains};

const TOOL: &str = "onec_query";
const URL: &str = "AIHUMMER_ONEC_URL";

struct Office {
    gateway: Gateway,
    agent: Agent,
    base: Base,
}

impl Office {
    /// With the login in the address.
    async fn start() -> Self {
        let (gateway, base) = (Gateway::start().await, Base::start().await);
        let agent = gateway.agent("accountant").await;
        assert!(!agent.tool_names().await.contains(&TOOL.into()));
        let password = utf8_percent_encode(PASSWORD, NON_ALPHANUMERIC);
        gateway.set(URL, &format!("http://{USER}:{password}@{}/fin/ru_RU/", base.stub.address)).await;
        Self { gateway, agent, base }
    }

    async fn call(&self, action: &str, set: &str, mut arguments: Value) -> Reply {
        arguments["action"] = action.into();
        arguments["set"] = set.into();
        self.agent.call(TOOL, arguments).await
    }

    fn last_request(&self) -> String {
        self.base.requests().pop().unwrap()
    }

    fn metadata_reads(&self) -> usize {
        self.base.requests().iter().filter(|request| *request == "$metadata").count()
    }
}

#[tokio::test]
async fn sets_and_fields_are_discovered_and_the_metadata_is_read_once() {
    let office = Office::start().await;
    assert_eq!(
        office.call("sets", "", json!({"search": "платёж БИТ"})).await.result(),
        &json!({"sets": [PAYMENTS], "total": 1})
    );
    assert_eq!(office.metadata_reads(), 0);
    let replies =
        join_all([PAYMENTS, STOCK, PARTNERS].map(|set| office.call("fields", set, json!({})))).await;
    let fields = replies[0].result()["fields"].as_array().unwrap();
    assert!(fields.contains(&json!({"name": "Контрагент_Key", "type": "Guid", "refers_to": PARTNERS})));
    assert!(
        fields.contains(&json!({"name": "Строки", "type": "table part", "columns": ["LineNumber", "Сумма"]}))
    );
    assert_eq!(
        replies[1].result()["totals"][0],
        json!({"action": "balance", "columns": ["Склад_Key", "Метка", "СуммаBalance"]})
    );
    for unknown in ["Контрагенты", "Catalog_Контрагенты(guid'1')/Post()"] {
        office.call("query", unknown, json!({})).await.assert_error(
            422,
            "refused",
            "Did you mean Catalog_Контрагенты?",
        );
    }
    assert_eq!(office.metadata_reads(), 1);

    office.base.state.lock().unwrap().published.push(BUDGET);
    office.call("balance", BUDGET, json!({})).await.assert_error(
        422,
        "refused",
        r#"has no "balance". It has: ["turnovers"]"#,
    );
    office.call("fields", BUDGET, json!({"refresh": true})).await.result();
    assert_eq!(office.metadata_reads(), 3);
}

#[tokio::test]
async fn rows_are_filtered_paged_and_exact() {
    let office = Office::start().await;
    let (mut offset, mut keys) = (json!(0), Vec::new());
    while !offset.is_null() {
        let reply = office
            .call("query", PARTNERS, json!({"order": "IsFolder desc", "offset": offset, "limit": 40}))
            .await;
        keys.extend(reply.result()["rows"].as_array().unwrap().iter().map(|row| row["Ref_Key"].clone()));
        assert_contains(&reply.result()["note"], "Folders are included");
        offset = reply.result()["next_offset"].clone();
    }
    assert_eq!(keys, (1..=120).map(key).collect::<Vec<_>>());
    for (arguments, count) in [
        (json!({}), 120),
        (json!({"include_deleted": true}), 125),
        (json!({"filter": "DeletionMark eq true"}), 5),
    ] {
        assert_eq!(office.call("count", PARTNERS, arguments).await.result()["count"], count);
    }
    let filter = "substringof('O''Neil & Сыновья + 100% #1', Description) and IsFolder eq false";
    let found = office.call("query", PARTNERS, json!({"filter": filter, "select": ["Ref_Key"]})).await;
    assert_eq!(found.result()["rows"], json!([{"Ref_Key": key(7)}]));

    let mut payment = json!({
        "Ref_Key": key(1), "Date": "2026-11-05T14:20:00", "Posted": true, "DeletionMark": false, "Сумма": 1800.25,
        "Итог": "12345678901234567.89", "СрокОплаты": null, "Контрагент_Key": null, "Number": "40702810000000000001",
    });
    let listed = office.call("query", PAYMENTS, json!({})).await;
    assert_eq!(listed.result()["rows"], json!([payment]));
    assert_contains(&listed.result()["note"], "Unposted documents are included");
    payment["Строки"] = json!([{"LineNumber": "1", "Сумма": 1800.25}]);
    assert_eq!(office.call("read", PAYMENTS, json!({"key": key(1)})).await.result()["row"], payment);
    office.call("read", PAYMENTS, json!({"key": key(2)})).await.assert_error(
        502,
        "failed",
        "no object with this key",
    );
    let expanded =
        office.call("query", PAYMENTS, json!({"select": ["Сумма", "Контрагент/Description"]})).await;
    assert_eq!(
        expanded.result()["rows"],
        json!([{"Сумма": 1800.25, "Контрагент": {"Description": "ООО Ромашка"}}])
    );
    assert_contains(&office.call("query", STOCK, json!({})).await.result()["note"], "Остатки_RecordType");
}

#[tokio::test]
async fn a_filter_that_1c_would_misread_is_refused_with_its_mend() {
    let office = Office::start().await;
    let guid = key(1);
    for filter in [
        format!("Получатель eq cast(guid'{guid}', '{PARTNERS}') or not (Контрагент_Key ne guid'{guid}')"),
        "Date ge datetime'2026-11-01T00:00:00' and year(Date) eq 2026 and Сумма mul 2 gt -10.5".into(),
        "Строки/any(d: d/Сумма gt 100) and Строки/any() and startswith(Контрагент/Description, 'a = b)')"
            .into(),
    ] {
        office.call("query", PAYMENTS, json!({"filter": filter})).await.result();
        assert_contains(office.last_request(), &format!("$filter=({filter}) and DeletionMark eq false&"));
    }
    let sent = office.base.requests().len();
    for (filter, words) in [
        ("Сума gt 5".into(), "no field \"Сума\". Did you mean Сумма?"),
        ("Дата gt 5".into(), "Did you mean Date?"),
        ("Контрагент/Descripton eq 'x'".into(), "Did you mean Description?"),
        ("Строки/any(d: d/Summa gt 1)".into(), "no field \"Summa\""),
        ("contains(Number, '1')".into(), "substringof('text', Field)"),
        ("Сумма >= 5".into(), "the operators are"),
        ("Posted eq true AND Сумма gt 5".into(), "lower case"),
        ("Сумма gt 1e3".into(), "plain decimal"),
        ("Date gt 2026-11-01".into(), "datetime'"),
        ("Date gt '2026-11-01'".into(), "a date is written"),
        ("Date gt datetime'2026-11-01T00:00:00Z'".into(), "no zone"),
        ("Контрагент_Key eq null".into(), "an empty value"),
        (format!("Контрагент_Key eq '{guid}'"), "a reference is written"),
        (format!("Контрагент eq guid'{guid}'"), "Контрагент_Key"),
        (format!("Получатель eq guid'{guid}'"), "cast("),
        ("Number eq 'O'Neil".into(), "no field"),
        ("Posted eq true) or (true".into(), "closes nothing"),
        ("(Posted eq true".into(), "not closed"),
        ("true or ".repeat(600), "at most 4000"),
    ] {
        office.call("query", PAYMENTS, json!({"filter": filter})).await.assert_error(422, "refused", words);
    }
    for (action, set, arguments, words) in [
        ("query", PAYMENTS, json!({"select": ["Numbr"]}), "Did you mean Number?"),
        ("query", PAYMENTS, json!({"order": "Строки"}), "not a single value"),
        ("query", PAYMENTS, json!({"period": "2026-11-30"}), "does not use `period`"),
        ("read", PAYMENTS, json!({"key": "1')/Post("}), "key must be"),
        ("read", STOCK, json!({"key": guid}), "The key of"),
        ("balance", PAYMENTS, json!({}), "Use the action query"),
        ("balance", STOCK, json!({"period": "30.11.2026"}), "period takes"),
        ("balance", STOCK, json!({"period": "2026-11-30T00:00:00Z"}), "no zone"),
        ("balance", STOCK, json!({"dimensions": ["Склады"]}), "Did you mean Склад?"),
        ("balance", STOCK, json!({"condition": "Метка eq '/../x'"}), "can hold no /"),
        ("balance", STOCK, json!({"account_condition": "true"}), "takes no `account_condition`"),
        ("turnovers", STOCK, json!({"period": "2026-11-30"}), "It takes: set, start, end"),
    ] {
        office.call(action, set, arguments).await.assert_error(422, "refused", words);
    }
    assert_eq!(office.base.requests().len(), sent);
}

#[tokio::test]
async fn totals_count_a_day_whole_and_are_ordered_and_paged() {
    let office = Office::start().await;
    let condition = format!("Склад_Key eq guid'{}'", key(1));
    let arguments =
        json!({"period": "2026-11-30", "condition": condition, "dimensions": ["Склад_Key"], "offset": 58});
    let balance = office.call("balance", STOCK, arguments).await.result().clone();
    assert_contains(
        office.last_request(),
        &format!(
            "{STOCK}/Balance(Period=datetime'2026-12-01T00:00:00',Condition='{condition}',Dimensions='Склад')?"
        ),
    );
    assert_eq!(
        balance["rows"],
        json!([{"Склад_Key": key(59), "СуммаBalance": 48}, {"Склад_Key": key(60), "СуммаBalance": 24}])
    );
    assert!(balance["parameters"]["Period"] == "2026-12-01T00:00:00" && balance.get("next_offset").is_none());

    let arguments = json!({"start": "2026-11-01", "end": "2026-11-30", "select": ["СуммаTurnover"], "order": "СуммаTurnover desc", "limit": 2});
    let largest = office.call("turnovers", STOCK, arguments).await.result().clone();
    assert_contains(
        office.last_request(),
        "/Turnovers(StartPeriod=datetime'2026-11-01T00:00:00',EndPeriod=datetime'2026-11-30T23:59:59')?",
    );
    assert_eq!(
        [&largest["rows"], &largest["next_offset"]],
        [&json!([{"СуммаTurnover": 60}, {"СуммаTurnover": 59}]), &json!(2)]
    );
}

#[tokio::test]
async fn slices_postings_and_corresponding_turnovers_call_their_own_tables() {
    let office = Office::start().await;
    office.base.state.lock().unwrap().published.extend([LEDGER, PRICES, PRICE_ROWS]);
    let (start, end) = ("2026-11-01", "2026-11-30");
    let month = "StartPeriod=datetime'2026-11-01T00:00:00',EndPeriod=datetime'2026-11-30T23:59:59'";
    let [item, account] = ["Товар", "Account"].map(|name| format!("{name}_Key eq guid'{}'", key(1)));
    let price = json!({"Товар_Key": key(1), "Цена": 37});
    for (action, set, arguments, path, first) in [
        (
            "slice_last",
            PRICES,
            json!({"period": end, "condition": item}),
            format!("{PRICE_ROWS}/SliceLast(Period=datetime'2026-11-30T23:59:59',Condition='{item}')?"),
            price.clone(),
        ),
        (
            "slice_first",
            PRICE_ROWS,
            json!({"period": start}),
            format!("{PRICE_ROWS}/SliceFirst(Period=datetime'2026-11-01T00:00:00')?"),
            price,
        ),
        (
            "balance_and_turnovers",
            STOCK,
            json!({"start": start, "end": end, "dimensions": ["Склад"]}),
            format!("{STOCK}/BalanceAndTurnovers({month},Dimensions='Склад')?"),
            json!({"Склад_Key": key(1), "СуммаClosingBalance": 37}),
        ),
        (
            "dr_cr_turnovers",
            LEDGER,
            json!({"start": start, "end": end, "account_condition": account, "balanced_account_condition": account}),
            format!(
                "{LEDGER}/DrCrTurnovers({month},AccountCondition='{account}',BalancedAccountCondition='{account}')?"
            ),
            json!({"AccountDr_Key": key(1), "AccountCr_Key": key(1), "СуммаTurnover": 37}),
        ),
        (
            "postings",
            LEDGER,
            json!({"start": start, "end": end}),
            format!("{LEDGER}/RecordsWithExtDimensions({month})?"),
            json!({"Содержание": "Оплата счёта", "AccountDr_Key": key(1)}),
        ),
    ] {
        let page = office.call(action, set, arguments).await.result().clone();
        assert_contains(office.last_request(), &path);
        assert_eq!([&page["rows"][0], &page["next_offset"]], [&first, &json!(50)], "{action}");
    }
    let by_text = json!({"select": ["Содержание"], "order": "Содержание", "limit": 3});
    assert_eq!(
        office.call("postings", LEDGER, by_text).await.result()["rows"],
        json!([{"Содержание": "аванс"}, {"Содержание": "Оплата"}, {"Содержание": "Оплата счёта"}])
    );
    office.call("slice_last", PRICES, json!({"dimensions": ["Товар"]})).await.assert_error(
        422,
        "refused",
        "takes no `dimensions`",
    );
}

#[tokio::test]
async fn each_failure_names_its_remedy_and_never_the_password() {
    let office = Office::start().await;
    let (admin, elsewhere) = (Person::admin(&office.gateway).await, Stub::agreeable().await);
    let fail = |fault| office.base.state.lock().unwrap().fault = Some(fault);
    fail("<html>Log in".into_response());
    office.call("query", PARTNERS, json!({})).await.assert_error(502, "failed", "not as 1C's OData");
    let mut last = office.call("read", PARTNERS, json!({"key": key(8)})).await;
    assert_eq!(last.result()["row"]["Description"], "Пароль: [hidden]");

    let as_xml =
        r#"<m:error xmlns:m="urn:m"><m:code>14</m:code><m:message>Ошибка разбора</m:message></m:error>"#;
    let echo = format!("{PASSWORD} {} {}", basic(), utf8_percent_encode(PASSWORD, NON_ALPHANUMERIC));
    for (fault, http, words) in [
        (error(401, "20", "Нет прав"), 502, "can grant the right"),
        (error(403, "8", "Не найдена"), 502, "does not publish this set"),
        (error(500, "-1", &echo), 502, "\"[hidden] [hidden] [hidden]\". The same query will fail again"),
        ((StatusCode::BAD_REQUEST, as_xml).into_response(), 422, "Ошибка разбора"),
        ((StatusCode::SERVICE_UNAVAILABLE, format!("<html>{echo}")).into_response(), 502, "Try again later"),
        ((StatusCode::FOUND, [("location", elsewhere.url.clone())]).into_response(), 502, "not followed"),
        ("<html>Log in".into_response(), 502, URL),
    ] {
        fail(fault);
        last = office.call("query", PARTNERS, json!({})).await;
        last.assert_error(http, if http == 502 { "failed" } else { "refused" }, words);
    }
    office.call("query", STOCK, json!({"filter": "Recorder eq 'x'"})).await.assert_error(
        422,
        "refused",
        "filter by Period",
    );
    let kept = admin.activity_after(&last).await + &office.gateway.log();
    assert!(!kept.contains(PASSWORD) && !kept.contains(&basic()) && elsewhere.connections() == 0);

    office
        .gateway
        .set(URL, &format!("{}/fin/odata/standard.odata/$metadata?x=1", office.base.stub.url))
        .await;
    office.gateway.set("AIHUMMER_ONEC_USER", USER).await;
    assert_contains(admin.check(TOOL).await, r#""Err":"1C rejects the login"#);
    office.gateway.set("AIHUMMER_ONEC_PASSWORD", PASSWORD).await;
    office.gateway.set("AIHUMMER_AIRGAPPED", "1").await;
    assert_contains(admin.check(TOOL).await, "accepts the login, and publishes 3 sets");
    office.base.state.lock().unwrap().published.clear();
    assert_contains(admin.check(TOOL).await, r#""Err":"1C answers, but publishes no object"#);
}
