//! What `$metadata` says of an infobase: the only authority on its names.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use aihummer_runtime::{ToolError, did_you_mean};
use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use roxmltree::{Document, Node};
use serde_json::{Value, json};

use super::base::{Base, not_odata};
use crate::web;

const LIFE: Duration = Duration::from_secs(3600);
/// A register that documents write to has its flat rows in a set with this ending.
pub(super) const ROWS: &str = "_RecordType";

#[derive(Default)]
pub(super) struct Schema {
    /// The type of each set.
    sets: HashMap<String, String>,
    shapes: HashMap<String, Shape>,
    /// The virtual tables of each type.
    functions: HashMap<String, Vec<Function>>,
}

#[derive(Default)]
pub(super) struct Shape {
    pub name: String,
    pub key: Vec<String>,
    pub fields: Vec<Field>,
}

pub(super) struct Field {
    pub name: String,
    /// `String`, `Guid` and the like, or the name of a shape.
    pub kind: String,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Value,
    TablePart,
    /// It leads to the object whose key is in `Name_Key`.
    Link,
}

pub(super) struct Function {
    pub name: String,
    pub parameters: Vec<String>,
    pub row: String,
}

type Loading = Shared<BoxFuture<'static, Result<Arc<Schema>, ToolError>>>;

/// It can be 17 MB and take 20 seconds, so calls share one load, which outlives any of them.
#[derive(Default)]
pub(super) struct Cache(Mutex<Option<(String, Instant, Loading)>>);

impl Cache {
    pub async fn get(&self, base: &Arc<Base>, afresh: bool) -> Result<Arc<Schema>, ToolError> {
        let loading = {
            let mut kept = self.0.lock();
            kept.take_if(|(identity, began, loading)| {
                let is_spent =
                    loading.peek().is_some_and(|loaded| afresh || loaded.is_err() || began.elapsed() > LIFE);
                is_spent || *identity != base.identity
            });
            kept.get_or_insert_with(|| (base.identity.clone(), Instant::now(), load(base.clone()))).2.clone()
        };
        loading.await
    }
}

fn load(base: Arc<Base>) -> Loading {
    let loading = async move {
        let xml = base.text("$metadata", &[]).await?;
        let schema = tokio::task::spawn_blocking(move || Schema::parse(&xml)).await;
        schema.ok().flatten().map(Arc::new).ok_or_else(not_odata)
    };
    let loading = loading.boxed().shared();
    tokio::spawn(loading.clone());
    loading
}

impl Schema {
    fn parse(xml: &str) -> Option<Self> {
        let document =
            Document::parse(xml).ok().filter(|document| document.root_element().has_tag_name("Edmx"))?;
        let mut link_ends = HashMap::new();
        for end in
            document.descendants().filter(|node| node.has_tag_name("End") && node.has_attribute("Type"))
        {
            link_ends
                .insert((attribute(end.parent()?, "Name"), attribute(end, "Role")), attribute(end, "Type"));
        }
        let mut schema = Self::default();
        for node in document.descendants() {
            let name = || attribute(node, "Name").to_owned();
            match node.tag_name().name() {
                "EntitySet" => _ = schema.sets.insert(name(), bare(attribute(node, "EntityType")).into()),
                "EntityType" | "ComplexType" => {
                    _ = schema.shapes.insert(name(), Shape::parse(node, &link_ends))
                }
                "FunctionImport" => {
                    let (bound, parameters): (Vec<_>, Vec<_>) =
                        (node.children().filter(|child| child.has_tag_name("Parameter")))
                            .partition(|parameter| attribute(*parameter, "Name") == "bindingParameter");
                    let Some(bound) = bound.first() else { continue };
                    schema.functions.entry(bare(attribute(*bound, "Type")).into()).or_default().push(
                        Function {
                            name: name(),
                            parameters: parameters
                                .iter()
                                .map(|parameter| attribute(*parameter, "Name").into())
                                .collect(),
                            row: bare(attribute(node, "ReturnType")).into(),
                        },
                    );
                }
                _ => {}
            }
        }
        Some(schema)
    }

    pub fn set(&self, name: &str) -> Option<&Shape> {
        self.shapes.get(self.sets.get(name)?)
    }

    pub fn shape(&self, name: &str) -> Option<&Shape> {
        self.shapes.get(name)
    }

