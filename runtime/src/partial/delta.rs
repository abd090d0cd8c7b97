//! The small changes that lead from one snapshot to the next, for sending over a network.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::path::{Path, Segment};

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
