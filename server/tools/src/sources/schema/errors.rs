//! What is wrong with arguments, in words that tell the model what to change.

use aihummer_runtime::did_you_mean;
use jsonschema::{ValidationError, error::ValidationErrorKind as Kind, paths::LocationSegment};

use super::{names::Names, shape::Shape};
use crate::web;

const MAX_PROBLEMS: usize = 5;
const MAX_PROBLEM_CHARS: usize = 400;

pub(super) fn describe<'a>(
    errors: impl Iterator<Item = ValidationError<'a>>,
    shape: &Shape,
    names: &Names,
) -> String {
    let mut problems = Vec::new();
    errors.take(MAX_PROBLEMS).for_each(|error| add(&error, shape, names, &mut problems));
    problems.dedup();
    problems.truncate(MAX_PROBLEMS);
    problems.join("; ")
}

fn add(error: &ValidationError, root: &Shape, names: &Names, problems: &mut Vec<String>) {
    let (place, shape) = locate(error, root, names);
    let subject = if place.is_empty() { "the call" } else { &place };
    let field = |name: &str| {
        [place.as_str(), if place.is_empty() { "" } else { "." }, names.advertised(name)].concat()
    };
    let problem = match error.kind() {
        Kind::Required { property } => format!("{} is missing", field(property.as_str().unwrap_or_default())),
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
            let known = shape.into_iter().flat_map(|shape| &shape.properties);
            let known: Vec<&str> = known.map(|(name, _)| names.advertised(name)).collect();
            let unknown = web::excerpt(unexpected.first().map_or("", String::as_str), 64);
            match known.contains(&names.advertised(&unknown)) {
                true => format!("{} does not go with the other fields given", field(&unknown)),
                false => {
                    let hint = did_you_mean(&unknown, known.iter().copied());
                    let listed = if known.is_empty() { "nothing".into() } else { known.join(", ") };
                    format!("{subject} cannot have {unknown:?}.{hint} It takes: {listed}")
                }
            }
        }
        Kind::Enum { options } => format!("{subject} must be one of {options}"),
        Kind::FalseSchema => format!("{subject} must be left out"),
        Kind::OneOfMultipleValid { .. } => {
            format!("{subject} fits several of its forms; give the fields of one")
        }
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
            let nearest = nearest_forms(error, context);
            if let [only] = nearest[..] {
                return only.iter().take(MAX_PROBLEMS).for_each(|error| add(error, root, names, problems));
            }
            let mut ways = Vec::new();
            let firsts = nearest.iter().filter_map(|form| form.first()).take(MAX_PROBLEMS);
            firsts.for_each(|error| add(error, root, names, &mut ways));
            ways.dedup();
            format!("{subject} fits none of its forms, so mend one of these: {}", ways.join(", or "))
        }
        _ => error.masked_with(subject).to_string(),
    };
    problems.push(web::excerpt(&problem, MAX_PROBLEM_CHARS));
}

/// The alternatives that the model most likely meant: those of the right type and tag, with the fewest faults.
fn nearest_forms<'a>(
    error: &ValidationError,
    forms: &'a [Vec<ValidationError<'static>>],
) -> Vec<&'a Vec<ValidationError<'static>>> {
    let distance = |form: &Vec<ValidationError>| {
        let is_here =
            |fault: &ValidationError| fault.instance_path().as_str() == error.instance_path().as_str();
        let is_other_type =
            form.iter().any(|fault| matches!(fault.kind(), Kind::Type { .. }) && is_here(fault));
        let is_other_tag = form.iter().any(|fault| matches!(fault.kind(), Kind::Constant { .. }));
        (is_other_type, is_other_tag, form.len())
    };
    let least = forms.iter().map(distance).min();
    forms.iter().filter(|form| Some(distance(form)) == least).collect()
}

/// Such as `body.labels[0].name`, and the shape there.
fn locate<'a>(error: &ValidationError, root: &'a Shape, names: &Names) -> (String, Option<&'a Shape>) {
    let (mut place, mut shape) = (String::new(), Some(root));
    for segment in error.instance_path().segments() {
        match segment {
            LocationSegment::Property(name) => {
                place.extend([
                    if place.is_empty() { "" } else { "." },
                    &web::excerpt(names.advertised(&name), 64),
                ]);
                shape = shape.and_then(|shape| shape.property(&name));
            }
            LocationSegment::Index(index) => {
                place += &format!("[{index}]");
                shape = shape.and_then(|shape| shape.items.as_deref());
            }
        }
    }
    (place, shape)
}
