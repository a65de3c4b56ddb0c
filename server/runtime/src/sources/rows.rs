//! A source's operations as they are stored, and bringing them in line with what it offers now.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::{AnyConnection, AssertSqlSafe};

use super::{Definition, MAX_OPERATIONS, names};
use crate::{
    records::Secrets,
    store::{Bulk, StoreError, sql},
};

const MAX_TOTAL_BYTES: usize = 64 << 20;
const COLUMNS: &str = "name, operation, state, title, description, input_schema, mcp_listing, detail, offered, picked, read_only";

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub(super) enum State {
    Accepted,
    /// It appeared after the admin had picked, which is also how a tool changes its name.
    New,
    Changed,
    Gone,
}

impl State {
    pub(super) fn is_held(self) -> bool {
        matches!(self, Self::New | Self::Changed)
    }
}

impl TryFrom<String> for State {
    type Error = strum::ParseError;

    fn try_from(stored: String) -> Result<Self, Self::Error> {
        stored.parse()
    }
}

/// A definition whose JSON stays text until it is needed, so that thousands load in milliseconds.
#[derive(Clone, Serialize, Deserialize, sqlx::FromRow)]
pub(super) struct Shape {
    pub(super) title: String,
    pub(super) description: String,
    pub(super) read_only: i64,
    pub(super) input_schema: String,
    pub(super) mcp_listing: String,
    pub(super) detail: String,
}

impl Shape {
    pub(super) fn is_same(&self, other: &Self) -> bool {
        // Some servers order keys differently at each start.
        let same_json = |a: &str, b: &str| a == b || parsed::<Value>(a) == parsed::<Value>(b);
        (&self.title, &self.description, self.read_only)
            == (&other.title, &other.description, other.read_only)
            && same_json(&self.input_schema, &other.input_schema)
            && same_json(&self.mcp_listing, &other.mcp_listing)
            && same_json(&self.detail, &other.detail)
    }
}

/// For JSON that [`offers`] wrote and could read back.
pub(super) fn parsed<T: serde::de::DeserializeOwned + Default>(json: &str) -> T {
    serde_json::from_str(json).unwrap_or_default()
}

#[derive(Clone, sqlx::FromRow)]
pub(super) struct Row {
    pub(super) name: String,
    pub(super) operation: String,
    pub(super) picked: i64,
    #[sqlx(try_from = "String")]
    pub(super) state: State,
    #[sqlx(flatten)]
    pub(super) shape: Shape,
    /// The `Shape` that a changed tool would take.
    pub(super) offered: Option<String>,
}

impl Row {
    pub(super) fn offered(&self) -> Option<Shape> {
        self.offered.as_deref().and_then(parsed)
    }

    pub(super) fn definition(&self) -> Definition {
        let Shape { title, description, read_only, input_schema, mcp_listing, detail } = &self.shape;
        Definition {
            id: self.operation.clone(),
            name: self.name.clone(),
            title: title.clone(),
            description: description.clone(),
            read_only: *read_only != 0,
            input_schema: parsed(input_schema),
            mcp_listing: parsed(mcp_listing),
            detail: parsed(detail),
        }
    }

    /// The row as it must be now that the source offers this, unless it is so already.
    fn meet(&self, offer: &Shape) -> Option<Self> {
        let with =
            |state, shape: &Shape, offered| Self { state, shape: shape.clone(), offered, ..self.clone() };
        match (self.state, self.shape.is_same(offer)) {
            (State::Accepted | State::New, true) => None,
            (State::Changed | State::Gone, true) => Some(with(State::Accepted, &self.shape, None)),
            _ if self.picked == 0 => Some(with(State::Accepted, offer, None)),
            (State::New, false) => Some(with(State::New, offer, None)),
            _ if self.offered().is_some_and(|known| known.is_same(offer)) => None,
            _ => Some(with(State::Changed, &self.shape, serde_json::to_string(offer).ok())),
        }
    }
}

/// The accepted ones that read, the shortest id first.
pub(super) fn reads(rows: &[Row]) -> impl Iterator<Item = Definition> {
    let mut reads: Vec<&Row> =
        rows.iter().filter(|row| row.state == State::Accepted && row.shape.read_only != 0).collect();
    reads.sort_by_key(|row| row.operation.len());
    reads.into_iter().map(Row::definition)
}

/// An operation that a source offers.
pub(super) struct Offer {
    id: String,
    own_name: String,
    shape: Shape,
}

/// The definitions in their stored form, with none of the source's secrets in what agents will read.
pub(super) fn offers(definitions: Vec<Definition>, secrets: &Secrets) -> Result<Vec<Offer>, String> {
    if definitions.len() > MAX_OPERATIONS {
        return Err(format!("It offers more than {MAX_OPERATIONS} operations."));
    }
    // The store does the same to NUL, and a difference would hold the tool for ever.
    let text = |text: String| secrets.masked(text).replace('\0', "␀");
    let json = |mut value: Value| {
        secrets.mask_all(&mut value);
        value.to_string()
    };
    let (mut offers, mut ids, mut bytes) = (Vec::new(), HashSet::new(), 0);
    for definition in definitions.into_iter().filter(|definition| ids.insert(definition.id.clone())) {
        let shape = Shape {
            title: text(definition.title),
            description: text(definition.description),
            read_only: definition.read_only.into(),
            input_schema: json(definition.input_schema.into()),
            mcp_listing: json(definition.mcp_listing.into()),
            detail: definition.detail.to_string(),
        };
        let Shape { title, description, input_schema, mcp_listing, detail, .. } = &shape;
        bytes +=
            [title, description, input_schema, mcp_listing, detail].map(String::len).iter().sum::<usize>();
        if bytes > MAX_TOTAL_BYTES {
            return Err(format!("Its operations take more than {} MB.", MAX_TOTAL_BYTES >> 20));
        }
        offers.push(Offer { id: definition.id.replace('\0', "␀"), own_name: definition.name, shape });
    }
    Ok(offers)
}

