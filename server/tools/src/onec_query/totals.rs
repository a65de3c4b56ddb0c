//! A register's virtual tables: balances, turnovers and slices.

use std::cmp::Ordering;

use aihummer_runtime::{ToolError, did_you_mean};
use jiff::civil::{Date, DateTime, Time, time};
use serde_json::{Map, Value, json};

use super::{
    Action, filter,
    query::{Query, allowed_only, tidied},
    schema::{Function, Shape},
};
use crate::web::business::read_order;

/// 1C promises neither `$skip` nor `$orderby` here, so both are done on at most this many rows.
const MAX_ROWS: usize = 10_000;
const LAST_SECOND: Time = time(23, 59, 59, 0);

/// Each action, and the function that it calls.
pub(super) const TABLES: [(Action, &str); 7] = [
    (Action::Balance, "Balance"),
    (Action::Turnovers, "Turnovers"),
    (Action::BalanceAndTurnovers, "BalanceAndTurnovers"),
    (Action::DrCrTurnovers, "DrCrTurnovers"),
    (Action::Postings, "RecordsWithExtDimensions"),
    (Action::SliceLast, "SliceLast"),
    (Action::SliceFirst, "SliceFirst"),
];

impl Query<'_> {
    /// The actions that the set offers, each with the set to call, the function and the shape of its rows.
    pub fn tables(&self) -> impl Iterator<Item = (Action, String, &Function, &Shape)> {
        self.schema.functions_of(self.set).filter_map(|(set, function)| {
            let (action, _) = TABLES.iter().find(|(_, name)| *name == function.name)?;
            Some((*action, set, function, self.schema.shape(&function.row)?))
        })
    }

    pub async fn totals(&self) -> Result<Value, ToolError> {
        let (arguments, window) = (self.arguments, self.window);
        let Some((_, set, function, row)) = self.tables().find(|(action, ..)| *action == arguments.action)
        else {
            let offered: Vec<_> = self.tables().map(|(action, ..)| action).collect();
            let (set, action) = (self.set, json!(arguments.action));
            return Err(ToolError::invalid(match offered.is_empty() {
                true => format!("{set} has no {action} or other totals. Use the action query."),
                false => format!("{set} has no {action}. It has: {}.", json!(offered)),
            }));
        };
        let parameters = self.parameters(function, row)?;
        let path: Vec<_> =
            parameters.iter().map(|(name, prefix, value)| format!("{name}={prefix}'{value}'")).collect();

        let given = arguments.filter.as_deref().unwrap_or_default().trim();
        filter::check(given, self.schema, &[row])?;
        let order = read_order(arguments.order.as_deref())?;
        for (path, _) in &order {
            self.require_value(row, path)?;
            let select = arguments.select.as_deref().unwrap_or_default();
            if (path.contains('/') || !select.is_empty()) && !select.iter().any(|selected| selected == path) {
                return Err(ToolError::invalid(format!("To order by {path} here, add it to select.")));
            }
        }
        let too_many = || {
            ToolError::invalid(format!(
                "Totals can be ordered and paged only within {MAX_ROWS} rows. Narrow them with condition or dimensions."
            ))
        };
        if window.offset >= MAX_ROWS {
            return Err(too_many());
        }
        let wanted = if order.is_empty() { window.offset + window.limit } else { MAX_ROWS };
        let mut options = self.selection(row, "")?;
        options.extend([("$filter", given.into()), ("$top", (wanted + 1).to_string()), allowed_only()]);
        let mut rows =
            self.base.rows(&format!("{set}/{}({})", function.name, path.join(",")), &options).await?;
        if !order.is_empty() && rows.len() > MAX_ROWS {
            return Err(too_many());
        }
        for (path, descends) in order.iter().rev() {
            let pointer = format!("/{path}");
            rows.sort_by(|a, b| {
                let ascending = compare(a.pointer(&pointer), b.pointer(&pointer));
                if *descends { ascending.reverse() } else { ascending }
            });
        }
        let rows = rows.into_iter().skip(window.offset).take(window.limit + 1).map(tidied).collect();
        let mut page = window.page("rows", rows, false, self.max_chars);
        page["parameters"] = parameters
            .into_iter()
            .map(|(name, _, value)| (name.to_owned(), Value::from(value)))
            .collect::<Map<_, _>>()
            .into();
        Ok(page)
    }

    /// Each one's name, the word before its quotes, and its value.
    fn parameters(
        &self,
        function: &Function,
        row: &Shape,
    ) -> Result<Vec<(&'static str, &'static str, String)>, ToolError> {
        let arguments = self.arguments;
        let mut shapes: Vec<_> = self.schema.sets_of_register(self.set).map(|(_, shape)| shape).collect();
        shapes.reverse();
        // Accounts and their analytics have other names in the totals than in the postings.
        shapes.push(row);
        shapes.extend(self.tables().map(|(.., other)| other));
        let dimensions = arguments.dimensions.iter().flatten().map(|name| dimension(name, &shapes));
        let dimensions = dimensions.collect::<Result<Vec<_>, _>>()?.join(",");

        let mut parameters = Vec::new();
        for (argument, name, given) in [
            ("period", "Period", arguments.period.as_deref()),
            ("start", "StartPeriod", arguments.start.as_deref()),
            ("end", "EndPeriod", arguments.end.as_deref()),
            ("condition", "Condition", arguments.condition.as_deref()),
            ("account_condition", "AccountCondition", arguments.account_condition.as_deref()),
            (
                "balanced_account_condition",
                "BalancedAccountCondition",
                arguments.balanced_account_condition.as_deref(),
            ),
            ("dimensions", "Dimensions", Some(dimensions.as_str())),
        ] {
            let Some(given) = given.map(str::trim).filter(|given| !given.is_empty()) else { continue };
            if !function.parameters.iter().any(|taken| taken == name) {
                return Err(ToolError::invalid(format!(
                    "{} of {} takes no `{argument}`.",
                    function.name, self.set
                )));
            }
            if name.ends_with("Period") {
                parameters.push((name, "datetime", moment(argument, given, arguments.action)?.to_string()));
                continue;
            }
            if name.ends_with("Condition") {
                filter::check_condition(given, self.schema, &shapes)?;
            }
            parameters.push((name, "", given.into()));
        }
        Ok(parameters)
    }
}

