use serde_json::json;

use super::*;
use crate::harness::assert_contains;

async fn deals(office: &Office, action: &str, mut arguments: Value) -> Reply {
    arguments["action"] = action.into();
    arguments["entity"] = "deal".into();
    office.agent.call(CRM, arguments).await
}

#[tokio::test]
async fn every_record_is_listed_once_whatever_the_offset_the_limit_or_the_room() {
    let office = Office::gated().await;
    for (limit, max_chars) in [(37, "20000"), (1000, "20000"), (50, "2000")] {
        office.gateway.set("AIHUMMER_MAX_RESULT_CHARS", max_chars).await;
        let (mut offset, mut ids) = (json!(0), Vec::new());
        while !offset.is_null() {
            let reply =
                deals(&office, "list", json!({"order": "stageId", "offset": offset, "limit": limit})).await;
            let page = reply.result();
            assert!(
                page["total"] == 130
                    && page["items"].to_string().chars().count() < max_chars.parse::<usize>().unwrap() + 200
            );
            ids.extend(column(page, "id").as_array().unwrap().iter().map(|id| id.as_u64().unwrap()));
            offset = page["next_offset"].clone();
        }
        ids.sort();
        assert_eq!(ids, (1..=130).collect::<Vec<_>>(), "limit {limit}");
    }
    assert_eq!(office.portal.calls("crm.item.fields").len(), 1);
}

#[tokio::test]
async fn records_are_filtered_searched_read_and_described() {
    let office = Office::gated().await;
    for (filter, expected) in [
        (json!({">=opportunity": 1300, "STAGE_ID": "WON"}), json!([130])),
        (json!({"UF_CRM_4_URGENT": true}), json!([3, 2, 1])),
        (json!({"UF_CRM_4_URGENT": "Y", "!id": 2}), json!([3, 1])),
        (json!({"0": {"logic": "or", "@id": [5, 6], "%title": "крыш"}}), json!([81, 6, 5])),
    ] {
        assert_eq!(
            column(deals(&office, "list", json!({"filter": filter})).await.result(), "id"),
            expected,
            "{filter}"
        );
    }
    let found = deals(&office, "search", json!({"query": "крыши ремонт", "select": ["opportunity"]})).await;
    assert_eq!(found.result(), &json!({"items": [{"id": 81, "opportunity": 850.5}], "total": 1}));
    let narrowed = deals(
        &office,
        "search",
        json!({"query": "Deal 12", "filter": {"logic": "OR", "stageId": "WON", "id": 1}}),
    )
    .await;
    assert_eq!(column(narrowed.result(), "id"), json!([120]));

    let contacts = async |query| {
        office.agent.call(CRM, json!({"action": "search", "entity": "contact", "query": query})).await
    };
    for query in ["Петрова Анна", "+7 (900) 111-22-33"] {
        let phone = json!({"id": 100, "typeId": "PHONE", "valueType": "WORK", "value": "+79001112233"});
        assert_eq!(
            contacts(query).await.result()["items"],
            json!([{"id": 1, "name": "Анна", "lastName": "Петрова", "fm": [phone]}])
        );
    }
    assert_eq!(contacts("nobody@shop.test").await.result(), &json!({"items": [], "total": 0}));

    let deal = deals(&office, "read", json!({"id": 81})).await.result()["item"].clone();
    assert!(
        deal["title"] == "Ремонт крыши"
            && ["comments", "companyId", "contactIds"].iter().all(|unset| deal.get(unset).is_none())
    );
    assert_contains(&deal["UF_CRM_4_SCAN"], "/rest/7/[hidden]/");
    deals(&office, "read", json!({"id": 999})).await.assert_error(502, "failed", "no such record");
    assert_eq!(
        deals(&office, "fields", json!({"query": "цвет"})).await.result()["fields"],
        json!([{"name": "UF_CRM_4_COLOR", "title": "Цвет", "type": "enumeration", "choices": {"44": "Красный", "45": "Синий"}}])
    );
    assert_eq!(
        deals(&office, "stages", json!({})).await.result()["stages"][1],
        json!({"stageId": "WON", "name": "Успех"})
    );
    assert_eq!(
        deals(&office, "stages", json!({"category_id": 3})).await.result()["stages"][0]["stageId"],
        "C3:NEW"
    );
}

