//! Turns the snapshots of one value into deltas. It visits only the parts that were open or have started since.

use sconce_grammar::rules::Node;
use serde_json::Value;

use super::cursor::Cursor;
use super::delta::Delta;
use super::path::{Path, Segment};
use super::recorder::{Moment, Part};
use super::slot::Slot;

/// Remembers how much of a value has been sent.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Differ {
    started: bool,
    /// Whether the root's outline went out as the skeleton, before the root was open.
    has_outline: bool,
    clock: usize,
    strings_len: usize,
}

impl Differ {
    /// The deltas since the last call. The root's `Done` is left to the caller, who knows if the value was accepted.
    pub(crate) fn advance<T>(&mut self, snapshot: &Slot<T>) -> Vec<Delta> {
        let (root, now) = (&snapshot.cursor, &*snapshot.cursor.moment);
        let mut deltas = Vec::new();
        if !self.started && snapshot.is_pending() {
            deltas.push(Delta::Set { path: Path::default(), value: whole(root) });
            self.has_outline = root.node().is_some();
        }
        let (mut deltas, finished) = {
            let parts = &now.tree.parts();
            let mut walk = Walk { sent: *self, now, parts, steps: Vec::new(), deltas, finished: Vec::new() };
            walk.visit(0);
            (walk.deltas, walk.finished)
        };
        // Serializing a part takes the tree's lock itself.
        for (index, id) in finished {
            if let Delta::Set { value, .. } = &mut deltas[index] {
                *value = whole(&root.finished_part(id));
            }
        }
        *self = Self { started: true, clock: now.clock, strings_len: now.strings.len(), ..*self };
        deltas
    }
}

/// A [`Segment`] that is copied only if a delta needs it.
enum Step<'a> {
    Index(usize),
    Key(&'a str),
}

struct Walk<'a> {
    sent: Differ,
    now: &'a Moment,
    parts: &'a [Part],
    steps: Vec<Step<'a>>,
    deltas: Vec<Delta>,
    /// Each `Set` whose value is still to be filled in, with its part.
    finished: Vec<(usize, usize)>,
}

impl<'a> Walk<'a> {
    /// The part, if it is shown now and had not finished by the last deltas.
    fn changing(&self, id: usize) -> Option<&'a Part> {
        self.parts.get(id).filter(|part| part.shown_at <= self.now.clock && part.closed_at > self.sent.clock)
    }

    fn visit(&mut self, id: usize) {
        let Some(part) = self.changing(id) else { return };
        let (is_new, is_done) = (part.shown_at > self.sent.clock, part.closed_at <= self.now.clock);
        if is_new && is_done {
            self.finished.push((self.deltas.len(), id));
            self.set(Value::Null);
        } else {
            self.visit_contents(part, is_new);
        }
        if is_done && !self.steps.is_empty() {
            self.deltas.push(Delta::Done { path: self.path() });
        }
    }

    fn visit_contents(&mut self, part: &'a Part, is_new: bool) {
        let strings = self.now.strings.as_str();
        match &self.now.tree.rules()[part.way.node].node {
            Node::Object(object) => {
                let keys = || object.properties.iter().map(|property| &*property.key);
                if is_new && !(self.steps.is_empty() && self.sent.has_outline) {
                    self.set(keys().map(|key| (key, Value::Null)).collect());
                }
                let (properties, entries) = part.members.split_at(object.properties.len());
                for (key, &id) in keys().zip(properties) {
                    self.enter(Step::Key(key), id);
                }
                self.visit_elements(entries, |_, entry| Step::Key(&strings[entry.key.clone()]));
            }
            Node::Array(_) => {
                if is_new {
                    self.set(Value::Array(Vec::new()));
                }
                self.visit_elements(&part.members, |index, _| Step::Index(index));
            }
            _ => {
                let text =
                    &strings[part.text.start.max(self.sent.strings_len)..part.text.end.min(strings.len())];
                if is_new {
                    self.set(text.into());
                } else if !text.is_empty() {
                    self.deltas.push(Delta::Append { path: self.path(), text: text.to_owned() });
                }
            }
        }
    }

    fn visit_elements(&mut self, elements: &[usize], step: impl Fn(usize, &Part) -> Step<'a>) {
        let first = elements.partition_point(|&id| self.parts[id].closed_at <= self.sent.clock);
        for (index, &id) in (first..).zip(&elements[first..]) {
            let Some(part) = self.changing(id) else { break };
            self.enter(step(index, part), id);
        }
    }

    fn enter(&mut self, step: Step<'a>, id: usize) {
        self.steps.push(step);
        self.visit(id);
        self.steps.pop();
    }

    fn set(&mut self, value: Value) {
        self.deltas.push(Delta::Set { path: self.path(), value });
    }

    fn path(&self) -> Path {
        let segments = self.steps.iter().map(|step| match *step {
            Step::Index(index) => Segment::Index(index),
            Step::Key(key) => Segment::Key(key.to_owned()),
        });
        Path(segments.collect())
    }
}

fn whole(at: &Cursor) -> Value {
    // A `Value` cannot hold an integer beyond 64 bits, so one is rounded, as any JSON reader would round it.
    let rounded = || serde_json::from_str(&serde_json::to_string(at)?);
    serde_json::to_value(at).or_else(|_| rounded()).unwrap_or_default()
}
