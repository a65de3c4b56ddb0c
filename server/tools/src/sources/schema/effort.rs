//! A few lines of schema can take years to check, if each `$ref` leads to two more. So the work is
//! counted first, and the count stops at a limit.

use serde_json::Value;

use super::{follow_pointer, held};

const BASE_STEPS: usize = 50_000;
const STEPS_PER_VALUE: usize = 100;
const MAX_DEPTH: usize = 200;
const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];

/// A small schema with no reference applies each of its parts to a value at most once.
pub(super) fn needs_counting(schema: &Value) -> bool {
    fn refers(node: &Value) -> bool {
        REFERENCES.iter().any(|keyword| node.get(keyword).is_some()) || children(node).any(refers)
    }
    size(schema) > STEPS_PER_VALUE || refers(schema)
}

pub(super) fn require_bounded(schema: &Value, arguments: &Value) -> Result<(), String> {
    let left = BASE_STEPS + STEPS_PER_VALUE * size(arguments);
    Count { schema, left, open: Vec::new() }.apply(schema, arguments)
}

fn size(value: &Value) -> usize {
    1 + children(value).map(size).sum::<usize>()
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
    fields.chain(value.as_array().into_iter().flatten())
}

struct Count<'a> {
    schema: &'a Value,
    left: usize,
    /// Each schema that is being applied, and to what.
    open: Vec<(&'a Value, &'a Value)>,
}

impl<'a> Count<'a> {
    fn apply(&mut self, node: &'a Value, value: &'a Value) -> Result<(), String> {
        if self.left == 0 || self.open.len() == MAX_DEPTH {
            return Err("they would take too long to check against its schema; nest them less deeply".into());
        }
        self.left -= 1;
        let mut on_this_value = self.open.iter().rev().take_while(|open| std::ptr::eq(open.1, value));
        if on_this_value.any(|open| std::ptr::eq(open.0, node)) {
            return Ok(());
        }
        self.open.push((node, value));
        for (keyword, content) in node.as_object().into_iter().flatten() {
            match (keyword.as_str(), content) {
                (keyword, Value::String(reference)) if REFERENCES.contains(&keyword) => {
                    let unknown = || format!("its schema refers to {reference:?}, which is not followed");
                    self.apply(follow_pointer(self.schema, reference).ok_or_else(unknown)?, value)?;
                }
                ("properties", _) => {
                    for (name, field) in value.as_object().into_iter().flatten() {
                        content.get(name).map_or(Ok(()), |property| self.apply(property, field))?;
                    }
                }
                ("allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else", _)
                | ("dependentSchemas" | "dependencies", _) => {
                    held(keyword, content).try_for_each(|part| self.apply(part, value))?;
                }
                ("additionalProperties", _) => {
                    let fields = value.as_object().into_iter().flatten();
                    let mut others = fields.filter(|(name, _)| node["properties"].get(name).is_none());
                    others.try_for_each(|(_, field)| self.apply(content, field))?;
                }
                _ => {
                    for part in held(keyword, content) {
                        children(value).try_for_each(|child| self.apply(part, child))?;
                    }
                }
            }
        }
        self.open.pop();
        Ok(())
    }
}
