//! SQLite's functions whose time grows with the product of two arguments' lengths. Nothing stops one in mid-call,
//! so each gets a stand-in that weighs the arguments, and then has a scratch connection run the original.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use parking_lot::Mutex;
use rusqlite::{
    Connection, Error, ToSql, ffi,
    functions::{Context, FunctionFlags, SubType},
    limits::Limit,
    params_from_iter,
    types::{ToSqlOutput, Value, ValueRef},
};

use super::session::MAX_ROW_BYTES;

/// What makes other JSON functions take a text for JSON, and not for a string.
const JSON: SubType = Some(b'J' as _);

/// Each with its number of arguments, and the most work that takes it a few seconds.
const SLOW: [(&str, usize, usize, SubType); 8] = [
    ("instr", 2, 64 << 30, None),
    ("replace", 3, 64 << 30, None),
    ("trim", 2, 1 << 29, None),
    ("ltrim", 2, 1 << 29, None),
    ("rtrim", 2, 1 << 29, None),
    ("unhex", 2, 1 << 29, None),
    ("json_patch", 2, 16 << 30, JSON),
    ("jsonb_patch", 2, 16 << 30, None),
];

pub(super) fn bound_slow_functions(
    connection: &mut Connection,
    is_aborted: &Arc<AtomicBool>,
) -> Result<(), Error> {
    let scratch = Connection::open_in_memory()?;
    scratch.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_ROW_BYTES as i32)?;
    let scratch = Arc::new(Mutex::new(scratch));
    let pure =
        FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC | FunctionFlags::SQLITE_INNOCUOUS;
    for (name, arity, most_work, subtype) in SLOW {
        let (scratch, is_aborted) = (scratch.clone(), is_aborted.clone());
        let original = format!("SELECT {name}({})", vec!["?"; arity].join(", "));
        let stand_in = move |call: &mut Context| {
            if is_aborted.load(Ordering::Relaxed) {
                return Err(Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_INTERRUPT), None));
            }
            let [first, second] = [0, 1].map(|at| size(&call.get_raw(at)));
            if (first + second) * second > most_work {
                let why = format!(
                    "{name} would take too long on values of {first} and {second} bytes. Shorten them."
                );
                return Err(Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_ERROR), Some(why)));
            }
            let arguments = (0..arity).map(|at| ToSqlOutput::Borrowed(call.get_raw(at)));
            let scratch = scratch.lock();
            let mut statement = scratch.prepare_cached(&original)?;
            let answer = statement.query_row(params_from_iter(arguments), |row| match row.get_ref(0)? {
                ValueRef::Text(bytes) => Ok(Answer::Text(bytes.into())),
                _ => row.get(0).map(Answer::Other),
            });
            Ok((answer?, subtype))
        };
        let flags = subtype.map_or(pure, |_| pure | FunctionFlags::SQLITE_RESULT_SUBTYPE);
        connection.create_scalar_function(name, arity as i32, flags, stand_in)?;
    }
    Ok(())
}

pub(super) fn size(value: &ValueRef) -> usize {
    match value {
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes.len(),
        _ => 0,
    }
}

enum Answer {
    /// It need not be UTF-8.
    Text(Vec<u8>),
    Other(Value),
}

impl ToSql for Answer {
    fn to_sql(&self) -> Result<ToSqlOutput<'_>, Error> {
        match self {
            Self::Text(bytes) => Ok(ToSqlOutput::Borrowed(ValueRef::Text(bytes))),
            Self::Other(value) => value.to_sql(),
        }
    }
}
