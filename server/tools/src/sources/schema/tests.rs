use serde_json::{Map, Value, json};

use super::{ToolError, Validator, portable};

fn accept(schema: &Value, arguments: &Value) -> Result<Value, ToolError> {
    Validator::new(schema).unwrap().accept(arguments).map(std::borrow::Cow::into_owned)
}

fn refusal(schema: &Value, arguments: Value) -> String {
    accept(schema, &arguments).unwrap_err().to_string()
}

/// `count` definitions, each of which refers to the next in the given way.
fn chain(count: usize, link: impl Fn(Value) -> Value) -> Value {
    let each = |n| (format!("d{n}"), link(json!({"$ref": format!("#/$defs/d{}", n + 1)})));
    let mut definitions: Map<_, _> = (0..count).map(each).collect();
    definitions.insert(format!("d{count}"), json!({"type": "object"}));
    json!({"properties": {"a": {"$ref": "#/$defs/d0"}, "z": {"type": "integer"}}, "$defs": definitions})
}

#[test]
fn what_the_subset_cannot_say_goes_into_descriptions() {
    let original = json!({"additionalProperties": false, "required": ["size", "ghost"], "properties": {
        "size": {"type": "integer", "enum": [1, 2], "description": "Two\n[lines](#a).", "default": 1},
        "state": {"anyOf": [{"type": "null"}, {"const": "on"}, {"const": "off"}]},
        "id": {"type": ["integer", "string"]},
        "list": {"type": "array"},
        "pet": {"allOf": [{"properties": {"name": {"type": "string"}}, "required": ["name"]}], "oneOf": [
            {"properties": {"kind": {"const": "cat"}}, "required": ["kind"]},
            {"properties": {"kind": {"const": "dog"}, "barks": {"type": "boolean"}}, "required": ["kind", "barks"]},
        ]},
    }});
    let expected = json!({"type": "object", "required": ["size"], "properties": {
        "size": {"type": "integer", "description": "Two lines. One of: 1, 2. Default: 1."},
        "state": {"type": "string", "enum": ["on", "off"]},
        "id": {"type": "string", "description": "May also be: integer."},
        "list": {"type": "array", "items": {"type": "string", "description": "Any JSON value."}},
        "pet": {"type": "object", "description": "Its forms need: kind, or kind + barks.", "required": ["name", "kind"],
            "properties": {"name": {"type": "string"}, "kind": {"type": "string", "enum": ["cat", "dog"]},
                "barks": {"type": "boolean"}}},
    }});
    assert_eq!(json!(portable(&original)), expected);
    assert_eq!(json!(portable(&json!(true))), json!({"type": "object", "properties": {}}));
}

#[test]
fn odd_names_are_respelt_and_restored_at_any_depth() {
    let schema = json!({"properties": {
        "x-id": {"type": "integer"}, "x_id": {"type": "string"}, "Сумма": {"type": "number"},
        "map": {"type": "object"}, "parts": {"type": "array", "items": {"$ref": "#"}},
    }});
    let names: Vec<_> = portable(&schema)["properties"].as_object().unwrap().keys().cloned().collect();
    assert_eq!(names, ["x_id_2", "x_id", "Summa", "map", "parts"]);
    let given = json!({"x_id_2": 1, "x_id": "a", "map": {"Summa": 1}, "parts": [{"parts": [{"Summa": 2}]}]});
    let meant = json!({"x-id": 1, "x_id": "a", "map": {"Summa": 1}, "parts": [{"parts": [{"Сумма": 2}]}]});
    assert_eq!(accept(&schema, &given).unwrap(), meant);
    assert_eq!(accept(&schema, &meant).unwrap(), meant);
    assert!(refusal(&schema, json!({"Summa": 1, "Сумма": 2})).contains("the same field"));
    assert!(refusal(&schema, json!({"parts": [{"x_id_2": "a"}]})).contains("parts[0].x_id_2 is not of type"));
}

#[test]
fn errors_say_what_to_change() {
    let schema = json!({"additionalProperties": false, "required": ["title"], "properties": {
        "title": {"type": "string", "maxLength": 3},
        "due": {"type": ["string", "null"]},
        "state": {"enum": ["open", "closed"]},
        "code": {"type": "string", "pattern": "(?<"},
        "pay": {"oneOf": [{"properties": {"card": {}}, "additionalProperties": false}, {"properties": {"iban": {}}, "required": ["bic"], "minProperties": 3}]},
        "owner": {"anyOf": [{"type": "null"}, {"type": "object", "required": ["id"]}]},
    }});
    let cleared = json!({"title": "a", "due": null});
    assert_eq!(accept(&schema, &cleared).unwrap(), cleared);
    for (arguments, expected) in [
        (json!({}), "Bad arguments: title is missing."),
        (json!({"title": "long"}), "title is longer than 3 characters"),
        (json!({"title": "a", "stat": 1}), "cannot have \"stat\". Did you mean state? It takes: title, due,"),
        (json!({"title": "a", "state": "shut"}), "state must be one of [\"open\",\"closed\"]"),
        (json!({"title": "a", "pay": {"iban": 1}}), "pay.iban does not go with the other fields given"),
        (json!({"title": "a", "owner": {}}), ": owner.id is missing."),
    ] {
        let message = refusal(&schema, arguments);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_reference_reads_no_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "true").unwrap();
    let schema = json!({"properties": {"a": {"$ref": format!("file://{}", file.path().display())}}});
    assert!(Validator::new(&schema).is_err_and(|cause| cause.contains("faulty")));
}

#[test]
fn exploding_schemas_are_bounded() {
    let wide = chain(40, |next| json!({"type": "object", "properties": {"l": next, "m": next, "r": next}}));
    assert!(json!(portable(&wide)).to_string().len() < 40_000);
    assert_eq!(portable(&wide)["properties"]["z"], json!({"type": "integer"}));
    assert!(accept(&wide, &json!({"a": {"l": {"r": {}}}})).is_ok());

    let doubling = chain(60, |next| json!({"allOf": [next, next]}));
    assert!(refusal(&doubling, json!({"a": {}})).contains("too long to check"));
    assert_eq!(portable(&doubling)["properties"]["z"], json!({"type": "integer"}));

    let long = chain(5_000, |next| json!({"properties": {"next": next}}));
    assert!(refusal(&long, json!({"a": {"next": {}}, "z": "1"})).contains("z is not of type"));
}

#[test]
fn a_parent_may_list_the_children_that_extend_it() {
    let schema = json!({"properties": {"pet": {"$ref": "#/$defs/pet"}}, "$defs": {
        "pet": {"required": ["name"], "properties": {"name": {"type": "string"}}, "anyOf": [{"$ref": "#/$defs/cat"}]},
        "cat": {"allOf": [{"$ref": "#/$defs/pet"}, {"properties": {"lives": {"type": "integer"}}}]},
    }});
    assert_eq!(portable(&schema)["properties"]["pet"]["properties"]["lives"]["type"], "integer");
    assert!(accept(&schema, &json!({"pet": {"name": "Tom", "lives": 9}})).is_ok());
    assert!(refusal(&schema, json!({"pet": {"name": "Tom", "lives": "nine"}})).contains("pet.lives"));
}

#[test]
fn a_large_value_is_not_copied_for_each_reference() {
    let large = "x".repeat(100_000);
    let properties: Map<_, _> = (0..200).map(|n| (format!("p{n}"), json!({"$ref": "#/$defs/a"}))).collect();
    let schema = json!({"properties": properties, "$defs": {"a": {"const": large, "default": [large]}}});
    assert_eq!(portable(&schema)["properties"]["p199"], json!({"type": "string"}));
}
