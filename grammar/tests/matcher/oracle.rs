//! Judges a parsed value against rules, sharing nothing with the matcher.

use sconce_grammar::rules::{Count, Node, NodeId, Rules};
use serde_json::Value;

pub(crate) fn is_valid(rules: &Rules, node: NodeId, value: &Value) -> bool {
    let within = |len: Count, count: usize| {
        count >= len.min as usize && len.max.is_none_or(|max| count <= max as usize)
    };
    match (&rules[node].node, value) {
        (Node::Union(members), _) => members.iter().any(|&member| is_valid(rules, member, value)),
        (Node::Choice(options), _) => options.iter().any(|option| option.value == *value),
        (Node::Text(text), Value::String(string)) => {
            within(text.len, string.chars().count())
                && text.pattern.as_ref().is_none_or(|pattern| pattern.table.matches(string.as_bytes()))
        }
        (Node::Number(range), Value::Number(number)) => {
            let bounds = range.min.parse().unwrap()..=range.max.parse().unwrap();
            !(range.integer && number.is_f64()) && bounds.contains(&number.as_f64().unwrap())
        }
        (Node::Array(array), Value::Array(items)) => {
            within(array.len, items.len())
                && items.iter().enumerate().all(|(at, item)| {
                    array
                        .prefix
                        .get(at)
                        .or(array.rest.as_ref())
                        .is_some_and(|&node| is_valid(rules, node, item))
                        && !(array.unique && items[..at].contains(item))
                })
        }
        (Node::Object(object), Value::Object(map)) => {
            let is_valid_entry =
                |(key, value): (&String, &Value)| match object.properties.iter().find(|p| p.key == **key) {
                    Some(property) => is_valid(rules, property.value, value),
                    None => object.entries.iter().any(|entries| {
                        is_valid(rules, entries.key, &key.as_str().into())
                            && is_valid(rules, entries.value, value)
                    }),
                };
            within(object.len, map.len())
                && object
                    .properties
                    .iter()
                    .all(|property| !property.required || map.contains_key(&*property.key))
                && map.iter().all(is_valid_entry)
        }
        _ => false,
    }
}
