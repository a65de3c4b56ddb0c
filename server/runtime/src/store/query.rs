//! Queries on sqlx's `Any` driver, with values in the forms that both databases take.

use std::time::Duration;

use aihummer_model::CallStatus;
use futures::TryStreamExt;
use sqlx::{
    Any, AnyConnection, Executor, FromRow, SqlSafeStr,
    any::{AnyArguments, AnyRow},
    query::Query,
};

use super::{
    StoreError,
    patience::{ANSWER_LIMIT, LENGTHY_ANSWER_LIMIT, answered, is_postgres, limit_on},
};

pub fn sql(text: impl SqlSafeStr) -> Sql {
    Sql(sqlx::query(text), ANSWER_LIMIT)
}

/// `$first, …` for `count` values.
pub fn placeholders(first: usize, count: usize) -> String {
    (first..first + count).map(|number| format!("${number}")).collect::<Vec<_>>().join(", ")
}

/// A statement over many rows, which cost one trip to the database for every few.
pub(crate) struct Bulk {
    /// One for each of the lengths.
    numbered: Vec<String>,
    /// SQLite looks up each `$n` by a walk over all of them, and a `?` not at all.
    unnumbered: Vec<String>,
}

impl Bulk {
    /// Each length is a statement of its own, and a connection keeps only a hundred.
    const LENGTHS: [usize; 17] = [64, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1];

    /// `{rows}` in the text stands for the list after VALUES. Both databases name its columns `column1`, …
    pub(crate) fn new(columns: usize, text: &str) -> Self {
        let with = |row: &dyn Fn(usize) -> String| {
            let list =
                |rows| (0..rows).map(|index| format!("({})", row(index))).collect::<Vec<_>>().join(", ");
            Self::LENGTHS.map(|rows| text.replace("{rows}", &list(rows))).into()
        };
        Self {
            numbered: with(&|index| placeholders(1 + index * columns, columns)),
            unnumbered: with(&|_| vec!["?"; columns].join(",")),
        }
    }

    pub(crate) fn over<T>(
        &'static self,
        db: &AnyConnection,
        mut rows: &[T],
        bind: impl Fn(Sql, &T) -> Sql,
    ) -> Vec<Sql> {
        let texts = if is_postgres(db) { &self.numbered } else { &self.unnumbered };
        let mut statements = Vec::new();
        for (length, text) in Self::LENGTHS.into_iter().zip(texts) {
            while let Some(part) = rows.split_off(..length) {
                statements.push(part.iter().fold(sql(text.as_str()), &bind));
            }
        }
        statements
    }
}

/// A statement, and how long PostgreSQL may be silent on it.
#[must_use]
pub struct Sql(Query<'static, Any, AnyArguments>, Duration);

impl Sql {
    pub fn bind<T: Parameter>(self, value: T) -> Self {
        T::bind(Some(value), self)
    }

    pub fn bind_all<T: Parameter>(self, values: impl IntoIterator<Item = T>) -> Self {
        values.into_iter().fold(self, Self::bind)
    }

    /// For a statement that carries a whole file, or clears out a backlog.
    pub(crate) fn lengthy(self) -> Self {
        Self(self.0, LENGTHY_ANSWER_LIMIT)
    }

    /// Gives the number of rows changed.
    pub async fn execute(self, db: &mut AnyConnection) -> Result<u64, StoreError> {
        let limit = limit_on(db, self.1);
        Ok(answered(limit, db.execute(self.0)).await?.rows_affected())
    }

    pub async fn all<T: Row>(self, db: &mut AnyConnection) -> Result<Vec<T>, StoreError> {
        let limit = limit_on(db, self.1);
        let mut arriving = self.0.fetch(db);
        let mut rows = Vec::<AnyRow>::new();
        while let Some(row) = answered(limit, arriving.try_next()).await? {
            rows.push(row);
        }
        Ok(rows.iter().map(T::from_row).collect::<Result<_, _>>()?)
    }

    pub async fn optional<T: Row>(self, db: &mut AnyConnection) -> Result<Option<T>, StoreError> {
        Ok(self.all(db).await?.pop())
    }

    /// For a query that gives one row of one number.
    pub async fn number(self, db: &mut AnyConnection) -> Result<i64, StoreError> {
        let (number,) = self.optional(db).await?.ok_or(sqlx::Error::RowNotFound)?;
        Ok(number)
    }
}

pub trait Row: for<'r> FromRow<'r, AnyRow> {}
impl<T: for<'r> FromRow<'r, AnyRow>> Row for T {}

pub trait Parameter: Sized {
    /// PostgreSQL wants to know the type of a NULL too.
    fn bind(value: Option<Self>, query: Sql) -> Sql;
}

impl Parameter for String {
    fn bind(value: Option<Self>, query: Sql) -> Sql {
        let bound = match value {
            // PostgreSQL's TEXT rejects NUL. What must come back exactly is stored as JSON or bytes.
            Some(text) if text.contains('\0') => query.0.bind(text.replace('\0', "␀")),
            // Inside an `Option`, sqlx would copy it.
            Some(text) => query.0.bind(text),
            None => query.0.bind(None::<String>),
        };
        Sql(bound, query.1)
    }
}

impl Parameter for i64 {
    fn bind(value: Option<Self>, query: Sql) -> Sql {
        Sql(query.0.bind(value), query.1)
    }
}

impl Parameter for Vec<u8> {
    fn bind(value: Option<Self>, query: Sql) -> Sql {
        Sql(query.0.bind(value), query.1)
    }
}

impl<T: Parameter> Parameter for Option<T> {
    fn bind(value: Option<Self>, query: Sql) -> Sql {
        T::bind(value.flatten(), query)
    }
}

macro_rules! bind_as {
    ($($given:ty => $convert:expr),*) => {$(
        impl Parameter for $given {
            fn bind(value: Option<Self>, query: Sql) -> Sql {
                query.bind(value.map($convert))
            }
        }
    )*};
}

bind_as!(&str => str::to_owned, &String => String::clone, bool => i64::from, CallStatus => <&str>::from);
