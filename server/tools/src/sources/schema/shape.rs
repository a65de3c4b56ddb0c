//! A schema reduced to `type`, `description`, `properties`, `required`, `items` and string `enum`.
//! What those cannot say goes into the description.

use serde_json::{Map, Value, json};

use super::{brief, follow_pointer, names::Names, one_or_many, start_of};
use crate::web;

/// Levels of objects and arrays. A large schema is shown with fewer, until it fits.
const MAX_LEVELS: usize = 8;
const MAX_PROPERTIES: usize = 300;
const MAX_STEPS: usize = 10_000;
const STEPS_PER_ARGUMENT: usize = 200;
/// Schemas within schemas, whether or not they add a level.
const MAX_NESTING: usize = 64;
const MAX_CHOICES: usize = 100;
const MAX_DESCRIPTION_CHARS: usize = 600;
const MAX_NOTE_CHARS: usize = 200;
/// Larger names, choices and defaults are not shown, as each reference to them would make a copy.
const MAX_NAME_BYTES: usize = 400;
const MAX_VALUE_BYTES: usize = 8_000;

/// Of several, the earliest is advertised.
const KINDS: [&str; 6] = ["object", "array", "string", "number", "integer", "boolean"];
const NOTED: [(&str, &str); 11] = [
    ("format", "Format"),
    ("pattern", "Pattern"),
    ("minimum", "Minimum"),
    ("exclusiveMinimum", "Above"),
    ("maximum", "Maximum"),
    ("exclusiveMaximum", "Below"),
    ("minLength", "Fewest characters"),
    ("maxLength", "Most characters"),
    ("minItems", "Fewest items"),
    ("maxItems", "Most items"),
    ("default", "Default"),
];

#[derive(Default)]
pub(super) struct Shape {
    /// Empty if any will do. `null` is among them if it is named.
    kinds: Vec<&'static str>,
    description: String,
    notes: Vec<String>,
    choices: Vec<Value>,
    pub properties: Vec<(String, Shape)>,
    required: Vec<String>,
    pub items: Option<Box<Shape>>,
    /// It has parts that are not shown, being too deep or a repetition.
    pub is_cut: bool,
}

impl Shape {
    pub fn of(schema: &Value) -> Self {
        let mut levels = MAX_LEVELS;
        loop {
            let mut reader = Reader { schema, steps: 0, properties: 0, open: Vec::new() };
            let shape = reader.read(schema, levels);
            if levels == 1 || reader.steps < MAX_STEPS && reader.properties <= MAX_PROPERTIES {
                return shape;
            }
            levels -= 1;
        }
    }

    pub fn property(&self, name: &str) -> Option<&Shape> {
        self.properties.iter().find(|(known, _)| known == name).map(|(_, shape)| shape)
    }

    /// The call path keeps the null of a required argument. Where none is allowed, the argument is missing.
    pub fn drop_forbidden_nulls(&self, arguments: &mut Value) {
        let Some(given) = arguments.as_object_mut() else { return };
        let allows_null = |name: &str| self.property(name).is_some_and(|shape| shape.kinds.contains(&"null"));
        given.retain(|name, value| !value.is_null() || allows_null(name));
    }

    pub fn root_schema(&self, names: &Names) -> Map<String, Value> {
        let mut schema = Map::from_iter([("type".into(), "object".into()), ("properties".into(), json!({}))]);
        self.add_properties(&mut schema, names);
        schema
    }

    fn schema(&self, names: &Names) -> Value {
        let mut kinds = KINDS.into_iter().filter(|kind| self.kinds.contains(kind));
        let (kind, others) = (kinds.next(), kinds.collect::<Vec<_>>());
        let choices: Vec<&Value> = self.choices.iter().filter(|choice| !choice.is_null()).collect();
        let is_enum = kind == Some("string")
            && (1..=MAX_CHOICES).contains(&choices.len())
            && choices.iter().all(|choice| choice.as_str().is_some_and(|text| !text.is_empty()));
        let listed = || choices.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        let description = web::join_notes(
            [
                Some(self.description.clone()).filter(|text| !text.is_empty()),
                kind.is_none().then(|| "Any JSON value.".into()),
                (!others.is_empty()).then(|| format!("May also be: {}.", others.join(", "))),
                (!is_enum && !choices.is_empty()).then(|| note("One of", &listed())),
                self.is_cut.then(|| "Its parts are not listed here.".into()),
            ]
            .into_iter()
            .chain(self.notes.iter().cloned().map(Some)),
        );
        // Gemini wants a type on every node, and items in every array.
        let mut schema = Map::from_iter([("type".into(), kind.unwrap_or("string").into())]);
        schema.extend(description.map(|text| ("description".into(), text.into())));
        match kind {
            Some("object") => self.add_properties(&mut schema, names),
            Some("array") => {
                schema
                    .insert("items".into(), self.items.as_deref().unwrap_or(&Self::default()).schema(names));
            }
            _ if is_enum => _ = schema.insert("enum".into(), json!(choices)),
            _ => {}
        }
        schema.into()
    }