fn dimension<'a>(typed: &'a str, shapes: &[&Shape]) -> Result<&'a str, ToolError> {
    let name = typed.strip_suffix("_Key").unwrap_or(typed);
    let known = || {
        shapes.iter().flat_map(|shape| shape.names()).map(|field| field.strip_suffix("_Key").unwrap_or(field))
    };
    match known().any(|field| field == name) {
        true => Ok(name),
        false => Err(ToolError::invalid(format!(
            "The register has no dimension {typed:?}.{}",
            did_you_mean(name, known())
        ))),
    }
}

/// A day without a time counts whole. A balance leaves out what happens at its very moment, so a day's close
/// is the next midnight.
fn moment(argument: &str, typed: &str, action: Action) -> Result<DateTime, ToolError> {
    let exact = DateTime::strptime("%Y-%m-%dT%H:%M:%S", typed.replace(' ', "T")).ok();
    let whole_day = || {
        let day = Date::strptime("%Y-%m-%d", typed).ok()?;
        match (argument, action) {
            ("period", Action::Balance) => day.tomorrow().ok().map(DateTime::from),
            ("start", _) | (_, Action::SliceFirst) => Some(day.into()),
            _ => Some(day.to_datetime(LAST_SECOND)),
        }
    };
    exact.or_else(whole_day).filter(|moment| moment.year() >= 1000).ok_or_else(|| {
        ToolError::invalid(format!(
            "{argument} takes 2026-11-30 or 2026-11-30T18:00:00, in the base's own time and with no zone."
        ))
    })
}

/// Numbers by size, also those that came as text; then text, in any letter case.
fn compare(a: Option<&Value>, b: Option<&Value>) -> Ordering {
    let number = |value: Option<&Value>| {
        value.and_then(|value| value.as_f64().or_else(|| value.as_str()?.parse().ok()))
    };
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_lowercase);
    match (number(a), number(b)) {
        (Some(a), Some(b)) => a.total_cmp(&b),
        (None, None) => a.map(text).cmp(&b.map(text)),
        (a, b) => a.is_none().cmp(&b.is_none()),
    }
}
