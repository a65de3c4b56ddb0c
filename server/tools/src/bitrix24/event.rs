//! A calendar event, under the names that it is written with and with ISO dates.

use std::sync::LazyLock;

use jiff::{
    SignedDuration, Timestamp,
    civil::{Date, DateTime, Time},
    tz::TimeZone,
};
use serde_json::{Value, json};

use super::{
    fields::{Field, Fields, without_unset},
    portal::plain,
};
use crate::web::business::is_unset;

/// No method describes them.
pub(super) static FIELDS: LazyLock<Fields> = LazyLock::new(|| {
    let required = |name, kind, title| Field { required: true, ..Field::new(name, kind, title) };
    let list = |name, kind, title| Field { multiple: true, ..Field::new(name, kind, title) };
    let all = vec![
        required("name", "string", "Name"),
        required("from", "datetime", "Start"),
        required("to", "datetime", "End"),
        Field::new("timezone_from", "string", "Time zone of the start"),
        Field::new("timezone_to", "string", "Time zone of the end"),
        Field::new("skip_time", "boolean", "All day"),
        Field::new("description", "text", "Description"),
        Field::new("location", "string", "Location"),
        Field::new("section", "integer", "Calendar section"),
        Field::new("is_meeting", "boolean", "Is a meeting"),
        list("attendees", "user", "Attendees"),
        Field::new("rrule", "object", "Repeats"),
        list("crm_fields", "string", "Links to the CRM"),
    ];
    Fields { noun: "event", all }
});

pub(super) fn read(event: &Value) -> Value {
    // Whether the stamps are right for each occurrence of a series is not known.
    let moment = |side: &str| {
        let stamp =
            plain(&event[format!("DATE_{side}_TS_UTC")]).parse().ok().filter(|_| is_unset(&event["RRULE"]));
        let written = plain(&event[format!("DATE_{side}")]);
        match read_date(&written, stamp) {
            Some(moment) if event["DT_SKIP_TIME"] == "Y" => moment.date().to_string(),
            Some(moment) => moment.to_string(),
            None => written,
        }
    };
    let attendees = event["ATTENDEE_LIST"].as_array().into_iter().flatten().map(|attendee| &attendee["id"]);
    without_unset(json!({
        "id": event["ID"],
        "name": event["NAME"],
        "from": moment("FROM"),
        "to": moment("TO"),
        "timezone_from": event["TZ_FROM"],
        "timezone_to": event["TZ_TO"],
        "skip_time": (event["DT_SKIP_TIME"] == "Y").then_some("Y"),
        "description": event["DESCRIPTION"],
        "location": event["LOCATION"],
        "section": event["SECTION_ID"],
        "attendees": attendees.collect::<Vec<_>>(),
        "rrule": event["RRULE"],
        "crm_fields": event["UF_CRM_CAL_EVENT"],
        "calendar": event["CAL_TYPE"],
        "owner_id": event["OWNER_ID"],
    }))
}

/// The portal writes dates in its locale. One that could be read in two ways is not guessed at.
fn read_date(written: &str, stamp: Option<i64>) -> Option<DateTime> {
    let (date, time) = written.trim().split_once(' ').unwrap_or((written.trim(), "00:00:00"));
    let twelve_hour = Time::strptime("%I:%M:%S %p", time).ok();
    let time = twelve_hour.or_else(|| Time::strptime("%H:%M:%S", time).ok())?;
    let readings =
        ["%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%Y-%m-%d"].map(|format| Date::strptime(format, date).ok());
    let mut readings: Vec<_> = readings.into_iter().flatten().map(|date| date.to_datetime(time)).collect();
    readings.dedup();
    match (&readings[..], stamp.and_then(|stamp| Timestamp::from_second(stamp).ok())) {
        ([only], _) => Some(*only),
        (_, Some(stamp)) => {
            let utc = TimeZone::UTC.to_datetime(stamp);
            readings
                .iter()
                .copied()
                .find(|reading| reading.duration_since(utc).abs() < SignedDuration::from_hours(48))
        }
        ([month_first, ..], None) if twelve_hour.is_some() => Some(*month_first),
        _ => None,
    }
}