    fn add_properties(&self, schema: &mut Map<String, Value>, names: &Names) {
        let each = |(name, shape): &(String, Shape)| (names.advertised(name).to_owned(), shape.schema(names));
        if !self.properties.is_empty() {
            schema.insert("properties".into(), Value::Object(self.properties.iter().map(each).collect()));
        }
        let required = self.required.iter().filter(|name| self.property(name).is_some());
        let required: Vec<&str> = required.map(|name| names.advertised(name)).collect();
        if !required.is_empty() {
            schema.insert("required".into(), required.into());
        }
    }

    /// Both must hold.
    fn and(&mut self, mut other: Self) {
        if self.kinds.is_empty() {
            self.kinds = std::mem::take(&mut other.kinds);
        } else if self.kinds.iter().any(|kind| other.kinds.contains(kind)) {
            self.kinds.retain(|kind| other.kinds.contains(kind));
        }
        if self.choices.is_empty() || (1..self.choices.len()).contains(&other.choices.len()) {
            self.choices = std::mem::take(&mut other.choices);
        }
        add_new(&mut self.required, std::mem::take(&mut other.required));
        self.take_parts(other, Self::and);
    }

    /// Either may hold.
    fn or(&mut self, mut other: Self) {
        let is_open = |shape: &Self| shape.choices.is_empty() && shape.kinds != ["null"];
        match is_open(self) || is_open(&other) {
            true => self.choices.clear(),
            false => add_new(&mut self.choices, std::mem::take(&mut other.choices)),
        }
        let may_be_object = |shape: &Self| shape.kinds.is_empty() || shape.kinds.contains(&"object");
        match (may_be_object(self), may_be_object(&other)) {
            (true, true) => self.required.retain(|name| other.required.contains(name)),
            (false, true) => self.required = std::mem::take(&mut other.required),
            (_, false) => {}
        }
        add_new(&mut self.kinds, std::mem::take(&mut other.kinds));
        self.take_parts(other, Self::or);
    }

    fn take_parts(&mut self, other: Self, join: fn(&mut Self, Self)) {
        if self.description.is_empty() {
            self.description = other.description;
        }
        add_new(&mut self.notes, other.notes);
        self.is_cut |= other.is_cut;
        for (name, shape) in other.properties {
            match self.properties.iter_mut().find(|(known, _)| *known == name) {
                Some((_, known)) => join(known, shape),
                None => self.properties.push((name, shape)),
            }
        }
        match (&mut self.items, other.items) {
            (Some(known), Some(items)) => join(known, *items),
            (known @ None, items) => *known = items,
            (Some(_), None) => {}
        }
    }
}

/// A list stops growing just past the longest that is shown.
fn add_new<T: PartialEq>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) {
    for item in items {
        if list.len() <= MAX_PROPERTIES && !list.contains(&item) {
            list.push(item);
        }
    }
}

fn note(label: &str, text: &str) -> String {
    format!("{label}: {}.", web::excerpt(start_of(text), MAX_NOTE_CHARS))
}

struct Reader<'a> {
    schema: &'a Value,
    steps: usize,
    properties: usize,
    /// The schemas that are being read, each with the levels that were left for it.
    open: Vec<(&'a Value, usize)>,
}

impl<'a> Reader<'a> {
    fn read(&mut self, node: &'a Value, levels: usize) -> Shape {
        self.steps += 1;
        let repeated = self.open.iter().rfind(|(open, _)| std::ptr::eq(*open, node)).map(|(_, left)| *left);
        if repeated == Some(levels) || self.steps >= MAX_STEPS || self.open.len() == MAX_NESTING {
            return Shape::default();
        }
        // Within itself, a schema shows only what kind of value it is.
        let levels = if repeated.is_some() { 0 } else { levels };
        self.open.push((node, levels));
        let mut shape = own_keywords(node);
        self.read_parts(node, levels, &mut shape);
        let referred = node["$ref"].as_str().and_then(|reference| follow_pointer(self.schema, reference));
        for part in referred.into_iter().chain(one_or_many(&node["allOf"])).take(MAX_STEPS) {
            shape.and(self.read(part, levels));
        }
        for keyword in ["oneOf", "anyOf"] {
            shape.and(self.read_alternatives(one_or_many(&node[keyword]), levels));
        }
        self.open.pop();
        shape
    }