#[tokio::test]
async fn what_the_portal_would_ignore_is_refused_before_anyone_is_asked() {
    let office = Office::gated().await;
    let write = |fields: Value| ("update", json!({"id": 81, "fields": fields}));
    let list = |filter: Value| ("list", json!({"filter": filter}));
    for ((action, arguments), words) in [
        (write(json!({"oportunity": 5})), "no field \"oportunity\". Did you mean opportunity?"),
        (write(json!({"Сумма": 5})), "Did you mean opportunity?"),
        (write(json!({"PHONE": "1"})), "Did you mean fm?"),
        (write(json!({"createdTime": "2027-01-01"})), "createdTime cannot be changed"),
        (write(json!({"assignedById": "Anna"})), "numeric id"),
        (write(json!({"closedate": "15.01.2027"})), "ISO 8601"),
        (write(json!({"UF_CRM_4_COLOR": "Зелёный"})), "one of 44 (Красный), 45 (Синий)"),
        (write(json!({"title": ["a", "b"]})), "one value"),
        (write(json!({"stageId": "NEW", "STAGE_ID": "WON"})), "given twice"),
        (write(json!({"fm": [{"TYPE_ID": "PHONE", "VALUE": "1"}]})), "fm takes entries"),
        (list(json!({">DATE_CREATE": "2027-01-01"})), "Did you mean createdTime?"),
        (list(json!({"0": {"titel": "x"}})), "Did you mean title?"),
        (list(json!({"~title": "x"})), "unknown operator"),
        (list(json!({"opportunity": {">": 5}})), "goes before the name"),
        (list(json!({"@id": []})), "empty list"),
        (list(json!({"fm": "1"})), "cannot filter by"),
        (("list", json!({"select": ["stage"]})), "Did you mean stageId?"),
        (("list", json!({"order": "title downwards"})), "asc or desc"),
        (("list", json!({"limit": 0})), "limit must be"),
        (("list", json!({"query": "roof"})), "does not use `query`"),
        (("create", json!({"id": 81, "fields": {"title": "x"}})), "does not use `id`"),
        (("update", json!({"fields": {"title": "x"}})), "needs `id`"),
    ] {
        deals(&office, action, arguments).await.assert_error(422, "refused", words);
    }
    assert!(office.gateway.pending().await.is_empty());
    assert!(["list", "add", "update"].iter().all(|verb| office.portal.calls(verb).is_empty()));

    // A field that the portal gains is known at once.
    office.portal.data.lock().unwrap().crm_fields["UF_CRM_4_SIZE2"] =
        json!({"type": "string", "title": "Размер", "isRequired": true});
    deals(&office, "list", json!({"select": ["ufCrm_4_SIZE2"]})).await.result();
    deals(&office, "create", json!({"fields": {"title": "x"}})).await.assert_error(
        422,
        "refused",
        "needs UF_CRM_4_SIZE2 (Размер)",
    );
}

#[tokio::test]
async fn a_write_waits_for_an_approver_who_sees_what_changes() {
    let office = Office::gated().await;
    let fields = json!({"title": "Окна", "UF_CRM_4_URGENT": true, "UF_CRM_4_COLOR": "синий"});
    let (id, seen) = office.ask(CRM, json!({"action": "create", "entity": "deal", "fields": fields})).await;
    assert_eq!(
        seen["summary"]["sentence"],
        r#"Create a new deal in Bitrix24: title = "Окна", UF_CRM_4_URGENT = "Y", UF_CRM_4_COLOR = "45""#
    );
    assert_contains(&seen["context"], "Синий (45)");
    assert!(office.portal.calls("add").is_empty() && !seen.to_string().contains(CODE));
    assert_eq!(
        office.approve(&id).await.result()["item"],
        json!({"id": 131, "title": "Окна", "UF_CRM_4_URGENT": "Y", "UF_CRM_4_COLOR": "45"})
    );

    let change = json!({"action": "update", "entity": "deal", "id": 81, "fields": {"opportunity": 900}});
    let (id, seen) = office.ask(CRM, change.clone()).await;
    assert_eq!(
        seen["summary"]["sentence"],
        r#"Change the deal 81 "Ремонт крыши" in Bitrix24: opportunity = 900"#
    );
    assert_contains(&seen["context"], "850.5 → 900");
    office.portal.data.lock().unwrap().deals[80]["opportunity"] = 2000.into();
    office.approve(&id).await.assert_error(200, "refused", "has changed since");
    assert!(office.portal.calls("update").is_empty());
    let (id, _) = office.ask(CRM, change).await;
    assert_eq!(office.approve(&id).await.result()["item"]["opportunity"], 900);

    let entries = json!([{"id": 100, "typeId": "PHONE", "value": "+79990000000"}, {"typeId": "EMAIL", "value": "anna@shop.test"}]);
    let (id, _) = office
        .ask(CRM, json!({"action": "update", "entity": "contact", "id": 1, "fields": {"fm": entries}}))
        .await;
    let kept = json!({"items": office.approve(&id).await.result()["item"]["fm"]});
    assert_eq!(column(&kept, "value"), json!(["+79990000000", "anna@shop.test"]));

    let (id, _) =
        office.ask(CRM, json!({"action": "create", "entity": "deal", "fields": {"comments": "x"}})).await;
    office.portal.data.lock().unwrap().crm_fields.as_object_mut().unwrap().remove("comments");
    office.approve(&id).await.assert_error(200, "refused", "no field \"comments\"");
    assert_eq!(office.portal.calls("add").len(), 1);
}