/// The offers that no row has as its shape, by operation.
pub(super) fn differing(rows: &[Row], offers: &[Offer]) -> HashMap<String, Shape> {
    let known: HashMap<&str, &Shape> = rows.iter().map(|row| (row.operation.as_str(), &row.shape)).collect();
    (offers.iter())
        .filter(|offer| known.get(offer.id.as_str()).is_none_or(|shape| !shape.is_same(&offer.shape)))
        .map(|offer| (offer.id.clone(), offer.shape.clone()))
        .collect()
}

/// What must be written for the rows to match a list of offers.
#[derive(Default)]
pub(super) struct Delta<'a> {
    pub(super) changed: Vec<Row>,
    pub(super) dropped: Vec<String>,
    pub(super) unknown: Vec<&'a Offer>,
}

impl<'a> Delta<'a> {
    pub(super) fn between(rows: &[Row], offers: &'a [Offer]) -> Self {
        let mut unmet: HashMap<&str, &Row> = rows.iter().map(|row| (row.operation.as_str(), row)).collect();
        let mut delta = Self::default();
        for offer in offers {
            match unmet.remove(offer.id.as_str()) {
                Some(row) => delta.changed.extend(row.meet(&offer.shape)),
                None => delta.unknown.push(offer),
            }
        }
        for row in unmet.into_values() {
            match row.state {
                _ if row.picked == 0 => delta.dropped.push(row.name.clone()),
                State::New => delta.dropped.push(row.name.clone()),
                State::Gone => {}
                _ => delta.changed.push(Row { state: State::Gone, offered: None, ..row.clone() }),
            }
        }
        delta
    }

    pub(super) fn is_empty(&self) -> bool {
        self.changed.is_empty() && self.dropped.is_empty() && self.unknown.is_empty()
    }
}

/// Rows for operations that had none, not picked yet.
pub(super) fn named(source: &str, offers: &[&Offer], mut taken: HashSet<String>) -> Vec<Row> {
    let operations: Vec<_> = offers.iter().map(|offer| (&*offer.id, &*offer.own_name)).collect();
    let row = |(name, offer): (String, &&Offer)| Row {
        name,
        operation: offer.id.clone(),
        picked: 0,
        state: State::Accepted,
        shape: offer.shape.clone(),
        offered: None,
    };
    names::assign(source, &operations, &mut taken).into_iter().zip(offers).map(row).collect()
}

/// By name. `condition` narrows them, and starts with AND.
pub(super) async fn load(
    db: &mut AnyConnection,
    source_id: &str,
    condition: &'static str,
) -> Result<Vec<Row>, StoreError> {
    let query = format!("SELECT {COLUMNS} FROM source_tools WHERE source_id = $1 {condition}");
    let mut rows: Vec<Row> = sql(AssertSqlSafe(query)).bind(source_id).all(db).await?;
    rows.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Ok(rows)
}

pub(super) async fn save(db: &mut AnyConnection, source_id: &str, rows: &[Row]) -> Result<(), StoreError> {
    static INSERT: LazyLock<Bulk> = LazyLock::new(|| {
        let text = format!("INSERT INTO source_tools (source_id, {COLUMNS}) VALUES {{rows}}");
        Bulk::new(1 + COLUMNS.split(',').count(), &text)
    });
    delete(db, &rows.iter().map(|row| row.name.clone()).collect::<Vec<_>>()).await?;
    let inserts = INSERT.over(db, rows, |insert, row| {
        let Shape { title, description, read_only, input_schema, mcp_listing, detail } = &row.shape;
        (insert.bind_all([source_id, &row.name, &row.operation, row.state.into()]))
            .bind_all([title, description, input_schema, mcp_listing, detail])
            .bind(row.offered.as_ref())
            .bind_all([row.picked, *read_only])
    });
    for insert in inserts {
        insert.execute(db).await?;
    }
    sql("UPDATE sources SET revision = revision + 1 WHERE id = $1")
        .bind(source_id)
        .execute(db)
        .await
        .map(drop)
}

pub(super) async fn delete(db: &mut AnyConnection, names: &[String]) -> Result<(), StoreError> {
    static DELETE: LazyLock<Bulk> =
        LazyLock::new(|| Bulk::new(1, "DELETE FROM source_tools WHERE name IN (VALUES {rows})"));
    for delete in DELETE.over(db, names, |delete, name| delete.bind(name)) {
        delete.execute(db).await?;
    }
    Ok(())
}
