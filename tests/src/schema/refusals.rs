//! What is refused, and that the limits lie above what people bring.

use sconce_grammar::{Grammar, GrammarError};
use serde_json::{Value, json};

use super::{check, grammar};

#[track_caller]
fn refusal(schema: &Value) -> (String, String, String) {
    match Grammar::json_schema(schema) {
        Err(GrammarError::Schema { keyword, pointer, reason }) => (keyword, pointer, reason),
        other => panic!("{:?}", other.map(|_| "accepted")),
    }
}

/// A schema of `len` definitions, each made from a reference to the next.
fn chain(len: usize, link: impl Fn(Value) -> Value) -> Value {
    let links = (0..len).map(|at| (at.to_string(), link(json!({"$ref": format!("#/$defs/{}", at + 1)}))));
    let definitions: Value = links.chain([(len.to_string(), json!({"type": "null"}))]).collect();
    json!({"$ref": "#/$defs/0", "$defs": definitions})
}

#[test]
fn a_refusal_names_the_keyword_and_its_place() {
    let cases = [
        (json!({"$ref": "https://example.org/other.json"}), "$ref", "nothing is fetched"),
        (json!({"$ref": "#/$defs/missing"}), "$ref", "names no part"),
        (json!({"uniqueItems": true, "items": {"type": "object"}}), "uniqueItems", "repeating"),
        (json!({"uniqueItems": true, "items": {"type": "number"}}), "uniqueItems", "repeating"),
        (json!({"uniqueItems": true, "items": {"$ref": "#/properties/a~1b"}}), "uniqueItems", "repeating"),
        (json!({"pattern": r"(a)\1"}), "pattern", "back-reference"),
        (json!({"pattern": "(?<=a)b"}), "pattern", "look-behind"),
        (json!({"pattern": "(a"}), "pattern", "never closed"),
        (json!({"type": "integer", "multipleOf": 123_456_789}), "multipleOf", "too many digits"),
        (json!({"multipleOf": 0}), "multipleOf", "greater than zero"),
        (json!({"type": "text"}), "type", "\"text\""),
        (json!({"minLength": -1}), "minLength", "whole number"),
        (json!({"required": true}), "required", "array of strings"),
        (json!({"items": 3}), "items", "object or a boolean"),
        (json!({"minProperties": 1_000_000}), "minProperties", "100000"),
    ];
    for (part, keyword, cause) in cases {
        let (named, pointer, reason) = refusal(&json!({"properties": {"a/b": {"anyOf": [part]}}}));
        assert_eq!((named.as_str(), pointer), (keyword, format!("/properties/a~1b/anyOf/0/{keyword}")));
        assert!(reason.contains(cause), "{reason}");
    }
    assert_eq!(refusal(&json!({"not": {"uniqueItems": true}})).1, "/not/uniqueItems");
    assert_eq!(refusal(&json!({"$schema": "http://json-schema.org/draft-03/schema#"})).0, "$schema");
}

#[test]
fn annotations_and_unused_definitions_are_not_judged() {
    let schema =
        json!({"type": "string", "format": "shoe-size", "x-kind": 3, "$defs": {"a": {"pattern": "("}}});
    check(schema, &[r#""anything""#], &["1"]);
}

#[test]
fn a_schema_with_no_value_says_where() {
    let object = |value: Value| json!({"type": "object", "properties": {"age": value}, "required": ["age"]});
    let error =
        Grammar::json_schema(&object(json!({"type": "integer", "minimum": 3, "maximum": 2}))).unwrap_err();
    assert!(matches!(&error, GrammarError::NoValue { path, .. } if path == ".age"), "{error}");
    assert!(matches!(Grammar::json_schema(&object(json!({"$ref": "#"}))), Err(GrammarError::NoValue { .. })));
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let choice =
        |n: u32| json!({"anyOf": [{"required": [format!("a{n}")]}, {"required": [format!("b{n}")]}]});
    let cases = [
        ((0..200).fold(json!({}), |inner, _| json!({"items": inner})), "more than 127 deep"),
        (json!({"$ref": "#"}), "more than 100 deep"),
        (json!({"anyOf": [{"type": "null"}, {"$ref": "#"}]}), "more than 100 deep"),
        (json!({"not": {"$ref": "#"}}), "more than"),
        (
            json!({"type": "object", "allOf": (0..40).map(choice).collect::<Value>()}),
            "more than 10000 alternatives",
        ),
        (chain(45, |next| json!({"allOf": [next, next]})), "steps"),
        (json!({"contains": {"type": "null"}, "minContains": 4_000_000_000_u32}), "more than"),
        (json!({"pattern": "^((a{1,100}b){1,100}c){1,100}$"}), "4 MiB"),
        (json!({"pattern": "a[ab]{40}$"}), "4 MiB"),
        (json!({"pattern": "(".repeat(5000)}), "100 deep"),
    ];
    for (schema, limit) in cases {
        let (_, pointer, reason) = refusal(&schema);
        assert!(reason.contains(limit), "{pointer}: {reason}");
    }
}

#[test]
fn the_deepest_nesting_fits_the_stack() {
    let mut schema = chain(49, |next| json!({"anyOf": [next]}));
    schema["$defs"]["49"] = json!({"pattern": format!("^{}{}$", "(a|b".repeat(100), ")?".repeat(100))});
    check(schema, &[r#""bba""#], &[r#""ab""#]);
}

#[test]
fn long_chains_and_shared_parts_compile_and_export() {
    let nested = chain(3000, |next| json!({"type": "object", "properties": {"next": next}}));
    let doubling = chain(60, |next| json!({"type": "array", "prefixItems": [next, next], "items": false}));
    let wide = json!({"properties": (0..5000).map(|n| (format!("p{n}"), json!({"maxLength": n}))).collect::<Value>()});
    for schema in [nested, doubling, wide] {
        let grammar = grammar(&schema);
        assert!(grammar.describe().len() < 1 << 20 && (grammar.accepts("{}") || grammar.accepts("[[], []]")));
    }
}

#[test]
fn a_refusal_reads_as_a_sentence_with_a_remedy() {
    let message = |schema| Grammar::json_schema(&schema).unwrap_err().to_string();
    assert!(message(json!({"enum": []})).starts_with("no value is possible: "));
    assert!(message(json!({"properties": {"a": {"required": true}}})).ends_with("of the enclosing object"));
}