    fn read_parts(&mut self, node: &'a Value, levels: usize, shape: &mut Shape) {
        let properties = node["properties"].as_object().into_iter().flatten();
        let is_shown = |property: &Value| *property != false && property["readOnly"] != true;
        let properties = properties
            .take(MAX_STEPS)
            .filter(|(name, property)| name.len() <= MAX_NAME_BYTES && is_shown(property));
        let items = [&node["prefixItems"], &node["items"]].map(one_or_many);
        let items = items.into_iter().find(|items| !items.is_empty());
        if levels == 0 {
            shape.is_cut = properties.take(1).count() > 0;
        } else {
            shape.properties =
                properties.map(|(name, part)| (name.clone(), self.read_part(part, levels - 1))).collect();
            self.properties += shape.properties.len();
        }
        // Even at the last level, an array says what it holds.
        shape.items = items.map(|items| self.read_alternatives(items, levels.saturating_sub(1)).into());
    }

    /// When only the arguments themselves are shown, each has its own steps: one that explodes hides no other.
    fn read_part(&mut self, node: &'a Value, levels: usize) -> Shape {
        if self.open.len() > 1 || levels > 0 {
            return self.read(node, levels);
        }
        self.steps = MAX_STEPS - STEPS_PER_ARGUMENT;
        self.read(node, levels)
    }

    fn read_alternatives(&mut self, nodes: &'a [Value], levels: usize) -> Shape {
        let alternatives: Vec<Shape> =
            nodes.iter().take(MAX_STEPS).map(|node| self.read(node, levels)).collect();
        let mut sets = Vec::new();
        let demanding = alternatives.iter().filter(|shape| !shape.required.is_empty());
        add_new(&mut sets, demanding.map(|shape| shape.required.join(" + ")));
        let mut alternatives = alternatives.into_iter();
        let mut shape = alternatives.next().unwrap_or_default();
        alternatives.for_each(|other| shape.or(other));
        if sets.len() > 1 {
            shape.notes.push(note("Its forms need", &sets.join(", or ")));
        }
        shape
    }
}

/// What a schema says without looking into another.
fn own_keywords(node: &Value) -> Shape {
    let mut shape = Shape::default();
    let choices = one_or_many(&node["enum"]).iter().take(MAX_CHOICES + 1).chain(node.get("const"));
    if choices.clone().try_fold(MAX_VALUE_BYTES, room_after).is_some() {
        add_new(&mut shape.choices, choices.clone().cloned());
    }
    let required = one_or_many(&node["required"]).iter().take(MAX_PROPERTIES).filter_map(Value::as_str);
    add_new(&mut shape.required, required.filter(|name| name.len() <= MAX_NAME_BYTES).map(String::from));

    let named = one_or_many(&node["type"]);
    shape.kinds =
        KINDS.into_iter().chain(["null"]).filter(|kind| named.iter().any(|name| name == kind)).collect();
    if named.is_empty() {
        let by_parts = [("properties", "object"), ("items", "array"), ("prefixItems", "array")];
        let by_parts = by_parts.into_iter().filter(|(keyword, _)| node.get(keyword).is_some());
        add_new(&mut shape.kinds, by_parts.map(|(_, kind)| kind).chain(choices.map(kind_of)));
    }

    let description = node["description"].as_str().or(node["title"].as_str());
    shape.description = brief(description.unwrap_or_default(), MAX_DESCRIPTION_CHARS);
    let noted = NOTED.iter().filter(|(keyword, _)| !node[keyword].is_null());
    let noted = noted.filter(|(keyword, _)| room_after(MAX_VALUE_BYTES, &node[keyword]).is_some());
    shape.notes.extend(noted.map(|(keyword, label)| match &node[keyword] {
        Value::String(text) if *keyword != "default" => note(label, text),
        value => note(label, &value.to_string()),
    }));
    shape.notes.extend((node["deprecated"] == true).then(|| "Deprecated.".into()));
    shape
}

/// What is left of `room` bytes after the value. It looks no further than the room goes.
fn room_after(room: usize, value: &Value) -> Option<usize> {
    let room = room.checked_sub(8)?;
    match value {
        Value::String(text) => room.checked_sub(text.len()),
        Value::Array(items) => items.iter().try_fold(room, room_after),
        Value::Object(fields) => fields
            .iter()
            .try_fold(room, |room, (name, field)| room_after(room.checked_sub(name.len())?, field)),
        _ => Some(room),
    }
}

fn kind_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
