//! The small changes that lead from one snapshot to the next, for sending over a network.

use sconce_grammar::rules::Node;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cursor::Cursor;
use super::path::{Path, Segment};
use super::slot::{Slot, State};

/// One change to the JSON that a snapshot serializes as.
///
/// It serializes as `{"op": "append", "path": ["steps", 0], "text": " the water"}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "lowercase")]
pub enum Delta {
    /// A value starts. It replaces a `null`, or adds an item at the end of a list or an entry to a map.
    Set {
        /// Where.
        path: Path,
        /// The value if it is whole. Otherwise a string so far, an empty collection, or a struct's keys with `null`s.
        value: Value,
    },
    /// A string grows.
    Append {
        /// Where.
        path: Path,
        /// Whole characters.
        text: String,
    },
    /// A value is finished, with everything inside it. The root's is the last delta of a stream.
    Done {
        /// Where.
        path: Path,
    },
}

/// A [`Delta`] does not fit the JSON it was applied to.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "no place at `{0}` takes this delta; apply every delta of one stream, in order, starting from `null`"
)]
pub struct MisplacedDelta(Path);

impl Delta {
    /// Makes this change to `json`. Applied in order to `null`, a stream's deltas rebuild its snapshots.
    ///
    /// # Errors
    ///
    /// If earlier deltas have not made a place for it. `json` is then left as it was.
    pub fn apply(&self, json: &mut Value) -> Result<(), MisplacedDelta> {
        let (Self::Set { path, .. } | Self::Append { path, .. } | Self::Done { path }) = self;
        let applied = match self {
            Self::Set { value, .. } => set(json, path.segments(), value.clone()),
            Self::Append { text, .. } => match find(json, path.segments()) {
                Some(Value::String(string)) => {
                    string.push_str(text);
                    true
                }
                _ => false,
            },
            Self::Done { .. } => find(json, path.segments()).is_some(),
        };
        if applied { Ok(()) } else { Err(MisplacedDelta(path.clone())) }
    }
}

fn find<'a>(json: &'a mut Value, path: &[Segment]) -> Option<&'a mut Value> {
    path.iter().try_fold(json, |json, segment| match segment {
        Segment::Index(index) => json.get_mut(index),
        Segment::Key(key) => json.get_mut(key),
    })
}

fn set(json: &mut Value, path: &[Segment], value: Value) -> bool {
    let Some((last, parent)) = path.split_last() else {
        *json = value;
        return true;
    };
    match (find(json, parent), last) {
        (Some(Value::Array(items)), Segment::Index(index)) if *index == items.len() => items.push(value),
        (Some(Value::Object(entries)), Segment::Key(key)) => drop(entries.insert(key.clone(), value)),
        _ => return false,
    }
    true
}

/// Turns the snapshots of one value into deltas. It visits only the parts that were open or have started since.
#[derive(Debug, Default)]
pub(crate) struct Differ {
    last: Option<Cursor>,
}

impl Differ {
    /// The deltas since the last call. The root's `Done` is left to the caller, who knows if the value was accepted.
    pub(crate) fn advance<T>(&mut self, snapshot: &Slot<T>) -> Vec<Delta> {
        let (now, mut walk) = (&snapshot.cursor, Walk::default());
        if self.last.is_none() && now.state() == State::Pending {
            walk.set(outline(now));
        }
        walk.visit(self.last.as_ref(), now);
        self.last = Some(now.clone());
        walk.deltas
    }
}

#[derive(Default)]
struct Walk {
    path: Path,
    deltas: Vec<Delta>,
}

impl Walk {
    fn visit(&mut self, before: Option<&Cursor>, now: &Cursor) {
        match (before.map_or(State::Pending, Cursor::state), now.state()) {
            (State::Done | State::Omitted, _) | (_, State::Pending | State::Omitted) => return,
            (State::Pending, State::Done) => self.set(whole(now)),
            (State::Pending, State::Open) => {
                // A root struct's outline has been sent as the skeleton.
                if before.and_then(Cursor::node).is_none() {
                    self.set(outline(now));
                }
                self.visit_members(None, now);
            }
            (State::Open, _) => self.visit_members(before, now),
        }
        if now.state() == State::Done && !self.path.is_root() {
            self.deltas.push(Delta::Done { path: self.path.clone() });
        }
    }

    fn visit_members(&mut self, before: Option<&Cursor>, now: &Cursor) {
        let properties = match (now.node(), before) {
            (Some(Node::Array(_)), _) => None,
            (Some(Node::Object(object)), _) => Some(&object.properties),
            (_, None) => return,
            (_, Some(before)) => return self.append(&now.text()[before.text().len()..]),
        };
        for index in now.members_unfinished_at(before) {
            let member = now.member(index);
            self.path.0.push(match properties.map(|properties| properties.get(index)) {
                None => Segment::Index(index),
                Some(Some(property)) => Segment::Key(str::to_owned(&property.key)),
                Some(None) => Segment::Key(member.key().as_str().to_owned()),
            });
            self.visit(before.map(|before| before.member(index)).as_ref(), &member);
            self.path.0.pop();
        }
    }

    fn set(&mut self, value: Value) {
        self.deltas.push(Delta::Set { path: self.path.clone(), value });
    }

    fn append(&mut self, text: &str) {
        if !text.is_empty() {
            self.deltas.push(Delta::Append { path: self.path.clone(), text: text.to_owned() });
        }
    }
}

/// A value with none of its members.
fn outline(at: &Cursor) -> Value {
    match at.node() {
        None => Value::Null,
        Some(Node::Object(_)) => at.properties().map(|(key, _)| (key, Value::Null)).collect(),
        Some(Node::Array(_)) => Value::Array(Vec::new()),
        Some(_) => at.text().as_str().into(),
    }
}

fn whole(at: &Cursor) -> Value {
    // A `Value` cannot hold an integer beyond 64 bits, so one is rounded, as any JSON reader would round it.
    let rounded = || serde_json::from_str(&serde_json::to_string(at)?);
    serde_json::to_value(at).or_else(|_| rounded()).unwrap_or_default()
}