    /// A register's sets: its own, and that of its flat rows.
    pub fn sets_of_register(&self, set: &str) -> impl Iterator<Item = (String, &Shape)> {
        let register = set.strip_suffix(ROWS).unwrap_or(set);
        [register.to_owned(), format!("{register}{ROWS}")]
            .into_iter()
            .filter_map(|set| self.set(&set).map(|shape| (set, shape)))
    }

    /// Each with the set that it is called on.
    pub fn functions_of(&self, set: &str) -> impl Iterator<Item = (String, &Function)> {
        self.sets_of_register(set).flat_map(|(set, shape)| {
            self.functions.get(&shape.name).into_iter().flatten().map(move |function| (set.clone(), function))
        })
    }

    /// The field at the end of a path such as `Проект/Description`, which starts in any of the shapes.
    pub fn field<'a>(&'a self, shapes: &[&'a Shape], path: &str) -> Result<&'a Field, ToolError> {
        let mut steps = path.split('/');
        let mut field = field_among(shapes, steps.next().unwrap_or_default())?;
        for step in steps {
            let inner = self.shape(&field.kind).filter(|_| field.role != Role::Value).ok_or_else(|| {
                ToolError::invalid(format!(
                    "{} leads to no published object, so no / can follow it. A link's name has no _Key.",
                    field.name
                ))
            })?;
            field = field_among(&[inner], step)?;
        }
        Ok(field)
    }

    pub fn describe(&self, shape: &Shape) -> Vec<Value> {
        let described = shape.fields.iter().filter(|field| field.role != Role::Link).map(|field| {
            let link = field
                .name
                .strip_suffix("_Key")
                .and_then(|name| shape.field(name))
                .filter(|link| link.role == Role::Link);
            let part = self.shape(&field.kind).filter(|_| field.role == Role::TablePart);
            web::without_nulls(json!({
                "name": field.name,
                "type": if part.is_some() { "table part" } else { field.kind.as_str() },
                "refers_to": link.map(|link| &link.kind),
                "columns": part.map(Shape::names),
            }))
        });
        described.collect()
    }
}

impl Shape {
    fn parse(node: Node, link_ends: &HashMap<(&str, &str), &str>) -> Self {
        let mut shape = Self { name: attribute(node, "Name").into(), ..Self::default() };
        for child in node.descendants() {
            let (kind, role) = match (child.tag_name().name(), attribute(child, "Type")) {
                ("PropertyRef", _) => {
                    shape.key.push(attribute(child, "Name").into());
                    continue;
                }
                ("Property", kind) if kind.starts_with("Collection(") => (kind, Role::TablePart),
                ("Property", kind) => (kind, Role::Value),
                ("NavigationProperty", _) => {
                    let end = (bare(attribute(child, "Relationship")), attribute(child, "ToRole"));
                    (link_ends.get(&end).copied().unwrap_or_default(), Role::Link)
                }
                _ => continue,
            };
            shape.fields.push(Field { name: attribute(child, "Name").into(), kind: bare(kind).into(), role });
        }
        shape
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    pub fn names(&self) -> Vec<&str> {
        self.fields.iter().filter(|field| field.role != Role::Link).map(|field| field.name.as_str()).collect()
    }
}

fn field_among<'a>(shapes: &[&'a Shape], name: &str) -> Result<&'a Field, ToolError> {
    shapes.iter().find_map(|shape| shape.field(name)).ok_or_else(|| {
        let hint = match name {
            "Наименование" => " Did you mean Description?".into(),
            "Ссылка" => " Did you mean Ref_Key?".into(),
            "Дата" => " Did you mean Date?".into(),
            "Номер" => " Did you mean Number?".into(),
            "Код" => " Did you mean Code?".into(),
            "Период" => " Did you mean Period?".into(),
            "Проведен" => " Did you mean Posted?".into(),
            _ => did_you_mean(name, shapes.iter().flat_map(|shape| shape.names())),
        };
        let owner = shapes.first().map_or("It", |shape| &shape.name);
        ToolError::invalid(format!(
            "{owner} has no field {:?}.{hint} The action `fields` lists them.",
            web::excerpt(name, 80)
        ))
    })
}

fn attribute<'a>(node: Node<'a, '_>, name: &str) -> &'a str {
    node.attribute(name).unwrap_or_default()
}

/// `Collection(StandardODATA.X)` and `Edm.X` are both `X`.
fn bare(kind: &str) -> &str {
    kind.trim_end_matches(')').rsplit('.').next().unwrap_or_default()
}
