//! What each keyword allows, where a validator cannot tell: order, spelling, drafts and exports.

use serde_json::{Value, json};

use super::{check, grammar};

const DRAFT_4: &str = "http://json-schema.org/draft-04/schema#";

#[test]
fn properties_keep_their_declared_order() {
    let properties = json!({"why": {"type": "string"}, "answer": {"type": "integer"}});
    let (ordered, swapped) = (r#"{"why": "", "answer": 1}"#, r#"{"answer": 1, "why": ""}"#);
    check(json!({"properties": properties, "required": ["answer", "why"]}), &[ordered], &[swapped]);
    check(json!({"properties": properties, "additionalProperties": false}), &[ordered], &[swapped]);
    let branches = json!([{"properties": {"why": {}}}]);
    check(json!({"oneOf": branches, "properties": {"answer": {}}, "required": ["answer"]}), &[ordered], &[]);
    let parts = json!([{"properties": {"why": {}}}, {"properties": {"answer": {}, "why": {}}}]);
    check(json!({"required": ["answer", "why"], "allOf": parts}), &[ordered], &[swapped]);
}

#[test]
fn a_skipped_key_is_never_mangled() {
    let schema =
        json!({"type": "object", "properties": {"low": {"type": "integer"}, "high": {"type": "integer"}}});
    let late = r#"{"high": 9, "low": 1}"#;
    let session = sconce::testing::scripted(late);
    assert_eq!(session.constrained(&grammar(&schema)).infer("").unwrap(), late);
    check(
        schema,
        &[r#"{"x": 0, "high": 9, "y": 0, "low": 1}"#, r#"{"low": 1, "lower": "x"}"#],
        &[
            r#"{"high": 9, "low": "x"}"#,
            r#"{"high": 9, "low": 1, "low": 1}"#,
            r#"{"low": 1, "high": 9, "low": 1}"#,
        ],
    );
}

#[test]
fn no_key_is_repeated_or_respelled() {
    check(
        json!({"properties": {"a": {"type": "null"}, "b": false}}),
        &[r#"{"a": null, "ab": 1, "c": 2}"#],
        &[r#"{"\u0061": 1}"#, r#"{"b": 1}"#, r#"{"c": 1, "c": 2}"#, r#"{"c": 1, "\u0063": 2}"#],
    );
}

#[test]
fn overlapping_key_patterns_all_apply() {
    check(
        json!({
            "patternProperties": {"^a": {"type": "integer"}, "z$": {"minimum": 5}},
            "additionalProperties": {"type": "null"},
            "propertyNames": {"maxLength": 2},
        }),
        &[r#"{"a": 1, "z": 5.5, "az": 5, "q": null}"#],
        &[r#"{"az": 1}"#, r#"{"az": 5.5}"#, r#"{"q": 1}"#, r#"{"abc": 1}"#],
    );
}

#[test]
fn bounds_are_exact() {
    check(
        json!({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}),
        &["0.5", "5e-324", "0.9999999999999999"],
        &["0", "0.0", "1", "1e-400", "0.99999999999999999"],
    );
    check(
        json!({"type": "integer", "minimum": -2.5, "exclusiveMaximum": 2}),
        &["-2", "1"],
        &["-3", "2", "1.0"],
    );
    let large = json!({"type": "integer", "maximum": 9_007_199_254_740_993_u64});
    check(large, &["9007199254740993"], &["9007199254740994"]);
    check(json!({"$schema": DRAFT_4, "minimum": 1, "exclusiveMinimum": true}), &["1.5"], &["1"]);
}

#[test]
fn multiples_are_decimal() {
    check(json!({"multipleOf": 0.01}), &["19.99", "0.07", "-3", "2.50"], &["0.075", "1e2"]);
    check(json!({"type": "integer", "multipleOf": 2.5}), &["0", "-15"], &["2", "2.5"]);
    check(json!({"type": "integer", "multipleOf": 1_000_000_000}), &["7000000000"], &["7000000001"]);
    check(json!({"type": "integer", "multipleOf": 3600, "minimum": 0}), &["86400"], &["86000"]);
    check(json!({"enum": [0.3, 0.35, 1e30], "multipleOf": 0.1}), &["0.3", "1e+30"], &["0.35"]);
}

#[test]
fn unique_items_differ_by_value() {
    let schema = json!({"items": {"enum": [1, 1.0, 2.0, "1"]}, "uniqueItems": true});
    check(schema, &[r#"[1, 2, "1"]"#], &["[1, 1]", "[1, 1.0]"]);
}

#[test]
fn each_draft_is_read_by_its_own_rules() {
    let beside_ref = |draft: &str| json!({"$schema": draft, "definitions": {"n": {"type": "integer"}}, "items": {"$ref": "#/definitions/n", "maximum": 1}});
    check(beside_ref(DRAFT_4), &["[2]"], &["[null]"]);
    check(beside_ref("https://json-schema.org/draft/2019-09/schema"), &["[1]"], &["[2]"]);
    let tuple = json!({"$schema": DRAFT_4, "items": [{"type": "null"}], "additionalItems": {"const": 1}});
    check(tuple, &["[null, 1, 1]"], &["[1]", "[null, 2]"]);
}

#[test]
fn references_follow_ids_anchors_and_escapes() {
    let schema = json!({
        "$id": "https://example.org/a/root.json",
        "prefixItems": [{"$ref": "../b.json#leaf"}, {"$ref": "#/$defs/x~1y%20z"}, {"$ref": "/b.json"}],
        "$defs": {
            "x/y z": {"const": 2},
            "b": {"$id": "/b.json", "$ref": "#/$defs/three", "$defs": {"three": {"const": 3}, "one": {"$anchor": "leaf", "const": 1}}},
        },
    });
    check(schema, &["[1, 2, 3]"], &["[2]", "[1, 1]", "[1, 2, 1]"]);
}

#[test]
fn a_part_with_no_value_is_avoided() {
    let never = json!({"type": "string", "pattern": "^a{3}b+$", "maxLength": 2});
    check(json!({"properties": {"a": never}, "items": never}), &["{}", "[]"], &[r#"{"a": ""}"#, r#"[""]"#]);
}

#[test]
fn one_of_tells_maps_and_formats_apart() {
    let map = |of| json!({"type": "object", "additionalProperties": {"type": of}});
    check(
        json!({"oneOf": [map("string"), map("null")]}),
        &[r#"{"a": "", "b": ""}"#, r#"{"a": null}"#],
        &["{}"],
    );
    let address = json!({"type": "string", "oneOf": [{"format": "ipv4"}, {"format": "hostname"}]});
    check(address, &[r#""example.org""#], &[r#""10.0.0.1""#]);
}

#[test]
fn a_wide_one_of_stays_small() {
    let branch = |n: u32| {
        let properties: Value = (0..8).map(|p| (format!("p{p}"), json!({"minimum": n}))).collect();
        json!({"type": "object", "properties": properties, "required": [format!("k{n}")]})
    };
    check(
        json!({"oneOf": (0..20).map(branch).collect::<Value>()}),
        &[r#"{"k3": 0}"#],
        &[r#"{"k3": 0, "k4": 0}"#],
    );
    let labels: Value = (0..3000).map(|n| json!({"const": n, "title": format!("number {n}")})).collect();
    check(json!({"oneOf": labels}), &["0", "2999"], &["3000"]);
}

#[test]
fn many_conditions_on_one_property_add_up() {
    for required in [json!([]), json!(["kind"])] {
        let rule = |n: u32| json!({"if": {"properties": {"kind": {"const": n}}, "required": required}, "then": {"properties": {"size": {"maximum": n}}}});
        check(
            json!({"properties": {"kind": {"type": "integer"}, "size": {}}, "allOf": (0..40).map(rule).collect::<Value>()}),
            &[r#"{"kind": 7, "size": 7}"#, r#"{"kind": 40, "size": 99}"#, r#"{"size": 0}"#],
            &[r#"{"kind": 7, "size": 8}"#],
        );
    }
}

#[test]
fn the_model_is_shown_names_docs_and_constraints() {
    let schema = json!({
        "description": "An order.",
        "type": "object",
        "properties": {
            "id": {"type": "string", "pattern": "^[A-Z]{2,4}$", "description": "As printed."},
            "total": {"type": "number", "exclusiveMinimum": 0, "multipleOf": 0.01},
            "size": {"oneOf": [{"const": "s", "title": "Small"}, {"const": "l", "title": "Large"}]},
            "buyer": {"$ref": "#/$defs/Person", "description": "Who pays."},
            "payee": {"anyOf": [{"$ref": "#/$defs/Person"}, {"type": "null"}]},
            "secret": false,
        },
        "required": ["id"],
        "$defs": {"Person": {"type": "object", "properties": {"mail": {"type": "string", "format": "email"}}}},
    });
    let expected = r#"type Person = {
  "mail"?: string, // format: email; at most 254 characters
}

// An order.
{
  // As printed.
  "id": string, // matches /^[A-Z]{2,4}$/; 2 to 4 characters
  "total"?: number, // more than 0; a multiple of 0.01
  "size"?: (
    // Small
    | "s"
    // Large
    | "l"
  ),
  // Who pays.
  "buyer"?: Person,
  "payee"?: Person | null,
}"#;
    assert_eq!(grammar(&schema).describe(), expected);
    assert_eq!(grammar(&schema).to_json_schema().to_string(), schema.to_string());
}

#[test]
fn an_embedded_document_is_also_read_by_its_own_draft() {
    const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";
    const LATEST: &str = "https://json-schema.org/draft/2020-12/schema";
    let bundle = |outer: &str, inner: &str, keyword: &str, value: Value| {
        let part =
            json!({"$schema": inner, "$id": "x:part", keyword: value, "$defs": {"n": {"type": "integer"}}});
        json!({"$schema": outer, "allOf": [part]})
    };
    let from_five = json!({"$ref": "#/$defs/n", "minimum": 5});
    check(bundle(LATEST, DRAFT_7, "not", from_five.clone()), &["null"], &["1", "7"]);
    check(bundle(LATEST, LATEST, "not", from_five.clone()), &["null", "1"], &["7"]);
    check(bundle(DRAFT_7, LATEST, "items", from_five), &["[7]"], &["[1]"]);
}
