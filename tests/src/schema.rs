//! JSON Schema grammars, judged by examples and by the `jsonschema` crate.

mod differential;
mod keywords;
mod patterns;
mod random;
mod refusals;

use sconce_grammar::Grammar;
use serde_json::Value;

#[track_caller]
fn grammar(schema: &Value) -> Grammar {
    Grammar::json_schema(schema).unwrap_or_else(|error| panic!("{error}: {schema}"))
}

/// Exactly the `good` texts can be generated.
#[track_caller]
fn check(schema: Value, good: &[&str], bad: &[&str]) {
    let grammar = grammar(&schema);
    for text in good.iter().chain(bad) {
        assert_eq!(grammar.accepts(text), good.contains(text), "{text} under {schema}");
    }
}
