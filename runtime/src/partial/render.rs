//! Writes a snapshot out: as its skeleton for serde, and with each part's state for `Debug`.

use std::borrow::Cow;
use std::fmt;

use sconce_grammar::rules::{Node, Number};
use serde::ser::{Error as _, Serialize, SerializeMap, Serializer};
use serde_json::Value;

use super::cursor::Cursor;
use super::slot::State;

impl Serialize for Cursor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let elements = || self.elements().map(|index| self.member(index));
        match (self.node(), self.json_of_scalar()) {
            (None, _) => serializer.serialize_unit(),
            (Some(Node::Object(_)), _) => {
                let properties: Vec<_> = self.properties().collect();
                let mut map = serializer.serialize_map(Some(properties.len() + self.elements().len()))?;
                for (key, value) in &properties {
                    map.serialize_entry(key, value)?;
                }
                for entry in elements() {
                    map.serialize_entry(entry.key().as_str(), &entry)?;
                }
                map.end()
            }
            (Some(Node::Array(_)), _) => serializer.collect_seq(elements()),
            (Some(Node::Number(number)), Some(json)) if !self.is_untyped() => {
                typed_number(number, &json, serializer)
            }
            (Some(_), Some(json)) => {
                serde_json::from_str::<Value>(&json).map_err(S::Error::custom)?.serialize(serializer)
            }
            (Some(_), None) => serializer.serialize_str(&self.text()),
        }
    }
}

impl Cursor {
    fn json_of_scalar(&self) -> Option<Cow<'_, str>> {
        matches!(self.node(), Some(Node::Number(_) | Node::Choice(_))).then(|| self.json())?
    }
}

/// Serializes a number as its Rust type would: `1` in a float field is `1.0`, and wide integers are exact.
fn typed_number<S: Serializer>(rule: &Number, json: &str, serializer: S) -> Result<S::Ok, S::Error> {
    match (json.parse::<i64>(), json.parse::<u64>(), json.parse::<i128>(), json.parse::<u128>()) {
        (_, Ok(unsigned), ..) if rule.integer => serializer.serialize_u64(unsigned),
        (Ok(signed), ..) if rule.integer => serializer.serialize_i64(signed),
        (.., Ok(unsigned)) if rule.integer => serializer.serialize_u128(unsigned),
        (.., Ok(signed), _) if rule.integer => serializer.serialize_i128(signed),
        _ => serializer.serialize_f64(json.parse().map_err(S::Error::custom)?),
    }
}

impl fmt::Debug for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = self.state();
        let Some(node) = self.node() else { return state.fmt(f) };
        let elements = self.elements().map(|index| self.member(index));
        if state != State::Done {
            write!(f, "{state:?} ")?;
        }
        match (node, self.json_of_scalar()) {
            (Node::Object(_), _) => f
                .debug_map()
                .entries(self.properties())
                .entries(elements.map(|entry| (entry.key(), entry)))
                .finish(),
            (Node::Array(_), _) => f.debug_list().entries(elements).finish(),
            (_, Some(json)) => f.write_str(&json),
            (_, None) => self.text().fmt(f),
        }
    }
}
