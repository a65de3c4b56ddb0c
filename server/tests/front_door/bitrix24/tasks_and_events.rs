use serde_json::json;

use super::*;
use crate::harness::assert_contains;

#[tokio::test]
async fn a_task_has_the_same_names_in_filters_writes_and_results() {
    let office = Office::gated().await;
    let call = async |arguments| office.agent.call(TASK, arguments).await;
    for (filter, total) in [
        (json!({"status": 2}), 55),
        (json!({"!=status": "Ждёт"}), 5),
        (json!({"subStatus": -1}), 4),
        (json!({"responsibleId": 8}), 0),
        (json!({"%title": "client 17"}), 1),
    ] {
        assert_eq!(
            call(json!({"action": "list", "filter": filter})).await.result()["total"],
            total,
            "{filter}"
        );
    }
    assert_eq!(
        call(json!({"action": "search", "query": "call 42"})).await.result()["items"],
        json!([{"id": "42", "title": "Call client 42 back", "responsibleId": "7", "ufCrmTask": ["D_81"], "status": "2"}])
    );
    assert_eq!(
        column(call(json!({"action": "list", "offset": 48, "limit": 3})).await.result(), "id"),
        json!(["12", "11", "10"])
    );
    assert_eq!(call(json!({"action": "read", "id": 3})).await.result()["item"]["ufCrmTask"], json!(["D_81"]));
    call(json!({"action": "read", "id": 999})).await.assert_error(502, "failed", "no task 999");
    assert_eq!(
        call(json!({"action": "fields", "query": "исполнитель"})).await.result()["fields"][0]["name"],
        "responsibleId"
    );
    for (arguments, words) in [
        (json!({"action": "list", "filter": {"responsible": 7}}), "Did you mean responsibleId?"),
        (json!({"action": "list", "filter": {"description": "x"}}), "cannot filter by"),
        (json!({"action": "list", "filter": {"logic": "OR", "id": 1}}), "is flat"),
        (json!({"action": "list", "order": "description"}), "cannot order by"),
        (json!({"action": "create", "fields": {"title": "x"}}), "needs responsibleId (Исполнитель) in"),
        (json!({"action": "update", "id": 3, "fields": {"dedline": "2027-01-15"}}), "Did you mean deadline?"),
    ] {
        call(arguments).await.assert_error(422, "refused", words);
    }

    let fields = json!({"title": "Send the offer", "responsibleId": 7, "ufCrmTask": "D_81"});
    let (id, _) = office.ask(TASK, json!({"action": "create", "fields": fields})).await;
    assert_eq!(office.approve(&id).await.result()["item"]["id"], "61");
    assert_eq!(
        office.portal.calls("add")[0]["fields"],
        json!({"TITLE": "Send the offer", "RESPONSIBLE_ID": 7, "UF_CRM_TASK": ["D_81"]})
    );
    let (id, _) = office
        .ask(TASK, json!({"action": "update", "id": 61, "fields": {"deadline": "2027-01-15T18:00:00+03:00"}}))
        .await;
    assert_eq!(office.approve(&id).await.result()["item"]["deadline"], "2027-01-15T18:00:00+03:00");
    let (id, seen) = office.ask(TASK, json!({"action": "complete", "id": 61})).await;
    assert_eq!(seen["summary"]["sentence"], r#"Complete the task 61 "Send the offer" in Bitrix24"#);
    assert_eq!(office.approve(&id).await.result()["item"]["status"], "5");
}

#[tokio::test]
async fn events_come_with_iso_dates_and_keep_their_zone_when_they_move() {
    let office = Office::gated().await;
    let call = async |arguments| office.agent.call(CALENDAR, arguments).await;
    let listed = call(json!({"action": "list"})).await.result().clone();
    assert_eq!(
        column(&listed, "from"),
        json!(["2027-01-14T09:00:00", "2027-01-15T14:30:00", "2027-02-05", "2027-03-02T00:15:00"])
    );
    assert_contains(&listed["note"], "one month back and three ahead");
    let found =
        call(json!({"action": "search", "query": "планерка", "from": "2027-01-01", "to": "2027-01-31"}))
            .await;
    assert_eq!(column(found.result(), "id"), json!(["2"]));
    call(json!({"action": "list", "calendar": "company_calendar"})).await.result();
    assert_eq!(
        office.portal.calls("event.get")[1..],
        [
            json!({"type": "user", "ownerId": 7, "from": "2027-01-01", "to": "2027-01-31"}),
            json!({"type": "company_calendar", "ownerId": 0})
        ]
    );
    assert_eq!(call(json!({"action": "read", "id": 1})).await.result()["item"]["timezone_from"], "Asia/Omsk");
    call(json!({"action": "read", "id": 9})).await.assert_error(502, "failed", "no event 9");
    assert_eq!(call(json!({"action": "fields"})).await.result()["fields"][0]["name"], "name");
    for (arguments, words) in [
        (json!({"action": "list", "from": "15.01.2027"}), "ISO 8601"),
        (json!({"action": "list", "calendar": "group"}), "owner_id"),
        (json!({"action": "create", "fields": {"title": "x"}}), "Did you mean name?"),
        (json!({"action": "create", "fields": {"name": "x"}}), "needs from (Start), to (End)"),
        (json!({"action": "update", "id": 1, "fields": {"from": "2027-01-16"}}), "both from and to"),
        (json!({"action": "update", "id": 1, "fields": {"rrule": "FREQ=WEEKLY"}}), "rrule is an object"),
    ] {
        call(arguments).await.assert_error(422, "refused", words);
    }

    let (from, to) = ("2027-01-20T10:00:00", "2027-01-20T11:00:00");
    let fields = json!({"name": "Demo", "from": from, "to": to, "attendees": [8]});
    let (id, seen) = office
        .ask(CALENDAR, json!({"action": "create", "calendar": "group", "owner_id": 4, "fields": fields}))
        .await;
    assert_contains(&seen["context"], "of group 4");
    assert_eq!(office.approve(&id).await.result(), &json!({"id": 5}));
    assert_eq!(
        office.portal.calls("event.add"),
        [
            json!({"type": "group", "ownerId": 4, "name": "Demo", "from": from, "to": to, "attendees": [8], "is_meeting": "Y"})
        ]
    );
    let (id, seen) =
        office.ask(CALENDAR, json!({"action": "update", "id": 3, "fields": {"from": from, "to": to}})).await;
    assert_contains(&seen["context"], "the whole series changes");
    assert_eq!(office.approve(&id).await.result()["series"]["recEventId"], 9);
    assert_eq!(
        office.portal.calls("event.update"),
        [
            json!({"type": "user", "ownerId": 7, "id": 3, "from": from, "to": to, "timezone_from": "Asia/Omsk", "timezone_to": "Asia/Omsk"})
        ]
    );
}
